"""Writes a format's fixture of every step and option: seeded rows, exports, and their features.

Usage: make.py FITSTORE DIRECTORY, where FITSTORE is the release that writes that format. Never run it
over an old fixture: those stand for what users have already stored.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

NUMERIC = [
    {"kind": "minmax"},
    {"kind": "minmax", "range": [-1, 3], "clip": True},
    {"kind": "standard"},
    {"kind": "standard", "center": False},
    {"kind": "standard", "scale": False},
    {"kind": "robust", "quantiles": [0.1, 0.9]},
    {"kind": "impute"},
    {"kind": "impute", "strategy": "median"},
    {"kind": "impute", "strategy": "constant", "value": -0.0},
    {"kind": "clip"},
    {"kind": "clip", "range": [0, 2]},
    {"kind": "log1p"},
    {"kind": "bins", "count": 4},
    {"kind": "bins", "strategy": "uniform"},
    {"kind": "passthrough"},
]
ENCODERS = [
    {"kind": "onehot"},
    {"kind": "onehot", "min_count": 3, "max_categories": 4},
    {"kind": "ordinal"},
    {"kind": "frequency"},
    {"kind": "target"},
    {"kind": "target", "smoothing": "scikit-learn"},
    {"kind": "target", "scheme": "plain", "smoothing": 0, "prior": 0.25},
    {"kind": "target", "scheme": "expanding", "order": {"column": "time"}},
]
CHAINS = [
    {"kind": "ordinal", "columns": ["d"], "categories": [9, 2, 1, 0], "unseen": "error", "suffix": "_listed"},
    {"kind": "bins", "columns": ["a"], "count": 3},
    {"kind": "cross", "columns": ["a", "c"], "name": "ac"},
    {"kind": "target", "columns": ["ac"]},
    {"kind": "onehot", "columns": ["d"]},
    {"kind": "standard", "columns": ["d"]},
]


def rows(seed: int, count: int, categories: int) -> str:
    rng = random.Random(seed)
    lines = ["a,c,d,signal,time,binary,multiclass,continuous"]
    for row in range(count):
        a = rng.choice(["-999", *[f"{rng.lognormvariate(0, 1):.3f}"] * 7])
        c = rng.choice(["", *[f"é{int(rng.random() ** 2 * categories)}"] * 9])
        signal = row % 3 + rng.gauss(0, 0.3)
        labels = f"{'yes' if row % 3 else 'no'},k{row % 3},{5 * signal + rng.gauss(0, 1):.3f}"
        lines.append(f"{a},{c},{rng.randrange(3)},{signal:.3f},{rng.randrange(20)},{labels}")
    return "\n".join(lines) + "\n"


def spec(target: str) -> str:
    steps = [step | {"columns": ["a"], "suffix": f"_{at}"} for at, step in enumerate(NUMERIC) if target == "binary"]
    steps += [step | {"columns": ["c"], "suffix": f"_{at}"} for at, step in enumerate(ENCODERS)]
    alpha = {"max_features": 2} if target == "continuous" else {"alpha": 0.2, "standardize": target == "binary"}
    steps += [*CHAINS, {"kind": "lasso", "columns": ["d", "signal"]} | alpha]
    positive = {"positive": "yes"} if target == "binary" else {}
    return json.dumps({"missing": [-999], "target": {"column": target, "type": target} | positive, "steps": steps})


def main(binary: Path, directory: Path) -> None:
    directory.mkdir()
    served = directory / "rows.csv"
    served.write_text(rows(2, 16, 8))
    with tempfile.TemporaryDirectory() as scratch:

        def run(*arguments: str | Path) -> None:
            subprocess.run([binary, *arguments, "--store", "store"], cwd=scratch, check=True)

        Path(scratch, "train.csv").write_text(rows(1, 90, 5))
        versions = {target: f"{target}@1" for target in ("binary", "multiclass", "continuous")}
        for target in versions:
            Path(scratch, "spec.json").write_text(spec(target))
            run("fit", target, "train.csv", "--spec", "spec.json")
        run("observe", "multiclass@1", served, "--split", "test")
        run("resmooth", "multiclass@1", "--with", "test", "--method", "pool")
        for name, version in (versions | {"pooled": "multiclass@2"}).items():
            run("export", version, "-o", directory / f"{name}.fit")
            run("transform", version, served, "-o", directory / f"{name}.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
