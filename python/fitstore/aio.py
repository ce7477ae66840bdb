"""Transforms and tables for asyncio programs. Arguments and results are those of the blocking client."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sized
from contextlib import asynccontextmanager, suppress
from typing import Any, Final, Self

import grpc

from fitstore._endpoint import Endpoint, StrPath
from fitstore._table import Library, table_request, to_frame
from fitstore._transform import Job
from fitstore.errors import FitstoreError, LimitError, from_rpc_error
from fitstore.results import Rows, Transformed
from fitstore.v1.registry_pb2_grpc import RegistryServiceStub
from fitstore.v1.transform_pb2 import GetSignatureRequest, TransformRequest
from fitstore.v1.transform_pb2_grpc import TransformServiceStub

__all__ = ["AsyncClient", "connect"]

_INLINE_ROWS: Final = 2048
"""More rows than this are converted on another thread, to keep the event loop free."""

_ADMISSION_SECONDS: Final = 1.0


class AsyncClient:
    """Get one from `connect`. It belongs to the event loop that first uses it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._is_closed = False
        self._channel: grpc.aio.Channel | None = None

    async def transform(
        self,
        reference: str,
        rows: Rows,
        *,
        request_id: str = "",
        expected_digest: str = "",
        entity: str = "",
        no_traffic: bool = False,
        timeout: float | None = None,
    ) -> Transformed[Rows]:
        """The features of `rows`, however many, from one version."""
        request = TransformRequest(
            reference=reference,
            request_id=request_id,
            expected_digest=expected_digest,
            entity_column=entity,
            no_traffic=no_traffic,
        )
        self._open()
        job = await self._job(rows, request)
        if job.write_plain(request) or job.write_arrow(request):
            # A few columns can expand past one reply. Nothing was journalled, and any other limit will recur.
            with suppress(LimitError):
                return job.read(await self._call(self._transforms.Transform, request, timeout))
        async with self._stream(timeout) as call:
            return await _exchange(call, job, request, None)

    async def transform_stream(
        self,
        reference: str,
        frames: Iterable[Rows] | AsyncIterable[Rows],
        *,
        request_id: str = "",
        expected_digest: str = "",
        entity: str = "",
        no_traffic: bool = False,
        timeout: float | None = None,
    ) -> AsyncIterator[Transformed[Rows]]:
        """As `transform` for each of `frames` in turn, with one request id and one version however aliases move."""
        head = TransformRequest(
            reference=reference,
            request_id=request_id,
            expected_digest=expected_digest,
            entity_column=entity,
            no_traffic=no_traffic,
        )
        self._open()
        features = None
        async with self._stream(timeout) as call:
            async for rows in frames if isinstance(frames, AsyncIterable) else _each(frames):
                result = await _exchange(call, await self._job(rows, head), head, features)
                features = len(result.names)
                yield result

    async def table(self, reference: str, column: str, *, step: int | None = None, library: Library = "pandas") -> Any:
        """What a step learned for each category of `column`, as a frame with the commonest first."""
        request = table_request(reference, column, step, library)
        self._open()
        call = self._registry.GetTable(request, **self._options(None))
        try:
            replies = [reply async for reply in call]
        except grpc.aio.AioRpcError as error:
            raise from_rpc_error(error, self._endpoint.address) from None
        finally:
            call.cancel()
        return await asyncio.to_thread(to_frame, replies, library)

    async def close(self) -> None:
        """Close the channel, which cancels the calls in progress."""
        self._is_closed = True
        if self._channel:
            await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[Endpoint]]:
        return type(self), (self._endpoint,)

    def __repr__(self) -> str:
        return f"fitstore.aio.connect({self._endpoint.address!r})"

    def _open(self) -> None:
        endpoint = self._endpoint
        if self._is_closed:
            raise FitstoreError(f"this client of {endpoint.address} is closed", "CLOSED")
        if self._channel is None:
            self._metadata = endpoint.metadata()
            credentials = endpoint.credentials()
            options = endpoint.options()
            self._channel = (
                grpc.aio.secure_channel(endpoint.address, credentials, options)
                if credentials
                else grpc.aio.insecure_channel(endpoint.address, options)
            )
            self._transforms: Any = TransformServiceStub(self._channel)
            self._registry: Any = RegistryServiceStub(self._channel)

    def _options(self, timeout: float | None) -> dict[str, Any]:
        return {"timeout": self._endpoint.timeout if timeout is None else timeout, "metadata": self._metadata}

    async def _call(self, method: Any, request: object, timeout: float | None) -> Any:
        try:
            return await method(request, **self._options(timeout))
        except grpc.aio.AioRpcError as error:
            raise from_rpc_error(error, self._endpoint.address) from None

    @asynccontextmanager
    async def _stream(self, timeout: float | None) -> AsyncIterator[Any]:
        call = self._transforms.TransformStream(**self._options(timeout))
        try:
            # The wait is bounded for a proxy that holds headers back.
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(_admission(call)), _ADMISSION_SECONDS)
            yield call
            await call.done_writing()
            await call.read()
        except grpc.aio.AioRpcError as error:
            raise from_rpc_error(error, self._endpoint.address) from None
        finally:
            call.cancel()

    async def _job(self, rows: object, head: TransformRequest) -> Job:
        job = Job(rows)
        if isinstance(rows, list | tuple) and not rows:
            request = GetSignatureRequest(reference=head.reference)
            job.use_inputs_of(await self._call(self._transforms.GetSignature, request, None), head.entity_column)
        elif _is_long(rows):
            await asyncio.to_thread(job.table)
        return job


def _is_long(rows: object) -> bool:
    first = next(iter(rows.values()), None) if isinstance(rows, dict) else rows
    return isinstance(first, Sized) and len(first) > _INLINE_ROWS


async def _each(frames: Iterable[Rows]) -> AsyncIterator[Rows]:
    for rows in frames:
        yield rows


async def _admission(call: Any) -> None:
    """Wait until a call is admitted or refused. gRPC loses the status of one that ends during a write."""
    # The headers of an admitted call have a date, and a refusal has only trailers.
    if not await call.initial_metadata():
        await call.code()


async def _exchange(call: Any, job: Job, head: TransformRequest, features: int | None) -> Transformed[Any]:
    for request in job.batches(head, features):
        # Writing to a call that has failed says only that it has ended. Reading says why.
        with suppress(asyncio.InvalidStateError):
            await call.write(request)
        job.add(await call.read())
    return await asyncio.to_thread(job.result) if _is_long(job.table()) else job.result()


def connect(
    address: str | None = None,
    *,
    timeout: float | None = None,
    token: StrPath | None = None,
    tls: bool = False,
    tls_ca: StrPath | None = None,
    tls_cert: StrPath | None = None,
    tls_key: StrPath | None = None,
) -> AsyncClient:
    """An asyncio client of a running server, with the options of `fitstore.connect`. It connects on first use."""
    return AsyncClient(
        Endpoint.remote(
            address, timeout=timeout, token=token, tls=tls, tls_ca=tls_ca, tls_cert=tls_cert, tls_key=tls_key
        )
    )
