"""Updates of a version with windows, from Python."""

from datetime import date, datetime, timedelta

import pandas as pd
import pytest

import fitstore

SPEC = {
    "time": {"column": "time", "every": "1d", "label_delay": "1d"},
    "target": {"column": "y", "type": "binary"},
    "steps": [
        {"kind": "aggregate", "columns": ["k"], "of": "amount", "statistics": ["count", "mean"], "over": ["2d"]},
        {"kind": "target", "columns": ["k"], "over": ["2d"], "smoothing": 1},
    ],
}
LOG = pd.DataFrame(
    {
        "time": pd.to_datetime([f"2024-01-0{day}" for day in (1, 1, 2, 3, 3, 4)]),
        "k": list("abaaba"),
        "amount": [10, 20, 30, 50, 40, 70],
        "y": [1, 0, 0, 1, None, 0],
    }
)


def serve(client, reference, day, **options):
    return client.transform(reference, {"time": f"2024-01-0{day}", "k": "a", "amount": 1}, **options)


def test_an_update_moves_its_alias_and_serves_newer_windows(client, name):
    with pytest.warns(UserWarning, match="no training row has both"):
        fit = client.fit(name, LOG, SPEC, until=date(2024, 1, 4))
    assert fit.details.windows.rows_until.ToDatetime() == datetime(2024, 1, 4)
    client.set_alias(name, "prod", fit.version)
    assert serve(client, f"{name}@prod", 5).stale_by == 1

    update = client.update_transform(f"{name}@prod", LOG[3:], since="2024-01-03", alias="prod")
    assert (update.version, update.created, update.details.parent) == (2, True, 1)
    assert update.features["k_amount_mean_2d"].tolist() == [20, 20, 40]
    fresh = serve(client, f"{name}@prod", 5, expected_digest=fit.digest)
    assert (list(fresh.features.values()), fresh.stale_by, fresh.receipt.version) == ([2, 60, 0.5], 0, 2)
    late = pd.DataFrame({"time": ["2024-01-07"], "k": ["a"], "amount": [1]})
    assert [result.stale_by for result in client.transform_stream(f"{name}@prod", [late])] == [2]

    for parent in (f"{name}@1", f"{name}@prod"):
        retry = client.update(parent, LOG[3:], alias="prod")
        assert (retry.digest, retry.created) == (update.digest, False)
    with pytest.raises(fitstore.ConflictError, match="points to version 2"):
        client.update(f"{name}@1", LOG[3:].assign(amount=5), alias="prod")
    with pytest.raises(fitstore.InvalidInputError, match="not a time"):
        client.update(f"{name}@1", LOG, until="soon")
    assert [version.version for version in client.list_versions(name)] == [1, 2]


def test_a_bound_that_is_no_time_is_named(client, name):
    with pytest.raises(fitstore.InvalidInputError, match="'3 days, 0:00:00' is not a time"):
        client.update(f"{name}@prod", LOG, since=timedelta(3))
