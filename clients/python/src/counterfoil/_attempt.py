"""An authorization, as the guarded function sees it."""

from __future__ import annotations

import time
from contextvars import ContextVar
from typing import Any

from ._answer import Status
from ._error import Error
from ._revival import moment
from ._sends import Sends

running: ContextVar[Attempt] = ContextVar("counterfoil.attempt")


def current() -> Attempt:
    """Returns the attempt that the calling code runs under."""
    try:
        return running.get()
    except LookupError:
        raise Error("current() works only inside a guarded function; hand its value to any thread you start") from None


class Attempt:
    """Leave to act, once, until the lease ends."""

    def __init__(self, reply: dict[str, Any], lease: float, within: frozenset[bytes], sends: Sends) -> None:
        self.action_ref: str = reply["action_ref"]
        self.number: int = reply["attempt"]
        self.amount: str | None = reply.get("amount")
        """What to pay, in minor units: the intent's amount, unless a mandate has clamped it."""
        self.would: Status | None = reply.get("would")
        """From a trial log: what a real log would have answered, if not "PROCEED"."""
        self._key: str = reply["idempotency_key"]
        self._first_key: str = reply["first_key"]
        self._key_read = False
        self._within = within  # this call's key, and those of the calls that enclose it
        self._sends = sends
        self._details: dict[str, Any] = {}
        self._deadline = time.monotonic() + min(lease, moment(reply["expires"]).timestamp() - time.time())

    @property
    def idempotency_key(self) -> str:
        """For the provider, who can then catch a duplicate too."""
        self._key_read = True
        return self._key

    @property
    def first_key(self) -> str:
        """The key before any decline. With `action_ref`, it tags the payment in the provider's metadata."""
        self._key_read = True
        return self._first_key

    @property
    def remaining(self) -> float:
        """Seconds left of the lease. Use it as the request's timeout, and send nothing once it is 0."""
        return max(0.0, self._deadline - time.monotonic())

    def confirm(
        self,
        provider_id: str | None = None,
        *,
        amount: int | str | None = None,
        currency: str | None = None,
        fee: int | str | None = None,
        payee: str | None = None,
        payment_hash: str | None = None,
    ) -> None:
        """Adds what the provider reported to the outcome. It never raises, since the money has moved."""
        given = {
            "provider_id": provider_id,
            "amount": amount,
            "currency": currency,
            "fee": fee,
            "payee": payee,
            "payment_hash": payment_hash,
        }
        self._details |= {name: str(value) for name, value in given.items() if value is not None}
