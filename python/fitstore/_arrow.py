"""Arrow tables cut into messages, and features read back from them."""

from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fitstore.v1.batch_pb2 import Features

BATCH_BYTES: Final = 2 << 20
"""What a batch or its features should weigh: enough to repay a message's cost, and little enough to stay in cache."""

_FEWEST_ROWS: Final = 256
"""Fewer rows than this are mostly framing, and this many of the most features still fit in a reply."""

_HEAVIEST_BATCH: Final = 32 << 20


def encode(table: pa.Table | pa.RecordBatch) -> bytes:
    """The IPC stream of `table`."""
    sink = pa.BufferOutputStream()
    with pa.RecordBatchStreamWriter(sink, table.schema) as writer:
        writer.write(table)
    data: bytes = sink.getvalue().to_pybytes()
    return data


def is_small(table: pa.Table | pa.RecordBatch) -> bool:
    """Whether to try sending it as one message."""
    # A slice keeps all its parent's buffers, and only the slower measure allows for that.
    return bool(table.get_total_buffer_size() <= 2 * BATCH_BYTES or _weight(table) <= 2 * BATCH_BYTES)


def _weight(table: pa.Table | pa.RecordBatch) -> int:
    try:
        return int(table.nbytes)
    except pa.ArrowTypeError:
        # Earlier releases of pyarrow cannot weigh a view column.
        return int(table.get_total_buffer_size())


class Cutter:
    """Cuts a table into IPC streams: at least one, so that a table without rows still shows its columns.

    Attributes:
        features: How many features each row brings back. It may be set between batches. Until it is
            known, batches are short enough for any pipeline.
    """

    def __init__(self, table: pa.Table | pa.RecordBatch, features: int | None) -> None:
        self._table = table
        self.features = features

    def __iter__(self) -> Iterator[bytes]:
        table = self._table
        start = 0
        if not table.num_rows:
            yield encode(table)
            return
        row_bytes = _weight(table) // table.num_rows + 1
        while start < table.num_rows:
            rows = 0 if self.features is None else BATCH_BYTES // max(row_bytes, 8 * self.features)
            part = table.slice(start, max(rows, _FEWEST_ROWS))
            yield from _halve_until_light(_without_shared_buffers(part))
            start += part.num_rows


def _halve_until_light(table: pa.Table | pa.RecordBatch) -> Iterator[bytes]:
    data = encode(table)
    if len(data) <= _HEAVIEST_BATCH or table.num_rows == 1:
        yield data
        return
    del data
    for half in (table.slice(0, table.num_rows // 2), table.slice(table.num_rows // 2)):
        yield from _halve_until_light(_without_shared_buffers(half))


def _without_shared_buffers(table: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    """Each slice of a dictionary or view column would otherwise carry all of its parent's text."""
    for place, kind in enumerate(table.schema.types):
        if isinstance(kind, pa.DictionaryType):
            column = table.column(place)
            if all(len(chunk.dictionary) <= len(chunk) for chunk in getattr(column, "chunks", [column])):
                continue
            if not pa.types.is_string_view(kind.value_type):
                table = table.set_column(place, table.field(place).name, column.cast(kind.value_type))
        elif kind.id in _VIEWS:
            table = table.set_column(place, table.field(place).name, table.column(place).cast(_VIEWS[kind.id]))
    return table


_VIEWS: Final = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}


def decode(features: Features) -> pa.RecordBatch:
    """The features of one reply, which the server writes as one record batch."""
    return pa.RecordBatchStreamReader(pa.py_buffer(features.arrow_ipc)).read_next_batch()


def to_matrix(parts: Sequence[pa.RecordBatch]) -> NDArray[np.float64]:
    """One writable column-major matrix."""
    matrix = np.empty((sum(map(len, parts)), parts[0].num_columns), order="F")
    start = 0
    for part in filter(len, parts):
        matrix[start : start + len(part)] = part.to_tensor(row_major=False).to_numpy()
        start += len(part)
    return matrix
