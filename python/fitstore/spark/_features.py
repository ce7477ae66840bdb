"""Lazy frames of features, beside the columns that the caller keeps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Final, TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame, types

from fitstore.spark import _worker
from fitstore.spark._columns import Layout, Selection, by_position
from fitstore.spark._unseen import Reporter

_BATCH_CELLS: Final = 1 << 21
"""The most features to ask for at once, because a few columns can expand to thousands."""

_Task: TypeAlias = Callable[[Path, Layout, Iterable[pa.RecordBatch]], Iterator[list[pa.Array]]]
"""Gives the columns of one partition's result, from the file of a job or an export."""


def served(selection: Selection, export: bytes, names: Sequence[str]) -> DataFrame:
    """The features that a sidecar would serve."""
    reporter = Reporter(selection.frame.sparkSession.sparkContext)
    return _frame(selection, partial(_transform, reporter), export, names)


def for_training(selection: Selection, job: bytes, names: Sequence[str]) -> DataFrame:
    """The out-of-fold features of the rows that a finished `job` was fitted on."""
    return _frame(selection, _train, job, names)


def _frame(selection: Selection, task: _Task, state: bytes, names: Sequence[str]) -> DataFrame:
    kinds = [field.dataType for field in selection.kept] + [types.DoubleType()] * len(names)
    places = by_position(len(kinds))
    layout = selection.layout
    rows = max(_BATCH_CELLS // len(kinds), 1)
    # The frame's plan holds the broadcast, and Spark frees it with the frame.
    shipped = selection.frame.sparkSession.sparkContext.broadcast(state)

    def compute(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        slices = (batch.slice(at, rows) for batch in batches for at in range(0, len(batch), rows))
        if (first := next(slices, None)) is None:
            return
        with _worker.unpacked(shipped.value) as path:
            for columns in task(path, layout, chain([first], slices)):
                yield pa.RecordBatch.from_arrays(columns, places)

    schema = types.StructType(list(map(types.StructField, places, kinds)))
    return selection.frame.mapInArrow(compute, schema).toDF(*(field.name for field in selection.kept), *names)


@contextmanager
def _working(command: str, state: Path, *arguments: Path) -> Iterator[_worker.Worker]:
    with _worker.start(state.parent, command, state, *arguments, partition=_worker.this_partition()) as worker:
        yield worker
        # Closing the pipe before the stream's end would fail the worker.
        worker.output.read()


def _transform(
    reporter: Reporter, export: Path, layout: Layout, batches: Iterable[pa.RecordBatch]
) -> Iterator[list[pa.Array]]:
    misses = export.with_name("misses")
    rows = 0
    with _working("transform", export, misses) as worker:
        for batch in batches:
            worker.send(layout.inputs_of(batch))
            rows += len(batch)
            yield batch.select(layout.kept).columns + worker.receive().columns
        worker.finish()
    reporter.report(misses, rows)


def _train(job: Path, layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.Array]]:
    with _working("train", job) as worker:
        yield from _after_all_rows(worker, layout, batches, job.parent)


def _after_all_rows(
    worker: _worker.Worker, layout: Layout, batches: Iterable[pa.RecordBatch], directory: Path
) -> Iterator[list[pa.Array]]:
    """The kept columns wait on disk, since a partition need not fit in memory."""
    spool = str(directory / "kept")
    writer = None
    for batch in batches:
        worker.send(layout.inputs_of(batch))
        kept = batch.select(layout.kept)
        writer = writer or pa.ipc.new_stream(spool, kept.schema)
        writer.write_batch(kept)
    assert writer, "an empty partition starts no worker"
    writer.close()
    worker.finish()

    features = pa.record_batch([])
    with pa.OSFile(spool) as file:
        for kept in pa.ipc.open_stream(file):
            at = 0
            while at < len(kept):
                features = features if len(features) else worker.receive()
                rows = min(len(kept) - at, len(features))
                yield kept.slice(at, rows).columns + features.slice(0, rows).columns
                at = at + rows
                features = features.slice(rows)
