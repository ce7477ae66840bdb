"""Windows over time, against DuckDB's window functions."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from support import step


def log(rng, hours):
    """Rows in no order, with ties, gaps, missing keys, values and labels, and times before 1970."""
    rows = 600
    quarters = rng.choice(rng.integers(0, 4 * 40, 110), rows)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("1969-12-20", tz="UTC") + pd.to_timedelta(quarters * hours * 15, unit="min"),
            "k": rng.choice(["a", "b", "c", "d", "e", "rare", None], rows, p=[0.4, 0.2, 0.15, 0.1, 0.08, 0.02, 0.05]),
            "amount": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(1e4, 30, rows)),
            "y": np.where(rng.random(rows) < 0.15, np.nan, rng.normal(5, 2, rows)),
            "w": rng.integers(0, 4, rows),
        }
    )


@pytest.mark.parametrize("seed", range(12))
def test_training_features_are_duckdbs(client, name, seed):
    rng = np.random.default_rng(seed)
    hours = int(rng.choice([1, 6, 24, 168]))
    delay = int(rng.integers(0, 5))
    spans = [*map(int, rng.choice(np.arange(1, 15), 2, replace=False)), None]
    m = float(rng.choice([0.5, 3]))
    rows = log(rng, hours)
    over = [f"{span * hours}h" if span else "all" for span in spans]
    weight = "w" if seed % 2 else "1"
    spec = {
        "target": {"column": "y", "type": "continuous", **({"weight": "w"} if seed % 2 else {})},
        "time": {"column": "time", "every": f"{hours}h", "label_delay": f"{delay * hours}h"},
        "steps": [
            step("target", "k", over=over, smoothing=m),
            step("aggregate", "k", over=over),
            step("aggregate", "k", of="amount", over=over, statistics=["count", "sum", "mean", "std"]),
        ],
    }

    def frame(span, lag, key="PARTITION BY k"):
        start = span + lag if span else "UNBOUNDED"
        return f"OVER ({key} ORDER BY period RANGE BETWEEN {start} PRECEDING AND {lag + 1} PRECEDING)"

    features = {}
    for span, text in zip(spans, over, strict=True):
        labelled, everyone, own = frame(span, delay), frame(span, delay, ""), frame(span, 0)
        prior = f"sum(n * y) {everyone} / nullif(sum(n) {everyone}, 0)"
        count, total = f"coalesce(sum(n) {labelled}, 0)", f"coalesce(sum(n * y) {labelled}, 0)"
        features |= {
            f"k_{text}": f"({total} + {m} * {prior}) / ({count} + {m})",
            f"k_count_{text}": f"count(*) {own}",
            f"k_amount_count_{text}": f"count(amount) {own}",
            f"k_amount_sum_{text}": f"coalesce(sum(amount) {own}, 0)",
            f"k_amount_mean_{text}": f"avg(amount) {own}",
            f"k_amount_std_{text}": f"stddev_pop(amount) {own}",
        }
    connection = duckdb.connect()
    connection.register("log", rows.assign(row=range(len(rows))))
    expected = connection.sql(f"""
        SELECT {", ".join(f"{sql} AS {feature}" for feature, sql in features.items())}
        FROM (SELECT *, floor(epoch(time) / {3600 * hours}) AS period, if(y IS NULL, 0, {weight}) AS n FROM log)
        ORDER BY row""").df()

    found = client.fit_transform(name, rows, spec).features
    assert sorted(found) == sorted(expected)
    np.testing.assert_allclose(found[list(expected)], expected.astype(float), rtol=1e-10, atol=1e-9)
