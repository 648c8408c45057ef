"""The log's methods that write one receipt each."""

from __future__ import annotations

import base64
import hashlib
import secrets
import threading
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from ._answer import Answer, read_answer
from ._call import result_members
from ._canonical import digest
from ._claim import Claim
from ._endorsement import Signer, endorsed, stamp, terms
from ._error import REFUSALS, Invalid, Unavailable, warn
from ._intent import Intent, minor_units, present
from ._provider import Lookups
from ._reading import _Reading
from ._record import Account, Action, Reconciled, Request, read
from ._service import route
from ._value import Copy, dump, plain


class _Writing(_Reading):
    _lookups: Lookups

    def claim(self, intent: Intent) -> Answer:
        """Asks leave to act, and returns only if it is given. Act before the answer's `expires`, then `settle`.

        Any other answer is raised, a replay too: `Skip` has the recorded result in its `answer`.
        """
        reply = Claim.of(self._service, self._lookups, intent).ask(threading.Event())
        answer = read_answer(reply)
        if answer.status != "PROCEED":
            raise REFUSALS[answer.status](answer)
        if not isinstance(reply.get("claim"), str):
            raise Unavailable("the reply to a claim is not an authorization")
        return replace(answer, claim=reply["claim"])

    def settle(
        self,
        claim: str,
        status: Literal["succeeded", "failed", "declined", "unknown"],
        *,
        result: Any = ...,
        provider_id: str | None = None,
        confirmed: Mapping[str, int | str] | None = None,
        code: str | None = None,
        reason: str | None = None,
    ) -> Action:
        """Records what came of a claim, from any process. A late or contradicting outcome is kept, so read `state`."""
        outcome = _outcome(status, result, confirmed, provider_id=provider_id, code=code, reason=reason)
        return read(Action, self._service.settle(claim, outcome))

    def resolve(
        self,
        seen: Action,
        status: Literal["succeeded", "failed"],
        *,
        reason: str,
        result: Any = ...,
        provider_id: str | None = None,
        confirmed: Mapping[str, int | str] | None = None,
        actor: str | None = None,
    ) -> Action:
        """Records an operator's finding. If the action has changed since it was seen, the code is "stale_finding"."""
        finding = _outcome(status, result, confirmed, provider_id=provider_id, reason=reason, actor=actor)
        path = route("actions", seen.action_ref, "finding")
        reply = self._service.post(path, finding | {"revision": seen.revision})
        if reply.get("warning"):
            warn(f"the finding is recorded, but {reply['warning']}")
        return read(Action, reply)

    def reconcile(self, ref: str) -> Reconciled:
        """Asks the provider about an action now: one of this `Log`'s if it can have it, and else the service's."""
        result = self._lookups.look(ref) if self._lookups.providers else None
        return read(Reconciled, result or self._service.post(route("actions", ref, "reconcile"), {}))

    def issue(self, mandate: Mapping[str, Any], *, owner: Signer | None = None) -> Account:
        """Records a mandate, by the members that docs/spec/format.md gives. Its id and version may be left out.

        With a `parent` it is a child, which an agent's token may issue too. The account then has any new `token`.
        """
        given = terms(present(dict(mandate)))
        if "parent" not in given:
            given.setdefault("id", f"m-{secrets.token_hex(6)}")
        elif owner:  # named as the service would, so that a retry gives no second allowance
            whose = {name: given.get(name, "") for name in ("agent_id", "parent", "task")}
            given.setdefault("id", f"m-{digest(whose).hex()[:16]}")
        if owner is None:
            return read(Account, self._service.post(route("mandates"), given))
        if "version" not in given:
            given["version"] = max((account.mandate["version"] for account in self._accounts(given)), default=0) + 1
        self.append({"kind": "mandate", "mandate": given}, endorser=owner)
        return self._accounts(given)[0]

    def _accounts(self, mandate: dict[str, Any]) -> list[Account]:
        return [each for each in self.mandates(agent=mandate.get("agent_id")) if each.mandate["id"] == mandate["id"]]

    def revoke(self, mandate: str, *, reason: str | None = None) -> Account:
        """Ends a mandate for good, with all below it. An agent may revoke the children that it issued."""
        request = plain(present({"id": mandate, "reason": reason}), "revoke")
        return read(Account, self._service.post(route("mandates", "revoke"), request))

    def decide(
        self,
        seen: Request,
        status: Literal["approved", "rejected"],
        *,
        approver: Signer,
        expires: datetime,
        reason: str | None = None,
    ) -> None:
        """Records a decision on one request, which stands until `expires`. The mandate must name the approver."""
        draft = {"kind": "approval", "request": seen.request, "target": seen.fingerprint, "status": status}
        bodies = [plain(reason, "reason").encode()] if reason else []
        given = {"expires": stamp(expires, "expires"), "reason_digest": bodies and hashlib.sha256(*bodies).hexdigest()}
        self.append(draft | {name: value for name, value in given.items() if value}, *bodies, endorser=approver)

    def append(self, draft: Mapping[str, Any], *bodies: bytes, endorser: Signer | None = None) -> dict[str, Any] | None:
        """Has the log sign a receipt that no other method writes, such as a control or a delivery.

        It returns the receipt, or None if the log already held the same fact.
        """
        receipt = plain(draft, "draft")
        if not isinstance(receipt, dict):
            raise Invalid("draft: a mapping of a receipt's members was expected")
        if endorser:
            receipt = endorsed(receipt, self.key().partition("+")[0], endorser)
        request = {"receipt": receipt, "bodies": [base64.b64encode(body).decode() for body in bodies]}
        return self._service.post(route("receipts"), request).get("receipt")


def _outcome(status: str, result: Any, confirmed: Mapping[str, int | str] | None, **more: str | None) -> dict[str, Any]:
    figures = {name: minor_units(value, f"confirmed.{name}") for name, value in (confirmed or {}).items()}
    outcome: dict[str, Any] = plain(present({"status": status, "confirmed": figures, **more}), "outcome")
    return outcome if result is ... else outcome | result_members(dump(Copy().of(result, "result")))
