"""A generated problem, the gap of an answer to it, and the least time in which a solver reaches that gap."""

import math
import runpy
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import oneproj
from harness import Array, shared

GAP = 1e-6
FEASIBLE = 1e-9
LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    "squared": lambda scores, y: (scores - y) ** 2 / 2,
    "logistic": lambda scores, y: np.logaddexp(0, -y * scores),
    "hinge": lambda scores, y: np.maximum(0, 1 - y * scores),
}

# One run from scratch. It gives weights, with its own seconds if the clock around it would count too much.
Attempt = Callable[[], Array | tuple[Array, float]]
# Ever tighter settings of one solver.
Ladder = Iterable[Attempt]


def generated(name: str, **sizes: int) -> Any:
    return runpy.run_path(str(shared("problems", "generated.py")))[name](np.random.default_rng(0), **sizes)


@dataclass
class Problem:
    """The mean loss without an intercept, under an estimator's `options`."""

    x: Any
    y: Array
    options: dict[str, Any]

    @property
    def loss(self) -> str:
        return str(self.options.get("loss", "squared"))

    @property
    def l2(self) -> float:
        return float(self.options["l2"])

    def estimator(self, **more: Any) -> Any:
        kind = oneproj.ConstrainedRegressor if self.loss == "squared" else oneproj.ConstrainedClassifier
        return kind(fit_intercept=False, n_jobs=1, **self.options, **more)

    def ours(self) -> Array:
        return np.asarray(self.estimator().fit(self.x, self.y).coef_)

    def value(self, weights: Array, l1: float) -> float:
        loss = LOSSES[self.loss](self.x @ weights, self.y).mean()
        return float(loss + self.l2 / 2 * weights @ weights + l1 * abs(weights).sum())

    @cached_property
    def optimum(self) -> float:
        """A proven lower bound. Were it wrong, a peer's gap would be negative, and would not count."""
        return float(self.estimator(tol=GAP / 100).fit(self.x, self.y).report_.lower_bound)

    def gap(self, weights: Array) -> float:
        if "constraints" in self.options:
            rows, limits = self.options["constraints"] @ weights, self.options
            if max((limits["lower"] - rows).max(), (rows - limits["upper"]).max()) > FEASIBLE * 1e3:
                return math.inf
        return abs(self.value(weights, self.options.get("l1", 0)) / self.optimum - 1)


def timed(attempt: Attempt) -> tuple[Array, float]:
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        answer = attempt()
    return answer if isinstance(answer, tuple) else (answer, time.process_time() - start)


def least_time(ladder: Ladder, gap: Callable[[Array], float], cap: float) -> tuple[float, float]:
    """The seconds and the gap of the loosest setting that is good enough, or else of the first to take over `cap`."""
    seconds = found = math.inf
    for attempt in ladder:
        answer, seconds = timed(attempt)
        found = gap(answer)
        if found <= GAP:
            repeats = [timed(attempt)[1] for _ in range(min(4, int(2 / max(seconds, 1e-3))))]
            return min([seconds, *repeats]), found
        if seconds > cap:
            break
    return seconds, found
