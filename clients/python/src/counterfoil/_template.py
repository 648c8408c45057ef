"""What a tool's rule makes of a call, worked out here so that the agent signs no other action than that."""

from __future__ import annotations

import json
import re
from typing import Any

from ._canonical import canonical
from ._endorsement import currency
from ._signature import filled

# The ids that the guard gives a call that always runs, and a repeat.
_GUARDS_ID = r"call:\w+|repeat:[0-9a-f]{64}|[0-9a-f]{32}#repeat-\d+"


class Templates:
    def __init__(self, call: dict[str, Any]) -> None:
        self._call, self._stripe = call, call["rules"] == "stripe"
        rules = {} if self._stripe else json.loads(call["rules"]).get("tools", {})
        self._rule: dict[str, Any] = rules.get(call["tool"]["name"], rules.get("*", {}))

    def circumstances(self) -> dict[str, Any]:
        """Returns the context and the mandate that are claimed."""
        call = self._call
        ruled = filled({"tool": call["tool"]["name"], "task": self._fill(self._rule.get("task"))})
        mandate = self._fill(self._rule.get("mandate")) or call.get("mandate_id")
        return {"context": call.get("context", {}) | ruled, "mandate_id": mandate}

    def could_name(self, asked: dict[str, Any]) -> bool:
        """The digest of the arguments is the service's word. So are the scope and payment under Stripe's rules."""
        call, rule = self._call, self._rule
        own = {
            "agent_id": call["agent_id"] or asked.get("agent_id"),
            "action_type": self._fill(rule.get("type")) or call["tool"]["name"],
            "scope": self._fill(rule.get("scope")) or call["scope"],
            "payment": rule.get("payment") and self._payment(rule["payment"]),
        }
        if self._stripe:
            own |= {"scope": asked.get("scope"), "payment": asked.get("payment")}
            if own["action_type"] == "stripe_api_write" and asked.get("action_type") == "create_refund":
                own["action_type"] = "create_refund"
        named = self._fill(rule.get("id"))
        ids = re.escape(named) + r"(#repeat-\d+)?" if named else f"|{_GUARDS_ID}"
        rest = {name: value for name, value in asked.items() if name not in ("id", "args_digest")}
        return rest == filled(own) and re.fullmatch(ids, str(asked.get("id", ""))) is not None

    def _payment(self, rule: dict[str, Any]) -> dict[str, Any]:
        given = {name: self._fill(rule.get(name)) for name in ("amount", "currency", "payee", "payer", "provider")}
        whole, _, fraction = given["amount"].partition(".")
        amount = (whole + fraction.rstrip("0").ljust(int(rule.get("decimals", 0)), "0")).lstrip("0") or "0"
        return filled(given | {"amount": amount, "currency": currency(given["currency"]), "up_to": rule.get("up_to")})

    def _fill(self, template: str | None) -> str:
        return re.sub(r"\{([^{}]+)\}", lambda path: self._argument(path[1]), template or "")

    def _argument(self, path: str) -> str:
        value, schema = self._call["arguments"], self._call["tool"]["inputSchema"]
        for name in path.split("."):
            schema = _member(_member(schema, "properties"), name)
            value = _member(value, name)
            value = _member(schema, "default") if value is None else value
        return value if isinstance(value, str) else canonical(value)


def _member(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
