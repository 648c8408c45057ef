"""The guard."""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar, cast

from ._answer import Answer
from ._attempt import Attempt
from ._call import Call, Handling
from ._error import Invalid, Skip
from ._failure import Errors
from ._intent import Intent, counting
from ._service import Service

F = TypeVar("F", bound=Callable[..., Any])


class Log:
    """A log, by its folder or the URL of its database or service. Threads, tasks and forked children may share one.

    Given a folder or a database, the first call starts `binary` to serve it, and that process ends with this one.
    `location` defaults to $COUNTERFOIL_LOG, and `token` to $COUNTERFOIL_TOKEN. `timeout` is the seconds
    allowed for one request.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = 30,
        binary: str | os.PathLike[str] = "counterfoil",
    ) -> None:
        where = os.environ.get("COUNTERFOIL_LOG") or None if location is None else os.fspath(location)
        token = os.environ.get("COUNTERFOIL_TOKEN", "") if token is None else token
        self._service = Service(where, token.strip(), tls, timeout, os.fspath(binary))

    def do(
        self,
        intent: Intent,
        fn: Callable[[Attempt], object],
        *,
        failed: Errors = (),
        declined: Errors = (),
        encode: Callable[[Any], Any] | None = None,
        decode: Callable[[Any], Any] | None = None,
    ) -> Answer:
        """Runs `fn` at most once for an intent, whatever crashes, retries or races.

        It returns only if the action has succeeded: just now (the answer's status is "PROCEED") or earlier
        ("SKIP"). `Failed`, `Declined` and the errors that `failed` and `declined` name are raised as they are,
        and the next call proceeds. Any other error is raised as the cause of `Unknown`, and every retry
        raises `Unknown` until the action is resolved. `encode` turns the result into JSON's types, and
        `decode` turns a replayed one back.
        """
        _refuse_generator(fn)
        if _is_async(fn):
            raise Invalid("the function is async; use ado")
        call = Call(self._service, intent, Handling(failed, declined, encode, decode))
        try:
            if earlier := call.replay(call.claim().result()):
                return earlier
            with call.attempt() as start:
                call.returned(start(fn))
            return call.conclude(call.settle().result())
        finally:
            call.close()

    async def ado(
        self,
        intent: Intent,
        fn: Callable[[Attempt], Awaitable[object]],
        *,
        failed: Errors = (),
        declined: Errors = (),
        encode: Callable[[Any], Any] | None = None,
        decode: Callable[[Any], Any] | None = None,
    ) -> Answer:
        """Is `do` for asyncio. A task cancelled inside `fn` is recorded as unknown, and stays cancelled."""
        _refuse_generator(fn)
        call = Call(self._service, intent, Handling(failed, declined, encode, decode))
        try:
            if earlier := call.replay(await asyncio.wrap_future(call.claim())):
                return earlier
            with call.attempt() as start:
                call.returned(await start(fn))
            return call.conclude(await asyncio.wrap_future(call.settle()))
        finally:
            call.close()

    def guard(
        self,
        intent: Callable[..., Intent],
        *,
        failed: Errors = (),
        declined: Errors = (),
        encode: Callable[[Any], Any] | None = None,
        decode: Callable[[Any], Any] | None = None,
    ) -> Callable[[F], F]:
        """Decorates a function, sync or async, so that each call goes through `do`.

        `intent` is called with those of the function's arguments that it names. A replay returns the
        recorded result, or raises `Skip` if the log holds none.
        """
        handling = vars(Handling(failed, declined, encode, decode))

        def decorate(fn: F) -> F:
            _refuse_generator(fn)
            signature = inspect.signature(fn)
            intent_for = by_name(intent, signature.parameters)

            def describe(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Intent:
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                counted = {name: value for name, value in bound.arguments.items() if name not in ("self", "cls")}
                return counting(intent_for(bound.arguments), counted)

            def guarded(*args: Any, **kwargs: Any) -> Any:
                return result_of(self.do(describe(args, kwargs), lambda _: fn(*args, **kwargs), **handling))

            async def aguarded(*args: Any, **kwargs: Any) -> Any:
                return result_of(await self.ado(describe(args, kwargs), lambda _: fn(*args, **kwargs), **handling))

            return cast(F, functools.wraps(fn)(aguarded if _is_async(fn) else guarded))

        return decorate

    def close(self) -> None:
        """Drops idle connections and stops any process that it started. A later call starts afresh."""
        self._service.close()

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def result_of(answer: Answer) -> Any:
    if not answer.has_result:
        raise Skip(answer)
    return answer.result


def by_name(intent: Callable[..., Intent], names: Mapping[str, object] | None) -> Callable[[Mapping[str, Any]], Intent]:
    """Returns a way to call `intent` with only the arguments that it names, checked against `names` if known."""
    parameters = inspect.signature(intent).parameters.values()
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return lambda arguments: intent(**arguments)
    for p in parameters:
        if names is not None and p.name not in names and p.default is p.empty:
            raise Invalid(f"the intent asks for {p.name!r}, but the function's arguments are {', '.join(names)}")
    return lambda arguments: intent(**{p.name: arguments[p.name] for p in parameters if p.name in arguments})


def _is_async(fn: Callable[..., object]) -> bool:
    return inspect.iscoroutinefunction(fn) or inspect.iscoroutinefunction(type(fn).__call__)


def _refuse_generator(fn: Callable[..., object]) -> None:
    if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
        raise Invalid("a generator cannot be guarded, because it returns before it has acted")
