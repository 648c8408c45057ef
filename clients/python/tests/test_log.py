"""The methods beside the guard: claims apart, reads, findings, mandates, evidence and lookups."""

import io
import subprocess
import time
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest
from test_guard import intent, never, throw

import counterfoil as cf
from counterfoil import Payment


def now():
    return datetime.now(timezone.utc)


def payment(scope="invoice:1", cents=4200, **more):
    return intent(scope, payment=Payment(cents, "USD", provider="bank"), tagged=True, **more)


def lose(log, lost):
    with pytest.raises(cf.Unknown) as caught:
        log.do(lost, throw(TimeoutError()))
    return caught.value.answer


def test_claim_and_settle_apart(log, desk):
    answer = log.claim(payment())
    with pytest.raises(cf.Pending):
        log.claim(payment())
    with cf.Log(desk.folder) as worker:
        figures = {"amount": 4200, "currency": "USD"}
        action = worker.settle(answer.claim, "succeeded", result=Decimal("1.10"), provider_id="t1", confirmed=figures)
    assert (action.state, action.provider_id, action.confirmed["amount"]) == ("succeeded", "t1", "4200")
    with pytest.raises(cf.Skip) as done:
        log.claim(payment())
    assert done.value.answer.result == "1.10"
    assert log.body(action.action_ref, action.result_digest) == b'"1.10"'
    assert [r["kind"] for r in log.receipts(action.action_ref)][::2] == ["authorization", "outcome"]
    with pytest.raises(cf.NotFound):
        log.settle("0" * 64, "failed")


def test_find_and_list(log):
    assert log.find(intent(args={"n": 1})) is None
    refs = [log.claim(intent(f"a&b={n % 2}", args={"n": n})).action_ref for n in range(103)]
    assert log.find(intent("a&b=1", args={"n": 1.0})) == log.action(refs[1])
    assert [a.action_ref for a in log.list(states=["pending"], since=now() - timedelta(days=1))] == refs[::-1]
    assert [a.action_ref for a in log.list(scope="a&b=1", agent="billing")] == refs[1::2][::-1]
    assert list(log.list(states=["failed", "unknown"])) == []
    for wrong in ("../key", "..", "0" * 64):
        with pytest.raises(cf.Invalid):
            log.action(wrong)


def test_resolve_holds_to_the_state_that_was_seen(log):
    seen = log.action(lose(log, payment()).action_ref)
    assert log.resolve(seen, "failed", reason="not in the bank's list").state == "failed"
    lose(log, payment())
    with pytest.raises(cf.Invalid) as caught:
        log.resolve(seen, "succeeded", reason="too late")
    assert caught.value.code == "stale_finding"


def test_mandates_requests_and_decisions(log):
    ed25519 = pytest.importorskip("cryptography.hazmat.primitives.asymmetric.ed25519")
    owner, approver = ed25519.Ed25519PrivateKey.generate(), ed25519.Ed25519PrivateKey.generate()
    owners, approvers = (key.public_key().public_bytes_raw().hex() for key in (owner, approver))
    log.append({"kind": "control", "control": "trust", "target": owners, "role": "owner"})
    terms = {"id": "öps", "agent_id": "billing", "currency": "usd", "budget": 9000, "approve_above": 0}
    terms |= {"approvers": [approvers], "expires": now() + timedelta(days=1)}
    assert log.issue(terms, owner=owner).owner == owners
    assert log.issue(terms | {"may_delegate": True}, owner=owner).mandate["version"] == 2
    with pytest.raises(cf.Invalid, match="no limit"):
        log.issue(terms | {"payees": []})

    with pytest.raises(cf.Denied):
        log.do(payment(), never)
    [request] = log.requests()
    with pytest.raises(cf.Invalid):
        log.decide(request, "approved", approver=owner, expires=now() + timedelta(hours=1))
    log.decide(request, "approved", approver=approver, expires=now() + timedelta(hours=1), reason="fine")
    log.do(payment(), lambda _: None)
    assert [(a.spent, a.left) for a in log.mandates(agent="billing")] == [("4200", "4800")]
    assert (log.requests(), log.track_record("billing").succeeded) == ([], 1)


def test_an_agent_gives_a_sub_agent_a_child_mandate(log, serve):
    log.issue({"id": "ops", "agent_id": "billing", "currency": "USD", "budget": 9000, "may_delegate": True})
    url, token = serve()
    parent = cf.Log(url, token=token)
    child = parent.issue({"parent": "ops", "agent_id": "billing/helper", "currency": "USD", "budget": 100})
    helper = cf.Log(url, token=child.token)
    helper.do(cf.Intent("billing/helper", "pay", "a", payment=Payment(60, "USD")), lambda _: None)
    assert (parent.revoke(child.mandate["id"]).revoked, log.mandates(agent="billing")[-1].spent) == (True, "60")
    with pytest.raises(cf.Denied):
        helper.do(cf.Intent("billing/helper", "pay", "b", payment=Payment(1, "USD")), never)


@pytest.mark.parametrize("role", ["operator", "agent"])
def test_a_child_issued_again_is_no_second_allowance(log, serve, role):
    log.issue({"id": "ops", "agent_id": "billing", "currency": "USD", "budget": 9000, "may_delegate": True})
    url, token = serve()
    parent = log if role == "operator" else cf.Log(url, token=token)
    terms = {"parent": "ops", "agent_id": "billing/helper", "budget": 100}
    first, again, other = (parent.issue(terms | more).mandate["id"] for more in ({}, {}, {"task": "trip 7"}))
    assert first == again != other


def test_evidence_verifies(log, tmp_path):
    ref, export = log.do(payment(), lambda _: "paid").action_ref, io.BytesIO()
    log.export(export)
    (tmp_path / "log.pub").write_text(log.key())
    for evidence in (export.getvalue(), log.prove(ref, bodies=True)):
        subprocess.run(["counterfoil", "verify", "-", "--key", tmp_path / "log.pub"], input=evidence, check=True)
    assert log.checkpoint().decode().splitlines()[1] == str(len(export.getvalue().splitlines()) - 1)


def test_a_tasks_ledger(log):
    task = cf.Context(task="trip 7")
    log.do(payment("flight", context=task), lambda _: None)
    lose(log, payment("hotel", context=task))
    ledger = log.ledger("trip 7")
    assert ([e["scope"] for e in ledger.done], [e["scope"] for e in ledger.open]) == (["flight"], ["hotel"])
    assert "hotel" in str(ledger)


class Bank:
    """A provider whose lookups a test can break."""

    def __init__(self, **timings):
        self.paid, self.error = {}, None
        self.provider = cf.Provider("bank", self.find, **{"flight_time": 0, "lookup_lag": 0} | timings)

    def pay(self, attempt, cents=4200):
        self.paid[attempt.first_key] = cf.Record("t1", "succeeded", amount=cents, currency="USD")
        raise TimeoutError

    def find(self, query):
        if self.error:
            raise self.error
        return cf.Evidence([self.paid[query.first_key]] if query.first_key in self.paid else [], now())


@pytest.fixture(params=["operator", "agent"])
def asking(request, desk, serve):
    url, token = serve() if request.param == "agent" else (desk.folder, None)
    logs = []
    yield lambda bank: logs.append(cf.Log(url, token=token, providers=[bank.provider])) or logs[-1]
    logs[0].close()


def test_a_lookup_ends_an_unknown_action_and_the_pause(asking, desk, request):
    bank = Bank()
    log = asking(bank)
    with pytest.raises(cf.Unknown):
        log.do(payment(), bank.pay)
    bank.error = ConnectionError("down")
    with pytest.raises(cf.Unknown):
        log.do(payment(), never)
    bank.error = None
    assert log.do(payment(cents=1), lambda _: "no longer paused").status == "PROCEED"
    assert log.do(payment(), never).provider_id == "t1"
    assert log.find(payment()).matched == ("operator" in request.node.name)  # an agent cannot vouch for itself


def test_a_lookup_that_differs_frees_nothing(asking):
    bank = Bank()
    log = asking(bank)
    for fn in (lambda attempt: bank.pay(attempt, 9900), never):
        with pytest.raises(cf.Unknown) as caught:
            log.do(payment(), fn)
    result = log.reconcile(caught.value.answer.action_ref)
    assert (result.verdict, result.code, result.next) == ("mismatched", "other_amount", "stop")


def test_a_payment_is_missing_only_once_it_can_no_longer_land(asking, desk):
    bank = Bank(key_lifetime=0)
    log = asking(bank)
    assert log.reconcile(lose(log, payment("long lease")).action_ref).code == "too_early"
    ref = lose(log, payment(lease=1)).action_ref
    time.sleep(2)
    desk.until(lambda: log.reconcile(ref).verdict == "missing")

    bank.error = ConnectionError("down")  # with no key to guard it, the retry needs a second look
    with pytest.raises(cf.Unknown) as caught:
        log.do(payment(), never)
    assert caught.value.answer.code == "missing_unconfirmed"
    bank.error = None
    assert log.do(payment(), lambda attempt: attempt.number).result == 2


@pytest.mark.parametrize("found", [None, {}, [{"id": "t1"}], [cf.Record("t1", "paid")]])
def test_what_a_lookup_cannot_have_meant_is_no_absence(desk, found):
    with cf.Log(desk.folder, providers=[cf.Provider("bank", lambda _: found)]) as log:
        assert log.reconcile(lose(log, payment()).action_ref).code == "lookup_failed"


def test_a_claim_says_why_its_lookup_failed(desk, caplog):
    with cf.Log(desk.folder, providers=[cf.Provider("bank", throw(KeyError("no such field")))]) as log:
        lose(log, payment())
        with pytest.raises(cf.Unknown):
            log.claim(payment())
    assert "no such field" in caplog.text


def test_the_trace_is_passed_on(relay, monkeypatch):
    sdk = pytest.importorskip("opentelemetry.sdk.trace")
    inherited = f"00-{'a' * 32}-{'b' * 16}-01"
    relay.log.do(intent("none"), lambda _: None)
    monkeypatch.setenv("TRACEPARENT", inherited)
    relay.log.do(intent("variable"), lambda _: None)
    with sdk.TracerProvider().get_tracer("agent").start_as_current_span("pay") as span:
        relay.log.do(intent("span"), lambda _: None)
    own = f"00-{span.context.trace_id:032x}-{span.context.span_id:016x}-{span.context.trace_flags:02x}"
    assert relay.traces == [None, None, inherited, inherited, own, own]


def test_a_child_that_is_issued_again_is_the_same_child(log):
    ed25519 = pytest.importorskip("cryptography.hazmat.primitives.asymmetric.ed25519")
    owner = ed25519.Ed25519PrivateKey.generate()
    log.issue({"id": "top", "agent_id": "billing", "currency": "USD", "budget": 100})
    child = {"parent": "top", "agent_id": "billing", "task": "café <1>", "currency": "USD", "budget": 60}
    assert log.issue(child).mandate["id"] == log.issue(child).mandate["id"]
    log.append(
        {"kind": "control", "control": "trust", "target": owner.public_key().public_bytes_raw().hex(), "role": "owner"}
    )
    # To sign a child the client must name it, and it comes to the same name.
    with pytest.raises(cf.Invalid, match="a new version of a mandate keeps its signer"):
        log.issue(child, owner=owner)


def test_a_finding_with_another_payments_id_warns(log):
    def unknown(scope):
        return log.settle(log.claim(intent(scope)).claim, "unknown")

    log.resolve(unknown("a"), "succeeded", reason="seen", provider_id="ch_1")
    with pytest.warns(cf.CounterfoilWarning, match="ch_1 already confirms"):
        log.resolve(unknown("b"), "succeeded", reason="seen", provider_id="ch_1")
