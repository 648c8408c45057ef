"""The log's methods that only read. An agent's token sees only that agent's own."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import IO, Any

from ._endorsement import stamp
from ._intent import Intent, identity
from ._record import Account, Action, Ledger, Request, State, TrackRecord, read
from ._service import Service, route


class _Reading:
    _service: Service

    def action(self, ref: str) -> Action:
        """Returns an action as it stands, or raises `NotFound`."""
        return read(Action, self._service.get(route("actions", ref)))

    def find(self, intent: Intent) -> Action | None:
        """Returns the action that an intent names, if it was ever claimed. It claims nothing."""
        found = self._service.find(identity(intent))
        return read(Action, found) if found else None

    def list(
        self,
        *,
        states: Iterable[State] = (),
        agent: str | None = None,
        type: str | None = None,
        scope: str | None = None,
        id: str | None = None,
        task: str | None = None,
        payee: str | None = None,
        provider_id: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Action]:
        """Yields the actions that match, newest first, a page at a time. The times bound the first claim."""
        query: dict[str, object] = {
            "state": [states] if isinstance(states, str) else [*states],
            "agent_id": agent,
            "action_type": type,
            "scope": scope,
            "id": id,
            "task": task,
            "payee": payee,
            "provider_id": provider_id,
            "since": since and stamp(since, "since"),
            "until": until and stamp(until, "until"),
        }
        while True:
            page = self._service.get(route("actions", **query))
            yield from (read(Action, action) for action in page["actions"])
            if "next" not in page:
                return
            query["before"] = page["next"]

    def receipts(self, ref: str) -> builtins.list[dict[str, Any]]:
        """Returns the receipts about an action, in order, with the members that docs/spec/format.md gives."""
        return [*self._service.get(route("actions", ref, "receipts"))["receipts"]]

    def body(self, ref: str, digest: str) -> bytes:
        """Returns an action's arguments, result or reason. A request's are under its fingerprint."""
        return self._service.download(route("actions", ref, "bodies", digest))

    def ledger(self, task: str, *, agent: str | None = None) -> Ledger:
        """Says what a task has done, left open, failed at and undone, for an agent that resumes it."""
        return read(Ledger, self._service.get(route("ledger", task=task, agent_id=agent)))

    def mandates(self, *, agent: str | None = None) -> builtins.list[Account]:
        """Returns each mandate with what is spent, held and left, newest first."""
        return [read(Account, each) for each in self._service.get(route("mandates", agent_id=agent))["mandates"]]

    def requests(self, *, agent: str | None = None) -> builtins.list[Request]:
        """Returns the claims that wait for approval, oldest first."""
        return [read(Request, each) for each in self._service.get(route("requests", agent_id=agent))["requests"]]

    def track_record(self, agent: str) -> TrackRecord:
        """Returns an agent's track record, or raises `NotFound`."""
        return read(TrackRecord, self._service.get(route("track-record", agent_id=agent)))

    def prove(self, ref: str, *, bodies: bool = False) -> bytes:
        """Returns a packet of one action's evidence, which verifies offline. `bodies` adds arguments and result."""
        return self._service.download(route("actions", ref, "packet", bodies="true" if bodies else None))

    def export(self, file: IO[bytes]) -> None:
        """Writes the whole log, ending with a checkpoint. It needs an auditor's token or an operator's."""
        self._service.download(route("export"), file.write)

    def checkpoint(self) -> bytes:
        """Returns the log's name, size and root as a signed note. It needs an auditor's token or an operator's."""
        return self._service.download(route("checkpoint"))

    def key(self) -> str:
        """Returns the log's first public key, as the line that `verify --key` reads."""
        return self._service.download(route("key")).decode().strip()
