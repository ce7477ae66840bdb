"""Each way to install gives a product that fits, serves and transforms outside the checkout.

These install the last commit, and build it with the dev profile in cargo's usual target directory.
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from support import ROOT, run, serve

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
LIBRARIES = ("fitstore-core", "fitstore-registry")
USE_THE_PACKAGE = """
import sys, fitstore, fitstore.aio, pyarrow.csv
from importlib.resources import files
assert fitstore.__file__.startswith(sys.prefix) and files("fitstore").joinpath("py.typed").is_file()
with fitstore.local("local") as client:
    fit = client.fit_transform("churn", pyarrow.csv.read_csv("train.csv"), "spec.toml")
    client.set_alias("churn", "prod", fit.version)
    row = {"age": None, "months": 3, "spend": 25.26, "plan": "premium", "city": "Lima"}
    print(fit.digest, len(fit.features), client.transform("churn@prod", row).features["plan=premium"])
"""


@pytest.fixture(scope="module", autouse=True)
def forget_these_builds():
    """Cargo goes by file times, so it could otherwise take one of them for a build of the checkout."""
    yield
    packages = [f"--package={name}" for name in ("fitstore", *LIBRARIES)]
    run("cargo", "clean", *packages, "--target-dir", TARGET, cwd=ROOT)


@pytest.fixture
def clean(tmp_path, monkeypatch):
    """A directory with the sample data, in an environment that knows nothing of the checkout."""
    for name in ("FITSTORE_BINARY", "PYTHONPATH"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("CARGO_TARGET_DIR", str(TARGET))
    shutil.copytree(ROOT / "examples/churn", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def clone(clean):
    run("git", "clone", "--quiet", ROOT, "clone")
    return clean / "clone"


def git_url():
    return ROOT.resolve().as_uri(), run("git", "rev-parse", "HEAD", cwd=ROOT).strip()


def use_the_command(binary, monkeypatch):
    """Returns the digest of its fit."""
    fit = json.loads(run(binary, "fit", "churn", "train.csv", "--spec", "spec.toml", "--store", "store", "--json"))
    with monkeypatch.context() as patch:
        patch.setenv("FITSTORE_BINARY", str(binary))
        with serve("store") as address:
            header, *rows = run(binary, "transform", "churn@1", "new.csv", "--server", address).splitlines()
    assert (header.split(","), len(rows)) == (fit["features"], 5)
    return fit["digest"]


def pip_install(requirement, clean, monkeypatch):
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    python = clean / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)
    shutil.rmtree(clean / "clone", ignore_errors=True)
    digest = use_the_command(clean / "venv/bin/fitstore", monkeypatch)
    # With nothing on PATH, the package must find its own binary.
    assert run(python, "-c", USE_THE_PACKAGE, env={"PATH": ""}) == f"{digest} 1000 1.0\n"


def test_pip_installs_a_built_wheel(clean, clone, monkeypatch):
    run(sys.executable, "-m", "maturin", "build", "--profile=dev", "--out", clean / "dist", cwd=clone)
    (wheel,) = (clean / "dist").glob("*.whl")
    pip_install(wheel, clean, monkeypatch)


def test_pip_installs_from_a_git_url(clean, monkeypatch):
    monkeypatch.setenv("MATURIN_PEP517_ARGS", "--profile=dev")
    pip_install("git+{}@{}".format(*git_url()), clean, monkeypatch)


def cargo_install(clean, monkeypatch, *source):
    run("cargo", "install", "--locked", "--debug", "--root", "installed", "--target-dir", TARGET, *source)
    assert use_the_command(clean / "installed/bin/fitstore", monkeypatch).startswith("b3:")


def test_cargo_installs_the_packaged_crate(clean, clone, monkeypatch):
    run("cargo", "package", "--locked", "--no-verify", "--target-dir", clean / "packaged", cwd=clone)
    program, *libraries = sorted((clean / "packaged/package").glob("*.crate"))
    for crate in (program, *libraries):
        with tarfile.open(crate) as archive:
            archive.extractall(filter="data")
        # A crate's files are dated long ago, which would pass for already built.
        for file in Path(crate.stem).rglob("*"):
            os.utime(file)
    # The packaged libraries stand in for the published ones.
    patches = [
        f"--config=patch.crates-io.{name}.path='{clean / crate.stem}'"
        for name, crate in zip(LIBRARIES, libraries, strict=True)
    ]
    cargo_install(clean, monkeypatch, "--path", program.stem, *patches)


def test_cargo_installs_from_a_git_url(clean, monkeypatch):
    url, commit = git_url()
    cargo_install(clean, monkeypatch, "--git", url, "--rev", commit, "fitstore")
