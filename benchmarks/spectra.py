"""A caller's gradient over a set of matrices: `minimize` beside NumPy loops that decompose at every step.

completion  Exact gradients and an optimum of low rank, on the PSD cone and in the nuclear ball
ranks       Planted optima of every rank, beside `projected` too
noisy       Sampled gradients, beside projected SGD and the paper's two algorithms

The NumPy loops are told their step, and are stopped at the gap by an optimum that they are given. Their checks
of the gap are not timed. Times are CPU seconds on one thread.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from harness import Array, parser_of
from oneproj import minimize, sets

RANK = 10
SHARE = 0.2
GAP = 1e-6
NOISY_GAP = 1e-2
LONGEST_RUN = 500


@dataclass
class Problem:
    """The gradient is 1-Lipschitz."""

    value: Callable[[Array], float]
    gradient: Callable[[Array], Array]
    side: int
    region: sets.Set
    project: Callable[[Array], Array]

    def solve(self, **options: Any) -> tuple[OptimizeResult, float]:
        start, clock = np.zeros((self.side, self.side)), time.process_time()
        result = minimize(self.gradient, start, self.region, fun=self.value, n_jobs=1, **options)
        return result, time.process_time() - clock

    def accelerated(self) -> Iterator[Array]:
        """FISTA, with restarts."""
        point = base = np.zeros((self.side, self.side))
        streak = 0
        while True:
            new = self.project(base - self.gradient(base))
            move = new - point
            streak = 0 if np.vdot(base - new, move) > 0 else streak + 1
            point, base = new, new + max(streak - 1, 0) / (streak + 2) * move
            yield point

    def race(self, points: Iterator[Array], goal: float, patience: float = np.inf) -> tuple[int, float]:
        """The steps and the seconds until a value of `goal`. The latter are infinite if the patience ran out."""
        steps, seconds = 0, 0.0
        while steps < LONGEST_RUN and seconds <= patience:
            clock = time.process_time()
            point = next(points)
            steps, seconds = steps + 1, seconds + time.process_time() - clock
            if self.value(point) <= goal:
                return steps, seconds
        return steps, np.inf


def onto_cone(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    factor: Array = vectors[:, values > 0] * np.sqrt(values[values > 0])
    return factor @ factor.T


def onto_ball(matrix: Array, radius: float) -> Array:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values = values - max(0, np.max((np.cumsum(values) - radius) / np.arange(1, len(values) + 1)))
    nearest: Array = (left[:, values > 0] * values[values > 0]) @ right[values > 0]
    return nearest


def psd_completion(side: int) -> Problem:
    """A noisy fifth of a PSD matrix, under a penalty on the trace."""
    random = np.random.default_rng(0)
    factor, noise = random.normal(size=(side, RANK)), random.normal(size=(side, side))
    upper = np.triu(random.random((side, side)) < SHARE)
    mask = 1.0 * (upper | upper.T)
    seen, weight = mask * (factor @ factor.T + (noise + noise.T) / np.sqrt(2)), 2.2 * np.sqrt(side * SHARE)
    shift = weight * np.eye(side) - seen
    return Problem(
        lambda x: float(np.sum((mask * x - seen) ** 2) / 2 + weight * np.trace(x)),
        lambda x: mask * x + shift,
        side,
        sets.PSD(),
        onto_cone,
    )


def nuclear_completion(side: int) -> Problem:
    """A noisy fifth of any matrix, in a ball that is small enough to keep the noise out."""
    random = np.random.default_rng(0)
    truth = random.normal(size=(side, RANK)) @ random.normal(size=(RANK, side))
    mask = 1.0 * (random.random((side, side)) < SHARE)
    seen, radius = mask * (truth + random.normal(size=(side, side))), 0.75 * RANK * side
    return Problem(
        lambda x: float(np.sum((mask * x - seen) ** 2) / 2),
        lambda x: mask * x - seen,
        side,
        sets.NuclearBall(radius),
        lambda x: onto_ball(x, radius),
    )


def planted(side: int, rank: int) -> Problem:
    """A quadratic with curvatures from 0.1 to 1, whose least value on the cone is 1, at a matrix of this rank."""
    random = np.random.default_rng(0)
    axes, sizes = np.linalg.qr(random.normal(size=(side, side)))[0], random.uniform(0.1, 1, side)
    best, slope = (
        (axes[:, part] * sizes[part]) @ axes[:, part].T for part in np.split(np.arange(side), [rank])
    )
    upper = np.triu(random.uniform(0.1, 1, (side, side)))
    weights = upper + np.triu(upper, 1).T
    shift = slope - weights * best
    return Problem(
        lambda x: 1 + float(np.vdot(x - best, slope + weights * (x - best) / 2)),
        lambda x: weights * x + shift,
        side,
        sets.PSD(),
        onto_cone,
    )


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def head(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def completion(sides: list[int], kinds: list[str]) -> None:
    head("Set", "n", "Steps", "Projections", "Seconds", "NumPy's steps", "NumPy's seconds", "Times as fast")
    for kind, side in itertools.product(kinds, sides):
        problem = {"psd": psd_completion, "nuclear": nuclear_completion}[kind](side)
        result, seconds = problem.solve()
        assert result.success, result.report
        # One more step, by NumPy's own projection, must gain nothing.
        assert problem.value(problem.project(result.x - problem.gradient(result.x))) > result.fun * (1 - 1e-9)
        steps, theirs = problem.race(problem.accelerated(), result.fun * (1 + GAP))
        row(kind, side, result.nit, result.report.projections, seconds, steps, theirs, theirs / seconds)


def soonest(problem: Problem, goal: float) -> float:
    """The seconds of the shortest run that reaches `goal`, which is how the NumPy loops are timed."""

    def watch(step: OptimizeResult) -> None:
        if problem.value(step.x) <= goal:
            raise StopIteration

    steps = problem.solve(callback=watch)[0].nit
    while (run := problem.solve(steps=steps))[0].fun > goal:
        steps += 1 + steps // 8
    return run[1]


def ranks(sides: list[int]) -> None:
    ratios = ["Over `projected`'s", "Over NumPy's", "The same, stopped at the gap"]
    head("n", "Rank", "Steps", "Projections", "Seconds", "NumPy's steps", *ratios)
    for side in sides:
        for rank in [1, side // 10, side // 2, side - 5]:
            problem = planted(side, rank)
            (result, seconds), (_, projected) = problem.solve(), problem.solve(method="projected")
            assert result.success and abs(result.fun - 1) <= GAP, result.report
            steps, theirs = problem.race(problem.accelerated(), 1 + GAP)
            shares = seconds / projected, seconds / theirs, soonest(problem, 1 + GAP) / theirs
            row(side, rank, result.nit, result.report.projections, seconds, steps, *shares)


def noisy(side: int, noise: float, paper_steps: int) -> None:
    """`psd_completion`, whose gradient has normal errors of this size on the entries that are seen."""
    exact = psd_completion(side)
    optimum = exact.solve()[0].fun
    mask = exact.gradient(np.ones((side, side))) - exact.gradient(np.zeros((side, side)))
    rows, cols = np.nonzero(np.triu(mask > 0.5))
    random = np.random.default_rng(1)

    def draw(point: Array) -> Array:
        gradient = exact.gradient(point)
        gradient[rows, cols] += noise * random.normal(size=len(rows))
        gradient[cols, rows] = gradient[rows, cols]
        return gradient

    def sgd(first: float) -> Iterator[Array]:
        """Steps that shrink from the `first` as the mean curvature asks, and a mean that forgets its start."""
        point = mean = np.zeros((side, side))
        for step in itertools.count(1):
            point = onto_cone(point - draw(point) / (1 / first + SHARE * (step - 1) / 2))
            mean = mean + 4 / (step + 3) * (point - mean)
            yield mean

    problem, goal = Problem(exact.value, draw, side, exact.region, onto_cone), optimum * (1 + NOISY_GAP)
    head(f"Method, n = {side}, noise {noise:g}", "Steps", "Projections", "Seconds", "Gap")

    def show(method: str, result: OptimizeResult, seconds: float) -> None:
        row(f"`{method}`", result.nit, result.report.projections, seconds, result.fun / optimum - 1)

    steps = 8
    while (run := problem.solve(steps=steps, stochastic=True))[0].fun > goal and steps < LONGEST_RUN:
        steps += steps // 4
    show("block", *run)
    for method, constants in [("primal-dual", {}), ("smoothed", {"strong_convexity": SHARE})]:
        show(
            method,
            *problem.solve(method=method, steps=paper_steps, batch=1, stochastic=True, constants=constants),
        )
    best = np.inf
    for first in [4.0, 2.0]:
        steps, seconds = problem.race(sgd(first), goal, best)
        best = min(best, seconds)
        is_there = np.isfinite(seconds)
        row(
            f"Projected SGD from a step of {first:g}",
            steps,
            steps,
            *([seconds, NOISY_GAP] if is_there else ["Cut short", ""]),
        )


def main() -> None:
    parser = parser_of("spectra", __doc__)
    parser.add_argument("part", nargs="?", choices=["completion", "ranks", "noisy"], help="by default, all")
    parser.add_argument("--sides", type=int, nargs="+", help="the values of n")
    parser.add_argument("--sets", nargs="+", choices=["psd", "nuclear"], default=["psd", "nuclear"])
    parser.add_argument("--noise", type=float, default=1.0, help="of a gradient's entry; the data's own is 1")
    given = parser.parse_args()
    if given.part in (None, "completion"):
        completion(given.sides or ([300] if given.quick else [1000, 2000]), given.sets)
    if given.part in (None, "ranks"):
        ranks(given.sides or ([50, 128] if given.quick else [50, 127, 128, 300, 600]))
    if given.part in (None, "noisy"):
        for side in given.sides or [200 if given.quick else 1000]:
            noisy(side, given.noise, 20 if given.quick else 200)


if __name__ == "__main__":
    main()
