"""Turns a lease into a task, believing the trust file and not the ledger.

A problem decides the verdict that the key will sign, so the judge gets only files that the root
key has admitted.
"""

from dataclasses import replace
from functools import partial
from typing import get_args

from attestor.harness.task import Task
from attestor.problems import library
from attestor.problems.problem import Problem
from ledger.core.errors import Invalid
from ledger.policy.authority import Authority
from ledger.protocol.backend import Backend
from ledger.protocol.replies.jobs import Lease
from ledger.records import entry, manifest
from ledger.records.kernel import SINGLE_FILE, Kernel, KernelDocument, intact, listed_files
from ledger.records.speedups import REFERENCE
from ledger.records.states import Cache, CaseChoice
from ledger.records.trust import Trust


def from_lease(lease: Lease, ledger: Backend, trust: Trust) -> Task:
    leased, fetch = entry.parse(lease["entry"]), partial(intact, ledger.blob)
    if not isinstance(leased, entry.LeaseEntry):
        raise Invalid("its entry is not a lease")
    admitted = Authority(trust, ledger.root_chain(), fetch).problems
    if leased.problem not in admitted:
        raise Invalid("the root key has not admitted its problem")
    problem = library.from_files(listed_files(ledger.blob, leased.problem))
    kernel = KernelDocument.parse(lease["kernel"]).load(fetch)
    case, cache = _case(problem, leased.workload), lease.get("cache", "cold")
    task = Task(problem, case, kernel, cache, seal=lease.get("seal") is True)
    if task.cache not in get_args(Cache):
        raise Invalid("it asks for a state of the cache that this attestor does not know")
    if task.case == "all" and lease.get("policy", 1) == 1:
        raise Invalid("policy 1 takes no rerun of a whole suite")
    if leased.baseline == REFERENCE:
        return replace(task, baseline=reference_kernel(problem))
    if leased.baseline:
        document = KernelDocument.parse(lease.get("baseline"))
        if document.digest != leased.baseline:
            raise Invalid("its baseline's files are not those that its entry names")
        return replace(task, baseline=document.load(fetch))
    return task


def reference_kernel(problem: Problem) -> Kernel:
    if problem.reference is None:
        raise Invalid(f"the reference of {problem.name} cannot be timed")
    code, function = problem.reference
    return Kernel({SINGLE_FILE: code}, f"{SINGLE_FILE}::{function}")


def _case(problem: Problem, workload: str) -> CaseChoice:
    if problem.suite and workload == manifest.parse(problem.suite).digest:
        return "all"
    cases = [manifest.parse(case).digest for case in problem.cases]
    if workload not in cases:
        raise Invalid("its workload is not one of its problem's cases")
    return cases.index(workload)
