"""The asyncio client gives what the blocking one does."""

import asyncio

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import bits, churn, step

import fitstore


def on(address, use):
    async def main():
        async with fitstore.aio.connect(address) as client:
            return await use(client)

    return asyncio.run(main())


def test_concurrent_transforms_of_every_form(client, address):
    frame = churn()
    inputs = [frame, pl.from_pandas(frame), [], *frame.head(20).to_dict("records")]
    served = on(address, lambda aio: asyncio.gather(*(aio.transform("churn@prod", rows) for rows in inputs)))
    for rows, out in zip(inputs, served, strict=True):
        assert type(out.features) is type(rows)
        assert bits(out.features) == bits(client.transform("churn@prod", rows).features)


@pytest.mark.parametrize(("rows", "width"), [(600_000, 2), (100_000, 100)])
def test_more_than_one_message_in_or_out(client, address, name, rows, width):
    fit = client.fit(name, {"k": list(range(width))}, {"steps": [step("onehot", "k")]})
    keys = np.arange(rows) % width
    out = on(address, lambda aio: aio.transform(fit.reference, pd.DataFrame({"k": keys}), request_id=name))
    assert np.array_equal(out.features.to_numpy(), np.eye(width)[keys])
    assert sum(record.rows for record in client.audit(request_id=name)) == rows


@pytest.mark.parametrize(("no_traffic", "counted"), [(False, 13), (True, 1)])
def test_a_backtest_is_journalled_and_is_no_traffic(client, address, name, no_traffic, counted):
    rows = {"k": ["a", "b", "a"]}
    reference = client.fit(name, rows, {"steps": [step("onehot", "k")]}).reference
    client.transform(reference, {"k": "a"})

    async def backtest(aio):
        await aio.transform(reference, rows, no_traffic=no_traffic)
        return [out async for out in aio.transform_stream(reference, [rows], no_traffic=no_traffic)]

    on(address, backtest)
    client.transform(reference, rows, no_traffic=no_traffic)
    list(client.transform_stream(reference, [rows], no_traffic=no_traffic))
    assert sum(record.rows for record in client.audit(pipeline=name)) == 13
    assert client.drift(reference, "traffic").rows == counted


def test_a_stream_has_one_receipt(client, address):
    rows = churn("new").to_dict("records")

    async def frames():
        for row in rows:
            yield row

    for source in (frames(), rows):

        async def use(aio, source=source):
            return [out async for out in aio.transform_stream("churn@prod", source)]

        served = on(address, use)
        assert [out.features for out in served] == client.transform("churn@prod", rows).features
        assert len({out.receipt for out in served}) == 1


@pytest.mark.parametrize("rows", [1, 2_000_000])
def test_errors_keep_their_reason(address, tmp_path, rows):
    def use(aio):
        return aio.transform("churn@prod", {"x": np.zeros(rows)})

    with pytest.raises(fitstore.InvalidInputError) as caught:
        on(address, use)
    assert caught.value.reason == "COLUMN_MISMATCH"
    with pytest.raises(fitstore.UnavailableError):
        on(f"unix:{tmp_path}/absent.sock", use)


def test_a_table(client, address):
    table = on(address, lambda aio: aio.table("churn@prod", "city"))
    pd.testing.assert_frame_equal(table, client.table("churn@prod", "city"))
    with pytest.raises(fitstore.InvalidInputError, match='"city", "plan"'):
        on(address, lambda aio: aio.table("churn@prod", "age"))
