"""Every test runs against the real `counterfoil` binary, which must be on PATH."""

import http.client
import json
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import counterfoil


class Desk:
    """A log's folder, as its operator sees it."""

    def __init__(self, home, *flags):
        self.home, self.folder = home, str(home / "log")
        self.run("init", *flags)

    def run(self, *words):
        done = subprocess.run(["counterfoil", "--log", self.folder, *map(str, words)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def actions(self):
        return json.loads(self.run("list", "--json"))

    def states(self):
        return sorted(action["state"] for action in self.actions())

    def receipts(self, kind):
        lines = map(json.loads, self.run("export").splitlines()[:-1])
        return [line["receipt"] for line in lines if line["receipt"]["kind"] == kind]

    def key_pair(self):
        private, public = self.home / "key.pem", self.home / "key.pub"
        subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", private], check=True)
        subprocess.run(["openssl", "pkey", "-in", private, "-pubout", "-out", public], check=True)
        return private, public

    def trust(self, agent="billing"):
        """Makes an agent sign from now on, and returns its key's file."""
        private, public = self.key_pair()
        self.run("mandate", "trust", public, "--role", "agent", "--agent", agent)
        return private

    def verify(self, agent="billing"):
        """Fails unless all that the agent did is signed by the key from `trust`."""
        export, key = self.home / "log.jsonl", self.home / "log.pub"
        export.write_text(self.run("export") + "\n")
        key.write_text(self.run("key"))
        assert self.receipts("outcome")
        self.run("verify", export, "--key", key, "--agent-key", f"{agent}={self.home / 'key.pub'}")

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [
        n for n in os.environ if n.startswith(("COUNTERFOIL_", "STRIPE_", "LANGSMITH_", "LANGCHAIN_", "OTEL_", "TRACE"))
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(Path(counterfoil.__file__).parents[1]))


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def log(desk):
    with counterfoil.Log(desk.folder) as log:
        yield log


@pytest.fixture
def serve(desk):
    """Starts `counterfoil serve`, and returns its URL and a token for the agent "billing"."""
    started = []

    def serve(*flags):
        token = desk.run("token", "create", "billing", "--role", "agent")
        command = ["counterfoil", "--log", desk.folder, "serve", "--listen", "127.0.0.1:0", *map(str, flags)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        return json.loads(started[0].stdout.readline())["url"], token

    yield serve
    for process in started:
        process.terminate()
        process.communicate()


class Relay(BaseHTTPRequestHandler):
    """Passes requests to the service. `server.meddle(path, body)` may drop the reply, or return another."""

    def do_GET(self):
        self.server.seen.append((self.path, None))
        self.send_reply(*self.forward(None))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.path, json.loads(body)))
        self.server.traces.append(self.headers["traceparent"])
        reply = self.server.meddle(self.path, json.loads(body))
        if reply in (None, "drop"):
            real = self.forward(body)
            if reply == "drop":
                return
            reply = real
        self.send_reply(*reply)

    def forward(self, body):
        upstream = http.client.HTTPConnection(self.server.upstream.removeprefix("http://"))
        upstream.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Host"})
        response = upstream.getresponse()
        real = response.status, {}, response.read()
        upstream.close()
        return real

    def send_reply(self, code, headers, data):
        self.send_response(code)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(serve):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.upstream, token = serve()
        server.url, server.seen, server.meddle = f"http://127.0.0.1:{server.server_port}", [], lambda *_: None
        server.traces, server.token = [], token
        server.log = counterfoil.Log(server.url, token=token)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
