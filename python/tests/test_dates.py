"""`date` agrees with pandas, across changes of daylight saving time and in every form that a time travels in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import bits, step

PARTS = ["year", "month", "day", "weekday", "yearday", "hour", "minute", "epoch"]
ZONES = [
    *("UTC", "America/New_York", "Europe/London", "Europe/Dublin", "America/Sao_Paulo", "America/St_Johns"),
    *("Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Apia", "Africa/Cairo"),
]


def instants(zone):
    """Random instants, and many more around each change of the zone's offset."""
    rng = np.random.default_rng(ZONES.index(zone))
    hours = pd.date_range("1968", "2026", freq="h", tz="UTC", unit="us")
    offsets = hours.tz_convert(zone).tz_localize(None) - hours.tz_localize(None)
    changes = hours[1:][offsets[1:] != offsets[:-1]]
    centres = changes.repeat(30).append(hours[rng.integers(0, len(hours), 1000)])
    quarters = pd.to_timedelta(15 * rng.integers(-8, 9, len(centres)), "min")
    return pd.Series(centres + quarters + pd.to_timedelta(rng.choice([-1, 0, 1, 31_500_000], len(centres)), "us"))


def by_pandas(clock, instant):
    days = (instant - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    dt = clock.dt
    return np.column_stack([dt.year, dt.month, dt.day, dt.day_of_week + 1, dt.day_of_year, dt.hour, dt.minute, days])


def assert_agrees(features, expected):
    np.testing.assert_array_equal(features.to_numpy()[:, :-1], expected[:, :-1])
    np.testing.assert_allclose(features.to_numpy()[:, -1], expected[:, -1], rtol=0, atol=1e-11)


@pytest.mark.parametrize("zone", ZONES)
def test_parts_agree_with_pandas_across_changes_of_offset(client, name, zone):
    instant = instants(zone)
    local = instant.dt.tz_convert(zone)
    fit = client.fit_transform(
        name, pd.DataFrame({"t": instant}), {"steps": [step("date", "t", parts=PARTS, zone=zone)]}
    )
    assert_agrees(fit.features, by_pandas(local, instant))

    def served(cells):
        return client.transform(fit.reference, pd.DataFrame({"t": cells})).features

    assert bits(served(local)) == bits(fit.features)
    assert bits(served(local.dt.tz_convert("Asia/Tokyo").map(pd.Timestamp.isoformat))) == bits(fit.features)

    # Readings of the zone's clock, of which those moved forward fall into its gaps too. Python gives a reading in a
    # gap or a fold the offset from before the change, which pandas can only be told to do in a fold.
    clock = pd.concat(
        [local.dt.tz_localize(None) + pd.Timedelta(hours=shift) for shift in (0, 0.25, 1)], ignore_index=True
    )
    before = pd.to_timedelta([local.dt.tz.utcoffset(reading) for reading in clock.dt.to_pydatetime()])
    instant = (clock - before).dt.tz_localize("UTC")
    plain = clock.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    assert (plain.isna().sum() > 0) == (zone != "UTC")
    assert (plain.dropna() == instant[plain.notna()]).all()
    assert_agrees(served(clock), by_pandas(clock, instant))


def test_a_format_is_accepted_beside_every_other_form(client, name):
    moments = pd.Series(pd.to_datetime(["2026-03-04", "2026-12-31", None]))
    written = moments.dt.strftime("%m/%d/%Y")
    spec = {"steps": [step("date", "t", parts=["month", "day"], format="%m/%d/%Y")]}
    fit = client.fit_transform(name, pd.DataFrame({"t": written}), spec)
    assert bits(fit.features) == bits([[3, 4], [12, 31], [np.nan, np.nan]])
    assert [(column.name, column.format) for column in client.signature(fit.reference).inputs] == [("t", "%m/%d/%Y")]
    forms = [
        *(pd.DataFrame({"t": cells}) for cells in (moments, moments.dt.date, written.astype("category"))),
        pd.DataFrame({"t": moments.dt.to_period("D")}),
        pl.from_pandas(pd.DataFrame({"t": moments})).cast(pl.Date),
        [{"t": "03/04/2026"}, {"t": "2026-12-31"}, {"t": None}],
        [{"t": moments[0].date()}, {"t": "12/31/2026"}, {"t": float("nan")}],
    ]
    for rows in forms:
        assert bits(client.transform(fit.reference, rows).features) == bits(fit.features)
