"""Records a frame's distribution as a split."""

from typing import Literal

from pyspark.sql import DataFrame

from fitstore._calls.statistics import observe_request
from fitstore.client import Client
from fitstore.spark import _worker
from fitstore.spark._columns import Selection, without_rows
from fitstore.spark._round import Round
from fitstore.v1.statistics_pb2 import ObserveResponse


def observe(
    client: Client,
    reference: str,
    frame: DataFrame,
    split: str,
    *,
    mode: Literal["new", "append", "replace"] = "new",
) -> ObserveResponse:
    """As `Client.observe`, on Spark, in one pass. Only the merged statistics reach the server."""
    header = without_rows(frame)
    version = client.get_version(reference)
    pinned = f"{version.pipeline}@{version.digest}"
    head = observe_request(pinned, split, mode)
    export = client.export_version(pinned)
    columns = (*version.inputs, version.target, version.weight)
    selection = Selection(frame, (column.name for column in columns if column.name))
    with _worker.unpacked(export) as path:
        _worker.run(path.parent, "observe", path, 0, rows=[header])
        partials = Round("observe", "merge-observed").run(selection, export, path.parent)
        summary = _worker.run(path.parent, "merge-observed", path, *partials)
    return client._observe_summary(head, summary)
