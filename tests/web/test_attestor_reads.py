"""Attestors' reads share a transaction, and nothing else."""

import asyncio

from ledger.core.errors import Forbidden, Unavailable
from ledger.web.attestor_reads import AttestorReads


def together(reads, *asked):
    async def ask():
        return await asyncio.gather(*map(reads.run, asked), return_exceptions=True)

    return asyncio.run(ask())


def grant_of(attestor):
    return lambda tx: tx.facts.authority.grant("attestor", attestor.key.public)


def test_reads_that_wait_together_share_one_transaction(lab):
    first, *others = together(AttestorReads(lab.instance), *[lambda tx: tx] * 5)
    assert others == [first] * 4


def test_one_refusal_does_not_refuse_the_others(lab):
    attestors = lab.attestor(granted=False), lab.attestor()
    refusal, grant = together(AttestorReads(lab.instance), *map(grant_of, attestors))
    assert (type(refusal), grant.key) == (Forbidden, attestors[1].key.public)


def test_a_read_does_not_join_a_transaction_that_began_before_a_revocation(lab):
    attestor, reads, later = lab.attestor(), AttestorReads(lab.instance), []

    async def ask():
        loop = asyncio.get_running_loop()

        def revoke_and_ask(_):
            lab.revoke(attestor)
            later.append(asyncio.run_coroutine_threadsafe(reads.run(grant_of(attestor)), loop))

        await reads.run(revoke_and_ask)
        return await asyncio.gather(asyncio.wrap_future(later[0]), return_exceptions=True)

    assert list(map(type, asyncio.run(ask()))) == [Forbidden]


def test_a_failure_of_the_database_reaches_every_reader_and_the_next_are_served(lab, monkeypatch):
    def fail():
        raise Unavailable("the database failed")

    reads = AttestorReads(lab.instance)
    with monkeypatch.context() as patch:
        patch.setattr(lab.instance, "read", fail)
        assert list(map(type, together(reads, id, id))) == [Unavailable] * 2
    assert together(reads, lambda tx: tx.log.size()) == [lab.size()]
