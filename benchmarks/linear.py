"""Times `oneproj linear` and its peers on three problems under `A w <= 0`, one thread each.

Every objective and violation is recomputed here. A peer counts only if it reaches the same gap.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import clarabel
import numpy as np
import osqp
import scipy.io
import scipy.sparse as sp
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import expit
from sklearn.datasets import load_svmlight_file
from threadpoolctl import threadpool_limits

Vector = NDArray[np.float64]

L2 = 1e-6
GAP = 1e-6
# Seconds after which a peer's solve of one QP is cut off, and after which it starts no further one.
QP_CAP, CAP = 15.0, 45.0
# The loss, the files and the optimum of each problem.
PROBLEMS = {
    "diamonds-lattice": ("squared", "data.svm", "A.mtx", 0.009286995722),
    "adult-lattice": ("logistic", "data.svm", "A.mtx", 0.330081802615),
    "housing-polynomial": ("squared", "data.npz", "A.npy", 0.223316403342),
}


@dataclass
class Problem:
    loss: str
    data_file: Path
    constraints_file: Path
    optimum: float

    def __post_init__(self) -> None:
        is_dense = self.data_file.suffix == ".npz"
        rows = np.load(self.constraints_file) if is_dense else scipy.io.mmread(self.constraints_file)
        self.rows = sp.csc_matrix(rows, dtype=float)
        if is_dense:
            with np.load(self.data_file) as arrays:
                self.x, self.y = arrays["X"].astype(float), arrays["y"].astype(float)
        else:
            self.x, self.y = load_svmlight_file(str(self.data_file), n_features=self.rows.shape[1])

    def value(self, weights: Vector) -> float:
        scores = self.x @ weights
        losses = (scores - self.y) ** 2 / 2 if self.loss == "squared" else np.logaddexp(0, -self.y * scores)
        return float(losses.mean() + L2 / 2 * weights @ weights)

    def gap(self, weights: Vector) -> float:
        return abs(self.value(weights) - self.optimum) / self.optimum

    def violation(self, weights: Vector) -> float:
        """The largest distance to a half-space, over the largest weight."""
        distances = self.rows @ weights / sp.linalg.norm(self.rows, axis=1)
        return float(max(distances.max(), 0) / abs(weights).max())

    def model(self, weights: Vector) -> tuple[Any, Vector]:
        """The upper triangle of `P`, and `q`, of the quadratic `w'Pw/2 + q'w` that fits at `weights`."""
        scores, count = self.x @ weights, len(self.y)
        if self.loss == "squared":
            slopes, gram = scores - self.y, self.x.T @ self.x
        else:
            miss = expit(-self.y * scores)
            slopes, gram = -self.y * miss, self.x.T @ (sp.diags(miss * (1 - miss)) @ self.x)
        hessian = sp.csc_matrix(gram / count) + L2 * sp.eye(len(weights))
        gradient = self.x.T @ slopes / count + L2 * weights
        return sp.triu(hessian, format="csc"), gradient - hessian @ weights


def with_clarabel(method: str, quadratic: Any, linear: Vector, rows: Any) -> Vector:
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.time_limit = False, 1, QP_CAP
    settings.direct_solve_method = method
    cones, limits = [clarabel.NonnegativeConeT(rows.shape[0])], np.zeros(rows.shape[0])
    return np.array(clarabel.DefaultSolver(quadratic, linear, rows, limits, cones, settings).solve().x)


def with_osqp(quadratic: Any, linear: Vector, rows: Any) -> Vector:
    solver, limits = osqp.OSQP(), np.zeros(rows.shape[0])
    options = {"eps_abs": 1e-7, "eps_rel": 1e-7, "max_iter": 10**6, "time_limit": QP_CAP, "verbose": False}
    solver.setup(quadratic, linear, rows, limits - np.inf, limits, **options)
    return np.array(solver.solve(raise_error=False).x)


def newton(problem: Problem, solve: Callable[[Any, Vector, Any], Vector]) -> Vector:
    """One QP for the squared loss. Otherwise Newton's steps, stopped as soon as the gap is reached."""
    weights, deadline = np.zeros(problem.rows.shape[1]), time.perf_counter() + CAP
    for _ in range(1 if problem.loss == "squared" else 20):
        step = solve(*problem.model(weights), problem.rows) - weights
        share = 1.0
        while problem.value(weights + share * step) > problem.value(weights) and share > 1e-3:
            share /= 2
        weights = weights + share * step
        if problem.gap(weights) <= GAP or time.perf_counter() > deadline:
            break
    return weights


def ours(binary: Path, problem: Problem) -> tuple[Vector, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.safetensors"
        command = [binary, "linear", problem.data_file, "--constraints", problem.constraints_file]
        options = f"--loss {problem.loss} --l2 {L2} --no-intercept --upper 0 --threads 1 --json -o".split()
        done = subprocess.run([*map(str, command), *options, str(model)], check=True, capture_output=True)
        return load_file(model)["weights"].astype(np.float64), json.loads(done.stdout)


def compare(binary: Path, name: str, problem: Problem, peers: list[str]) -> None:
    def show(solver: str, seconds: float, weights: Vector, note: str) -> None:
        figures = f"{seconds:.3f} | {problem.gap(weights):.0e} | {problem.violation(weights):.0e}"
        print(f"| {name} | {solver} | {figures} | {note} |", flush=True)

    # A run this short is at the mercy of the scheduler, so take the median of several.
    runs = sorted((ours(binary, problem) for _ in range(5)), key=lambda run: run[1]["seconds"])
    weights, report = runs[len(runs) // 2]
    note = f"{report['status']}, {report['projections']} projection, read in {report['read_seconds']:.3f} s"
    show("oneproj", report["seconds"], weights, note)
    for peer in peers:
        clock = time.perf_counter()
        weights = newton(problem, PEERS[peer])
        seconds = time.perf_counter() - clock
        ratio = f"{seconds / report['seconds']:.0f}x"
        show(
            peer, seconds, weights, ratio if problem.gap(weights) <= GAP else f"misses the gap after {ratio}"
        )


PEERS: dict[str, Callable[[Any, Vector, Any], Vector]] = {
    "clarabel-faer": partial(with_clarabel, "faer"),
    "clarabel-qdldl": partial(with_clarabel, "qdldl"),
    "osqp": with_osqp,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/oneproj"))
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    if "ONEPROJ_SHARED" not in os.environ:
        parser.error("set ONEPROJ_SHARED to the folder that holds problems/")

    print("| Problem | Solver | Seconds | Gap | Violation | Our lead |\n|---|---|--:|--:|--:|---|")
    with threadpool_limits(1):
        for name in arguments.problems:
            loss, data, constraints, optimum = PROBLEMS[name]
            folder = Path(os.environ["ONEPROJ_SHARED"]) / "problems" / name
            problem = Problem(loss, folder / data, folder / constraints, optimum)
            compare(arguments.binary, name, problem, arguments.peers)


if __name__ == "__main__":
    main()
