"""What the guard raises, and what a guarded function raises to say that nothing took effect."""

from __future__ import annotations

from ._answer import Answer


class Error(Exception):
    """The base of all that the guard raises."""


class Invalid(Error, ValueError):
    """The intent, or a setting, cannot be used. The function did not run."""


class Unavailable(Error):
    """The log could not be reached, or would not answer. The function did not run."""


class Refusal(Error):
    """The log's answer was not leave to act."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self.answer = answer

    def __str__(self) -> str:
        return f"{self.answer.status}: {self.answer.reason}"


class Skip(Refusal):
    """The action is already done, but the log holds no result for a guarded function to return."""


class Pending(Refusal):
    """The action is under way."""


class Unknown(Refusal):
    """The action may have taken effect. The provider's record or a person must say."""


class Conflict(Refusal):
    """The id already names an action with other content."""


class Denied(Refusal):
    """The action is paused, past a limit, or awaiting approval."""


REFUSALS: dict[str, type[Refusal]] = {"PENDING": Pending, "UNKNOWN": Unknown, "CONFLICT": Conflict, "DENIED": Denied}


class Failed(Exception):
    """Raise it when no request of this attempt took effect. A timeout, a reset or a 5xx is not that."""


class Declined(Exception):
    """Raise it for a failure that the provider stored under the key. Only this gives the retry a new key."""
