"""The command on files as other programs write them."""

import io
import json
import os
import subprocess
import uuid
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import mean_of_y, step


@pytest.fixture
def command(tmp_path, address, name):
    """Fits a spec to a file in `tmp_path`, through the server. It gives the training features as text, or the error."""

    def fit(file, spec, *options):
        (tmp_path / "spec.json").write_text(json.dumps(spec))
        line = [os.environ["FITSTORE_BINARY"], "fit", name, file, "--spec", "spec.json", "--server", address]
        done = subprocess.run([*line, "-o", "-", *options], cwd=tmp_path, capture_output=True, encoding="utf-8")
        if done.returncode:
            return done.stderr
        return pd.read_csv(io.StringIO(done.stdout), dtype=str, keep_default_na=False).to_dict("list")

    return fit


def expanding(**options):
    return mean_of_y("k", scheme="expanding", order={"column": "t"}, **options)


@pytest.mark.parametrize("last", [datetime(2999, 12, 31), datetime(9999, 12, 31, 23, 59, 59)])
@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_times_keep_their_year(command, tmp_path, last, store_schema):
    times = [datetime(2024, 1, 1), datetime(2025, 1, 1), last]
    rows = pa.table({"k": ["a"] * 3, "t": times, "y": [0, 0, 100]})
    pq.write_table(rows, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert command("t.parquet", expanding(), "--keep", "t") == {
        "t": [moment.isoformat() for moment in times],
        "k": ["", "0.0", "0.0"],
    }


def test_int96_times_keep_their_nanoseconds(command, tmp_path):
    rows = pa.table({"k": ["a"] * 2, "t": pa.array([-1, -2], pa.timestamp("ns")), "y": [1, 5]})
    pq.write_table(rows, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    assert command("t.parquet", expanding()) == {"k": ["5.0", ""]}


@pytest.mark.parametrize(("writer", "hour"), [({"org.apache.spark.version": "4.0.0"}, "21.0"), ({}, "12.0")])
def test_int96_times_are_instants_if_spark_wrote_them(command, tmp_path, writer, hour):
    rows = pa.table({"t": [datetime(2026, 3, 1, 12)]})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pq.ParquetWriter(tmp_path / "t.parquet", rows.schema, **options) as file:
        file.write(rows)
        file.add_key_value_metadata(writer)
    spec = {"steps": [step("date", "t", parts=["hour"], zone="Asia/Seoul")]}
    assert command("t.parquet", spec) == {"t_hour": [hour]}


def test_a_page_with_a_wrong_checksum_is_refused(command, tmp_path):
    path = tmp_path / "t.parquet"
    rows = pa.table({"k": ["a"], "y": [0x01020304]})
    pq.write_table(rows, path, write_page_checksum=True, compression="none", write_statistics=False)
    assert command(path, mean_of_y("k")) == {"k": ["16909060.0"]}
    path.write_bytes(path.read_bytes().replace(b"\4\3\2\1", b"\5\3\2\1"))
    assert "checksum" in command(path, mean_of_y("k"))


@pytest.mark.parametrize(
    ("write", "file"), [("write_parquet", "t.parquet"), ("write_ipc", "t.arrow"), ("write_ipc_stream", "t.arrows")]
)
def test_polars_128_bit_integers_are_their_digits(command, tmp_path, write, file):
    signed = [-(2**127), 2**100, 2**100 + 1, None]
    unsigned = [2**128 - 1, 0, 7, 2**64]
    frame = pl.DataFrame(
        {
            "k": pl.Series(signed, dtype=pl.Int128),
            "unread": pl.Series([[1]] * 4, dtype=pl.List(pl.Int128)),
            "u": pl.Series(unsigned, dtype=pl.UInt128),
            "y": pl.Series([1, 5, 12, 20], dtype=pl.Int128),
        }
    )
    getattr(frame, write)(tmp_path / file)
    spec = mean_of_y("k", suffix="_y")
    assert command(file, spec, "--keep", "k,u") == {
        "k": [str(value or "") for value in signed],
        "u": [str(value) for value in unsigned],
        "k_y": ["1.0", "5.0", "12.0", "20.0"],
    }


IDS = [uuid.UUID(int=2**127 + 1), uuid.UUID(bytes=b"0123456789abcdef")]


@pytest.mark.parametrize(
    ("column", "spelled", "files"),
    [
        (pa.array([key.bytes for key in IDS], pa.uuid()), [str(key) for key in IDS], ["t.parquet", "t.arrow"]),
        (pa.array([b"SE", b"\0\xff"], pa.binary(2)), ["SE", "00ff"], ["t.parquet", "t.arrow"]),
        (pa.RunEndEncodedArray.from_arrays([1, 2], ["a", "b"]), ["a", "b"], ["t.arrow"]),
        (pa.array(pd.period_range("2026-01", periods=2, freq="M").array), ["2026-01", "2026-02"], ["t.parquet"]),
    ],
)
def test_other_types_are_the_categories_of_their_text(command, client, name, tmp_path, column, spelled, files):
    rows = pa.table({"k": column, "y": [1, 5]})
    for file in files:
        if file == "t.parquet":
            pq.write_table(rows, tmp_path / file, store_schema=column.type != pa.uuid())
        else:
            with pa.ipc.new_file(tmp_path / file, rows.schema) as writer:
                writer.write(rows)
        assert command(file, mean_of_y("k", suffix="_y"), "--keep", "k") == {"k": spelled, "k_y": ["1.0", "5.0"]}
        assert client.transform(f"{name}@latest", {"k": spelled}).features == {"k_y": [1, 5]}


@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
def test_a_workbook_of_openpyxl(command, tmp_path, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    cells = [date(2026, 3, 1), datetime(2026, 3, 1, 8, 30), time(8, 30), "007", 7, 2.5, True, "#N/A"]
    for row in [["Sales of 2026"], [], ["k", "x"], *([cell, 1] for cell in cells), ["Total", 8]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert command("t.xlsx", {"steps": [step("passthrough", "x")]}, "--keep", "k") == {
        "k": ["2026-03-01", "2026-03-01T08:30:00", "08:30:00", "007", "7", "2.5", "TRUE", "#N/A"],
        "x": ["1.0"] * 8,
    }
