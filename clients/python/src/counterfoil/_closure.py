"""What a guarded function captures is no part of its action, so two closures of it can be taken for one call."""

from __future__ import annotations

import dis
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ._answer import Answer
from ._error import Conflict, Invalid, Warnings
from ._value import plain

# How many actions' captured values are remembered.
_REMEMBERED = 1000
_ADVICE = "Name it in the intent's id or args"


@dataclass(frozen=True)
class _Held:
    value: object
    content: object
    """As JSON, when the call was made. It is `...` for what JSON cannot hold, such as a provider's client."""

    def differs(self, other: _Held) -> bool:
        return self.value is not other.value and self.content != other.content


Captured = dict[str, _Held]

_lock = threading.Lock()
_ran: dict[tuple[object, str | None], Captured] = {}


class Closure:
    def __init__(self, fn: Callable[..., object], intent: Callable[..., object], name: str, warnings: Warnings) -> None:
        fn = inspect.unwrap(fn)
        self._code, self._name, self._warnings = getattr(fn, "__code__", None), name, warnings
        cells = getattr(fn, "__closure__", None)
        self._cells = dict(zip(self._code.co_freevars, cells, strict=True)) if self._code and cells else {}
        if self._code and cells:  # what it assigns to, such as a counter, is its output
            for instruction in dis.get_instructions(self._code):
                if instruction.opname == "STORE_DEREF":
                    self._cells.pop(instruction.argval, None)
        self._in_intent = getattr(getattr(intent, "__code__", None), "co_freevars", ())

    def captured(self) -> Captured:
        held = {}
        for name, cell in self._cells.items():
            with suppress(ValueError):  # it has no value yet
                held[name] = _Held(cell.cell_contents, _content(cell.cell_contents))
        return held

    def note(self, ref: str | None, captured: Captured) -> None:
        """Remembers with what an action was run."""
        if captured:
            with _lock:
                _ran[self._code, ref] = captured
                if len(_ran) > _REMEMBERED:
                    del _ran[next(iter(_ran))]

    def check(self, answer: Answer, captured: Captured, payment: bool) -> None:
        """Refuses the replay of a payment that was made with other values, and warns of any other in doubt."""
        if answer.status != "SKIP" or not captured:
            return
        first = _ran.get((self._code, answer.action_ref))
        if first is None:  # it ran elsewhere, so there is nothing to compare
            names = [n for n, held in captured.items() if isinstance(held.content, str) or type(held.content) is int]
            names = [name for name in names if name not in self._in_intent]
        else:
            names = [name for name, held in captured.items() if name in first and held.differs(first[name])]
        if not names:
            return
        what = f"{self._name} did not run: it captures {', '.join(names)}, which is no part of the action"
        if first is not None and payment:
            reason = f"{what}, and action {answer.action_ref} was made with another value. {_ADVICE}"
            raise Conflict(Answer(status="CONFLICT", code="conflict", reason=reason, action_ref=answer.action_ref))
        self._warnings.once("closure", f"{what}, so it may have been given another call's result. {_ADVICE}")


def _content(value: object) -> object:
    try:
        return plain(value, "captured")
    except (Invalid, RuntimeError):  # another thread may be changing it
        return ...
