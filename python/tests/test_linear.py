import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor, InfeasibleError, UnboundedError

RISING = np.diff(np.eye(5), axis=0)


@pytest.fixture
def data(rng):
    X = rng.integers(-9, 9, size=(200, 5)).astype(float)
    return X, X @ [1, 3, 2, 0, 5] + rng.normal(size=200)


def test_weights_and_multipliers_are_those_of_cvxpy(data, rng):
    (X, y), weights = data, rng.uniform(0, 2, 200)
    model = ConstrainedRegressor(l2=0.1, constraints=RISING, lower=0, tol=1e-10).fit(X, y, weights)
    w, b = cp.Variable(5), cp.Variable()
    rising = RISING @ w >= 0
    loss = weights / weights.sum() @ cp.square(X @ w + b - y) + 0.1 * cp.sum_squares(w)
    optimum = cp.Problem(cp.Minimize(loss / 2), [rising]).solve(cp.CLARABEL)
    assert model.report_.objective == pytest.approx(optimum, rel=1e-7)
    assert np.r_[model.coef_, model.intercept_] == pytest.approx(np.r_[w.value, b.value], abs=1e-4)
    assert model.multipliers_ == pytest.approx(-rising.dual_value, abs=1e-3)
    assert (model.report_.status, model.report_.projections) == ("converged", 1)


def unsorted_with_repeats(X):
    halves = scipy.sparse.csr_array(np.hstack([X, X]) / 2)
    return scipy.sparse.csr_array((halves.data, halves.indices % X.shape[1], halves.indptr), shape=X.shape)


def misaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "misaligned": misaligned,
    "float16": lambda X: X.astype(np.float16),
    "int8": lambda X: X.astype(np.int8),
    "lists": np.ndarray.tolist,
    "csr": scipy.sparse.csr_matrix,
    "csc": scipy.sparse.csc_array,
    "coo": scipy.sparse.coo_array,
    "untidy csr": unsorted_with_repeats,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_layout_does_not_matter(data, layout):
    X, y = data
    expected = ConstrainedRegressor(constraints=RISING, lower=0).fit(X, y).predict(X)
    model = ConstrainedRegressor(constraints=scipy.sparse.coo_array(RISING), lower=0).fit(layout(X), y)
    assert model.predict(layout(X)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_contiguous_data_is_not_copied(rng, is_sparse):
    X = rng.normal(size=(5000, 100)) * (rng.random((5000, 100)) < 0.2 if is_sparse else 1)
    X, y = scipy.sparse.csr_array(X) if is_sparse else X, X[:, 0].copy()
    tracemalloc.start()
    ConstrainedRegressor().fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (X.indices if is_sparse else X).nbytes / 2


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_are_matched_by_name(data, library):
    X, y = library.DataFrame(dict(zip("abcde", data[0].T, strict=True))), data[1]
    in_words = ConstrainedRegressor(require="b <= d").fit(X, y)
    by_matrix = ConstrainedRegressor(constraints=library.DataFrame({"d": [-1], "b": [1]}), upper=0).fit(X, y)
    assert in_words.coef_[1] == pytest.approx(in_words.coef_[3])
    assert np.array_equal(by_matrix.predict(X[list("edcba")]), in_words.predict(X))
    with pytest.raises(ValueError, match="lacks columns.*'c'"):
        in_words.predict(X[list("abde")])


def test_an_exposure_is_a_weighted_rate(policies):
    X, y, years = policies[["age", "power"]], policies.claims, policies.years
    model = ConstrainedRegressor(loss="poisson", tol=1e-10).fit(X, y, exposure=years)
    peer = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(X, y / years, years)
    assert model.predict(X, exposure=1) == pytest.approx(peer.predict(X), rel=1e-4)
    by_offset = ConstrainedRegressor(loss="poisson", tol=1e-10).fit(X, y, offset=np.log(years))
    assert by_offset.coef_ == pytest.approx(model.coef_)
    with pytest.raises(ValueError, match="fitted with an exposure"):
        model.predict(X)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [0.5, 1.5], [-3, 7], ["1", "2"]])
def test_labels_keep_their_type_and_the_last_is_positive(data, labels):
    X, y = data[0], np.array(labels)[(data[1] > 0).astype(int)]
    model = pickle.loads(pickle.dumps(ConstrainedClassifier(l2=0.01).fit(X, y)))
    assert model.classes_.tolist() == labels
    assert model.predict(X).dtype == y.dtype
    assert model.coef_[4] > 0 and np.mean(model.predict(X) == y) > 0.95


def test_labels_that_sort_two_ways_are_refused(data):
    with pytest.raises(ValueError, match="convert y to numbers"):
        ConstrainedClassifier().fit(data[0], np.where(data[1] > 0, "+1", "-1"))


def test_limits_follow_the_names_of_the_rows(data):
    rows = pd.DataFrame(np.eye(5)[:2], index=["first", "second"])
    model = ConstrainedRegressor(constraints=rows, upper=pd.Series({"second": 0, "first": 9})).fit(*data)
    assert model.coef_[1] == 0 and model.coef_[0] > 0.5


def test_a_warm_start_that_overflows_is_dropped(data):
    X, y = data[0], np.exp(data[1] / 30)
    model = ConstrainedRegressor(loss="poisson", warm_start=True).fit(X, y)
    expected = model.coef_ / 1e4
    assert model.fit(X * 1e4, y).coef_ == pytest.approx(expected, rel=1e-2, abs=1e-8)


@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda X: np.ma.masked_greater(X, 7), ValueError, "NaN"),
        (lambda X: pd.DataFrame(X, columns=[*"abcd", 2020]), TypeError, "only some"),
        (
            lambda X: pd.DataFrame(X.cumsum(0) / 7).astype({2: str}).add_prefix("c"),
            ValueError,
            "text that holds numbers",
        ),
        (lambda X: pl.DataFrame(X).lazy(), TypeError, "collect"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(data, spoil, error, cause):
    with pytest.raises(error, match=cause):
        ConstrainedRegressor().fit(spoil(data[0]), data[1])


def test_separable_classes_get_a_penalty_unless_it_is_refused(data):
    X, y = data[0], data[0][:, 0] > 0
    with pytest.warns(UserWarning, match="l2=0.005 was used on standardised columns"):
        model = ConstrainedClassifier(tol=1e-10).fit(X, y)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X / X.std(axis=0), y)
    assert model.coef_ == pytest.approx(peer.coef_[0] / X.std(axis=0), abs=1e-3)
    with pytest.raises(UnboundedError, match="l2=1e-4"):
        ConstrainedClassifier(l2=0).fit(X, y)


@pytest.mark.parametrize("how", ["dense", "sparse", "chunks"])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_penalty_on_separable_classes_ignores_the_units(rng, how, intercept):
    X, weights = rng.normal(size=(300, 4)) * (rng.random((300, 4)) < 0.7), rng.integers(0, 4, 300)
    X[:, 0], X[:, 2], X[:, 3] = rng.normal(size=300), X[:, 2] + 3, 0.1
    y, units = X[:, 0] + X[:, 1] > 0, np.array([1e-4, 1e3, -7.0, 50.0])
    # A constant column has no spread, and without an intercept a column's mean is part of its size.
    centre = np.average(X, axis=0, weights=weights) * [1, 1, 1, 0] * intercept
    scales = np.sqrt(np.average((X - centre) ** 2, axis=0, weights=weights))
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10, fit_intercept=intercept)
    expected = peer.fit(X / scales, y, weights).predict_proba(X / scales)

    model, rows = ConstrainedClassifier(tol=1e-10, fit_intercept=intercept), X * units

    def fit_and_predict():
        if how == "chunks":
            for part in np.array_split(np.arange(300), 3):
                model.partial_fit(rows[part], y[part], sample_weight=weights[part])
        else:
            model.fit(scipy.sparse.csr_array(rows) if how == "sparse" else rows, y, weights)
        return model.predict_proba(rows)

    with pytest.warns(UserWarning, match="standardised"):
        assert fit_and_predict() == pytest.approx(expected, abs=1e-4)


def test_a_model_file_says_when_its_penalty_was_on_standardised_columns(data, tmp_path, command_line):
    (X, y), path = data, tmp_path / "model"
    with pytest.warns(UserWarning):
        model = ConstrainedClassifier().fit(X, X[:, 0] > 0)
    model.save(path)
    assert "0.005, on standardised columns" in command_line("show", "model")
    with pytest.warns(UserWarning):
        assert np.array_equal(oneproj.load(path).fit(X, X[:, 0] > 0).coef_, model.coef_)
    for l2 in [None, 0.5]:
        ConstrainedRegressor(l2=l2).fit(X, y).save(path)
        assert "standardised" not in command_line("show", "model")


def test_a_contradiction_is_named_and_spares_the_last_model(data):
    model = ConstrainedRegressor().fit(*data)
    before = model.coef_.copy()
    with pytest.raises(InfeasibleError, match="x0 >= 1") as caught:
        model.set_params(require=["x0 >= 1", "x3 <= 9", "x0 + x1 <= 0", "x1 >= 0"]).fit(*data)
    assert sorted(pickle.loads(pickle.dumps(caught.value)).conflict) == ["x0 + x1 <= 0", "x0 >= 1", "x1 >= 0"]
    assert np.array_equal(model.coef_, before)


@pytest.mark.parametrize("limit", [{"steps": 1}, {"max_time": 0}])
def test_a_limit_warns_the_caller_and_leaves_a_feasible_model(data, limit):
    model = ConstrainedClassifier(l2=1e-4, constraints=RISING, lower=0, **limit)
    with pytest.warns(ConvergenceWarning, match="_limit") as caught:
        model.fit(data[0], data[1] > 0)
    assert caught[0].filename == __file__
    assert np.diff(model.coef_).min() >= 0


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"loss": "logistic"}, ValueError, "loss must be one of"),
        ({"loss": "quantile", "quantile": 2}, ValueError, "between 0 and 1"),
        ({"loss": "poisson"}, ValueError, r"row \d+"),
        ({"l2": -1}, ValueError, "l2"),
        ({"l2": "1"}, TypeError, "l2 must be a number"),
        ({"tol": np.nan}, ValueError, "tol must be finite"),
        ({"steps": 1.5}, TypeError, "steps must be an integer"),
        ({"steps": -1}, ValueError, "steps"),
        ({"method": "newton"}, ValueError, "primal-dual"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"random_state": "a"}, TypeError, "random_state"),
        ({"fit_intercept": "no"}, TypeError, "fit_intercept"),
        ({"lower": 0}, ValueError, "constraints, which is None"),
        ({"constraints": RISING}, ValueError, "needs limits"),
        ({"constraints": "x0 <= 1"}, TypeError, "as require"),
        ({"constraints": RISING[:, :3], "lower": 0}, ValueError, "3 columns"),
        ({"constraints": RISING * np.nan, "lower": 0}, ValueError, "constraints: row 0"),
        ({"constraints": RISING, "lower": [0, 0]}, ValueError, r"lower must have the shape \(4,\)"),
        ({"require": "x9 <= 1"}, ValueError, "x0 to x4"),
    ],
)
def test_a_bad_argument_names_its_cause(data, arguments, error, cause):
    with pytest.raises(error, match=cause):
        ConstrainedRegressor(**arguments).fit(*data)


def test_bad_data_names_its_place(data, policies):
    X, y = data
    with pytest.raises(ValueError, match='"region": "north" is not a number'):
        ConstrainedRegressor().fit(policies.assign(region=1), policies.claims).predict(policies)
    with pytest.raises(ValueError, match="row 3.*not negative"):
        ConstrainedRegressor().fit(X, y, np.where(np.arange(200) == 3, -1, 1))
    with pytest.raises(ValueError, match="missing in row 199"):
        ConstrainedClassifier().fit(X, ["a", "b"] * 99 + ["a", None])
    with pytest.raises(ValueError, match="missing in row 1 "):
        ConstrainedClassifier().fit(X, [1, np.nan] + [0, 1] * 99)
    X[7, 2] = np.inf
    with pytest.raises(ValueError, match="X: row 7.*column 2 is inf"):
        ConstrainedRegressor().fit(X, y)
