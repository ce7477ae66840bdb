"""Writes the golden files: made-up rows, and what other libraries compute from them.

Usage: python make.py, with scikit-learn 1.9 or later and category_encoders installed.
"""

import json
from pathlib import Path

import category_encoders
import numpy as np
import pandas as pd
from sklearn import impute, linear_model, preprocessing
from sklearn.model_selection import PredefinedSplit

HERE = Path(__file__).parent
TRAINING_ROWS, SERVED_ROWS = 120, 16
NUMBERS, CATEGORIES = ["normal", "skewed", "ties"], ["few", "many"]
TALL, WIDE = [f"x{i}" for i in range(8)], [f"x{i}" for i in range(40)]
TARGETS = {"binary": "flag", "multiclass": "colour", "continuous": "amount"}


def make_rows():
    rng, rows = np.random.default_rng(3), TRAINING_ROWS + SERVED_ROWS
    x = rng.standard_normal((rows, len(WIDE)))
    x[:, 1:] += 0.6 * x[:, :-1]
    frame = pd.DataFrame(x * rng.choice([0.1, 1, 30], len(WIDE)), columns=WIDE).round(3)
    many = rng.zipf(1.4, rows) % 37
    signal = 2 * x[:, 0] - x[:, 3] + 0.5 * x[:, 5] + np.sin(many)
    return frame.assign(
        normal=np.where(rng.random(rows) < 0.1, np.nan, rng.normal(1e4, 3, rows).round(3)),
        skewed=np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(0, 2, rows).round(4)),
        ties=rng.poisson(1.2, rows).astype(float),
        few=rng.choice(["ash", "elm", "oak", "yew"], rows, p=[0.5, 0.3, 0.15, 0.05]),
        many=[f"k{key}" for key in many],
        fold=rng.integers(0, 4, rows),
        amount=(50 + signal + rng.standard_normal(rows)).round(3),
        flag=(signal + rng.standard_normal(rows) > 0).astype(int),
        colour=np.array(["blue", "green", "red"])[np.digitize(signal + rng.standard_normal(rows), [-1, 1])],
    )


def matrix(values):
    return [[None if np.isnan(x) else float(f"{x:.13g}") for x in row] for row in np.asarray(values, float)]


def spec(step, target=None):
    labelled = {"target": {"column": TARGETS[target], "type": target}, "folds": {"column": "fold"}} if target else {}
    return {**labelled, "steps": [step]}


def transformers(train, served):
    """Each step that learns no labels, beside its equivalent."""
    p = preprocessing
    onehot = {"sparse_output": False, "handle_unknown": "infrequent_if_exist"}
    low, high = np.nanquantile(train[NUMBERS], [0.05, 0.9], axis=0)
    shares = {name: train[name].value_counts(normalize=True) for name in CATEGORIES}
    pairs = [
        ({"kind": "minmax"}, p.MinMaxScaler()),
        ({"kind": "minmax", "range": [-2, 5], "clip": True}, p.MinMaxScaler((-2, 5), clip=True)),
        ({"kind": "standard"}, p.StandardScaler()),
        ({"kind": "standard", "center": False}, p.StandardScaler(with_mean=False)),
        ({"kind": "standard", "scale": False}, p.StandardScaler(with_std=False)),
        ({"kind": "impute"}, impute.SimpleImputer()),
        ({"kind": "impute", "strategy": "median"}, impute.SimpleImputer(strategy="median")),
        (
            {"kind": "impute", "strategy": "constant", "value": -1},
            impute.SimpleImputer(strategy="constant", fill_value=-1),
        ),
        ({"kind": "robust"}, p.RobustScaler()),
        ({"kind": "robust", "quantiles": [0.1, 0.6]}, p.RobustScaler(quantile_range=(10, 60))),
        ({"kind": "log1p"}, p.FunctionTransformer(np.log1p)),
        ({"kind": "passthrough"}, p.FunctionTransformer()),
        ({"kind": "clip", "quantiles": [0.05, 0.9]}, p.FunctionTransformer(lambda x: np.clip(x.to_numpy(), low, high))),
    ]
    pairs = [({**step, "columns": NUMBERS}, peer) for step, peer in pairs]
    for strategy in ("quantile", "uniform"):
        bins = p.KBinsDiscretizer(8, encode="ordinal", strategy=strategy, quantile_method="linear")
        pairs.append(({"kind": "bins", "count": 8, "strategy": strategy, "columns": ["x0", "ties"]}, bins))
    encoders = [
        ({"kind": "onehot"}, p.OneHotEncoder(**onehot)),
        ({"kind": "onehot", "min_count": 8}, p.OneHotEncoder(min_frequency=8, **onehot)),
        ({"kind": "onehot", "max_categories": 12}, p.OneHotEncoder(max_categories=12, **onehot)),
        ({"kind": "ordinal"}, p.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
        ({"kind": "frequency"}, p.FunctionTransformer(lambda x: x.apply(lambda c: c.map(shares[c.name])).fillna(0))),
    ]
    for step, peer in pairs + [({**step, "columns": CATEGORIES}, peer) for step, peer in encoders]:
        peer.fit(train[step["columns"]])
        yield {"spec": spec(step), "served": matrix(peer.transform(served[step["columns"]]))}


def target_encoders(train, served):
    x = train[CATEGORIES]
    for kind, column in TARGETS.items():
        for ours, theirs in [(0, 0.0), (7.5, 7.5), ("scikit-learn", "auto")]:
            peer = preprocessing.TargetEncoder(target_type=kind, smooth=theirs, cv=PredefinedSplit(train["fold"]))
            training = peer.fit_transform(x, train[column])
            step = {"kind": "target", "columns": CATEGORIES, "smoothing": ours}
            yield {
                "spec": spec(step, kind),
                "training": matrix(training),
                "served": matrix(peer.transform(served[CATEGORIES])),
            }
    for kind in ("binary", "continuous"):
        training = category_encoders.CatBoostEncoder(cols=CATEGORIES, a=3).fit_transform(x, train[TARGETS[kind]])
        step = {"kind": "target", "columns": CATEGORIES, "smoothing": 3, "scheme": "expanding", "order": "rows"}
        yield {"spec": spec(step, kind), "training": matrix(training)}


def lassos(train):
    """Coefficients in the features' own units. With 30 rows, the 40 features are wide data."""
    exact = {"tol": 1e-13, "max_iter": 5_000_000}
    for names, rows in [(TALL, TRAINING_ROWS), (WIDE, 30)]:
        for kind, alpha, standardize in [
            ("continuous", 0.15, True),
            ("continuous", 0.15, False),
            ("continuous", "cv", True),
            ("binary", "cv", True),
            ("multiclass", 0.05, True),
        ]:
            x, y = train[names][:rows], train[TARGETS[kind]][:rows]
            scales = x.std(ddof=0).to_numpy() if standardize else 1.0
            folds = PredefinedSplit(train["fold"][:rows])
            peer = linear_model.LassoCV(cv=folds, **exact) if alpha == "cv" else linear_model.Lasso(alpha, **exact)
            peer.fit(x / scales, pd.get_dummies(y).astype(float) if kind == "multiclass" else y)
            step = {"kind": "lasso", "columns": names, "alpha": alpha, "standardize": standardize}
            case = {"spec": spec(step, kind), "rows": rows, "coefficients": matrix(np.atleast_2d(peer.coef_ / scales))}
            curve = {"alpha": peer.alpha_, "errors": matrix([peer.mse_path_.mean(axis=1)])[0]} if alpha == "cv" else {}
            yield case | curve


def main():
    rows = make_rows()
    train, served = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
    train.to_csv(HERE / "train.csv", index=False)
    served.to_csv(HERE / "served.csv", index=False)
    cases = [*transformers(train, served), *target_encoders(train, served), *lassos(train)]
    (HERE / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))


if __name__ == "__main__":
    main()
