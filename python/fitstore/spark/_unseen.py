"""Carries word of unseen categories and stale windows from the executors to the driver, where the user is."""

import json
import warnings
from pathlib import Path
from typing import TypeAlias

from pyspark import Accumulator, AccumulatorParam, SparkContext, TaskContext

from fitstore.errors import StaleWarning, UnseenWarning

_Warnings: TypeAlias = dict[str | None, UserWarning]
"""The first for each column, and under `None` for the windows."""


class _WarnOnce(AccumulatorParam[_Warnings]):
    """The driver adds each task's value as the task ends, and so before the action returns."""

    def zero(self, value: _Warnings) -> _Warnings:
        return {}

    def addInPlace(self, value1: _Warnings, value2: _Warnings) -> _Warnings:
        if TaskContext.get() is None:
            for column in value2.keys() - value1.keys():
                _warn(value2[column])
        return value2 | value1


def _warn(warning: UserWarning) -> None:
    try:
        warnings.warn(warning, stacklevel=1)
    except UserWarning:
        # A filter has made it an error, which on this thread would only stop Spark's accumulators.
        warnings.showwarning(warning, type(warning), __file__, 0)


class Reporter:
    """Made on the driver, and used in the tasks of one frame."""

    def __init__(self, context: SparkContext) -> None:
        self._warnings: Accumulator[_Warnings] = context.accumulator({}, _WarnOnce())

    def report(self, misses: Path, rows: int) -> None:
        """Pass on what a worker wrote of a partition of so many `rows`."""
        totals = json.loads(misses.read_bytes())
        self._warnings.add({name: UnseenWarning(name, totals["unseen"][name], rows) for name in totals["unexpected"]})
        if totals["stale_by"]:
            self._warnings.add({None: StaleWarning(totals["stale_by"])})
