"""One value gives one feature, however it travels."""

import io
import json
import os
import warnings
from datetime import date

import numpy as np
import pandas as pd
import pytest
from routes import ROUTES, Table, twins
from support import bits, mean_of_y, run, shared_file, step

import fitstore
from fitstore.sklearn import FitstoreTransformer

REAL_FILES = {
    "amazon_train.csv": "ACTION",
    "bank.csv": "y",
    "bike_hour.csv": "cnt",
    "employee_salaries.csv": "current_annual_salary",
    "seoul_apt_sales_202307_cp949.csv": "거래금액(만원)",
    "telco_churn.csv": "Churn",
    "titanic_folds.csv": None,
    "titanic_test.csv": None,
    "titanic_train.csv": "Survived",
    "videogame_sales.csv": "Global_Sales",
}


def command(address, *arguments):
    return run(os.environ["FITSTORE_BINARY"], *arguments, "--server", address)


def served_by_command(address, reference, *data):
    return pd.read_csv(io.StringIO(command(address, "transform", reference, *data)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FITSTORE_SEEDS", 4))))
def test_whichever_route_trains_and_whichever_serves_the_features_are_the_same(client, name, tmp_path, seed):
    table = Table(seed, tmp_path)
    for place, (training, trainer) in enumerate(ROUTES.items()):
        trainer.fit(client, f"{name}{place}", table)
        for serving, server in ROUTES.items():
            table.check(server.transform(client, f"{name}{place}@1", table), (training, serving))


def test_codes_that_a_reader_merges_are_refused_by_name(client, name, tmp_path):
    table = Table(0, tmp_path, [twins])
    ROUTES["CSV"].fit(client, name, table)
    refused = []
    for serving, server in ROUTES.items():
        try:
            table.check(server.transform(client, f"{name}@1", table), ("CSV", serving))
        except fitstore.InvalidInputError as error:
            assert error.column == "twins"
            assert all(f'"{code}"' in str(error) for code in set(table.written.twins) - {"100"})
            refused.append(serving)
    assert refused == ["pandas CSV", "pandas xlsx", "polars CSV", "pandas' dicts"]


@pytest.mark.parametrize("file", REAL_FILES)
def test_a_real_file_gives_the_commands_features_from_pandas(address, client, name, tmp_path, file):
    path = shared_file(file)
    # pandas cannot split or decode these two by default, and guesses the rest as it does for the others.
    encoding = "cp949" if "cp949" in file else "utf-8"
    frame = pd.read_csv(path, sep=";" if file == "bank.csv" else ",", encoding=encoding)
    data = [path, "--encoding", encoding]
    specs = [json.dumps({"steps": [step("frequency", *frame, suffix="_share"), step("ordinal", *frame)]})]
    if target := REAL_FILES[file]:
        specs.append(command(address, "init", *data, "--target", target))
    for version, spec in enumerate(specs, 1):
        (tmp_path / "spec").write_text(spec, encoding="utf-8")
        command(address, "fit", name, *data, "--spec", tmp_path / "spec")
        served = client.transform(f"{name}@{version}", frame)
        assert served.unseen == {}
        np.testing.assert_array_equal(served.features, served_by_command(address, f"{name}@{version}", *data))


def test_padded_codes_are_counted_and_explained(address, client, name, tmp_path):
    (tmp_path / "rows.csv").write_text("k,y\n02101,1\n00901,5\n10001,12\n")
    (tmp_path / "spec").write_text(json.dumps(mean_of_y("k")))
    command(address, "fit", name, tmp_path / "rows.csv", "--spec", tmp_path / "spec")
    frame = pd.read_csv(tmp_path / "rows.csv")
    served = client.transform(f"{name}@1", frame)
    assert (served.features.k.tolist(), served.respelled, served.unseen) == ([1, 5, 12], {"k": 2}, {})
    assert client.transform(f"{name}@1", pd.concat([frame] * 200_000)).respelled == {"k": 400_000}

    frame.to_csv(tmp_path / "read.csv", index=False)
    arguments = [f"{name}@1", tmp_path / "read.csv"]
    assert "respelled=2101" in command(address, "explain", *arguments, "--row", 1)
    summary = command(address, "transform", *arguments, "-o", tmp_path / "out.csv", "--json")
    assert json.loads(summary)["respelled"] == {"k": 2}


def test_float32_truths_and_midnights_are_served_in_any_form(client, name):
    midnights = pd.to_datetime(["2026-03-01", "2026-03-02"])
    narrow = np.float32([1.1, 2.2])
    cases = [
        (narrow, pd.DataFrame({"k": narrow}).to_dict("list")["k"]),
        ([0, 1], [False, True]),
        ([False, True], [0, 1]),
        (midnights, [date(2026, 3, 1), date(2026, 3, 2)]),
        (midnights, ["2026-03-01", "2026-03-02"]),
        (midnights, ["2026-03-01 00:00:00", "2026-03-02 00:00:00"]),
    ]
    for training, served in cases:
        fit = client.fit(name, pd.DataFrame({"k": training, "y": [1, 5]}), mean_of_y("k"))
        assert client.transform(fit.reference, {"k": served}).features == {"k": [1, 5]}


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-JAN", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms", "us", "ns"]
)
def test_a_period_is_the_same_in_its_frame_and_in_its_parquet_file(address, client, name, tmp_path, frequency):
    periods = pd.PeriodIndex(
        [pd.Period(time, frequency) for time in ("1969-02-27 04:05:06.007", "2026-11-30 23:59:59")] + [None]
    )
    frame = pd.DataFrame({"k": periods, "y": [1, 5, 12]})
    frame.to_parquet(tmp_path / "rows.parquet")
    fit = client.fit(name, frame, mean_of_y("k"))
    assert served_by_command(address, fit.reference, tmp_path / "rows.parquet").k.tolist() == [1, 5, 12]
    (tmp_path / "spec").write_text(json.dumps(mean_of_y("k")))
    assert fit.digest in command(address, "fit", name, tmp_path / "rows.parquet", "--spec", tmp_path / "spec", "--json")


def test_a_transformer_warns_of_far_more_unseen_rows_than_training_had(client, name):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"user": rng.zipf(1.1, 4000), "city": rng.choice(["Oslo", "Lima"], 4000)})
    transformer = FitstoreTransformer(name, {"steps": [step("frequency", "user", "city")]}, client).fit(rows[:2000])
    later = rows[2000:]
    assert client.transform(transformer.reference_, later).unseen["user"] > 500
    with warnings.catch_warnings(action="error"):
        expected = transformer.transform(later)
    with pytest.warns(fitstore.UnseenWarning, match='"city": 2000 of 2000 rows') as caught:
        shouted = transformer.transform(later.assign(city=later.city.str.upper()))
    assert [(warning.message.column, warning.filename) for warning in caught] == [("city", __file__)]
    assert bits(shouted[:, :1]) == bits(expected[:, :1])


def test_a_fit_warns_of_options_that_leave_a_column_constant(client, name):
    with pytest.warns(UserWarning, match='column "a": it varies') as caught:
        fit = client.fit(name, {"a": [5, 9]}, {"steps": [step("clip", "a", range=[0, 1])]})
    assert (caught[0].filename, len(fit.details.warnings)) == (__file__, 1)
