import json
import os
import signal
import ssl
import subprocess
import sys

import pytest
from test_guard import intent, never

import counterfoil as cf


def agent(desk, code):
    prelude = f"""
import os, signal, time, counterfoil as cf
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
log = cf.Log({desk.folder!r})
def intent(scope="invoice:1", **more): return cf.Intent("billing", "payment.send", scope, **more)
"""
    command = [sys.executable, "-c", prelude + code]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)


def test_lost_replies_are_asked_for_again(relay, desk):
    relay.meddle = lambda path, _: "drop" if [p for p, _ in relay.seen].count(path) == 1 else None
    assert relay.log.do(intent(), lambda _: "paid").status == "PROCEED"
    assert relay.log.do(intent(), never).status == "SKIP"
    first, again, later = (body["secret"] for path, body in relay.seen if path == "/v1/claims")
    assert first == again != later
    assert (len(desk.receipts("authorization")), len(desk.receipts("outcome"))) == (1, 1)


def test_a_busy_service_is_asked_again(relay):
    replies = [(503, {}, b"<html>"), (429, {"Retry-After": "0"}, b"{}")]
    relay.meddle = lambda *_: replies.pop() if replies else None
    assert relay.log.do(intent(), lambda _: "paid").result == "paid"


def test_only_an_authorization_runs_the_function(relay):
    for reply in [
        (307, {"Location": relay.url + "/elsewhere"}, b""),
        (200, {}, b"<html>"),
        (200, {}, b'{"status":"PROCEED"}'),
        (409, {}, b'{"status":"PROCEED"}'),
        (409, {}, b'{"status":"LATER"}'),
    ]:
        relay.meddle = lambda *_, reply=reply: reply
        with pytest.raises(cf.Unavailable):
            relay.log.do(intent(), never)
    assert [path for path, _ in relay.seen] == ["/v1/claims"] * 5


def test_an_outcome_that_was_not_recorded_is_unknown(relay):
    relay.meddle = lambda path, _: (403, {}, b"") if path.endswith("/outcome") else None
    with pytest.raises(cf.Unknown) as caught:
        relay.log.do(intent(), lambda _: "paid")
    assert caught.value.answer.result == "paid"


def test_without_the_guard_nothing_runs(relay, tmp_path):
    relay.meddle = lambda *_: "drop"
    for log, cause in [
        (relay.log, "cannot reach"),
        (cf.Log(relay.upstream, token="wrong"), "401"),
        (cf.Log(tmp_path / "mistyped"), "mistyped"),
        (cf.Log(tmp_path, binary=tmp_path / "absent"), "PATH"),
    ]:
        with pytest.raises(cf.Unavailable, match=cause):
            log.do(intent(), never)
    assert not (tmp_path / "mistyped").exists()


@pytest.mark.parametrize(
    "where",
    [
        "",
        "ftp://localhost",
        "http://u:secret@localhost",
        "http://localhost:x",
        "http://",
        "postgres:/u:secret@h",
        "password=secret",
    ],
)
def test_a_bad_location_is_refused(where):
    with pytest.raises(cf.Invalid) as caught:
        cf.Log(where)
    assert "secret" not in str(caught.value)


def test_tls_and_the_environment(serve, tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "tls.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    url, token = serve("--tls-cert", cert, "--tls-key", key)
    monkeypatch.setenv("COUNTERFOIL_LOG", url + "/")
    monkeypatch.setenv("COUNTERFOIL_TOKEN", token + "\r\n")
    with pytest.raises(cf.Unavailable, match="certificate"):
        cf.Log().do(intent(), never)
    assert cf.Log(tls=ssl.create_default_context(cafile=cert)).do(intent(), lambda _: 1).status == "PROCEED"


def test_a_proxy_in_the_environment_sees_nothing(relay, log, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, relay.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert log.do(intent(), lambda _: 1).status == "PROCEED"
    assert relay.seen == []


def test_a_sidecar_that_dies_is_replaced(log):
    assert log.do(intent(), lambda _: log._service._sidecar._process.kill() or "paid").result == "paid"
    assert log.do(intent(), never).result == "paid"
    process = log._service._sidecar._process
    log.close()
    assert process.returncode == 0


def test_ctrl_c_is_recorded_as_unknown(desk):
    process = agent(desk, "log.do(intent(), lambda _: (print(flush=True), time.sleep(600)))")
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate()[1].strip().endswith("KeyboardInterrupt")
    assert [outcome["status"] for outcome in desk.receipts("outcome")] == ["unknown"]


def test_a_killed_agent_is_not_run_again(desk, log):
    process = agent(desk, "log.do(intent(), lambda _: os.kill(os.getpid(), 9))")
    process.communicate()
    with pytest.raises(cf.Pending):
        log.do(intent(), never)


def test_forked_children_share_the_log(desk):
    code = """
import json, multiprocessing
def pay(n): return log.do(intent(f"invoice:{n % 2}", wait=60), lambda _: n).status
log.do(intent("warm"), lambda _: 0)
with multiprocessing.get_context("fork").Pool(3) as pool:
    statuses = pool.map(pay, range(6), 1)
    log.close()  # it must not wait on the children's copies of its pipe
print(json.dumps([*statuses, pay(0)]))
"""
    out, err = agent(desk, code).communicate()
    assert sorted(json.loads(out or "[]")) == ["PROCEED"] * 2 + ["SKIP"] * 5, err
