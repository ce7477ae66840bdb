"""What the tests share."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
CHURN_SPEC = ROOT / "examples/churn/spec.toml"
CHURN_FEATURES = ["age", "months", "spend", "plan=basic", "plan=plus", "plan=premium", "city"]


def churn(file="train"):
    return pd.read_csv(ROOT / f"examples/churn/{file}.csv")


def shared_file(file):
    """A public data set that is kept beside the checkout, and not in it."""
    path = ROOT.parent / "shared/data" / file
    if not path.exists():
        pytest.skip(f"{file} is absent")
    return path


def shared_data(file):
    return pd.read_csv(shared_file(file))


def step(kind, *columns, **options):
    return {"kind": kind, "columns": list(columns), **options}


def mean_of_y(column, **options):
    """A spec that gives each category of `column` the mean of its `y`."""
    encoder = step("target", column, **{"smoothing": 0, "scheme": "plain", **options})
    return {"target": {"column": "y", "type": "continuous"}, "steps": [encoder]}


def bits(features):
    """Any form of features as the bits of a matrix."""
    if isinstance(features, dict) and np.isscalar(next(iter(features.values()))):
        features = [features]
    if hasattr(features, "to_pydict") or hasattr(features, "to_dicts"):
        features = features.to_pandas()
    return pd.DataFrame(features).to_numpy(np.float64).view(np.uint64).tolist()


def run(*command, **options):
    """A command's output. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def python(code, *arguments, **options):
    return run(sys.executable, "-c", code, *arguments, **options)


@contextmanager
def serve(store, *options, listen="127.0.0.1:0"):
    """The address of a server on `store`."""
    binary = os.environ["FITSTORE_BINARY"]
    command = [binary, "serve", "--store", store, "--listen", listen, "--until-stdin-closes", *options]
    environment = {**os.environ, "FITSTORE_LOG": "error"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment) as server:
        line = server.stderr.readline()
        assert line.startswith("listening on "), line
        try:
            yield line.split()[-1]
        finally:
            server.terminate()
            server.wait()


def is_served(store):
    """Whether a server holds `store`."""
    check = [os.environ["FITSTORE_BINARY"], "health", "--store", store]
    return subprocess.run(check, capture_output=True).returncode == 0


def wait_until(condition):
    """The test's own timeout ends a wait that would never end."""
    while not condition():
        time.sleep(0.02)
