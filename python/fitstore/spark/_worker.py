"""Runs `fitstore worker`, on an executor or on the driver."""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Final, TypeAlias, cast

import pyarrow as pa
from pyspark import TaskContext

from fitstore._binary import find_binary
from fitstore._ending import watching
from fitstore.spark._errors import from_worker

Argument: TypeAlias = str | int | Path

_PIPE_BYTES: Final = 1 << 20


def this_partition() -> int:
    """The number of the partition that this task reads."""
    task = TaskContext.get()
    assert task, "only a task has a partition"
    return task.partitionId()


@contextmanager
def scratch() -> Iterator[Path]:
    """A private directory. An executor's is on Spark's local disks, which Spark clears if the task is killed."""
    disks = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")
    disk = disks[this_partition() % len(disks)] if TaskContext.get() else ""
    with tempfile.TemporaryDirectory(prefix="fitstore-", dir=disk or None) as directory:
        yield Path(directory)


@contextmanager
def unpacked(state: bytes) -> Iterator[Path]:
    """A job or an export as a file, in a private directory."""
    with scratch() as directory:
        (directory / "state").write_bytes(state)
        yield directory / "state"


class Worker:
    """A running worker: Arrow batches go in, and bytes or Arrow batches come out."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._input = cast(IO[bytes], process.stdin)
        self.output = cast(IO[bytes], process.stdout)
        self._writer: pa.RecordBatchStreamWriter | None = None
        self._reader: pa.RecordBatchStreamReader | None = None
        for pipe in (self._input, self.output):
            # Only Linux can widen a pipe, and only within a quota.
            with suppress(AttributeError, OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def send(self, batch: pa.RecordBatch) -> None:
        """Write the next rows."""
        with _talking():
            self._writer = self._writer or pa.ipc.new_stream(self._input, batch.schema)
            self._writer.write_batch(batch)
            self._input.flush()

    def finish(self) -> None:
        """Say that there are no more rows."""
        with _talking():
            if self._writer:
                self._writer.close()
            self._input.close()

    def receive(self) -> pa.RecordBatch:
        """Wait for the next features."""
        with _talking():
            self._reader = self._reader or pa.ipc.open_stream(self.output)
            return self._reader.read_next_batch()


class _HungUpError(Exception):
    """The worker stopped reading or writing. Its exit status says why."""


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid, StopIteration) as error:
        raise _HungUpError from error


@contextmanager
def start(directory: Path, *arguments: Argument, partition: int | None = None) -> Iterator[Worker]:
    """A worker that spills to `directory`. Leaving the block raises its error, which names `partition` if given."""
    environment = {**os.environ, "TMPDIR": str(directory)}
    if task := TaskContext.get():
        environment.setdefault("RAYON_NUM_THREADS", str(task.cpus()))
    pipe = subprocess.PIPE
    with watching(directory) as ending:
        command = [find_binary(), ending.option, "worker", *map(str, arguments)]
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=ending.log, env=environment)
        has_hung_up = False
        try:
            yield Worker(process)
        except _HungUpError:
            has_hung_up = True
        except BaseException:
            process.kill()
            raise
        finally:
            for stream in (process.stdin, process.stdout):
                with suppress(BrokenPipeError):
                    cast(IO[bytes], stream).close()
            process.wait()
        if process.returncode or has_hung_up:
            raise from_worker(process.returncode, ending, partition)


def run(directory: Path, *arguments: Argument, rows: Iterable[pa.RecordBatch] = ()) -> bytes:
    """All that a worker writes, given a few `rows` or none."""
    with start(directory, *arguments) as worker:
        for batch in rows:
            worker.send(batch)
        worker.finish()
        return worker.output.read()
