"""Data of any size goes through, and a stream that breaks stores nothing."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import CHURN_SPEC, bits, churn, step

import fitstore

PASS = {"steps": [step("passthrough", "x")]}


@pytest.mark.parametrize("rows", [600_000, 9_000_000])
def test_more_numbers_than_one_message_holds(client, name, rows):
    table = pa.table({"x": np.arange(rows, dtype=np.float64)})
    fit = client.fit_transform(name, table.slice(0, 600_000), PASS)
    assert fit.features["x"].equals(table["x"].slice(0, 600_000))
    out = client.transform(fit.reference, table)
    assert out.features["x"].equals(table["x"])
    assert sum(record.rows for record in client.audit(request_id=out.receipt.request_id)) == rows


@pytest.mark.parametrize("rows", [6_000, 100_000])
def test_rows_that_expand_past_one_message(client, name, rows):
    fit = client.fit(name, {"k": list(range(100))}, {"steps": [step("onehot", "k")]})
    keys = np.arange(rows) % 101
    out = client.transform(fit.reference, pd.DataFrame({"k": keys}))
    assert np.array_equal(out.features.to_numpy(), np.eye(101)[keys, :100])
    assert out.unseen == {"k": rows // 101}
    assert sum(record.rows for record in client.audit(request_id=out.receipt.request_id)) == rows


def test_heavy_rows_among_light_ones(client, name):
    fit = client.fit(name, {"x": [1.0]}, PASS)
    table = pa.table({"x": np.arange(50_000.0), "notes": ["n" * (1 << 20)] * 70 + [""] * 49_930})
    assert client.transform(fit.reference, table).features["x"].equals(table["x"])


@pytest.mark.parametrize("kind", [pa.dictionary(pa.int32(), pa.string()), pa.string_view()], ids=str)
def test_columns_whose_slices_share_all_their_text(client, name, kind):
    keys = pa.array([f"{place:04000}" for place in range(17_000)])
    fit = client.fit(name, pa.table({"k": keys[:2]}), {"steps": [step("ordinal", "k")]})
    out = client.transform(fit.reference, pa.table({"k": keys.cast(kind)}))
    assert out.features["k"].to_pylist() == [0, 1] + [-1] * 16_998


def test_an_error_deep_in_a_stream_names_its_row(client, name):
    values = np.zeros(2_000_000)
    values[700_000] = np.inf
    fit = client.fit(name, {"x": [1.0]}, PASS)
    for call in (lambda rows: client.transform(fit.reference, rows), lambda rows: client.fit(name, rows, PASS)):
        with pytest.raises(fitstore.InvalidInputError) as caught:
            call({"x": values})
        assert (caught.value.column, caught.value.row) == ("x", 700_001)


def test_a_fit_reads_frames_one_at_a_time(client):
    train = churn()
    digest = client.get_version("churn@1").digest
    chunks = [train[start : start + 300] for start in range(0, len(train), 300)]
    for data in (chunks, iter(chunks), pa.Table.from_pandas(train).to_reader(max_chunksize=77)):
        assert client.fit("churn", data, CHURN_SPEC).digest == digest


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_source_that_fails_stores_nothing(tmp_path, failure):
    def frames():
        yield from [churn()] * 20
        raise failure("the source broke")

    with fitstore.local(tmp_path) as client:
        reference = client.fit("whole", churn(), CHURN_SPEC).reference
        with pytest.raises(failure, match="the source broke"):
            client.fit("broken", frames(), CHURN_SPEC)
        with pytest.raises(failure, match="the source broke"):
            client.observe(reference, frames(), "test")
    # The first server has finished all its work by now.
    with fitstore.local(tmp_path) as client:
        assert [pipeline.name for pipeline in client.list_pipelines()] == ["whole"]
        assert not client.get_version(reference).splits


def test_a_refused_fit_stops_reading_an_endless_source(client, name):
    with pytest.raises(fitstore.InvalidInputError, match="no such column"):
        client.fit(name, iter(lambda: {"other": np.zeros(100_000)}, None), PASS)


def test_a_stream_keeps_its_version_while_the_alias_moves(client, name):
    first, second = (client.fit(name, {"x": [0, top]}, {"steps": [step("minmax", "x")]}) for top in (10, 100))
    client.set_alias(name, "prod", first.version)

    def frames():
        yield {"x": 5}
        client.set_alias(name, "prod", second.version)
        yield []
        yield pd.DataFrame({"x": [1, 2]})

    one, none, two = client.transform_stream(f"{name}@prod", frames())
    assert (one.features, none.features, bits(two.features)) == ({"x": 0.5}, [], bits({"x": [0.1, 0.2]}))
    assert one.receipt == two.receipt
    assert client.transform(f"{name}@prod", {"x": 5}).features == {"x": 0.05}
    assert list(client.transform_stream(f"{name}@prod", [])) == []
