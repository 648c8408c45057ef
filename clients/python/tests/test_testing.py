"""The fixture that users get, as they would use it."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest
from test_guard import intent, never

import counterfoil as cf
from counterfoil.testing import Crash, ThrowawayLog


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_LOG", str(tmp_path / "real"))
    monkeypatch.setenv("COUNTERFOIL_RECONCILE_EXEC", "false")
    with ThrowawayLog(tmp_path / "log") as log:
        yield log
    assert not (tmp_path / "real").exists()


@pytest.mark.parametrize(("leaves", "refusal"), [("unknown", cf.Unknown), ("pending", cf.Pending)])
def test_a_crash_after_the_effect(log, leaves, refusal):
    effects = []
    log.crash("payment.send", leaves=leaves)
    log.do(cf.Intent("billing", "mail.send", "another type"), lambda _: None)
    with pytest.raises(Crash):
        log.do(intent(), lambda attempt: effects.append(attempt.confirm("t1")), failed=lambda _: True)
    with pytest.raises(refusal):
        log.do(intent(), never)
    assert (len(effects), log.find(intent()).provider_id) == (1, None)

    log.ask(cf.Provider("bank", lambda _: [cf.Record("t1", "succeeded")]))
    assert log.do(intent(), never).provider_id == "t1"


def test_a_crash_before_the_effect(log):
    log.crash(before=True)
    with pytest.raises(Crash):
        asyncio.run(log.ado(intent(), never))
    assert log.find(intent()).state == "unknown"


def pytest_on(tmp_path, source):
    (tmp_path / "test_users.py").write_text(source)
    (tmp_path / "conftest.py").write_text("from counterfoil.testing import counterfoil_log\n")
    return subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True).stdout


def test_the_manuals_test_passes(tmp_path):
    page = (Path(__file__).parents[3] / "docs/agents/client-api.md").read_text()
    assert "1 passed in" in pytest_on(tmp_path, re.search("```python\n(import pytest.*?)```", page, re.S)[1])


def test_a_crash_that_never_came_fails_the_test(tmp_path):
    assert "no guarded function" in pytest_on(
        tmp_path, "def test_idle(counterfoil_log):\n    counterfoil_log.crash()\n"
    )
