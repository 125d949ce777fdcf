"""Times least squares under a matrix inequality: `block`, `projected` and cvxpy, one thread each.

The optimum is planted, and every gap and violation is recomputed here.
"""

import argparse
import json
import multiprocessing
import subprocess
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cvxpy
import numpy as np
from threadpoolctl import threadpool_limits

from harness import BUILD, Array, parser_of

RANK = 8
# Rows, variables, and the side of the inequality.
FULL, QUICK = (100_000, 200, 100), (2_000, 20, 12)
GAP = 1e-3
# Our methods, as arguments of the Rust program.
OURS = {"block": ["block"], "projected": ["projected"], "projected-all-rows": ["projected", str(FULL[0])]}
# Each peer stops at the tolerance that is loosest without leaving the gap or the set far behind.
PEERS: dict[str, dict[str, Any]] = {
    "SCS": {"eps_abs": 1e-4, "eps_rel": 1e-4},
    "CLARABEL": {"tol_gap_abs": GAP / 2, "tol_gap_rel": GAP, "tol_feas": 1e-6, "max_threads": 1},
}


class Problem:
    """Neighbouring columns have the given correlation. The inequality raises the optimum by half."""

    def __init__(self, correlation: float, rows: int, variables: int, side: int) -> None:
        random = np.random.default_rng(0)
        columns = random.standard_normal((variables, rows))
        for at in range(1, variables):
            columns[at] = correlation * columns[at - 1] + np.sqrt(1 - correlation**2) * columns[at]
        self.features = np.ascontiguousarray(columns.T)
        gram = columns @ self.features / rows

        # S Z = 0 at the optimum. The first matrix is the identity, so that the set has an interior.
        terms = random.standard_normal((variables, side, side))
        terms = (terms + terms.transpose(0, 2, 1)) / np.sqrt(2 * side)
        terms[0] = np.eye(side)
        axes = np.linalg.qr(random.standard_normal((side, side)))[0]
        active, rest = axes[:, :RANK], axes[:, RANK:]
        slack = (rest * random.uniform(0.1, 4, side - RANK)) @ rest.T
        best = random.standard_normal(variables) / np.sqrt(variables)
        self.matrices = np.concatenate([[np.tensordot(best, terms, 1) - slack], terms])

        gradient = np.tensordot(terms, active @ active.T, 2)
        pull = np.linalg.solve(gram, gradient)
        pull *= np.sqrt(0.5 / (pull @ gradient))
        noise = random.standard_normal(rows)
        noise -= self.features @ np.linalg.solve(gram, columns @ noise / rows)
        self.targets = self.features @ (best - pull) + noise
        self.optimum = self.value(best)

    def value(self, point: Array) -> float:
        return float(np.mean((self.features @ point - self.targets) ** 2) / 2)

    def violation(self, point: Array) -> float:
        slack = np.tensordot(point, self.matrices[1:], 1) - self.matrices[0]
        return max(0.0, float(-np.linalg.eigvalsh(slack)[0]))

    def write(self, folder: Path) -> None:
        both = np.column_stack([self.features, -self.targets])
        gauge = np.linalg.cholesky(both.T @ both / (2 * len(both) * self.optimum)).T
        arrays = {"features": self.features, "targets": self.targets, "matrices": self.matrices}
        for name, array in (arrays | {"gauge": gauge}).items():
            array.astype("<f8").tofile(folder / name)


def with_cvxpy(problem: Problem, solver: str, answer: Connection) -> None:
    """As an expert would: on the Gram matrix, with the inequality as one matrix product."""
    cp: Any = cvxpy
    (rows, variables), clock = problem.features.shape, time.perf_counter()
    gram, moment = problem.features.T @ problem.features / rows, problem.targets @ problem.features / rows
    point, flat = cp.Variable(variables), problem.matrices.reshape(variables + 1, -1)
    slack = cp.reshape(flat[1:].T @ point - flat[0], problem.matrices.shape[1:], order="C")
    objective = cp.Minimize(cp.quad_form(point, cp.psd_wrap(gram)) / 2 - moment @ point)
    posed = cp.Problem(objective, [slack >> 0])
    posed.solve(solver=solver, **PEERS[solver])
    answer.send((time.perf_counter() - clock, point.value, posed.solver_stats.solve_time))


def compare(correlation: float, arguments: argparse.Namespace) -> None:
    problem = Problem(correlation, *(QUICK if arguments.quick else FULL))

    def show(solver: str, seconds: float, point: Array, note: str) -> None:
        gap = abs(problem.value(point) / problem.optimum - 1)
        figures = f"{seconds:.2f} | {gap:.0e} | {problem.violation(point):.0e}"
        miss = "" if gap <= GAP else "; stopped short of the gap"
        print(f"| {correlation} | {solver} | {figures} | {note}{miss} |", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        problem.write(Path(folder))
        for name in (name for name in arguments.solvers if name in OURS):
            done = subprocess.run(
                [BUILD / "examples/inequality", folder, *OURS[name]], check=True, capture_output=True
            )
            seconds, projections, point = json.loads(done.stdout)
            show(name, seconds, np.array(point), f"projections: {projections}")
    for name in (name for name in arguments.solvers if name in PEERS):
        forked = multiprocessing.get_context("fork")
        receiver, sender = forked.Pipe()
        peer = forked.Process(target=with_cvxpy, args=(problem, name, sender))
        peer.start()
        sender.close()
        if receiver.poll(arguments.cap):
            seconds, point, inside = receiver.recv()
            show(f"cvxpy, {name}", seconds, point, f"{inside:.1f} s in the solver")
        else:
            print(f"| {correlation} | cvxpy, {name} | over {arguments.cap:.0f} | | | cut off |", flush=True)
        peer.kill()
        peer.join()


def main() -> None:
    parser = parser_of("inequality", __doc__)
    parser.add_argument("--correlations", nargs="+", type=float, default=[0.0, 0.9])
    parser.add_argument("--solvers", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    parser.add_argument("--cap", type=float, default=20.0, help="seconds after which a peer is cut off")
    arguments = parser.parse_args()
    print("| Correlation | Solver | Seconds | Gap | Violation | Note |\n|--:|---|--:|--:|--:|---|")
    with threadpool_limits(1):
        for correlation in [0.0] if arguments.quick else arguments.correlations:
            compare(correlation, arguments)


if __name__ == "__main__":
    main()
