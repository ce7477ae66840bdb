"""The blocking client, and the two ways to get one."""

from typing import Final

from google.protobuf.empty_pb2 import Empty
from google.protobuf.wrappers_pb2 import Int32Value

from fitstore._calls.audit import AuditCalls
from fitstore._calls.fit import FitCalls
from fitstore._calls.registry import RegistryCalls
from fitstore._calls.statistics import StatisticsCalls
from fitstore._calls.transform import TransformCalls
from fitstore._endpoint import Endpoint, StrPath
from fitstore.errors import UnavailableError

_SERVING: Final = 1


class Client(FitCalls, TransformCalls, RegistryCalls, StatisticsCalls, AuditCalls):
    """The whole API. Get one from `connect` or `local`.

    It works with or without `with`, from many threads, and after pickling: the copy connects on first use.
    """

    def is_serving(self, timeout: float = 5.0) -> bool:
        """Whether the server answers the standard health check within `timeout` seconds, and is ready."""
        # The check's two messages have the same bytes as these, which saves depending on their package.
        try:
            link = self._link()
            check = link.channel.unary_unary(
                "/grpc.health.v1.Health/Check", Empty.SerializeToString, Int32Value.FromString
            )
            return link.call(check, Empty(), timeout).value == _SERVING
        except UnavailableError:
            return False


def connect(
    address: str | None = None,
    *,
    timeout: float | None = None,
    token: StrPath | None = None,
    tls: bool = False,
    tls_ca: StrPath | None = None,
    tls_cert: StrPath | None = None,
    tls_key: StrPath | None = None,
) -> Client:
    """A client of a running server. It connects on first use.

    As for the command, FITSTORE_TOKEN_FILE, FITSTORE_TLS_CA, FITSTORE_TLS_CERT and FITSTORE_TLS_KEY give defaults.

    Args:
        address: "HOST:PORT" or "unix:PATH". By default FITSTORE_SERVER, or else "127.0.0.1:50051".
        timeout: The seconds that each call may take. By default there is no limit.
        token: A bearer token, or the `pathlib.Path` of a file that holds one. A pickle keeps a path, and
            never the token itself.
        tls: Use TLS with gRPC's usual root certificates. The options below imply TLS.
        tls_ca: The PEM file of the authorities to trust instead.
        tls_cert: For mutual TLS, the PEM file of this client's certificate chain.
        tls_key: For mutual TLS, the PEM file of its key. A pickle keeps only the paths of these files.
    """
    return Client(
        Endpoint.remote(
            address, timeout=timeout, token=token, tls=tls, tls_ca=tls_ca, tls_cert=tls_cert, tls_key=tls_key
        )
    )


def local(store: StrPath | None = None, *, timeout: float | None = None) -> Client:
    """A client of a store directory, which is made if it is new.

    It uses the server that holds the store, or else starts one on the store's Unix socket. One that
    it starts ends when the client is closed or collected, or when this process ends in any way.

    Args:
        store: By default FITSTORE_STORE, or else ".fitstore".
        timeout: The seconds that each call may take. By default there is no limit.
    """
    client = Client(Endpoint.local(store, timeout=timeout))
    try:
        client._link()
    except BaseException:
        client.close()
        raise
    return client
