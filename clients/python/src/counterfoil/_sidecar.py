"""The process that serves a log's folder or database to this one."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Mapping

from ._error import Unavailable


class Sidecar:
    """It exits when its stdin closes, so it cannot outlive this process, however that ends."""

    def __init__(self, binary: str, location: str | None, timeout: float, variables: Mapping[str, str]) -> None:
        # Not a flag, which any user can read: a database's URL may hold a password.
        variables = {**variables, "COUNTERFOIL_LOG": location} if location else variables
        with tempfile.TemporaryFile() as messages:
            try:
                # In a session of its own it misses Ctrl-C, and lives to record the outcome.
                process = subprocess.Popen(
                    [binary, "serve", "--sidecar"],
                    env=variables,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=messages,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            except OSError as error:
                raise Unavailable(f"cannot start {binary}: {error}; put it on PATH, or give a service's URL") from None
            self._process = process
            self.stop = weakref.finalize(self, _stop, process, os.getpid())
            try:
                ready = json.loads(_first_line(process, timeout))
                self.url: str = ready["url"]
                self.token: str = ready.get("operator_token") or ready["token"]
            except (ValueError, KeyError, TypeError, AttributeError):
                self.stop()
                messages.seek(0)
                cause = messages.read(4096).decode(errors="replace").strip() or "it gave no address"
                raise Unavailable(f"cannot serve the log: {cause}") from None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None


def _first_line(process: subprocess.Popen[bytes], timeout: float) -> bytes:
    stdout, lines = process.stdout, [b""]
    assert stdout is not None
    reader = threading.Thread(target=lambda: lines.append(stdout.readline(4096)), daemon=True)
    try:
        reader.start()
    except RuntimeError:  # the interpreter is exiting
        return stdout.readline(4096)
    reader.join(timeout)
    if reader.is_alive():
        process.kill()
    return lines[-1]


def _stop(process: subprocess.Popen[bytes], parent: int) -> None:
    assert process.stdin is not None and process.stdout is not None
    process.stdin.close()
    if os.getpid() != parent:  # a forked child only lets go of its copies of the pipes
        process.returncode = 0
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    process.stdout.close()
