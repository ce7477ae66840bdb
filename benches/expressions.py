"""Ten expressions beside polars: over many rows in memory, and over one."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitting import agree
from harness import TRAINING_ROWS, Result, cached, fitstore, native, run, scratch, seconds, spec_file, take_turns

PEER = "polars"

spend, months, age, income = map(pl.col, ("spend", "months", "age", "income"))
EXPRESSIONS = {
    "spend / nullif(months, 0)": pl.when(months != 0).then(spend / months),
    "ln(1 + coalesce(income, 0))": (1 + income.fill_null(0)).log(),
    "sqrt(pow(lat - 40.7, 2) + pow(lon + 74, 2))": ((pl.col("lat") - 40.7) ** 2 + (pl.col("lon") + 74) ** 2).sqrt(),
    "least(greatest(spend, 10), 200)": spend.clip(10, 200),
    "CASE WHEN age < 25 THEN 0 WHEN age < 60 THEN 1 ELSE 2 END": pl.when(age < 25)
    .then(0)
    .when(age < 60)
    .then(1)
    .otherwise(2),
    "is_member AND months BETWEEN 12 AND 36": pl.col("is_member") & months.is_between(12, 36),
    "plan IN ('plus', 'premium')": pl.col("plan").is_in(["plus", "premium"]),
    "lower(email) LIKE '%@mail.%'": pl.col("email").str.to_lowercase().str.contains("@mail.", literal=True),
    "length(split_part(email, '@', 1))": pl.col("email").str.split_exact("@", 1).struct[0].str.len_chars(),
    "date_diff('day', signed, seen)": (pl.col("seen").dt.date() - pl.col("signed").dt.date()).dt.total_days(),
}
ARITHMETIC = dict(list(EXPRESSIONS.items())[:5])


def spec_of(expressions: Iterable[str]) -> dict[str, Any]:
    return {"steps": [{"kind": "expr", "name": f"e{place}", "sql": sql} for place, sql in enumerate(expressions)]}


def customers(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    signed = np.datetime64("2020-01-01", "us") + rng.integers(0, 10**14, rows)
    frame = pl.DataFrame(
        {
            "spend": rng.lognormal(4, 1, rows),
            "months": rng.integers(0, 72, rows),
            "age": rng.integers(18, 90, rows),
            "income": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(10, 1, rows)), nan_to_null=True),
            "lat": rng.normal(40, 2, rows),
            "lon": rng.normal(-74, 2, rows),
            "is_member": rng.random(rows) < 0.3,
            "plan": rng.choice(["basic", "plus", "premium"], rows),
            "user": rng.integers(0, 10 ** rng.integers(1, 9, rows)),
            "host": rng.choice(["Mail.example", "mail.example", "post.example", "example.org"], rows),
            "signed": signed,
            "seen": signed + rng.integers(0, 10**14, rows),
        }
    )
    return frame.with_columns(email=pl.format("User{}@{}", "user", "host")).drop("user", "host")


def customers_file(rows: int = TRAINING_ROWS) -> Path:
    return cached(f"customers-{rows}.parquet", lambda path: customers(rows).write_parquet(path))


def fit_file(source: Path, expressions: Iterable[str], directory: Path) -> tuple[float, float]:
    """Runs `fitstore fit -o`, and returns its seconds and megabytes."""
    spec = spec_file(directory, spec_of(expressions))
    rest = ["--alias", "default", "-o", directory / "features.parquet", "--store", directory / "store"]
    return run(fitstore("fit", "clicks", source, "--spec", spec, *rest))


def beside_polars(name: str, expressions: dict[str, pl.Expr], target: float | None) -> Iterator[Result]:
    source = customers_file()
    frame = pl.read_parquet(source)
    columns = [column.cast(pl.Float64) for column in expressions.values()]
    columns = [column.alias(f"e{place}") for place, column in enumerate(columns)]

    def peer(rows: int, calls: int) -> float:
        return statistics.median(seconds(partial(frame.head(rows).select, columns)) for _ in range(calls))

    with scratch() as directory:
        store = directory / "store"
        fit_file(source, expressions, directory)
        agree(directory / "features.parquet", frame.select(columns))

        def transform(rows: int) -> float:
            return float(native("transform", source, rows, store)) / 1e6

        fit = partial(native, "fit", source, spec_file(directory, spec_of(expressions)), store)
        sides = {"ours": partial(transform, TRAINING_ROWS), "fit": fit, "peer": partial(peer, TRAINING_ROWS, 7)}
        times = take_turns(sides, rounds=3)
        yield Result(f"{name}, 1M rows in process", PEER, times["ours"], times["peer"], "s", target)
        yield Result(f"{name}, fit with output, in memory", PEER, times["fit"], times["peer"], "s", target)
        times = take_turns({"ours": partial(transform, 1), "peer": partial(peer, 1, 200)}, rounds=3)
        yield Result(f"{name}, 1 row in process", PEER, 1e6 * times["ours"], 1e6 * times["peer"], "µs", None)


def results() -> Iterator[Result]:
    yield from beside_polars("Ten expressions", EXPRESSIONS, 1.0)
    yield from beside_polars("The five on numbers alone", ARITHMETIC, None)
    costs = []
    for rows in (TRAINING_ROWS, 10 * TRAINING_ROWS):
        with scratch() as directory:
            costs.append(fit_file(customers_file(rows), EXPRESSIONS, directory))
    for once, tenfold, unit in zip(*costs, ("s", "MB"), strict=True):
        job = "Ten expressions, 10M rows, Parquet to Parquet"
        yield Result(job, "12 × its own 1M rows", tenfold, 12 * once, unit, 1.0)
