"""`FitService`."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from fitstore import _arrow
from fitstore._connection import Connection
from fitstore._forms import form_of, is_one_frame, tables_of
from fitstore._labels import warn_of_unkept
from fitstore._link import Link
from fitstore._requests import Boundary, boundary, with_batches
from fitstore._spec import SpecLike, read_spec
from fitstore.results import Fit, Rows
from fitstore.v1.fit_pb2 import (
    CheckSpecRequest,
    CheckSpecResponse,
    FitRequest,
    FitResponse,
    UpdateRequest,
    UpdateResponse,
)


class FitCalls(Connection):
    """Fits and updates pipelines. No fit changes what an alias serves, and one that fails stores nothing."""

    def fit(
        self,
        name: str,
        data: Any,
        spec: SpecLike,
        *,
        until: Boundary | None = None,
        draft: bool = False,
        source: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> Fit[None]:
        """Fit `spec` to `data` as the next version of the pipeline `name`.

        Args:
            data: A frame, or an iterable of frames, which need not all fit in memory.
            spec: A dict, the path of a TOML or JSON file, such a file's text, or a `Spec` message.
            until: With `[time]`, where the rows that the version holds end. By default, with the latest row's period.
            draft: Hold the fit in the server's memory, with no number, until `publish` or eviction.
            source: The training data's name, for the lineage.
            labels: Your own notes, for the lineage.
        """
        head = FitRequest(pipeline=name, until=boundary(until), draft=draft, source=source, labels=labels)
        _, last = self._fit(head, spec, data)
        warn_of_unkept(head.labels, last.version)
        return Fit._of(None, last.version, created=last.created)

    def fit_transform(
        self,
        name: str,
        data: Rows,
        spec: SpecLike,
        *,
        until: Boundary | None = None,
        draft: bool = False,
        source: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> Fit[Rows]:
        """As `fit` on one frame, and return the training rows' features too.

        Train the model on these. Their target encodings leave out each row's own label, which
        those from `transform` on the same rows do not.
        """
        form = form_of(data)
        head = FitRequest(
            pipeline=name, return_features=True, until=boundary(until), draft=draft, source=source, labels=labels
        )
        parts, last = self._fit(head, spec, form.table())
        warn_of_unkept(head.labels, last.version)
        return Fit._of(form.from_arrow(parts), last.version, created=last.created)

    def update(
        self,
        reference: str,
        data: Any,
        *,
        since: Boundary | None = None,
        until: Boundary | None = None,
        alias: str = "",
        rows_only: bool = False,
        force: bool = False,
        source: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> Fit[None]:
        """Make a child of a version with windows, in which `data` replaces whole periods.

        If that changes nothing, the result is the version itself, so a retry is safe.

        Args:
            reference: The version to start from.
            data: A frame, or an iterable of frames.
            since: Where the periods to replace start. By default, with the first that has a row.
            until: Where they end. By default, with the latest row's period.
            alias: An alias to move to the child. If it no longer points to the parent, nothing is stored,
                and this raises `ConflictError`.
            rows_only: Let the labels fall further behind the rows, which then need no target column.
            force: Let a period be left with fewer rows or labels than it had.
            source: The data's name, for the lineage.
            labels: Your own notes, for the lineage.
        """
        head = UpdateRequest(
            reference=reference,
            since=boundary(since),
            until=boundary(until),
            alias=alias,
            rows_only=rows_only,
            force=force,
            source=source,
            labels=labels,
        )
        _, last = self._update(head, data)
        warn_of_unkept(head.labels, last.version)
        return Fit._of(None, last.version, created=last.created)

    def update_transform(
        self,
        reference: str,
        data: Rows,
        *,
        since: Boundary | None = None,
        until: Boundary | None = None,
        alias: str = "",
        rows_only: bool = False,
        force: bool = False,
        source: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> Fit[Rows]:
        """As `update` on one frame, and return each row's features as of its own period too."""
        form = form_of(data)
        head = UpdateRequest(
            reference=reference,
            since=boundary(since),
            until=boundary(until),
            alias=alias,
            return_features=True,
            rows_only=rows_only,
            force=force,
            source=source,
            labels=labels,
        )
        parts, last = self._update(head, form.table())
        warn_of_unkept(head.labels, last.version)
        return Fit._of(form.from_arrow(parts), last.version, created=last.created)

    def _check_spec(self, spec: SpecLike) -> CheckSpecResponse:
        """What the server makes of a spec, for callers that must know before they send any rows."""
        link = self._link()
        spec = read_spec(spec)
        request = CheckSpecRequest(spec_text=spec) if isinstance(spec, str) else CheckSpecRequest(spec=spec)
        return link.call(link.fit.CheckSpec, request)

    def _fit(self, head: FitRequest, spec: SpecLike, data: Any) -> tuple[list[pa.RecordBatch], FitResponse]:
        link = self._link()
        spec = read_spec(spec)
        head.MergeFrom(FitRequest(spec_text=spec) if isinstance(spec, str) else FitRequest(spec=spec))
        return _learn(link, link.fit.Fit, head, data)

    def _update(self, head: UpdateRequest, data: Any) -> tuple[list[pa.RecordBatch], UpdateResponse]:
        link = self._link()
        return _learn(link, link.fit.Update, head, data)


def _learn(link: Link, method: Any, head: Any, data: Any) -> tuple[list[pa.RecordBatch], Any]:
    """Send `head` and then `data`, and give any features and the last reply."""

    def attempt() -> tuple[list[pa.RecordBatch], Any]:
        parts = []
        with link.stream(method) as stream:
            stream.send_all(with_batches(head, tables_of(data)))
            for reply in stream.call:
                if reply.HasField("features"):
                    parts.append(_arrow.decode(reply.features))
        return parts, reply

    return link.repeating(attempt, is_safe=is_one_frame(data))
