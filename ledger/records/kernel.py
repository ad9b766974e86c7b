"""A kernel's code, and the small documents that fix a set of files by hash."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from ledger.core.canonical import Json, canonical, sha256
from ledger.core.errors import Invalid
from ledger.records import schema
from ledger.records.manifest import Manifest

SINGLE_FILE = "submission.py"
SINGLE_SYMBOL = "custom_kernel"
DESTINATION_PASSING = "destination_passing"


@dataclass(frozen=True)
class Kernel:
    """Source files and the way to call them. The defaults describe a KernelBot submission."""

    files: Mapping[str, bytes]
    entry: str = f"{SINGLE_FILE}::{SINGLE_SYMBOL}"
    language: str = "python"
    destination_passing: bool = False
    document: "KernelDocument" = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Making the document refuses any path that could leave a folder.
        hashes = file_list(self.files)["files"]
        document = KernelDocument.of(hashes, self.entry, self.language, self.destination_passing)
        object.__setattr__(self, "document", document)

    @classmethod
    def single(cls, code: bytes) -> "Kernel":
        """A one-file submission. Its author's file name is untrusted, so it is never used."""
        return cls({SINGLE_FILE: code})


@dataclass(frozen=True)
class KernelDocument:
    """A kernel with hashes in place of its files.

    Its digest is what reruns and disputes attach to. It covers the entry point, or anyone could
    dispute a sound kernel by publishing its file under the name of one of its helpers.
    """

    value: Json

    @classmethod
    def parse(cls, value: Any) -> "KernelDocument":
        schema.validate_versioned(value, "kernel")
        if cls(value).main not in value["files"]:
            raise Invalid(f"the entry point {value['entry']} is in none of the kernel's files")
        return cls(value)

    @classmethod
    def of(
        cls, files: Mapping[str, str], entry: str, language: str, destination_passing: bool
    ) -> "KernelDocument":
        call = {"entry": entry, "language": language, "destinationPassing": destination_passing}
        return cls.parse({"version": 1, "files": dict(files), **call})

    @classmethod
    def of_single_file(cls, revision: Manifest) -> "KernelDocument | None":
        """The kernel that a revision's `source` field fixes, if it has one."""
        if "source" not in revision.spec:
            return None
        call = revision.spec["callable"]
        passing = call.get("interface") == DESTINATION_PASSING
        return _one_file(revision.spec["source"]["contentDigest"], call.get("symbol", ""), passing)

    @cached_property
    def plain(self) -> "KernelDocument":
        """A one-file kernel without its file's name and its language, which change nothing."""
        if len(self.files) > 1:
            return self
        symbol = self.value["entry"].partition("::")[2]
        return _one_file(self.main_digest, symbol, self.value["destinationPassing"])

    @cached_property
    def body(self) -> bytes:
        return canonical(self.value)

    @cached_property
    def digest(self) -> str:
        return sha256(self.body)

    @property
    def files(self) -> Mapping[str, str]:
        files: dict[str, str] = self.value["files"]
        return files

    @property
    def main(self) -> str:
        """The path of the file that holds the entry point."""
        return str(self.value["entry"].partition("::")[0])

    @property
    def main_digest(self) -> str:
        return self.files[self.main]

    def includes_source_of(self, revision: Manifest) -> bool:
        """Whether the file that a revision's digest names, if any, holds the entry point."""
        source = revision.spec.get("source")
        return source is None or source["contentDigest"] == self.main_digest

    def load(self, fetch: Callable[[str], bytes]) -> Kernel:
        files = {path: fetch(digest) for path, digest in self.files.items()}
        value = self.value
        return Kernel(files, value["entry"], value["language"], value["destinationPassing"])


@lru_cache(maxsize=4096)
def _one_file(digest: str, symbol: str, destination_passing: bool) -> KernelDocument:
    name = symbol if symbol.isascii() and symbol.isidentifier() else SINGLE_SYMBOL
    entry = f"{SINGLE_FILE}::{name}"
    passing = destination_passing and name != SINGLE_SYMBOL  # That one always gets one tuple.
    return KernelDocument.of({SINGLE_FILE: digest}, entry, "python", passing)


def file_list(files: Mapping[str, bytes]) -> Json:
    """The document whose digest stands for these files."""
    return {"version": 1, "files": {path: sha256(data) for path, data in files.items()}}
