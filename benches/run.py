"""Runs the benchmarks beside their peers, and prints each ratio against its target.

Usage: python benches/run.py [SECTION]...
"""

from __future__ import annotations

import argparse
import dataclasses
import json
from collections.abc import Callable, Iterator

import expressions
import fitting
import journal
import lasso
import python_client
import serving
import spark_fit
import starter
import updates
import versions
import windows
from harness import WORK, Result

SECTIONS: dict[str, Callable[[], Iterator[Result]]] = {
    "serving": serving.results,
    "python": python_client.results,
    "in-process": fitting.in_process,
    "in-memory": fitting.in_memory,
    "expressions": expressions.results,
    "init": starter.results,
    "windows": windows.results,
    "files": fitting.files,
    "large": fitting.large,
    "lasso": lasso.results,
    "journal": journal.results,
    "disk": journal.disk,
    "versions": versions.results,
    "updates": updates.results,
    "spark": spark_fit.results,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    sections = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    print("| Job | fitstore | Against | Which takes | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    for section in sections:
        results = []
        for result in SECTIONS[section]():
            print(result.row(), flush=True)
            results.append(dataclasses.asdict(result))
        (WORK / f"{section}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
