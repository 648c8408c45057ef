import asyncio
import concurrent.futures
import dataclasses
import decimal
import enum
import hashlib
import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import counterfoil as cf
from counterfoil import Intent, Payment


def intent(scope="invoice:1", **more):
    return Intent("billing", "payment.send", scope, **more)


def throw(error):
    def fn(*_):
        raise error

    return fn


def never(_):
    pytest.fail("the function ran")


def test_a_retry_gets_the_recorded_result(log, desk):
    keys = []

    @log.guard(lambda invoice, cents: intent(f"invoice:{invoice}", id=str(invoice), payment=Payment(cents, "usd")))
    def pay(invoice, cents, note="thanks"):
        keys.append(cf.current().idempotency_key)
        cf.current().confirm(f"ch_{invoice}", amount=cents, currency="usd", fee=30)
        return {"paid": cents}

    assert pay(1, 4200) == pay(cents=4200, invoice=1, note="thanks") == {"paid": 4200}
    [action] = desk.actions()
    assert keys == [action["idempotency_key"]]
    assert (action["provider_id"], action["confirmed"]) == ("ch_1", {"amount": "4200", "currency": "USD", "fee": "30"})
    pay(2, 4200)
    assert len(set(keys)) == 2
    with pytest.raises(cf.Error, match="inside a guarded function"):
        cf.current()


def test_all_arguments_count_unless_some_are_chosen(log):
    sent = []

    class Mailer:
        @log.guard(lambda: intent("all"))
        def every(self, to, memo):
            sent.append("every")

        @log.guard(lambda to: intent("some", args={"to": to}))
        def chosen(self, to, memo):
            sent.append("chosen")

    with pytest.warns(cf.CounterfoilWarning, match="Mailer.every"):
        for memo in ("a", "b"):
            Mailer().every("x", memo)
            Mailer().chosen("x", memo)
    assert sent == ["every", "chosen", "every"]


def test_mistakes_show_when_decorating(log):
    with pytest.raises(cf.Invalid, match="'invoce'"):
        log.guard(lambda invoce: intent())(lambda invoice: None)
    with pytest.raises(cf.Invalid, match="generator"):
        log.guard(lambda: intent())(lambda: (yield))
    with pytest.raises(cf.Invalid, match="ado"):
        log.do(intent(), asyncio.sleep)


def test_work_left_to_a_thread_is_no_success(log):
    with pytest.raises(cf.Unknown):
        log.do(intent(), lambda _: concurrent.futures.Future())


def test_work_that_would_escape_is_no_success(log):
    with pytest.raises(cf.Unknown) as caught:
        log.do(intent(), lambda _: asyncio.sleep(0))
    assert "coroutine" in str(caught.value.__cause__)


def test_an_unmarked_error_blocks_the_retry_until_resolved(log, desk):
    with pytest.raises(cf.Unknown) as caught:
        log.do(intent(), throw(TimeoutError("504")), failed=lambda error: error.status_code == 400)
    assert isinstance(caught.value.__cause__, TimeoutError)
    assert pickle.loads(pickle.dumps(caught.value)).answer == caught.value.answer
    with pytest.raises(cf.Unknown):
        log.do(intent(), never)

    desk.run("resolve", caught.value.answer.action_ref, "--status=succeeded", "--reason=seen", "--provider-id=ch_9")
    with pytest.raises(cf.Skip) as done:
        log.guard(lambda: intent(args=None))(never)(1)
    assert done.value.answer.provider_id == "ch_9"


@pytest.mark.parametrize(
    ("error", "marks", "new_key"),
    [
        (cf.Failed("429"), {}, False),
        (KeyError(), {"failed": (OSError, LookupError)}, False),
        (cf.Declined("card"), {}, True),
        (KeyError(), {"failed": LookupError, "declined": lambda error: isinstance(error, KeyError)}, True),
    ],
)
def test_a_definite_failure_blocks_nothing(log, error, marks, new_key):
    keys = []

    def fail(attempt):
        keys.append(attempt.idempotency_key)
        raise error

    for _ in range(2):
        with pytest.raises(type(error)):
            log.do(intent(), fail, **marks)
    assert log.do(intent(), lambda attempt: (attempt.number, attempt.first_key)).result == (3, keys[0])
    assert (keys[0] != keys[1]) == new_key


def test_the_context_is_signed_under_the_formats_names(log, desk):
    log.do(intent(context=cf.Context(policy="p", policy_version="2")), lambda _: 1)
    assert desk.receipts("authorization")[0]["context"] == {"policy_id": "p", "policy_version": "2"}


def test_an_inner_failure_is_not_definite_for_the_outer_action(log, desk):
    with pytest.raises(cf.Unknown):
        log.do(intent("outer"), lambda _: log.do(intent("inner"), throw(cf.Failed("no"))))
    assert {a["intent"]["scope"]: a["state"] for a in desk.actions()} == {"outer": "unknown", "inner": "failed"}


def test_a_conflict_names_the_fields(log):
    log.do(intent(id="a", payment=Payment(1, "USD")), lambda _: 1)
    with pytest.raises(cf.Conflict) as caught:
        log.do(intent(id="a", payment=Payment(2, "USD")), never)
    assert caught.value.answer.fields == ["amount"]


def test_past_the_lease_it_is_unknown_and_the_late_outcome_stands(log, desk):
    def slow(attempt):
        desk.until(lambda: desk.states() == ["unknown"])
        assert attempt.remaining == 0
        with pytest.raises(cf.Unknown):
            log.do(intent(), never)
        return "late"

    assert log.do(intent(lease=2), slow).result == "late"
    assert log.do(intent(), never).result == "late"


def test_fifty_identical_calls_run_once(log, desk):
    runs = []
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda _: log.do(intent(), lambda _: runs.append(1) or "paid"), range(50)))
    assert (runs, {answer.result for answer in answers}) == ([1], {"paid"})
    assert len(desk.receipts("authorization")) == 1


def test_another_client_is_told_pending_or_waits(log, desk):
    with cf.Log(desk.folder) as other, ThreadPoolExecutor() as pool:

        def pay(_):
            with pytest.raises(cf.Pending):
                other.do(intent(), never)
            waiters.append(pool.submit(other.do, intent(wait=60), never))
            return "paid"

        waiters = []
        log.do(intent(), pay)
        assert (waiters[0].result().status, waiters[0].result().result) == ("SKIP", "paid")


def test_async_calls_run_once_and_see_their_own_attempt(log):
    runs = []

    @log.guard(lambda n: intent(f"invoice:{n}"))
    async def pay(n):
        runs.append(n)
        await asyncio.sleep(0)
        return cf.current().idempotency_key

    async def main():
        return await asyncio.gather(*(pay(n % 3) for n in range(12)))

    keys = asyncio.run(main())
    assert (sorted(runs), len(set(keys)), keys) == ([0, 1, 2], 3, keys[:3] * 4)


def test_a_cancelled_task_is_unknown(log, desk):
    async def main():
        started = asyncio.Event()

        async def hang(_):
            started.set()
            await asyncio.Future()

        task = asyncio.create_task(log.ado(intent(), hang, failed=lambda _: True))
        await started.wait()
        while not task.done():  # again and again, so that the wait for the outcome is cancelled too
            task.cancel()
            await asyncio.sleep(0)
        assert task.cancelled()

    asyncio.run(main())
    desk.until(lambda: desk.states() == ["unknown"])


def test_a_task_cancelled_while_claiming_frees_the_action(relay, desk):
    arrived, go = threading.Event(), threading.Event()
    relay.meddle = lambda *_: (arrived.set(), go.wait(), None)[-1]

    async def main():
        task = asyncio.create_task(relay.log.ado(intent(), never))
        await asyncio.to_thread(arrived.wait)
        task.cancel()

    asyncio.run(main())
    go.set()
    desk.until(lambda: desk.states() == ["failed"])


@pytest.mark.parametrize(
    ("args", "canonical"),
    [
        ({"\uff01": 1, "\U0001f600": 2, "n": "\xe9<&>\u2028"}, '{"n":"\xe9<&>\u2028","\U0001f600":2,"\uff01":1}'),
        ([1e-06, 1e-7, 1.0, -0.0, 4.50, 1e21], "[0.000001,1e-7,1,0,4.5,1e+21]"),
        (("9007199254740992", "9007199254740993"), '["9007199254740992","9007199254740993"]'),
        (dataclasses.make_dataclass("Line", ["sku"])(enum.Enum("Sku", {"A": "a"}).A), '{"sku":"a"}'),
        (False, "false"),
    ],
)
def test_arguments_have_the_canonical_digest(log, desk, args, canonical):
    log.do(intent(args=args), lambda _: None)
    assert desk.actions()[0]["intent"]["args_digest"] == hashlib.sha256(canonical.encode()).hexdigest()


def test_what_json_would_change_is_refused_with_its_path(log, desk):
    loop = []
    loop.append(loop)
    odd = [float("nan"), float("inf"), 2**53, -(2**53) - 1, 1e16, "\ud83d", {"\ud83d": 1}, {1.5: 2}, loop]
    for value in [*odd, object()]:
        with pytest.raises(cf.Invalid, match=re.escape("args.cart[1]")):
            log.do(intent(args={"cart": [0, value]}), never)
    for more in [{"payment": Payment(amount, "USD")} for amount in (42.0, True, -1, "4.20")] + [
        {"id": ""},
        {"lease": 0},
    ]:
        with pytest.raises(cf.Invalid):
            log.do(intent(**more), never)
    for size in (17 << 20, 25 << 20):
        with pytest.raises(cf.Invalid, match="16 MiB"):
            log.do(intent(args="x" * size), never)
    assert desk.actions() == []


@pytest.mark.parametrize("result", [object(), float("nan"), "x" * (17 << 20)], ids=["object", "nan", "huge"])
def test_a_result_that_cannot_be_kept_is_still_a_success(log, result):
    assert log.do(intent(), lambda _: result).result is result
    again = log.do(intent(), never)
    assert (again.status, again.has_result) == ("SKIP", False)


def test_results_are_encoded_and_decoded(log):
    price = log.guard(lambda: intent(), encode=str, decode=decimal.Decimal)(lambda: decimal.Decimal("1.10"))
    assert repr(price()) == repr(price()) == "Decimal('1.10')"
    for n, result in enumerate([None, "", "42", "x" * (2 << 20)]):
        log.do(intent(f"s{n}"), lambda _, result=result: result)
        again = log.do(intent(f"s{n}"), never)
        assert again.has_result and again.result == result


def test_bad_details_do_not_lose_the_outcome(log, caplog):
    log.do(intent(), lambda attempt: attempt.confirm("ch_1", amount=42.5) or "paid")
    assert log.do(intent(), never).result == "paid"
    assert "details were not recorded" in caplog.text


def test_the_command_line_takes_the_same_intent_for_the_same_action(log, desk):
    desk.run("run", "--agent=billing", "--type=payment.send", "--scope=invoice:1", '--args={"n":1}', "--", "echo", "hi")
    assert log.do(intent(args={"n": 1.0}), never).result == "hi\n"


def test_a_call_inside_its_own_action_does_not_wait_for_itself(log):
    def again(_):
        return log.do(intent(), throw(AssertionError()))

    def pay(_):
        with pytest.raises(cf.Unknown) as raised:
            log.do(intent("another"), again)
        return type(raised.value.__cause__).__name__

    assert log.do(intent(lease=60), pay).result == "Pending"
