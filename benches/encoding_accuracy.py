"""Compares target encodings on public files, over ten seeds, with a linear and a boosted model.

Usage: python benches/encoding_accuracy.py DATA_DIRECTORY
"""

from __future__ import annotations

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from harness import fitstore, scratch, spec_file

SEEDS = 10
Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Task:
    """A file, and the columns that are encoded and that are used as they are."""

    name: str
    file: str
    target: str
    kind: str
    categories: list[str]
    numbers: list[str] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)


ROLES = ["ROLLUP_1", "ROLLUP_2", "DEPTNAME", "TITLE", "FAMILY_DESC", "FAMILY", "CODE"]
TASKS = [
    Task("Amazon", "amazon_train.csv", "ACTION", "binary", ["RESOURCE", "MGR_ID", *(f"ROLE_{r}" for r in ROLES)]),
    Task(
        "Titanic",
        "titanic_train.csv",
        "Survived",
        "binary",
        ["Pclass", "Sex", "Ticket", "Cabin", "Embarked"],
        ["Age", "SibSp", "Parch", "Fare"],
    ),
    Task(
        "Salaries",
        "employee_salaries.csv",
        "current_annual_salary",
        "continuous",
        ["gender", "department", "division", "assignment_category", "employee_position_title"],
        ["year_first_hired"],
    ),
    Task(
        "Seoul",
        "seoul_apt_sales_202307_cp949.csv",
        "거래금액(만원)",
        "continuous",
        ["시군구", "단지명", "도로명"],
        ["전용면적(㎡)", "층", "건축년도"],
        {"encoding": "cp949", "thousands": ","},
    ),
]


def ours(task: Task, train: pd.DataFrame, test: pd.DataFrame, seed: int, **options: object) -> tuple[Matrix, Matrix]:
    step = {"kind": "target", "columns": task.categories, **options}
    spec = {"target": {"column": task.target, "type": task.kind}, "folds": {"seed": seed}, "steps": [step]}
    with scratch() as directory:
        train.to_parquet(directory / "train.parquet")
        test.to_parquet(directory / "test.parquet")
        fit = fitstore("fit", "p", "train.parquet", "--spec", spec_file(directory, spec), "-o", "a.parquet")
        for command in (fit, fitstore("transform", "p@1", "test.parquet", "-o", "b.parquet")):
            subprocess.run([*command, "--store", "store"], cwd=directory, check=True, stdout=subprocess.DEVNULL)
        return pd.read_parquet(directory / "a.parquet").to_numpy(), pd.read_parquet(directory / "b.parquet").to_numpy()


def sklearn(task: Task, train: pd.DataFrame, test: pd.DataFrame, seed: int) -> tuple[Matrix, Matrix]:
    folds = (StratifiedKFold if task.kind == "binary" else KFold)(5, shuffle=True, random_state=seed)
    encoder = TargetEncoder(target_type=task.kind, cv=folds)
    return encoder.fit_transform(train[task.categories], train[task.target]), encoder.transform(test[task.categories])


def scores(task: Task, frame: pd.DataFrame, seed: int) -> Matrix:
    """AUC or R² in points, by encoding and then by model, on a held-out quarter of the rows."""
    is_binary = task.kind == "binary"
    train, test = train_test_split(frame, random_state=seed, stratify=frame[task.target] if is_binary else None)
    fills = train[task.numbers].mean()
    plain = ours(task, train, test, seed, scheme="plain", smoothing=0)
    found = []
    for encoded in (ours(task, train, test, seed), sklearn(task, train, test, seed), plain):
        x, held = (
            np.hstack([e, part[task.numbers].fillna(fills)]) for e, part in zip(encoded, (train, test), strict=True)
        )
        linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000) if is_binary else Ridge())
        boosted = (HistGradientBoostingClassifier if is_binary else HistGradientBoostingRegressor)(random_state=seed)
        for model in (linear, boosted):
            model.fit(x, train[task.target])
            predicted = model.predict_proba(held)[:, 1] if is_binary else model.predict(held)
            found.append(100 * (roc_auc_score if is_binary else r2_score)(test[task.target], predicted))
    return np.reshape(found, (3, 2))


def with_error(values: Matrix, sign: str = "") -> str:
    return f"{values.mean():{sign}.2f} ± {values.std(ddof=1) / np.sqrt(len(values)):.2f}"


def main() -> None:
    print("| File | Score | Model | fitstore's default | Gain over scikit-learn's | Gain over plain means |")
    print("|---|---|---|--:|--:|--:|")
    for task in TASKS:
        frame = pd.read_csv(Path(sys.argv[1], task.file), **task.reading)
        frame[task.categories] = frame[task.categories].fillna("").astype(str)
        by_seed = np.array([scores(task, frame, seed) for seed in range(SEEDS)])
        for place, model in enumerate(["linear", "boosted"]):
            default, *others = by_seed[:, :, place].T
            gains = " | ".join(with_error(default - other, "+") for other in others)
            score = "AUC" if task.kind == "binary" else "R²"
            print(f"| {task.name} | {score} | {model} | {with_error(default)} | {gains} |", flush=True)


if __name__ == "__main__":
    main()
