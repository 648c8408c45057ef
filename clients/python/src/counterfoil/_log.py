"""The guard."""

from __future__ import annotations

import functools
import inspect
import os
import ssl
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from ._answer import Answer
from ._attempt import Attempt, current
from ._call import Call, Handling
from ._claim import Claim
from ._error import Invalid, Skip, Warnings
from ._failure import Errors
from ._function import Function, is_async, refuse_generator, run_to_end
from ._intent import Intent
from ._provider import Lookups, Provider
from ._service import Service
from ._signature import AgentKey, signer_of
from ._writing import _Writing

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Prepared:
    """A guarded call, as the function that `do` is given.

    It carries what `do` has no parameter for, since a subclass that overrides `do` must still see each call.
    """

    run: Callable[[], Any]
    handling: Handling
    former: Intent | None = None
    wrapped: bool = False
    """Whether a plain function hands back the awaitable."""

    def __call__(self, _: Attempt) -> Any:
        return self.run()

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that every override of `do` takes."""
        return {name: getattr(self.handling, name) for name in ("failed", "declined", "encode", "decode")}


class Log(_Writing):
    """A log, by its folder or the URL of its database or service. Threads, tasks and forked children may share one.

    Given a folder or a database, the first call starts `binary` to serve it, and that process ends with this one.
    `location` defaults to $COUNTERFOIL_LOG, and `token` to $COUNTERFOIL_TOKEN. `timeout` is the seconds
    allowed for one request. A claim that meets an open action asks its provider first, if that is in `providers`.
    `agent_key`, a key or its file, signs each claim and outcome. It defaults to $COUNTERFOIL_AGENT_KEY.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        timeout: float = 30,
        binary: str | os.PathLike[str] = "counterfoil",
        providers: Sequence[Provider] = (),
        agent_key: AgentKey = None,
    ) -> None:
        where = os.environ.get("COUNTERFOIL_LOG") or None if location is None else os.fspath(location)
        self._settings: dict[str, Any] = {"token": token, "tls": tls, "timeout": timeout, "binary": binary}
        self._settings |= {"providers": providers, "agent_key": agent_key}
        token = os.environ.get("COUNTERFOIL_TOKEN", "") if token is None else token
        self._service = Service(where, token.strip(), tls, timeout, os.fspath(binary))
        self._service.signer = signer_of(agent_key)
        self._lookups = Lookups(self._service, providers)
        self._warnings = Warnings()

    def do(
        self,
        intent: Intent,
        fn: Callable[[Attempt], object],
        *,
        failed: Errors = (),
        declined: Errors = (),
        encode: Callable[[Any], Any] | None = None,
        decode: Callable[[Any], Any] | None = None,
        refuse_reversed: bool = False,
    ) -> Answer:
        """Runs `fn` at most once for an intent, whatever crashes, retries or races.

        It returns only if the action has succeeded: just now (the answer's status is "PROCEED") or earlier
        ("SKIP"). `Failed`, `Declined` and the errors that `failed` and `declined` name are raised as they are,
        and the next call proceeds. Any other error is raised as the cause of `Unknown`, and every retry
        raises `Unknown` until the action is resolved. `encode` turns the result into JSON's types, and
        `decode` turns a replayed one back; without them a replay has the type that `fn` declares. The replay of
        an action that has been refunded or undone since warns, or with `refuse_reversed` raises `Reversed`.
        """
        if is_async(fn):
            raise Invalid("the function is async; use ado")
        handling = _handling(fn, failed, declined, encode, decode, refuse_reversed, self._warnings)
        call = self._call(intent, fn, handling)
        return cast(Answer, call.run_either(fn)) if isinstance(fn, Prepared) else call.run(run_to_end(fn))

    async def ado(
        self,
        intent: Intent,
        fn: Callable[[Attempt], Awaitable[object]],
        *,
        failed: Errors = (),
        declined: Errors = (),
        encode: Callable[[Any], Any] | None = None,
        decode: Callable[[Any], Any] | None = None,
        refuse_reversed: bool = False,
    ) -> Answer:
        """Is `do` for asyncio. A task cancelled inside `fn` is recorded as unknown, and stays cancelled."""
        handling = _handling(fn, failed, declined, encode, decode, refuse_reversed, self._warnings)
        return await self._call(intent, fn, handling).arun(fn, isinstance(fn, Prepared) and fn.wrapped)

    def guard(
        self,
        intent: Callable[..., Intent],
        *,
        failed: Errors = (),
        declined: Errors = (),
        encode: Callable[[Any], Any] | None = None,
        decode: Callable[[Any], Any] | None = None,
        refuse_reversed: bool = False,
    ) -> Callable[[F], F]:
        """Decorates a function, sync or async, so that each call goes through `do`.

        `intent` is called with those of the function's arguments that it names. A replay returns the
        recorded result, or raises `Skip` if the log holds none.
        """
        refusing = {"refuse_reversed": True} if refuse_reversed else {}

        def decorate(fn: F) -> F:
            function = Function(fn, intent)
            handling = _handling(fn, failed, declined, encode, decode, refuse_reversed, function.warnings)
            hands_back = False  # whether a plain function has been seen to return an awaitable

            def call(through: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
                """Returns what `through` does, and the way from its answer to the function's result."""
                stated, former, captured = function.describe(args, kwargs)

                def run() -> Any:
                    if captured:
                        function.closure.note(current().action_ref, captured)
                    return fn(*args, **kwargs)

                def result(answer: Answer) -> Any:
                    function.closure.check(answer, captured, stated.payment is not None)
                    return result_of(answer)

                prepared = Prepared(run, handling, former, hands_back)
                return through(stated, prepared, **prepared.options, **refusing), result

            async def aguarded(*args: Any, **kwargs: Any) -> Any:
                return await _awaited_result(*call(self.ado, args, kwargs))

            def guarded(*args: Any, **kwargs: Any) -> Any:
                nonlocal hands_back
                if hands_back:
                    return aguarded(*args, **kwargs)
                answer, result = call(self.do, args, kwargs)
                if not inspect.isawaitable(answer):
                    return result(answer)
                hands_back = True
                return _awaited_result(answer, result)

            return cast(F, functools.wraps(fn)(aguarded if is_async(fn) else guarded))

        return decorate

    def _call(self, intent: Intent, fn: object, handling: Handling) -> Call:
        former = None
        if isinstance(fn, Prepared):
            own = fn.handling
            former = fn.former and replace(intent, args=fn.former.args)
            refusing = handling.refuse_reversed or own.refuse_reversed
            handling = replace(handling, function=own.function, warnings=own.warnings, refuse_reversed=refusing)
        return self._call_for(Claim.of(self._service, self._lookups, intent, former), handling)

    def _call_for(self, claim: Claim, handling: Handling) -> Call:
        return Call(claim, handling)

    def close(self) -> None:
        """Drops idle connections and stops any process that it started. A later call starts afresh."""
        self._service.close()

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __copy__(self) -> Log:
        return self

    def __deepcopy__(self, _: object) -> Log:
        """A log is a place, not a value: the copy of a tool shares it, with its connections and calls under way."""
        return self

    def __reduce__(self) -> tuple[Callable[..., Log], tuple[str | None]]:
        """For another process. A token or a key that came from the environment is read there afresh."""
        return functools.partial(Log, **self._settings), (self._service.location,)


def _handling(
    fn: Callable[..., object],
    failed: Errors,
    declined: Errors,
    encode: Callable[[Any], Any] | None,
    decode: Callable[[Any], Any] | None,
    refuse_reversed: bool,
    warnings: Warnings,
) -> Handling:
    refuse_generator(fn)
    typed = None if encode else fn  # what `encode` made is not of the declared type
    return Handling(failed, declined, encode, decode, typed, refuse_reversed, warnings)


async def _awaited_result(answer: Awaitable[Answer], result: Callable[[Answer], Any]) -> Any:
    return result(await answer)


def result_of(answer: Answer) -> Any:
    if not answer.has_result:
        raise Skip(answer)
    return answer.result
