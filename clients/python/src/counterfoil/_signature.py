"""The agent's own signature on its claims and outcomes. The key never leaves this process.

What is signed is worked out here, and not taken from the log, whose key holder it is meant to bind.
"""

from __future__ import annotations

import base64
import hashlib
import os
import re
from pathlib import Path
from typing import Any, Literal

from ._canonical import digest
from ._endorsement import Signer, currency, stamp
from ._error import Invalid
from ._revival import moment

AgentKey = str | os.PathLike[str] | Signer | Literal[False] | None
"""A key's file, or the key. None reads $COUNTERFOIL_AGENT_KEY, and False signs nothing."""

_REF = re.compile("[0-9a-f]{64}")
_REPEAT = re.compile(r"#repeat-[1-9][0-9]*\Z")


def signer_of(given: AgentKey) -> Signer | None:
    if given is None:
        path = os.environ.get("COUNTERFOIL_AGENT_KEY")
        return _read(path, "COUNTERFOIL_AGENT_KEY") if path else None
    if isinstance(given, str | os.PathLike):
        return _read(given, "agent_key")
    return None if given is False else _checked(given, "agent_key")


def _read(path: str | os.PathLike[str], setting: str) -> Signer:
    """No message shows the path, in case the key itself was given in its place."""
    try:
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_ssh_private_key
    except ImportError:
        raise Invalid(f"{setting}: to sign needs the package cryptography; install counterfoil[sign]") from None
    try:
        data = Path(os.path.expanduser(path)).read_bytes()
    except OSError as error:
        raise Invalid(f"{setting}: cannot read the key's file: {error.strerror}") from None
    try:
        key = (load_ssh_private_key if b"OPENSSH PRIVATE KEY" in data else load_pem_private_key)(data, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Invalid(f"{setting}: the file must hold a private key, PKCS#8 or OpenSSH, with no passphrase") from None
    return _checked(key, setting)


def _checked(key: Any, setting: str) -> Signer:
    if not (hasattr(key, "sign") and len(getattr(key.public_key(), "public_bytes_raw", bytes)()) == 32):
        raise Invalid(f"{setting}: an Ed25519 private key was expected")
    signer: Signer = key
    return signer


def signature(key: Signer, log: str, said: dict[str, Any]) -> dict[str, Any]:
    signed = key.sign(b"counterfoil agent v1\n" + digest(said | {"log": log}))
    made = {"key": key.public_key().public_bytes_raw().hex(), "sig": base64.b64encode(signed).decode(), "log": log}
    return made | ({"named": True} if "mandate_id" in said else {})


def filled(members: dict[str, Any]) -> dict[str, Any]:
    """A receipt leaves out whatever is empty."""
    return {name: value for name, value in members.items() if value}


def intent_of(claim: dict[str, Any]) -> dict[str, Any]:
    """Returns a claim's intent as the log will record it."""
    intent = {name: claim.get(name) for name in ("agent_id", "action_type", "scope", "id")}
    if "args" in claim:
        intent["args_digest"] = digest(claim["args"]).hex()
    if payment := claim.get("payment"):
        intent["payment"] = filled(payment | {"currency": currency(payment.get("currency"))})
    if reverses := claim.get("reverses"):  # a provider's id stands as its digest, until the log has found its action
        intent["reverses"] = _ref(reverses) or hashlib.sha256(str(reverses).encode()).hexdigest()
    return filled(intent)


def could_name(claim: dict[str, Any], asked: dict[str, Any]) -> bool:
    """Tells an intent that the claim stands for, so that the log gets no signature on any other."""
    own: dict[str, Any] = {"agent_id": asked.get("agent_id")} | intent_of(claim)  # left empty, it is the token's
    if "reverses" in own and "reverses" in asked and not _ref(claim["reverses"]):
        own["reverses"] = asked["reverses"]
    if "repeat_after_ms" in claim and asked != own and (repeat := _REPEAT.search(str(asked.get("id")))):
        own["id"] = own.get("id", digest(own).hex()[:32]) + repeat[0]
    return asked == own


def _ref(text: object) -> str | None:
    clean = str(text).strip().lower()
    return clean if _REF.fullmatch(clean) else None


def reported(claim: str, outcome: dict[str, Any]) -> dict[str, Any]:
    """Returns what is signed of an outcome, as the log will record it."""
    said = {name: outcome.get(name) for name in ("status", "provider_id", "result_digest", "code")}
    if result := base64.b64decode(outcome.get("result_base64", "")):
        said["result_digest"] = hashlib.sha256(result).hexdigest()
    confirmed = filled(outcome.get("confirmed", {}))
    for name in confirmed.keys() & {"currency", "converted_currency"}:
        confirmed[name] = currency(confirmed[name])
    if "time" in confirmed:
        try:
            confirmed["time"] = stamp(moment(confirmed["time"]), "confirmed.time")
        except ValueError:
            raise Invalid("confirmed.time: give a time in RFC 3339") from None
    return filled(said | {"authorization": _ref(claim), "confirmed": confirmed})
