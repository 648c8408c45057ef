"""Tool calls under the MCP proxy's rules. The service applies them, so a call has one name by either way in."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._attempt import current
from ._claim import Claim
from ._error import Declined, Error, Failed, Invalid
from ._template import Templates
from ._value import Copy

Rules = str | os.PathLike[str] | Mapping[str, Any] | None
"""A file's path, its content, or "stripe"."""


def rules_text(rules: Rules) -> str:
    if rules is None or isinstance(rules, Mapping):
        return json.dumps({"tools": {}} if rules is None else Copy().of(rules, "rules"))
    try:
        data = b"stripe" if rules == "stripe" else Path(rules).read_bytes()
        return data.decode(json.detect_encoding(data))
    except (OSError, UnicodeError) as error:
        raise Invalid(f"cannot read the rules: {error}") from None


@dataclass
class ToolClaim(Claim):
    """Its `same` has the rules, the tool and the arguments, of which the service makes the intent."""

    reply: dict[str, Any] = field(default_factory=dict)

    @property
    def type(self) -> str:
        return str(self.same["tool"]["name"])

    def _refusal(self) -> None:
        return None

    def _said(self, request: dict[str, Any]) -> dict[str, Any]:
        """It has no intent, and so is good for no receipt. The service answers with the one to sign."""
        return Templates(request).circumstances()

    def _is(self, request: dict[str, Any], asked: dict[str, Any]) -> bool:
        return Templates(request).could_name(asked)

    def _send(self, request: dict[str, Any], wait: float) -> dict[str, Any]:
        self.reply = self.service.claim(request, wait, "/v1/tools/claim")
        return self.reply

    def sort(self, text: str, is_error: bool, cause: Exception | None = None) -> None:
        """Returns if the rules read the tool's reply as a success. Otherwise it raises what they make of it."""
        try:
            kept = text[: 1 << 20].encode(errors="replace").decode()
            found = self.service.post("/v1/tools/sort", self.same | {"text": kept, "is_error": is_error})
        except Error:
            found = {}
        if found.get("status") == "succeeded":
            current().confirm(found.get("provider_id"))
        else:
            kind = {"failed": Failed, "declined": Declined}.get(found.get("status", ""), Error)
            raise kind(text) from cause
