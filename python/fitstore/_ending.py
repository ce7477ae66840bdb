"""Learns how a run of the `fitstore` program failed, from a file that it writes for the purpose."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from grpc import StatusCode


@dataclass(frozen=True)
class Ending:
    """Where one run says how it failed.

    Attributes:
        log: For its standard error. It is a file because a pipe would fill, or break while the run goes on.
    """

    log: IO[bytes]
    _error_file: IO[bytes]

    @property
    def option(self) -> str:
        """The argument to start it with."""
        return f"--error-file={self._error_file.name}"

    def report(self, status: int) -> dict[str, Any]:
        """The `code` and `message` of a run that ended with `status`, and its `reason` and `place` if it gave them."""
        try:
            report: dict[str, Any] = json.load(self._error_file)
        except ValueError:
            # It crashed, or refused its arguments.
            self.log.seek(0)
            said = self.log.read().decode(errors="replace").strip()
            return {"code": StatusCode.UNKNOWN.value[0], "message": f"fitstore ended with status {status}: {said}"}
        return report


@contextmanager
def watching(directory: Path | None = None) -> Iterator[Ending]:
    """The files for one run, in `directory` or else the system's. The run may outlast the block."""
    with (
        tempfile.TemporaryFile(dir=directory) as log,
        tempfile.NamedTemporaryFile(prefix="fitstore-", dir=directory) as error_file,
    ):
        yield Ending(log, error_file)
