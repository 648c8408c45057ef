"""Makes calls whose names a later version could change, and prints those that ran."""

import dataclasses
import enum
import sys

import counterfoil as cf

log = cf.Log(sys.argv[1])
Cabin = enum.Enum("Cabin", {"FRONT": "f"}, type=str)
Line = dataclasses.make_dataclass("Line", ["sku", "count"])


def named(scope, **more):
    return lambda: cf.Intent("travel", "python", scope, **more)


class Desk:
    @log.guard(named("method"))
    def book(self, flight):
        print("method")

    @classmethod
    @log.guard(named("classmethod"))
    def cancel(cls, flight):
        print("classmethod")


@log.guard(named("values", payment=cf.Payment(4200, "usd")))
def values(*items, note="thanks", **more):
    print("values")


@log.guard(named("cls"))
def book(flight, cls):
    print("cls")


@log.guard(named("cls with an id", id="trip-1"))
def rebook(flight, cls):
    print("cls with an id")


Desk().book("LH1")
Desk.cancel("LH1")
values(Line("a", 2.0), (1, None), {Cabin.FRONT: Cabin.FRONT}, cls="in kwargs")
for ambiguous in (book, rebook):
    try:
        ambiguous("LH1", "economy")
    except cf.Conflict:
        print("refused")
