import base64
import hashlib
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_guard import intent, never

import counterfoil as cf
from counterfoil import Payment


def issue(desk, *flags):
    desk.run("mandate", "issue", "--agent=billing", "--currency=USD", *flags)


def test_a_denial_names_the_limit_and_up_to_takes_what_is_left(log, desk):
    issue(desk, "--id=ops", "--budget=100")
    issue(desk, "--id=travel", "--budget=5000")
    with pytest.raises(cf.Denied):
        log.do(intent("a", payment=Payment(70, "USD")), never)
    log.do(intent("a", payment=Payment(70, "USD"), mandate="ops"), lambda _: None)
    with pytest.raises(cf.Denied) as caught:
        log.do(intent("b", payment=Payment(70, "USD"), mandate="ops"), never)
    assert (caught.value.answer.code, caught.value.answer.limit) == ("over_limit", cf.Limit("ops", "budget", "30"))

    rest = intent("b", payment=Payment(70, "USD", up_to=True), mandate="ops")
    assert log.do(rest, lambda attempt: attempt.amount).result == "30"
    assert log.do(rest, never).amount == "30"


def test_waiting_for_approval(log, desk):
    private, public = desk.key_pair()
    issue(desk, "--approve-above=10", "--approver", public)
    with pytest.raises(cf.Denied) as caught:
        log.do(intent("a", payment=Payment(70, "USD"), wait=0.05), never)
    first = caught.value.answer
    assert first.code == "awaiting_approval"

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(log.do, intent("b", payment=Payment(70, "USD"), wait=60), lambda _: "paid")
        [request] = desk.until(
            lambda: {r["request"] for r in json.loads(desk.run("approve", "--json"))} - {first.request}
        )
        desk.run("approve", request, "--key", private, "--yes")
        assert waiting.result().result == "paid"


def test_admission(log, desk):
    private, public = desk.key_pair()
    issue(desk, "--issuer=did:web:issuer.example", "--issuer-key", public)
    bound = {"amount_usd": 1, "charge_ref": "invoice:1", "nonce": "n1", "subject_did": "billing"}
    digest = hashlib.sha256(json.dumps(bound, separators=(",", ":")).encode()).hexdigest()
    verdict = {
        "verifier_did": "did:web:issuer.example",
        "subject_did": "billing",
        "admission": {"verdict": "admit", "dynamic_limit_usd": 5},
        "binding": bound | {"binding_digest": digest},
        "expires_at": "2100-01-01T00:00:00Z",
    }

    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    signed = desk.home / "signed"
    signed.write_text(encode(b'{"alg":"EdDSA"}') + "." + encode(json.dumps(verdict).encode()))
    signature = subprocess.check_output(["openssl", "pkeyutl", "-sign", "-rawin", "-inkey", private, "-in", signed])

    with pytest.raises(cf.Denied) as caught:
        log.do(intent(payment=Payment(100, "USD")), never)
    assert caught.value.answer.code == "not_admitted"
    admitted = intent(payment=Payment(100, "USD"), admission=f"{signed.read_text()}.{encode(signature)}")
    assert log.do(admitted, lambda _: "paid").status == "PROCEED"
