"""The terms on which the root can admit this harness."""

from attestor.daemon import protocols
from attestor.problems import library
from ledger.core.canonical import digest_of

CLOCKS = ("queued", "call", "sealed")


def command(harness: str, *, policy_1: bool = False) -> str:
    """What the operator runs to admit this harness on a machine that lacks it."""
    cold, warm, sealed = (digest_of(protocols.protocol(each)) for each in protocols.TIMINGS)
    words = [f"kledger admit --harness {harness} --protocol {cold}"]
    if not policy_1:
        words.append(f"--warm-protocol {warm} --sealed-protocol {sealed}")
        words += [f"--dialect {dialect}" for dialect in library.DIALECTS]
        words += [f"--clock {clock}" for clock in CLOCKS]
    return " ".join(words)
