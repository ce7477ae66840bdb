"""The manual's examples and the model-serving example run as they are written."""

import io
import re
import shutil
import sys

import pandas as pd
import pytest
from support import CHURN_SPEC, ROOT, churn, python, run, serve, shared_file

import fitstore


def follow(page, address, directory):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    # A comment after a `print` is the line that it prints.
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    assert promised
    assert python(code.replace("127.0.0.1:50051", address), cwd=directory).splitlines() == promised


@pytest.mark.parametrize("page", ["python.md", "clients.md", "payments.md"])
def test_a_pages_python_runs_from_top_to_bottom(tmp_path, page):
    shutil.copytree(ROOT / "examples/churn", tmp_path / "examples/churn")
    shutil.copytree(ROOT / "examples/payments", tmp_path / "examples/payments")
    with serve(tmp_path / "served") as address:
        fitstore.connect(address).fit("churn", churn(), CHURN_SPEC)
        follow(page, address, tmp_path)


def test_the_modelling_guide_ends_in_a_served_model(tmp_path):
    """The program's tests check what the guide's commands print. Here they only set the scene."""
    (tmp_path / "salaries.csv").symlink_to(shared_file("employee_salaries.csv"))
    commands = re.findall(r"^\$ (?!fitstore serve)(.*)", (ROOT / "docs/modelling-guide.md").read_text(), re.MULTILINE)
    program = 'fitstore() { FITSTORE_STORE=served "$FITSTORE_BINARY" "$@"; }'
    run("bash", "-e", "-c", "\n".join([program, *commands]), cwd=tmp_path)
    with serve(tmp_path / "served") as address:
        follow("modelling-guide.md", address, tmp_path)


def test_a_served_model_is_pinned_to_its_version(tmp_path):
    example = ROOT / "examples/serving"
    model = tmp_path / "model.pkl"
    with serve(tmp_path / "store") as address, fitstore.connect(address) as client:

        def score():
            scores = run(sys.executable, example / "score.py", address, model, CHURN_SPEC.with_name("new.csv"))
            return pd.read_csv(io.StringIO(scores))

        assert run(sys.executable, example / "train.py", address, model).startswith("trained on churn@1 ")
        before = score()
        client.set_alias("churn", "default", client.fit("churn", churn().head(200), CHURN_SPEC).version)
        after = score()
        assert before["risk"].is_unique
        assert after["risk"].equals(before["risk"])
        (record,) = client.audit(request_id=after["request_id"][0], entity="c1002")
        assert record.version == 1
