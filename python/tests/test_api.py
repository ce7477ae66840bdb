"""Each call of the API, and its errors."""

import json
import os
import pickle
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import grpc
import numpy as np
import pandas as pd
import pytest
from google.protobuf.json_format import ParseDict
from support import CHURN_FEATURES, CHURN_SPEC, bits, churn, mean_of_y, run, serve, step

import fitstore
from fitstore.v1.spec_pb2 import Spec


def scaler(client, name, top, **options):
    return client.fit(name, {"x": [0, top]}, {"steps": [step("minmax", "x")]}, **options)


def test_every_form_of_spec_gives_one_fit(client):
    text = CHURN_SPEC.read_text()
    parsed = tomllib.loads(text)
    from_numpy = {**parsed, "folds": {"count": np.int64(5)}}
    from_numpy["steps"] = [{**one, "columns": pd.Index(one["columns"])} for one in parsed["steps"]]
    specs = [CHURN_SPEC, str(CHURN_SPEC), text, parsed, json.dumps(parsed), ParseDict(parsed, Spec()), from_numpy]
    fits = [client.fit("churn", churn(), spec) for spec in specs]
    assert {(fit.version, fit.digest) for fit in fits} == {(1, client.get_version("churn@prod").digest)}
    assert fits[0].names == CHURN_FEATURES


def test_the_server_reads_a_spec_without_rows(client):
    checked = client._check_spec(ParseDict({**mean_of_y("k"), "folds": {"seed": 2**60}}, Spec()))
    assert checked.target.name == "y"
    assert json.loads(checked.spec_json)["folds"] == {"count": 5, "seed": 2**60}
    assert not client._check_spec({"steps": [step("minmax", "x")]}).HasField("target")
    with pytest.raises(fitstore.InvalidInputError, match="target") as caught:
        client._check_spec({"steps": [step("target", "k")]})
    assert caught.value.reason == "INVALID_SPEC"


def test_the_command_and_the_client_agree(client, address, tmp_path):
    command = [os.environ["FITSTORE_BINARY"], "--server", address]
    train = CHURN_SPEC.with_name("train.csv")
    run(*command, "fit", "churn", train, "--spec", CHURN_SPEC, "-o", tmp_path / "features.parquet")
    fit = client.fit_transform("churn", churn(), CHURN_SPEC)
    assert [version.version for version in client.list_versions("churn")] == [fit.version]
    assert bits(pd.read_parquet(tmp_path / "features.parquet")) == bits(fit.features)


def test_an_error_has_the_servers_message_reason_and_place(client):
    rows = churn("new").astype({"age": object})
    rows.loc[2, "age"] = "서른"
    with pytest.raises(ValueError, match='column "age", row 3: "서른" is not a number') as caught:
        client.transform("churn@prod", rows)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert type(error) is fitstore.InvalidInputError
        assert (error.reason, error.code) == ("INVALID_VALUE", grpc.StatusCode.INVALID_ARGUMENT)
        assert (error.step, error.column, error.row, error.value) == (1, "age", 3, "서른")
        assert str(error) == error.message


@pytest.mark.parametrize(
    ("call", "kind", "reason"),
    [
        (lambda c: c.transform("nothing@1", {"x": 1}), fitstore.NotFoundError, "NOT_FOUND"),
        (lambda c: c.transform("churn", {"x": 1}), fitstore.NotFoundError, "NO_DEFAULT_ALIAS"),
        (lambda c: c.transform("churn@1", {"x": 1}), fitstore.InvalidInputError, "COLUMN_MISMATCH"),
        (lambda c: c.transform("churn@1", churn(), expected_digest="0" * 8), fitstore.ConflictError, "DIGEST_MISMATCH"),
        (lambda c: c.transform("churn@1", churn(), request_id="r" * 300), fitstore.LimitError, "LIMIT_EXCEEDED"),
        (lambda c: c.transform("churn@1", {"x": "x" * (65 << 20)}), fitstore.LimitError, "LIMIT_EXCEEDED"),
        (lambda c: c.fit("bad", churn(), {"steps": [step("magic", "x")]}), fitstore.InvalidInputError, "INVALID_SPEC"),
        (lambda c: c.fit("bad", churn(), {"missing": [np.nan]}), fitstore.InvalidInputError, "INVALID_SPEC"),
        (lambda c: c.delete("churn@1"), fitstore.ConflictError, "VERSION_IN_USE"),
        (lambda c: c.export_version("churn@9"), fitstore.NotFoundError, "NOT_FOUND"),
        (lambda c: c.observe("churn@9", churn(), "test"), fitstore.NotFoundError, "NOT_FOUND"),
        (lambda c: c.resmooth("churn@1", method="best"), fitstore.InvalidInputError, "INVALID_REQUEST"),
    ],
)
def test_each_failure_has_its_class_and_reason(client, call, kind, reason):
    with pytest.raises(kind) as caught:
        call(client)
    assert caught.value.reason == reason


def test_aliases_move_roll_back_and_remember(client, name):
    first = scaler(client, name, 10)
    second = scaler(client, name, 20)
    client.set_alias(name, "prod", first.version)
    between = datetime.now(UTC)
    assert client.set_alias(name, "prod", second.digest).previous == 1
    assert client.rollback_alias(name, "prod").version == 1
    assert {pipeline.name: dict(pipeline.aliases) for pipeline in client.list_pipelines()}[name] == {"prod": 1}
    assert not client.remove_alias(name, "prod").HasField("version")
    assert [move.version for move in client.alias_history(name, "prod")] == [1, 2, 1, 0]
    assert [move.version for move in client.alias_history(name, "prod", at=between)] == [1]


def test_versions_are_described_compared_and_deleted(client, name):
    first = scaler(client, name, 10, source="a.csv", labels={"by": "me"})
    second = scaler(client, name, 20)
    version = client.get_version(f"{name}@1")
    assert (version.source, dict(version.labels), version.rows) == ("a.csv", {"by": "me"}, 2)
    changes = client.diff(first.reference, second.reference).statistics
    assert (10, 20) in [(change.before.number_value, change.after.number_value) for change in changes]
    client.transform(second.reference, {"x": 1})
    with pytest.raises(fitstore.ConflictError):
        client.delete(second.reference)
    assert client.delete(second.reference, force=True).HasField("delete_time")


def test_a_draft_serves_but_has_no_number_until_published(client, name):
    draft = scaler(client, name, 10, draft=True)
    assert client.transform(draft.reference, {"x": 5}).receipt.version == draft.version == 0
    assert name not in [pipeline.name for pipeline in client.list_pipelines()]
    assert client.publish(draft.reference).version == 1


def test_an_export_of_many_chunks_serves_in_another_store(client, name, tmp_path):
    keys = {"k": [f"key {place}" for place in range(200_000)]}
    fit = client.fit(name, keys, {"steps": [step("ordinal", "k")]})
    exported = client.export_version(fit.reference)
    assert len(exported) > 2 << 20
    with fitstore.local(tmp_path) as other:
        assert other.import_version(exported).digest == fit.digest
        assert other.transform(f"{name}@1", keys).features == client.transform(f"{name}@1", keys).features
        with pytest.raises(fitstore.FitstoreError) as caught:
            other.import_version(exported[:-1] + bytes([exported[-1] ^ 1]))
        assert caught.value.reason == "DAMAGED"


def test_a_split_is_observed_compared_and_used_to_resmooth(client, name):
    fit = client.fit(name, {"k": list("pppq"), "y": [2, 4, 6, 12]}, mean_of_y("k", smoothing=2))
    later = {"k": list("qqqr"), "y": [14, 16, 18, 10]}
    assert client.observe(fit.reference, {"k": ["z"], "y": [0]}, "test").changed
    with pytest.raises(fitstore.ConflictError):
        client.observe(fit.reference, later, "test")
    assert client.observe(fit.reference, later, "test", mode="append").split.rows == 5
    assert client.observe(fit.reference, later, "test", mode="replace").split.rows == 4
    assert {column.column: column.unseen_rate for column in client.drift(fit.reference, "test").columns}["k"] == 0.25

    for options, expected in [
        ({"method": "shift"}, [12.1, 15.75, 12.5, 13.75]),
        ({"method": "pool", "smoothing": 0}, [4, 15, 10, 10.25]),
    ]:
        child = client.resmooth(fit.reference, "test", **options).version
        served = client.transform(f"{name}@{child.version}", {"k": list("pqrz")})
        assert served.features["k"] == pytest.approx(expected)
    assert fit.digest in client.report(fit.reference)


def test_a_child_keeps_its_parents_splits_unless_it_starts_from_training(client, name):
    fit = client.fit(name, {"k": ["p"] * 10, "y": [0] * 10}, mean_of_y("k", smoothing=0))
    client.observe(fit.reference, {"k": ["p"] * 100, "y": [1] * 100}, "first")
    client.observe(fit.reference, {"k": ["p"] * 20, "y": [2] * 20}, "second")
    parent = client.resmooth(fit.reference, "first", method="pool").version
    for from_training, splits, mean in [(False, ["first", "second"], 140 / 130), (True, ["second"], 40 / 30)]:
        child = client.resmooth(
            f"{name}@{parent.version}", "second", method="pool", from_training=from_training
        ).version
        assert list(child.resmoothing.splits) == splits
        assert client.transform(f"{name}@{child.version}", {"k": ["p"]}).features["k"] == pytest.approx([mean])


def test_a_receipt_finds_and_verifies_its_request(client, name):
    rows = churn("new")
    receipt = client.transform("churn@prod", rows, request_id=name, entity="customer").receipt
    assert receipt == (name, "churn", 1, client.get_version("churn@1").digest)
    (record,) = client.audit(request_id=name, entity="c1002")
    assert (record.reference, record.rows, list(record.entity_rows)) == ("churn@prod", len(rows), [2])
    assert client.verify(name, rows).matches
    assert client.verify(name, rows.iloc[[1]], entity="c1002").matches
    assert not client.verify(name, rows.assign(spend=1.0)).matches


def test_audit_reads_every_page_of_calls_from_many_threads(client, name):
    fit = scaler(client, name, 1)
    start = datetime.now()
    with ThreadPoolExecutor(4) as pool:
        served = list(pool.map(lambda x: client.transform(fit.reference, {"x": x}), range(1100)))
    assert [out.features["x"] for out in served] == list(range(1100))
    journalled = [record.request_id for record in client.audit(pipeline=name, since=start)]
    assert sorted(journalled) == sorted(out.receipt.request_id for out in served)
    assert list(client.audit(pipeline=name, until=start)) == []


def test_audit_gives_the_whole_records_of_a_damaged_journal_and_then_raises(tmp_path):
    with serve(tmp_path) as address, fitstore.connect(address) as client:
        fit = scaler(client, "scaler", 1)
        served = [client.transform(fit.reference, {"x": x}).receipt.request_id for x in (1, 2)]
        (log,) = (tmp_path / "journal").glob("*.log")
        log.write_bytes(b"?" + log.read_bytes()[1:])
        records = client.audit()
        assert next(records).request_id == served[1]
        with pytest.raises(fitstore.FitstoreError, match="lacks record 1,") as raised:
            next(records)
    assert raised.value.reason == "DAMAGED"


def test_explain_gives_the_values_that_are_served(client):
    row = churn("new").iloc[1].to_dict()
    explained = {feature.name: feature.value for feature in client.explain("churn@prod", row).features}
    assert explained == client.transform("churn@prod", row).features


def test_a_signature_names_the_inputs_and_features(client):
    signature = client.signature("churn@prod")
    assert {column.name for column in signature.inputs} == {"age", "months", "spend", "plan", "city"}
    assert list(signature.features) == CHURN_FEATURES


def test_a_sound_store_passes_its_check(tmp_path):
    with fitstore.local(tmp_path) as client:
        client.transform(scaler(client, "scale", 1).reference, {"x": 1})
        checked = client.check()
    assert (checked.versions, checked.records, list(checked.problems)) == (1, 1, [])


def test_a_repair_skips_numbers_only_if_the_store_was_restored(tmp_path):
    with fitstore.local(tmp_path) as client:
        scaler(client, "scale", 1)
        repaired = client.repair()
        assert (list(repaired.repairs), repaired.check.versions, list(repaired.check.problems)) == ([], 1, [])
        assert scaler(client, "scale", 2).version == 2
        client.repair(restored=True)
        assert scaler(client, "scale", 3).version > 3


def test_a_table_is_a_frame_of_what_is_served(client):
    table = client.table("churn@prod", "city")
    groups = churn().groupby("city")["churned"]
    assert dict(zip(table["category"], table["count"], strict=True)) == groups.size().to_dict()
    served = client.transform("churn@prod", churn().head(len(table)).assign(city=table["category"])).features
    assert served["city"].tolist() == table["encoding"].tolist()
    assert client.table("churn@prod", "city", library="polars").to_dict(as_series=False) == table.to_dict("list")
    assert client.table("churn@prod", "city", library="pyarrow").to_pydict() == table.to_dict("list")


def test_labels_that_a_repeated_fit_cannot_keep_are_a_warning(client, name):
    client.fit(name, churn(), CHURN_SPEC, labels={"run": "1"})
    with pytest.warns(UserWarning, match="run=2"):
        assert dict(client.fit(name, churn(), CHURN_SPEC, labels={"run": "2"}).details.labels) == {"run": "1"}
    client.resmooth(f"{name}@1", smoothing=3)
    with pytest.warns(UserWarning, match="run=3"):
        client.resmooth(f"{name}@1", smoothing=3, labels={"run": "3"})


@pytest.mark.parametrize("text", ['"steps": []}', "[]", ""])
def test_a_mistake_in_a_json_file_is_a_json_error(client, name, tmp_path, text):
    (tmp_path / "spec.json").write_text(text)
    with pytest.raises(fitstore.InvalidInputError, match="JSON"):
        client.fit(name, churn(), tmp_path / "spec.json")
