"""`StatisticsService`."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Final, Literal, TypeVar

from fitstore._connection import Connection
from fitstore._forms import is_one_frame, tables_of
from fitstore._labels import warn_of_unkept
from fitstore._requests import chunks, timestamp, with_batches
from fitstore.errors import InvalidInputError
from fitstore.v1 import statistics_pb2 as pb
from fitstore.v1 import version_pb2

_Value = TypeVar("_Value")

_MODES: Final = {
    "new": pb.OBSERVE_MODE_UNSPECIFIED,
    "append": pb.OBSERVE_MODE_APPEND,
    "replace": pb.OBSERVE_MODE_REPLACE,
}
_METHODS: Final = {
    "mix": version_pb2.RESMOOTH_METHOD_MIX,
    "mean": version_pb2.RESMOOTH_METHOD_MEAN,
    "pool": version_pb2.RESMOOTH_METHOD_POOL,
    "shift": version_pb2.RESMOOTH_METHOD_SHIFT,
}


class StatisticsCalls(Connection):
    """Records distributions, compares them with training, and corrects for the difference."""

    def observe(
        self, reference: str, data: Any, split: str, *, mode: Literal["new", "append", "replace"] = "new"
    ) -> pb.ObserveResponse:
        """Record the distribution of a frame, or an iterable of frames, as a named split.

        Labels are recorded too, for the rows that have them.
        `mode` says what to do if the split already holds other rows: "new" raises `ConflictError`.
        """
        link = self._link()
        head = observe_request(reference, split, mode)
        return link.upload(
            link.statistics.Observe, lambda: with_batches(head, tables_of(data)), is_safe=is_one_frame(data)
        )

    def _observe_summary(self, head: pb.ObserveRequest, summary: bytes) -> pb.ObserveResponse:
        """Record a distribution that workers have made."""

        def requests() -> Iterator[pb.ObserveRequest]:
            for chunk in chunks(summary):
                yield pb.ObserveRequest(reference=head.reference, split=head.split, mode=head.mode, summary=chunk)

        link = self._link()
        return link.upload(link.statistics.Observe, requests, is_safe=True)

    def drift(self, reference: str, split: str, *, since: datetime | None = None) -> pb.GetDriftResponse:
        """How far a named split, or "traffic", is from training. The worst column comes first.

        If the split has labels, `encodings` says how well each target encoding predicts them, beside training.
        """
        link = self._link()
        request = pb.GetDriftRequest(reference=reference, split=split, since=timestamp(since))
        return link.call(link.statistics.GetDrift, request)

    def resmooth(
        self,
        reference: str,
        splits: str | Iterable[str] = (),
        *,
        method: Literal["mix", "mean", "pool", "shift"] = "mix",
        smoothing: float | Literal["auto", "scikit-learn"] | None = None,
        from_training: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> pb.ResmoothResponse:
        """Make a child version that adds recorded splits to its parent's statistics. By default it keeps the m.

        `from_training` leaves out the splits that the parent used.
        """
        request = pb.ResmoothRequest(
            reference=reference,
            splits=[splits] if isinstance(splits, str) else splits,
            method=_choose(method, _METHODS),
            smoothing="" if smoothing is None else str(smoothing),
            from_training=from_training,
            labels=labels,
        )
        link = self._link()
        reply = link.call(link.statistics.Resmooth, request)
        warn_of_unkept(request.labels, reply.version)
        return reply

    def report(self, reference: str) -> str:
        """A version's distributions, encodings, selection and history as one HTML page."""
        link = self._link()
        return link.call(link.statistics.GetReport, pb.GetReportRequest(reference=reference)).html


def observe_request(reference: str, split: str, mode: str) -> pb.ObserveRequest:
    """An observation's first message."""
    return pb.ObserveRequest(reference=reference, split=split, mode=_choose(mode, _MODES))


def _choose(name: str, choices: Mapping[str, _Value]) -> _Value:
    if name not in choices:
        raise InvalidInputError(f"{name!r} is not one of {', '.join(map(repr, choices))}", "INVALID_REQUEST")
    return choices[name]
