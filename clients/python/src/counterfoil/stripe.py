"""Sends a request to Stripe from inside a guarded function, and records what its answer proves.

    @log.guard(lambda order, cents: Intent(..., payment=Payment(cents, "USD", provider="stripe"), tagged=True))
    def refund(order: str, cents: int) -> stripe.Refund:
        return send(client.v1.refunds.create, {"payment_intent": paid[order], "amount": cents})

What each of Stripe's answers means is known to the log's service alone, so all callers sort them alike.
"""

from __future__ import annotations

import asyncio
import inspect
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from stripe import APIConnectionError, AuthenticationError, StripeError

from ._attempt import current
from ._error import Error, Failed, Warnings
from ._function import is_async

__all__ = ["asend", "send"]

T = TypeVar("T")

_RESENDS = 2
_PAUSE = 0.5

_warnings = Warnings()


def send(create: Callable[..., T], params: Mapping[str, Any], **options: Any) -> T:
    """Calls `create` under the attempt's key and tag, and returns the object only if Stripe has finished it.

    `create` is such as `client.v1.refunds.create` or `stripe.Refund.create`, and `options` are the SDK's, such
    as `stripe_account`. Stripe's errors are raised as they are, and the guard needs no `failed` or `declined`.
    """
    if is_async(create):
        raise Failed("nothing was sent to Stripe: the function is async; use asend")
    request = _Request(create, params, options)
    request.price()
    while True:
        try:
            created: T = request.send()
        except StripeError as error:
            if request.again(error):
                time.sleep(_PAUSE)
                continue
            request.refused(error)
            raise
        request.answered(created)
        return created


async def asend(create: Callable[..., Awaitable[T]], params: Mapping[str, Any], **options: Any) -> T:
    """Is `send` for asyncio, with such as `client.v1.refunds.create_async`."""
    request = _Request(create, params, options)
    await asyncio.to_thread(request.price)
    while True:
        try:
            created: T = await request.send()
        except StripeError as error:
            if request.again(error):
                await asyncio.sleep(_PAUSE)
                continue
            await asyncio.to_thread(request.refused, error)
            raise
        await asyncio.to_thread(request.answered, created)
        return created


class _Request:
    """The SDK's own retries are off, because it does not say how many it made. Ours are counted."""

    def __init__(self, create: Callable[..., Any], params: Mapping[str, Any], options: dict[str, Any]) -> None:
        attempt = self._attempt = current()
        self._sends = attempt._sends
        self._earlier = sys.exc_info()[1]
        given = {**params, **options}
        if given.get("idempotency_key") or "idempotency-key" in map(str.lower, given.get("headers") or {}):
            raise Failed("nothing was sent to Stripe: send sets the idempotency key, so give none")
        if self._sends.status == "succeeded":
            raise Error("nothing more was sent to Stripe: an action is one payment, so guard each on its own")
        if not self._sends.findable:
            _warnings.once("tag", 'give the intent tagged=True and provider="stripe", or a lost reply needs a person')
        resends = given.get("max_network_retries")
        self._resends: int = _RESENDS if resends is None else resends
        tag = {"counterfoil_action_ref": attempt.action_ref, "counterfoil_key": attempt.first_key}
        self._create, self._params = create, {**params, "metadata": {**(params.get("metadata") or {}), **tag}}
        self._options = options | {"idempotency_key": attempt.idempotency_key, "max_network_retries": 0}

    def price(self) -> None:
        given = self._params | self._options
        if due := self._sends.priced("stripe", given.get("amount"), given.get("currency")):
            self._params["amount"] = int(due)

    def send(self) -> Any:
        if self._attempt.remaining == 0:
            raise Failed("nothing more was sent to Stripe: the lease is over")
        self._sends.begin()
        if "options" in inspect.signature(self._create).parameters:
            return self._create(params=self._params, options=self._options)
        return self._create(**self._params | self._options)

    def again(self, error: StripeError) -> bool:
        """Says whether to send once more, which under the same key gets the first request's answer."""
        if _never_left(error, self._earlier):
            self._sends.count -= 1
        self._resends -= 1
        asked = {name.lower(): value for name, value in (error.headers or {}).items()}.get("stripe-should-retry")
        worth_it = isinstance(error, APIConnectionError) or asked == "true"
        return worth_it and self._resends >= 0 and self._attempt.remaining > _PAUSE

    def refused(self, error: StripeError) -> None:
        self._sends.refused("stripe", _reply(error.http_status, error.headers, error.http_body), error)

    def answered(self, created: Any) -> None:
        reply = created.last_response
        self._sends.answered("stripe", _reply(reply.code, reply.headers, reply.body), created)


def _reply(status: int | None, headers: Mapping[str, str] | None, body: str | None) -> dict[str, Any]:
    lowered = {name.lower(): value for name, value in (headers or {}).items()}
    return {"status": status, "headers": lowered, "body": body or ""} if status else {}


def _never_left(error: StripeError, earlier: BaseException | None) -> bool:
    """True for a missing API key, and for a connection that was never made.

    The search for the cause stops at `earlier`, an error that the caller was handling when it sent.
    """
    if not isinstance(error, APIConnectionError):
        return isinstance(error, AuthenticationError) and error.http_status is None
    cause: BaseException | None = error
    while cause is not None and cause is not earlier:
        if isinstance(cause, ConnectionRefusedError | socket.gaierror):
            return True
        cause = cause.__cause__ or cause.__context__
    return False
