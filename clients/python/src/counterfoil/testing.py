"""A throwaway log that can crash an action, for testing a program's own retries.

pytest finds the fixture `counterfoil_log` by itself once this package is installed.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import pytest

from ._attempt import Attempt
from ._call import Call, Handling
from ._claim import Claim
from ._error import Unavailable
from ._log import Log
from ._provider import Lookups, Provider

__all__ = ["Crash", "ThrowawayLog", "counterfoil_log"]


class Crash(BaseException):
    """Stands for the death of the process. Like that, it passes every `except Exception`."""


class ThrowawayLog(Log):
    """A new log in an empty folder. It reads no variable that could lead it to a real log, key or provider."""

    def __init__(self, folder: str | os.PathLike[str], *, binary: str | os.PathLike[str] = "counterfoil") -> None:
        super().__init__(folder, token="", binary=binary, agent_key=False)
        self.folder = Path(folder).absolute()
        self._crashes: list[tuple[str | None, str, bool]] = []
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("COUNTERFOIL_", "STRIPE_", "OTEL_"))}
        self._service.variables = variables
        try:
            subprocess.run([binary, "--log", self.folder, "init"], env=variables, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise Unavailable(f"cannot make a log with {binary}: {getattr(error, 'stderr', error)}") from None

    def crash(
        self, type: str | None = None, *, leaves: Literal["unknown", "pending"] = "unknown", before: bool = False
    ) -> None:
        """Makes the next guarded function to run, or the next of that type, end in `Crash` after its effect.

        Nothing that it reported is recorded. The action is left as a retry finds it once the lease is over
        ("unknown"), or before that ("pending"). With `before`, the crash comes after the claim but before the effect.
        """
        self._crashes.append((type, leaves, before))

    def ask(self, *providers: Provider) -> None:
        """Gives the log these providers, as `Log(providers=...)` does."""
        self._lookups = Lookups(self._service, providers)

    def _call_for(self, claim: Claim, handling: Handling) -> Call:
        return _CrashingCall(claim, handling, self._crashes)


class _CrashingCall(Call):
    def __init__(self, claim: Claim, handling: Handling, crashes: list[tuple[str | None, str, bool]]) -> None:
        super().__init__(claim, handling)
        self._crashes, self._leaves = crashes, ""

    def _begin(self) -> Attempt:
        attempt = super()._begin()
        self._crash_if_due(before=True)
        return attempt

    def _returned(self, value: object) -> None:
        super()._returned(value)
        self._crash_if_due(before=False)

    def _crash_if_due(self, before: bool) -> None:
        for crash in self._crashes[:]:
            if crash[0] in (None, self._claim.type) and crash[2] == before:
                try:
                    self._crashes.remove(crash)
                except ValueError:  # another thread has taken it
                    continue
                self._leaves = crash[1]
                raise Crash(f"the process died {'before' if before else 'after'} the effect")

    def _record(self, claim: str, attempt: Attempt) -> dict[str, Any]:
        if not self._leaves:
            return super()._record(claim, attempt)
        return self._service.settle(claim, {"status": "unknown"}) if self._leaves == "unknown" else {}


@pytest.fixture
def counterfoil_log(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ThrowawayLog]:
    """A `ThrowawayLog`. The test fails if a crash that it asked for never came."""
    log = ThrowawayLog(tmp_path_factory.mktemp("counterfoil") / "log")
    with log:
        yield log
    if log._crashes:
        pytest.fail("crash() was called, but no guarded function that it matches ran afterwards")
