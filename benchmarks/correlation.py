"""Times `oneproj project correlation` and its peers on a pairwise-complete correlation, one thread each.

Every distance and violation is recomputed here. Gaps are to the distance of our run at the default tolerance.
"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from statsmodels.stats.correlation_tools import corr_nearest
from threadpoolctl import threadpool_limits

Matrix = NDArray[np.float64]
# The result, the seconds and a remark.
Run = tuple[Matrix, float, str]

# Left alone, corr_nearest allows 100 iterations a variable, and often takes them all.
ALTERNATIONS = 100


def pairwise_complete(side: int) -> Matrix:
    """Simulated: as many rows as variables, five common factors, and 30% of the values missing."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(side, 5)) @ random.normal(size=(5, side))
    rows += 2 * random.normal(size=rows.shape)
    rows[random.random(rows.shape) < 0.3] = np.nan
    return np.array(pd.DataFrame(rows).corr(), dtype=np.float64)


def ours(binary: Path, matrix: Matrix, flags: list[str]) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        given, nearest = Path(folder) / "given.npy", Path(folder) / "nearest.npy"
        np.save(given, matrix)
        command = [str(binary), "project", "correlation", str(given), "-o", str(nearest), *flags]
        command += ["--threads", "1", "--json"]
        # A run this short is at the mercy of the scheduler, so take the median of several.
        reports = [json.loads(subprocess.check_output(command)) for _ in range(5)]
        report = sorted(reports, key=lambda report: report["seconds"])[2]
        return np.load(nearest), report["seconds"], f"{report['status']} in {report['steps']} steps"


def with_scs(matrix: Matrix) -> Run:
    clock = time.perf_counter()
    nearest = cp.Variable(matrix.shape, PSD=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(nearest - matrix)), [cp.diag(nearest) == 1])
    problem.solve(solver=cp.SCS)
    seconds, stats = time.perf_counter() - clock, problem.solver_stats
    remark = f"{stats.num_iters} iterations, which take {stats.solve_time:.1f} s"
    return np.array(nearest.value), seconds, remark


def with_statsmodels(matrix: Matrix) -> Run:
    clock = time.perf_counter()
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        nearest = corr_nearest(matrix, n_fact=ALTERNATIONS / len(matrix))
    return nearest, time.perf_counter() - clock, f"cut off at {ALTERNATIONS} iterations" if complaints else ""


PEERS: dict[str, Callable[[Matrix], Run]] = {"cvxpy-scs": with_scs, "statsmodels": with_statsmodels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/oneproj"))
    parser.add_argument("--side", type=int, default=500)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    matrix = pairwise_complete(arguments.side)
    best = ours(arguments.binary, matrix, [])
    distance = np.linalg.norm(best[0] - matrix)

    def show(solver: str, run: Run) -> None:
        nearest, seconds, remark = run
        gap = abs(np.linalg.norm(nearest - matrix) / distance - 1)
        violation = max(-np.linalg.eigvalsh(nearest)[0], abs(nearest.diagonal() - 1).max())
        figures = f"{seconds:.3f} | {gap:.0e} | {violation:.0e} | {seconds / best[1]:.1f}x"
        print(f"| {solver} | {figures} | {remark} |", flush=True)

    with threadpool_limits(1):
        print(f"{(np.linalg.eigvalsh(matrix) < 0).sum()} negative eigenvalues; distance {distance:.9f}\n")
        print("| Solver | Seconds | Gap | Violation | Our lead | |\n|---|--:|--:|--:|--:|---|")
        show("oneproj", best)
        show("oneproj at 1e-5", ours(arguments.binary, matrix, ["--tol", "1e-5"]))
        for peer in arguments.peers:
            show(peer, PEERS[peer](matrix))


if __name__ == "__main__":
    main()
