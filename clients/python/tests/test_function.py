"""Which of a guarded function's arguments name its action, and which calls warn."""

import asyncio
import copy
import dataclasses
import functools
import pickle
import subprocess
import sys
import tarfile
import time
import warnings
from pathlib import Path

import pytest
from test_guard import intent, never

import counterfoil as cf
from counterfoil import Payment

pytestmark = pytest.mark.filterwarnings("error::counterfoil.CounterfoilWarning")


def test_a_payment_named_by_all_its_arguments_warns_once(log):
    def paying(**more):
        return log.guard(lambda: intent(payment=Payment(1, "USD"), **more))(lambda invoice, memo: memo)

    loose = paying()
    with pytest.warns(cf.CounterfoilWarning, match=r"\(invoice, memo\)") as given:
        assert [loose(1, "a"), loose(1, "b")] == ["a", "b"]
    assert [each.filename for each in given] == [__file__]
    assert [paying(id="1")(1, "c"), paying(args=None)(1, "d")] == ["c", "d"]


def test_a_warning_that_is_an_error_stops_every_call(log, desk):
    pay = log.guard(lambda: intent(payment=Payment(1, "USD")))(lambda memo: never(memo))
    for _ in range(2):
        with pytest.raises(cf.CounterfoilWarning):
            pay("a")
    assert desk.actions() == []


def test_two_closures_do_not_share_a_payment_in_silence(log):
    def payer(payee, **more):
        sent, tries = [], 0

        @log.guard(lambda: intent(**more))
        def pay():
            nonlocal tries
            tries += 1
            sent.append(payee)
            return payee

        return pay

    paying = {"payment": Payment(1, "USD")}
    ann = payer("ann", **paying)
    assert [ann(), ann(), payer("ann", **paying)()] == ["ann"] * 3
    with pytest.raises(cf.Conflict, match="captures payee,") as refusal:
        payer("bob", **paying)()
    assert log.action(refusal.value.answer.action_ref).state == "succeeded"
    assert [payer(name, id=name, **paying)() for name in ("ann", "bob", "ann")] == ["ann", "bob", "ann"]

    assert payer("ann")() == "ann"
    with pytest.warns(cf.CounterfoilWarning, match="captures payee,"):
        payer("bob")()
    log.do(intent(args={}, payment=Payment(2, "USD")), lambda _: "elsewhere")
    with pytest.warns(cf.CounterfoilWarning, match="captures payee,"):
        payer("bob", payment=Payment(2, "USD"))()


def test_data_called_cls_or_self_counts(log):
    class Fares:
        @staticmethod
        @log.guard(lambda: intent("static"))
        def book(cls, flight):
            return cls

    last = log.guard(lambda: intent("last"))(lambda flight, cls: cls)
    first = log.guard(lambda: intent("first"))(lambda self, flight: self)
    for cabin in ("economy", "business", "economy"):
        assert last("LH1", cabin) == first(cabin, "LH1") == Fares.book(cabin, "LH1") == cabin
    typed = log.guard(lambda: intent("typed"))(lambda flight, cls: cls.__name__)
    assert [typed("LH1", int), typed("LH1", str)] == ["int", "str"]


def test_an_instance_that_is_no_part_of_the_action_warns(log):
    class Account:
        def __init__(self, name):
            self.name = name

        @log.guard(lambda: intent("unnamed"))
        def close(self):
            return self.name

        @log.guard(lambda self: intent(self.name))
        def named(self):
            return self.name

        def plain(self):
            return self.name

        __call__ = plain

    ann, bob = Account("ann"), Account("bob")
    assert [ann.named(), bob.named()] == ["ann", "bob"]
    with pytest.warns(cf.CounterfoilWarning, match="another instance") as given:
        assert [ann.close(), bob.close()] == ["ann", "ann"]
    assert len(given) == 1
    for hidden in (ann.plain, ann, functools.partial(Account.plain, ann)):
        with pytest.warns(cf.CounterfoilWarning, match="another instance"):
            log.guard(lambda: intent("bound"))(hidden)()


def test_what_the_release_stored_is_found_or_refused(tmp_path):
    data = Path(__file__).parents[2] / "testdata"
    with tarfile.open(data / "v0.1.0.tar.gz") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # 3.10 may have no filter to give
        archive.extractall(tmp_path)
    retried = subprocess.run([sys.executable, data / "calls.py", tmp_path / "log"], capture_output=True, text=True)
    assert retried.stdout.split() == ["refused", "refused"], retried.stderr

    with cf.Log(tmp_path / "log") as log:

        def booking(**more):
            return log.guard(lambda: cf.Intent("travel", "python", "cls", **more))(lambda flight, cls: "ran")

        with pytest.raises(cf.Conflict) as caught:
            booking()("LH1", "business")
        assert log.action(caught.value.answer.blocked_by).state == "succeeded"
        assert booking(args={"flight": "LH1"})("LH1", "economy") is None
        assert booking()("LH2", "economy") == "ran"


def passing_on(fn):
    return functools.wraps(fn)(lambda *args: fn(*args))


def test_an_async_function_under_a_plain_decorator_runs(log, desk):
    runs = []

    async def pay(n):
        await asyncio.sleep(0)
        runs.append(cf.current().number)
        return n

    def afresh():  # as after a restart, which has not seen what the function returns
        return log.guard(lambda n: intent(f"invoice:{n}"))(passing_on(pay))

    async def several(guarded):
        return await asyncio.gather(*(guarded(n) for n in (2, 2, 1, 3)))

    assert asyncio.run(afresh()(1)) == asyncio.run(afresh()(1)) == 1
    assert asyncio.run(several(afresh())) == asyncio.run(several(afresh())) == [2, 2, 1, 3]
    assert (runs, desk.states()) == ([1] * 3, ["succeeded"] * 3)


def test_a_decorator_that_runs_the_coroutine_stays_plain(log):
    async def pay():
        return "paid"

    running = functools.wraps(pay)(lambda: asyncio.run(pay()))
    assert [log.guard(lambda: intent())(running)() for _ in range(2)] == ["paid", "paid"]


def test_an_error_under_a_plain_decorator_is_sorted(log, desk):
    async def pay():
        raise cf.Failed("429")

    with pytest.raises(cf.Failed):
        asyncio.run(log.guard(lambda: intent())(passing_on(pay))())
    assert desk.states() == ["failed"]


def test_a_tool_that_holds_a_log_can_be_copied(log, monkeypatch):
    log.do(intent(), lambda _: "paid")
    assert copy.deepcopy({"log": log})["log"] is log
    with pickle.loads(pickle.dumps(log)) as elsewhere:
        assert elsewhere.do(intent(), never).result == "paid"
    monkeypatch.setenv("COUNTERFOIL_TOKEN", "from-the-environment")
    assert b"from-the" not in pickle.dumps(cf.Log("http://127.0.0.1:1"))


@pytest.mark.parametrize("wrong", ["0" * 64, "ch_nothing"])
def test_a_wrong_reverses_is_invalid(log, wrong):
    with pytest.raises(cf.Invalid) as caught:
        log.do(intent(reverses=wrong), never)
    assert isinstance(caught.value, cf.Unavailable)


def test_a_replay_shows_what_was_reversed(log):
    charge = intent("order", id="charge", args=None, payment=Payment(4200, "USD", provider="bank"))
    log.do(charge, lambda attempt: attempt.confirm("ch_1") or "paid")
    refund = intent("order", id="refund", reverses="ch_1", payment=Payment(1200, "USD", provider="bank"))
    refunded = log.do(refund, lambda _: None)

    with pytest.warns(cf.CounterfoilWarning, match="given back"):
        again = log.do(charge, never)
    assert (again.result, again.reversed_amount, again.reversed_by) == ("paid", "1200", [refunded.action_ref])
    with pytest.raises(cf.Reversed, match=r"12\.00"):
        log.guard(lambda: charge, refuse_reversed=True)(never)(None)


def test_after_its_window_the_same_intent_is_a_new_action(log):
    assert [log.do(intent(repeat_after=3600), lambda _, n=n: n).result for n in (1, 2)] == [1, 1]
    time.sleep(0.01)
    assert log.do(intent(repeat_after=0.005), lambda _: 3).result == 3
    with pytest.raises(cf.Invalid):
        log.do(intent(repeat_after=0), never)


def test_a_subclass_that_overrides_do_sees_each_guarded_call(desk):
    class Tenant(cf.Log):  # with the keywords of version 0.1
        def do(self, intent, fn, *, failed=(), declined=(), encode=None, decode=None):
            return super().do(dataclasses.replace(intent, scope="ann"), fn)

        async def ado(self, intent, fn, *, failed=(), declined=(), encode=None, decode=None):
            return await super().ado(dataclasses.replace(intent, scope="bob"), fn)

    def pair() -> tuple[int, int]:
        return 1, 2

    async def later():
        return 3

    with Tenant(desk.folder) as log:
        assert [log.guard(lambda: intent())(pair)() for _ in range(2)] == [(1, 2), (1, 2)]
        assert asyncio.run(log.guard(lambda: intent())(later)()) == 3
    assert sorted(action["intent"]["scope"] for action in desk.actions()) == ["ann", "bob"]


def test_do_runs_an_async_function_under_a_plain_decorator(log, desk):
    async def pay(attempt):
        return cf.current().number

    decorated = functools.wraps(pay)(lambda attempt: pay(attempt))

    async def in_a_loop():
        log.do(intent(), decorated)

    with pytest.raises(cf.Failed, match="use ado"):
        asyncio.run(in_a_loop())
    assert (log.do(intent(), decorated).result, desk.states()) == (2, ["succeeded"])


def test_a_returned_http_error_is_no_success(log, desk):
    class Response:  # as in requests, httpx and aiohttp
        def raise_for_status(self):
            raise OSError("503")

    with pytest.raises(cf.Unknown) as caught:
        log.do(intent(), lambda _: Response())
    assert (str(caught.value.__cause__), desk.states()) == ("503", ["unknown"])


def test_an_id_belongs_to_one_agent_which_sub_agents_can_share(log):
    def refund(agent, step):
        stated = cf.Intent(agent, "refund.send", "order:7", id="refund-7", context=cf.Context(step=step))
        return log.do(stated, lambda _: step).result

    assert [refund("support", "triage"), refund("support", "review")] == ["triage", "triage"]
    assert refund("billing", "audit") == "audit"
