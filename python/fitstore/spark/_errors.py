"""A worker's failure as one of the package's exceptions, on the executor and again on the driver."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final

from grpc import StatusCode
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from fitstore._ending import Ending
from fitstore.errors import FitstoreError, from_status

_CODES: Final = {code.value[0]: code for code in StatusCode}
_NOTE: Final = "fitstore's report: "
"""Spark hands the driver a traceback as text, in which this marks the line that holds the error."""


def from_worker(status: int, ending: Ending, partition: int | None) -> FitstoreError:
    """The exception for a worker that ended with `status`. Its row numbers count within `partition`."""
    report: dict[str, Any]
    if status < 0:
        advice = "If it ran out of memory, raise spark.executor.memoryOverhead"
        report = {"code": StatusCode.UNAVAILABLE.value[0], "message": f"signal {-status} ended the worker. {advice}"}
    else:
        report = ending.report(status)
    if partition is None:
        return _from_report(report)
    report["message"] = f"partition {partition}: {report['message']}"
    error = _from_report(report)
    error.add_note(_NOTE + json.dumps(report))
    return error


@contextmanager
def own_errors() -> Iterator[None]:
    """Raise fitstore's exception in place of Spark's when a worker fails an action in this block.

    Features are computed lazily, so a bad row shows only when they are written or collected.
    """
    try:
        yield
    except (PySparkException, Py4JJavaError) as failure:
        if found := re.search(rf"^{_NOTE}(.*)", str(failure), re.MULTILINE):
            raise _from_report(json.loads(found[1])) from None
        raise


def _from_report(report: dict[str, Any]) -> FitstoreError:
    return from_status(_CODES[report["code"]], report["message"], report.get("reason", ""), report.get("place", {}))
