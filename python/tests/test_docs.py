"""The manual's examples and the model-serving example run as they are written."""

import io
import re
import shutil
import sys

import pandas as pd
import pytest
from support import CHURN_SPEC, ROOT, churn, python, run, serve

import fitstore


@pytest.mark.parametrize("page", ["python.md", "clients.md"])
def test_a_pages_python_runs_from_top_to_bottom(tmp_path, page):
    shutil.copytree(ROOT / "examples/churn", tmp_path / "examples/churn")
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    # A comment after a `print` is the line that it prints.
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    with serve(tmp_path / "served") as address:
        fitstore.connect(address).fit("churn", churn(), CHURN_SPEC)
        printed = python(code.replace("127.0.0.1:50051", address), cwd=tmp_path)
    assert promised
    assert printed.splitlines() == promised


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
