"""Rows in every form give the same features, and get them back in that form."""

import enum
import math
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import CHURN_FEATURES, CHURN_SPEC, bits, churn, mean_of_y, step

import fitstore

FORMS = {
    "pandas": lambda frame: frame,
    "pandas of objects": lambda frame: frame.astype(object),
    "pandas nullable": lambda frame: frame.convert_dtypes(),
    "pandas on arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "pandas categorical": lambda frame: frame.astype("category"),
    "polars": pl.from_pandas,
    "polars categorical": lambda frame: pl.from_pandas(frame).cast({pl.String: pl.Categorical}),
    "table": pa.Table.from_pandas,
    "record batch": pa.RecordBatch.from_pandas,
    "records with NaN": lambda frame: frame.to_dict("records"),
    "records with None": lambda frame: pa.Table.from_pandas(frame).to_pylist(),
    "lists": lambda frame: frame.to_dict("list"),
    "arrays": lambda frame: {name: column.to_numpy() for name, column in frame.items()},
    "series": lambda frame: dict(frame.items()),
}


@pytest.mark.parametrize("rows", [0, 1, 5, 300])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_transformed_alike(client, form, rows):
    frame = churn().head(rows)
    given = FORMS[form](frame)
    out = client.transform("churn@prod", given)
    assert type(out.features) is type(given)
    assert out.names == CHURN_FEATURES
    assert bits(out.features) == bits(client.transform("churn@prod", churn()).features)[:rows]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_fitted_alike(client, form):
    expected = client.fit_transform("churn", churn(), CHURN_SPEC)
    given = FORMS[form](churn())
    fit = client.fit_transform("churn", given, CHURN_SPEC)
    assert (fit.digest, fit.version, fit.created) == (expected.digest, 1, False)
    assert type(fit.features) is type(given)
    assert bits(fit.features) == bits(expected.features)


def test_one_dict_is_one_row(client):
    expected = client.transform("churn@prod", churn("new")).features
    for place, row in enumerate(churn("new").to_dict("records")):
        assert client.transform("churn@prod", row).features == expected.iloc[place].to_dict()
        with_numpy = {**row, "months": np.int16(row["months"]), "tags": ["a", "b"], 7: object()}
        assert client.transform("churn@prod", with_numpy).features == expected.iloc[place].to_dict()


def test_pandas_rows_pair_by_position_and_keep_their_index(client, name):
    train = pd.DataFrame({"k": ["p", "q", "p"], "y": [2.0, 10.0, 4.0]}, index=[70, 12, 41])
    fit = client.fit_transform(name, train, mean_of_y("k"))
    pd.testing.assert_frame_equal(fit.features, pd.DataFrame({"k": [3.0, 10.0, 3.0]}, index=[70, 12, 41]))

    served = train.set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 0)], names=["k", "n"]))
    features = client.transform(fit.reference, served).features
    pd.testing.assert_frame_equal(features, fit.features.set_axis(served.index))
    features.iloc[0, 0] = -1.0
    assert features["k"].tolist() == [-1.0, 10.0, 3.0]


@pytest.mark.parametrize("rows", [3, 100])
def test_columns_of_unequal_length_are_refused(client, name, rows):
    fit = client.fit(name, {"a": [1, 2], "b": [3, 4]}, {"steps": [step("minmax", "a", "b")]})
    with pytest.raises(fitstore.InvalidInputError, match=f'column "b": it has 2 rows, and "a" has {rows}'):
        client.transform(fit.reference, {"a": [1] * rows, "b": [1, 2]})


def test_null_is_not_zero(client, name):
    fit = client.fit(name, {"x": [10, 30]}, {"steps": [step("impute", "x")]})
    assert client.transform(fit.reference, {"x": [None, 0]}).features == {"x": [20, 0]}
    assert client.transform(fit.reference, [{"x": 0}, {"other": 1}]).features == [{"x": 0}, {"x": 20}]
    for missing in (None, math.nan, pd.NA, pd.NaT, np.float32("nan"), "", "NA"):
        assert client.transform(fit.reference, {"x": missing}).features == {"x": 20}
    masked = np.ma.array([5.0, 0.0], mask=[True, False])
    assert client.transform(fit.reference, {"x": masked}).features["x"].tolist() == [20, 0]


class Plan(enum.StrEnum):
    BASIC = "basic"


CELLS = [
    *(7, 2**53 + 1, 2**53, 2**63 + 1, 2**70, -(2**63), True, False, 1, 0, "007", "서울", b"bytes", Plan.BASIC),
    *(0.5, 1e-4, 2.5e-5, 1e-5, 9.9e-6, 1.5e-7, 1e15, np.float32(0.1), np.uint64(2**64 - 1), np.str_("text")),
    *(Decimal("3.10"), date(2024, 2, 29), uuid.UUID(int=5), None),
]


def test_a_value_means_the_same_alone_and_among_other_types(client, name):
    labels = [float(place) for place in range(len(CELLS))]
    fit = client.fit(name, {"k": CELLS, "y": labels}, mean_of_y("k", unseen="error"))
    assert [client.transform(fit.reference, {"k": cell}).features["k"] for cell in CELLS] == labels
    for first in CELLS:
        for rows in ({"k": [first, 0.5]}, {"k": [first, 7]}, pd.DataFrame({"k": [first, 7, pd.NA]}, dtype=object)):
            alone = [client.transform(fit.reference, {"k": cell}).features["k"] for cell in rows["k"]]
            assert list(client.transform(fit.reference, rows).features["k"]) == alone
    assert client.transform(fit.reference, {"k": [7, 7.0, "7", "7.0"]}).features == {"k": [0, 0, 0, 0]}


def test_times_and_extreme_numbers_mean_the_same_alone_and_among_text(client, name):
    seoul = timezone(timedelta(hours=9))
    cells = [datetime(2024, 2, 29, 9, 0, 0, 500_000, seoul), time(8, 30), timedelta(days=2), np.float32(2e-13)]
    for cell in cells:
        fit = client.fit(name, {"k": [cell, "other"], "y": [1, 2]}, mean_of_y("k", unseen="error"))
        assert client.transform(fit.reference, {"k": cell}).features == {"k": 1}
    for keys in ([np.float32(2e13)], [np.float32(2e13), "other"]):
        with pytest.raises(fitstore.InvalidInputError, match=r"beyond 2\^24"):
            client.transform(fit.reference, {"k": keys})
    fit = client.fit(name, {"x": [0, 1]}, {"steps": [step("passthrough", "x")]})
    mixed = [1e300, "2.5", True, Decimal("0.10"), 2**70]
    assert client.transform(fit.reference, {"x": mixed}).features == {"x": [1e300, 2.5, 1, 0.1, 2.0**70]}


def test_a_long_column_of_mixed_types_is_cut_into_batches(client, name):
    rows = {"k": ["a", 7, 7.0, None, "7"] * 200_000}
    fit = client.fit_transform(name, rows, {"steps": [step("ordinal", "k")]})
    expected = client.transform(fit.reference, {"k": ["a", "7", "7", None, "7"]}).features["k"]
    assert bits(fit.features) == bits({"k": expected * 200_000})
    assert bits(client.transform(fit.reference, rows).features) == bits(fit.features)


def test_values_that_arrow_would_disguise_go_as_their_text(client, name):
    fit = client.fit(name, {"k": ["2024-01", "(0, 5]", str(2**70)], "y": [1, 2, 3]}, mean_of_y("k", unseen="error"))
    for frame, label in [
        (pd.DataFrame({"k": pd.period_range("2024-01", periods=1, freq="M")}), 1),
        (pd.DataFrame({"k": pd.cut([3], [0, 5])}), 2),
        (pl.DataFrame({"k": pl.Series([2**70], dtype=pl.Int128)}), 3),
        (pl.DataFrame({"k": pl.Series([2**70], dtype=pl.Object)}), 3),
    ]:
        assert list(client.transform(fit.reference, frame).features["k"]) == [label]


def test_sparse_and_big_endian_numbers_are_read(client, name):
    fit = client.fit(name, {"x": [0, 8]}, {"steps": [step("minmax", "x")]})
    for column in (pd.arrays.SparseArray([0, 2], fill_value=0), np.array([0, 2], ">f8"), np.array([0, 2], "f2")):
        assert client.transform(fit.reference, pd.DataFrame({"x": column})).features["x"].tolist() == [0, 0.25]


def test_a_column_of_strange_objects_is_an_error_only_if_it_is_read(client):
    rows = churn("new").head(2)
    strange = {"notes": [{"a": 1}, object()], "z": [1j, 2j], "broken": pd.Series(["\ud800", "x"], dtype=object)}
    expected = client.transform("churn@prod", rows).features
    assert client.transform("churn@prod", rows.assign(**strange)).features.equals(expected)
    with pytest.raises(fitstore.InvalidInputError, match=r'column "city".*Python dict'):
        client.transform("churn@prod", rows.assign(city=[{"a": 1}, {"b": 2}]))


def test_a_repeated_column_name_is_refused(client):
    rows = churn("new")
    with pytest.raises(fitstore.InvalidInputError, match="matches several"):
        client.transform("churn@prod", pd.concat([rows, rows[["age"]]], axis=1))


@pytest.mark.parametrize("rows", ["new.csv", np.zeros((2, 2)), [[1, 2]], pd.Series({"age": 1}), None])
def test_rows_without_column_names_are_refused(client, rows):
    with pytest.raises(TypeError, match="rows must be"):
        client.transform("churn@prod", rows)
    with pytest.raises(TypeError, match="rows must be"):
        client.fit("churn", rows, CHURN_SPEC)
