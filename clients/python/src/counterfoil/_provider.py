"""A function of the caller's that reads a provider's records, and so ends an unknown action.

It only gathers evidence. The service judges that by the reconciler's rules.
"""

from __future__ import annotations

import inspect
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Any, Literal

from ._endorsement import stamp
from ._error import Invalid
from ._failure import describe
from ._intent import minor_units, present
from ._record import Action, State, read
from ._service import Service, route
from ._value import plain


@dataclass(frozen=True, kw_only=True)
class Query:
    """Asks what the provider holds for an action, in any of its attempts."""

    action: Action
    first_key: str
    """Match on this or on `action.action_ref`. After a restore of the log, only this is the same."""
    since: datetime
    """The earliest that a request can have been sent."""
    amount: str | None = None


@dataclass(frozen=True)
class Record:
    """One payment, or other effect, as the provider holds it. Amounts are in minor units."""

    id: str
    state: Literal["succeeded", "pending", "failed"]
    _: KW_ONLY
    amount: int | str | None = None
    currency: str | None = None
    payee: str | None = None
    fee: int | str | None = None
    refunded: int | str | None = None
    provider_status: str | None = None
    """The provider's own word."""
    alias: str | None = None
    """A second id of the same payment."""
    cleared: bool = False
    mismatch: str | None = None
    """A short code for a fault that only the provider can see. It makes the action disputed."""


@dataclass(frozen=True)
class Evidence:
    """The records that match, with the provider's clock. Only with that can a payment be called missing."""

    records: Iterable[Record]
    time: datetime
    """The provider's own time at the start of the lookup. Its HTTP Date header will do, once parsed."""


@dataclass(frozen=True)
class Provider:
    """How to look up the payments that name this provider. Times are in seconds."""

    name: str
    find: Callable[[Query], Evidence | Iterable[Record]]
    """Returns every record that matches. None at all says that there is certainly none, so raise on any error."""
    _: KW_ONLY
    flight_time: float = 15 * 60
    """How long after the lease a request can still take effect."""
    lookup_lag: float = 60
    """How long an effect can then take to show."""
    key_lifetime: float = 24 * 3600
    """How long the provider keeps an idempotency key; 0 if it has none."""


class Lookups:
    def __init__(self, service: Service, providers: Sequence[Provider]) -> None:
        if any(inspect.iscoroutinefunction(provider.find) for provider in providers):
            raise Invalid("a provider's find must not be async: it is run in a thread, and blocks no event loop")
        if len({provider.name.lower() for provider in providers}) < len(providers):
            raise Invalid("two providers have one name")
        self._service, self.providers = service, tuple(providers)

    def before(self, identity: dict[str, Any]) -> dict[str, Any] | None:
        """Looks again before the retry of an action found missing, which may have landed since. It may refuse it."""
        action = self._service.obstacle(identity) if self._provider(identity) else None
        if not action or (action["state"], action.get("code")) != ("failed", "missing"):
            return None
        result = self.look(action["action_ref"])
        if not result or result["action"]["state"] != "failed" or result["next"] == "retry":
            return None
        refusal = {"status": "UNKNOWN", "action_ref": action["action_ref"]}
        return refusal | {"code": result.get("code"), "reason": result.get("reason")}

    def ends(self, ref: str) -> bool:
        """Looks up an action if it is open, and says whether that has ended it."""
        result = self.look(ref, only=("pending", "unknown")) if self.providers else None
        if result and result.get("code") == "lookup_failed":  # the claim's own answer does not say so
            logging.getLogger("counterfoil").warning("the lookup of action %s failed: %s", ref, result.get("reason"))
        return result is not None and result["action"]["state"] in ("succeeded", "failed")

    def look(self, ref: str, only: tuple[State, ...] = ()) -> dict[str, Any] | None:
        """Returns what came of it, or None if no provider given can have the action."""
        query = read(Query, self._service.get(route("actions", ref, "query")))
        provider = self._provider(query.action.intent)
        if provider is None or (only and query.action.state not in only):
            return None
        began = time.monotonic()
        try:
            evidence = _members(provider.find(query))
        except Exception as error:
            evidence = {"error": describe(error)}
        seconds = {
            "flight_time_ms": provider.flight_time,
            "lookup_lag_ms": provider.lookup_lag,
            "key_lifetime_ms": provider.key_lifetime,
            "took_ms": time.monotonic() - began,
        }
        evidence |= {name: round(value * 1000) for name, value in seconds.items()}
        about = {"provider": provider.name, "revision": query.action.revision}
        signs = {"signs": True} if self._service.signer else {}
        result = self._service.post(route("actions", ref, "evidence"), evidence | about | signs)
        return self._settle(result, evidence.get("records"), provider.name) if "due" in result else result

    def _settle(self, result: dict[str, Any], records: list[dict[str, Any]] | None, name: str) -> dict[str, Any]:
        """Records the verdict as the agent's signed outcome, as far as the agent's own records bear it out."""
        found = [record for record in records or () if record["state"] != "failed"]
        paid = [each for each in found if (each["state"], each["id"]) == ("succeeded", result.get("provider_id"))]
        outcome: dict[str, Any] = {"status": result["due"], "reason": f"the agent looked it up at {name}"}
        if result["due"] == "succeeded" and paid:
            confirmed = present({member: paid[0].get(member) for member in ("amount", "currency", "payee", "fee")})
            outcome |= {"provider_id": paid[0]["id"], "confirmed": confirmed}
        elif result["due"] == "failed" and records is not None and not found:
            outcome["code"] = "missing"
        else:
            return result | {"next": "stop"}
        action = self._service.settle(result["action"]["claim"], outcome)
        return result | {"action": action} | ({} if action["state"] == result["due"] else {"next": "stop"})

    def _provider(self, intent: dict[str, Any]) -> Provider | None:
        """Absence from one of several providers would prove nothing, so an action that names none needs a lone one."""
        named = intent.get("payment", {}).get("provider", "").lower()
        fitting = [provider for provider in self.providers if named in ("", provider.name.lower())]
        return fitting[0] if len(fitting) == 1 else None


def _members(found: Evidence | Iterable[Record]) -> dict[str, Any]:
    records = found.records if isinstance(found, Evidence) else found
    if isinstance(records, str | bytes | Mapping):  # empty, it would read as no payment
        raise TypeError(f"find must return Records, not a {type(records).__name__}")
    members = {"records": plain([_record(record) for record in records], "records")}
    return members | ({"time": stamp(found.time, "time")} if isinstance(found, Evidence) else {})


def _record(record: Record) -> dict[str, Any]:
    if not isinstance(record, Record):
        raise TypeError(f"find must return Records, not a {type(record).__name__}")
    members = present(vars(record))
    amounts = [name for name in ("amount", "fee", "refunded") if name in members]
    return members | {name: minor_units(members[name], name) for name in amounts}
