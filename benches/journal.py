"""The journal: look-ups and start-up with ten million records, and the disk that a request takes."""

from __future__ import annotations

import itertools
import time
import uuid
from collections.abc import Callable, Iterator

from harness import Result, fitstore, fitstore_server, native, python_package, run, scratch, take_turns

RECORDS = 10_000_000
REQUESTS = 20_000
SPEC = {"steps": [{"kind": "standard", "columns": ["x"]}]}
# The options of each kind of request.
KINDS: dict[str, Callable[[], dict[str, str]]] = {
    "one row": dict,
    "one row, with the caller's own UUID as its id": lambda: {"request_id": str(uuid.uuid4())},
    "one row, with an entity key of 8 digits": lambda: {"entity": "customer"},
}


def results() -> Iterator[Result]:
    with scratch() as directory:
        store = directory / "store"
        native("journal", store, RECORDS)
        numbers = itertools.count(12_345, 999_983)

        def start_up() -> float:
            start = time.perf_counter()
            with fitstore_server(store):
                return 1000 * (time.perf_counter() - start)

        def look_up(option: str, prefix: str) -> float:
            """The whole command, which fails unless it finds the record."""
            key = f"{prefix}-{next(numbers) % RECORDS}"
            return 1000 * run(fitstore("audit", option, key, "--store", store))[0]

        ready = take_turns({"start": start_up})["start"]
        with fitstore_server(store):
            sides = {
                "request id": lambda: look_up("--request", "request"),
                "entity": lambda: look_up("--entity", "customer"),
            }
            times = take_turns(sides, rounds=9)
    for key, milliseconds in times.items():
        yield Result(f"`audit` by {key}, 10M records", "50 ms", milliseconds, 50, "ms", 1.0)
    yield Result("Start-up, 10M records", "1 s", ready, 1000, "ms", 1.0)


def disk() -> Iterator[Result]:
    """Real requests through a server, which packs its last segment as it stops. Indexes count."""
    for kind, options in KINDS.items():
        with scratch() as directory:
            with fitstore_server(directory / "store") as served, python_package().connect(served.address) as client:
                client.fit("scale", {"x": [0.0, 1.0]}, SPEC)
                for number in range(REQUESTS):
                    row = {"x": float(number), "customer": f"{uuid.uuid4().int % 10**8:08}"}
                    client.transform("scale@1", row, **options())
            stored = sum(file.stat().st_size for file in (directory / "store" / "journal").iterdir())
        yield Result(f"Journal on disk, {kind}", "64 bytes", stored / REQUESTS, 64, "bytes", 1.0)
