"""The two requests that a guard makes, each safe to send again."""

from __future__ import annotations

import http.client
import json
import os
import re
import ssl
import threading
import time
import weakref
from typing import Any, get_args
from urllib.parse import quote, urlsplit

from ._answer import Status
from ._error import Invalid, Unavailable
from ._flight import Flights
from ._sidecar import Sidecar
from ._value import dump

# With pauses that double, a claim is tried for a second and a half, and an outcome, whose loss needs a person, for six.
_FIRST_PAUSE = 0.05
_CLAIM_TRIES = 6
_SETTLE_TRIES = 8
_TRANSIENT = (429, 500, 502, 503, 504)
_MAX_IDLE = 16
_MAX_REQUEST = 24 << 20
_MAX_REPLY = 64 << 20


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
        self._location = where
        self._token, self._tls, self._timeout, self._binary = token, tls, timeout, binary
        self._sidecar: Sidecar | None = None
        self._idle: list[http.client.HTTPConnection] = []
        self._lock = threading.Lock()
        self.flights = Flights()
        weakref.finalize(self, _hang_up, self._idle)
        _services.add(self)

    def claim(self, request: dict[str, Any], wait: float) -> dict[str, Any]:
        code, reply = self._post("/v1/claims", request | {"wait_ms": round(wait * 1000)}, _CLAIM_TRIES, wait)
        if reply.get("status") not in get_args(Status) or (code == 200) != (reply["status"] == "PROCEED"):
            raise Unavailable(f"the reply to a claim (HTTP {code}) is not one of the log's answers")
        return reply

    def settle(self, claim: str, outcome: dict[str, Any]) -> dict[str, Any]:
        return self._post(f"/v1/claims/{quote(claim, safe='')}/outcome", outcome, _SETTLE_TRIES, 0)[1]

    def _post(self, path: str, request: dict[str, Any], tries: int, wait: float) -> tuple[int, dict[str, Any]]:
        body, give_up = dump(request), time.monotonic() + wait + self._timeout
        if len(body) > _MAX_REQUEST:
            raise Invalid(f"{len(body)} bytes is past the limit of 16 MiB for arguments")
        for n in range(tries):
            pause = _FIRST_PAUSE * 2**n
            try:
                code, reply, retry_after = self._exchange(path, body, wait)
            except (OSError, http.client.HTTPException) as error:
                cause = f"cannot reach the log: {type(error).__name__}: {error}"
                if isinstance(error, ssl.SSLCertVerificationError):
                    break
            else:
                if code in (200, 409) and "error" not in reply:
                    return code, reply
                cause, pause = _message(code, reply), max(pause, retry_after)
                if code in (400, 413, 422):
                    raise Invalid(cause)
                if code not in _TRANSIENT:
                    break
            if n == tries - 1 or (n > 0 and time.monotonic() > give_up):
                break
            time.sleep(pause)
        raise Unavailable(cause)

    def _exchange(self, path: str, body: bytes, wait: float) -> tuple[int, dict[str, Any], float]:
        connection, prefix, token = self._connection()
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        try:
            connection.timeout = self._timeout + wait
            if connection.sock:
                connection.sock.settimeout(connection.timeout)
            connection.request("POST", prefix + path, body, headers)
            response = connection.getresponse()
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
        return response.status, _object(data), min(float(retry_after), 5) if retry_after.isdecimal() else 0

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
            self._sidecar = Sidecar(self._binary, self._location, self._timeout)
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


def _message(code: int, reply: dict[str, Any]) -> str:
    match reply:
        case {"error": {"message": str(message)}}:
            return f"{message} (HTTP {code})"
    return f"the log's address answered HTTP {code}" + (
        ", a redirect, which is not followed" if code // 100 == 3 else ""
    )


def _after_fork() -> None:
    for service in list(_services):
        service.forked()


_services: weakref.WeakSet[Service] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
