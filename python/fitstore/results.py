"""What fits and transforms return."""

import warnings
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from fitstore.v1.version_pb2 import Version

Rows = TypeVar("Rows")
"""A pandas, polars or pyarrow frame, one row as a dict, a list of such rows, or a dict of columns."""


class Receipt(NamedTuple):
    """Says which version produced some features. Keep it with the prediction."""

    request_id: str
    pipeline: str
    version: int
    digest: str


@dataclass(slots=True)
class Transformed(Generic[Rows]):
    """The result of a transform.

    Attributes:
        features: The features, in the form that the rows had. Missing is NaN.
        names: The features' names, in order.
        receipt: What produced them.
        unseen: For each column that had categories unseen in training, how many rows had one.
        respelled: The same for other spellings of training categories, such as 20 for "020".
        unexpected: The columns in which far more rows were unseen than training leads one to expect.
        stale_by: By how many periods some row's windows end short of where they should, for want of an update.
    """

    features: Rows
    names: list[str] = field(repr=False)
    receipt: Receipt
    unseen: dict[str, int]
    respelled: dict[str, int]
    unexpected: list[str]
    stale_by: int = 0


@dataclass(frozen=True)
class Fit(Generic[Rows]):
    """The result of a fit or an update.

    Attributes:
        features: From `fit_transform`, the training rows' features, which are what a model should learn from.
            From `update_transform`, the features of the update's rows.
        pipeline: The pipeline's name.
        version: The version's number. Zero for a draft.
        digest: Names this fit in every store.
        created: False if the pipeline already had this digest.
        details: The version in full: inputs, spec, lineage and what each step learned.
    """

    features: Rows = field(repr=False)
    pipeline: str
    version: int
    digest: str
    created: bool
    details: Version = field(repr=False)

    @classmethod
    def _of(cls, features: Rows, version: Version, *, created: bool) -> "Fit[Rows]":
        """The result of a fit that has just ended, whose warnings go to whoever asked for it."""
        for warning in () if version.windows.parent_digest else version.warnings:
            warnings.warn(warning, stacklevel=3)
        return cls(features, version.pipeline, version.version, version.digest, created, version)

    @property
    def names(self) -> list[str]:
        """The features' names, in order."""
        return list(self.details.features)

    @property
    def reference(self) -> str:
        """A reference that can only ever mean this fit. Keep it with the model."""
        return f"{self.pipeline}@{self.digest}"
