"""Lasso selection beside scikit-learn and celer. fitstore's time includes storing the version."""

from __future__ import annotations

import json
import subprocess
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from harness import Result, fitstore, native, scratch, seconds, spec_file, take_turns
from workloads import FOLDS, contiguous_folds, correlated_regression

Vector = NDArray[np.float64]
Fit = Callable[[Vector, Vector], tuple[float, Vector]]

# Rows, features, and the targets with a cross-validated and with a fixed alpha.
SHAPES = [(200_000, 100, 4.0, 2.0), (20_000, 1000, 2.0, 1.0), (500, 5000, 2.0, 1.0)]


def sklearn_cv(x: Vector, y: Vector) -> tuple[float, Vector]:
    from sklearn.linear_model import LassoCV

    fitted = LassoCV(cv=FOLDS).fit(x, y)
    return fitted.alpha_, fitted.coef_


def celer_cv(x: Vector, y: Vector) -> tuple[float, Vector]:
    """celer's own LassoCV needs an older scikit-learn, so this cross-validates its paths."""
    from celer import celer_path

    def path(x: Vector, y: Vector, alphas: Vector) -> Vector:
        centred = np.asfortranarray(x - x.mean(axis=0))
        return np.asarray(celer_path(centred, y - y.mean(), "lasso", alphas=alphas, tol=1e-4, prune=True)[1])

    alphas = alpha_max(x, y) * np.geomspace(1, 1e-3, 100)
    folds = contiguous_folds(len(y))
    errors = 0.0
    for held in (folds == fold for fold in range(FOLDS)):
        predicted = (x[held] - x[~held].mean(axis=0)) @ path(x[~held], y[~held], alphas) + y[~held].mean()
        errors += ((predicted - y[held, None]) ** 2).mean(axis=0)
    best = alphas[np.argmin(errors)]
    return best, path(x, y, np.array([best]))[:, 0]


def fixed(library: str, alpha: float, x: Vector, y: Vector) -> tuple[float, Vector]:
    if library == "celer":
        from celer import Lasso
    else:
        from sklearn.linear_model import Lasso
    return alpha, Lasso(alpha=alpha).fit(x, y).coef_


def alpha_max(x: Vector, y: Vector) -> float:
    return float(np.abs(x.T @ (y - y.mean())).max() / len(y))


def results() -> Iterator[Result]:
    warnings.simplefilter("ignore")
    for rows, features, cv_target, fixed_target in SHAPES:
        x, y = correlated_regression(rows, features)
        alpha = alpha_max(x, y) / 20
        shape = f"{rows:,} × {features:,}"
        libraries = ["scikit-learn", "celer"] if features > rows else ["scikit-learn"]
        cv: dict[str, Fit] = {name: celer_cv if name == "celer" else sklearn_cv for name in libraries}
        yield compare(f"Lasso CV, {shape}", x, y, "cv", cv, cv_target)
        one: dict[str, Fit] = {name: partial(fixed, name, alpha) for name in libraries}
        yield compare(f"Lasso, one alpha, {shape}", x, y, alpha, one, fixed_target)


def compare(job: str, x: Vector, y: Vector, alpha: float | str, peers: dict[str, Fit], target: float) -> Result:
    """Times fitstore and each of `peers`, and reports the fastest of those."""
    names = [f"x{i}" for i in range(x.shape[1])]
    spec = {
        "target": {"column": "y", "type": "continuous"},
        "folds": {"column": "fold"},
        "steps": [{"kind": "lasso", "columns": names, "alpha": alpha, "standardize": False}],
    }
    with scratch() as directory:
        data = directory / "data.parquet"
        store = directory / "store"
        table = pa.table({**dict(zip(names, x.T, strict=True)), "y": y, "fold": contiguous_folds(len(y))})
        pyarrow.parquet.write_table(table, data, use_dictionary=False)
        ours = partial(native, "fit", data, spec_file(directory, spec), store, "--no-features")
        sides = {name: partial(seconds, partial(fit, x, y)) for name, fit in peers.items()}
        times = take_turns({"ours": ours, **sides}, rounds=3)
        learned = selection(store)
    fastest = min(peers, key=lambda name: times[name])
    # The peers stop at a looser gap, so their coefficients agree only roughly.
    their_alpha, theirs = peers[fastest](x, y)
    assert abs(np.log(learned["alpha"] / their_alpha)) < 0.15, (learned["alpha"], their_alpha)
    np.testing.assert_allclose([learned["coefficients"].get(name, 0.0) for name in names], theirs, atol=0.03)
    return Result(job, fastest, times["ours"], times[fastest], "s", target)


def selection(store: Path) -> Any:
    shown = subprocess.check_output(fitstore("show", "fit-0@1", "--json", "--store", store))
    return json.loads(shown)["steps"][0]["statistics"]
