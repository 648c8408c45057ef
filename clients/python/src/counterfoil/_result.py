"""A recorded result, as bytes in the log and as a value."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any

AWAITED = b"\t"
"""Begins the result of a plain function that returned an awaitable, so that a replay can return one too.

It is white space to JSON, so every other reader gets the same value.
"""


def read_result(data: bytes) -> object:
    """Another program may have recorded plain text, or bytes."""
    try:
        text = data.decode("utf-8-sig")
        return json.loads(text, parse_float=_exact, parse_constant=_no_constant, object_hook=_untagged)
    except UnicodeDecodeError:
        return data
    except (ValueError, ArithmeticError, RecursionError):
        return data.decode()


def _exact(literal: str) -> float | Decimal:
    """A number whose digits a float cannot hold stays a Decimal."""
    number, written = float(literal), Decimal(literal)
    digits = len("".join(map(str, written.as_tuple().digits)).rstrip("0"))
    if digits <= 17 and 1e-300 < abs(number) < 2**53:  # programs print a float with up to 17, not always the nearest
        return number
    return number if written in (Decimal(repr(number)), Decimal(f"{number:.{max(digits, 1)}g}")) else written


def _no_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


def _untagged(members: dict[str, Any]) -> Any:
    """The TypeScript client tags the values that JSON lacks, such as a Date."""
    match members:
        case {"$counterfoil": "BigInt", "value": str(digits)} if len(members) == 2:
            return int(digits)
        case {"$counterfoil": str(), "value": value} if len(members) == 2:
            return value
    return members
