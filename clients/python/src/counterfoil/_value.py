"""Python values as JSON, refusing any that would not arrive as they left."""

from __future__ import annotations

import dataclasses
import enum
import json
import math
from collections.abc import Mapping
from typing import Any

from ._error import Invalid

MAX_INTEGER = 2**53 - 1
MAX_DEPTH = 200
MAX_BODY = 16 << 20


def dump(value: object) -> bytes:
    """Takes what `plain` returned."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def plain(value: object, path: str, depth: int = 0) -> Any:
    """Copies a value into JSON's types. Two payments must never share a form, nor one payment have two."""
    if isinstance(value, enum.Enum):
        return plain(value.value, path, depth)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _text(value, path)
    if isinstance(value, int | float):
        return _number(value, path)
    if depth >= MAX_DEPTH:
        raise Invalid(f"{path:.80}: it contains itself, or is past the limit of {MAX_DEPTH} levels")
    if isinstance(value, list | tuple):
        return [plain(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(value)]
    members = {}
    for key, item in _members(value, path).items():
        if not isinstance(key, str):
            raise Invalid(f"{path}: the key {key!r} is not a string")
        members[_text(key, path)] = plain(item, f"{path}.{key}", depth + 1)
    return members


def _text(value: str, path: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Invalid(f"{path}: the text has a lone surrogate") from None
    return value


def _number(value: float, path: str) -> float:
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid(f"{path}: JSON has no {value}")
    # From 1e21 a float is written with an exponent, so no reader takes it for an exact integer.
    if abs(value) > MAX_INTEGER and (isinstance(value, int) or abs(value) < 1e21):
        raise Invalid(f"{path}: an integer beyond 2^53-1 would be rounded; pass it as a string")
    return value


def _members(value: object, path: str) -> Mapping[Any, object]:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    # Iterating a Pydantic model gives every field, even those that its dump leaves out.
    if hasattr(type(value), "model_fields") and hasattr(value, "__iter__"):
        return dict(value)
    raise Invalid(f"{path}: a {type(value).__name__} has no one form in JSON; convert it, as to a string")
