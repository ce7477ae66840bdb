"""The Python client beside its peers: grpcio with onnxruntime to serve, scikit-learn and polars to fit.

Usage: python benches/python_client.py [serving] [fitting]
"""

from __future__ import annotations

import itertools
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import grpc
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet

import peers
from harness import (
    Result,
    clicks_file,
    fit_clicks,
    fitstore_server,
    peer_server,
    peer_stubs,
    python_package,
    scratch,
    seconds,
    take_turns,
)
from workloads import CATEGORICAL, CLICKS_SPEC, NUMERIC

fitstore = python_package()

PEER = "grpcio + onnxruntime"
BATCHES = 64

# How each form is made from a table, before the clock starts, and how its features become a matrix, after it stops.
FORMS: dict[str, tuple[Callable[[pa.Table], Any], Callable[[Any], Any]]] = {
    "dict": (lambda table: table.to_pylist()[0], lambda row: [list(row.values())]),
    "pyarrow": (lambda table: table, np.asarray),
    "polars": (pl.from_arrow, np.asarray),
    "pandas": (pa.Table.to_pandas, np.asarray),
}


def agree(ours: Any, theirs: Any) -> None:
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), rtol=0, atol=1e-9)


def peer_client(channel: grpc.Channel) -> Callable[[tuple[peers.Matrix, list[str]]], peers.Matrix]:
    """The peer's caller already holds its rows in the layout of the request."""
    sys.path.append(str(peer_stubs()))
    batch = import_module("peer_pb2").Batch
    stub = import_module("peer_pb2_grpc").FeaturesStub(channel)

    def transform(rows: tuple[peers.Matrix, list[str]]) -> peers.Matrix:
        numbers, strings = rows
        reply = stub.Transform(batch(num=numbers.tobytes(), cat=strings))
        return np.frombuffer(reply.features).reshape(len(numbers), -1)

    return transform


def peer_rows(table: pa.Table) -> tuple[peers.Matrix, list[str]]:
    strings = [cell for row in table.select(CATEGORICAL).to_pylist() for cell in row.values()]
    return np.ascontiguousarray(table.select(NUMERIC)), strings


def p50(transform: Callable[[Any], object], batches: Sequence[Any], calls: int) -> float:
    """The median microseconds of a call, from the caller's rows to features that it can use."""
    turns = itertools.islice(itertools.cycle(batches), calls)
    return 1e6 * statistics.median(seconds(partial(transform, rows)) for rows in turns)


def serving() -> Iterator[Result]:
    held_out = pyarrow.parquet.read_table(clicks_file(131_072, seed=1), columns=NUMERIC + CATEGORICAL)
    with scratch() as directory:
        fit_clicks(directory / "store")
        with (
            fitstore_server(directory / "store") as server,
            peer_server() as peer,
            fitstore.connect(server.address) as client,
            grpc.insecure_channel(peer.address) as channel,
        ):
            ours = partial(client.transform, "clicks")
            theirs = peer_client(channel)
            for rows, calls, targets in [
                (1, 400, {"dict": 1.5, "pandas": None}),
                (1024, 100, {"pyarrow": 2.0, "polars": None, "pandas": None}),
            ]:
                tables = [held_out.take(np.arange(rows) + rows * batch) for batch in range(BATCHES)]
                peer_batches = list(map(peer_rows, tables))
                sides = {PEER: partial(p50, theirs, peer_batches, calls)}
                for form in targets:
                    make, to_matrix = FORMS[form]
                    batches = list(map(make, tables))
                    for batch, peer_batch in zip(batches, peer_batches, strict=True):
                        agree(to_matrix(ours(batch).features), theirs(peer_batch))
                    sides[form] = partial(p50, ours, batches, calls)
                times = take_turns(sides, rounds=9)
                for form, target in targets.items():
                    job = f"Python client p50, {rows:,} row{'s' * (rows > 1)}, {form}"
                    yield Result(job, PEER, times[form], times[PEER], "µs", target)


def fitting() -> Iterator[Result]:
    """Both sides use the same folds, so the fit that is timed is the one that is checked."""
    table = pyarrow.parquet.read_table(clicks_file())
    spec = {**CLICKS_SPEC, "folds": {"column": "fold"}}
    names = (f"clicks-{turn}" for turn in itertools.count())
    jobs: list[tuple[str, Any, str, Callable[[Any], tuple[Any, Any]]]] = [
        ("pandas", table.to_pandas(), "scikit-learn", peers.sklearn_pipeline),
        ("polars", pl.from_arrow(table), "polars + NumPy", peers.polars_pipeline),
    ]
    with scratch() as directory, fitstore_server(directory / "store") as server:
        client = fitstore.connect(server.address)

        def ours(frame: Any) -> Any:
            """Under a new name each time, so that each fit stores a version."""
            return client.fit_transform(next(names), frame, spec).features

        for form, frame, peer, theirs in jobs:
            agree(ours(frame), theirs(frame)[1])
            sides = {"ours": partial(ours, frame), "peer": partial(theirs, frame)}
            times = take_turns({side: partial(seconds, work) for side, work in sides.items()}, rounds=3)
            job = f"Python `fit_transform`, {len(frame):,} rows, {form}"
            yield Result(job, peer, times["ours"], times["peer"], "s", None)


SECTIONS = {"serving": serving, "fitting": fitting}


def results(sections: Sequence[str] = tuple(SECTIONS)) -> Iterator[Result]:
    for section in sections:
        yield from SECTIONS[section]()


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(SECTIONS):
        sys.exit(__doc__)
    print("| Job | fitstore | Against | Which takes | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    for result in results(sys.argv[1:] or list(SECTIONS)):
        print(result.row(), flush=True)
