"""Identical calls in one process wait for the first, and share what comes of it."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass, field


@dataclass
class Flight:
    over: threading.Event = field(default_factory=threading.Event)
    deadline: float = math.inf
    """The lease's end. Past it nobody need wait: the log will say unknown."""
    failure: BaseException | None = None


class Flights:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._first: dict[bytes, Flight] = {}

    def join(self, key: bytes, mine: Flight, abandoned: threading.Event) -> BaseException | None:
        """Waits for its turn. The log has the answer to all but a failure, which is returned."""
        while not abandoned.is_set():
            with self._lock:
                first = self._first.setdefault(key, mine)
            if first is mine:
                break
            if first.over.wait(0.05) and first.failure is not None:
                return first.failure
            if time.monotonic() > first.deadline:
                self.end(key, first)
        return None

    def end(self, key: bytes, flight: Flight) -> None:
        with self._lock:
            if self._first.get(key) is flight:
                del self._first[key]
        flight.over.set()
