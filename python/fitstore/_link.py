"""An open blocking channel, and the shapes of call that go over it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, Final, TypeVar

import grpc

from fitstore._endpoint import Endpoint
from fitstore._sidecar import Sidecar
from fitstore.errors import UnavailableError, from_rpc_error
from fitstore.v1.audit_pb2_grpc import AuditServiceStub
from fitstore.v1.fit_pb2_grpc import FitServiceStub
from fitstore.v1.registry_pb2_grpc import RegistryServiceStub
from fitstore.v1.statistics_pb2_grpc import StatisticsServiceStub
from fitstore.v1.transform_pb2_grpc import TransformServiceStub

Request = TypeVar("Request")
Reply = TypeVar("Reply")

WINDOW: Final = 4
"""How many batches may be on their way at once."""

_PAUSES: Final = (0.1, 0.2, 0.4, 0.8, 1.6)
"""The seconds before each repeat of a call whose sidecar went away. They follow the channel's own waits."""


class Link:
    """An open channel, with a stub for each service."""

    def __init__(self, endpoint: Endpoint, sidecar: Sidecar | None) -> None:
        self._sidecar = sidecar
        target = sidecar.target if sidecar else endpoint.address
        self.address = endpoint.address
        self.timeout = endpoint.timeout
        self.metadata = endpoint.metadata()
        credentials = endpoint.credentials()
        options = endpoint.options()
        self.channel = (
            grpc.secure_channel(target, credentials, options) if credentials else grpc.insecure_channel(target, options)
        )
        self.audit = AuditServiceStub(self.channel)
        self.fit = FitServiceStub(self.channel)
        self.registry = RegistryServiceStub(self.channel)
        self.statistics = StatisticsServiceStub(self.channel)
        self.transform = TransformServiceStub(self.channel)

    def repeating(self, attempt: Callable[[], Reply], *, is_safe: bool = True) -> Reply:
        """Make a call. If it `is_safe` to, repeat it when a store's server ends with the process that started it."""
        for pause in _PAUSES:
            try:
                return attempt()
            except UnavailableError as error:
                if not (self._sidecar and is_safe and error.reason == "UNAVAILABLE"):
                    raise
            time.sleep(pause)
            self._sidecar.ensure_running()
        return attempt()

    def call(
        self,
        method: "grpc.UnaryUnaryMultiCallable[Request, Reply]",
        request: Request,
        timeout: float | None = None,
        *,
        is_safe: bool = True,
    ) -> Reply:
        """One request and its reply."""

        def attempt() -> Reply:
            try:
                return method(request, self.timeout if timeout is None else timeout, self.metadata)
            except grpc.RpcError as error:
                raise from_rpc_error(error, self.address) from None

        return self.repeating(attempt, is_safe=is_safe)

    def download(self, method: "grpc.UnaryStreamMultiCallable[Request, Reply]", request: Request) -> list[Reply]:
        """One request and all its replies."""

        def attempt() -> list[Reply]:
            with self._ending(method(request, self.timeout, self.metadata)) as call:
                return list(call)

        return self.repeating(attempt)

    def upload(
        self,
        method: "grpc.StreamUnaryMultiCallable[Request, Reply]",
        requests: Callable[[], Iterable[Request]],
        *,
        is_safe: bool,
    ) -> Reply:
        """Many requests and their one reply."""

        def attempt() -> Reply:
            with self.stream(method.future) as stream:
                stream.send_all(requests())
                reply: Reply = stream.call.result()
                return reply

        return self.repeating(attempt, is_safe=is_safe)

    @contextmanager
    def stream(self, start: Callable[..., Any], timeout: float | None = None) -> Iterator["Stream"]:
        """A call with many requests. Leaving the block early cancels it, so the server keeps none of it."""
        stream = Stream(start, self.timeout if timeout is None else timeout, self)
        try:
            with self._ending(stream.call):
                yield stream
        finally:
            # Only after the cancellation: before it, this would say that the data is complete.
            stream.finish()

    @contextmanager
    def _ending(self, call: Any) -> Iterator[Any]:
        try:
            yield call
        except grpc.RpcError as error:
            # Another call's error can come out of the caller's own generator.
            if error is not call:
                raise
            raise from_rpc_error(error, self.address) from None
        finally:
            call.cancel()


class Stream:
    """Hands requests to gRPC's thread. They are made on the caller's, where their errors belong."""

    def __init__(self, start: Callable[..., Any], timeout: float | None, link: Link) -> None:
        self._queue: SimpleQueue[object] = SimpleQueue()
        self._room = room = threading.Semaphore(WINDOW)
        self.call = start(self._requests(), timeout, link.metadata)
        self.call.add_done_callback(lambda _: room.release(WINDOW))

    def _requests(self) -> Iterator[object]:
        while (request := self._queue.get()) is not None:
            self._room.release()
            yield request

    def send(self, request: object) -> bool:
        """Wait for room, then send. False if the call has ended, which its result will explain."""
        if self.call.done():
            return False
        self._room.acquire()
        self._queue.put(request)
        return True

    def send_all(self, requests: Iterable[object]) -> None:
        """Send these, then say that there are no more."""
        all(map(self.send, requests))
        self.finish()

    def finish(self) -> None:
        """Say that there are no more requests."""
        self._queue.put(None)
