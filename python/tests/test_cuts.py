"""Sets that are known by an oracle alone or by their broken rows, beside answers found another way."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit

from oneproj import InfeasibleError, Quadratic, minimize, sets

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


class Oracle(sets.Set):
    def __init__(self, g):
        self.g = g

    def oracle(self, x):
        return self.g(x)


def lazy(A, b, count):
    def separate(x):
        excess = A @ x - b
        worst = np.argsort(-excess)[:count]
        worst = worst[excess[worst] > 0]
        return A[worst], b[worst]

    return sets.Lazy(separate)


def logistic(rows, x):
    return np.logaddexp(0, rows @ x).mean(), expit(rows @ x) @ rows / len(rows)


@pytest.fixture
def classes(rng):
    ordinary = np.c_[rng.normal(size=(300, 8)), np.ones(300)]
    events, x = -np.c_[rng.normal(0.5, 1, size=(300, 8)), np.ones(300)], cp.Variable(9)
    missed, alarms = (cp.mean(cp.logistic(rows @ x)) for rows in (events, ordinary))
    return ordinary, events, cp.Problem(cp.Minimize(missed), [alarms <= 0.2]).solve(cp.CLARABEL)


def capped(rows, x):
    value, gradient = logistic(rows, x)
    return value - 0.2, gradient


@pytest.mark.parametrize("method", ["block", "projected"])
def test_a_neyman_pearson_classifier_from_its_oracle(classes, method):
    ordinary, events, best = classes
    region = Oracle(lambda x: capped(ordinary, x))
    result = minimize(
        lambda x: logistic(events, x)[1],
        np.zeros(9),
        region,
        fun=lambda x: logistic(events, x)[0],
        method=method,
    )
    assert result.success and result.fun == pytest.approx(best, rel=2e-6)
    assert region.oracle(result.x)[0] <= 1e-9


def test_a_sampled_oracle_ends_feasible_and_near_the_optimum(classes, rng):
    ordinary, events, best = classes
    region = Oracle(lambda x: capped(ordinary[rng.integers(300, size=32)], x))
    result = minimize(
        lambda x: logistic(events, x)[1], np.zeros(9), region, fun=lambda x: logistic(events, x)[0], steps=200
    )
    assert result.status == 1 and capped(ordinary, result.x)[0] <= 0
    assert result.fun == pytest.approx(best, rel=0.05)


def test_an_oracle_with_kinks_projects_as_the_set_that_it_describes(rng):
    point, region = rng.normal(size=(3, 4)), Oracle(lambda x: (abs(x).sum() - 2, np.sign(x)))
    assert region.project(point) == pytest.approx(sets.L1Ball(2).project(point), abs=1e-8)
    both = sets.Intersection(region, sets.Box(0))
    assert both.project(point) == pytest.approx(sets.L1Ball(2).project(point.clip(0)), abs=1e-6)


def test_a_linear_objective_over_a_ball(rng):
    costs = rng.normal(size=10)
    result = minimize(Quadratic(None, costs), np.zeros(10), Oracle(lambda x: (x @ x - 1, 2 * x)))
    assert result.success and result.fun == pytest.approx(-np.linalg.norm(costs), rel=2e-6)


def test_a_smooth_boundary_is_met_to_the_last_digits(rng):
    weights, point = np.logspace(0, 1, 10), rng.normal(size=10)
    nearest = sets.Ellipsoid(np.diag(np.sqrt(weights))).project(point)
    region = Oracle(lambda x: (x @ (weights * x) - 1, 2 * weights * x))
    assert region.project(point) == pytest.approx(nearest, abs=1e-10)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_oracle_may_overflow_where_a_step_lands():
    region = Oracle(lambda x: (np.cosh(x).sum() - 4, np.sinh(x)))
    result = minimize(lambda x: x - 5000, np.zeros(2), region)
    assert result.x == pytest.approx(np.full(2, np.arccosh(2)), abs=1e-6)


def test_convex_regression_converges_to_the_fit_under_all_rows(rng):
    n = 60
    X, (i, j), x = rng.uniform(-1, 1, (n, 2)), np.nonzero(1 - np.eye(n)), cp.Variable(3 * n)
    y = (X**2).sum(axis=1) + 0.3 * rng.normal(size=n)
    entries, columns = np.c_[np.ones(len(i)), -np.ones(len(i)), X[j] - X[i]], np.c_[i, j, n + i, 2 * n + i]
    A = scipy.sparse.csr_array((entries.ravel(), columns.ravel(), 4 * np.arange(len(i) + 1)))
    best = cp.Problem(cp.Minimize(cp.sum_squares(x[:n] - y) / 2), [A @ x <= 0]).solve(cp.CLARABEL)
    objective = Quadratic(np.diag(np.arange(3 * n) < n), np.r_[-y, np.zeros(2 * n)], y @ y / 2)
    result = minimize(objective, np.zeros(3 * n), lazy(A, np.zeros(len(i)), 200))
    assert result.success and result.fun == pytest.approx(best, rel=2e-6)
    assert (A @ result.x).max() <= 1e-8


@pytest.mark.parametrize("kind", ["linear", "singular", "definite", "gradient"])
@pytest.mark.parametrize(("count", "scale"), [(1, 1), (50, 1), (50, 1e5), (50, 1e-5)])
def test_a_lazy_polytope_has_the_optimum_of_the_whole(rng, kind, count, scale):
    A, b, q, x = rng.normal(size=(500, 12)), rng.uniform(1, 2, 500), 9 * rng.normal(size=12), cp.Variable(12)
    root = rng.normal(size=(20, 12)) * (np.arange(20) < {"linear": 0, "singular": 4}.get(kind, 20))[:, None]
    best = cp.Problem(cp.Minimize(cp.sum_squares(root @ x) / 2 + q @ x), [A @ x <= b]).solve(cp.CLARABEL)
    P = root.T @ root / scale
    objective = (lambda x: P @ x + q) if kind == "gradient" else Quadratic(P, q)
    result = minimize(objective, np.zeros(12), lazy(A, scale * b, count))
    assert result.success and (A @ result.x / scale - b).max() <= 1e-9
    assert result.x @ (P @ result.x / 2 + q) == pytest.approx(scale * best, rel=2e-6)


def test_the_nearest_metric_is_that_under_all_triangles(rng):
    place = {pair: at for at, pair in enumerate(itertools.combinations(range(22), 2))}
    triples = [
        [place[pair] for pair in itertools.combinations(t, 2)] for t in itertools.combinations(range(22), 3)
    ]
    columns, signs = np.repeat(triples, 3, axis=0).ravel(), np.tile(2 * np.eye(3).ravel() - 1, len(triples))
    A = scipy.sparse.csr_array((signs, columns, np.arange(0, len(signs) + 1, 3)))
    point, region = rng.lognormal(size=len(place)), lazy(A, np.zeros(A.shape[0]), 300)
    nearest = sets.Polytope(A, upper=0).project(point)
    assert region.project(point) == pytest.approx(nearest, abs=1e-7)
    for objective in [lambda x: x - point, Quadratic(np.eye(len(point)), -point)]:
        result = minimize(objective, np.zeros(len(point)), region)
        assert result.success and result.x == pytest.approx(nearest, abs=1e-3)


@pytest.mark.parametrize("objective", [Quadratic(np.eye(2), [0, 0]), lambda x: x - 1])
def test_an_empty_set_is_infeasible(objective):
    apart = lazy(np.array([[1.0, 1], [-1, -1]]), np.array([0, -1.0]), 1)
    for region in [apart, sets.Lazy(lambda x: ([[0, 0]], [-1])), Oracle(lambda x: (x @ x + 1, 2 * x))]:
        with pytest.raises(InfeasibleError):
            minimize(objective, [3, 1], region)


@pytest.mark.parametrize("objective", [Quadratic(None, [-1, 1]), lambda x: np.array([-1.0, 1])])
def test_a_lazy_polytope_may_have_no_minimum(objective):
    assert minimize(objective, [0, 0], lazy(-np.eye(2), np.zeros(2), 2)).report.status == "unbounded"


def test_a_run_that_stops_early_is_feasible(rng):
    A, b = rng.normal(size=(500, 12)), np.ones(500)
    result = minimize(Quadratic(None, rng.normal(size=12)), np.zeros(12), lazy(A, b, 5), steps=3)
    assert result.status == 1 and result.fun <= 0 and (A @ result.x - b).max() <= 1e-9


@pytest.mark.parametrize(
    ("region", "kind", "cause"),
    [
        (sets.Lazy(3), TypeError, "must be a function"),
        (sets.Lazy(lambda x: None), TypeError, "must return A and b"),
        (sets.Lazy(lambda x: ([[1, 1, 1]], [0])), ValueError, "3 columns"),
        (sets.Lazy(lambda x: ([[1, 1]], [0, 0])), ValueError, "the b of separate"),
        (sets.Lazy(lambda x: ([[1, 1]], [np.nan])), ValueError, "NaN"),
        (sets.Lazy(lambda x: ([[1, np.nan]], [0])), ValueError, "the A of separate"),
        (sets.Lazy(lambda x: 1 / 0), ZeroDivisionError, "division"),
        (Oracle(lambda x: (np.nan, x)), ValueError, "not finite"),
        (Oracle(lambda x: 1 / 0), ZeroDivisionError, "division"),
    ],
)
def test_a_bad_answer_is_refused(region, kind, cause):
    with pytest.raises(kind, match=cause):
        minimize(Quadratic(np.eye(2), [-1, -1]), [1, 1], region)


def convex_regression(rng, unit):
    """The rows of a fit to 40 points, the targets, and the least squared error."""
    n = 40
    X, (i, j), x = rng.uniform(-1, 1, (n, 2)), np.nonzero(1 - np.eye(n)), cp.Variable(3 * n)
    y = (X**2).sum(axis=1) + 0.3 * rng.normal(size=n)
    entries, columns = np.c_[np.ones(len(i)), -np.ones(len(i)), X[j] - X[i]], np.c_[i, j, n + i, 2 * n + i]
    A = scipy.sparse.csr_array((entries.ravel(), columns.ravel(), 4 * np.arange(len(i) + 1)))
    best = cp.Problem(cp.Minimize(cp.sum_squares(x[:n] - y) / 2), [A @ x <= 0]).solve(cp.CLARABEL)
    return A @ scipy.sparse.diags_array(np.r_[np.ones(n), np.full(2 * n, unit)]), y, best


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_convex_regression_from_a_gradient_in_any_units(rng, unit):
    A, y, best = convex_regression(rng, unit)
    result = minimize(
        lambda x: np.r_[x[:40] - y, np.zeros(80)],
        np.zeros(120),
        lazy(A, np.zeros(A.shape[0]), 200),
        fun=lambda x: np.sum((x[:40] - y) ** 2) / 2,
    )
    assert result.success and result.fun == pytest.approx(best, rel=2e-6)
    assert result.report.algorithm == "augmented-lagrangian" and (A @ result.x).max() <= 1e-8


def test_a_gradient_that_only_starts_as_a_quadratic_s(rng):
    A, b, target, x = rng.normal(size=(200, 6)), np.full(200, 20), 30 * rng.normal(size=6), cp.Variable(6)
    best = cp.Problem(cp.Minimize(cp.sum(cp.huber(x, 2)) / 2 + cp.sum_squares(x - target) / 20), [A @ x <= b])
    result = minimize(lambda x: x.clip(-2, 2) + (x - target) / 10, np.zeros(6), lazy(A, b, 10))
    best.solve(cp.CLARABEL)
    assert result.success and result.x == pytest.approx(x.value, abs=1e-4)
    assert result.report.algorithm.startswith("augmented-lagrangian,")


@pytest.mark.parametrize("rank", [0, 4, 20])
def test_the_variables_of_a_lazy_polytope_may_have_any_units(rng, rank):
    A, b, q, x = rng.normal(size=(500, 12)), rng.uniform(1, 2, 500), 9 * rng.normal(size=12), cp.Variable(12)
    root, units = rng.normal(size=(20, 12)) * (np.arange(20) < rank)[:, None], np.logspace(0, 6, 12)
    best = cp.Problem(cp.Minimize(cp.sum_squares(root @ x) / 2 + q @ x), [A @ x <= b]).solve(cp.CLARABEL)
    objective = Quadratic((root * units).T @ (root * units), q * units)
    result = minimize(objective, np.zeros(12), lazy(A * units, b, 20))
    assert result.success and result.fun == pytest.approx(best, rel=2e-6)
    assert (A @ (units * result.x) - b).max() <= 1e-9


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("way", [10, 1e3, 1e6])
@pytest.mark.parametrize(
    "g", [lambda x: (np.sum(x**4) - 1, 4 * x**3), lambda x: (np.cosh(x).sum() - 100, np.sinh(x))]
)
def test_a_far_target_is_projected_onto_a_curved_set(rng, g, way):
    target = way * rng.normal(size=50)
    nearest = Oracle(g).project(target)
    (value, normal), rest = g(nearest), target - nearest
    assert abs(value) <= 1e-11
    assert rest / np.linalg.norm(rest) == pytest.approx(normal / np.linalg.norm(normal), abs=1e-10)
