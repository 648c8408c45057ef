"""Python's everyday types, in arguments and in results."""

import dataclasses
import enum
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, NewType, TypedDict
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, HttpUrl
from test_guard import intent, never

import counterfoil as cf

ID = UUID("0191e9b2-6d0e-7c33-8a11-3f6b1c2d4e5f")
NOON = datetime(2026, 5, 23, 12, tzinfo=timezone.utc)
BERLIN = timezone(timedelta(hours=2))


class Cabin(enum.Enum):
    FRONT = 1


@dataclasses.dataclass(frozen=True)
class Line:
    price: Decimal
    due: "date | None"


@dataclasses.dataclass
class Refund:
    id: UUID


class Order(BaseModel):
    id: UUID = Field(alias="orderId")
    lines: list[Line]


class Point(NamedTuple):
    at: datetime


class Row(TypedDict):
    total: Decimal


def test_equal_values_are_one_action_and_others_are_not(log):
    groups = [
        [ID, UUID(ID.hex.upper())],
        [Decimal("1.10"), Decimal("1.1"), Decimal("11e-1")],
        [Decimal("100"), Decimal("1e2")],
        [Decimal("1")],
        [Decimal("1.000000000000000001")],
        [Decimal("1.000000000000000002")],
        [Decimal("1." + "0" * 40 + "1")],
        [Decimal("0.00"), Decimal("-0")],
        [NOON, NOON.astimezone(BERLIN), "2026-05-23T12:00:00.000Z"],
        [NOON + timedelta(microseconds=1)],
        [NOON.replace(tzinfo=None)],
        [NOON.date()],
        [timedelta(days=1), timedelta(hours=24)],
        [{"b", "a", 10, 9}, frozenset([9.0, 10, "a", "b"])],
        [{1: "a", ID: "b"}],
        [b"\x00"],
    ]
    for n, values in enumerate(groups):
        assert {log.do(intent(args=[value]), lambda _, n=n: n).result for value in values} == {n}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (UUID, ID),
        (HttpUrl, HttpUrl("http://example.com/a")),
        (NewType("OrderId", UUID), ID),
        (Annotated[Decimal, "money"] | None, Decimal("1.10")),
        (Decimal | None, None),
        (datetime, NOON.astimezone(BERLIN)),
        (tuple[date, time, timedelta], (NOON.date(), time(1, 2), timedelta(days=-9, microseconds=1))),
        (tuple[Fraction, Path, bytes], (Fraction(1, 3), Path("/a"), b"\xff")),
        (tuple[int, ...], (2**64 + 1, 2)),
        (set[Cabin], {Cabin.FRONT}),
        (dict[Cabin, dict[int, UUID]], {Cabin.FRONT: {7: ID}}),
        (Literal[Cabin.FRONT, "none"], Cabin.FRONT),
        (Order, Order(orderId=ID, lines=[Line(Decimal("4.50"), date(2026, 1, 1))])),
        (Line | Refund, Refund(ID)),
        (Point, Point(NOON)),
        (list[Row], [{"total": Decimal("9.90")}]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_replay_has_the_declared_type(log, kind, value):
    def fn(unresolved: "OnlyForTheTypeChecker"):  # noqa: F821
        return value

    fn.__annotations__["return"] = kind
    guarded = log.guard(lambda: intent())(fn)
    assert guarded(1) is value
    assert repr(guarded(1)) == repr(value)


def test_a_replay_that_is_not_of_the_declared_type_warns(log):
    log.do(intent(), lambda _: {"id": ID})
    assert log.do(intent(), never).result == {"id": str(ID)}

    def typed(_) -> Line:
        pytest.fail("it ran")

    with pytest.warns(cf.CounterfoilWarning, match="pass decode"):
        assert log.do(intent(), typed).result == {"id": str(ID)}


def test_content_that_the_fields_do_not_show_is_refused(log):
    @dataclasses.dataclass
    class Payee:
        def __init__(self, name):
            self._name = name

    for value in (Payee("ann"), {1: "a", "1": "b"}, Decimal("NaN"), Decimal("1e999999999")):
        with pytest.raises(cf.Invalid, match=r"^args\.to"):
            log.do(intent(args={"to": value}), never)


@pytest.mark.parametrize(
    ("printed", "result"),
    [
        (
            "[1.000000000000000001,9007199254740993.0,1e400]",
            [Decimal("1.000000000000000001"), Decimal("9007199254740993.0"), Decimal("1e400")],
        ),
        ("[0.10000000000000001,4.50,1e18,9007199254740993]", [0.1, 4.5, 1e18, 9007199254740993]),
        ("NaN", "NaN"),
        ("7\\0", "7\0"),
        ('{"$counterfoil":"BigInt","value":"12"}', 12),
    ],
)
def test_another_programs_result_is_not_rounded_or_guessed_at(log, desk, printed, result):
    desk.run("run", "--agent=billing", "--type=payment.send", "--scope=invoice:1", "--args=1", "--", "printf", printed)
    assert repr(log.do(intent(args=1), never).result) == repr(result)
