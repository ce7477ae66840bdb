"""Scores the spec that `init` prints, unedited, beside skrub and CatBoost on public files.

Usage: python benches/accuracy.py DATA_DIRECTORY [CONTENDER]...

Each contender's scores are kept under target/benchmarks. Name some contenders to run only those,
and the table shows the others' last scores.
"""

from __future__ import annotations

import argparse
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from skrub import TableVectorizer, tabular_pipeline

from harness import WORK, fitstore, scratch
from public_data import AVERAGED, OTHERS, Task

# Points by model.
Scores = dict[str, float]
COLUMNS = [("init", "linear"), ("skrub", "linear"), ("init", "boosted"), ("skrub", "boosted"), ("CatBoost", "boosted")]


def linear(task: Task) -> Any:
    return LogisticRegression(max_iter=1000) if task.is_binary else Ridge()


def boosted(task: Task) -> Any:
    return (LGBMClassifier if task.is_binary else LGBMRegressor)(verbose=-1, n_jobs=1)


def points(task: Task, model: Any, train: pd.DataFrame, test: pd.DataFrame) -> float:
    """The AUC or R² on `test`, out of 100, of `model` once it is fitted to `train`."""
    model.fit(train.drop(columns=task.target), train[task.target])
    rows = test.drop(columns=task.target)
    if task.is_binary:
        return 100 * float(roc_auc_score(test[task.target], model.predict_proba(rows)[:, 1]))
    return 100 * float(r2_score(test[task.target], model.predict(rows)))


def with_init(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> Scores:
    """The rows travel as CSV, so `init` is told nothing of their types."""
    with scratch() as directory:

        def run(*arguments: str) -> bytes:
            return subprocess.run(fitstore(*arguments), cwd=directory, check=True, stdout=subprocess.PIPE).stdout

        def labelled(name: str, rows: pd.DataFrame) -> pd.DataFrame:
            features = pd.read_parquet(directory / name)
            # LightGBM refuses some characters in names.
            features.columns = pd.Index([f"x{place}" for place in range(features.shape[1])])
            return features.assign(**{task.target: rows[task.target].to_numpy()})

        train.to_csv(directory / "train.csv", index=False)
        test.drop(columns=task.target).to_csv(directory / "test.csv", index=False)
        (directory / "spec.toml").write_bytes(run("init", "train.csv", "--target", task.target))
        run("fit", "p", "train.csv", "--spec", "spec.toml", "-o", "train.parquet", "--store", "store")
        run("transform", "p@1", "test.csv", "-o", "test.parquet", "--store", "store")
        parts = labelled("train.parquet", train), labelled("test.parquet", test)
    models = {"linear": make_pipeline(StandardScaler(), linear(task)), "boosted": boosted(task)}
    return {name: points(task, model, *parts) for name, model in models.items()}


def with_skrub(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> Scores:
    # LightGBM refuses some characters in names, so it is given an array.
    trees = make_pipeline(TableVectorizer(), FunctionTransformer(pd.DataFrame.to_numpy), boosted(task))
    models = {"linear": tabular_pipeline(linear(task)), "boosted": trees}
    return {name: points(task, model, train, test) for name, model in models.items()}


def with_catboost(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> Scores:
    """Text columns are its categories, and times are numbers."""
    categories = list(train.select_dtypes(["str", "category"]))
    types = dict.fromkeys(categories, "str") | dict.fromkeys(train.select_dtypes("datetime"), "int64")
    parts = (rows.astype(types).fillna(dict.fromkeys(categories, "")) for rows in (train, test))
    kind = CatBoostClassifier if task.is_binary else CatBoostRegressor
    model = kind(cat_features=categories, verbose=0, thread_count=1, allow_writing_files=False)
    return {"boosted": points(task, model, *parts)}


CONTENDERS: dict[str, Callable[[Task, pd.DataFrame, pd.DataFrame], Scores]] = {
    "init": with_init,
    "skrub": with_skrub,
    "CatBoost": with_catboost,
}


def kept(contender: str) -> Path:
    return WORK / f"accuracy-{contender}.json"


def measure(contender: str, directory: Path) -> None:
    """Keeps a contender's mean scores for each task."""
    scores = {}
    for task in AVERAGED + OTHERS:
        splits = [CONTENDERS[contender](task, *split) for split in task.splits(directory)]
        scores[task.name] = {model: fmean(split[model] for split in splits) for model in splits[0]}
    WORK.mkdir(parents=True, exist_ok=True)
    kept(contender).write_text(json.dumps(scores))


def print_table() -> None:
    scores = {name: json.loads(kept(name).read_text()) for name in CONTENDERS if kept(name).exists()}
    columns = [(contender, model) for contender, model in COLUMNS if contender in scores]

    def row(title: str, tasks: list[Task]) -> None:
        means = (fmean(scores[contender][task.name][model] for task in tasks) for contender, model in columns)
        print(f"| {title} | {' | '.join(f'{mean:.1f}' for mean in means)} |")

    print(f"| File | {' | '.join(f'{contender}, {model}' for contender, model in columns)} |")
    print("|---|" + "--:|" * len(columns))
    for task in AVERAGED:
        row(task.name, [task])
    row("**Mean**", AVERAGED)
    for task in OTHERS:
        row(task.name, [task])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DATA_DIRECTORY")
    parser.add_argument("contenders", nargs="*", metavar="CONTENDER", help=f"any of {', '.join(CONTENDERS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.contenders) - set(CONTENDERS):
        parser.error(f"no such contender: {', '.join(unknown)}")
    for contender in arguments.contenders or CONTENDERS:
        measure(contender, arguments.directory)
    print_table()


if __name__ == "__main__":
    main()
