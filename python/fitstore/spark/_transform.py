"""Ships one version to the executors, and journals the job."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
from pyspark.sql import DataFrame

from fitstore.client import Client
from fitstore.results import Receipt
from fitstore.spark import _features
from fitstore.spark._columns import Selection, check_kept, find_kept, without_rows


@dataclass(frozen=True)
class Transformed:
    """The result of a transform on Spark.

    Attributes:
        features: A lazy frame of the kept columns, then the features. Missing is NaN.
        names: The features' names, in order.
        receipt: What produces them, however often the frame is computed and however aliases move.
    """

    features: DataFrame
    names: list[str] = field(repr=False)
    receipt: Receipt


def transform(
    client: Client,
    reference: str,
    frame: DataFrame,
    *,
    keep: str | Iterable[str] = (),
    request_id: str = "",
    expected_digest: str = "",
) -> Transformed:
    """As `Client.transform`, on Spark. The journal gets one record of no rows, which names the version.

    A bad row fails the action that computes the features. Inside `own_errors` it raises fitstore's exception.
    That action also gives an `UnseenWarning` for a column with far more unseen categories than are to be expected.
    """
    header = pa.table(without_rows(frame))
    kept = find_kept(frame, keep)
    answer = client.transform(reference, header, request_id=request_id, expected_digest=expected_digest)
    pinned = f"{answer.receipt.pipeline}@{answer.receipt.digest}"
    selection = Selection(frame, (column.name for column in client.signature(pinned).inputs), kept)
    check_kept(selection.kept, answer.names)
    features = _features.served(selection, client.export_version(pinned), answer.names)
    return Transformed(features, answer.names, answer.receipt)
