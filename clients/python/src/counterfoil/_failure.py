"""What an error says about whether the action took effect."""

from __future__ import annotations

import time
from collections.abc import Callable

from ._error import Declined, Error, Failed

Errors = type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], bool]
"""Exception classes, as `except` takes them, or a test."""

_SPENT = "_counterfoil_spent"


def status_of(error: BaseException, failed: Errors, declined: Errors, began: int, acted: bool) -> str:
    """Only a mark makes a failure definite. The error's causes are not searched for one."""
    if interrupts(error):
        return "unknown" if acted else "failed"
    # What was definite for an action inside this one says nothing of what this one did before it.
    if steers(error) or isinstance(error, Error) or vars(error).get(_SPENT, -1) > began:
        return "unknown"
    if isinstance(error, Declined | Failed):
        return "declined" if isinstance(error, Declined) else "failed"
    if isinstance(error, Exception) and _matches(error, declined):
        return "declined"
    return "failed" if isinstance(error, Exception) and _matches(error, failed) else "unknown"


def now() -> int:
    return time.perf_counter_ns()


def spend(error: BaseException) -> None:
    """Notes that an error has ended an attempt, so that it cannot also end an enclosing one."""
    vars(error)[_SPENT] = now()


def steers(error: BaseException) -> bool:
    """Tells a cancel, an exit or a graph's jump, which must reach its owner as it is."""
    return not isinstance(error, Exception) or _from_langgraph(error, "GraphBubbleUp")


def interrupts(error: BaseException) -> bool:
    return _from_langgraph(error, "GraphInterrupt")


def describe(error: BaseException) -> str:
    try:
        text = f"{type(error).__name__}: {error}"
    except Exception:
        text = type(error).__name__
    return text[:1000].encode(errors="replace").decode()


def _from_langgraph(error: BaseException, name: str) -> bool:
    return any(c.__name__ == name and c.__module__.startswith("langgraph.") for c in type(error).__mro__)


def _matches(error: Exception, errors: Errors) -> bool:
    try:
        return isinstance(error, errors) if isinstance(errors, type | tuple) else bool(errors(error))
    except Exception:  # such as a test of .status_code on an error that has none
        return False
