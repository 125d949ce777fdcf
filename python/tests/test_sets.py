"""Each set, and the nearest correlation matrix, beside cvxpy."""

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from scipy.optimize import isotonic_regression
from sklearn.exceptions import ConvergenceWarning

from oneproj import ConstrainedRegressor, InfeasibleError, Quadratic, minimize, nearest_correlation, sets

N = 5
EYE = np.eye(N)


def symmetric(rng, side=N):
    matrix = rng.normal(size=(side, side))
    return (matrix + matrix.T) / 2


class Box(sets.Set):
    def oracle(self, x):
        excess = np.abs(x) - 0.3
        return excess.max(), np.sign(x) * (np.arange(x.size) == excess.argmax()).reshape(x.shape)

    def project(self, x):
        return x.clip(-0.3, 0.3)


# Each case gives a set, the same constraints for cvxpy, and its variable.
def polytope(rng):
    A, x = rng.normal(size=(8, N)), cp.Variable(N)
    return sets.Polytope(scipy.sparse.csc_array(A), lower=-1, upper=0.2), [A @ x >= -1, A @ x <= 0.2], x


def box(rng):
    upper, x = rng.uniform(0, 1, N), cp.Variable((3, N))
    return sets.Box(-0.2, upper), [x >= -0.2, x <= np.tile(upper, (3, 1))], x


def simplex(rng):
    x = cp.Variable(N)
    return sets.Simplex(2), [x >= 0, cp.sum(x) == 2], x


def l1_ball(rng):
    x = cp.Variable(N)
    return sets.L1Ball(1.5), [cp.norm1(x) <= 1.5], x


def interval(rng):
    x = cp.Variable((N, N), symmetric=True)
    return sets.PSD(floor=0.1, ceiling=1), [x >> 0.1 * EYE, x << EYE], x


def bounded_trace(rng):
    x = cp.Variable((N, N), symmetric=True)
    return sets.PSD(max_trace=2), [x >> 0, cp.trace(x) <= 2], x


def exact_trace(rng):
    x = cp.Variable((N, N), symmetric=True)
    return sets.PSD(exact_trace=9), [x >> 0, cp.trace(x) == 9], x


def correlation(rng):
    x = cp.Variable((N, N), symmetric=True)
    region = sets.Correlation(floor=0.05, fixed={(2, 0): 0.4})
    return region, [x >> 0.05 * EYE, cp.diag(x) == 1, x[0, 2] == 0.4], x


def spectral_ball(rng):
    x = cp.Variable((3, N))
    return sets.SpectralBall(radius=1.5), [cp.sigma_max(x) <= 1.5], x


def nuclear_ball(rng):
    x = cp.Variable((3, N))
    return sets.NuclearBall(1.5), [cp.normNuc(x) <= 1.5], x


def ellipsoid(rng):
    A, b, x = rng.normal(size=(3, N)), rng.normal(size=3), cp.Variable(N)
    return sets.Ellipsoid(A, b, radius=0.5), [cp.norm(A @ x - b) <= 0.5], x


def inequality(rng):
    x, blocks = cp.Variable(N), [(-np.eye(side), [symmetric(rng, side) for _ in range(N)]) for side in (4, 2)]
    constraints = [sum(x[i] * F[i] for i in range(N)) >> constant for constant, F in blocks]
    return sets.MatrixInequality(*blocks[0]).with_block(*blocks[1]), constraints, x


def intersection(rng):
    A, x = rng.normal(size=(4, N)), cp.Variable(N)
    region = sets.Intersection(sets.Polytope(A, upper=0.1), sets.Ellipsoid(EYE, radius=0.5))
    return region, [A @ x <= 0.1, cp.norm(x) <= 0.5], x


def intersection_with_python(rng):
    x = cp.Variable((N, N), symmetric=True)
    return sets.Intersection(sets.PSD(floor=0.01), Box()), [x >> 0.01 * EYE, cp.abs(x) <= 0.3], x


CASES = [
    polytope,
    box,
    simplex,
    l1_ball,
    interval,
    bounded_trace,
    exact_trace,
    correlation,
    spectral_ball,
    nuclear_ball,
    ellipsoid,
    inequality,
    intersection,
    intersection_with_python,
]


def nearest(x, point, constraints, weights=1):
    distance = cp.sum_squares(cp.multiply(np.sqrt(weights), x - point))
    cp.Problem(cp.Minimize(distance), constraints).solve(cp.SCS, eps=1e-9)
    return x.value


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_a_projection_is_that_of_cvxpy(case, seed):
    rng = np.random.default_rng(seed)
    region, constraints, x = case(rng)
    point = 2 * (symmetric(rng) if x.is_symmetric() else rng.normal(size=x.shape))
    projected = region.project(point)
    assert projected == pytest.approx(nearest(x, point, constraints), abs=1e-5)
    assert region.violation(projected) <= 1e-8 < region.violation(point)
    value, subgradient = region.oracle(point)
    assert value + np.vdot(subgradient, projected - point) <= 1e-8 < value


@pytest.mark.parametrize("case", CASES)
def test_minimize_reaches_the_optimum_of_cvxpy(case, rng):
    region, constraints, x = case(rng)
    point, weights = 2 * rng.normal(size=x.shape), rng.uniform(1, 3, x.shape)

    def fun(x):
        return np.sum(weights * (x - point) ** 2) / 2

    result = minimize(
        lambda x: weights * (x - point), np.zeros(x.shape), region, fun=fun, tol=1e-4, steps=500
    )
    assert result.fun == pytest.approx(fun(nearest(x, point, constraints, weights)), rel=1e-3)
    assert result.maxcv <= 1e-8


@pytest.mark.parametrize("case", [case for case in CASES if case is not intersection_with_python])
def test_a_quadratic_reaches_the_optimum_of_cvxpy(case, rng):
    region, constraints, x = case(rng)
    point, weights = 2 * rng.normal(size=x.shape), rng.uniform(1, 3, x.shape)
    objective = Quadratic(np.diag(weights.ravel()), -weights * point, np.sum(weights * point**2) / 2)
    result = minimize(objective, np.zeros(x.shape), region)
    best = np.sum(weights * (nearest(x, point, constraints, weights) - point) ** 2) / 2
    assert result.success and result.fun == pytest.approx(best, rel=2e-6)
    assert result.maxcv <= 1e-8


@pytest.mark.parametrize("case", [polytope, box, simplex, inequality])
def test_a_linear_program_takes_newton_steps(case, rng):
    region, constraints, x = case(rng)
    costs = rng.normal(size=x.shape)
    best = cp.Problem(cp.Minimize(cp.sum(cp.multiply(costs, x))), constraints).solve(cp.CLARABEL)
    result = minimize(Quadratic(None, costs), np.zeros(x.shape), region)
    assert result.success and "newton" in result.report.algorithm
    assert result.fun == pytest.approx(best, rel=2e-6)
    assert case is inequality or result.report.lower_bound <= best + 1e-7


@pytest.mark.parametrize(
    ("objective", "region", "cause"),
    [
        (Quadratic(-np.eye(2), [0, 0]), sets.Box(), "not positive semidefinite"),
        (Quadratic(np.eye(3), [0, 0]), sets.Box(), "P must be 2 x 2"),
        (Quadratic(None, [0, 0, 0]), sets.Box(), "q has the shape"),
        (Quadratic(None, [1, 1]), sets.Box([0, 0, 0]), "lower has the shape"),
        (Quadratic(None, [1, 1]), sets.Box(np.nan), "NaN"),
        (Quadratic(None, [1, 1]), sets.Simplex(-1), "total must be"),
        (Quadratic(None, [1, 1]), sets.L1Ball(-1), "radius must be"),
    ],
)
def test_a_bad_quadratic_or_set_is_refused(objective, region, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(objective, [0, 0], region)


def test_a_box_may_be_empty_or_have_no_minimum():
    with pytest.raises(InfeasibleError):
        sets.Box(1, [2, 0]).project([0, 0])
    for objective in [Quadratic(None, [1, -1]), lambda x: np.array([1.0, -1.0])]:
        assert minimize(objective, [0, 0], sets.Box(0)).report.status == "unbounded"


def test_a_simplex_keeps_the_digits_of_a_far_point():
    assert sets.Simplex().project([1e15 + 0.5, 1e15, 0]).tolist() == [0.75, 0.25, 0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_entropy_on_the_simplex(rng):
    costs = 2 * rng.normal(size=50)
    result = minimize(
        lambda x: np.log(x) + 1 + costs,
        np.full(50, 0.02),
        sets.Simplex(),
        fun=lambda x: x @ (np.log(x) + costs),
    )
    assert result.fun == pytest.approx(-np.log(np.exp(-costs).sum()), rel=1e-5)


def test_an_intersection_passes_an_exception_on_and_may_be_empty():
    box = Box()
    box.project = lambda x: 1 / 0
    with pytest.raises(ZeroDivisionError):
        sets.Intersection(sets.PSD(), box).project(np.ones((2, 2)))
    with pytest.raises(InfeasibleError):
        sets.Intersection(sets.Ellipsoid(EYE), sets.Polytope(EYE, lower=1)).project(np.zeros(N))


def test_a_projection_that_misses_its_set_says_so():
    box = Box()
    box.project = lambda x: x.clip(-1, 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        sets.Intersection(box).project([2.0, 0.0])


@pytest.fixture
def invalid(rng):
    matrix = symmetric(rng).clip(-0.95, 0.95)
    np.fill_diagonal(matrix, 1)
    assert np.linalg.eigvalsh(matrix)[0] < 0
    return pd.DataFrame(matrix, index=list("abcde"), columns=list("abcde"))


@pytest.mark.parametrize("weighted", [None, "variables", "entries"])
def test_the_nearest_correlation_is_that_of_cvxpy(invalid, weighted, rng):
    matrix, fixed, x = invalid.to_numpy(), np.eye(N, k=4, dtype=bool), cp.Variable((N, N), symmetric=True)
    weights = {None: None, "variables": rng.uniform(1, 3, N), "entries": np.exp(symmetric(rng))}[weighted]
    result, report = nearest_correlation(matrix, floor=0.01, fixed=fixed, weights=weights, return_report=True)
    weights = np.outer(weights, weights) if weighted == "variables" else weights if weighted else 1
    constraints = [x >> 0.01 * EYE, cp.diag(x) == 1, x[0, 4] == matrix[0, 4]]
    assert result == pytest.approx(nearest(x, matrix, constraints, weights), abs=1e-5)
    assert (result.diagonal() == 1).all() and result[4, 0] == matrix[0, 4]
    assert report.distance == pytest.approx(np.sqrt(np.sum(weights * (result - matrix) ** 2)))


def test_a_data_frame_keeps_its_names_and_weights_follow_them(invalid):
    weights = pd.Series([1, 2, 3, 4, 5], index=invalid.index)
    expected = nearest_correlation(invalid.to_numpy(), weights=weights.to_numpy())
    result = nearest_correlation(invalid, weights=weights[::-1])
    pd.testing.assert_frame_equal(result, pd.DataFrame(expected, invalid.index, invalid.columns))
    result = nearest_correlation(pl.DataFrame(invalid.to_dict("list")), weights=weights)
    assert result.columns == list("abcde") and np.array_equal(result.to_numpy(), expected)
    with pytest.raises(ValueError, match="different orders"):
        nearest_correlation(invalid[::-1])


def test_an_unconverged_or_mended_correlation_says_so(invalid):
    with pytest.warns(ConvergenceWarning, match="step_limit"):
        assert np.linalg.eigvalsh(nearest_correlation(invalid, steps=1))[0] > -1e-12
    with pytest.warns(UserWarning, match="not symmetric"):
        nearest_correlation(invalid + np.triu(invalid, 1) / 10)


@pytest.mark.parametrize("is_given", [np.tri(N, dtype=bool), np.tri(N, dtype=bool).T])
def test_one_triangle_is_mirrored(invalid, is_given):
    expected, report = nearest_correlation(invalid.to_numpy(), return_report=True)
    with pytest.warns(UserWarning, match="mirrored"):
        np.testing.assert_array_equal(nearest_correlation(invalid.to_numpy() * is_given), expected)
    blank = invalid.where(is_given)
    for form in [blank, blank.astype("Float64"), np.ma.masked_invalid(blank), scipy.sparse.csr_array(blank)]:
        result, own = nearest_correlation(form, return_report=True)
        np.testing.assert_array_equal(result, expected)
        assert own.distance == report.distance


@pytest.mark.parametrize("weights", [None, np.arange(1.0, N + 1), 1 + np.add.outer(range(N), range(N))])
def test_a_missing_correlation_is_free(invalid, weights):
    matrix, x = invalid.to_numpy(), cp.Variable((N, N), symmetric=True)
    is_given = np.abs(np.subtract.outer(range(N), range(N))) != N - 1
    with pytest.warns(UserWarning, match="1 of the 10 pairs"):
        result = nearest_correlation(np.where(is_given, matrix, np.nan), weights=weights)
    weights = 1 if weights is None else np.outer(weights, weights) if weights.ndim == 1 else weights
    expected = nearest(x, matrix, [x >> 0, cp.diag(x) == 1], weights * is_given)
    assert result[is_given] == pytest.approx(expected[is_given], abs=1e-4)
    with pytest.raises(ValueError, match=r"row 1, column 5.* is missing"):
        nearest_correlation(np.where(is_given, matrix, np.nan), fixed=~is_given)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_correlations_that_can_be_completed_are_kept(rng, share):
    whole = np.corrcoef(rng.normal(size=(30, 60)) + 2 * rng.normal(size=60))
    is_missing = np.triu(rng.random(whole.shape) < share, 1)
    is_missing |= is_missing.T
    with pytest.warns(UserWarning, match="no correlation is given"):
        result, report = nearest_correlation(np.where(is_missing, np.nan, whole), return_report=True)
    assert report.status == "converged" and np.linalg.eigvalsh(result)[0] > -1e-12
    assert result[~is_missing] == pytest.approx(whole[~is_missing], abs=1e-7)


def test_fixed_entries_that_cannot_hold_are_named():
    matrix = pd.DataFrame([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]], columns=list("abc"))
    with pytest.raises(InfeasibleError, match=r"entry \(a, c\) = -0.9"):
        nearest_correlation(matrix, fixed=np.ones((3, 3)))


@pytest.mark.parametrize("intercept", [False, True])
def test_a_shuffled_chain_is_isotonic_regression(intercept):
    random, size = np.random.default_rng(0), 3000
    y, weights = np.linspace(-1, 2, size) + random.normal(size=size), random.uniform(0.1, 10, size)
    unit = scipy.sparse.eye(size, format="csr")
    cols = random.permutation(size)
    rows = (unit[:-1] - unit[1:])[random.permutation(size - 1)][:, cols]
    nearest = sets.Polytope(-3 * rows, lower=0).project(y[cols])
    np.testing.assert_allclose(nearest, isotonic_regression(y).x[cols], atol=1e-12)

    model = ConstrainedRegressor(l2=0, fit_intercept=intercept, constraints=rows, upper=0, tol=1e-10)
    fitted = model.fit(unit[:, cols], y, sample_weight=weights).predict(unit[:, cols])
    np.testing.assert_allclose(
        fitted, isotonic_regression(y, weights=weights).x, atol=1e-3 if intercept else 1e-10
    )
    assert model.report_["algorithm"].endswith("pooling")
