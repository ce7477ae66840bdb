"""`FitService`."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from fitstore import _arrow
from fitstore._connection import Connection
from fitstore._forms import form_of, is_one_frame, tables_of
from fitstore._labels import warn_of_unkept
from fitstore._requests import with_batches
from fitstore._spec import SpecLike, read_spec
from fitstore.results import Fit, Rows
from fitstore.v1.fit_pb2 import CheckSpecRequest, CheckSpecResponse, FitRequest, FitResponse


class FitCalls(Connection):
    """Fits pipelines. No fit changes what an alias serves, and one that fails stores nothing."""

    def fit(
        self,
        name: str,
        data: Any,
        spec: SpecLike,
        *,
        draft: bool = False,
        source: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> Fit[None]:
        """Fit `spec` to `data` as the next version of the pipeline `name`.

        Args:
            data: A frame, or an iterable of frames, which need not all fit in memory.
            spec: A dict, the path of a TOML or JSON file, such a file's text, or a `Spec` message.
            draft: Hold the fit in the server's memory, with no number, until `publish` or eviction.
            source: The training data's name, for the lineage.
            labels: Your own notes, for the lineage.
        """
        head = FitRequest(pipeline=name, draft=draft, source=source, labels=labels)
        _, last = self._fit(head, spec, data)
        warn_of_unkept(head.labels, last.version)
        return Fit._of(None, last.version, created=last.created)

    def fit_transform(
        self,
        name: str,
        data: Rows,
        spec: SpecLike,
        *,
        draft: bool = False,
        source: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> Fit[Rows]:
        """As `fit` on one frame, and return the training rows' features too.

        Train the model on these. Their target encodings leave out each row's own label, which
        those from `transform` on the same rows do not.
        """
        form = form_of(data)
        head = FitRequest(pipeline=name, return_features=True, draft=draft, source=source, labels=labels)
        parts, last = self._fit(head, spec, form.table())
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

        def attempt() -> tuple[list[pa.RecordBatch], FitResponse]:
            parts = []
            with link.stream(link.fit.Fit) as stream:
                stream.send_all(with_batches(head, tables_of(data)))
                for reply in stream.call:
                    if reply.HasField("features"):
                        parts.append(_arrow.decode(reply.features))
            return parts, reply

        return link.repeating(attempt, is_safe=is_one_frame(data))
