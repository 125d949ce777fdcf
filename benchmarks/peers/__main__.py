"""Print one table of oneproj beside its peers. Exit with 1 if an answer of ours is wrong, never for a time."""

import math
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from harness import BUILD, Oneproj, parser_of, shared

from . import plot, problems
from .case import FEASIBLE, Case, Run, Score, run_ours, run_peer
from .correlation import Correlation
from .linear import Linear
from .models import Digits, Monotone

PACKAGES = [
    "cvxpy",
    "clarabel",
    "daqp",
    "osqp",
    "piqp",
    "scs",
    "glum",
    "pygam",
    "scikit-learn",
    "metric-learn",
    "statsmodels",
    "numpy",
    "scipy",
]
HEADLINE = [*problems.FILED, "2^12 lattice"]
# A peer always gets this long, even when another has been faster.
LEAST_CAP = 2.0
# The fastest so many peers are listed, where all solve the same problem.
LISTED = 2


def cases(scale: float) -> dict[str, Callable[[], Case]]:
    found: dict[str, Callable[[], Case]] = {}
    if scale == 1 and "ONEPROJ_SHARED" in os.environ:
        found = {name: partial(problems.filed, shared("problems", name)) for name in problems.FILED}
    makers: list[Callable[[float], Case]] = [*problems.SEEDED, Correlation, Monotone, Digits]
    return found | {make.__name__.lower(): partial(make, scale) for make in makers}


def machine() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    hardware = f"{named[1] if named else platform.machine()} ({os.cpu_count()} cores, {platform.system()})"
    rust = " ".join(subprocess.check_output(["rustc", "--version"], text=True).split()[:2])
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return f"One thread of an {hardware}. {rust}, {BUILD.name} build. Python {platform.python_version()}, {packages}."


def cells(run: Run, ours: float) -> list[str]:
    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:.0e}" if value else "0"

    def ratio(seconds: float) -> str:
        return f"{seconds / ours:,.{0 if seconds > 10 * ours else 1 if seconds > ours else 2}f}x"

    seconds, score = run.trace[-1] if run.trace else (None, Score())
    megabytes = "" if run.megabytes is None else f"{run.megabytes:.0f}"
    taken = f"cut off at {run.cap:.3g}" if run.cap else "" if seconds is None else f"{seconds:.3g}"
    lead = f"over {ratio(run.cap)}" if run.cap else run.note or ratio(seconds or 0)
    return [taken, megabytes, score.quality or figure(score.gap), figure(score.violation), lead]


def compare(case: Case, oneproj: Oneproj, cap: float, repeats: int, lists_all: bool) -> dict[str, Run]:
    """Print the rows of one problem. Once a peer has reached the gap, no other needs longer to lose to it."""
    case.prepare(oneproj)
    runs = {"oneproj": run_ours(case, oneproj, repeats)}
    seconds, score = runs["oneproj"].trace[0]
    print(f"| **{case.name}**: {case.size} | **oneproj** |", " | ".join(cells(runs["oneproj"], seconds)), "|")
    if fit := case.in_python():
        whole = run_peer(case, fit, max(cap, 10 * seconds), repeats)
        print("| | oneproj from Python |", " | ".join(cells(whole, seconds)[:-1]), "| |")
    for name, peer in case.peers().items():
        run = runs[name] = run_peer(case, peer, cap, repeats)
        if run.seconds is not None and score.gap is not None:
            cap = min(cap, max(run.seconds, LEAST_CAP))
    ranked = sorted(list(runs)[1:], key=lambda name: (runs[name].seconds or math.inf, not runs[name].cap))
    for name in ranked if lists_all or score.gap is None else ranked[:LISTED]:
        print(f"| | {name} |", " | ".join(cells(runs[name], seconds)), "|", flush=True)
    return runs


def main() -> int:
    parser = parser_of("peers", __doc__)
    parser.add_argument("--cap", type=float, default=60, help="the most seconds that a peer gets")
    parser.add_argument("--only", nargs="+", metavar="PROBLEM", help=", ".join(cases(1)))
    parser.add_argument("--all", action="store_true", help="list every peer, not only the two fastest")
    parser.add_argument("--plot", type=Path, help="draw the gap against time for the first four problems")
    arguments = parser.parse_args()
    chosen = cases(0.05 if arguments.quick else 1)
    if unknown := set(arguments.only or []) - set(chosen):
        parser.error(f"no problem is called {unknown.pop()}; there are {', '.join(chosen)}")
    cap, repeats = (1.0, 1) if arguments.quick else (arguments.cap, 5)

    print(machine(), end="\n\n")
    print(
        "| Problem | Solver | Seconds | MB | Gap, or held-out | Violation | Our lead |\n|---|---|--:|--:|--:|--:|--:|"
    )
    wrong, leads = [], {}
    panels: dict[str, dict[str, Run]] = {}
    for name in arguments.only or chosen:
        with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
            case, oneproj = chosen[name](), Oneproj(Path(scratch))
            runs = compare(case, oneproj, cap, repeats, arguments.all)
            ours = runs.pop("oneproj")
            seconds, score = ours.trace[0]
            if not (
                score.counts and (score.violation or 0) <= FEASIBLE and ours.note.startswith("converged")
            ):
                wrong.append(case.name)
            leads[case.name] = min(run.seconds or run.cap or math.inf for run in runs.values()) / seconds
            if arguments.plot and isinstance(case, Linear) and len(panels) < len(HEADLINE):
                ladder = [
                    run_ours(case, oneproj, repeats, "--tol", tol).trace[0] for tol in [1e-1, 1e-2, 1e-4]
                ]
                panels[case.name] = runs | {"oneproj": Run(ladder + ours.trace)}
    if set(HEADLINE) <= set(leads):
        mean = statistics.geometric_mean(leads[name] for name in HEADLINE)
        print(
            f"\nOver the first four problems, the geometric mean of our lead over the fastest peer is at least {mean:.0f}."
        )
    if panels:
        plot.draw(panels, arguments.plot)
    if wrong:
        print(f"oneproj is wrong on: {', '.join(wrong)}", file=sys.stderr)
    return int(bool(wrong))


sys.exit(main())
