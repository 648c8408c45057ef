"""A signature on a draft by an approver's or an owner's key, which never leaves the caller."""

from __future__ import annotations

import base64
import re
from datetime import datetime
from typing import Any, Protocol

from ._canonical import digest
from ._error import Invalid
from ._intent import minor_units
from ._value import instant, plain

# A mandate with any of these is signed as a receipt of version 2.
_VERSION_2 = {"parent", "may_delegate", "delegates", "approvals", "hold_similar_ms", "similar_margin", "similar_by"}


class _PublicKey(Protocol):
    def public_bytes_raw(self) -> bytes: ...


class Signer(Protocol):
    """An Ed25519 key, such as the `cryptography` package's `Ed25519PrivateKey`."""

    def sign(self, data: bytes, /) -> bytes: ...

    def public_key(self) -> _PublicKey: ...


def endorsed(draft: dict[str, Any], log_name: str, key: Signer) -> dict[str, Any]:
    draft = draft | {"v": 2 if _VERSION_2 & draft.get("mandate", {}).keys() else 1, "name": log_name}
    signature = key.sign(b"counterfoil endorsement v1\n" + digest(draft))
    public = key.public_key().public_bytes_raw()
    return draft | {"endorsement": {"key": public.hex(), "sig": base64.b64encode(signature).decode()}}


def stamp(moment: datetime, path: str) -> str:
    """Writes a time as a receipt holds it: in UTC, to the millisecond."""
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise Invalid(f"{path}: give a datetime with a time zone")
    return instant(moment.replace(microsecond=moment.microsecond // 1000 * 1000))


def currency(code: Any) -> Any:
    """The log writes a code of three letters in upper case."""
    return code.upper() if re.fullmatch("[A-Za-z]{3}", str(code)) else code


_AMOUNTS = ("min_amount", "max_amount", "budget", "period_budget", "approve_above")


def terms(mandate: dict[str, Any]) -> dict[str, Any]:
    """Spells a mandate or a tier as the log will, since that is what an owner signs."""
    spelled: dict[str, Any] = {}
    for name, value in mandate.items():
        if value is None or value is False:
            continue
        if isinstance(value, datetime):
            value = stamp(value, name)
        elif name in _AMOUNTS:
            value = minor_units(value, name)
        elif name == "currency":
            value = currency(value)
        elif name == "tiers":
            value = [terms(tier) for tier in value]
        if value in (0, "", []) or value == ():
            raise Invalid(f"{name}: it is empty, which would read as no limit; leave it out if that is meant")
        spelled[name] = plain(value, name)
    return spelled
