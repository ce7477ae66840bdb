"""What an update costs: 10,000 rows onto a million keys, and loading the thousandth update."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness import Result, fitstore_server, python_package, scratch, seconds, take_turns

HOUR = 3600
FIRST_HOUR = 438_288  # 2020-01-01, in hours from 1970
FITTED_HOURS = 100
SPEC = {
    "time": {"column": "time", "every": "1h", "label_delay": "1h"},
    "target": {"column": "y", "type": "binary"},
    "steps": [
        {"kind": "aggregate", "columns": ["key"], "of": "amount", "over": ["1d", "4d"]},
        {"kind": "target", "columns": ["key"], "over": ["1d", "4d"], "smoothing": 10},
    ],
}


def log(hours: range, rows: int) -> pa.Table:
    """`rows` in each of `hours`. No key comes twice in the fitted hours, and later ones have the same keys again."""
    numbers = np.arange(hours.start * rows, hours.stop * rows)
    keys = numbers * 7919 % (FITTED_HOURS * rows)
    times = pa.array((FIRST_HOUR + numbers // rows) * HOUR, pa.timestamp("s"))
    return pa.table({"time": times, "key": keys, "amount": numbers % 997 / 4, "y": numbers % 13 == 0})


def disk_bytes(store: Path) -> int:
    """Those of its objects and of one ledger, without the zeros that a ledger has in reserve."""
    objects = sum(file.stat().st_size for file in (store / "objects").iterdir())
    return objects + len((store / "ledger-a").read_bytes().rstrip(b"\0"))


def fit(client: Any, rows: int) -> None:
    client.set_alias("log", "prod", client.fit("log", log(range(FITTED_HOURS), rows), SPEC).version)


def one_update(directory: Path, rows: int) -> Iterator[Result]:
    """Each update has half its `rows` in a new hour, and half in the one before, whose labels are now known."""
    store = directory / "hub"
    each_hour = rows // 2
    figures = []
    with fitstore_server(store) as hub, python_package().connect(hub.address) as client:
        # The last fitted hour is sent again whole, so it has only as many rows as the updates' hours.
        history = [log(range(FITTED_HOURS), rows), log(range(FITTED_HOURS, FITTED_HOURS + 1), each_hour)]
        fit_seconds = seconds(partial(client.fit, "log", history, SPEC))
        client.set_alias("log", "prod", 1)
        fit_bytes = disk_bytes(store)
        started = time.perf_counter()
        with (
            fitstore_server(directory / "follower", "--follow", hub.address) as served,
            python_package().connect(served.address) as follower,
        ):
            fit_lag = time.perf_counter() - started
            for hour in range(FITTED_HOURS, FITTED_HOURS + 5):
                data = log(range(hour, hour + 2), each_hour)
                before = disk_bytes(store)
                started = time.perf_counter()
                update = client.update("log@prod", data, alias="prod")
                stored = time.perf_counter()
                while follower.transform("log@prod", data[-1:]).receipt.version != update.version:
                    time.sleep(0.005)
                figures.append((stored - started, time.perf_counter() - stored, disk_bytes(store) - before))
    took, lag, grown = map(statistics.median, zip(*figures, strict=True))
    job = f"{rows:,} rows onto {FITTED_HOURS * rows:,} keys"
    yield Result(f"Update, {job}", "a fit of them all", took, fit_seconds, "s", None)
    yield Result(f"Its disk, {job}", "a fit of them all", grown / 1e6, fit_bytes / 1e6, "MB", None)
    yield Result(f"Until a follower serves it, {job}", "a new follower's start", lag, fit_lag, "s", None)


def loading(store: Path, rows: int, updates: int) -> Result:
    with fitstore_server(store) as served, python_package().connect(served.address) as client:
        fit(client, rows)
        for hour in range(FITTED_HOURS, FITTED_HOURS + updates):
            client.update("log@prod", log(range(hour - 1, hour + 1), rows), alias="prod")
        # A server loads what an alias points to as it starts.
        client.remove_alias("log", "prod")

    def load(number: int) -> float:
        with fitstore_server(store) as served, python_package().connect(served.address) as client:
            client.list_pipelines()
            return 1000 * seconds(partial(client.signature, f"log@{number}"))

    took = take_turns({"first": partial(load, 2), "last": partial(load, updates + 1)})
    return Result(f"Load update number {updates:,}", "the first", took["last"], took["first"], "ms", 0.5)


def results(rows: int = 10_000, updates: int = 1000) -> Iterator[Result]:
    with scratch() as directory:
        yield from one_update(directory, rows)
        yield loading(directory / "many", rows // 10, updates)
