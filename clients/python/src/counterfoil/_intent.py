"""An action that a caller wants to take."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from ._error import Invalid
from ._value import plain


@dataclass(frozen=True)
class Payment:
    """The money that an action moves."""

    amount: int | str
    """In whole minor units: 4200 is $42.00."""
    currency: str
    _: KW_ONLY
    provider: str | None = None
    payee: str | None = None
    payer: str | None = None
    up_to: bool = False
    """Lets a mandate clamp the amount to what is left. Pay `Attempt.amount`."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What led to a claim. It is signed, but may change between retries."""

    task: str | None = None
    """The run or job. It also widens the pause."""
    step: str | None = None
    event: str | None = None
    inputs_digest: str | None = None
    tool: str | None = None
    tool_version: str | None = None
    operation: str | None = None
    policy: str | None = None
    policy_version: str | None = None


@dataclass(frozen=True)
class Intent:
    """Two calls are the same action when the fields from `agent` to `reverses` are equal."""

    agent: str
    type: str
    """What it does, such as "payment.send"."""
    scope: str
    """The thing acted on, such as "invoice:1042"."""
    _: KW_ONLY
    id: str | None = None
    """Your own name for the action. To repeat an action on purpose, give it a new one."""
    args: Any = ...
    """The arguments that count. Left out, all those of a guarded function count; None means none."""
    payment: Payment | None = None
    reverses: str | None = None
    """The action_ref of the action that this one refunds or undoes, or that payment's provider id."""

    context: Context = Context()
    reason: str | None = None
    mandate: str | None = None
    """The one to draw on, where several cover the action."""
    admission: str | None = None
    """The signed verdict that a mandate with an issuer asks for."""
    wait: float = 0
    """Seconds to go on asking while the action is pending or awaits approval."""
    lease: float = 300
    """Seconds allowed for sending."""
    tagged: bool = False
    """Promises that the attempt's action_ref and first_key go in the provider's metadata."""
    timestamp: str | None = None
    """Only for a caller who needs the same action_ref as another implementation."""
    repeat_after: float | None = None
    """Seconds after a caller was given its success from which the same intent is a new action."""


def counting(intent: Intent, arguments: object) -> Intent:
    """Makes a function's arguments count, unless the intent has chosen."""
    if not isinstance(intent, Intent):
        raise Invalid(f"an Intent was expected, not a {type(intent).__name__}")
    return replace(intent, args=arguments) if intent.args is ... else intent


def minor_units(amount: object, path: str) -> str:
    """The log checks the digits; this stops 42.0 from passing for 42 cents."""
    if isinstance(amount, bool) or not isinstance(amount, int | str):
        raise Invalid(f"{path}: give whole minor units as an int or a string, not a {type(amount).__name__}")
    return str(amount)


def present(members: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None and value is not False}


def identity(intent: Intent) -> dict[str, Any]:
    """The members of a claim that make it the action that it is."""
    if not isinstance(intent, Intent):
        raise Invalid(f"an Intent was expected, not a {type(intent).__name__}")
    if intent.id == "":
        raise Invalid("id: it is empty; leave it out if the action has none")
    payment = intent.payment
    members = {
        "agent_id": intent.agent,
        "action_type": intent.type,
        "scope": intent.scope,
        "id": intent.id,
        "payment": payment and present(vars(payment) | {"amount": minor_units(payment.amount, "payment.amount")}),
        "reverses": intent.reverses,
    }
    claim: dict[str, Any] = plain(present(members), "intent")
    if intent.args is not ... and intent.args is not None:
        claim["args"] = plain(intent.args, "args")
    return claim


def circumstances(intent: Intent) -> dict[str, Any]:
    """The members of a claim that may change between retries."""
    if not (0.001 <= intent.lease < float("inf") and intent.wait >= 0):
        raise Invalid("the lease must be a millisecond or more, and the wait must not be negative")
    if intent.repeat_after is not None and not 0.001 <= intent.repeat_after < float("inf"):
        raise Invalid("repeat_after must be a millisecond or more; leave it out for never")
    members = {name: getattr(intent, name) for name in ("reason", "admission", "tagged", "timestamp")}
    context = {"policy_id" if name == "policy" else name: value for name, value in vars(intent.context).items()}
    members |= {
        "mandate_id": intent.mandate,
        "context": present(context),
        "lease_ms": round(intent.lease * 1000),
        "repeat_after_ms": intent.repeat_after and round(intent.repeat_after * 1000),
    }
    claim: dict[str, Any] = plain(present(members), "intent")
    return claim
