"""`RegistryService`."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from fitstore._connection import Connection
from fitstore._requests import chunks, timestamp
from fitstore._table import Library, table_request, to_frame
from fitstore.v1 import registry_pb2 as pb
from fitstore.v1.version_pb2 import Version


class RegistryCalls(Connection):
    """Keeps versions and aliases. A change is on disk before its method returns."""

    def list_pipelines(self) -> list[pb.Pipeline]:
        """Every pipeline, by name."""
        link = self._link()
        return list(link.call(link.registry.ListPipelines, pb.ListPipelinesRequest()).pipelines)

    def list_versions(self, name: str) -> list[Version]:
        """A pipeline's versions in brief, oldest first, deleted ones included."""
        link = self._link()
        request = pb.ListVersionsRequest(pipeline=name, page_size=500)
        versions: list[Version] = []
        while True:
            page = link.call(link.registry.ListVersions, request)
            versions.extend(page.versions)
            if not page.next_page_token:
                return versions
            request.page_token = page.next_page_token

    def get_version(self, reference: str) -> Version:
        """A version, a draft or a deleted version's tombstone, in full."""
        link = self._link()
        return link.call(link.registry.GetVersion, pb.GetVersionRequest(reference=reference)).version

    def table(self, reference: str, column: str, *, step: int | None = None, library: Library = "pandas") -> Any:
        """What a step learned for each category of `column`, as a frame with the commonest first.

        Args:
            step: The step's number, from 1, if several read the column.
            library: Whose frame to give.
        """
        link = self._link()
        return to_frame(link.download(link.registry.GetTable, table_request(reference, column, step, library)), library)

    def diff(self, before: str, after: str) -> pb.DiffVersionsResponse:
        """What differs between two versions."""
        link = self._link()
        return link.call(link.registry.DiffVersions, pb.DiffVersionsRequest(before=before, after=after))

    def delete(self, reference: str, *, force: bool = False) -> Version:
        """Delete a version and return its tombstone. One with children or journal records needs `force`."""
        link = self._link()
        request = pb.DeleteVersionRequest(reference=reference, force=force)
        # Repeating a delete of `latest` would take the next version too.
        return link.call(link.registry.DeleteVersion, request, is_safe=False).version

    def publish(self, reference: str) -> Version:
        """Make a draft a version."""
        link = self._link()
        return link.call(link.registry.PublishDraft, pb.PublishDraftRequest(reference=reference)).version

    def export_version(self, reference: str) -> bytes:
        """A version or draft as the bytes that `fitstore export` writes."""
        link = self._link()
        replies = link.download(link.registry.ExportVersion, pb.ExportVersionRequest(reference=reference))
        return b"".join(reply.chunk for reply in replies)

    def import_version(self, exported: bytes, *, draft: bool = False) -> Version:
        """Store an exported version under its pipeline's next number, or hold it as a draft."""
        return self._import(exported, draft=draft).version

    def _import(self, exported: bytes, *, draft: bool) -> pb.ImportVersionResponse:
        def requests() -> Iterator[pb.ImportVersionRequest]:
            return (pb.ImportVersionRequest(chunk=chunk, draft=draft) for chunk in chunks(exported))

        link = self._link()
        return link.upload(link.registry.ImportVersion, requests, is_safe=True)

    def set_alias(self, name: str, alias: str, version: int | str, *, force: bool = False) -> pb.AliasMove:
        """Point an alias at a number, "latest", another alias or a digest. Other features or meanings need `force`."""
        link = self._link()
        request = pb.SetAliasRequest(pipeline=name, alias=alias, version=str(version), force=force)
        return link.call(link.registry.SetAlias, request).move

    def rollback_alias(self, name: str, alias: str, *, force: bool = False) -> pb.AliasMove:
        """Undo an alias's latest move that still stands."""
        link = self._link()
        request = pb.RollbackAliasRequest(pipeline=name, alias=alias, force=force)
        return link.call(link.registry.RollbackAlias, request, is_safe=False).move

    def remove_alias(self, name: str, alias: str) -> pb.AliasMove:
        """Make an alias mean nothing. Its history stays."""
        link = self._link()
        return link.call(link.registry.RemoveAlias, pb.RemoveAliasRequest(pipeline=name, alias=alias)).move

    def alias_history(self, name: str, alias: str, *, at: datetime | None = None) -> list[pb.AliasMove]:
        """An alias's moves, oldest first, or only the one in force `at` a time."""
        link = self._link()
        request = pb.ListAliasMovesRequest(pipeline=name, alias=alias, at=timestamp(at))
        return list(link.call(link.registry.ListAliasMoves, request).moves)

    def check(self) -> pb.CheckResponse:
        """Read everything in the store. `.problems` lists what is damaged."""
        link = self._link()
        return link.call(link.registry.Check, pb.CheckRequest())

    def repair(self, *, restored: bool = False) -> pb.RepairResponse:
        """Mend what is damaged, and record the loss of what cannot be mended. `.check` is what is found afterwards.

        Args:
            restored: The store has gone back in time in a way that it cannot see, as a restored disk snapshot has.
        """
        link = self._link()
        # Each restore skips more numbers.
        return link.call(link.registry.Repair, pb.RepairRequest(restored=restored), is_safe=not restored)
