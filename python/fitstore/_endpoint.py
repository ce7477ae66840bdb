"""Where a server is and how to be let in: all that a client's pickle carries."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, TypeAlias

import grpc

from fitstore.errors import AccessError

StrPath: TypeAlias = str | os.PathLike[str]
Metadata: TypeAlias = tuple[tuple[str, str], ...] | None

_MESSAGE_BYTES: Final = 64 << 20

_KEEPALIVE: Final = (
    ("grpc.keepalive_time_ms", 10_000),
    # Releases of gRPC differ in which of these two bounds the wait for an answer.
    ("grpc.keepalive_timeout_ms", 15_000),
    ("grpc.http2.ping_timeout_ms", 15_000),
    ("grpc.keepalive_permit_without_calls", 1),
    # Otherwise the pings stop while a long call sends nothing.
    ("grpc.http2.max_pings_without_data", 0),
)
"""Gives up a path that has gone silent within 25 seconds, so that the next call makes a new connection."""


@dataclass(frozen=True)
class Endpoint:
    """A server's address or a store's directory. Files are kept as paths, and read on connecting.

    A pickle never holds a secret. It leaves out a token that was given as text, and the process
    that loads it uses its own FITSTORE_TOKEN_FILE.
    """

    address: str
    store: Path | None = None
    timeout: float | None = None
    token: str | Path | None = field(default=None, repr=False)
    lost_token: bool = False
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    @classmethod
    def remote(
        cls,
        address: str | None,
        *,
        timeout: float | None,
        token: StrPath | None,
        tls: bool,
        tls_ca: StrPath | None,
        tls_cert: StrPath | None,
        tls_key: StrPath | None,
    ) -> "Endpoint":
        """The server that `connect` was asked for."""
        address = address or _setting("SERVER") or "127.0.0.1:50051"
        if not address.startswith("unix:"):
            tls_ca = tls_ca or _setting("TLS_CA")
            if tls_cert is None and tls_key is None:
                tls_cert = _setting("TLS_CERT")
                tls_key = _setting("TLS_KEY")
        if (tls_cert is None) != (tls_key is None):
            raise ValueError("give both `tls_cert` and `tls_key`, or neither")
        return cls(
            address.removeprefix("http://").removeprefix("https://"),
            timeout=timeout,
            token=token if isinstance(token, str) else _file("token", token),
            tls=tls or address.startswith("https://") or tls_ca is not None or tls_cert is not None,
            tls_ca=_file("tls_ca", tls_ca),
            tls_cert=_file("tls_cert", tls_cert),
            tls_key=_file("tls_key", tls_key),
        )

    @classmethod
    def local(cls, store: StrPath | None, *, timeout: float | None) -> "Endpoint":
        """The store that `local` was asked for."""
        path = Path(store or _setting("STORE") or ".fitstore").expanduser().resolve()
        return cls(str(path), store=path, timeout=timeout)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"token": None, "lost_token": True} if isinstance(self.token, str) else {})

    def metadata(self) -> Metadata:
        """The headers of every call."""
        # A store's own socket admits its owner without a token.
        given = None if self.store else self.token or _file("FITSTORE_TOKEN_FILE", _setting("TOKEN_FILE"))
        token = _read_token(given) if isinstance(given, Path) else (given or "").strip()
        if self.lost_token and not token:
            raise AccessError(
                f"this client of {self.address} came from a pickle, which never holds a token. Give `connect` "
                "the token's file as a pathlib.Path, or set FITSTORE_TOKEN_FILE in this process"
            )
        if not (token.isascii() and token.isprintable()):
            raise AccessError("a token must be one line of printable ASCII")
        return (("authorization", f"Bearer {token}"),) if token else None

    def credentials(self) -> grpc.ChannelCredentials | None:
        """The channel's TLS settings, if it has TLS."""
        if not self.tls:
            return None
        ca, key, cert = (path.read_bytes() if path else None for path in (self.tls_ca, self.tls_key, self.tls_cert))
        return grpc.ssl_channel_credentials(ca, key, cert)

    def options(self) -> list[tuple[str, int | str]]:
        """The channel's other settings."""
        options: list[tuple[str, int | str]] = [
            ("grpc.max_send_message_length", _MESSAGE_BYTES),
            ("grpc.max_receive_message_length", _MESSAGE_BYTES),
            # Otherwise a new channel inherits an old one's wait before reconnecting.
            ("grpc.use_local_subchannel_pool", 1),
            # No call has a retry policy, and the machinery costs each of them time.
            ("grpc.enable_retries", 0),
            # A sidecar is soon back after a restart; gRPC's own wait grows to two minutes.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 2000),
        ]
        if self.store or self.address.startswith("unix:"):
            # gRPC would send the socket's path, which HTTP/2 does not allow as an authority.
            options.append(("grpc.default_authority", "localhost"))
        else:
            options.extend(_KEEPALIVE)
        if self.address.startswith(("127.", "localhost:", "[::1]:")):
            options.append(("grpc.enable_http_proxy", 0))
        return options


def _setting(name: str) -> str | None:
    """The command reads the same variables."""
    return os.environ.get(f"FITSTORE_{name}") or None


def _read_token(path: Path) -> str:
    """The first token in a file like the server's: each line is `TOKEN`, `NAME TOKEN` or a comment."""
    for words in map(str.split, path.read_text(encoding="utf-8-sig").splitlines()):
        if words and not words[0].startswith("#"):
            return words[-1]
    raise AccessError(f"{path} holds no token")


def _file(option: str, path: StrPath | None) -> Path | None:
    if path is None:
        return None
    # The value stays out of the message, in case it is the key itself.
    if isinstance(path, bytes) or "-----BEGIN" in str(path):
        raise TypeError(f"`{option}` takes the path of a file, not its contents")
    return Path(path).expanduser().absolute()
