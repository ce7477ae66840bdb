"""Python values as the parts of requests."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from typing import Final, TypeVar

import pyarrow as pa
from google.protobuf.timestamp_pb2 import Timestamp

from fitstore._arrow import Cutter
from fitstore.errors import InvalidInputError
from fitstore.v1.audit_pb2 import VerifyRequest
from fitstore.v1.fit_pb2 import FitRequest, UpdateRequest
from fitstore.v1.statistics_pb2 import ObserveRequest

_Upload = TypeVar("_Upload", FitRequest, UpdateRequest, ObserveRequest, VerifyRequest)

Boundary = datetime | date | str
"""Where periods start or end. Without a zone it is in UTC, as the times in rows are."""

_CHUNK_BYTES: Final = 1 << 20


def with_batches(head: _Upload, tables: Iterable[pa.Table | pa.RecordBatch]) -> Iterator[_Upload]:
    """A stream's first message, then one for each batch of `tables`."""
    yield head
    for table in tables:
        for data in Cutter(table, features=0):
            request = type(head)()
            request.batch.arrow_ipc = data
            yield request


def chunks(data: bytes) -> Iterator[bytes]:
    """`data` in parts that each fit a message: at least one."""
    return (data[at : at + _CHUNK_BYTES] for at in range(0, max(len(data), 1), _CHUNK_BYTES))


def timestamp(time: datetime | None) -> Timestamp | None:
    """A time without a zone is local, as `datetime.now()` gives it; protobuf would take it for UTC."""
    if time is None:
        return None
    stamp = Timestamp()
    stamp.FromDatetime(time if time.tzinfo else time.astimezone())
    return stamp


def boundary(time: Boundary | None) -> Timestamp | None:
    """A `Boundary` as a message."""
    if time is None:
        return None
    text = time.isoformat() if isinstance(time, date) else str(time)
    try:
        parsed = time if isinstance(time, datetime) else datetime.fromisoformat(text)
    except ValueError:
        raise InvalidInputError(f"{text!r} is not a time such as 2026-03-31T14:00Z", "INVALID_REQUEST") from None
    return timestamp(parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC))
