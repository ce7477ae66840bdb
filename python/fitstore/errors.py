"""Exceptions, and the one mapping to them from gRPC statuses."""

from collections.abc import Mapping
from typing import Any, Final

from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode


class FitstoreError(Exception):
    """Any failure. `str()` gives the server's message.

    Attributes:
        reason: A name that never changes, such as "INVALID_VALUE". Where the server gave none, the code's name.
        code: The gRPC status code.
        step: The number of the step at fault, from 1.
        column: The column at fault.
        row: The position of the row at fault, from 1, whatever the frame's index.
        value: The offending value, as text.
    """

    code: StatusCode = StatusCode.UNKNOWN

    def __init__(
        self,
        message: str,
        reason: str = "",
        *,
        code: StatusCode | None = None,
        step: int | None = None,
        column: str | None = None,
        row: int | None = None,
        value: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.message = message
        self.reason = reason or self.code.name
        self.step = step
        self.column = column
        self.row = row
        self.value = value


class UnseenWarning(UserWarning):
    """Far more of a column's categories were unseen than training leads one to expect.

    Attributes:
        column: The column.
        unseen: How many rows had an unseen category.
        rows: How many rows there were.
    """

    def __init__(self, column: str, unseen: int, rows: int) -> None:
        super().__init__(column, unseen, rows)
        self.column = column
        self.unseen = unseen
        self.rows = rows

    def __str__(self) -> str:
        return (
            f'column "{self.column}": {self.unseen} of {self.rows} rows have a category that is unseen, which is far '
            "more than training leads one to expect. Check that the column is read as it was for the fit"
        )


class StaleWarning(UserWarning):
    """Some row's windows ended short of where they should, for want of an update.

    Attributes:
        stale_by: By how many periods.
    """

    def __init__(self, stale_by: int) -> None:
        super().__init__(stale_by)
        self.stale_by = stale_by

    def __str__(self) -> str:
        periods = "period" if self.stale_by == 1 else "periods"
        return f"the windows are stale by {self.stale_by} {periods}. An update gives them newer rows"


class InvalidInputError(FitstoreError, ValueError):
    """The spec, an argument or the data is at fault."""

    code = StatusCode.INVALID_ARGUMENT


class NotFoundError(FitstoreError, LookupError):
    """There is no such pipeline, version, draft, alias, split or record."""

    code = StatusCode.NOT_FOUND


class ConflictError(FitstoreError):
    """The store's state forbids it: another digest, other features, a version in use, a split that exists."""

    code = StatusCode.FAILED_PRECONDITION


class LimitError(FitstoreError):
    """A documented limit or the server's memory budget would be passed."""

    code = StatusCode.RESOURCE_EXHAUSTED


class AccessError(FitstoreError):
    """The token is absent or wrong, or the caller's role does not allow the call."""

    code = StatusCode.UNAUTHENTICATED


class UnavailableError(FitstoreError):
    """No server answered in time, or it is overloaded or could not use its disk. A retry may work."""

    code = StatusCode.UNAVAILABLE


_CLASSES: Final[dict[StatusCode, type[FitstoreError]]] = {
    StatusCode.INVALID_ARGUMENT: InvalidInputError,
    StatusCode.NOT_FOUND: NotFoundError,
    StatusCode.FAILED_PRECONDITION: ConflictError,
    StatusCode.ALREADY_EXISTS: ConflictError,
    StatusCode.RESOURCE_EXHAUSTED: LimitError,
    StatusCode.OUT_OF_RANGE: LimitError,
    StatusCode.UNAUTHENTICATED: AccessError,
    StatusCode.PERMISSION_DENIED: AccessError,
    StatusCode.UNAVAILABLE: UnavailableError,
    StatusCode.DEADLINE_EXCEEDED: UnavailableError,
    # The server or a proxy reset the stream.
    StatusCode.CANCELLED: UnavailableError,
}

_ENDED_DURING_A_WRITE: Final = (StatusCode.INTERNAL, "Internal error from Core")
"""What gRPC's asyncio client puts in place of the status of such a call."""


def from_status(code: StatusCode, message: str, reason: str, place: Mapping[str, str]) -> FitstoreError:
    """The exception for a status and its details."""
    kind = UnavailableError if reason == "OVERLOADED" else _CLASSES.get(code, FitstoreError)
    step, row = (int(place[key]) if key in place else None for key in ("step", "row"))
    return kind(message, reason, code=code, step=step, column=place.get("column"), row=row, value=place.get("value"))


def from_rpc_error(error: Any, address: str) -> FitstoreError:
    """The exception for a failed call to `address`, whether it was blocking or asynchronous."""
    code = error.code()
    message = error.details() or ""
    info = error_details_pb2.ErrorInfo()
    for key, value in error.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            any(detail.Unpack(info) for detail in status_pb2.Status.FromString(value).details)
    if info.reason:
        return from_status(code, message, info.reason, info.metadata)
    if (code, message) == _ENDED_DURING_A_WRITE:
        return UnavailableError(f"the call to {address} timed out or was ended while it was sending")
    reason = "LIMIT_EXCEEDED" if _CLASSES.get(code) is LimitError else ""
    return from_status(code, f"the call to {address} failed: {message or code.name}", reason, {})
