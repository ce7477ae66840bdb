"""Chooses the columns of a frame that go to its workers, and those that the caller keeps."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.pandas.types import to_arrow_type

from fitstore.errors import InvalidInputError

_UNHASHABLE: Final = {"map", "variant", "geometry", "geography"}


@dataclass(frozen=True)
class Layout:
    """What a task's batches hold: the worker's inputs, then any other columns that are kept."""

    inputs: list[str]
    kept: list[int]

    def inputs_of(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The worker's columns, under their own names."""
        return pa.RecordBatch.from_arrays(batch.columns[: len(self.inputs)], self.inputs)


class Selection:
    """The columns that a job needs.

    Attributes:
        frame: Those columns, named by position, because `mapInArrow` cannot take a name with a dot or a twin.
        layout: Where they are in it.
        kept: The fields that the caller keeps.
    """

    def __init__(
        self, frame: DataFrame, wanted: Iterable[str], keep: Sequence[int] = (), row_hash: str | None = None
    ) -> None:
        fields = frame.schema.fields
        loose = set(map(_loose, wanted))
        # Every candidate is sent, so that the worker alone decides what matches.
        read = [at for at, field in enumerate(fields) if _loose(field.name) in loose]
        columns = {at: functions.col(f"_{at}") for at in read}
        names = [fields[at].name for at in read]
        if row_hash:
            columns[len(fields)] = _hash_of(fields).alias(f"_{len(fields)}")
            names.append(row_hash)
        columns |= {at: functions.col(f"_{at}") for at in keep}
        self.frame = frame.toDF(*by_position(len(fields))).select(*columns.values())
        self.layout = Layout(names, [list(columns).index(at) for at in keep])
        self.kept = [fields[at] for at in keep]


def by_position(count: int) -> list[str]:
    """Names that Spark never misreads."""
    return [f"_{at}" for at in range(count)]


def without_rows(frame: DataFrame, row_hash: str | None = None) -> pa.RecordBatch:
    """The frame's columns, on which a wrong name or type shows before any task starts."""
    if not isinstance(frame, DataFrame):
        raise TypeError(f"fitstore.spark takes a Spark DataFrame, not {type(frame).__name__}")
    if not hasattr(frame, "_jdf"):
        raise TypeError("fitstore.spark needs a classic Spark session: Spark Connect has no broadcasts")
    fields = [(field.name, _arrow_type(field.dataType)) for field in frame.schema]
    return pa.RecordBatch.from_pylist([], pa.schema(fields + ([(row_hash, pa.int64())] if row_hash else [])))


def find_kept(frame: DataFrame, keep: str | Iterable[str]) -> list[int]:
    """The position of each column in `keep`: its exact match, or else its only loose one."""
    header = frame.columns

    def find(name: str) -> int:
        found = [at for at, other in enumerate(header) if other == name]
        found = found or [at for at, other in enumerate(header) if _loose(other) == _loose(name)]
        if len(found) != 1:
            raise _mismatch(name, f"the frame has {'several such columns' if found else 'no such column'} to keep")
        return found[0]

    return list(dict.fromkeys(map(find, [keep] if isinstance(keep, str) else keep)))


def check_kept(kept: Iterable[types.StructField], features: Sequence[str]) -> None:
    """Refuse a kept column that has a feature's name."""
    for field in kept:
        if field.name in features:
            problem = "it is both kept and a feature. Leave it out of `keep`, or give its step a `suffix`"
            raise _mismatch(field.name, problem)


def _mismatch(name: str, problem: str) -> InvalidInputError:
    return InvalidInputError(f'column "{name}": {problem}', "COLUMN_MISMATCH", column=name)


def _loose(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).lower()


def _arrow_type(kind: types.DataType) -> pa.DataType:
    """Null stands in for a type that no step reads. If one tries to, its worker gets the real type and refuses."""
    try:
        found = pa.timestamp("us", "UTC") if isinstance(kind, types.TimestampType) else to_arrow_type(kind)
    except PySparkException:
        return pa.null()
    return pa.null() if pa.types.is_nested(found) else found


def _hash_of(fields: Sequence[types.StructField]) -> Column:
    """A hash of the whole row. Rows that only the spec's columns made twins would otherwise swap folds."""

    def parts() -> Iterator[Column]:
        for at, field in enumerate(fields):
            if _is_hashable(field.dataType):
                yield functions.col(f"_{at}")
                # Spark's hash skips a null, so (null, 1) and (1, null) need a mark between their cells.
                if field.nullable:
                    yield functions.lit(at)

    return functions.xxhash64(functions.lit(0), *parts())


def _is_hashable(kind: types.DataType) -> bool:
    if isinstance(kind, types.UserDefinedType):
        return _is_hashable(kind.sqlType())
    if isinstance(kind, types.ArrayType):
        return _is_hashable(kind.elementType)
    if isinstance(kind, types.StructType):
        return all(_is_hashable(field.dataType) for field in kind)
    return kind.typeName() not in _UNHASHABLE
