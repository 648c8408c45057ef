"""RFC 8785, the one spelling of JSON that is hashed and signed."""

from __future__ import annotations

import hashlib
import json
from decimal import Decimal


def digest(value: object) -> bytes:
    return hashlib.sha256(canonical(value).encode()).digest()


def canonical(value: object) -> str:
    """Takes what `plain` returned."""
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: name.encode("utf-16-be"))
        return "{" + ",".join([f"{canonical(name)}:{canonical(value[name])}" for name in names]) + "}"
    if isinstance(value, list):
        return "[" + ",".join([canonical(item) for item in value]) + "]"
    return _number(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _number(value: float) -> str:
    """JavaScript writes the same digits as Python, but turns to an exponent at other sizes."""
    if value == 0:
        return "0"
    shortest = Decimal(float.__repr__(value))
    if not 1e-6 <= abs(value) < 1e21:
        return format(shortest, "e")
    return format(shortest, "f").removesuffix(".0")
