"""What a step learned for each category: the request for it, and its replies as a frame."""

from collections.abc import Callable, Sequence
from typing import Any, Final, Literal, TypeAlias

import pyarrow as pa

from fitstore.errors import InvalidInputError
from fitstore.v1.registry_pb2 import GetTableRequest, GetTableResponse

Library: TypeAlias = Literal["pandas", "polars", "pyarrow"]


def _to_polars(table: pa.Table) -> Any:
    import polars as pl

    return pl.from_arrow(table)


_FRAMES: Final[dict[str, Callable[[pa.Table], Any]]] = {
    "pandas": lambda table: table.to_pandas(),
    "polars": _to_polars,
    "pyarrow": lambda table: table,
}


def table_request(reference: str, column: str, step: int | None, library: Library) -> GetTableRequest:
    """The request, once its arguments are checked."""
    if library not in _FRAMES:
        raise InvalidInputError(f"{library!r} is not one of {', '.join(map(repr, _FRAMES))}", "INVALID_REQUEST")
    if step is not None and step < 1:
        raise InvalidInputError("steps are numbered from 1", "INVALID_REQUEST")
    return GetTableRequest(reference=reference, column=column, step=step or 0, arrow=True)


def to_frame(replies: Sequence[GetTableResponse], library: Library) -> Any:
    """All the rows, as a frame of that library."""
    parts = (pa.RecordBatchStreamReader(pa.py_buffer(reply.rows.arrow_ipc)).read_all() for reply in replies)
    return _FRAMES[library](pa.concat_tables(parts))
