"""Python values as JSON, refusing any that would not arrive as they left."""

from __future__ import annotations

import base64
import dataclasses
import enum
import json
import math
from collections.abc import Mapping, Set
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address, IPv6Address
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ._error import Invalid

MAX_INTEGER = 2**53 - 1
MAX_DEPTH = 200
MAX_BODY = 16 << 20

_TEXTUAL = (UUID, Decimal, Fraction, PurePath, IPv4Address, IPv6Address)


def dump(value: object) -> bytes:
    """Takes what `plain` or `Copy.of` returned."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def plain(value: object, path: str) -> Any:
    """Copies a value that names an action. Two payments must never share a form, nor one payment have two."""
    return _Name().of(value, path)


class Copy:
    """Copies a result into JSON's types, spelled as it was given."""

    def __init__(self, stand_ins: Mapping[int, object] | None = None) -> None:
        self._stand_ins = stand_ins or {}  # by id: what is stored in place of an object that holds a secret

    def of(self, value: object, path: str, depth: int = 0) -> Any:
        value = self._stand_ins.get(id(value), value)
        if isinstance(value, enum.Enum):
            return self.of(value.value, path, depth)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return self._number(value, path)
        if (text := self._spelled(value, path)) is not None:
            return _text(text, path)
        if depth >= MAX_DEPTH:
            raise Invalid(f"{path:.80}: it contains itself, or is past the limit of {MAX_DEPTH} levels")
        if isinstance(value, list | tuple | Set):
            items = [self.of(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(value)]
            return sorted(items, key=_order) if isinstance(value, Set) else items
        members = {}
        for key, item in _members(value, path).items():
            name = self._key(key, path)
            if name in members:
                raise Invalid(f"{path}: two keys are both written {name!r}")
            members[name] = self.of(item, f"{path}.{name}", depth + 1)
        return members

    def _key(self, key: object, path: str) -> str:
        # A string's own text comes first: an enum that is also a string has always been named by that.
        key = key.value if isinstance(key, enum.Enum) and not isinstance(key, str) else key
        text = str(key) if type(key) is int else self._spelled(key, path)
        if text is None:
            raise Invalid(f"{path}: the key {key!r} is not a string")
        return _text(text, path)

    def _number(self, value: float, path: str) -> float:
        if isinstance(value, float) and not math.isfinite(value):
            raise Invalid(f"{path}: JSON has no {value}")
        return value

    def _spelled(self, value: object, path: str) -> str | None:
        """Returns the text of a value that JSON holds as a string."""
        if isinstance(value, str):
            return value
        if is_textual(type(value)):
            return str(value)
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, timedelta):
            return f"PT{_digits(Decimal(f'{value // timedelta(microseconds=1)}e-6'), path)}S"
        if isinstance(value, bytes | bytearray):
            return base64.b64encode(value).decode()
        return None


class _Name(Copy):
    """Gives values that Python holds equal one spelling."""

    def _number(self, value: float, path: str) -> float:
        # From 1e21 a float is written with an exponent, so no reader takes it for an exact integer.
        if abs(super()._number(value, path)) > MAX_INTEGER and (isinstance(value, int) or abs(value) < 1e21):
            raise Invalid(f"{path}: an integer beyond 2^53-1 would be rounded; pass it as a string")
        return value

    def _spelled(self, value: object, path: str) -> str | None:
        if isinstance(value, Decimal):
            return _digits(value, path)
        if isinstance(value, datetime) and value.utcoffset() is not None:
            return instant(value)
        return super()._spelled(value, path)


def instant(moment: datetime) -> str:
    """Writes a moment in UTC as JavaScript does, so that both clients give it one name."""
    utc = moment.astimezone(timezone.utc)
    return utc.isoformat(timespec="auto" if utc.microsecond % 1000 else "milliseconds").replace("+00:00", "Z")


def _digits(value: Decimal, path: str) -> str:
    """Drops trailing zeros. Decimal's own `normalize` would also round, to the context's precision."""
    if not value.is_finite() or abs(value.adjusted()) > 1000:
        raise Invalid(f"{path}: {value:.3} is not a number that can be written in digits")
    text = format(value, "f") if value else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _order(item: object) -> tuple[float, str]:
    """Sorts a set's items. Numbers go by value, so that 1 and 1.0 take one place."""
    if isinstance(item, int | float) and abs(item) <= MAX_INTEGER:
        return item, ""
    return math.inf, json.dumps(item, sort_keys=True)


def _text(value: str, path: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Invalid(f"{path}: the text has a lone surrogate") from None
    return value


def _members(value: object, path: str) -> Mapping[Any, object]:
    if isinstance(value, Mapping):
        return value
    if is_stripe(type(value)):  # from version 15 it is no dict
        return value.to_dict()  # type: ignore[attr-defined,no-any-return]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        members = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    elif is_model(type(value)):
        members = dict(value)  # type: ignore[call-overload]  # every field, even those that its dump leaves out
    else:
        raise Invalid(f"{path}: a {type(value).__name__} has no one form in JSON; convert it, as to a string")
    if not members and (getattr(value, "__dict__", None) or getattr(value, "__pydantic_private__", None)):
        raise Invalid(f"{path}: a {type(value).__name__} keeps all its content outside its fields")
    return members


def is_textual(kind: type) -> bool:
    """Tells a type that `str` writes whole, and that its own constructor reads back, such as Pydantic's URLs."""
    return issubclass(kind, _TEXTUAL) or (kind.__module__.startswith("pydantic") and hasattr(kind, "unicode_string"))


def is_model(kind: type) -> bool:
    """Tells a Pydantic model without importing Pydantic."""
    return hasattr(kind, "model_fields") and hasattr(kind, "__iter__")


def is_stripe(kind: type) -> bool:
    return any(c.__name__ == "StripeObject" and c.__module__.startswith("stripe.") for c in kind.__mro__)
