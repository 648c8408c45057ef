"""A guarded function: which of its arguments name the action, and what its replay returns."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ._closure import Captured, Closure
from ._error import Failed, Invalid, Warnings
from ._intent import Intent, counting
from ._value import plain

_RECEIVERS = ("self", "cls")


class Function:
    def __init__(self, fn: Callable[..., Any], intent: Callable[..., Intent]) -> None:
        refuse_generator(fn)
        self._fn, self._signature = fn, inspect.signature(fn)
        self._intent_for = by_name(intent, self._signature.parameters)
        self._asked = inspect.signature(intent).parameters
        self.name: str = getattr(fn, "__qualname__", type(fn).__name__)
        self.warnings = Warnings()
        self.closure = Closure(fn, intent, self.name, self.warnings)

    def describe(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Intent, Intent | None, Captured]:
        """Returns the call's intent, any other that version 0.1 made of the same call, and what nothing in it names."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        stated, receiver = self._intent_for(given), self._receiver(given)
        counted = {name: _named(name, value) for name, value in given.items() if name != receiver}
        intent = counting(stated, counted)
        if intent is stated:
            return intent, None, {}
        if stated.id is None:
            self._warn(stated, list(counted), receiver)
        # Version 0.1 left out every argument called self or cls, receiver or not.
        formerly = {name: value for name, value in counted.items() if name not in _RECEIVERS}
        former = replace(stated, args=formerly) if len(formerly) < len(counted) else None
        return intent, former, self.closure.captured() if stated.id is None else {}

    def _receiver(self, given: Mapping[str, Any]) -> str | None:
        """Names the argument that a method was called on. Data that only shares its name is none."""
        name, value = next(iter(given.items()), ("", None))
        if name not in _RECEIVERS:
            return None
        owners = (value if isinstance(value, type) else type(value)).__mro__
        home, _, method = self.name.rpartition(".")
        if any(c.__qualname__ == home or (c.__module__ != "builtins" and method in vars(c)) for c in owners):
            return name
        try:
            plain(value, name)
        except Invalid:  # an object that was given the function under another name
            return name
        return None

    def _warn(self, stated: Intent, counted: list[str], receiver: str | None) -> None:
        if stated.payment and counted:
            self.warnings.once(
                "payment",
                f"{self.name} is a payment with no id or args, so all its arguments count ({', '.join(counted)}) "
                "and a retry that changes one of them pays again. Give its intent an id, or choose the args",
            )
        if unseen := self._unseen(receiver):
            self.warnings.once(
                "receiver",
                f"{self.name} acts on {unseen}, which is no part of the action, so the same call on another "
                "instance gets the first one's result and does not run. Name it in the intent's id or args",
            )

    def _unseen(self, receiver: str | None) -> str | None:
        """Names what the function is given apart from the arguments that count."""
        if receiver:
            return None if receiver in self._asked else receiver
        if isinstance(self._fn, functools.partial):
            return "what partial() bound" if self._fn.args else None
        return "self" if inspect.ismethod(self._fn) or not inspect.isroutine(self._fn) else None


def _named(name: str, value: object) -> object:
    return value.__qualname__ if name in _RECEIVERS and isinstance(value, type) else value


def by_name(intent: Callable[..., Intent], names: Mapping[str, object] | None) -> Callable[[Mapping[str, Any]], Intent]:
    """Returns a way to call `intent` with only the arguments that it names, checked against `names` if known."""
    parameters = inspect.signature(intent).parameters.values()
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return lambda arguments: intent(**arguments)
    for p in parameters:
        if names is not None and p.name not in names and p.default is p.empty:
            raise Invalid(f"the intent asks for {p.name!r}, but the function's arguments are {', '.join(names)}")
    return lambda arguments: intent(**{p.name: arguments[p.name] for p in parameters if p.name in arguments})


def is_async(fn: Callable[..., object]) -> bool:
    return inspect.iscoroutinefunction(fn) or inspect.iscoroutinefunction(type(fn).__call__)


def run_to_end(fn: Callable[..., object]) -> Callable[..., object]:
    """Makes an async function under a plain decorator, which would only hand back a coroutine, do its work."""
    if not is_async(inspect.unwrap(fn)):
        return fn

    def run(*args: object) -> object:
        work = fn(*args)
        if not inspect.iscoroutine(work):  # the decorator has run it
            return work
        if not _in_loop():
            return asyncio.run(work)
        work.close()
        raise Failed("not started: the function is async, and an event loop is running; use ado")

    return run


def _in_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def refuse_generator(fn: Callable[..., object]) -> None:
    if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
        raise Invalid("a generator cannot be guarded, because it returns before it has acted")
