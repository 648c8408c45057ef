"""What the guard raises, and what a guarded function raises to say that nothing took effect."""

from __future__ import annotations

import inspect
import os
import warnings

from ._answer import Answer


class Error(Exception):
    """The base of all that the guard raises."""

    code: str | None = None
    """The service's code for an error of its own, such as "stale_finding"."""


class Invalid(Error, ValueError):
    """The intent, or a setting, cannot be used. The function did not run."""


class Unavailable(Error):
    """The log could not be reached, or would not answer. The function did not run."""


class NotFound(Invalid, Unavailable):
    """The log has no such action, claim, mandate or body, or it is another agent's.

    To ask again will not help. It is also `Unavailable`, which version 0.1 raised for a wrong `reverses`.
    """


class Refusal(Error):
    """The log's answer was not leave to act."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self.answer = answer

    def __str__(self) -> str:
        return f"{self.answer.status}: {self.answer.reason}"


class Skip(Refusal):
    """The action is already done, but the log holds no result for a guarded function to return."""


class Reversed(Refusal):
    """The action was done, but has since been refunded or undone. See `refuse_reversed`."""


class Pending(Refusal):
    """The action is under way."""


class Unknown(Refusal):
    """The action may have taken effect. The provider's record or a person must say."""


class Conflict(Refusal):
    """The id already names an action with other content."""


class Denied(Refusal):
    """The action is paused, past a limit, or awaiting approval."""


REFUSALS: dict[str, type[Refusal]] = {
    "SKIP": Skip,
    "PENDING": Pending,
    "UNKNOWN": Unknown,
    "CONFLICT": Conflict,
    "DENIED": Denied,
}


class Failed(Exception):
    """Raise it when no request of this attempt took effect. A timeout, a reset or a 5xx is not that."""


class Declined(Exception):
    """Raise it for a failure that the provider stored under the key. Only this gives the retry a new key."""


class CounterfoilWarning(UserWarning):
    """A call works, but could act twice or be skipped. `warnings.simplefilter("error", ...)` makes it raise."""


def warn(message: str) -> None:
    """Points at the nearest line outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CounterfoilWarning, stacklevel=level)


class Warnings:
    """Gives each kind of warning once. One that a filter turns into an error is raised every time."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def once(self, kind: str, message: str) -> None:
        if kind not in self._given:
            warn(message)
            self._given.add(kind)
