"""The log's reply to a claim."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from ._result import read_result

Status = Literal["PROCEED", "SKIP", "PENDING", "UNKNOWN", "CONFLICT", "DENIED"]


@dataclass(frozen=True)
class Limit:
    """The limit that denied a claim."""

    mandate: str
    name: str
    """The member of the mandate, such as "budget"."""
    left: str | None = None
    """An amount in minor units, or a count."""


@dataclass(frozen=True)
class Answer:
    """What the log said of an action. A member that does not apply is None or empty."""

    status: Status
    action_ref: str | None = None
    idempotency_key: str | None = None
    attempt: int | None = None
    amount: str | None = None
    """What was authorized: the intent's amount, unless a mandate clamped it."""

    result: Any = None
    has_result: bool = False
    """False when the log holds no result, as after an operator's finding."""
    provider_id: str | None = None
    confirmed: dict[str, str] = field(default_factory=dict)
    settled: str | None = None
    """When the success was recorded, in RFC 3339."""

    code: str | None = None
    reason: str | None = None
    """Why the claim may not proceed, in words meant for the agent."""
    fields: list[str] = field(default_factory=list)
    """Those that differ, in a conflict."""
    blocked_by: str | None = None
    limit: Limit | None = None
    request: str | None = None
    """The approval that the claim awaits."""

    claim: str | None = None
    """From `Log.claim`: what to give `Log.settle`."""
    first_key: str | None = None
    expires: str | None = None
    """When the lease ends, in RFC 3339."""
    reversed_amount: str | None = None
    """With "SKIP": how much of the payment has been given back since, in minor units."""
    reversed_by: list[str] = field(default_factory=list)
    """With "SKIP": the actions that have refunded or undone it."""
    would: Status | None = None
    """From a trial log, with "PROCEED": what a real log would have answered."""


def read_answer(reply: dict[str, Any]) -> Answer:
    """Ignores members that it does not know, since the API only ever gains them."""
    known = {f.name: reply[f.name] for f in fields(Answer) if f.name in reply and f.name != "claim"}
    if limit := reply.get("limit"):
        known["limit"] = Limit(limit.get("mandate_id", ""), limit.get("name", ""), limit.get("left"))
    if "result_base64" in reply:
        known |= {"result": read_result(base64.b64decode(reply["result_base64"])), "has_result": True}
    return Answer(**known)


def reversal(answer: Answer) -> str | None:
    """Says in words that a replayed action has been refunded or undone since."""
    return f"action {answer.action_ref}: {answer.reason}" if answer.reversed_by or answer.reversed_amount else None
