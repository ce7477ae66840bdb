"""`init` and a fit with text and dates, and then one served row, beside skrub's TableVectorizer."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from skrub import TableVectorizer

from harness import Result, cached, fitstore, fitstore_server, python_package, run, scratch, seconds, take_turns
from python_client import p50

PEER = "skrub's TableVectorizer"
ROWS = 10_000
TARGET = "pay"


def staff(rows: int) -> pd.DataFrame:
    """Employees whose pay follows the words of their titles, their teams and their years. Names do not recur."""
    rng = np.random.default_rng(0)
    syllables = np.array([consonant + vowel for consonant in "bdgklmnprstv" for vowel in "aeiou"])

    def words(count: int) -> np.ndarray:
        return np.strings.add(np.strings.add(*rng.choice(syllables, (2, count))), rng.choice(syllables, count))

    def phrases(count: int) -> tuple[np.ndarray, np.ndarray]:
        """One of so many phrases for each row, some far more often than others, and what its words are worth."""
        vocabulary = words(200)
        chosen = rng.integers(200, size=(count, 3))
        written = np.array([" ".join(phrase).title() for phrase in vocabulary[chosen]])
        drawn = (rng.random(rows) ** 3 * count).astype(int)
        return written[drawn], rng.normal(size=200)[chosen].sum(axis=1)[drawn]

    titles, title_worth = phrases(500)
    teams, team_worth = phrases(700)
    days = rng.integers(30 * 365, size=rows)
    hours = rng.choice([20, 30, 40], rows)
    pay = hours * (30 + 3 * title_worth + team_worth - days / 2000 + rng.normal(size=rows))
    return pd.DataFrame(
        {
            "name": np.strings.add(np.strings.add(words(rows), " "), words(rows)),
            "title": titles,
            "team": teams,
            "site": rng.choice(words(6), rows),
            "hours": hours,
            "hired": (pd.Timestamp("1995-01-01") + pd.to_timedelta(days, unit="D")).strftime("%m/%d/%Y"),
            TARGET: pay.round(2),
        }
    )


def staff_file(rows: int) -> Path:
    return cached(f"staff-{rows}.csv", lambda path: staff(rows).to_csv(path, index=False))


def init_and_fit(file: Path, directory: Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of the two processes, from the file to a version and its features."""
    init = fitstore("init", file, "--target", TARGET)
    spec = directory / "spec.toml"
    spec.write_bytes(subprocess.run(init, check=True, stdout=subprocess.PIPE).stdout)
    options = ["--spec", spec, "-o", directory / "features.arrow", "--alias", "default", "--force"]
    proposing = run(init)
    fitting = run(fitstore("fit", "staff", file, *options, "--store", directory / "store"))
    return proposing[0] + fitting[0], max(proposing[1], fitting[1])


def results() -> Iterator[Result]:
    file = staff_file(ROWS)
    frame = pd.read_csv(file).drop(columns=TARGET)
    vectorizer = TableVectorizer()

    def ours() -> float:
        with scratch() as directory:
            return init_and_fit(file, directory)[0]

    times = take_turns({"ours": ours, "peer": partial(seconds, lambda: vectorizer.fit_transform(frame))})
    yield Result(f"`init` and fit with text and dates, {ROWS:,} rows", PEER, times["ours"], times["peer"], "s", 2.0)

    frames = [frame.iloc[[row]] for row in range(64)]
    rows = frame.head(64).to_dict("records")
    with scratch() as directory:
        init_and_fit(file, directory)
        with fitstore_server(directory / "store") as served, python_package().connect(served.address) as client:
            serve = partial(p50, partial(client.transform, "staff"), rows, 1000)
            times = take_turns({"ours": serve, "peer": partial(p50, vectorizer.transform, frames, 20)})
        yield Result("Python client p50, 1 row of that, dict", PEER, times["ours"], times["peer"], "µs", 100.0)

        small_seconds, small_megabytes = init_and_fit(staff_file(200_000), directory)
        large_seconds, large_megabytes = init_and_fit(staff_file(2_000_000), directory)
    tenfold = "10 × its own 200,000 rows"
    yield Result("`init` and fit, 2M rows", tenfold, large_seconds, 10 * small_seconds, "s", 1.0)
    yield Result("`init` and fit, 2M rows, peak memory", tenfold, large_megabytes, 10 * small_megabytes, "MB", 1.0)
