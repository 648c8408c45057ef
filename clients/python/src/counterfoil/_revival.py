"""A stored value, given back the type that a function declares."""

from __future__ import annotations

import base64
import collections.abc as abc
import dataclasses
import enum
import inspect
import re
import types
import typing
import weakref
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from ._value import is_model, is_stripe, is_textual

_LISTS = {list: list, abc.Sequence: list, abc.Collection: list, set: set, abc.Set: set, frozenset: frozenset}


def declared(fn: Callable[..., object]) -> Any:
    """Returns the type of a function's result, or Any. A name that it cannot find raises NameError."""
    fn = inspect.unwrap(getattr(fn, "func", fn))  # a partial has no annotations of its own
    fn = fn if inspect.isroutine(fn) else type(fn).__call__
    # Only this annotation is evaluated, since a parameter's may be imported for the type checker alone.
    holder = types.SimpleNamespace(__annotations__={"return": getattr(fn, "__annotations__", {}).get("return", Any)})
    cells = zip(getattr(getattr(fn, "__code__", None), "co_freevars", ()), getattr(fn, "__closure__", None) or ())  # noqa: B905
    names = {name: cell.cell_contents for name, cell in cells if cell != types.CellType()}
    return typing.get_type_hints(holder, getattr(fn, "__globals__", {}), names)["return"]


def revive(stored: Any, kind: Any) -> Any:
    """Undoes `Copy.of`. It raises if the value is not of that type, and leaves alone a type that it does not know."""
    origin, inner = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _either(stored, inner)
    if origin is typing.Literal:
        return inner[[getattr(choice, "value", choice) for choice in inner].index(stored)]
    if origin in (abc.Awaitable, abc.Coroutine, typing.Annotated) and inner:
        return revive(stored, inner[0 if origin is typing.Annotated else -1])
    if alias := getattr(kind, "__supertype__", None) or getattr(kind, "__value__", None):  # NewType, or `type X =`
        return revive(stored, alias)
    if not isinstance(origin, type) or origin is Any:
        return stored
    if origin in _LISTS:
        return _LISTS[origin](revive(item, inner[0] if inner else Any) for item in _expect(stored, list))
    if issubclass(origin, tuple):
        return _tuple(_expect(stored, list), origin, inner)
    if origin in (dict, abc.Mapping, abc.MutableMapping):
        keys, items = inner or (Any, Any)
        return {_key(key, keys): revive(item, items) for key, item in _expect(stored, dict).items()}
    if is_stripe(origin):
        return origin.construct_from(_expect(stored, dict), None)  # type: ignore[attr-defined]
    if is_model(origin) or dataclasses.is_dataclass(origin) or hasattr(origin, "__required_keys__"):
        return _record(_expect(stored, dict), origin)
    return _scalar(stored, origin)


def moment(text: str) -> datetime:
    """Reads RFC 3339. Before 3.11, fromisoformat reads neither "Z" nor a fraction without its trailing zeros."""
    padded = re.sub(r"\.(\d+)", lambda fraction: "." + fraction[1][:6].ljust(6, "0"), text)
    return datetime.fromisoformat(padded.replace("Z", "+00:00"))


def _scalar(stored: Any, kind: Any) -> Any:
    if issubclass(kind, enum.Enum):
        return kind(stored)
    if is_textual(kind):
        return kind(str(stored))
    if issubclass(kind, datetime):
        return moment(_expect(stored, str))
    if issubclass(kind, date | time):
        return kind.fromisoformat(stored)
    if kind is timedelta:
        return timedelta(microseconds=int(Decimal(stored.removeprefix("PT").removesuffix("S")).scaleb(6)))
    if kind in (bytes, bytearray):
        return kind(stored if isinstance(stored, bytes) else base64.b64decode(stored, validate=True))
    if kind in (str, int, float, bool, types.NoneType):
        return _expect(stored, (int, float) if kind is float else kind)
    return stored


def _either(stored: Any, kinds: tuple[Any, ...]) -> Any:
    """JSON's own types come first. Of several classes, the one whose fields are the stored members does."""

    def rank(kind: Any) -> int:
        if kind is type(stored):
            return 0
        if not isinstance(kind, type) or not isinstance(stored, dict):
            return 2
        if is_stripe(kind):
            return 1 if getattr(kind, "OBJECT_NAME", None) == stored.get("object") else 2
        return 1 if set(_hints(kind)) == set(stored) else 2

    if stored is None and types.NoneType in kinds:
        return None
    *others, last = sorted(kinds, key=rank)
    for kind in others:
        try:
            return revive(stored, kind)
        except (TypeError, ValueError, ArithmeticError, AttributeError):
            continue
    return revive(stored, last)


def _tuple(stored: list[Any], kind: Any, inner: tuple[Any, ...]) -> Any:
    if hasattr(kind, "_fields"):
        hints = _hints(kind)
        return kind(*(revive(item, hints.get(name, Any)) for item, name in zip(stored, kind._fields, strict=True)))
    if not inner or inner[-1] is ...:
        inner = (inner[0] if inner else Any,) * len(stored)
    return tuple(revive(item, each) for item, each in zip(stored, inner, strict=True))


def _key(key: str, kind: Any) -> Any:
    try:
        return revive(key, kind)
    except (TypeError, ValueError):  # an integer, or an enum of them
        return revive(int(key), kind)


def _record(stored: dict[str, Any], kind: Any) -> Any:
    hints = _hints(kind)
    members = {name: revive(item, hints.get(name, Any)) for name, item in stored.items()}
    if is_model(kind):
        if missing := [name for name, f in kind.model_fields.items() if f.is_required() and name not in stored]:
            raise TypeError(f"it lacks {', '.join(missing)}")
        return kind.model_construct(**members)  # its validators have run, and may not bear a second run
    if not dataclasses.is_dataclass(kind):
        return members
    given = [f for f in dataclasses.fields(kind) if f.name in members]
    record = kind(**{f.name: members[f.name] for f in given if f.init})  # type: ignore[operator]
    for f in given:  # whatever __post_init__ made of them this time
        object.__setattr__(record, f.name, members[f.name])
    return record


def _hints(kind: Any) -> dict[str, Any]:
    if is_model(kind):
        return {name: f.annotation for name, f in kind.model_fields.items()}
    if kind not in _known_hints:
        _known_hints[kind] = typing.get_type_hints(kind)
    return _known_hints[kind]


_known_hints: weakref.WeakKeyDictionary[type, dict[str, Any]] = weakref.WeakKeyDictionary()


def _expect(stored: Any, kind: type | tuple[type, ...]) -> Any:
    if not isinstance(stored, kind):
        raise TypeError(f"a {type(stored).__name__} is stored")
    return stored
