"""Fitting and transforming `clicks` beside polars: in memory, and from file to file."""

from __future__ import annotations

import copy
import itertools
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import peers
from harness import (
    HERE,
    TRAINING_ROWS,
    Result,
    clicks_file,
    fit_clicks,
    fitstore,
    native,
    run,
    scratch,
    seconds,
    spec_file,
    take_turns,
)
from serving import requests_file
from workloads import CLICKS_SPEC

PEER = "polars + NumPy"
PEER_FOLDS = {**CLICKS_SPEC, "folds": {"column": "fold"}}


def agree(ours: Path, theirs: pl.DataFrame) -> None:
    np.testing.assert_allclose(pl.read_parquet(ours).to_numpy(), theirs.to_numpy(), rtol=0, atol=1e-9)


def in_memory() -> Iterator[Result]:
    frame = pl.read_parquet(clicks_file())
    expanding = copy.deepcopy(CLICKS_SPEC)
    expanding["steps"][2] |= {"scheme": "expanding", "order": "rows"}
    jobs: list[tuple[str, dict[str, Any], dict[str, Any], Callable[[], pl.DataFrame], float]] = [
        ("K-fold", CLICKS_SPEC, PEER_FOLDS, lambda: peers.polars_pipeline(frame)[1], 2.0),
        ("Expanding", expanding, expanding, lambda: peers.polars_expanding(frame), 4.0),
    ]
    for name, timed, compared, peer, target in jobs:
        with scratch() as directory:
            output = directory / "features.parquet"
            native("fit", clicks_file(), spec_file(directory, compared), directory / "store", "--output", output)
            agree(output, peer())
            ours = partial(native, "fit", clicks_file(), spec_file(directory, timed), directory / "store")
            times = take_turns({"ours": ours, "peer": partial(seconds, peer)})
        yield Result(f"{name} fit with output, in memory", PEER, times["ours"], times["peer"], "s", target)


def in_process() -> Iterator[Result]:
    transform = peers.polars_pipeline(pl.read_parquet(clicks_file()))[0].transformer()
    requests = pl.read_parquet(requests_file())

    def peer(rows: int) -> float:
        batches = itertools.cycle([batch.rechunk() for batch in requests.iter_slices(rows)])
        calls = [partial(transform, next(batches)) for _ in range(20 + 200_000 // rows)]
        return 1e6 * statistics.median(map(seconds, calls))

    with scratch() as directory:
        store = directory / "store"
        output = directory / "features.parquet"
        fit_clicks(store)
        run(fitstore("transform", "clicks", requests_file(), "-o", output, "--store", store))
        agree(output, transform(requests))
        for rows, target in [(1024, 4.0), (65_536, 2.0)]:
            ours = partial(native, "transform", requests_file(), rows, store)
            times = take_turns({"ours": ours, "peer": partial(peer, rows)}, rounds=3)
            job = f"Transform in process, {rows:,} rows"
            yield Result(job, "polars Enum", times["ours"], times["peer"], "µs", target)


def fit_file(source: Path, spec: dict[str, Any], check: pl.DataFrame | None = None) -> tuple[float, float]:
    """Runs `fitstore fit` on a new store, and returns its seconds and megabytes."""
    with scratch() as directory:
        output = directory / "features.parquet"
        store = directory / "store"
        cost = run(
            fitstore("fit", "clicks", source, "--spec", spec_file(directory, spec), "-o", output, "--store", store)
        )
        if check is not None:
            agree(output, check)
        return cost


def peer_file(source: Path) -> tuple[float, float]:
    with scratch() as directory:
        return run([sys.executable, str(HERE / "polars_files.py"), str(source), str(directory / "features.parquet")])


def files() -> Iterator[Result]:
    expected = peers.polars_pipeline(pl.read_parquet(clicks_file()))[1]
    for name, extension in [("Parquet", "parquet"), ("CSV", "csv")]:
        source = clicks_file(extension=extension)
        fit_file(source, PEER_FOLDS, check=expected)
        sides = {"ours": partial(fit_file, source, CLICKS_SPEC), "peer": partial(peer_file, source)}
        times = take_turns({side: partial(lambda work: work()[0], work) for side, work in sides.items()})
        yield Result(f"{name} to Parquet, whole process", PEER, times["ours"], times["peer"], "s", 2.0)


def large() -> Iterator[Result]:
    small = clicks_file()
    large = clicks_file(10 * TRAINING_ROWS)
    costs = [(fit_file(small, CLICKS_SPEC), fit_file(large, CLICKS_SPEC)) for _ in range(3)]
    once, tenfold = (statistics.median(cost[side][0] for cost in costs) for side in (0, 1))
    peak = max(cost[1][1] for cost in costs)
    peer_seconds, peer_peak = peer_file(large)
    yield Result("10M rows, Parquet to Parquet", PEER, tenfold, peer_seconds, "s", None)
    yield Result("10M rows, Parquet to Parquet", "12 × its own 1M rows", tenfold, 12 * once, "s", 1.0)
    yield Result("10M rows, peak memory", PEER, peak, peer_peak, "MB", None)
    yield Result("10M rows, peak memory", "1 GB", peak, 1000, "MB", 1.0)
