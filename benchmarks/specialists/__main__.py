"""Print the seconds of oneproj, from Python with its defaults, and of each problem's specialists.

With --growth, print instead what ten times the rows cost, and ten times the columns of a wide ridge.
Exit with 1 if an answer of ours is wrong, never for a time. glmnet runs if Rscript is on the path.
"""

import math
import statistics
import sys

import numpy as np
from scipy.special import expit

from harness import parser_of

from . import bounds, lasso
from .problem import GAP, Problem, generated, least_time

PEERS = bounds.PEERS | lasso.PEERS
# Rows and columns.
SIZES = {
    "nnls_tall": (20_000, 500),
    "nnls_wide": (1000, 5000),
    "nnls_sparse": (100_000, 50_000),
    "box_tall": (20_000, 500),
    "box_wide": (1000, 5000),
    "simplex": (500, 2000),
    "hinge_sparse": (100_000, 50_000),
} | dict.fromkeys(lasso.PEERS, (5000, 2000))


def posed(name: str, rows: int, columns: int) -> Problem:
    if name in bounds.PEERS:
        return Problem(*generated(name, n=rows, d=columns))
    x, y, options = generated("lasso", n=rows, d=columns)
    if name == "logistic_path":
        labels = np.where(np.random.default_rng(1).random(rows) < expit(3 * y), 1.0, -1.0)
        return lasso.PathProblem(x, labels, options | {"loss": "logistic"})
    if name == "lasso_path":
        return lasso.PathProblem(x, y, options)
    total = {"constraints": np.ones((1, columns)), "lower": 0, "upper": 0}
    return Problem(x, y, options | total | {"l1": abs(x.T @ y).max() / rows / 30})


def ridge(columns: int) -> Problem:
    random = np.random.default_rng(0)
    return Problem(random.normal(size=(100, columns)), random.normal(size=100), {"l2": 1e-2})


def ours(problem: Problem) -> float:
    seconds, gap = least_time([problem.ours], problem.gap, math.inf)
    if gap > GAP:
        sys.exit(f"oneproj's gap is {gap:.1e}")
    return seconds


def compare(names: list[str], shrink: int, cap: float) -> None:
    print("| Problem | Seconds | Peer | Its seconds | Our lead |\n|---|--:|---|--:|--:|")
    leads = {}
    for name in names:
        rows, columns = (size // shrink for size in SIZES[name])
        problem = posed(name, rows, columns)
        seconds = ours(problem)
        lead, best = f"| `{name}`, {rows:,} x {columns:,} | {seconds:.3f}", math.inf
        for peer, ladder in PEERS[name].items():
            taken, gap = least_time(ladder(problem), problem.gap, min(cap, 2 * best))
            if math.isfinite(taken):
                short = "" if gap <= GAP else "over "
                print(f"{lead} | {peer} | {short}{taken:.3f} | {short}{taken / seconds:.1f}x |", flush=True)
                lead, best = "| |", min(best, taken if gap <= GAP else math.inf)
        leads[name] = best / seconds
    if set(bounds.PEERS) <= set(names):
        mean = statistics.geometric_mean(leads[name] for name in bounds.PEERS)
        print(f"\nOver the first seven, the geometric mean of our lead over the best peer is {mean:.1f}.")


def growth(names: list[str], shrink: int) -> None:
    print("| Problem | Seconds | With ten times as many | Ratio |\n|---|--:|--:|--:|")
    small, large = (ours(ridge(columns // shrink)) for columns in [20_000, 200_000])
    print(
        f"| Ridge, 100 rows, {20_000 // shrink:,} columns | {small:.3f} | {large:.3f} | {large / small:.1f} |"
    )
    for name in names:
        rows, columns = (size // shrink for size in SIZES[name])
        small, large = (ours(posed(name, count, columns)) for count in [rows, 10 * rows])
        print(f"| `{name}`, {rows:,} rows | {small:.3f} | {large:.3f} | {large / small:.1f} |", flush=True)


parser = parser_of("specialists", __doc__)
parser.add_argument("--only", nargs="+", choices=list(SIZES), default=list(SIZES), metavar="PROBLEM")
parser.add_argument("--growth", action="store_true")
arguments = parser.parse_args()
if arguments.growth:
    growth(arguments.only, 10 if arguments.quick else 1)
else:
    compare(arguments.only, *((10, 0.2) if arguments.quick else (1, 20)))
