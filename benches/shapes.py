"""Unusual shapes through every interface, and at two sizes to show how time and memory grow.

Usage: python benches/shapes.py
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from pyspark.sql import SparkSession

from harness import fitstore, fitstore_server, native, python_package, run, scratch, seconds, spec_file
from spark_fit import cluster

Columns = dict[str, Any]
REQUEST_ROWS = 32


@dataclass(frozen=True)
class Shape:
    """Some columns, and the steps that read them all. `rows` is the larger size."""

    name: str
    rows: int
    columns: Callable[[np.random.Generator, int], Columns]
    steps: list[dict[str, Any]]
    classes: int = 2


def numbers(count: int, missing: float = 0.0) -> Callable[[np.random.Generator, int], Columns]:
    return lambda rng, rows: {
        f"x{i}": pa.array(rng.lognormal(size=rows), mask=rng.random(rows) < missing) for i in range(count)
    }


def keys(
    distinct: float, spell: Callable[[pa.Array], pa.Array], count: int = 4
) -> Callable[[np.random.Generator, int], Columns]:
    """`distinct` is a number of categories, or below 100 a multiple of the rows."""
    return lambda rng, rows: {
        f"c{i}": spell(pa.array(rng.integers(0, int(distinct if distinct >= 100 else distinct * rows), rows)))
        for i in range(count)
    }


def text(prefix: str) -> Callable[[pa.Array], pa.Array]:
    return lambda ids: pc.binary_join_element_wise(prefix, ids.cast(pa.string()), "")


TARGET = [{"kind": "target"}]
SHAPES = [
    Shape("2,000 numeric columns", 20_000, numbers(2000), [{"kind": "standard"}]),
    Shape("90% missing", 2_000_000, numbers(4, 0.9), [{"kind": "impute"}, {"kind": "minmax"}]),
    Shape(
        "clip, log1p, robust, bins", 2_000_000, numbers(4), [{"kind": k} for k in ("clip", "log1p", "robust", "bins")]
    ),
    Shape("Long Korean keys", 2_000_000, keys(50_000, text("서울특별시 강남구 테헤란로 ")), TARGET),
    Shape("Integer keys", 2_000_000, keys(50_000, lambda ids: pc.add(ids, 2**60)), TARGET),
    Shape("Dictionary columns", 2_000_000, keys(5000, lambda ids: text("k")(ids).dictionary_encode()), TARGET),
    Shape(
        "cross, frequency",
        2_000_000,
        keys(100, text("k"), 2),
        [{"kind": "cross", "name": "c"}, {"kind": "frequency", "columns": ["c"]}],
    ),
    Shape("One-hot, 1,000 wide", 100_000, keys(1000, text("k"), 1), [{"kind": "onehot"}]),
    Shape("20 classes", 500_000, keys(50_000, text("k")), TARGET, classes=20),
    Shape("A category a row, mostly unseen", 5_000_000, keys(99, text("k"), 1), TARGET),
]


def write(shape: Shape, rows: int, directory: Path) -> dict[str, Any]:
    """Writes train.parquet and new.parquet, and gives the spec."""
    for seed, name in enumerate(("train", "new")):
        rng = np.random.default_rng(seed)
        columns = shape.columns(rng, rows)
        table = pa.table({**columns, "y": rng.integers(0, shape.classes, rows)})
        pyarrow.parquet.write_table(table, directory / f"{name}.parquet")
    target = {"column": "y", "type": "binary" if shape.classes == 2 else "multiclass"}
    return {"target": target, "steps": [{"columns": list(columns), **step} for step in shape.steps]}


def by_command(directory: Path, spec: dict[str, Any]) -> list[tuple[float, float]]:
    """The seconds and megabytes of `fit -o`, and of `transform -o` on other rows."""
    rest = ["-o", directory / "out.parquet", "--store", directory / "store"]
    fit = ["clicks", directory / "train.parquet", "--spec", spec_file(directory, spec), "--alias", "default", "--force"]
    return [run(fitstore("fit", *fit, *rest)), run(fitstore("transform", "clicks", directory / "new.parquet", *rest))]


def by_clients(directory: Path, spec: dict[str, Any], spark: SparkSession) -> list[str]:
    """A short request in each form; then the whole file from Python, as a stream, and on Spark."""
    package = python_package()
    rows = pyarrow.parquet.read_table(directory / "new.parquet")
    pyarrow.parquet.write_table(rows.slice(0, 4096), directory / "requests.parquet")
    with fitstore_server(directory / "store") as served, package.connect(served.address) as client:
        forms = ("plain", "arrow", "inference")
        p50 = native(
            "latency", directory / "requests.parquet", REQUEST_ROWS, *(f"{it}={served.address}" for it in forms)
        )
        frame = spark.read.parquet(str(directory / "train.parquet"))
        jobs = [
            lambda: client.fit("python", rows, spec),
            lambda: client.transform("clicks", rows),
            lambda: package.spark.fit(client, "spark", frame, spec),
        ]
        return [f"{p50[form]:,.0f} µs" for form in forms] + [f"{seconds(job):.2f} s" for job in jobs]


def main() -> None:
    commands = ["| Shape | Rows | `fit` | Growth | Memory | `transform` | Growth | Memory |", "|---|" + "--:|" * 7]
    clients = ["| Shape | Plain | Arrow | Inference | Python `fit` | `transform` | Spark `fit` |", "|---|" + "--:|" * 6]
    with scratch() as local, cluster(local) as spark:
        for shape in SHAPES:
            with scratch() as directory:
                smaller = by_command(directory, write(shape, shape.rows // 10, directory))
                spec = write(shape, shape.rows, directory)
                pairs = zip(smaller, by_command(directory, spec), strict=True)
                cells = [f"{large:.2f} s | {large / small:.1f}× | {peak:.0f} MB" for (small, _), (large, peak) in pairs]
                commands.append(f"| {shape.name} | {shape.rows:,} | {' | '.join(cells)} |")
                clients.append(f"| {shape.name} | {' | '.join(by_clients(directory, spec, spark))} |")
    print(*commands, "", *clients, sep="\n")


if __name__ == "__main__":
    main()
