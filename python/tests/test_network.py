"""Deadlines, compression and silent paths, between gRPC's own client and a real server."""

import asyncio
import socket
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import grpc
import numpy as np
import pytest
from support import step

import fitstore
from fitstore.errors import from_rpc_error
from fitstore.v1.batch_pb2 import Batch, Column
from fitstore.v1.transform_pb2 import TransformRequest
from fitstore.v1.transform_pb2_grpc import TransformServiceStub

ROW = {"age": 41.0, "months": 3.0, "spend": 29.5, "plan": "plus", "city": "Oslo"}


@contextmanager
def relay(address):
    """The address of a relay to `address`, and a function that silences its open connections without closing them."""
    host, port = address.split(":")
    silenced = []

    def copy(source, sink, is_silent):
        with suppress(OSError):
            while data := source.recv(4096):
                if not is_silent.is_set():
                    sink.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                near = sockets.enter_context(listener.accept()[0])
                far = sockets.enter_context(socket.create_connection((host, int(port))))
                silenced.append(threading.Event())
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=copy, args=(*ends, silenced[-1]), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as sockets:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", lambda: [event.set() for event in silenced]


def test_a_silent_path_fails_its_call_and_the_next_one_reconnects(address, client):
    stream = client.transform_stream("churn@prod", [ROW, ROW])
    expected = next(stream).features
    with relay(address) as (relayed, silence), fitstore.connect(relayed) as distant:
        distant.transform("churn@prod", ROW)
        # gRPC follows a reply with a ping of its own, whose loss would end the connection without any keepalive.
        time.sleep(1)
        silence()
        with pytest.raises(fitstore.UnavailableError) as caught:
            distant.transform("churn@prod", ROW, timeout=45)
        assert caught.value.reason == "UNAVAILABLE"
        # gRPC fails the call just before it drops the connection, which a call in that moment would still use.
        time.sleep(0.5)
        assert distant.transform("churn@prod", ROW).features == expected
    assert next(stream).features == expected, "the server accepted the pings of a client that was idle meanwhile"


def test_a_call_that_times_out_in_the_server_is_unavailable(address):
    # The server's timer and the client's race. Here the server's always wins: it is told a shorter time.
    has_failed = threading.Event()

    def never():
        has_failed.wait()
        yield from ()

    with grpc.insecure_channel(address) as channel:
        observe = channel.stream_unary("/fitstore.v1.StatisticsService/Observe")
        with pytest.raises(grpc.RpcError) as caught:
            observe(never(), metadata=[("grpc-timeout", "20m")])
        has_failed.set()
    error = from_rpc_error(caught.value, address)
    assert (type(error), error.reason) == (fitstore.UnavailableError, "DEADLINE_EXCEEDED")
    assert "in the server" in str(error)


def test_a_timeout_at_any_moment_of_an_upload_is_unavailable(address, client, name):
    reference = client.fit(name, {"x": [0, 10]}, {"steps": [step("minmax", "x")]}).reference
    rows = {"x": np.zeros(2_000_000)}

    async def main():
        async with fitstore.aio.connect(address) as hasty:
            for milliseconds in range(1, 60):
                with suppress(fitstore.UnavailableError):
                    await hasty.transform(reference, rows, timeout=milliseconds / 1000)

    asyncio.run(main())
    for milliseconds in range(1, 30):
        with suppress(fitstore.UnavailableError):
            client.transform(reference, rows, timeout=milliseconds / 1000)


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_request_gets_the_same_features(address, client, compression):
    rows = 5000
    columns = [
        Column(name=name, **{"strings" if isinstance(value, str) else "doubles": [value] * rows})
        for name, value in ROW.items()
    ]
    with grpc.insecure_channel(address, compression=compression) as channel:
        request = TransformRequest(reference="churn@prod", batch=Batch(columns=columns))
        reply = TransformServiceStub(channel).Transform(request)
    assert list(reply.features.values) == list(client.transform("churn@prod", ROW).features.values()) * rows
