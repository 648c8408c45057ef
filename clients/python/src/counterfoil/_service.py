"""Requests to the log's service, each safe to send again."""

from __future__ import annotations

import http.client
import json
import os
import re
import ssl
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args
from urllib.parse import quote, urlencode, urlsplit

from ._answer import Status
from ._endorsement import Signer
from ._error import Error, Invalid, NotFound, Unavailable
from ._flight import Flights
from ._sidecar import Sidecar
from ._signature import reported, signature
from ._trace import trace_headers
from ._value import dump

# With pauses that double, a claim is tried for a second and a half, and an outcome, whose loss needs a person, for six.
_FIRST_PAUSE = 0.05
_CLAIM_TRIES = 6
_SETTLE_TRIES = 8
_TRANSIENT = (429, 500, 502, 503, 504)
_MAX_IDLE = 16
_MAX_REQUEST = 24 << 20
_MAX_REPLY = 64 << 20
_ABSENT = ("no_action", "no_authorization", "no_mandate", "no_body")

Sink = Callable[[bytes], object]


@dataclass(frozen=True)
class _Reply:
    code: int
    data: bytes
    retry_after: float


class Service:
    """It uses http.client, which follows no redirect and takes no proxy from the environment."""

    def __init__(self, where: str | None, token: str, tls: ssl.SSLContext | None, timeout: float, binary: str) -> None:
        if where == "":
            raise Invalid("the log's location is empty")
        if not re.fullmatch(r"[!-~]*", token):
            raise Invalid("the token has a character that no token has")
        self._url = None
        # A mistyped URL is no folder, whose name a message would show with its password.
        if where and not re.search(r"(?i)://|^\s*(postgres(ql)?|https?):|(^|\s)(host|dbname|password)=", where):
            where = os.path.abspath(os.path.expanduser(where))
        elif where and not re.match(r"(?i)postgres(ql)?://", where):
            self._url = _checked_url(where)
        self.location = where
        self.variables: Mapping[str, str] = os.environ  # for a sidecar
        self.signer: Signer | None = None
        self._name: str | None = None
        self._token, self._tls, self._timeout, self._binary = token, tls, timeout, binary
        self._sidecar: Sidecar | None = None
        self._idle: list[http.client.HTTPConnection] = []
        self._lock = threading.Lock()
        self.flights = Flights()
        weakref.finalize(self, _hang_up, self._idle)
        _services.add(self)

    def claim(self, request: dict[str, Any], wait: float, path: str = "/v1/claims") -> dict[str, Any]:
        reply = self._request("POST", path, request | {"wait_ms": round(wait * 1000)}, wait=wait)
        answer = _object(reply.data)
        if answer.get("status") not in get_args(Status) or (reply.code == 200) != (answer["status"] == "PROCEED"):
            raise Unavailable(f"the reply to a claim (HTTP {reply.code}) is not one of the log's answers")
        return answer

    def settle(self, claim: str, outcome: dict[str, Any]) -> dict[str, Any]:
        path = route("claims", claim, "outcome")
        if self.signer is None:
            return _members(self._request("POST", path, outcome, _SETTLE_TRIES))
        said = reported(claim, outcome)
        outcome = outcome | {"confirmed": said.get("confirmed", {})}
        return self.signed(said, lambda proof: _members(self._request("POST", path, outcome | proof, _SETTLE_TRIES)))

    def signed(self, said: dict[str, Any], send: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
        """Calls `send` with the member that holds the agent's signature."""
        assert self.signer is not None
        name = self._name or self._ask_name()
        try:
            return send({"agent_signature": signature(self.signer, name, said)})
        except Error as error:  # another log may now have this address, as after a trial
            if error.code != "bad_agent_signature" or (other := self._ask_name()) == name:
                raise
        return send({"agent_signature": signature(self.signer, other, said)})

    def _ask_name(self) -> str:
        name = self._name = self.download(route("key")).decode(errors="replace").partition("+")[0]
        return name

    def find(self, identity: dict[str, Any]) -> dict[str, Any] | None:
        """Returns the action that an intent names, if there is one."""
        found: dict[str, Any] | None = self.post("/v1/find", identity)["action"]
        return found

    def obstacle(self, identity: dict[str, Any]) -> dict[str, Any] | None:
        """Is `find` for a check that may stop a call. In a trial log nothing does."""
        reply = self.post("/v1/find", identity)
        return None if reply.get("trial") else reply["action"]

    def post(self, path: str, request: dict[str, Any]) -> dict[str, Any]:
        return _members(self._request("POST", path, request))

    def get(self, path: str) -> dict[str, Any]:
        return _members(self._request("GET", path))

    def download(self, path: str, sink: Sink | None = None) -> bytes:
        """With a sink it takes any size, and tries once, since the sink may already hold a part."""
        return self._request("GET", path, tries=1 if sink else _CLAIM_TRIES, sink=sink).data

    def _request(
        self,
        method: str,
        path: str,
        request: dict[str, Any] | None = None,
        tries: int = _CLAIM_TRIES,
        wait: float = 0,
        sink: Sink | None = None,
    ) -> _Reply:
        body, give_up = None if request is None else dump(request), time.monotonic() + wait + self._timeout
        if body and len(body) > _MAX_REQUEST:
            raise Invalid(f"{len(body)} bytes is past the limit of 16 MiB for arguments")
        for n in range(tries):
            pause = _FIRST_PAUSE * 2**n
            try:
                reply = self._exchange(method, path, body, wait, sink)
            except (OSError, http.client.HTTPException) as cause:
                error: Error = Unavailable(f"cannot reach the log: {type(cause).__name__}: {cause}")
                if isinstance(cause, ssl.SSLCertVerificationError):
                    break
            else:
                if reply.code == 200 or (reply.code == 409 and "status" in _object(reply.data)):
                    return reply
                error, pause = _error(reply), max(pause, reply.retry_after)
                if reply.code not in _TRANSIENT:
                    break
            if n == tries - 1 or (n > 0 and time.monotonic() > give_up):
                break
            time.sleep(pause)
        raise error

    def _exchange(self, method: str, path: str, body: bytes | None, wait: float, sink: Sink | None) -> _Reply:
        connection, prefix, token = self._connection()
        headers: dict[str, str] = {"Content-Type": "application/json"} | trace_headers()
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        try:
            connection.timeout = self._timeout + wait
            if connection.sock:
                connection.sock.settimeout(connection.timeout)
            connection.request(method, prefix + path, body, headers)
            response = connection.getresponse()
            while sink and response.status == 200 and (part := response.read(1 << 16)):
                sink(part)
            data = response.read(_MAX_REPLY)
            if response.length or not response.isclosed():
                raise http.client.IncompleteRead(b"")
        except BaseException:
            connection.close()
            with self._lock:  # what broke one connection has most likely broken the rest
                _hang_up(self._idle)
            raise
        with self._lock:
            self._idle.append(connection)
            if len(self._idle) > _MAX_IDLE:
                self._idle.pop(0).close()
        retry_after = response.getheader("Retry-After", "")
        return _Reply(response.status, data, min(float(retry_after), 5) if retry_after.isdecimal() else 0)

    def _connection(self) -> tuple[http.client.HTTPConnection, str, str]:
        with self._lock:
            address, token = (self._url, self._token) if self._url else self._serve()
            url = urlsplit(address)
            kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
            host, port = url.hostname or "", url.port or kind.default_port
            while self._idle and self._idle[-1].port != port:  # it led to a sidecar that has died
                self._idle.pop().close()
            options: dict[str, Any] = {"context": self._tls} if url.scheme == "https" else {}
            return self._idle.pop() if self._idle else kind(host, port, **options), url.path.rstrip("/"), token

    def _serve(self) -> tuple[str, str]:
        if self._sidecar is None or not self._sidecar.alive:
            self._sidecar = Sidecar(self._binary, self.location, self._timeout, self.variables)
        return self._sidecar.url, self._sidecar.token

    def close(self) -> None:
        with self._lock:
            _hang_up(self._idle)
            sidecar, self._sidecar = self._sidecar, None
        if sidecar:
            sidecar.stop()

    def forked(self) -> None:
        """A child has copies of its parent's locks, sockets and calls under way, and must use none of them."""
        self._lock, self.flights = threading.Lock(), Flights()
        self.close()


def route(*parts: str, **query: object) -> str:
    """Builds a path under /v1, in which a caller's text stays text. A query's None is left out."""
    if any(not isinstance(part, str) or not part.strip(".") for part in parts):
        raise Invalid("an action_ref, a claim or a digest was expected")
    asked = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
    return "/v1/" + "/".join(quote(part, safe="") for part in parts) + (f"?{asked}" if asked else "")


def _checked_url(text: str) -> str:
    try:
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not (url.query or "@" in url.netloc):
            return url.geturl()
    except ValueError:
        pass
    raise Invalid("the log's URL must be postgres://..., or http(s)://HOST[:PORT][/PATH] with the token given apart")


def _hang_up(idle: list[http.client.HTTPConnection]) -> None:
    while idle:
        idle.pop().close()


def _object(data: bytes) -> dict[str, Any]:
    try:
        reply = json.loads(data)
    except ValueError:
        return {}
    return reply if isinstance(reply, dict) else {}


def _members(reply: _Reply) -> dict[str, Any]:
    members = _object(reply.data)
    if reply.code != 200 or "error" in members or not (members or reply.data.strip() == b"{}"):
        raise _error(reply)
    return members


def _error(reply: _Reply) -> Error:
    redirect = ", a redirect, which is not followed" if reply.code // 100 == 3 else ""
    text, code = f"the log's address answered HTTP {reply.code}{redirect}", None
    match _object(reply.data):
        case {"error": {"message": str(message), **more}}:
            text, code = f"{message} (HTTP {reply.code})", str(more.get("code"))
    if reply.code == 404 and code in _ABSENT:
        error: Error = NotFound(text)
    else:
        error = Invalid(text) if reply.code in (400, 413, 422) else Unavailable(text)
    error.code = code
    return error


def _after_fork() -> None:
    for service in list(_services):
        service.forked()


_services: weakref.WeakSet[Service] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
