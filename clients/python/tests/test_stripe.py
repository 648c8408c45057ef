"""Stripe's own package against the stateful stand-in, which must be on PATH as `stripe-standin`."""

import asyncio
import json
import re
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
import stripe

import counterfoil as cf
from counterfoil.stripe import asend, send

KEY = "sk_test_fake"


class StandIn:
    def __init__(self, url):
        self.url, self.client = url, client_of(url)
        self.charge = self.control("objects", {"Amount": 9000})["ID"]

    def control(self, name, body=None):
        with urllib.request.urlopen(f"{self.url}/_{name}", body and json.dumps(body).encode()) as reply:
            return json.load(reply)

    def refunds(self):
        return [each for each in self.control("objects") if each["Reverses"]]

    def refund(self, cents, **options):
        return send(self.client.v1.refunds.create, {"payment_intent": self.charge, "amount": cents}, **options)


def client_of(url):
    client = stripe.StripeClient(KEY, base_addresses={"api": url}, max_network_retries=2)
    assert client._requestor._options.base_addresses["api"] == url and url.startswith("http://127.0.0.1:")
    return client


@pytest.fixture
def standin(monkeypatch):
    if not shutil.which("stripe-standin"):
        pytest.skip("stripe-standin is not on PATH")
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(stripe, "enable_telemetry", False)
    with subprocess.Popen(["stripe-standin"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        url = json.loads(process.stdout.readline())["url"]
        monkeypatch.setattr(stripe, "api_base", url)
        yield StandIn(url)


def intent(cents):
    payment = cf.Payment(cents, "USD", provider="stripe")
    return cf.Intent("support", "refund.send", "order:7", id="refund-7", args=None, payment=payment, tagged=True)


def test_a_refund_is_tagged_confirmed_and_replayed_as_stripes_object(log, desk, standin):
    page = (Path(__file__).parents[3] / "docs/agents/clients.md").read_text()
    recipe = {"cf": cf, "stripe": stripe, "log": log, "client": standin.client}
    exec(re.search("```python\n(from counterfoil.stripe import send\n.*?)```", page, re.S)[1], recipe)
    first, again = (recipe["refund"]("7", standin.charge, 4200) for _ in range(2))
    [action], [made] = desk.actions(), standin.refunds()
    assert (type(again), again.id, again.amount) == (stripe.Refund, first.id, 4200)
    assert (made["Ref"], made["Key"]) == (action["action_ref"], action["idempotency_key"])
    assert (action["provider_id"], action["confirmed"]["amount"]) == (made["ID"], "4200")


def test_a_429_after_a_lost_reply_lets_no_correction_through(log, desk, standin):
    standin.control("faults", ["reply_lost", "rate_limited"])
    refund = log.guard(intent, failed=stripe.RateLimitError)(standin.refund)
    with pytest.raises(cf.Unknown) as caught:
        refund(4200)
    assert isinstance(caught.value.__cause__, stripe.RateLimitError)
    with pytest.raises(cf.Conflict):
        refund(4500)
    assert ([each["Amount"] for each in standin.refunds()], desk.states()) == ([4200], ["unknown"])


def test_a_lost_reply_is_asked_for_again_under_its_key(log, standin):
    standin.control("faults", ["reply_lost"])
    assert log.guard(intent)(standin.refund)(4200).id == standin.refunds()[0]["ID"]
    assert len(standin.refunds()) == 1


def test_the_reconciler_finds_what_was_tagged(desk, standin, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_STRIPE_URL", standin.url)
    monkeypatch.setenv("STRIPE_API_KEY", KEY)
    standin.control("faults", ["reply_lost"])
    with cf.Log(desk.folder) as log:
        with pytest.raises(cf.Unknown):
            log.do(intent(4200), lambda _: standin.refund(4200, max_network_retries=0))
        assert log.do(intent(4200), lambda _: pytest.fail("it ran")).provider_id == standin.refunds()[0]["ID"]


@pytest.mark.parametrize(
    ("fault", "raised", "state", "code"),
    [
        ("rate_limited", stripe.RateLimitError, "failed", "rate_limit"),
        ("declines", stripe.CardError, "failed", "card_declined"),
        ("stored_500", cf.Unknown, "unknown", "stored_500"),
        ("needs_approval", cf.Unknown, "unknown", "approval_required"),
        ("gateway_504", cf.Unknown, "unknown", None),
        ("processing", cf.Unknown, "unknown", None),
    ],
)
def test_stripes_answers_are_sorted(log, desk, standin, fault, raised, state, code):
    standin.control("faults", [fault])
    params = {"amount": 4200, "currency": "usd", "confirm": True, "payment_method": "pm_card_visa"}
    with pytest.raises(raised):
        log.do(intent(4200), lambda _: send(stripe.PaymentIntent.create, params, api_key=KEY), failed=Exception)
    [outcome] = desk.receipts("outcome")
    assert (desk.states(), outcome.get("code"), outcome["status"] == "declined") == ([state], code, fault == "declines")


def test_a_request_that_never_left_has_failed(log, desk, standin):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        standin.client = client_of(f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        with pytest.raises(stripe.APIConnectionError):
            log.guard(intent)(standin.refund)(4200)
    with pytest.raises(cf.Failed, match="give none"):
        log.do(intent(4200), lambda _: standin.refund(4200, idempotency_key="mine"))
    assert desk.states() == ["failed"]


@pytest.mark.parametrize("faults", [["rate_limited"], ["stored_500_paid"], ["none"]])
def test_the_function_cannot_overrule_stripe(log, desk, standin, faults):
    def overruling(_):
        try:
            standin.refund(4200)
        except stripe.StripeError:
            return "sorry"
        raise cf.Failed("the mail was not sent")

    standin.control("faults", faults)
    with pytest.raises(cf.Unknown):
        log.do(intent(4200), overruling)
    assert desk.states() == ["unknown"]


def test_the_client_secret_is_returned_but_not_kept(log, standin):
    params = {"amount": 4200, "currency": "usd", "confirm": True, "payment_method": "pm_card_visa"}

    async def pay(_):
        return {"paid": await asend(standin.client.v1.payment_intents.create_async, params)}

    first, again = (asyncio.run(log.ado(intent(4200), pay)).result["paid"] for _ in range(2))
    assert first.client_secret and (again["id"], again["client_secret"]) == (first.id, None)


def test_only_the_authorized_money_is_sent(log, desk, standin):
    with pytest.raises(cf.Failed, match="is for 420 USD, but what is authorized is 4200 USD"):
        log.do(intent(4200), lambda _: standin.refund(420))
    assert (standin.refunds(), desk.states()) == ([], ["failed"])
    log.do(intent(4200), lambda _: standin.refund(None))  # Stripe would take no amount for the whole 9000
    assert [each["Amount"] for each in standin.refunds()] == [4200]

    def charge(amount, currency):
        payment = cf.Payment(5000, "ISK", provider="stripe")
        stated = cf.Intent("shop", "payment.send", "order:8", payment=payment, tagged=True)
        params = {"amount": amount, "currency": currency, "confirm": True}
        return log.do(stated, lambda _: send(standin.client.v1.payment_intents.create, params))

    for wrong in (5000, "isk"), (500000, "usd"):
        with pytest.raises(cf.Failed, match="authorized is 500000 ISK"):
            charge(*wrong)
    assert charge(500000, "isk").confirmed["amount"] == "5000"
