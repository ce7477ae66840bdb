"""The transformer behaves as scikit-learn expects, and keeps its fit wherever it goes."""

import pickle
import tomllib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from support import CHURN_FEATURES, CHURN_SPEC, bits, churn, is_served, mean_of_y, python, step

import fitstore
from fitstore.sklearn import FitstoreTransformer

X = churn().drop(columns="churned")
Y = churn()["churned"]


def model(client, name="churn"):
    return Pipeline([("features", FitstoreTransformer(name, CHURN_SPEC, client)), ("model", LogisticRegression())])


def smoothed(m):
    spec = tomllib.loads(CHURN_SPEC.read_text())
    spec["steps"][-1]["smoothing"] = m
    return spec


def test_training_features_are_out_of_fold(client, name):
    transformer = FitstoreTransformer(name=name, spec=CHURN_SPEC, client=client)
    training = transformer.fit_transform(X, Y)
    served = transformer.transform(X)
    assert bits(training) == bits(client.fit_transform("churn", churn(), CHURN_SPEC).features)
    assert bits(served) == bits(client.transform("churn@1", X).features)
    assert not np.array_equal(training, served)
    assert transformer.transform(X.head(0)).shape == (0, len(CHURN_FEATURES))


def test_it_keeps_its_fit_when_newer_versions_and_aliases_come(client, name):
    transformer = FitstoreTransformer(name, CHURN_SPEC, client).fit(X, Y)
    before = transformer.transform(X)
    version = transformer.publish(alias="default")
    assert (version.version, version.digest, list(version.aliases)) == (1, transformer.digest_, ["default"])
    client.set_alias(name, "default", client.fit(name, churn().head(100), CHURN_SPEC).version)
    assert bits(transformer.transform(X)) == bits(before)
    assert transformer.publish().version == 1
    client.delete(f"{name}@1", force=True)
    assert bits(transformer.transform(X)) == bits(before)


def test_it_survives_its_drafts_eviction(client, name):
    transformer = FitstoreTransformer(name, CHURN_SPEC, client).fit(X, Y)
    before = transformer.transform(X)
    for top in range(1, 258):
        client.fit(name, {"x": [0, top]}, {"steps": [step("minmax", "x")]}, draft=True)
    with pytest.raises(fitstore.NotFoundError):
        client.get_version(transformer.reference_)
    assert bits(transformer.transform(X)) == bits(before)


def test_a_parallel_search_leaves_no_versions_and_the_best_is_published(tmp_path):
    with fitstore.local(tmp_path) as client:
        scores = cross_val_score(model(client), X, Y, cv=3, n_jobs=2, error_score="raise")
        assert scores.tolist() == cross_val_score(model(client), X, Y, cv=3).tolist()
        grid = {"features__spec": [smoothed(m) for m in np.array([1, 1000])]}
        search = GridSearchCV(model(client), grid, cv=3, n_jobs=2, scoring="neg_log_loss", error_score="raise")
        search.fit(X, Y)
        assert len(set(search.cv_results_["mean_test_score"])) == 2
        assert client.list_pipelines() == []
        version = search.best_estimator_["features"].publish()
        assert [version.digest for version in client.list_versions("churn")] == [version.digest]
        served = client.transform("churn@1", X).features.to_numpy()
        assert np.array_equal(search.best_estimator_["model"].predict_proba(served), search.predict_proba(X))
    assert not is_served(tmp_path)


def test_its_pickle_works_in_another_process_against_another_store(tmp_path):
    with fitstore.local(tmp_path / "first") as client:
        fitted = model(client).fit(X, Y)
        expected = fitted.predict_proba(X)
    (tmp_path / "model").write_bytes(pickle.dumps((fitted, X, expected)))
    (tmp_path / "first").rename(tmp_path / "gone")
    code = """
import fitstore, pickle
model, X, expected = pickle.load(open("model", "rb"))
model.set_params(features__client=fitstore.local("second"))
print((model.predict_proba(X) == expected).all(), model["features"].publish().version)
"""
    assert python(code, cwd=tmp_path) == "True 1\n"
    assert not (tmp_path / "first").exists()


def test_without_a_client_it_follows_the_environment(client, address, name, monkeypatch):
    monkeypatch.setenv("FITSTORE_SERVER", address)
    version = FitstoreTransformer(name, CHURN_SPEC).fit(X, Y).publish()
    assert client.get_version(f"{name}@1").digest == version.digest


def test_a_clone_is_unfitted_and_shares_the_client(client, name):
    copy = clone(FitstoreTransformer(name, smoothed(1), client).fit(X, Y))
    assert copy.get_params() == {"name": name, "spec": smoothed(1), "client": client}
    for use in (lambda: copy.transform(X), copy.publish, copy.get_feature_names_out):
        with pytest.raises(NotFittedError):
            use()


def test_set_output_names_the_features_and_keeps_the_index(client, name):
    transformer = FitstoreTransformer(name, CHURN_SPEC, client)
    rows = X.set_axis(X.index[::-1])
    for frame in (transformer.set_output(transform="pandas").fit_transform(rows, Y), transformer.transform(rows)):
        assert frame.columns.tolist() == transformer.get_feature_names_out().tolist() == CHURN_FEATURES
        assert frame.index.equals(rows.index)
    assert transformer.set_output(transform="polars").transform(pl.from_pandas(X)).columns == CHURN_FEATURES
    assert (transformer.feature_names_in_.tolist(), transformer.n_features_in_) == (list(X), X.shape[1])
    with pytest.raises(ValueError, match="feature_names_in_"):
        transformer.get_feature_names_out(["other"])
    joined = make_column_transformer((transformer, list(X)), verbose_feature_names_out=False)
    assert joined.set_output(transform="pandas").fit_transform(X, Y).columns.tolist() == CHURN_FEATURES


def test_the_target_comes_from_y_by_position(client, name):
    rows = pd.DataFrame({"k": ["p", "q", "p"], "y": [0, 0, 0]}, index=[70, 12, 41])
    transformer = FitstoreTransformer(name, mean_of_y("k"), client)
    y = pd.Series([2, 10, 4], index=[12, 41, 70])
    for labels in (y, y.tolist(), y.to_numpy(), y.to_frame(), pl.from_pandas(y)):
        assert transformer.fit_transform(rows, labels).ravel().tolist() == [3, 10, 3]
    assert rows["y"].tolist() == [0, 0, 0]
    for labels, problem in [(y[:2], "X has 3 rows, and y has 2"), (None, "requires y"), (np.eye(3), "one column")]:
        with pytest.raises(ValueError, match=problem):
            transformer.fit(rows, labels)


def test_an_arrays_columns_go_by_position(client, name):
    transformer = FitstoreTransformer(name, {"steps": [step("minmax", "x1")]}, client)
    assert transformer.fit(np.array([[9, 0], [9, 8]])).transform([["a", 2]]).tolist() == [[0.25]]
    with pytest.raises(ValueError, match="X has 1 features"):
        transformer.transform([[2]])
    transformer.set_params(spec=CHURN_SPEC).fit(X, Y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert bits(transformer.transform(X.to_numpy())) == bits(transformer.transform(X[X.columns[::-1]]))
