"""An agent that signs: whatever it does must pass `verify --agent-key`."""

import asyncio
import json
import pickle
import subprocess
import sys
import time
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import pytest
from test_stripe import standin  # noqa: F401

import counterfoil as cf
from counterfoil._canonical import canonical
from counterfoil._signature import intent_of
from counterfoil._template import Templates
from counterfoil.testing import ThrowawayLog

PAY = cf.Intent("billing", "payment.send", "invoice:1", id="1", payment=cf.Payment(4200, "usd", payee=""))
KIT = Path(__file__).parents[3] / "fixtures/kit/digests"


def never(_):
    raise AssertionError("the function ran")


def declined(_):
    raise cf.Declined("no funds")


@pytest.fixture
def signing(desk):
    with cf.Log(desk.folder, agent_key=desk.trust()) as log:
        yield log


def test_the_intent_is_spelled_as_the_kit_has_it():
    cases = [case for path in KIT.glob("*.json") if "fingerprint" in (case := json.loads(path.read_bytes()))["expect"]]
    assert len(cases) > 10
    for case in cases:
        claim = case["intent"] | ({"args": json.loads(case["intent"]["args"])} if "args" in case["intent"] else {})
        assert canonical(intent_of(claim)) == case["expect"]["intent_canonical"], case["about"]


def test_every_way_to_claim_and_settle_is_signed(desk, signing):
    desk.run("mandate", "issue", "--id=m", "--agent=billing", "--currency=USD", "--max-amount=4200")
    args = {"\U0001f600": [1.0, -0.0, 1e21, 1e-7, 1.5e-5, 5e-324, 0.1 + 0.2], "\ufb33": "\x7f\n\u2028", "10": None}
    rich = replace(PAY, args=args, mandate="m", context=cf.Context(task="t", step="", policy="p"))
    for _ in range(2):
        with pytest.raises(cf.Declined):
            signing.do(rich, declined)
    assert signing.do(rich, lambda a: a.confirm("ch_1", amount=4200, currency="usd")).attempt == 3
    assert signing.do(rich, never).status == "SKIP"

    @signing.guard(lambda: replace(PAY, id="2", type="refund.send", reverses="ch_1"))
    async def refund():
        return "x" * (17 << 20)

    asyncio.run(refund())
    claim = signing.claim(replace(PAY, id="3", payment=cf.Payment(9000, "USD", up_to=True))).claim
    confirmed = {"time": "2026-01-02T03:04:05.678912+01:00", "fee": 0}
    with cf.Log(desk.folder, agent_key=desk.home / "key.pem") as other:
        assert other.settle(claim.upper(), "succeeded", result=1, code="ok", confirmed=confirmed).state == "succeeded"
    for name in ("4", None, "4", None):
        time.sleep(0.01)
        assert signing.do(replace(PAY, id=name, scope="rent", repeat_after=0.001), lambda _: 1).status == "PROCEED"
    assert desk.states() == ["succeeded"] * 7
    desk.verify()


def test_stripes_send_is_signed(desk, signing, standin):  # noqa: F811
    intent = replace(PAY, payment=cf.Payment(4200, "USD", provider="stripe"), tagged=True)
    assert signing.do(intent, lambda _: standin.refund(4200)).confirmed["amount"] == "4200"
    desk.verify()


def test_a_first_attempt_asks_only_for_the_logs_name(desk, relay, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_AGENT_KEY", str(desk.trust()))
    log = pickle.loads(pickle.dumps(cf.Log(relay.url, token=relay.token)))
    for name in "12":
        log.do(replace(PAY, id=name, args={"n": 1.5}), lambda _: 1)
    assert [path.split("/")[-1] for path, _ in relay.seen] == ["key", "claims", "outcome", "claims", "outcome"]
    with pytest.raises(cf.Denied, match="signed"):
        cf.Log(relay.url, token=relay.token, agent_key=False).do(replace(PAY, id="3"), never)
    desk.verify()
    with ThrowawayLog(desk.home / "other") as throwaway:
        assert "agent_signature" not in str(list(throwaway.receipts(throwaway.claim(PAY).action_ref)))


@pytest.mark.parametrize(
    "change",
    [{"payment": {"amount": "9900", "currency": "USD"}}, {"id": "1#repeat-1"}, {"reverses": "0" * 64}, {"scope": "x"}],
)
def test_it_signs_no_other_intent(desk, relay, change):
    own = {"agent_id": "billing", "action_type": "payment.send", "scope": "invoice:1", "id": "1"}
    asked = own | {"payment": {"amount": "4200", "currency": "USD"}} | change
    reply = json.dumps({"status": "DENIED", "code": "sign_again", "attempt": 2, "to_sign": asked}).encode()
    relay.meddle = lambda *_: (409, {}, reply)
    with pytest.raises(cf.Unavailable, match="asks for one on another"):
        cf.Log(relay.url, token=relay.token, agent_key=desk.trust()).do(PAY, never)
    assert [path for path, _ in relay.seen] == ["/v1/key", "/v1/claims"]


def test_it_signs_no_other_tool_call():
    rule = {"id": "{n}", "payment": {"amount": "{total}", "decimals": 2, "currency": "{cur}"}}
    tool = {"name": "pay", "inputSchema": {"properties": {"cur": {"default": "usd"}}}}
    call = {"rules": json.dumps({"tools": {"*": rule}}), "tool": tool, "agent_id": "a", "scope": "s"}
    templates = Templates(call | {"arguments": {"n": 7, "total": 42.5}})
    payment = {"amount": "4250", "currency": "USD"}
    own = {"agent_id": "a", "action_type": "pay", "scope": "s", "id": "7", "payment": payment}
    assert templates.could_name(own)
    for change in [{name: "x"} for name in (*own, "reverses")] + [{"payment": payment | {"amount": "425"}}]:
        assert not templates.could_name(own | change), change


@pytest.mark.parametrize("paid", [True, False])
def test_what_its_provider_finds_is_signed(desk, serve, paid):
    def find(_):
        records = [cf.Record("tr_1", "succeeded", amount=4200, currency="usd")] * paid
        return cf.Evidence(records, datetime.now(timezone.utc))

    url, token = serve()
    bank = cf.Provider("bank", find, flight_time=0, lookup_lag=0)
    log = cf.Log(url, token=token, agent_key=desk.trust(), providers=[bank])
    intent = replace(PAY, payment=cf.Payment(4200, "USD", provider="bank"), tagged=True, lease=0.001)
    ref = log.claim(intent).action_ref
    desk.until(lambda: log.reconcile(ref).action.state in ("succeeded", "failed"))
    answer = log.do(replace(intent, lease=300), lambda _: 1)
    assert (answer.status, answer.provider_id) == (("SKIP", "tr_1") if paid else ("PROCEED", None))
    desk.verify()


def test_the_manuals_example_signs(desk, monkeypatch):
    monkeypatch.chdir(desk.trust().parent)
    log = cf.Log("./log", agent_key="key.pem")
    with log:
        log.do(PAY, lambda _: 1)
    desk.verify()


def test_an_openssh_key_signs(desk):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", desk.home / "key"], check=True)
    with cf.Log(desk.folder, agent_key=desk.home / "key") as log:
        log.do(PAY, lambda _: 1)
    desk.verify()


def test_a_key_that_cannot_sign_is_refused_at_once(desk, monkeypatch):
    private, public = desk.key_pair()
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed448", "-out", desk.home / "other"], check=True)
    bad = {public: "private key", private.read_text(): "cannot read", "": "cannot read", desk.home / "other": "Ed25519"}
    for key, cause in bad.items():
        with pytest.raises(cf.Invalid, match=cause) as caught:
            cf.Log(desk.folder, agent_key=key)
        assert "BEGIN" not in str(caught.value)
    monkeypatch.setitem(sys.modules, "cryptography.exceptions", None)
    with pytest.raises(cf.Invalid, match=r"counterfoil\[sign\]"):
        cf.Log(desk.folder, agent_key=private)
