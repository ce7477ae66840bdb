"""One pass over a frame: each partition gives partial statistics, and executors merge them as a tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Final, TypeAlias

import pyarrow as pa
from pyspark import RDD, Broadcast

from fitstore.spark import _worker
from fitstore.spark._columns import Layout, Selection
from fitstore.spark._errors import own_errors

_FAN_IN: Final = 8
"""How many partials one worker merges, which it holds in memory together."""

_PIECE_BYTES: Final = 1 << 20

_Piece: TypeAlias = tuple[int, int, bytes]
"""A task's number, then an offset in its partial and the bytes there. Spark takes no value over 2 GiB."""


@dataclass(frozen=True)
class Round:
    """The worker's commands that make and merge partials."""

    summarise: str
    merge: str

    def run(self, selection: Selection, state: bytes, directory: Path) -> list[Path]:
        """Bring at most `_FAN_IN` partials for a job or export, `state`, to the driver's `directory`."""
        frame = selection.frame
        shipped = frame.sparkSession.sparkContext.broadcast(state)
        try:
            with own_errors():
                summarise = partial(self._summarise, shipped, selection.layout)
                pieces: RDD[Any] = frame.mapInArrow(summarise, "source long, offset long, data binary").rdd
                # A few partials are not worth a shuffle. Otherwise the driver is spared all but the root.
                most = _FAN_IN
                while (count := pieces.getNumPartitions()) > most:
                    # The tree's shape depends only on the count, so a repeated fit rounds in the same way.
                    keyed = pieces.map(lambda piece: (piece[0] // _FAN_IN, tuple(piece)))
                    grouped = keyed.partitionBy(-(-count // _FAN_IN), int).values()
                    pieces = grouped.mapPartitions(partial(self._merge, shipped))
                    most = 1
                return _assemble(pieces.collect(), directory)
        finally:
            shipped.destroy()

    def _summarise(
        self, state: Broadcast[bytes], layout: Layout, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        batches = map(layout.inputs_of, batches)
        if (first := next(batches, None)) is None:
            return
        partition = _worker.this_partition()
        with (
            _worker.unpacked(state.value) as path,
            _worker.start(path.parent, self.summarise, path, partition, partition=partition) as worker,
        ):
            for batch in chain([first], batches):
                worker.send(batch)
            worker.finish()
            for source, offset, data in _cut(worker):
                yield pa.record_batch({"source": [source], "offset": [offset], "data": [data]})

    def _merge(self, state: Broadcast[bytes], pieces: Iterable[_Piece]) -> Iterator[_Piece]:
        with _worker.unpacked(state.value) as path:
            if partials := _assemble(pieces, path.parent):
                with _worker.start(path.parent, self.merge, path, *partials) as worker:
                    yield from _cut(worker)


def _cut(worker: _worker.Worker) -> Iterator[_Piece]:
    source = _worker.this_partition()
    offset = 0
    while data := worker.output.read(_PIECE_BYTES):
        yield source, offset, data
        offset += len(data)


def _assemble(pieces: Iterable[_Piece], directory: Path) -> list[Path]:
    """Write each partial to a file. A shuffle brings the pieces in any order."""
    paths: set[Path] = set()
    for source, offset, data in pieces:
        path = directory / f"partial-{source}"
        with path.open("r+b" if path in paths else "wb") as file:
            file.seek(offset)
            file.write(data)
        paths.add(path)
    return sorted(paths)
