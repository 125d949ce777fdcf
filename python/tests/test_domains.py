"""Objectives that are defined only on the set, have no minimum on it, or start at their best."""

import numpy as np
import pytest
from scipy.special import softmax

from oneproj import minimize, sets

METHODS = ["block", "projected"]


def covariance(rng, side):
    rows = rng.normal(size=(4 * side, side))
    return rows.T @ rows / len(rows)


def simplex(size):
    upper = np.r_[np.full(size, np.inf), 1]
    return sets.Polytope(
        np.vstack([np.eye(size), np.ones(size)]), lower=np.r_[np.full(size, 1e-9), 1], upper=upper
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("side", [6, 70])
@pytest.mark.parametrize("unit", [1e-3, 1, 30])
def test_a_log_determinant(method, side, unit, rng):
    S = unit * covariance(rng, side)

    def fun(X):
        return np.vdot(S, X) - np.linalg.slogdet(X)[1]

    result = minimize(
        lambda X: S - np.linalg.inv(X), np.eye(side), sets.PSD(floor=1e-6), fun=fun, method=method
    )
    assert result.success and result.fun == pytest.approx(fun(np.linalg.inv(S)), rel=2e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", [1, 3])
def test_momentum_does_not_cross_a_barrier(seed):
    S = 30 * covariance(np.random.default_rng(seed), 70)
    result = minimize(lambda X: S - np.linalg.inv(X), np.eye(70), sets.PSD(floor=1e-6), steps=600)
    assert result.x == pytest.approx(np.linalg.inv(S), abs=1e-5)


@pytest.mark.filterwarnings("ignore:the steps stopped gaining")
def test_a_log_determinant_with_kinks():
    # The penalty outweighs every covariance, so the optimum is diagonal.
    S, off = np.array([[2, 0.3, 0], [0.3, 1, -0.2], [0, -0.2, 4]]), 0.5 * (1 - np.eye(3))

    def fun(X):
        return np.vdot(S, X) - np.linalg.slogdet(X)[1] + np.vdot(off, abs(X))

    result = minimize(
        lambda X: S - np.linalg.inv(X) + off * np.sign(X), np.eye(3), sets.PSD(floor=1e-6), fun=fun
    )
    assert result.fun == pytest.approx(3 + np.log(8), rel=1e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", [0, 0.1])
def test_an_entropy(method, noise, rng):
    costs = rng.normal(size=12)

    def fun(x):
        return x @ np.log(x) + costs @ x

    def gradient(x):
        return np.log(x) + 1 + costs + noise * rng.normal(size=12)

    result = minimize(gradient, np.full(12, 1 / 12), simplex(12), fun=fun, method=method, steps=2000)
    assert result.fun == pytest.approx(fun(softmax(-costs)), rel=1e-3 if noise else 2e-6)


@pytest.mark.filterwarnings("ignore:the steps stopped gaining")
@pytest.mark.parametrize("kind", ["smooth", "narrow", "kinked", "noisy"])
def test_projected_asks_only_about_feasible_points(kind, rng):
    target, bends = 3 * rng.normal(size=30), np.logspace(-7 if kind == "narrow" else -1, 0, 30)
    asked = []

    def gradient(x):
        asked.append(x.min())
        slope = np.sign(x - target) if kind == "kinked" else bends * (x - target)
        return slope + (rng.normal(size=30) if kind == "noisy" else 0)

    def fun(x):
        asked.append(x.min())
        return abs(x - target).sum() if kind == "kinked" else bends @ (x - target) ** 2 / 2

    minimize(
        gradient, -np.ones(30), sets.Polytope(np.eye(30), lower=0.5), fun=fun, method="projected", steps=600
    )
    assert min(asked) >= 0.5 - 1e-12


@pytest.mark.filterwarnings("ignore:the steps stopped gaining")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("steps", [1, 3, None])
@pytest.mark.parametrize("stochastic", [False, True])
def test_a_result_is_never_worse_than_a_feasible_start(method, steps, stochastic, rng):
    S = covariance(rng, 4)
    start = np.linalg.inv(S)
    start = (start + start.T) / 2

    def fun(X):
        return np.vdot(S, X) - np.linalg.slogdet(X)[1]

    def gradient(X):
        return S - np.linalg.inv(X) + stochastic * np.diag(rng.normal(size=4))

    options = {"method": method, "steps": steps or 200, "stochastic": stochastic}
    assert minimize(gradient, start, sets.PSD(floor=1e-6), fun=fun, **options).fun <= fun(start)


@pytest.mark.parametrize("method", METHODS)
def test_an_objective_that_falls_for_ever_is_unbounded(method):
    orthant, slope = sets.Polytope(np.eye(3), lower=1), np.diag(np.r_[-1.0, np.ones(59)])
    cases = [
        (lambda x: np.array([-1.0, 2, 0]), lambda x: 2 * x[1] - x[0], np.ones(3), orthant),
        (lambda x: -1 / x, lambda x: -np.log(x).sum(), np.ones(3), orthant),
        (lambda X: slope, lambda X: np.vdot(slope, X), np.zeros((60, 60)), sets.PSD()),
        (lambda X: slope[:3, :3], None, np.zeros((3, 3)), sets.PSD()),
    ]
    for gradient, fun, start, region in cases:
        assert minimize(gradient, start, region, fun=fun, method=method).report.status == "unbounded"


def test_a_linear_objective_on_a_bounded_set_is_solved_with_a_proof(rng):
    slope = covariance(rng, 60)
    result = minimize(
        lambda X: slope, np.eye(60) / 60, sets.PSD(exact_trace=1), fun=lambda X: np.vdot(slope, X)
    )
    least = np.linalg.eigvalsh(slope)[0]
    assert result.success and result.report.lower_bound <= least == pytest.approx(result.fun, rel=1e-6)


@pytest.mark.parametrize("method", ["primal-dual", "smoothed", "epoch"])
def test_the_paper_s_methods_never_end_above_a_feasible_start(method, rng):
    with pytest.warns(UserWarning, match="the start is returned"):
        result = minimize(
            lambda x: x - 1 + rng.normal(size=4),
            np.ones(4),
            sets.Box(0, 2),
            fun=lambda x: np.sum((x - 1) ** 2) / 2,
            strong_convexity=1,
            method=method,
            steps=2000,
        )
    assert result.fun == 0 and result.x.tolist() == [1] * 4
