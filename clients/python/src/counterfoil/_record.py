"""What the log holds. A member that does not apply is None or empty, and amounts are in minor units."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeVar

from ._error import Unavailable
from ._revival import revive

T = TypeVar("T")

State = Literal["pending", "succeeded", "failed", "unknown", "disputed"]


def read(kind: type[T], members: object) -> T:
    """Ignores members that it does not know, since the API only ever gains them."""
    try:
        record: T = revive(members, kind)
    except (TypeError, ValueError) as error:
        raise Unavailable(f"the log's reply is no {kind.__name__}: {error}") from None
    return record


@dataclass(frozen=True, kw_only=True)
class Action:
    """An action as it stands."""

    action_ref: str
    state: State
    intent: dict[str, Any]
    """As it was signed: agent_id, action_type, scope, and any id, args_digest, payment and reverses."""
    seq: int
    created: datetime
    updated: datetime
    revision: str
    """It changes with each event, so that a finding is made only on the state that was seen."""
    attempt: int
    claim: str = ""
    expires: datetime
    idempotency_key: str
    task: str | None = None
    tagged: bool = False
    grant: dict[str, Any] | None = None
    provider_id: str | None = None
    confirmed: dict[str, str] = field(default_factory=dict)
    result_digest: str | None = None
    code: str | None = None
    matched: bool = False
    delivered: datetime | None = None
    cleared: datetime | None = None
    reversed_by: list[str] = field(default_factory=list)
    replays: int = 0
    refusals: int = 0


@dataclass(frozen=True, kw_only=True)
class Account:
    """A mandate, with what is spent, held and left."""

    mandate: dict[str, Any]
    spent: str
    held: str
    left: str | None = None
    uses: int
    open: int
    period_used: str | None = None
    period_uses: int = 0
    owner: str | None = None
    revoked: bool = False
    token: str | None = field(default=None, repr=False)
    """From `Log.issue`, for a child that an agent gave to a new sub-agent: what that one calls the service with."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """A claim that waits for approval."""

    request: str
    fingerprint: str
    time: datetime
    intent: dict[str, Any]
    grant: dict[str, Any]
    state: str


@dataclass(frozen=True, kw_only=True)
class TrackRecord:
    """What has come of an agent's actions."""

    agent_id: str
    score: int
    actions: int
    succeeded: int
    failed: int
    disputes: int
    replays: int
    frozen: bool = False
    totals: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Reconciled:
    """What came of asking the provider about an action."""

    action: Action
    verdict: str
    """It is "matched", "missing", "mismatched" or "unknown"."""
    next: str
    """What a run that comes to this step should do: "replay", "retry", "wait" or "stop"."""
    recorded: bool
    code: str | None = None
    reason: str | None = None
    provider: str | None = None
    provider_id: str | None = None
    provider_status: str | None = None


@dataclass(frozen=True, kw_only=True)
class Ledger:
    """What a task has done. As a string it is words for a model; the lists are for a program, oldest first."""

    task: str
    text: str
    done: list[dict[str, Any]]
    open: list[dict[str, Any]]
    failed: list[dict[str, Any]]
    reversed: list[dict[str, Any]]
    more: bool = False
    """Whether older actions that have ended were left out."""

    def __str__(self) -> str:
        return self.text
