"""Replies about accounts, tokens, trusted publishers, quotas and attestors."""

from typing import Literal, TypedDict, get_args

from ledger.records.states import GrantState, Isolation, JobState, RunStatus

Quota = Literal["jobs", "looseBytes", "storedBytes", "tokens", "tokenDays"]
QUOTAS: tuple[Quota, ...] = get_args(Quota)


class QuotaView(TypedDict):
    """`own` names the limits that are set for this holder. The others are everyone's."""

    holder: str
    limits: dict[Quota, int]
    own: list[str]
    used: dict[Quota, int]


class RecentJob(TypedDict):
    job: int
    state: JobState
    leaseExpired: bool
    status: RunStatus | None
    run: str | None


class AttestorStatus(TypedDict):
    """What an attestor offered when it was last heard from, and the `job` that it holds now."""

    key: str
    operator: str
    state: GrantState
    lastContact: str | None
    harness: str | None
    device: str | None
    isolation: Isolation | None
    job: int | None
    recent: list[RecentJob]


class TokenView(TypedDict):
    """`name` is the one that its holder gave it. A CI job's token has a `trustedPublisher`."""

    id: str
    holder: str
    name: str | None
    trustedPublisher: str | None
    scopes: list[str]
    createdAt: str
    expiresAt: str | None
    revokedAt: str | None


class NewToken(TokenView):
    token: str


class TokenList(TypedDict):
    tokens: list[TokenView]


class Revoked(TypedDict):
    revoked: list[str]


class PublisherView(TypedDict):
    """`repositoryId` is null until the first job has published."""

    id: str
    holder: str
    provider: str
    repository: str
    repositoryId: str | None
    workflow: str
    ref: str
    scopes: list[str]
    createdAt: str


class PublisherList(TypedDict):
    publishers: list[PublisherView]


class AccountView(TypedDict):
    holder: str
    issuer: str
    subject: str
    scopes: list[str]
    createdAt: str


class AccountList(TypedDict):
    accounts: list[AccountView]


class Whoami(TypedDict):
    """`scopes` is null for the operator, who has the ledger's folder."""

    holder: str
    checked: bool
    scopes: list[str] | None
    expiresAt: str | None
    quotas: QuotaView


class QuotaList(TypedDict):
    quotas: list[QuotaView]


class AttestorStatuses(TypedDict):
    attestors: list[AttestorStatus]
