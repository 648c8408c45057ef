"""The requests that an attempt made through an adapter, such as counterfoil.stripe, and what they prove."""

from __future__ import annotations

from typing import Any

from ._error import Declined, Error, Failed
from ._service import Service, route

_RECORDED = ("status", "code", "reason", "provider_id", "confirmed")


class Sends:
    def __init__(self, service: Service, leave: dict[str, Any], findable: bool, currency: str | None) -> None:
        self._service, self._attempt = service, leave["attempt"]
        self._amount, self._currency = leave.get("amount"), currency
        self.findable = findable
        """Whether the intent is tagged and names its provider."""
        self.count = 0
        """The requests that may have taken effect."""
        self._sorted: dict[str, Any] = {}
        self._refusal: BaseException | None = None
        self._created: object = None  # held, so that no other object gets its id
        self.stand_ins: dict[int, object] = {}

    @property
    def status(self) -> str | None:
        return self._sorted.get("status")

    def priced(self, rail: str, amount: object, currency: object) -> str | None:
        """Returns the authorized amount in the provider's units, if there is one. A request for other money fails."""
        if self._amount is None or self._currency is None:
            return None
        try:
            asked = {"amount": self._amount, "currency": self._currency}
            due: str = self._service.post(route("rails", rail, "amount"), asked)["amount"]
        except Error as error:
            raise Failed(f"nothing was sent to {rail}: {error}") from error
        if (amount is not None and str(amount) != due) or str(
            currency or self._currency
        ).upper() != self._currency.upper():
            raise Failed(
                f"nothing was sent to {rail}: the request is for {amount} {currency or self._currency}, "
                f"but what is authorized is {due} {self._currency} in its units"
            )
        return due

    def begin(self) -> None:
        self.count = 1 if self.status == "failed" else self.count + 1
        self._sorted, self._refusal = {"status": "unknown"}, None

    def refused(self, rail: str, reply: dict[str, Any], error: BaseException) -> None:
        self._sort(rail, reply)
        self._refusal = error

    def answered(self, rail: str, reply: dict[str, Any], created: object) -> None:
        """Raises unless the reply shows the work finished. The log keeps it without its secrets."""
        kept = self._sort(rail, reply)
        if self.status == "succeeded":
            self._created, self.stand_ins = created, {id(created): kept}
            return
        kind = {"declined": Declined, "failed": Failed}.get(self.status or "", Error)
        self._refusal = kind(self._sorted.get("reason") or f"{rail} has not finished it")
        raise self._refusal

    def _sort(self, rail: str, reply: dict[str, Any]) -> object:
        try:
            found = self._service.post(
                route("rails", rail, "sort"), reply | {"sends": self.count, "attempt": self._attempt}
            )
        except Error as error:
            found = {"status": "unknown", "reason": f"the reply of {rail} was not sorted: {error}"}
        self._sorted = {"status": "unknown"} | {name: found[name] for name in _RECORDED if name in found}
        return found.get("result")

    def judge(self, outcome: dict[str, Any], error: BaseException | None) -> dict[str, Any]:
        """Returns the outcome to record. Where the function and the provider disagree, it is unknown."""
        if self.status is None:
            return outcome
        if error is not None and error is self._refusal:
            return outcome | self._sorted
        if self.status == outcome["status"] or {self.status, outcome["status"]} == {"failed", "declined"}:
            return self._sorted | outcome | {"status": self.status}
        ended = outcome.get("reason") or "the function returned as if it had worked; let the provider's error through"
        return self._sorted | {"status": "unknown", "reason": f"the provider's answer was {self.status}, but: {ended}"}
