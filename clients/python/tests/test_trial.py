"""On a trial log the client stops, skips and replays nothing."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from conftest import Desk

import counterfoil as cf

PAY = cf.Intent("billing", "payment.send", "invoice:1", id="1", payment=cf.Payment(4200, "USD"))


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, "--watch")


@pytest.mark.parametrize("signs", [False, True])
def test_every_call_runs_and_hears_what_would_have_been(desk, caplog, signs):
    intents = [PAY, PAY, replace(PAY, args=1), replace(PAY, id="2", mandate="none")]
    with cf.Log(desk.folder, agent_key=signs and desk.trust()) as log:
        answers = [log.do(intent, lambda attempt: attempt.would) for intent in intents]
        for reverses in ("0" * 64, "ch_none"):
            assert log.do(replace(PAY, id=reverses, reverses=reverses), lambda _: 1).result == 1
    assert [a.result for a in answers] == [a.would for a in answers] == [None, "SKIP", "CONFLICT", "DENIED"]
    assert "would have answered SKIP" in caplog.text


def test_identical_calls_neither_wait_nor_share_a_failure(log):
    together = threading.Barrier(2, timeout=30)

    def pay(attempt):
        together.wait()
        if not attempt.would:
            raise cf.Failed("no")

    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(log.do, PAY, pay) for _ in range(2)]
    assert {type(call.exception()) for call in calls} == {cf.Failed, type(None)}


def test_a_signing_client_goes_on_to_the_real_log(desk):
    with cf.Log(desk.folder, agent_key=desk.trust()) as log:
        log.do(PAY, lambda _: 1)
        log.close()
        desk.run("init", "--from", shutil.move(desk.folder, desk.home / "trial"))
        assert log.do(PAY, lambda _: 2).result == 1
        assert log.do(replace(PAY, id="2"), lambda _: 2).result == 2
    desk.verify()
