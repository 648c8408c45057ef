"""Asking the log for leave to act."""

from __future__ import annotations

import hashlib
import json
import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from ._error import Unavailable
from ._intent import Intent, circumstances, identity
from ._provider import Lookups
from ._service import Service
from ._signature import could_name, filled, intent_of

# A claim that waits is sent in turns of this many seconds, so that one given up soon ends.
_TURN = 5.0
# Another caller may fail an attempt between two signatures, but not again and again.
_SIGNATURES = 8


@dataclass
class Claim:
    service: Service
    lookups: Lookups
    same: dict[str, Any]
    """The members that make it the action that it is."""
    others: dict[str, Any]
    lease: float
    wait: float
    former: dict[str, Any] | None = None
    """What version 0.1 sent in place of `same`, for this call and for others that it could not tell from it."""
    _secret: str = field(default_factory=lambda: secrets.token_hex(16))

    @classmethod
    def of(cls, service: Service, lookups: Lookups, intent: Intent, former: Intent | None = None) -> Claim:
        same, others = identity(intent), circumstances(intent)
        return cls(service, lookups, same, others, intent.lease, intent.wait, identity(former) if former else None)

    @property
    def key(self) -> bytes:
        return hashlib.sha256(json.dumps(self.same, sort_keys=True).encode()).digest()

    @property
    def type(self) -> str:
        return str(self.same["action_type"])

    @property
    def findable(self) -> bool:
        return "tagged" in self.others and "provider" in self.same.get("payment", {})

    def ask(self, abandoned: threading.Event) -> dict[str, Any]:
        if refusal := self._refusal():
            return refusal
        give_up, looked_at = time.monotonic() + self.wait, set[str]()
        while not abandoned.is_set():
            left = max(0.0, give_up - time.monotonic())
            reply = self._put(self.same | self.others | {"secret": self._secret}, min(left, _TURN))
            # The action that stands in the way is the claim's own, or an open one that pauses it.
            in_the_way = reply.get("blocked_by") or reply.get("action_ref")
            if reply["status"] not in ("PROCEED", "SKIP") and in_the_way and in_the_way not in looked_at:
                looked_at.add(in_the_way)
                if self.lookups.ends(in_the_way):
                    continue
            if left <= _TURN or not (reply["status"] == "PENDING" or reply.get("code") == "awaiting_approval"):
                return reply
        raise Unavailable("the caller gave up")

    def _refusal(self) -> dict[str, Any] | None:
        """Returns the answer to a claim that must not be sent."""
        return self._ambiguous() or self.lookups.before(self.same)

    def _put(self, request: dict[str, Any], wait: float) -> dict[str, Any]:
        """Sends the claim, signed for attempt 1 if there is a key, and again for what the log says is due."""
        if self.service.signer is None:
            return self._send(request, wait)
        said = self._said(request) | {"attempt": 1}
        for _ in range(_SIGNATURES):
            reply = self.service.signed(filled(said), lambda proof: self._send(request | proof, wait))
            if reply.get("code") != "sign_again":
                return reply
            asked, attempt = reply.get("to_sign"), reply.get("attempt")
            due = said | {"intent": asked, "attempt": attempt}
            if due == said or not (isinstance(asked, dict) and isinstance(attempt, int) and self._is(request, asked)):
                break
            said = due
        if reply.get("trial"):
            return self._send(request, wait)
        raise Unavailable("the log does not take the agent's signature on this claim, or asks for one on another")

    def _said(self, request: dict[str, Any]) -> dict[str, Any]:
        context = filled(request["context"])
        return {"intent": intent_of(request), "context": context, "mandate_id": request.get("mandate_id")}

    def _is(self, request: dict[str, Any], asked: dict[str, Any]) -> bool:
        return could_name(request, asked)

    def _send(self, request: dict[str, Any], wait: float) -> dict[str, Any]:
        return self.service.claim(request, wait)

    def _ambiguous(self) -> dict[str, Any] | None:
        """The action under the former name may be this call or another, so it is neither replayed nor ignored."""
        earlier = self.former and self.service.obstacle(self.former)
        if not earlier or earlier["state"] == "failed":
            return None
        ref = earlier["action_ref"]
        reason = (
            f"an earlier version recorded action {ref} without the argument named self or cls, so this call may be "
            "its retry; ask a person. If it is, give the intent that action's args; if it is not, choose other args"
        )
        conflict = {"status": "CONFLICT", "code": "conflict", "fields": ["args"]}
        return conflict | {"action_ref": ref, "blocked_by": ref, "reason": reason}
