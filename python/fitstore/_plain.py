"""A few rows of Python's own values as plain columns, which cost less than Arrow's framing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

from fitstore._cells import LAST_EXACT_INTEGER
from fitstore.v1.batch_pb2 import Batch

MOST_ROWS: Final = 64

_LISTS: Final[dict[type, str]] = {float: "doubles", int: "integers", str: "strings", bool: "booleans"}


def write_row(batch: Batch, row: Mapping[str, Any]) -> bool:
    """Fill `batch` with one row. False if a value needs Arrow."""
    add = batch.columns.add
    try:
        for name, cell in row.items():
            kind = type(cell)
            if kind is float:
                add(name=name).doubles.append(cell)
            elif kind is str:
                add(name=name).strings.append(cell)
            elif cell is None:
                add(name=name).missing_rows.append(0)
            else:
                getattr(add(name=name), _LISTS[kind]).append(cell)
    except (KeyError, TypeError, ValueError):
        return False
    return True


def write_columns(batch: Batch, columns: Iterable[tuple[str, Sequence[Any]]]) -> bool:
    """Fill `batch` with these columns. False if a value needs Arrow."""
    try:
        for name, cells in columns:
            column = batch.columns.add(name=name)
            kinds = set(map(type, cells))
            if type(None) in kinds:
                kinds.remove(type(None))
                column.missing_rows.extend([row for row, cell in enumerate(cells) if cell is None])
                placeholder = next((cell for cell in cells if cell is not None), None)
                cells = [placeholder if cell is None else cell for cell in cells]
            if kinds == {int, float} and not any(abs(cell) > LAST_EXACT_INTEGER for cell in cells):
                kinds = {float}
            if len(kinds) > 1:
                return False
            if kinds:
                getattr(column, _LISTS[kinds.pop()]).extend(cells)
    except (KeyError, TypeError, ValueError):
        return False
    return True
