"""`fitstore.spark` on a cluster with two executor processes, against a real server."""

import io
import os
import re
import sys
import warnings
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyspark
import pytest
from google.protobuf.json_format import ParseDict
from pyspark.sql import SparkSession, functions
from routes import ROUTES, Table
from support import ROOT, bits, mean_of_y, run, serve, step

import fitstore
from fitstore.v1.spec_pb2 import Spec

pytestmark = [pytest.mark.spark, pytest.mark.timeout(600)]

ROWS = 1500
CLUSTER = {
    "SPARK_HOME": str(Path(pyspark.__file__).parent),
    "SPARK_SCALA_VERSION": "2.13",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
}
TARGET = {"column": "y", "type": "binary"}
SHORT = {
    "target": TARGET,
    "folds": {"column": "fold"},
    "steps": [step("standard", "a"), step("target", "city", "shop")],
}
EVERY_STEP = {
    "target": TARGET,
    "folds": {"column": "fold"},
    "steps": [
        step("minmax", "a", suffix="_minmax"),
        step("robust", "a", suffix="_robust"),
        step("clip", "a", suffix="_clip"),
        step("bins", "a", suffix="_bin", count=4),
        step("log1p", "b", suffix="_log"),
        step("passthrough", "a"),
        step("impute", "b", strategy="median"),
        step("standard", "b"),
        step("cross", "city", "plan", name="pair"),
        step("onehot", "plan", suffix="_is"),
        step("ordinal", "plan"),
        step("frequency", "shop", suffix="_share"),
        step("target", "city", "shop", "pair"),
        step("lasso", "a", "b", "city", "shop", "pair"),
    ],
}


def table(seed=0):
    rng = np.random.default_rng(seed)
    a = rng.normal(50, 10, ROWS)
    city = rng.integers(0, 12, ROWS)
    return pa.table(
        {
            "id": np.arange(ROWS),
            "a": a,
            "b": pa.array(rng.exponential(3, ROWS), mask=rng.random(ROWS) < 0.1),
            "city": pa.array([f"도시 {at}" for at in city], mask=rng.random(ROWS) < 0.05),
            "shop": rng.zipf(1.5, ROWS) % 300 + 2**53,
            "plan": rng.choice(["basic", "plus", "v1.5"], ROWS),
            "fold": rng.integers(0, 4, ROWS),
            "y": (rng.random(ROWS) < 1 / (1 + np.exp((50 - a) / 10 + (city - 6) / 3))).astype(int),
        }
    )


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    directory = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.local.dir": str(directory),
        "spark.sql.warehouse.dir": str(directory / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        # Every partition then has several batches.
        "spark.sql.execution.arrow.maxRecordsPerBatch": "200",
        # The jobs are too short to repay Java's optimising compiler.
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for variable, value in CLUSTER.items():
            patch.setenv(variable, value)
        with SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame(table()).repartition(2).localCheckpoint()


def collected(features):
    return features.toArrow().sort_by("id").to_pandas()


def assert_agrees(client, name, frame, spec, rows=table):
    """Both the training features and the served ones are those of a fit on one machine."""
    fit = fitstore.spark.fit_transform(client, name, frame, spec, keep="id")
    whole = client.fit_transform(f"{name}_whole", rows(), spec)
    assert (fit.version, fit.created, fit.details.rows, fit.names) == (1, True, ROWS, whole.names)
    features = collected(fit.features)
    assert features.pop("id").tolist() == list(range(ROWS))
    assert list(features) == whole.names
    np.testing.assert_allclose(features, whole.features.to_pandas(), rtol=1e-9, atol=1e-12)
    ours, theirs = (client.transform(one.reference, rows(1)).features.to_pandas() for one in (fit, whole))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
    return fit


def assert_absent(client, name):
    assert name not in [pipeline.name for pipeline in client.list_pipelines()]


def test_one_partition_agrees_with_one_machine(client, name, frame):
    assert_agrees(client, name, frame.coalesce(1), EVERY_STEP)


def test_dates_expressions_and_lookups_agree_with_one_machine(client, name, spark):
    moments = pd.Series(pd.date_range("2026-03-07", periods=60, freq="47min", tz="UTC", unit="us"))
    rows = pa.table(
        {
            "id": np.arange(60),
            "at": moments,
            "clock": moments.dt.tz_localize(None),
            "day": moments.dt.date,
            "written": moments.dt.strftime("%m/%d/%Y"),
            "is_member": [True, False, None] * 20,
            "code": ["007", "a-1", "b-2", None] * 15,
        }
    )
    spec = {
        "steps": [
            step("date", "at", "clock", "day", parts=["hour", "epoch"], zone="America/New_York"),
            step("date", "written", parts=["day"], format="%m/%d/%Y"),
            {"kind": "expr", "name": "hours", "sql": "CASE WHEN is_member THEN date_diff('hour', written, at) END"},
            {"kind": "expr", "name": "number", "sql": "CAST(split_part(code, '-', -1) AS INTEGER)"},
            {"kind": "expr", "name": "key", "sql": "left(code, 1) || written_day"},
            step("frequency", "key"),
            step("lookup", "code", table={"007": 1, "": 2}),
            step("drop", "day_hour"),
        ]
    }
    frame = spark.createDataFrame(rows).withColumn("clock", functions.col("at").cast("timestamp_ntz")).repartition(3)
    whole = client.fit_transform(f"{name}_whole", rows, spec)
    fit = fitstore.spark.fit_transform(client, name, frame, spec, keep="id")
    served = fitstore.spark.transform(client, whole.reference, frame, keep="id")
    assert fit.names == whole.names
    assert [bits(collected(it).drop(columns="id")) for it in (fit.features, served.features)] == [
        bits(whole.features)
    ] * 2


def test_seven_partitions_agree_with_one_machine(client, name, frame):
    assert_agrees(client, name, frame.repartition(7).localCheckpoint(), EVERY_STEP)


def test_the_steps_that_derive_features_agree_with_one_machine_under_weights_and_groups(client, name, spark):
    def rows(seed=0):
        rng = np.random.default_rng([seed, 1])
        words = rng.choice(["senior", "junior", "data", "nurse", "engineer", "관리자"], (ROWS, 2))
        more = {
            "title": [" ".join(pair) for pair in words],
            "signed": pa.array(rng.integers(1_700_000_000, 1_800_000_000, ROWS), pa.timestamp("s", "UTC")),
            "exposure": rng.exponential(1, ROWS) * (rng.random(ROWS) > 0.1),
        }
        return pa.table(table(seed).to_pydict() | more)

    spec = {
        "target": TARGET | {"weight": "exposure"},
        "folds": {"group": ["shop", "plan"]},
        "steps": [
            {"kind": "expr", "name": "ratio", "sql": "a / nullif(b, 0)"},
            step("date", "signed", parts=["weekday", "hour"], zone="Europe/Paris"),
            step("impute", "city", strategy="most_frequent"),
            step("aggregate", "city", "signed_weekday", of="ratio", statistics=["count", "sum", "mean", "std"]),
            step("lookup", "plan", table={"basic": 1, "plus": 2}, default=0),
            step("text", "title"),
            step("target", "city"),
            step("lasso", "a", "city", "plan", alpha=0.001),
            step("drop", "ratio"),
        ],
    }
    frame = spark.createDataFrame(rows()).repartition(3).localCheckpoint()
    fit = assert_agrees(client, name, frame, spec, rows)
    whole = f"{name}_whole@1"
    served = collected(fitstore.spark.transform(client, fit.reference, frame, keep="id").features).drop(columns="id")
    np.testing.assert_allclose(served, client.transform(whole, rows()).features.to_pandas(), rtol=1e-9, atol=1e-12)

    fitstore.spark.observe(client, fit.reference, frame, "again")
    client.observe(whole, rows(), "again")
    children = (client.resmooth(parent, "again", method="pool").version for parent in (fit.reference, whole))
    ours, theirs = (client.transform(f"{one.pipeline}@{one.version}", rows(1)).features.to_pandas() for one in children)
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
    drifts = {column.column: column.psi for column in client.drift(fit.reference, "again").columns}
    assert (drifts["title"], drifts["signed"], max(drifts.values())) == (0, 0, 0)


def test_a_tree_over_64_partitions_some_empty_agrees_with_one_machine(client, name, frame):
    spread = frame.repartition(64, frame.id % 50).localCheckpoint()
    assert spread.rdd.getNumPartitions() == 64
    assert 16 < spread.select(functions.spark_partition_id()).distinct().count() <= 50
    assert_agrees(client, name, spread, SHORT)


def test_a_task_that_fails_part_way_is_retried_and_counted_once(client, name, frame, tmp_path):
    def fail_once(batches):
        task = pyspark.TaskContext.get()
        for at, batch in enumerate(batches):
            if (task.partitionId(), task.attemptNumber(), at) == (1, 0, 3):
                (tmp_path / str(task.stageId())).touch()
                raise OSError("the disk went away")
            yield batch

    assert_agrees(client, name, frame.mapInArrow(fail_once, frame.schema), SHORT)
    # Once in each of two rounds, and once for the training features.
    assert len(list(tmp_path.iterdir())) == 3


def test_partials_of_many_pieces_survive_the_tree(client, name, spark):
    rows = spark.range(0, 18_000, numPartitions=9).selectExpr("repeat(string(id % 9000 + 1e4), 100) as key")
    spec = {"steps": [step("frequency", "key")]}
    fit = fitstore.spark.fit(client, name, rows, spec)
    out = client.transform(fit.reference, rows.toArrow())
    assert (out.unseen, out.features["key"].unique().to_pylist()) == ({}, [2 / 18_000])


def test_hashed_folds_ignore_partitioning_and_hide_each_rows_label(client, name, frame):
    encoder = step("target", "id", suffix="_te", smoothing=0)
    spec = {"target": {"column": "a", "type": "continuous"}, "folds": {"seed": 2**60}, "steps": [encoder]}
    tagged = frame.withColumn("tags", functions.create_map("plan", "a"))
    first = fitstore.spark.fit_transform(client, name, tagged, ParseDict(spec, Spec()), keep=["id", "a", "tags"])
    second = fitstore.spark.fit_transform(client, name, tagged.repartition(3), spec, keep="id", draft=True)
    features = collected(first.features)
    assert [dict(tags) for tags in features["tags"]] == [{row["plan"]: row["a"]} for row in table().to_pylist()]
    np.testing.assert_allclose(collected(second.features)["id_te"], features["id_te"], rtol=1e-9)
    # No other row has this id, so each row gets the mean of the other folds, and that reveals its fold.
    assert features["id_te"].nunique() == 5
    for prior in features["id_te"].unique():
        assert prior == pytest.approx(features["a"][features["id_te"] != prior].mean(), rel=1e-9)


def test_rows_whose_hash_changes_between_passes_are_refused(client, name, frame):
    stamped = frame.withColumn("loaded", functions.current_timestamp())
    with pytest.raises(fitstore.InvalidInputError, match="the rows changed between two passes"):
        fitstore.spark.fit_transform(client, name, stamped, {**SHORT, "folds": {}})
    assert_absent(client, name)


def test_a_repeated_fit_by_groups_is_the_same_version(client, name, frame):
    spec = {**SHORT, "folds": {"group": "shop"}}
    first = fitstore.spark.fit(client, name, frame, spec, source="lake", labels={"run": "7"})
    again = fitstore.spark.fit_transform(client, name, frame, spec)
    assert (again.version, again.digest, again.created) == (1, first.digest, False)
    assert (first.details.source, dict(first.details.labels)) == ("lake", {"run": "7"})
    whole = client.fit_transform(name, table(), spec, draft=True).features
    ours, theirs = (features.sort_by("a").to_pandas() for features in (again.features.toArrow(), whole))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def test_features_are_bit_identical_to_the_sidecars_however_the_alias_moves(client, name, spark):
    fit = client.fit(name, table(), EVERY_STEP)
    client.set_alias(name, "prod", fit.version)
    rows = table(1).rename_columns({"city": " City"})
    rows = rows.append_column("list.price", pa.array([Decimal("1.50")] * ROWS))
    rows = rows.append_column("seen", pa.array(np.arange(ROWS), pa.timestamp("us", "UTC")))
    keep = ["id", "list.price", "seen"]
    out = fitstore.spark.transform(client, f"{name}@prod", spark.createDataFrame(rows), keep=keep, request_id=name)
    client.set_alias(name, "prod", client.fit(name, table(2), SHORT).version, force=True)

    features = collected(out.features)
    assert list(features) == keep + fit.names
    assert bits(features[out.names]) == bits(client.transform(fit.reference, rows).features)
    assert features["list.price"].tolist() == rows["list.price"].to_pylist()
    assert features["seen"].tolist() == rows["seen"].to_pylist()
    assert out.receipt == (name, name, 1, fit.digest)
    (record,) = client.audit(request_id=name)
    assert (record.reference, record.digest, record.rows) == (f"{name}@prod", fit.digest, 0)


def test_an_observed_split_is_the_one_that_the_server_would_record(client, name, spark):
    fit = client.fit(name, table(), SHORT)
    rows = spark.createDataFrame(table(1)).repartition(9).localCheckpoint()
    observed = fitstore.spark.observe(client, f"{name}@latest", rows, "spark")
    assert (observed.changed, observed.split.rows) == (True, ROWS)
    assert not fitstore.spark.observe(client, fit.reference, rows, "spark", mode="append").changed

    client.observe(fit.reference, table(1), "whole")

    def pooled(split):
        child = client.resmooth(fit.reference, split, method="pool").version
        return client.transform(f"{name}@{child.version}", table(2)).features.to_pandas()

    def drift(split):
        return {column.column: column.psi for column in client.drift(fit.reference, split).columns}

    np.testing.assert_allclose(pooled("spark"), pooled("whole"), rtol=1e-9)
    assert drift("spark") == pytest.approx(drift("whole"), rel=1e-9)


def test_rows_without_labels_are_observed_as_the_server_would(client, name, spark):
    fit = client.fit(name, table(), SHORT)
    rows = table(1)
    # The first partitions have no label at all.
    is_late = (np.arange(ROWS) < ROWS // 2) | (np.arange(ROWS) % 3 == 0)
    rows = rows.drop_columns("y").append_column("y", pa.array(rows["y"].to_numpy(), mask=is_late))
    frame = spark.createDataFrame(rows).repartitionByRange(4, "id")
    split = fitstore.spark.observe(client, fit.reference, frame, "spark").split
    assert (split.rows, split.labelled_rows) == (ROWS, (~is_late).sum())

    known = rows.filter(~is_late)
    y = known["y"].to_numpy()
    features = client.transform(fit.reference, known).features
    expected = {k: 1 - np.mean((y - features[k].to_numpy()) ** 2) / y.var() for k in ("city", "shop")}
    client.observe(fit.reference, rows, "whole")
    for split in ("spark", "whole"):
        encodings = client.drift(fit.reference, split).encodings
        assert {skill.column: skill.r2 for skill in encodings} == pytest.approx(expected, abs=1e-12)


def test_a_bad_value_fails_the_job_with_its_place(client, name, spark):
    rows = spark.range(0, 1000, numPartitions=2).selectExpr("if(id = 950, 'oops', string(id)) as x")
    spec = {"steps": [step("standard", "x")]}
    message = r'^partition 1: step 1 \(standard\), column "x", row 451: "oops" '
    with pytest.raises(fitstore.InvalidInputError, match=message) as caught:
        fitstore.spark.fit(client, name, rows, spec)
    assert (caught.value.step, caught.value.column, caught.value.row, caught.value.value) == (1, "x", 451, "oops")
    assert caught.value.reason == "INVALID_VALUE"
    assert_absent(client, name)

    features = fitstore.spark.transform(client, client.fit(name, {"x": [1, 2]}, spec).reference, rows).features
    with pytest.raises(fitstore.InvalidInputError, match=message), fitstore.spark.own_errors():
        features.collect()


def test_a_limit_keeps_its_class(client, name, spark):
    rows = spark.range(1, numPartitions=1).selectExpr("repeat('x', 5000) as x")
    with pytest.raises(fitstore.LimitError, match="over the limit of 4096"):
        fitstore.spark.fit(client, name, rows, {"steps": [step("onehot", "x")]})


@pytest.mark.parametrize(
    ("steps", "keep", "message"),
    [
        ([step("target", "city", scheme="expanding")], [], 'Use `scheme = "kfold"`'),
        ([step("standard", "age")], [], 'column "age": the input has no such column; it has "id", "a"'),
        ([step("standard", "a", colour=1)], [], "colour"),
        ([step("standard", "a")], ["key"], "no such column to keep"),
        ([step("passthrough", "a")], ["a"], "both kept and a feature"),
    ],
    ids=["expanding", "absent", "option", "absent kept", "kept feature"],
)
def test_a_bad_request_stores_nothing(client, name, frame, steps, keep, message):
    with pytest.raises(fitstore.InvalidInputError, match=message):
        fitstore.spark.fit_transform(client, name, frame, {"target": TARGET, "steps": steps}, keep=keep)
    assert_absent(client, name)


def test_a_frame_without_rows_is_refused(client, name, frame):
    with pytest.raises(fitstore.InvalidInputError, match="there are no rows to fit"):
        fitstore.spark.fit(client, name, frame.limit(0), SHORT)


def test_the_manuals_job_goes_from_spark_submit_to_a_served_version(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "fitstore").symlink_to(os.environ["FITSTORE_BINARY"])
    block = re.search(r"```console\n(.*?)```", (ROOT / "docs/spark.md").read_text(), re.DOTALL)[1]
    lines = block.replace("\\\n", "").splitlines()
    script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
    path = os.pathsep.join([str(tmp_path), f"{CLUSTER['SPARK_HOME']}/bin", os.environ["PATH"]])
    with serve(tmp_path / "store") as address:
        script = script.replace("127.0.0.1:50051", address)
        printed = run("bash", "-ec", script, cwd=tmp_path, env={**os.environ, **CLUSTER, "PATH": path})
    promised = [re.escape(line).replace("…", ".*") for line in lines if not line.startswith("$ ")]
    assert re.search("\n(?:.*\n)*".join(promised), printed), printed
    features = pd.read_parquet(tmp_path / "features")
    assert (len(features), list(features)[:3]) == (1000, ["customer", "churned", "age"])


@dataclass
class OnSpark:
    """What one of Spark's readers gives."""

    read: object

    def fit(self, client, name, table):
        fitstore.spark.fit(client, name, self.read(table), table.spec)

    def transform(self, client, reference, table):
        features = fitstore.spark.transform(client, reference, self.read(table), keep="row").features
        return features.toArrow().sort_by("row").to_pandas()


def test_spark_is_one_more_route_that_gives_the_same_features(client, name, spark, tmp_path):
    on_spark = {
        "Spark CSV": OnSpark(lambda table: spark.read.csv(str(table.csv), header=True, inferSchema=True)),
        "Spark Parquet": OnSpark(lambda table: spark.read.parquet(str(table.parquet))),
    }
    table = Table(0, tmp_path)
    routes = {**on_spark, **ROUTES}
    for place, (training, trainer) in enumerate(routes.items()):
        trainer.fit(client, f"{name}{place}", table)
        for serving, server in (routes if training in on_spark else on_spark).items():
            table.check(server.transform(client, f"{name}{place}@1", table), (training, serving))


def test_timestamps_fitted_on_spark_are_known_in_the_files_that_it_writes(address, client, name, spark, tmp_path):
    frame = spark.createDataFrame([(datetime(2026, 3, 1), 1), (datetime(2026, 3, 2, 9, 30), 5)], "k timestamp, y long")
    fit = fitstore.spark.fit(client, name, frame, mean_of_y("k"))
    frame.write.parquet(str(tmp_path / "flat"))
    frame.write.partitionBy("k").parquet(str(tmp_path / "partitioned"))
    for directory in ("flat", "partitioned"):
        arguments = [fit.reference, tmp_path / directory, "--keep", "y", "--server", address]
        served = pd.read_csv(io.StringIO(run(os.environ["FITSTORE_BINARY"], "transform", *arguments)))
        assert served.sort_values("y").to_numpy().tolist() == [[1, 1], [5, 5]]


def test_an_action_warns_once_of_far_more_unseen_rows_than_training_had(client, name, frame):
    fit = client.fit(name, table(1), SHORT)
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitstore.spark.transform(client, fit.reference, frame).features.toArrow()
        renamed = frame.withColumn("city", functions.concat("city", functions.lit("!")))
        fitstore.spark.transform(client, fit.reference, renamed).features.toArrow()
    assert [warning.message.column for warning in caught if warning.category is fitstore.UnseenWarning] == ["city"]


def test_a_fit_ends_where_it_is_told_and_later_rows_warn_of_stale_windows(spark, client, name):
    log = pd.DataFrame({"time": [f"2024-01-0{day}" for day in range(1, 8)], "k": "a", "amount": range(7)})
    spec = {"time": {"column": "time", "every": "1d"}, "steps": [step("aggregate", "k", of="amount", over=["2d"])]}
    frame = spark.createDataFrame(log)
    fit = fitstore.spark.fit(client, name, frame, spec, until="2024-01-05")
    assert fit.details.windows.rows_until.ToDatetime() == datetime(2024, 1, 5)
    with pytest.warns(fitstore.StaleWarning, match="by 2 periods"):
        fitstore.spark.transform(client, fit.reference, frame.coalesce(1)).features.toArrow()


def test_windows_fit_and_transform_as_on_one_machine(client, name, spark):
    times = np.datetime64("2026-03-01", "us") + np.random.default_rng(0).integers(0, 30 * 24, ROWS).astype("m8[h]")
    rows = table().append_column("time", pa.array(times, pa.timestamp("us", "UTC")))
    spec = {
        "target": TARGET,
        "time": {"column": "time", "label_delay": "2d"},
        "steps": [step("target", "city", over=["3d", "all"]), step("aggregate", "shop", of="a", over=["7d"])],
    }
    frame = spark.createDataFrame(rows).repartition(2).localCheckpoint()
    fit = fitstore.spark.fit_transform(client, name, frame, spec, keep="id")
    expected = client.fit_transform(f"{name}_whole", rows, spec).features.to_pandas()
    np.testing.assert_allclose(collected(fit.features)[fit.names], expected, rtol=1e-12)
    recent = frame.where("time >= '2026-03-25'")
    served = collected(fitstore.spark.transform(client, fit.reference, recent, keep="id").features)
    assert len(served) > 200
    np.testing.assert_allclose(served[fit.names], expected.iloc[served["id"]], rtol=1e-12)
