"""Drives a fit's rounds, and stores its version."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, cast

from pyspark.sql import DataFrame, functions

from fitstore._requests import Boundary, boundary
from fitstore._spec import SpecLike
from fitstore.client import Client
from fitstore.errors import InvalidInputError
from fitstore.results import Fit
from fitstore.spark import _features, _worker
from fitstore.spark._columns import Selection, check_kept, find_kept, without_rows
from fitstore.spark._round import Round

_ROUND: Final = Round("summarise", "merge")


def fit(
    client: Client,
    name: str,
    frame: DataFrame,
    spec: SpecLike,
    *,
    until: Boundary | None = None,
    draft: bool = False,
    source: str = "",
    labels: Mapping[str, str] | None = None,
) -> Fit[None]:
    """As `Client.fit`, on Spark. Each round reads `frame`, so it must give the same rows each time."""
    with _worker.scratch() as directory:
        job = _Job(directory, frame, client._check_spec(spec).spec_json, until)
        job.run(name, source, labels)
        return job.store(client, draft=draft)


def fit_transform(
    client: Client,
    name: str,
    frame: DataFrame,
    spec: SpecLike,
    *,
    keep: str | Iterable[str] = (),
    until: Boundary | None = None,
    draft: bool = False,
    source: str = "",
    labels: Mapping[str, str] | None = None,
) -> Fit[DataFrame]:
    """As `fit`, and `.features` is a lazy frame of the columns in `keep`, then the out-of-fold features.

    A Spark frame has no row order to join on, so keep the target and any key. The features read
    `frame` once more.
    """
    with _worker.scratch() as directory:
        job = _Job(directory, frame, client._check_spec(spec).spec_json, until)
        selection = Selection(frame, job.columns, find_kept(frame, keep), job.row_hash)
        done = job.run(name, source, labels)
        names = done["features"]
        check_kept(selection.kept, names)
        if job.row_hash:
            _check_hashes(selection, done["tally"]["checksum"])
        features = _features.for_training(selection, job.path.read_bytes(), names)
        return replace(cast(Fit[DataFrame], job.store(client, draft=draft)), features=features)


class _Job:
    """A fit's files on the driver."""

    def __init__(self, directory: Path, frame: DataFrame, spec_json: str, until: Boundary | None) -> None:
        self._directory = directory
        self._frame = frame
        self.path = directory / "job"
        self._export = directory / "export"
        (directory / "spec").write_text(spec_json, encoding="utf-8")
        end = boundary(until)
        options = [] if end is None else [f"--until={end.ToJsonString()}"]
        begun = json.loads(_worker.run(directory, "begin", directory / "spec", self.path, *options))
        self.columns: list[str] = begun["columns"]
        self.row_hash: str | None = begun["row_hash"]
        _worker.run(directory, "summarise", self.path, 0, rows=[without_rows(frame, self.row_hash)])

    def run(self, name: str, source: str, labels: Mapping[str, str] | None) -> Any:
        """Run rounds until there is an export, and give what the last worker said of it."""
        context = self._frame.sparkSession.sparkContext
        caller = f"spark:{context.sparkUser()}:{context.applicationId}"
        lineage = json.dumps({"source": source, "labels": dict(labels or {}), "caller": caller})
        options = [f"--export={self._export}", f"--pipeline={name}", f"--lineage={lineage}"]
        selection = Selection(self._frame, self.columns, row_hash=self.row_hash)
        while True:
            partials = _ROUND.run(selection, self.path.read_bytes(), self._directory)
            if done := _worker.run(self._directory, "advance", self.path, *partials, *options):
                return json.loads(done)

    def store(self, client: Client, *, draft: bool) -> Fit[None]:
        """Import the export. No row reaches the server."""
        reply = client._import(self._export.read_bytes(), draft=draft)
        version = reply.version
        return Fit._of(None, version, created=reply.created)


def _check_hashes(selection: Selection, checksum: int) -> None:
    """Refuse a frame whose row hashes, the last of the worker's inputs, differ when it is read again.

    Its rows would change folds on the way to their training features, and be encoded with their own labels.
    """
    hashes = selection.frame[len(selection.layout.inputs) - 1]
    if selection.frame.select(functions.sum(functions.shiftright(hashes, 32))).head(1)[0][0] != checksum:
        raise InvalidInputError(
            "the rows changed between two passes of the fit, and folds follow a hash of all their columns. "
            "Drop any column such as current_timestamp(), or checkpoint the frame",
            "INVALID_DATA",
        )
