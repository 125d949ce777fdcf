"""Times sets that are known only by their cutting planes, beside Clarabel, on one thread.

Objectives and violations are recomputed here, over every constraint. Seconds are CPU time.
"""

import resource
import time
from collections.abc import Callable
from typing import Any

import clarabel
import cvxpy
import numpy as np
import scipy.sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

import oneproj
from harness import BYTES_PER_UNIT, Array, parser_of

CAP = 0.1
VARIABLES = 4
# The planes whose rows are checked at once.
BLOCK = 256


class NeymanPearson(oneproj.sets.Set):
    """The logistic loss of one class, under a cap on that of the other."""

    def __init__(self, rows: int, features: int) -> None:
        random = np.random.default_rng(0)
        shift = 1.5 * random.normal(size=features) / np.sqrt(features)
        self.ordinary = np.c_[random.normal(size=(rows, features)), np.ones(rows)]
        self.events = -np.c_[random.normal(size=(rows, features)) + shift, np.ones(rows)]
        self.name = f"Neyman-Pearson, {2 * rows} x {features}"

    def value(self, x: Array) -> float:
        return float(np.logaddexp(0, self.events @ x).mean())

    def oracle(self, x: Array) -> tuple[float, Array]:
        scores = self.ordinary @ x
        return float(np.logaddexp(0, scores).mean()) - CAP, expit(scores) @ self.ordinary / len(scores)

    def violation(self, x: Array) -> float:
        return max(0, self.oracle(x)[0])

    def ours(self) -> Any:
        events = self.events
        return oneproj.minimize(
            lambda x: expit(events @ x) @ events / len(events),
            np.zeros(events.shape[1]),
            self,
            fun=self.value,
            n_jobs=1,
        )

    def peer(self) -> tuple[Array, str]:
        x = cvxpy.Variable(self.events.shape[1])
        missed, alarms = (cvxpy.mean(cvxpy.logistic(rows @ x)) for rows in (self.events, self.ordinary))
        problem = cvxpy.Problem(cvxpy.Minimize(missed), [alarms <= CAP])
        problem.solve("CLARABEL", max_threads=1)
        return x.value, problem.status


class ConvexRegression:
    """Least squares over all convex functions. A point holds the fitted values, and then their slopes."""

    def __init__(self, points: int) -> None:
        random = np.random.default_rng(0)
        self.X = random.uniform(-1, 1, (points, VARIABLES))
        self.y = (self.X**2).sum(axis=1) + 0.3 * random.normal(size=points)
        self.P = scipy.sparse.diags_array(np.r_[np.ones(points), np.zeros(self.X.size)]).tocsc()
        self.q = np.r_[-self.y, np.zeros(self.X.size)]
        self.name = f"Convex regression, {points} x {VARIABLES}"

    def value(self, x: Array) -> float:
        return float(np.sum((x[: len(self.y)] - self.y) ** 2) / 2)

    def rows(self, i: Array, j: Array) -> Any:
        """Plane `i` must pass below value `j`."""
        entries = np.c_[np.ones(len(i)), -np.ones(len(i)), self.X[j] - self.X[i]]
        columns = np.c_[i, j, len(self.y) + VARIABLES * i[:, None] + np.arange(VARIABLES)]
        starts = (VARIABLES + 2) * np.arange(len(i) + 1)
        return scipy.sparse.csr_array((entries.ravel(), columns.ravel(), starts), (len(i), len(self.q)))

    def separate(self, x: Array) -> tuple[Any, Array]:
        values, slopes = x[: len(self.y)], x[len(self.y) :].reshape(self.X.shape)
        planes, points = np.c_[slopes, -np.ones(len(values))], np.c_[self.X, values]
        blocks = range(0, len(values), BLOCK)
        j = np.concatenate([(planes[at : at + BLOCK] @ points.T).argmax(axis=1) for at in blocks])
        i = np.flatnonzero((planes * (points[j] - points)).sum(axis=1) > 0)
        return self.rows(i, j[i]), np.zeros(len(i))

    def violation(self, x: Array) -> float:
        return float((self.separate(x)[0] @ x).max(initial=0))

    def ours(self) -> Any:
        objective = oneproj.Quadratic(self.P, self.q, self.y @ self.y / 2)
        return oneproj.minimize(objective, 0 * self.q, oneproj.sets.Lazy(self.separate), tol=1e-4, n_jobs=1)

    def peer(self) -> tuple[Array, str]:
        rows = self.rows(*np.nonzero(1 - np.eye(len(self.y)))).tocsc()
        settings, count = clarabel.DefaultSettings(), rows.shape[0]
        settings.verbose, settings.max_threads = False, 1
        # Clarabel's relative gap leaves out the objective's constant. The optimum is about 0.015 a point.
        settings.tol_gap_abs = 1e-4 * 0.015 * len(self.y)
        cones = [clarabel.NonnegativeConeT(count)]
        solution = clarabel.DefaultSolver(self.P, self.q, rows, np.zeros(count), cones, settings).solve()
        return np.array(solution.x), str(solution.status)


def show(
    problem: NeymanPearson | ConvexRegression, solver: str, solve: Callable[[], tuple[Array, str]]
) -> None:
    start = time.process_time()
    point, status = solve()
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_UNIT / 1e6
    figures = f"{seconds:.2f} | {problem.value(point):.9g} | {problem.violation(point):.0e} | {megabytes:.0f}"
    print(f"| {problem.name} | {solver} | {figures} | {status} |", flush=True)


def compare(problem: NeymanPearson | ConvexRegression, with_peer: bool) -> None:
    def ours() -> tuple[Array, str]:
        result = problem.ours()
        return (
            result.x,
            f"{result.report.status}, steps: {result.nit}, projections: {result.report.projections}",
        )

    show(problem, "oneproj", ours)
    if with_peer:
        show(problem, "Clarabel", problem.peer)


def main() -> None:
    parser = parser_of("cuts", __doc__)
    names = ["large", "neyman-pearson", "regression"]
    parser.add_argument("--problems", nargs="+", choices=names, default=names)
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    quick = arguments.quick
    print("| Problem | Solver | Seconds | Objective | Violation | Peak MB so far | Status |")
    print("|---|---|--:|--:|--:|--:|---|")
    with threadpool_limits(1):
        if "large" in arguments.problems:
            compare(ConvexRegression(150 if quick else 3000), False)
        if "neyman-pearson" in arguments.problems:
            compare(NeymanPearson(200, 10) if quick else NeymanPearson(2000, 300), not arguments.no_peer)
        if "regression" in arguments.problems:
            compare(ConvexRegression(50 if quick else 500), not arguments.no_peer)


if __name__ == "__main__":
    main()
