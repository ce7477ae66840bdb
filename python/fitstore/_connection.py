"""A client's hold on its link, which opens on first use, and again after a fork or a pickle."""

import os
import threading
import weakref
from contextlib import ExitStack
from typing import Final, Self

from fitstore._endpoint import Endpoint
from fitstore._link import Link
from fitstore._sidecar import Sidecar
from fitstore.errors import FitstoreError


class Connection:
    """What every client is built on. It is safe to share between threads."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._is_closed = False
        self._reset()
        _connections.add(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._cleanup = ExitStack()
        self._open_link: Link | None = None
        self._sidecar: Sidecar | None = None
        self._finalizer = weakref.finalize(self, self._cleanup.close)

    def _link(self) -> Link:
        """The channel. A store whose server has gone, with the process that started it, gets another."""
        with self._lock:
            if self._is_closed:
                raise FitstoreError(f"this client of {self._endpoint.address} is closed", "CLOSED")
            if self._endpoint.store and not self._sidecar:
                self._sidecar = Sidecar.acquire(self._endpoint.store)
                self._cleanup.callback(self._sidecar.release)
            if not self._open_link or (self._sidecar and not self._sidecar.answers()):
                if self._sidecar:
                    self._sidecar.ensure_running()
                self._open_link = Link(self._endpoint, self._sidecar)
                self._cleanup.callback(self._open_link.channel.close)
            return self._open_link

    def close(self) -> None:
        """Close the channel, and stop the sidecar if this process started it and no other client uses it."""
        with self._lock:
            self._is_closed = True
            self._open_link = None
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[Endpoint]]:
        return type(self), (self._endpoint,)

    def __deepcopy__(self, _: object) -> Self:
        """A client is a handle, so the copies that scikit-learn's `clone` makes share it."""
        return self

    def __repr__(self) -> str:
        return f"fitstore.{'local' if self._endpoint.store else 'connect'}({self._endpoint.address!r})"


def _forget_after_fork() -> None:
    """A forked child opens channels of its own."""
    for connection in _connections:
        connection._finalizer.detach()
        connection._reset()


_connections: Final["weakref.WeakSet[Connection]"] = weakref.WeakSet()
os.register_at_fork(after_in_child=_forget_after_fork)
