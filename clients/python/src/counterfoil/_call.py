"""One guarded call: claim, run, settle.

Requests go from threads of their own, which neither Ctrl-C nor a cancelled task can cut short, and which the
interpreter waits for before it exits. The sync and async forms differ only in how they wait for those threads.
"""

from __future__ import annotations

import base64
import hashlib
import inspect
import json
import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from . import _failure
from ._answer import Answer, read_answer
from ._attempt import Attempt, running
from ._error import REFUSALS, Error, Failed, Invalid, Unavailable, Unknown
from ._flight import Flight
from ._intent import Intent, circumstances, identity
from ._service import Service
from ._value import MAX_BODY, dump, plain

T = TypeVar("T")

# A claim that waits is sent in turns of this many seconds, so that one given up soon ends.
_TURN = 5.0

_logger = logging.getLogger("counterfoil")


@dataclass(frozen=True)
class Handling:
    """How a function's errors and results are read."""

    failed: _failure.Errors = ()
    declined: _failure.Errors = ()
    encode: Callable[[Any], Any] | None = None
    decode: Callable[[Any], Any] | None = None


class Call:
    def __init__(self, service: Service, intent: Intent, handling: Handling) -> None:
        same = identity(intent)
        self._service, self._flights = service, service.flights
        self._intent, self._handling = intent, handling
        self._request = same | circumstances(intent) | {"secret": secrets.token_hex(16)}
        self._key = hashlib.sha256(json.dumps(same, sort_keys=True).encode()).digest()
        self._flight = Flight()
        enclosing = running.get(None)
        self._within = enclosing._within if enclosing else frozenset()
        self._abandoned = threading.Event()
        self._claimed: Future[dict[str, Any]] = Future()
        self._settled: Future[dict[str, Any]] | None = None
        self._attempt: Attempt | None = None
        # What is recorded if the caller leaves now.
        self._outcome: dict[str, Any] = {"status": "failed", "reason": "not started: the caller gave up"}
        self._value: Any = None
        self._error: BaseException | None = None

    def claim(self) -> Future[dict[str, Any]]:
        return _start(self._claimed, self._ask)

    def _ask(self) -> dict[str, Any]:
        # A call inside its own action's function would wait for itself, so it asks the log at once.
        failure = None if self._key in self._within else self._flights.join(self._key, self._flight, self._abandoned)
        if failure is not None:
            _failure.spend(failure)
            raise failure
        give_up = time.monotonic() + self._intent.wait
        while not self._abandoned.is_set():
            left = max(0.0, give_up - time.monotonic())
            reply = self._service.claim(self._request, min(left, _TURN))
            if reply["status"] == "PROCEED":
                try:
                    self._attempt = Attempt(reply, self._intent.lease, self._within | {self._key})
                except (KeyError, TypeError, ValueError) as error:
                    raise Unavailable(f"the reply to a claim is not an authorization: {error!r}") from None
                self._flight.deadline = time.monotonic() + self._intent.lease
            if left <= _TURN or not (reply["status"] == "PENDING" or reply.get("code") == "awaiting_approval"):
                return reply
        raise Unavailable("the caller gave up")

    def replay(self, reply: dict[str, Any]) -> Answer | None:
        """Returns the earlier success, or None for leave to act. Any other answer is raised."""
        if reply["status"] == "PROCEED":
            return None
        answer = read_answer(reply)
        if answer.status != "SKIP":
            raise REFUSALS[answer.status](answer)
        decode = self._handling.decode
        return replace(answer, result=decode(answer.result)) if decode and answer.has_result else answer

    @contextmanager
    def attempt(self) -> Iterator[Callable[[Callable[[Attempt], T]], T]]:
        """Yields the way to start the function, and keeps what is raised for `conclude`."""
        attempt, began = self._attempt, _failure.now()
        assert attempt is not None

        def start(fn: Callable[[Attempt], T]) -> T:
            if attempt.remaining == 0:
                raise Failed("not started: the lease is over by this machine's clock")
            self._outcome = {"status": "unknown", "reason": "the caller was interrupted"}
            return fn(attempt)

        token = running.set(attempt)
        try:
            yield start
        except GeneratorExit:  # the coroutine is being dropped, and may await nothing more
            raise
        except BaseException as error:
            handling = self._handling
            status = _failure.status_of(error, handling.failed, handling.declined, began, attempt._key_read)
            self._error, self._outcome = error, {"status": status, "reason": _failure.describe(error)}
            _failure.spend(error)
        finally:
            if running.get(None) is attempt:
                running.reset(token)

    def returned(self, value: object) -> None:
        if inspect.isawaitable(value) or inspect.isgenerator(value) or inspect.isasyncgen(value):
            if inspect.iscoroutine(value):
                value.close()
            raise TypeError(f"the function returned a {type(value).__name__}, whose work would escape the guard")
        self._value, self._outcome = value, {"status": "succeeded"}
        try:
            data = dump(plain(self._handling.encode(value) if self._handling.encode else value, "result"))
        except Exception as error:
            self._outcome["reason"] = f"the result was not kept: {_failure.describe(error)}"
            _logger.warning("an action succeeded, but %s", self._outcome["reason"])
            return
        if len(data) > MAX_BODY:
            self._outcome["result_digest"] = hashlib.sha256(data).hexdigest()
        else:
            self._outcome["result_base64"] = base64.b64encode(data).decode()

    def settle(self) -> Future[dict[str, Any]]:
        """The future holds the action as it then stands, or nothing if the outcome was not recorded."""
        if self._settled is None:
            self._settled = Future()
            _start(self._settled, self._record)
        return self._settled

    def _record(self) -> dict[str, Any]:
        assert self._attempt is not None
        claim, confirmed = self._claimed.result()["claim"], dict(self._attempt._details)
        details = {"provider_id": confirmed.pop("provider_id")} if "provider_id" in confirmed else {}
        action: dict[str, Any] = {}
        try:
            try:
                action = self._service.settle(
                    claim, self._outcome | plain(details | {"confirmed": confirmed}, "outcome")
                )
            except Invalid as error:  # the details are at fault, and the status may still stand
                _logger.warning("an outcome's details were not recorded: %s", error)
                action = self._settle_bare(claim, _failure.describe(error))
        except Error as error:
            _logger.error("the outcome of action %s was not recorded: %s", self._attempt.action_ref, error)
        finally:
            if action.get("state") == "failed" and self._error is not None and not _failure.steers(self._error):
                self._flight.failure = self._error
            self._flights.end(self._key, self._flight)
        return action

    def _settle_bare(self, claim: str, reason: str) -> dict[str, Any]:
        try:
            return self._service.settle(claim, self._outcome | {"reason": reason})
        except Invalid:
            return self._service.settle(claim, {"status": self._outcome["status"], "reason": reason})

    def conclude(self, action: dict[str, Any]) -> Answer:
        state, error = action.get("state"), self._error
        answer = replace(read_answer(self._claimed.result()), result=self._value, has_result=error is None)
        if error is None and state == "succeeded":
            effect = {"provider_id": action.get("provider_id"), "confirmed": action.get("confirmed", {})}
            return replace(answer, settled=action.get("updated"), **effect)
        if error is not None and (state == "failed" or _failure.steers(error)):
            raise error
        if error is not None and state == "succeeded" and self._outcome["status"] == "unknown":
            raise error  # others have seen it succeed, so the retry is a replay
        reason = "the action may have taken effect; do not send it again, but wait or ask a person"
        if state == "disputed":
            reason = "the records of this action disagree; do not send it again, and ask a person"
        raise Unknown(replace(answer, status="UNKNOWN", code="unresolved", reason=reason)) from error

    def close(self) -> None:
        """However the caller leaves, an authorization that it was or will be given gets an outcome."""
        self._abandoned.set()
        self._claimed.add_done_callback(self._release)

    def _release(self, _: object) -> None:
        if self._attempt is None:
            self._flights.end(self._key, self._flight)
        else:
            self.settle()


def _start(future: Future[T], work: Callable[[], T]) -> Future[T]:
    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()  # so that a cancelled waiter cannot cancel it
    try:
        threading.Thread(target=run, name="counterfoil", daemon=False).start()
    except RuntimeError:  # the interpreter is exiting, or out of threads
        run()
    return future
