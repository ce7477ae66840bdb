"""This checkout beside another build of fitstore, taking turns, to show what a change has cost.

Usage: python benches/releases.py DIRECTORY [SECTION]...
DIRECTORY holds that build's `fitstore` and `native`.
"""

from __future__ import annotations

import copy
import itertools
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import versions
from fitting import fit_file
from harness import (
    Result,
    binaries,
    clicks_file,
    fit_clicks,
    fitstore,
    fitstore_server,
    native,
    python_package,
    scratch,
    seconds,
    spec_file,
    take_turns,
)
from serving import requests_file
from workloads import CLICKS_SPEC, contiguous_folds, correlated_regression

PROGRAMS = {"ours": dict(binaries()), "other": {name: str(Path(sys.argv[1], name)) for name in binaries()}}


@contextmanager
def using(build: str) -> Iterator[None]:
    """Makes the harness run that build's programs."""
    binaries().update(PROGRAMS[build])
    try:
        yield
    finally:
        binaries().update(PROGRAMS["ours"])


def compare(job: str, unit: str, measure: Callable[[str], float], rounds: int = 7, least: float = 0.95) -> Result:
    def side(build: str) -> float:
        with using(build):
            return measure(build)

    figures = take_turns({build: partial(side, build) for build in PROGRAMS}, rounds)
    return Result(job, "the other build", figures["ours"], figures["other"], unit, least, more_is_better=unit == "/s")


def serving(directory: Path) -> Iterator[Result]:
    for build in PROGRAMS:
        with using(build):
            fit_clicks(directory / build)
    for rows in (1024, 65_536):
        job = f"Transform in process, {rows:,} rows"
        yield compare(job, "µs", lambda build, rows=rows: native("transform", requests_file(), rows, directory / build))

    def start(build: str) -> float:
        began = time.perf_counter()
        with fitstore_server(directory / build):
            return 1000 * (time.perf_counter() - began)

    yield compare("Start-up", "ms", start)
    with ExitStack() as stack:
        servers = {}
        for build in PROGRAMS:
            with using(build):
                servers[build] = stack.enter_context(fitstore_server(directory / build))

        def call(build: str, job: str, *arguments: object) -> object:
            with using("ours"):
                return native(job, requests_file(), *arguments, f"plain={servers[build].address}")

        for rows in (1, 32, 1024):
            job = f"gRPC p50, {rows:,} row{'s' * (rows > 1)}"
            yield compare(job, "µs", lambda build, rows=rows: call(build, "latency", rows)["plain"], rounds=9)
        yield compare("Resident memory, serving", "MB", lambda build: servers[build].resident_mb(), rounds=1)
        yield compare("Requests a second, 1 row, 16 callers", "/s", lambda build: call(build, "throughput"), rounds=7)


KEYS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "integers": lambda ids: ids,
    "fractions": lambda ids: pa.array(ids.to_numpy() / 1000),
    "timestamps": lambda ids: ids.cast(pa.timestamp("s")),
    "words": lambda ids: pa.array(f"k{key}" for key in ids.to_numpy()),
    "padded codes": lambda ids: pa.array(f"{key:08d}" for key in ids.to_numpy()),
    "ISO times": lambda ids: ids.cast(pa.timestamp("s")).cast(pa.string()),
}


def misses(directory: Path) -> Iterator[Result]:
    """One column of 50,000 categories, served with rows that all hit, and rows that are all unseen."""
    ids = np.random.default_rng(0).integers(0, 50_000, 131_072)
    spec = spec_file(directory, {"steps": [{"kind": "frequency", "columns": ["k"]}]})
    for name, spell in KEYS.items():
        files = {"hits": directory / "hits.parquet", "unseen": directory / "unseen.parquet"}
        for file, shift in zip(files.values(), (0, 50_000), strict=True):
            pyarrow.parquet.write_table(pa.table({"k": spell(pa.array(ids + shift))}), file)
        stores = {build: directory / name / build for build in PROGRAMS}
        for build, store in stores.items():
            with using(build):
                fit = fitstore("fit", "clicks", files["hits"], "--spec", spec, "--alias", "default", "--store", store)
                subprocess.run(fit, check=True, stdout=subprocess.DEVNULL)
        for outcome, file in files.items():
            job = f"1,024 {name}, all {outcome}"
            yield compare(
                job,
                "µs",
                lambda build, file=file, stores=stores: native("transform", file, 1024, stores[build]),
                least=0.5 if outcome == "unseen" else 0.95,
            )


def fitting(directory: Path) -> Iterator[Result]:
    def in_memory(data: Path, spec: dict[str, object], options: list[str], _build: str) -> float:
        with scratch() as work:
            return float(native("fit", data, spec_file(work, spec), work / "store", *options))

    expanding = copy.deepcopy(CLICKS_SPEC)
    expanding["steps"][2] |= {"scheme": "expanding", "order": "rows"}
    for name, spec in [("K-fold", CLICKS_SPEC), ("Expanding", expanding)]:
        yield compare(f"{name} fit with output, in memory", "s", partial(in_memory, clicks_file(), spec, []), rounds=5)
    for name, extension in [("Parquet", "parquet"), ("CSV", "csv")]:
        source = clicks_file(extension=extension)
        yield compare(f"{name} to Parquet, whole process", "s", lambda _, it=source: fit_file(it, CLICKS_SPEC)[0])
    for rows, features in [(200_000, 100), (20_000, 1000), (500, 5000)]:
        x, y = correlated_regression(rows, features)
        names = [f"x{i}" for i in range(features)]
        data = directory / "lasso.parquet"
        table = pa.table({**dict(zip(names, x.T, strict=True)), "y": y, "fold": contiguous_folds(rows)})
        pyarrow.parquet.write_table(table, data, use_dictionary=False)
        spec = {
            "target": {"column": "y", "type": "continuous"},
            "folds": {"column": "fold"},
            "steps": [{"kind": "lasso", "columns": names, "standardize": False}],
        }
        job = f"Lasso CV, {rows:,} × {features:,}"
        yield compare(job, "s", partial(in_memory, data, spec, ["--no-features"]), rounds=5)


def large_store(directory: Path) -> Iterator[Result]:
    def milliseconds(work: Callable[[str], object]) -> Callable[[str], float]:
        return lambda build: 1000 * seconds(partial(work, build))

    def command(build: str, *arguments: object) -> None:
        subprocess.run(fitstore(*arguments), check=True, stdout=subprocess.DEVNULL, cwd=directory / build)

    with ExitStack() as stack:
        addresses = {}
        clients = {}
        for build in PROGRAMS:
            with using(build):
                native("journal", directory / build / "journal", 2_000_000)
                addresses[build] = stack.enter_context(fitstore_server(directory / build / "versions")).address
            clients[build] = stack.enter_context(python_package().connect(addresses[build]))
        numbers = itertools.count(1)

        def release(build: str) -> None:
            fit = clients[build].fit("many", {"x": [0, next(numbers)]}, versions.SPEC)
            clients[build].set_alias("many", f"release-{fit.version}", fit.version)

        def follow(build: str) -> None:
            versions.start(directory / f"follower-{next(numbers)}", "--follow", addresses[build])

        yield compare("Fit and set an alias, up to 2,000 versions", "ms", milliseconds(release), rounds=2000)
        transform = milliseconds(lambda build: clients[build].transform("many@7", {"x": 1.0}))
        yield compare("Python client p50, 1 row, dict", "ms", transform, rounds=5000)
        listing = milliseconds(lambda build: command(build, "list", "many", "--server", addresses[build]))
        yield compare("`list`, 2,000 versions", "ms", listing, rounds=41)
        yield compare("A new follower's start, 2,000 versions", "ms", milliseconds(follow), rounds=3)
    for store, size in [("versions", "2,000 versions"), ("journal", "2M records")]:
        start = milliseconds(lambda build, store=store: versions.start(directory / build / store))
        yield compare(f"Start and stop, {size}", "ms", start, rounds=41)
    look_up = milliseconds(lambda build: command(build, "audit", "--request", "request-777777", "--store", "journal"))
    yield compare("`audit` by request id, 2M records", "ms", look_up, rounds=41)


SECTIONS: dict[str, Callable[[Path], Iterator[Result]]] = {
    "serving": serving,
    "misses": misses,
    "fitting": fitting,
    "store": large_store,
}

if __name__ == "__main__":
    for section in sys.argv[2:] or SECTIONS:
        with scratch() as scratch_directory:
            for result in SECTIONS[section](scratch_directory):
                print(result.row(), flush=True)
