"""The sizes behind docs/spark.md: a target encoding of one column, by Spark's workers but without Spark.

Usage: python benches/spark_sizes.py [CATEGORIES ROWS_A_PARTITION]
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness import fitstore, run, scratch, spec_file

PARTITIONS = 8
"""As many as one worker merges."""
SIZES = [(200_000, 1_000_000), (2_000_000, 5_000_000), (20_000_000, 5_000_000)]
SPEC = {"target": {"column": "y", "type": "binary"}, "steps": [{"kind": "target", "columns": ["key"]}]}


def write_partition(path: Path, partition: int, categories: int, rows: int) -> None:
    """Keys of 16 bytes. The partitions go round the categories, so each has as many as it can."""
    rng = np.random.default_rng(partition)
    keys = pa.array(10**15 + (partition * rows + rng.permutation(rows)) % categories).cast(pa.string())
    table = pa.table({"key": keys, "y": rng.integers(0, 2, rows), "__fitstore_row_hash": rng.integers(0, 2**63, rows)})
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=10_000)


def measure(categories: int, rows: int) -> dict[str, float]:
    """The largest of each file and the peak memory of each command, in megabytes."""
    sizes: dict[str, float] = {}

    def note(name: str, megabytes: float) -> None:
        sizes[name] = max(sizes.get(name, 0), megabytes)

    def worker(command: str, *arguments: object, source: object = "/dev/null", sink: object = "/dev/null") -> None:
        redirect = ["sh", "-c", 'exec <"$1" >"$2"; shift 2; exec "$@"', "sh", str(source), str(sink)]
        limits = ["env", "RAYON_NUM_THREADS=1", "FITSTORE_MEMORY=16GiB"]
        note(f"memory of {command}", run([*redirect, *limits, *fitstore("worker", command, *arguments)])[1])

    with scratch() as directory:
        job = directory / "job"
        export = directory / "export"
        merged = directory / "merged"
        inputs, partials = ([directory / f"{name}-{at}" for at in range(PARTITIONS)] for name in ("rows", "partial"))
        for partition, path in enumerate(inputs):
            write_partition(path, partition, categories, rows)
        worker("begin", spec_file(directory, SPEC), job)
        while not export.exists():
            sizes["rounds"] = number = sizes.get("rounds", 0) + 1
            for partition, path in enumerate(inputs):
                worker("summarise", job, partition, source=path, sink=partials[partition])
            worker("merge", job, *partials, sink=merged)
            worker("advance", job, merged, "--export", export, "--pipeline", "sizes", "--lineage", "{}")
            for name, path in [("partial", partials[0]), ("merged partial", merged), ("job", job)]:
                note(f"{name} of round {number}", path.stat().st_size / 1e6)
        note("export", export.stat().st_size / 1e6)
        worker("train", job, source=inputs[0])
        worker("transform", export, source=inputs[0])
    return sizes


if __name__ == "__main__":
    given = [int(count) for count in sys.argv[1:]]
    for categories, rows in [given] if given else SIZES:
        print(f"{categories:,} categories, {rows:,} rows a partition")
        for name, size in measure(categories, rows).items():
            print(f"  {name}: {size:.1f}", flush=True)
