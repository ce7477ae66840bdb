"""`TransformService`."""

from collections.abc import Iterable, Iterator
from typing import Any

from fitstore import _arrow
from fitstore._connection import Connection
from fitstore._forms import form_of
from fitstore._link import WINDOW, Stream
from fitstore._transform import Job
from fitstore.errors import LimitError
from fitstore.results import Rows, Transformed
from fitstore.v1.batch_pb2 import Batch
from fitstore.v1.transform_pb2 import (
    ExplainRequest,
    ExplainResponse,
    GetSignatureRequest,
    GetSignatureResponse,
    TransformRequest,
)


class TransformCalls(Connection):
    """Serves features."""

    def transform(
        self,
        reference: str,
        rows: Rows,
        *,
        request_id: str = "",
        expected_digest: str = "",
        entity: str = "",
        no_traffic: bool = False,
        timeout: float | None = None,
    ) -> Transformed[Rows]:
        """The features of `rows`, however many, from one version.

        Args:
            reference: "churn@3", "churn@prod", "churn@latest", "churn@b3:…", or "churn" for its alias `default`.
            rows: A pandas, polars or pyarrow frame, one row as a dict, a list of such rows, or a dict of columns.
            request_id: The id to journal. One is made if this is blank.
            expected_digest: Raise `ConflictError` unless the version, or the fit that it updates, has this digest.
            entity: A column whose values are journalled, so that one entity's row can be found and verified.
            no_traffic: Leave the rows out of the split "traffic", as a backtest should. They are still journalled.
            timeout: Seconds to wait, in place of the client's.
        """
        job = Job(rows)
        request = TransformRequest(reference=reference)
        if request_id or expected_digest or entity or no_traffic:
            request.request_id = request_id
            request.expected_digest = expected_digest
            request.entity_column = entity
            request.no_traffic = no_traffic
        self._name_columns(job, rows, request)
        # Other calls first check that a store's server is still there. This one checks only after a failure.
        link = self._open_link or self._link()
        if job.write_plain(request) or job.write_arrow(request):
            try:
                return job.read(link.call(link.transform.Transform, request, timeout))
            except LimitError:
                # A few columns can expand past one reply. Nothing was journalled, and any other limit will recur.
                pass

        def attempt() -> Transformed[Rows]:
            with link.stream(link.transform.TransformStream, timeout) as stream:
                result = _exchange(stream, job, request, None)
                _finish(stream)
                return result

        return link.repeating(attempt)

    def transform_stream(
        self,
        reference: str,
        frames: Iterable[Rows],
        *,
        request_id: str = "",
        expected_digest: str = "",
        entity: str = "",
        no_traffic: bool = False,
        timeout: float | None = None,
    ) -> Iterator[Transformed[Rows]]:
        """As `transform` for each of `frames` in turn, with one request id and one version however aliases move."""
        head = TransformRequest(
            reference=reference,
            request_id=request_id,
            expected_digest=expected_digest,
            entity_column=entity,
            no_traffic=no_traffic,
        )
        link = self._link()
        features = None
        with link.stream(link.transform.TransformStream, timeout) as stream:
            for rows in frames:
                job = Job(rows)
                self._name_columns(job, rows, head)
                result = _exchange(stream, job, head, features)
                features = len(result.names)
                yield result
            _finish(stream)

    def signature(self, reference: str) -> GetSignatureResponse:
        """The columns that a version reads and the features that it writes. Any token that may transform may ask."""
        link = self._link()
        return link.call(link.transform.GetSignature, GetSignatureRequest(reference=reference))

    def explain(self, reference: str, row: Any) -> ExplainResponse:
        """Trace one row, a dict or a frame of one row, through every step. Nothing is journalled."""
        link = self._link()
        batch = Batch(arrow_ipc=_arrow.encode(form_of(row).table()))
        return link.call(link.transform.Explain, ExplainRequest(reference=reference, batch=batch))

    def _name_columns(self, job: Job, rows: object, head: TransformRequest) -> None:
        if isinstance(rows, (list, tuple)) and not rows:
            job.use_inputs_of(self.signature(head.reference), head.entity_column)


def _exchange(stream: Stream, job: Job, head: TransformRequest, features: int | None) -> Transformed[Any]:
    """Send a job's batches, a few ahead of their replies. The first reply says how large the others can be."""
    unanswered = 0
    for request in job.batches(head, features):
        stream.send(request)
        unanswered += 1
        if unanswered == WINDOW or features is None:
            reply = next(stream.call)
            job.add(reply)
            unanswered = unanswered - 1
            features = len(reply.features.names)
    for _ in range(unanswered):
        job.add(next(stream.call))
    return job.result()


def _finish(stream: Stream) -> None:
    stream.finish()
    next(stream.call, None)
