"""Times projections on orders, from Python on one thread, building the set included. Exits with 1 on a wrong answer.

A chain is set beside SciPy's isotonic regression. The others are set beside PIQP.
"""

import math
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import piqp
import scipy.sparse as sp
from scipy.optimize import isotonic_regression

from harness import Array, parser_of
from oneproj import ConstrainedRegressor, sets

REPEATS = 5


def lattice(*sides: int) -> tuple[Array, Any]:
    """Return a noisy function that rises along every axis, and the rows of `A x <= 0` that say so."""
    axes = np.meshgrid(*(np.linspace(0, 1, side) for side in sides), indexing="ij")
    trend = np.log1p(9 * axes[0]) if len(sides) == 1 else np.sqrt(axes[0]) + sum(axis**2 for axis in axes[1:])
    cells, unit = np.arange(trend.size).reshape(sides), sp.eye(trend.size, format="csr")
    pairs = [(np.delete(cells, -1, axis), np.delete(cells, 0, axis)) for axis in range(len(sides))]
    rows = sp.vstack([unit[low.ravel()] - unit[high.ravel()] for low, high in pairs], format="csr")
    return trend.ravel() + np.random.default_rng(0).normal(0, 0.3, trend.size), rows


def project(point: Array, rows: Any) -> Array:
    return sets.Polytope(rows, upper=0).project(point, n_jobs=1)


def fit(point: Array, rows: Any) -> Array:
    """The same as a linear model."""
    model = ConstrainedRegressor(l2=0, fit_intercept=False, constraints=rows, upper=0, n_jobs=1)
    return np.asarray(model.fit(sp.eye(len(point), format="csr"), point).coef_)


def interior_point(point: Array, rows: Any) -> Array:
    solver = piqp.SparseSolver()
    solver.setup(sp.eye(len(point), format="csc"), -point, G=rows.tocsc(), h_u=np.zeros(rows.shape[0]))
    solver.solve()
    return np.array(solver.result.x)


def timed(job: Callable[[], Array]) -> tuple[float, Array]:
    """Return the least CPU time of a few runs, or that of one slow one, and the answer."""
    least, began = math.inf, time.process_time()
    for _ in range(REPEATS):
        clock = time.process_time()
        answer = job()
        least = min(least, time.process_time() - clock)
        if time.process_time() - began > 1:
            break
    return least, answer


def main() -> int:
    quick = parser_of("orders", __doc__).parse_args().quick
    shapes = [(100_000,), (1_000_000,), (95, 95), (300, 300), (20, 20, 20)]
    print("| Order | Projection | Linear model | Peer | Its seconds | Our lead |\n|---|--:|--:|---|--:|--:|")
    is_right = True
    for sides in [(1000,), (20, 20), (6, 6, 6)] if quick else shapes:
        point, rows = lattice(*sides)
        name, peer = "PIQP", partial(interior_point, point, rows)
        if len(sides) == 1:
            name, peer = "SciPy", partial(lambda y: isotonic_regression(y).x, point)
        (theirs, expected), ours = timed(peer), [timed(partial(way, point, rows)) for way in (project, fit)]
        for _, answer in ours:
            excess = np.sum((answer - point) ** 2) / np.sum((expected - point) ** 2) - 1
            is_right &= bool(excess <= 1e-6 and (rows @ answer).max() <= 0)
        label, seconds = " x ".join(f"{side:,}" for side in sides), [f"{run[0]:.3g}" for run in ours]
        print(
            f"| {label}",
            *seconds,
            name,
            f"{theirs:.3g}",
            f"{theirs / ours[0][0]:.3g}x |",
            sep=" | ",
            flush=True,
        )
    return int(not is_right)


if __name__ == "__main__":
    sys.exit(main())
