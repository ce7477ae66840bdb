"""Draws the ratios that `run.py` last measured, as docs/performance.svg."""

from __future__ import annotations

import json

from matplotlib import rc_context
from matplotlib.figure import Figure

from harness import HERE, WORK, Result

SECTIONS = ["serving", "python", "in-process", "in-memory", "expressions", "files", "init", "windows", "lasso", "spark"]
NOT_PEERS = ("an empty tonic echo", "the whole call", "itself", "its own", "`clicks`")
AHEAD = "#2a6fb0"
BEHIND = "#c8552d"
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128]


def measured() -> list[Result]:
    """The comparisons with another system, without those against a limit or fitstore itself."""
    saved = [Result(**one) for section in SECTIONS for one in json.loads((WORK / f"{section}.json").read_text())]
    return [result for result in saved if not any(words in result.peer for words in NOT_PEERS)]


def main() -> None:
    results = measured()[::-1]
    figure = Figure(figsize=(9, 0.26 * len(results) + 0.8), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [f"{result.job}: {result.peer}".replace("`", "") for result in results],
        [result.ratio - 1 for result in results],
        left=1,
        color=[AHEAD if result.ratio >= 1 else BEHIND for result in results],
    )
    axes.bar_label(bars, [f"{result.ratio:.2f}×" for result in results], padding=3, fontsize=8)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}×" for tick in TICKS])
    axes.minorticks_off()
    axes.set(xlim=(0.12, 320), xlabel="fitstore's advantage", ymargin=0.01)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fitstore"}):
        figure.savefig(HERE.parent / "docs" / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
