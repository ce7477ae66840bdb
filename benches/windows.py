"""Eight point-in-time windows over card payments: fitting them beside DuckDB, and serving them beside `clicks`."""

from __future__ import annotations

import runpy
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet

from harness import (
    HERE,
    Result,
    fit_clicks,
    fitstore,
    fitstore_server,
    native,
    run,
    scratch,
    seconds,
    spec_file,
    take_turns,
)
from serving import requests_file

EXAMPLE = HERE.parent / "examples" / "payments"
payments = runpy.run_path(str(EXAMPLE / "simulate.py"))["payments"]

SPEC = tomllib.loads((EXAMPLE / "spec.toml").read_text())
SPEC["steps"] = [step for step in SPEC["steps"] if "over" in step]
DELAY = 7


def duckdb_query() -> str:
    """Windows over daily sums, joined back to the rows, which is DuckDB's quickest way."""

    def frame(key: str, days: int, delay: int) -> str:
        partition = f"PARTITION BY {key}" if key else ""
        return f"OVER ({partition} ORDER BY day RANGE BETWEEN {days + delay} PRECEDING AND {delay + 1} PRECEDING)"

    def label_sums(key: str) -> str:
        return ", ".join(
            f"sum({part}) {frame(key, days, DELAY)} AS {part}{days}" for days in (3, 7, 28) for part in "ns"
        )

    def daily(key: str) -> str:
        return f"(SELECT {key} day, count(*)::DOUBLE n, sum(fraud)::DOUBLE s, sum(amount) a FROM days GROUP BY ALL)"

    means = ", ".join(f"sum(a) {frame('card', days, 0)} / sum(n) {frame('card', days, 0)} m{days}" for days in (3, 28))
    encodings = ", ".join(
        f"(coalesce({key}.s{days}, 0) + 2 * p.s{days} / p.n{days}) / (coalesce({key}.n{days}, 0) + 2)"
        for key in "tc"
        for days in (3, 7, 28)
    )
    return f"""
        WITH days AS (SELECT rowid AS row, epoch(time)::BIGINT // 86400 AS day, * FROM payments),
        p AS (SELECT day, {label_sums("")} FROM {daily("")}),
        t AS (SELECT terminal, day, {label_sums("terminal")} FROM {daily("terminal,")}),
        c AS (SELECT card, day, {label_sums("card")}, {means} FROM {daily("card,")})
        SELECT {encodings}, m3, m28 FROM days JOIN p USING (day) JOIN t USING (terminal, day) JOIN c USING (card, day)
        ORDER BY row"""


def results() -> Iterator[Result]:
    table = payments(cards=25_000, terminals=50_000)
    with scratch() as directory:
        data = directory / "payments.parquet"
        pyarrow.parquet.write_table(table, data)
        yield fitting(table, data, directory)
        yield serving(table, data, directory)


def fitting(table: pa.Table, data: Path, directory: Path) -> Result:
    connection = duckdb.connect()
    connection.from_arrow(table).create("payments")
    query = duckdb_query()

    def peer() -> pa.Table:
        return connection.sql(query).to_arrow_table()

    ours = partial(native, "fit", data, spec_file(directory, SPEC), directory / "fitted")
    ours("--output", directory / "features.parquet")
    for one, other in zip(pyarrow.parquet.read_table(directory / "features.parquet"), peer(), strict=True):
        np.testing.assert_allclose(one.to_numpy(), other.to_numpy(), rtol=1e-9)
    times = take_turns({"ours": ours, "peer": partial(seconds, peer)}, rounds=3)
    return Result(f"Eight windows, {len(table) / 1e6:.1f}M payments", "DuckDB", times["ours"], times["peer"], "s", 4.0)


def serving(table: pa.Table, data: Path, directory: Path) -> Result:
    """The native half always asks for `clicks`, so the windows go by that name in a store of their own."""
    latest = table.slice(len(table) - 50_000)
    requests = directory / "requests.parquet"
    pyarrow.parquet.write_table(
        latest.select(["card", "terminal"]).append_column("time", latest["time"].cast(pa.string())), requests
    )
    spec = spec_file(directory, SPEC)
    run(fitstore("fit", "clicks", data, "--spec", spec, "--store", directory / "windows", "--alias", "default"))
    fit_clicks(directory / "clicks")
    with fitstore_server(directory / "windows") as windows, fitstore_server(directory / "clicks") as clicks:

        def p50(rows: Path, address: str) -> float:
            return float(native("latency", rows, 1, f"plain={address}")["plain"])

        times = take_turns(
            {
                "windows": partial(p50, requests, windows.address),
                "clicks": partial(p50, requests_file(), clicks.address),
            }
        )
    return Result("gRPC p50, 1 row, eight windows", "`clicks`", times["windows"], times["clicks"], "µs", 1 / 1.25)
