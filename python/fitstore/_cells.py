"""Python objects as Arrow columns, without changing what any of them means."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, Final
from uuid import UUID

import numpy as np
import pyarrow as pa

CONVERSION_ERRORS: Final = (pa.ArrowException, OverflowError, TypeError, ValueError)
LAST_EXACT_INTEGER: Final = 2**53

_CERTAIN: Final = (pa.string(), pa.null())
_NATIVE: Final = (str, bytes, int, float, Decimal, date, time, timedelta, np.generic)
_INTEGERS: Final = (int, np.integer)
_NUMBERS: Final = (float, *_INTEGERS)
_MOST_TYPES: Final = 127
"""As many as an Arrow union can hold."""


def to_array(values: Any) -> pa.Array:
    """A list, or an array or series of any library, as an Arrow array."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    is_typed = getattr(values, "dtype", np.dtype(object)) != np.dtype(object)
    try:
        array = pa.array(values, from_pandas=True)
        # Among objects, Arrow's guess can change a value: it reads True beside 0.5 as 1.0.
        if is_typed or array.type in _CERTAIN or set(map(type, values)) - {type(None)} in ({float}, {int}, {bool}):
            return array
    except CONVERSION_ERRORS:
        pass
    return _from_objects(list(values))


def _from_objects(values: list[Any]) -> pa.Array:
    pandas = sys.modules.get("pandas")
    blanks = (type(None), type(pandas.NA), type(pandas.NaT)) if pandas else (type(None),)
    cells = [None if isinstance(cell, blanks) else _without_nan(cell) for cell in values]
    kinds = list(dict.fromkeys(type(cell) for cell in cells if cell is not None))
    printable = (*_NATIVE, UUID, *((pandas.Interval, pandas.Period) if pandas else ()))
    if strange := [kind for kind in kinds if not issubclass(kind, printable)]:
        return _unreadable(strange[0], len(cells))
    if len(kinds) <= 1:
        return _of_one_type(cells, kinds[0]) if kinds else pa.nulls(len(cells))
    if bool not in kinds and all(issubclass(kind, _NUMBERS) for kind in kinds) and _fit_in_floats(cells):
        return pa.array([cell if cell is None else float(cell) for cell in cells], pa.float64())
    if len(kinds) > _MOST_TYPES:
        return _unreadable(object, len(cells))
    # Each cell keeps its own type, so that the server alone decides how it is spelled as a category.
    places = {kind: place for place, kind in enumerate(kinds)}
    children = [_of_one_type([cell if type(cell) is kind else None for cell in cells], kind) for kind in kinds]
    return pa.UnionArray.from_sparse(pa.array([places.get(type(cell), 0) for cell in cells], pa.int8()), children)


def _without_nan(cell: Any) -> Any:
    # Arrow's decimals are all finite.
    if isinstance(cell, Decimal) and not cell.is_finite():
        return None if cell.is_nan() else float(cell)
    return None if isinstance(cell, float | np.floating) and cell != cell else cell


def _of_one_type(cells: list[Any], kind: type) -> pa.Array:
    """What Arrow has no type for, such as a UUID or an integer of over 64 bits, goes as the text that it prints."""
    if issubclass(kind, _NATIVE):
        with suppress(*CONVERSION_ERRORS):
            return pa.array(cells, from_pandas=True)
    # Text that is not Unicode goes as bytes, which the server refuses if a step reads them.
    printed = (cell if cell is None or isinstance(cell, str) else str(cell) for cell in cells)
    texts = pa.array([text and str.encode(text, errors="surrogatepass") for text in printed], pa.large_binary())
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.large_string())
    return texts


def _fit_in_floats(cells: Sequence[Any]) -> bool:
    return all(abs(int(cell)) <= LAST_EXACT_INTEGER for cell in cells if isinstance(cell, _INTEGERS))


def _unreadable(kind: type, rows: int) -> pa.Array:
    """Stands in for a column of other objects: the server ignores it, or names their type if a step reads it."""
    return pa.StructArray.from_arrays([pa.nulls(rows)], [f"Python {kind.__name__}"])
