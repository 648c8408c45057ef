import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from test_guard import intent, never

import counterfoil as cf

PROGRAMS = os.environ.get("COUNTERFOIL_POSTGRES_BIN")


@pytest.fixture
def database():
    """The URL of a new cluster, which listens only on a socket in its own folder."""
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        user = {"user": 65534} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root

        def run(program, *words):
            subprocess.run([Path(PROGRAMS, program), "-D", "data", *words], cwd=home, check=True, **user)

        run("initdb", "--no-sync", "--auth=trust", "--username=postgres")
        run("pg_ctl", "start", "--log=log", f"--options=-c listen_addresses= -k {home}")
        yield f"postgres://postgres:secret@/postgres?host={home}"
        run("pg_ctl", "stop", "--mode=immediate")


@pytest.mark.skipif(not PROGRAMS, reason="COUNTERFOIL_POSTGRES_BIN is not set")
def test_two_clients_share_a_database(database, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    subprocess.run(["counterfoil", "init", "--log", database], check=True)
    with cf.Log(database) as one, cf.Log(database) as other:
        assert one.do(intent(), lambda _: "paid").status == "PROCEED"
        assert other.do(intent(), never).result == "paid"
        assert "secret" not in str(one._service._sidecar._process.args)
