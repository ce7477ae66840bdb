"""Seeded tables of awkward columns, and every way for one to reach a fit or a transform."""

import csv
import io
import json
import os
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from support import run, step

import fitstore

ROWS = 60


@dataclass
class Column:
    """A few distinct values: as a person writes them in a file, and as a program holds them."""

    texts: list[str]
    values: pa.Array


def padded(rng):
    codes = [f"{code:05d}" for code in rng.sample(range(1, 20_000), 6)] + rng.choice([[], [""], ["NA"]])
    return Column(codes, pa.array([code or None for code in codes]))


def truths(rng):
    words = rng.choice([["False", "True"], ["no", "yes"], ["N", "Y"], ["f", "t"], ["0", "1"], ["FALSE", "TRUE"]])
    blank = rng.choice([0, 1])
    return Column(words + [""] * blank, pa.array([False, True] + [None] * blank))


def dates(rng):
    days = [date(1999, 1, 1) + timedelta(day) for day in rng.sample(range(12_000), 5)] + [date(9999, 12, 31)]
    if rng.random() < 0.5:
        return Column([day.isoformat() for day in days], pa.array(days))
    midnights = [datetime(day.year, day.month, day.day) for day in days]
    return Column([rng.choice([str, datetime.isoformat])(time) for time in midnights], pa.array(midnights))


def zoned(rng):
    """Hours on both sides of the night when the clocks go back."""
    zone = rng.choice(["America/New_York", "Asia/Kolkata", "UTC"])
    instants = [datetime(2026, 11, 1, hour, tzinfo=UTC) for hour in rng.sample(range(3, 10), 5)]
    texts = [instant.astimezone(ZoneInfo(zone)).isoformat(rng.choice("T ")) for instant in instants]
    return Column(texts, pa.array(instants, pa.timestamp("us", zone)))


def narrow(rng):
    texts = [f"{whole}.{rng.randrange(1, 10)}" for whole in rng.sample(range(-500, 500), 6)]
    return Column([*texts, "-999.9"], pa.array([*map(float, texts), -999.9], pa.float32()))


def countries(rng):
    """One of them is spelled as a missing value, and no cell is really missing."""
    texts = ["DE", "KR", "US", rng.choice(["NA", "None", "NULL", "n/a"])]
    return Column(texts, pa.array(texts))


def prices(rng):
    """Some end in 0, which as served text is left alone."""
    texts = [
        f"{whole}.{cents}" for whole, cents in zip(rng.sample(range(99), 4), ["50", "25", "10", "99"], strict=True)
    ]
    return Column(texts, pa.array(map(float, texts)))


def twins(rng):
    """Two codes that differ only in their zeros, so that a reader of numbers merges them."""
    code = rng.randrange(1, 99)
    texts = [f"0{code}", f"00{code}", "100"]
    return Column(texts, pa.array(texts))


AWKWARD = [padded, truths, dates, zoned, narrow, countries, prices]


class Table:
    """The same rows as CSV, xlsx and Parquet files, with a spec and the features that it must give."""

    def __init__(self, seed, directory, kinds=AWKWARD):
        rng = random.Random(seed)
        self.names = [kind.__name__ for kind in kinds]
        columns = [kind(rng) for kind in kinds]
        picks = [rng.sample([row % len(column.texts) for row in range(ROWS)], ROWS) for column in columns]
        y = [rng.randrange(1000) for _ in range(ROWS)]
        written = {
            name: [column.texts[pick] for pick in picked]
            for name, column, picked in zip(self.names, columns, picks, strict=True)
        }
        self.written = pd.DataFrame({**written, "y": y, "row": range(ROWS)})
        typed = [column.values.take(picked) for column, picked in zip(columns, picks, strict=True)]
        self.typed = pa.table([*typed, y, range(ROWS)], names=list(self.written))

        self.spec = {
            "missing": ["-999.9"],
            "target": {"column": "y", "type": "continuous"},
            "steps": [step("target", *self.names, scheme="plain", smoothing=0, prior=-1)],
        }
        self.expected = pd.DataFrame({name: self.written.groupby(name).y.transform("mean") for name in self.names})

        self.csv, self.xlsx, self.parquet, self.spec_file = (
            Path(directory, f"rows{seed}.{suffix}") for suffix in ("csv", "xlsx", "parquet", "json")
        )
        self.written.to_csv(self.csv, index=False, quoting=csv.QUOTE_MINIMAL)
        pq.write_table(self.typed, self.parquet)
        self._write_workbook()
        self.spec_file.write_text(json.dumps(self.spec))

    def _write_workbook(self):
        """A spreadsheet has no zones, so those times are text."""
        book = openpyxl.Workbook()
        book.active.append(self.typed.column_names)
        for row in self.typed.to_pylist():
            book.active.append([cell.isoformat() if getattr(cell, "tzinfo", None) else cell for cell in row.values()])
        book.save(self.xlsx)

    def check(self, features, route):
        """`features` are right, but for text that the rules leave alone. That is unseen, and gets the prior."""
        features = pd.DataFrame(features.to_dict(as_series=False) if isinstance(features, pl.DataFrame) else features)
        for name in self.names:
            is_right = np.isclose(features[name], self.expected[name], rtol=1e-12)
            if name == "prices" and route[1] == "CSV":
                is_right |= self.written[name].str.endswith("0") & (features[name] == -1)
            assert is_right.all(), f"{route}: {name} {self.written[name][~is_right].unique().tolist()}"


@dataclass
class File:
    """A file that the command reads."""

    suffix: str

    def fit(self, client, name, table):
        self._command(client, "fit", name, getattr(table, self.suffix), "--spec", table.spec_file)

    def transform(self, client, reference, table):
        features = self._command(client, "transform", reference, getattr(table, self.suffix))
        return pd.read_csv(io.StringIO(features))

    def _command(self, client, *arguments):
        try:
            return run(os.environ["FITSTORE_BINARY"], *arguments, "--server", client._endpoint.address)
        except AssertionError as failure:
            raise fitstore.InvalidInputError(str(failure), "INVALID_VALUE") from None


@dataclass
class Frame:
    """What a reader gives, sent through the client."""

    read: object

    def fit(self, client, name, table):
        client.fit(name, self.read(table), table.spec)

    def transform(self, client, reference, table):
        return client.transform(reference, self.read(table)).features


class OneAtATime(Frame):
    def transform(self, client, reference, table):
        return [client.transform(reference, row).features for row in self.read(table)]


def through_json(rows):
    return json.loads(json.dumps(rows, default=lambda time: time.isoformat()))


ROUTES = {
    "CSV": File("csv"),
    "xlsx": File("xlsx"),
    "Parquet": File("parquet"),
    "pandas CSV": Frame(lambda table: pd.read_csv(table.csv)),
    "pandas xlsx": Frame(lambda table: pd.read_excel(table.xlsx)),
    "pandas Parquet": Frame(lambda table: pd.read_parquet(table.parquet)),
    "polars CSV": Frame(lambda table: pl.read_csv(table.csv)),
    "polars Parquet": Frame(lambda table: pl.read_parquet(table.parquet)),
    "dicts": Frame(lambda table: table.typed.to_pylist()),
    "pandas' dicts": OneAtATime(lambda table: pd.read_csv(table.csv).to_dict("records")),
    "JSON": Frame(lambda table: through_json(table.typed.to_pylist())),
}
