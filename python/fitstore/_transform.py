"""Builds a transform's requests and reads its replies, for the blocking and the asyncio client alike."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from fitstore import _arrow
from fitstore._forms import Form, form_of
from fitstore.results import Receipt, Transformed
from fitstore.v1.transform_pb2 import (
    GetSignatureResponse,
    RespelledCount,
    TransformRequest,
    TransformResponse,
    TransformStreamRequest,
    TransformStreamResponse,
    UnseenCount,
)


class Job:
    """One frame's transform: a single call if it is small, and otherwise batches on a stream."""

    __slots__ = (
        "_cutter",
        "_form",
        "_is_plain",
        "_parts",
        "_receipt",
        "_respelled",
        "_stale_by",
        "_table",
        "_unexpected",
        "_unseen",
    )

    def __init__(self, rows: object) -> None:
        self._form: Form = form_of(rows)
        self._table: pa.Table | pa.RecordBatch | None = None

    def use_inputs_of(self, signature: GetSignatureResponse, entity: str) -> None:
        """An empty list names no columns, so give it those that the server will look for."""
        names = [column.name for column in signature.inputs] + ([entity] if entity else [])
        self._table = pa.table({name: pa.nulls(0) for name in names})

    def table(self) -> pa.Table | pa.RecordBatch:
        """The rows as Arrow."""
        if self._table is None:
            self._table = self._form.table()
        return self._table

    def write_plain(self, request: TransformRequest) -> bool:
        """Put the rows in `request` as plain columns, if they are few and simple."""
        self._is_plain = self._table is None and self._form.write_plain(request.batch)
        return self._is_plain

    def write_arrow(self, request: TransformRequest) -> bool:
        """Put the rows in `request` as Arrow, if one message is likely to hold them."""
        request.ClearField("batch")
        if not _arrow.is_small(self.table()):
            return False
        request.batch.arrow_ipc = _arrow.encode(self.table())
        return True

    def read(self, reply: TransformResponse) -> Transformed[Any]:
        """The result of a single call."""
        features = reply.features
        names = features.names[:]
        if self._is_plain:
            rows = self._form.from_plain(names, features.values[:])
        else:
            rows = self._form.from_arrow([_arrow.decode(features)])
        if not (reply.unseen or reply.respelled):
            return Transformed(rows, names, _receipt(reply), {}, {}, [], reply.stale_by)
        return Transformed(
            rows,
            names,
            _receipt(reply),
            _rows(reply.unseen),
            _rows(reply.respelled),
            _unexpected(reply),
            reply.stale_by,
        )

    def batches(self, head: TransformRequest, features: int | None) -> Iterator[TransformStreamRequest]:
        """The requests of a stream, for a pipeline with this many `features` if that is known."""
        self._cutter = _arrow.Cutter(self.table(), features)
        self._parts: list[pa.RecordBatch] = []
        self._unseen: Counter[str] = Counter()
        self._respelled: Counter[str] = Counter()
        self._unexpected: set[str] = set()
        self._stale_by = 0
        for data in self._cutter:
            request = TransformStreamRequest(
                reference=head.reference,
                request_id=head.request_id,
                expected_digest=head.expected_digest,
                entity_column=head.entity_column,
                no_traffic=head.no_traffic,
            )
            request.batch.arrow_ipc = data
            yield request

    def add(self, reply: TransformStreamResponse) -> None:
        """Take a stream's next reply."""
        self._parts.append(_arrow.decode(reply.features))
        self._unseen.update(_rows(reply.unseen))
        self._respelled.update(_rows(reply.respelled))
        self._unexpected.update(_unexpected(reply))
        self._stale_by = max(self._stale_by, reply.stale_by)
        self._receipt = _receipt(reply)
        self._cutter.features = len(reply.features.names)

    def result(self) -> Transformed[Any]:
        """The result of all the replies taken."""
        names = self._parts[0].schema.names
        rows = self._form.from_arrow(self._parts)
        unexpected = [column for column in self._unseen if column in self._unexpected]
        return Transformed(
            rows, names, self._receipt, dict(self._unseen), dict(self._respelled), unexpected, self._stale_by
        )


def _rows(counts: Iterable[UnseenCount | RespelledCount]) -> dict[str, int]:
    return {count.column: count.rows for count in counts}


def _unexpected(reply: TransformResponse | TransformStreamResponse) -> list[str]:
    return [count.column for count in reply.unseen if count.unexpected]


def _receipt(reply: TransformResponse | TransformStreamResponse) -> Receipt:
    receipt = reply.receipt
    return Receipt(receipt.request_id, receipt.pipeline, receipt.version, receipt.digest)
