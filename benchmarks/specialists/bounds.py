"""The peers for bounds, a simplex and the hinge. Each is told the loosest tolerance at which it reaches the gap."""

from collections.abc import Callable
from functools import partial

import glum
import numpy as np
import scipy.linalg
import scipy.optimize
from scipy.special import expit
from sklearn.linear_model import ElasticNet
from sklearn.svm import LinearSVC

from harness import Array

from .problem import Ladder, Problem

TOLERANCES = [10 ** (-half / 2) for half in range(2, 26)]
# The columns that join a working set in each round.
GROWTH = 200
# The weight of the row that makes weights sum to one, against the size of the data.
HEAVY = 1e3


def nnls(x: Array, y: Array) -> Array:
    return np.asarray(scipy.optimize.nnls(x, y, maxiter=100 * x.shape[1])[0])


def nnls_on_gram(problem: Problem) -> Ladder:
    def attempt() -> Array:
        root = scipy.linalg.cholesky(problem.x.T @ problem.x)
        return nnls(root, scipy.linalg.solve_triangular(root, problem.x.T @ problem.y, trans="T"))

    return [attempt]


def in_working_sets(x: Array, y: Array) -> Array:
    weights = np.zeros(x.shape[1])
    while True:
        pulls = np.where(weights > 0, 0, x.T @ (y - x @ weights))
        joining = [at for at in np.argsort(-pulls)[:GROWTH] if pulls[at] > 1e-12 * abs(y).max() ** 2]
        if not joining:
            return weights
        chosen = np.r_[np.flatnonzero(weights), joining]
        weights[chosen] = nnls(x[:, chosen], y)


def with_sum(solve: Callable[[Array, Array], Array], problem: Problem) -> Ladder:
    def attempt() -> Array:
        weights = solve(np.vstack([problem.x, np.full(problem.x.shape[1], HEAVY)]), np.r_[problem.y, HEAVY])
        return np.asarray(weights / weights.sum())

    return [attempt]


def coordinate_descent(problem: Problem) -> Ladder:
    def attempt(sweeps: int) -> Array:
        model = ElasticNet(
            problem.l2, l1_ratio=0, positive=True, fit_intercept=False, max_iter=sweeps, tol=0, copy_X=False
        )
        return np.asarray(model.fit(problem.x, problem.y).coef_)

    return [partial(attempt, round(1.25**step) + step) for step in range(1, 40)]


def l_bfgs_b(problem: Problem) -> Ladder:
    x, y, l2 = problem.x, problem.y, problem.l2

    def value_and_gradient(weights: Array) -> tuple[float, Array]:
        scores = x @ weights
        if problem.loss == "squared":
            loss, slopes = (scores - y) @ (scores - y) / 2, scores - y
        else:
            loss, slopes = np.logaddexp(0, -y * scores).sum(), -y * expit(-y * scores)
        return loss / len(y) + l2 / 2 * weights @ weights, x.T @ slopes / len(y) + l2 * weights

    def attempt(most: int) -> Array:
        def stop(intermediate_result: scipy.optimize.OptimizeResult) -> None:
            if intermediate_result.fun <= problem.optimum * (1 + 1e-6):
                raise StopIteration

        bounds = scipy.optimize.Bounds(problem.options["lower"], problem.options["upper"])
        options = {"maxiter": most, "ftol": 0, "gtol": 0}
        start = np.zeros(x.shape[1])
        found = scipy.optimize.minimize(
            value_and_gradient,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=options,
            callback=stop,
        )
        return np.asarray(found.x)

    return [partial(attempt, 500)]


def glum_with_bounds(problem: Problem) -> Ladder:
    def attempt(tolerance: float) -> Array:
        lower, upper = (
            np.full(problem.x.shape[1], float(problem.options[side])) for side in ["lower", "upper"]
        )
        model = glum.GeneralizedLinearRegressor(
            family="normal" if problem.loss == "squared" else "binomial",
            alpha=problem.l2,
            l1_ratio=0,
            fit_intercept=False,
            lower_bounds=lower,
            upper_bounds=upper,
            gradient_tol=tolerance,
        )
        return np.asarray(
            model.fit(problem.x, problem.y if problem.loss == "squared" else problem.y > 0).coef_
        )

    return [partial(attempt, tolerance) for tolerance in TOLERANCES[2::2]]


def liblinear(problem: Problem) -> Ladder:
    def attempt(tolerance: float) -> Array:
        cost = 1 / (problem.l2 * len(problem.y))
        model = LinearSVC(
            loss="hinge", C=cost, fit_intercept=False, tol=tolerance, max_iter=10**5, random_state=0
        )
        return np.asarray(model.fit(problem.x, problem.y).coef_[0])

    return [partial(attempt, tolerance) for tolerance in TOLERANCES[2:]]


def working_sets(problem: Problem) -> Ladder:
    return [partial(in_working_sets, problem.x, problem.y)]


PEERS: dict[str, dict[str, Callable[[Problem], Ladder]]] = {
    "nnls_tall": {
        "SciPy's `nnls` on the Gram matrix": nnls_on_gram,
        "L-BFGS-B": l_bfgs_b,
        "glum": glum_with_bounds,
    },
    "nnls_wide": {"Working sets around SciPy's `nnls`": working_sets, "L-BFGS-B": l_bfgs_b},
    "nnls_sparse": {"scikit-learn's coordinate descent": coordinate_descent, "L-BFGS-B": l_bfgs_b},
    "box_tall": {"L-BFGS-B": l_bfgs_b, "glum": glum_with_bounds},
    "box_wide": {"L-BFGS-B": l_bfgs_b},
    "simplex": {
        "SciPy's `nnls`": partial(with_sum, nnls),
        "Working sets around SciPy's `nnls`": partial(with_sum, in_working_sets),
    },
    "hinge_sparse": {"liblinear": liblinear},
}
