"""The rows that every example sends, and a pipeline that gets them wrong if any client blurs a value."""

import tomllib

import numpy as np
from support import CHURN_SPEC, churn, step
from tritonclient.grpc import InferInput
from tritonclient.utils import np_to_triton_dtype

ROWS = {
    "customer": [2**53 + 1, 2**53, 2**63 - 1],
    "age": [50.0, None, 21.0],
    "months": [23, 0, 44],
    "spend": [37.32, 25.26, 0.1],
    "plan": ["premium", None, "basic"],
    "city": ["서울", "Oslo", "Atlantis"],
}


def fit_customers(client, name):
    """Fit `name@default`, and return the result of transforming ROWS with it."""
    train = churn()
    spec = tomllib.loads(CHURN_SPEC.read_text())
    train["customer"] = np.repeat([2**53, 2**53 + 1, 2**63 - 1, 2**63 - 2], [100, 200, 300, 400])
    train["city"] = train["city"].replace("Seoul", "서울")
    train.loc[::50, "plan"] = None
    spec["steps"] += [step("target", "customer", smoothing=1), step("onehot", "city", suffix="_is")]
    spec["steps"].insert(0, spec["steps"].pop())
    client.set_alias(name, "default", client.fit(name, train, spec).version)

    out = client.transform(name, ROWS)
    assert out.unseen == {"city": 1}
    assert len(set(out.features["customer"])) == 3
    assert out.features["city_is=서울"] == [1, 0, 0]
    assert out.features["plan=(missing)"] == [0, 1, 0]
    return out


def tensors():
    """ROWS as NumPy arrays, in which NaN and empty text are missing."""
    numbers = {name: np.array(ROWS[name], np.float64) for name in ("age", "spend")}
    integers = {name: np.array(ROWS[name], np.int64) for name in ("customer", "months")}
    return numbers | integers | {name: np.array([x or "" for x in ROWS[name]], object) for name in ("plan", "city")}


def triton_inputs(arrays=None):
    return [
        InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in (arrays or tensors()).items()
    ]
