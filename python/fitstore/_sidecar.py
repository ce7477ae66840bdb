"""Reaches the server that holds a store directory, starting one if there is none."""

import os
import socket
import subprocess
import tempfile
import threading
import time
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Final
from urllib.parse import quote

from fitstore._binary import find_binary
from fitstore._ending import watching
from fitstore.errors import FitstoreError, UnavailableError

_LONGEST_SOCKET_PATH: Final = 100
_SECONDS_TO_STOP: Final = 30
_MOST_STARTS: Final = 10
# Other settings describe some other server: where it listens, whom it follows, whom it admits.
_INHERITED_SETTINGS: Final = ("FITSTORE_MEMORY", "FITSTORE_LOG")


class Sidecar:
    """One process's hold on a store's server, shared by its clients. The last to let go ends a server that it started.

    The server also ends when its standard input closes, so not even `kill -9` can leave it behind.
    """

    def __init__(self, store: Path) -> None:
        self._store = store
        self._users = 0
        self._cleanup = ExitStack()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._socket = store / "run" / "server.sock"
        self._finalizer = weakref.finalize(self, self._cleanup.close)
        if len(os.fsencode(self._socket)) > _LONGEST_SOCKET_PATH:
            shortcut = Path(tempfile.mkdtemp(prefix="fitstore-"))
            self._cleanup.callback(shortcut.rmdir)
            (shortcut / "run").symlink_to(self._socket.parent)
            self._cleanup.callback((shortcut / "run").unlink)
            self._socket = shortcut / "run" / self._socket.name

    @staticmethod
    def acquire(store: Path) -> "Sidecar":
        """The hold on `store`, which must be released once for each time that it is acquired."""
        with _holds_lock:
            sidecar = _holds.get(store) or _holds.setdefault(store, Sidecar(store))
            sidecar._users += 1
            return sidecar

    def release(self) -> None:
        """Let go. If this was the last user, the store is free when this returns."""
        with _holds_lock:
            self._users -= 1
            if not self._users and self._finalizer.alive:
                del _holds[self._store]
                self._finalizer()

    @property
    def target(self) -> str:
        """The socket, as gRPC names it."""
        return f"unix:{quote(os.fsencode(self._socket))}"

    def answers(self) -> bool:
        """Whether a server is listening."""
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(os.fsencode(self._socket)) == 0

    def ensure_running(self) -> None:
        """Start a server unless one is listening. If a command is using the store, wait for it to finish."""
        with self._lock:
            for _ in range(_MOST_STARTS):
                if self.answers():
                    return
                if not self._finalizer.alive:
                    raise FitstoreError(f"this client of {self._store} is closed", "CLOSED")
                self._start()
        raise UnavailableError(f"a server holds {self._store}, but does not answer at {self._socket}")

    def _start(self) -> None:
        command = [find_binary(), "serve", f"--store={self._store}", "--no-tcp", "--until-stdin-closes"]
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("FITSTORE_") or name in _INHERITED_SETTINGS
        }
        with watching() as ending:
            # The session is its own so that Ctrl-C interrupts the caller's call, and not the server.
            self._process = process = subprocess.Popen(
                [*command, ending.option],
                stdin=subprocess.PIPE,
                stdout=ending.log,
                stderr=ending.log,
                env=environment,
                start_new_session=True,
            )
            self._cleanup.callback(_stop, process)
            while process.poll() is None:
                if self.answers():
                    return
                time.sleep(0.002)
            report = ending.report(process.returncode)
        # That is the reason when it has lost a race to another process, whose server will do as well.
        if report.get("reason") != "UNAVAILABLE":
            raise UnavailableError(f"cannot serve {self._store}: {report['message']}")

    def _disown(self) -> None:
        self._finalizer.detach()
        if self._process and self._process.stdin:
            self._process.stdin.close()


def _stop(process: "subprocess.Popen[bytes]") -> None:
    # The signal is for a server that is still waiting for the store, and not yet watching its input.
    process.terminate()
    try:
        process.communicate(timeout=_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _forget_after_fork() -> None:
    """A forked child must neither stop its parent's servers nor keep them alive."""
    global _holds_lock
    _holds_lock = threading.RLock()
    for sidecar in _holds.values():
        sidecar._disown()
    _holds.clear()


_holds: Final[dict[Path, Sidecar]] = {}
# Re-entrant because the garbage collector may release a client at any moment.
_holds_lock = threading.RLock()
os.register_at_fork(after_in_child=_forget_after_fork)
