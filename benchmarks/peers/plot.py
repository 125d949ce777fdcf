"""The gap against time, one panel a problem."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from .case import GAP, Run

# Gaps below this are the error of the optimum itself.
FLOOR = 1e-10
COLOURS = {
    "oneproj": "#0b62a4",
    "cvxpy": "#7a7a7a",
    "Clarabel": "#d1603d",
    "OSQP": "#3f9c5a",
    "PIQP": "#c99a1e",
    "DAQP": "#2aa5b0",
    "glum": "#9157b0",
}


def draw(panels: dict[str, dict[str, Run]], path: Path) -> None:
    figure = Figure(figsize=(3.2 * len(panels), 3.2), layout="constrained")
    (row,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    lines = {}
    for axes, (name, runs) in zip(row, panels.items(), strict=True):
        for solver, run in runs.items():
            points = [
                (seconds, max(score.gap, FLOOR)) for seconds, score in run.trace if score.gap is not None
            ]
            family = next(family for family in COLOURS if family in solver)
            if points:
                (lines[family],) = axes.loglog(*zip(*points, strict=True), "o-", ms=4, color=COLOURS[family])
        axes.axhline(GAP, color="#bbbbbb", linestyle=":")
        axes.set(title=name, xlabel="seconds")
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_ylabel("gap")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "oneproj"}):
        figure.savefig(path, metadata={"Date": None})
