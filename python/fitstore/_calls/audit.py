"""`AuditService`."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from grpc import StatusCode

from fitstore._connection import Connection
from fitstore._forms import is_one_frame, tables_of
from fitstore._requests import timestamp, with_batches
from fitstore.errors import FitstoreError
from fitstore.v1 import audit_pb2 as pb


class AuditCalls(Connection):
    """Answers questions about past transforms."""

    def audit(
        self,
        *,
        request_id: str = "",
        entity: str | int = "",
        pipeline: str = "",
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[pb.Record]:
        """The journal's records that match everything given, oldest first, fetched a page at a time.

        If part of the journal is damaged, an error with the reason "DAMAGED" follows the last record.
        """
        request = pb.ListRecordsRequest(
            request_id=request_id, entity=str(entity), pipeline=pipeline, since=timestamp(since), until=timestamp(until)
        )
        damage: set[str] = set()
        while True:
            link = self._link()
            page = link.call(link.audit.ListRecords, request)
            yield from page.records
            damage.update(page.damage)
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        if damage:
            message = f"a matching record may be lost: {'; '.join(sorted(damage))}"
            raise FitstoreError(message, "DAMAGED", code=StatusCode.DATA_LOSS)

    def verify(self, request_id: str, data: Any, *, entity: str | int = "") -> pb.VerifyResponse:
        """Recompute a journalled request from its rows, or one entity's. Read the answer from `.matches`."""
        link = self._link()
        head = pb.VerifyRequest(request_id=request_id, entity=str(entity))
        return link.upload(link.audit.Verify, lambda: with_batches(head, tables_of(data)), is_safe=is_one_frame(data))
