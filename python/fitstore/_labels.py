"""The notes that a caller adds to a version's lineage."""

import warnings
from collections.abc import Mapping

from fitstore.v1.version_pb2 import Version


def warn_of_unkept(given: Mapping[str, str], version: Version) -> None:
    """Tell whoever called the calling method which labels `version` lacks, because the pipeline had it already."""
    unkept = [f"{key}={value}" for key, value in sorted(given.items()) if version.labels.get(key) != value]
    if unkept:
        why = "this fit was already stored, and a version's labels never change"
        warnings.warn(f"{why}. These are not kept: {', '.join(map(repr, unkept))}", stacklevel=3)
