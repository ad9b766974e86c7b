"""Replies in the shape that KernelIndex's clients expect, with our fields added."""

from ledger.service.read.kernelindex.common import LISTED
from ledger.service.read.kernelindex.lists import runs as run_list
from ledger.service.read.kernelindex.revisions import implementation
from ledger.service.read.kernelindex.runs import run

__all__ = ["LISTED", "implementation", "run", "run_list"]
