"""One guarded call: claim, run, settle.

Requests go from threads of their own, which neither Ctrl-C nor a cancelled task can cut short, and which the
interpreter waits for before it exits. The sync and async forms differ only in how they wait for those threads.
"""

from __future__ import annotations

import asyncio
import base64
import contextvars
import hashlib
import inspect
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from . import _failure
from ._answer import Answer, read_answer, reversal
from ._attempt import Attempt, running
from ._claim import Claim
from ._error import REFUSALS, Error, Failed, Invalid, Reversed, Unavailable, Unknown, Warnings, warn
from ._flight import Flight
from ._result import AWAITED
from ._revival import declared, revive
from ._sends import Sends
from ._value import MAX_BODY, Copy, dump, plain

T = TypeVar("T")

_INTERRUPTED = (
    "interrupt() was called inside a guarded function, which will run again from its top on resume: whatever it "
    "did before the interrupt is done twice. Interrupt first, and then call the guarded function"
)

_logger = logging.getLogger("counterfoil")


@dataclass(frozen=True)
class Handling:
    """How a function's errors and results are read."""

    failed: _failure.Errors = ()
    declined: _failure.Errors = ()
    encode: Callable[[Any], Any] | None = None
    decode: Callable[[Any], Any] | None = None
    function: Callable[..., object] | None = None
    """The one whose annotation gives a replay its type, if there is no `decode`."""
    refuse_reversed: bool = False
    warnings: Warnings = field(default_factory=Warnings)

    def replayed(self, stored: Any) -> Any:
        if self.decode or self.function is None:
            return self.decode(stored) if self.decode else stored
        try:
            return revive(stored, declared(self.function))
        except Exception as error:  # the action is done all the same
            cause = _failure.describe(error)
            self.warnings.once("type", f"a replay is given as JSON, not as the declared type ({cause}); pass decode")
            return stored


class Call:
    def __init__(self, claim: Claim, handling: Handling) -> None:
        self._claim, self._handling = claim, handling
        self._service, self._flights, self._key = claim.service, claim.service.flights, claim.key
        self._flight = Flight()
        enclosing = running.get(None)
        self._within = enclosing._within if enclosing else frozenset()
        self._abandoned = threading.Event()
        self._claimed: Future[dict[str, Any]] = Future()
        self._settled: Future[dict[str, Any]] | None = None
        self._attempt: Attempt | None = None
        self._began = 0
        # What is recorded if the caller leaves now.
        self._outcome: dict[str, Any] = {"status": "failed", "reason": "not started: the caller gave up"}
        self._value: Any = None
        self._error: BaseException | None = None
        self._prefix = b""

    def run(self, fn: Callable[[Attempt], object]) -> Answer:
        try:
            if earlier := self._replay(self._start_claim().result()):
                return earlier
            with self._attempting():
                self._returned(fn(self._begin()))
            return self._conclude(self._settle().result())
        finally:
            self._close()

    async def arun(self, fn: Callable[[Attempt], Awaitable[object]], wrapped: bool = False) -> Answer:
        self._prefix = AWAITED if wrapped else b""
        try:
            if earlier := self._replay(await asyncio.wrap_future(self._start_claim())):
                return earlier
            with self._attempting():
                self._returned(await fn(self._begin()))
            return self._conclude(await asyncio.wrap_future(self._settle()))
        finally:
            self._close()

    def run_either(self, fn: Callable[[Attempt], object]) -> Answer | Awaitable[Answer]:
        """Is `run` for a plain function that may hand back an awaitable, as a decorator of an async one does.

        Such a decorator may as well run the coroutine itself, so only its result can tell.
        """
        unfinished = None
        try:
            reply = self._start_claim().result()
            if earlier := self._replay(reply):
                awaited = base64.b64decode(reply.get("result_base64", "")[:4]).startswith(AWAITED)
                return _ready(earlier) if awaited else earlier
            with self._attempting():
                value = fn(self._begin())
                if inspect.isawaitable(value):
                    unfinished = self._finish(value)
                    return unfinished
                self._returned(value)
            return self._conclude(self._settle().result())
        finally:
            if unfinished is None:
                self._close()

    async def _finish(self, work: Awaitable[object]) -> Answer:
        self._prefix = AWAITED
        try:
            with self._attempting():
                self._returned(await work)
            return self._conclude(await asyncio.wrap_future(self._settle()))
        finally:
            self._close()

    def _start_claim(self) -> Future[dict[str, Any]]:
        return _start(self._claimed, self._ask)

    def _ask(self) -> dict[str, Any]:
        # A call inside its own action's function would wait for itself, so it asks the log at once.
        failure = None if self._key in self._within else self._flights.join(self._key, self._flight, self._abandoned)
        if failure is not None:
            _failure.spend(failure)
            raise failure
        claim = self._claim
        reply = claim.ask(self._abandoned)
        if reply["status"] == "PROCEED":
            try:
                sends = Sends(self._service, reply, claim.findable, claim.same.get("payment", {}).get("currency"))
                self._attempt = Attempt(reply, claim.lease, self._within | {self._key}, sends)
            except (KeyError, TypeError, ValueError) as error:
                raise Unavailable(f"the reply to a claim is not an authorization: {error!r}") from None
            self._flight.deadline, self._began = time.monotonic() + claim.lease, _failure.now()
            if reply.get("trial"):  # identical calls need not wait for this one, nor share its failure
                self._flights.end(self._key, self._flight)
                self._flight = Flight()
            if reply.get("would"):
                _logger.warning("action %s: %s", reply["action_ref"], reply.get("reason"))
        return reply

    def _replay(self, reply: dict[str, Any]) -> Answer | None:
        """Returns the earlier success, or None for leave to act. Any other answer is raised."""
        if reply["status"] == "PROCEED":
            return None
        answer = read_answer(reply)
        if answer.status != "SKIP":
            raise REFUSALS[answer.status](answer)
        if words := reversal(answer):
            if self._handling.refuse_reversed:
                raise Reversed(answer)
            warn(words)
        return replace(answer, result=self._handling.replayed(answer.result)) if answer.has_result else answer

    def _begin(self) -> Attempt:
        assert self._attempt is not None
        if self._attempt.remaining == 0:
            raise Failed("not started: the lease is over by this machine's clock")
        self._outcome = {"status": "unknown", "reason": "the caller was interrupted"}
        return self._attempt

    @contextmanager
    def _attempting(self) -> Iterator[None]:
        """Makes the attempt current, and keeps what is raised for `_conclude`."""
        attempt, handling = self._attempt, self._handling
        assert attempt is not None
        token = running.set(attempt)
        try:
            yield
        except GeneratorExit:  # the coroutine is being dropped, and may await nothing more
            raise
        except BaseException as error:
            acted = attempt._key_read or bool(attempt._details)
            status = _failure.status_of(error, handling.failed, handling.declined, self._began, acted)
            self._error, self._outcome = error, {"status": status, "reason": _failure.describe(error)}
            _failure.spend(error)
        finally:
            if running.get(None) is attempt:
                running.reset(token)

    def _returned(self, value: object) -> None:
        later = inspect.isawaitable(value) or isinstance(value, Future)
        if later or inspect.isgenerator(value) or inspect.isasyncgen(value):
            if inspect.iscoroutine(value):
                value.close()
            raise TypeError(f"the function returned a {type(value).__name__}, whose work would escape the guard")
        if not self._handling.encode and hasattr(type(value), "raise_for_status"):
            value.raise_for_status()  # type: ignore[attr-defined]  # an HTTP error that is returned is still no success
        assert self._attempt is not None
        self._value, self._outcome = value, {"status": "succeeded"}
        try:
            encoded = self._handling.encode(value) if self._handling.encode else value
            self._outcome |= result_members(
                self._prefix + dump(Copy(self._attempt._sends.stand_ins).of(encoded, "result"))
            )
        except Exception as error:
            self._outcome["reason"] = f"the result was not kept: {_failure.describe(error)}"
            _logger.warning("an action succeeded, but %s", self._outcome["reason"])

    def _settle(self) -> Future[dict[str, Any]]:
        """The future holds the action as it then stands, or nothing if the outcome was not recorded."""
        if self._settled is None:
            self._settled = Future()
            _start(self._settled, self._end)
        return self._settled

    def _end(self) -> dict[str, Any]:
        assert self._attempt is not None
        action: dict[str, Any] = {}
        try:
            action = self._record(self._claimed.result()["claim"], self._attempt)
        except Error as error:
            _logger.error("the outcome of action %s was not recorded: %s", self._attempt.action_ref, error)
        finally:
            if action.get("state") == "failed" and self._error is not None and not _failure.steers(self._error):
                self._flight.failure = self._error
            self._flights.end(self._key, self._flight)
        return action

    def _record(self, claim: str, attempt: Attempt) -> dict[str, Any]:
        self._outcome = attempt._sends.judge(self._outcome, self._error)
        confirmed = self._outcome.get("confirmed", {}) | attempt._details
        details = {"provider_id": confirmed.pop("provider_id")} if "provider_id" in confirmed else {}
        try:
            return self._service.settle(claim, self._outcome | plain(details | {"confirmed": confirmed}, "outcome"))
        except Invalid as error:  # the details are at fault, and the status may still stand
            _logger.warning("an outcome's details were not recorded: %s", error)
            return self._settle_bare(claim, _failure.describe(error))

    def _settle_bare(self, claim: str, reason: str) -> dict[str, Any]:
        try:
            return self._service.settle(claim, self._outcome | {"reason": reason})
        except Invalid:
            return self._service.settle(claim, {"status": self._outcome["status"], "reason": reason})

    def _conclude(self, action: dict[str, Any]) -> Answer:
        state, error = action.get("state"), self._error
        answer = replace(read_answer(self._claimed.result()), result=self._value, has_result=error is None)
        if error is None and state == "succeeded":
            effect = {"provider_id": action.get("provider_id"), "confirmed": action.get("confirmed", {})}
            return replace(answer, settled=action.get("updated"), **effect)
        if error is not None and state == "failed" and _failure.interrupts(error):
            self._handling.warnings.once("interrupt", _INTERRUPTED)
        if error is not None and (state == "failed" or _failure.steers(error)):
            raise error
        if error is not None and state == "succeeded" and self._outcome["status"] == "unknown":
            raise error  # others have seen it succeed, so the retry is a replay
        reason = "the action may have taken effect; do not send it again, but wait or ask a person"
        if state == "disputed":
            reason = "the records of this action disagree; do not send it again, and ask a person"
        raise Unknown(replace(answer, status="UNKNOWN", code="unresolved", reason=reason)) from error

    def _close(self) -> None:
        """However the caller leaves, an authorization that it was or will be given gets an outcome."""
        self._abandoned.set()
        self._claimed.add_done_callback(self._release)

    def _release(self, _: object) -> None:
        if self._attempt is None:
            self._flights.end(self._key, self._flight)
        else:
            self._settle()


def result_members(data: bytes) -> dict[str, str]:
    if len(data) > MAX_BODY:
        return {"result_digest": hashlib.sha256(data).hexdigest()}
    return {"result_base64": base64.b64encode(data).decode()}


async def _ready(answer: Answer) -> Answer:
    return answer


def _start(future: Future[T], work: Callable[[], T]) -> Future[T]:
    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()  # so that a cancelled waiter cannot cancel it
    try:
        # The copy carries the caller's trace.
        threading.Thread(target=contextvars.copy_context().run, args=(run,), name="counterfoil", daemon=False).start()
    except RuntimeError:  # the interpreter is exiting, or out of threads
        run()
    return future
