"""The L1 penalty, its path and its choice, and bounds on single weights, against cvxpy and scikit-learn."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse as sp
from sklearn.linear_model import LassoCV, lasso_path
from sklearn.svm import SVC

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor

LOSSES = {
    "squared": lambda z, y: cp.square(z - y) / 2,
    "huber": lambda z, y: cp.huber(z - y, 1) / 2,
    "quantile": lambda z, y: cp.abs(z - y) / 2,
    "logistic": lambda z, y: cp.logistic(-cp.multiply(y, z)),
    "hinge": lambda z, y: cp.pos(1 - cp.multiply(y, z)),
    "poisson": lambda z, y: cp.exp(z) - cp.multiply(y, z) + y * np.log(np.maximum(y, 1)) - y,
}
RULES = {
    "none": lambda d: {},
    "signs": lambda d: {"constraints": np.eye(d), "lower": 0, "upper": 0.4},
    "zero sum": lambda d: {"constraints": np.ones((1, d)), "lower": 0, "upper": 0},
    "order": lambda d: {"constraints": np.diff(np.eye(d), axis=0), "lower": -np.inf, "upper": 0},
}


def drawn(rng, loss="squared", n=150, d=20):
    X = rng.normal(size=(n, d)) + 0.5 * rng.normal(size=(n, 1))
    scores = X[:, :3] @ [1.0, 0.6, 0.3] - 0.5 * X[:, -1] + 0.3
    if loss == "poisson":
        return X, rng.poisson(np.exp(scores / 2)).astype(float)
    scores += rng.normal(size=n)
    return X, np.sign(scores) if loss in ("logistic", "hinge") else scores


def estimator(loss, **options):
    return (ConstrainedClassifier if loss in ("logistic", "hinge") else ConstrainedRegressor)(
        loss=loss, **options
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("loss", LOSSES)
def test_the_elastic_net_matches_cvxpy_with_exact_zeros(rng, loss, rule):
    (X, y), rules, l2 = drawn(rng, loss), RULES[rule](20), 0.01 * (len(rule) % 2)
    model = estimator(loss, l1=0.05, l2=l2, **rules).fit(X, y)
    w, b = cp.Variable(20), cp.Variable()
    value = cp.mean(LOSSES[loss](X @ w + b, y)) + 0.05 * cp.norm1(w) + l2 / 2 * cp.sum_squares(w)
    rows = rules.get("constraints", np.zeros((1, 20))) @ w
    limits = [rows >= max(rules.get("lower", 0), -1e3), rows <= rules.get("upper", 0)]
    optimum = cp.Problem(cp.Minimize(value), limits).solve(solver="CLARABEL")
    assert model.report_.status == "converged" and model.report_.lower_bound <= optimum + 1e-8
    assert model.report_.objective == pytest.approx(optimum, rel=2e-6)
    assert (model.coef_[abs(w.value) < 1e-8] == 0).all() and (model.coef_ == 0).any()
    assert len(model.multipliers_) == len(rules.get("constraints", []))


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("n", "d"), [(200, 30), (40, 400)])
def test_the_path_is_that_of_scikit_learn(rng, layout, n, d):
    X, y = drawn(rng, n=n, d=d)
    X *= rng.random(X.shape) < (1 if layout is np.asarray else 0.2)
    l1s, coefs, intercepts = ConstrainedRegressor(tol=1e-10).path(layout(X), y)
    alphas, expected, _ = lasso_path(X - X.mean(0), y - y.mean(), eps=0.01, tol=1e-12, max_iter=10**5)
    assert l1s == pytest.approx(alphas, rel=1e-6) and not coefs[0].any() and coefs[1].any()
    assert coefs == pytest.approx(expected.T, abs=1e-4)
    assert intercepts == pytest.approx(y.mean() - coefs @ X.mean(0))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("loss", ["logistic", "quantile", "poisson"])
def test_a_path_begins_where_the_weights_do_and_agrees_with_single_fits(rng, loss, rule):
    (X, y), model = drawn(rng, loss), estimator(loss, **RULES[rule](20))
    l1s, coefs, intercepts = model.path(X, y)
    assert coefs.shape == (100, 20) and not coefs[0].any() and coefs[1].any()
    for at in (10, 99):
        value = LOSSES[loss](X @ coefs[at] + intercepts[at], y).value.mean() + l1s[at] * abs(coefs[at]).sum()
        assert value == pytest.approx(model.set_params(l1=l1s[at]).fit(X, y).report_.objective, rel=2e-6)


def test_given_penalties_keep_their_order_and_leave_the_estimator_unfitted(rng):
    (X, y), model = drawn(rng), ConstrainedRegressor()
    l1s, coefs, _ = model.path(X, y, [0.01, 100, 0, 0.1])
    assert l1s.tolist() == [0.01, 100, 0, 0.1] and not hasattr(model, "coef_")
    assert not coefs[1].any() and coefs[2] == pytest.approx(model.fit(X, y).coef_, abs=1e-6)
    for wrong in ([], [-1], [np.nan]):
        with pytest.raises(ValueError, match="l1"):
            model.path(X, y, wrong)
    with pytest.raises(oneproj.InfeasibleError):
        ConstrainedRegressor(require=["x0 >= 1", "x0 <= 0"]).path(X, y)


def test_cross_validation_predicts_as_well_as_that_of_scikit_learn(rng, tmp_path):
    X, y = drawn(rng, n=5200, d=150)
    model, peer = ConstrainedRegressor(l1="auto").fit(X[:200], y[:200]), LassoCV().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) >= peer.score(X[200:], y[200:]) - 0.01
    assert model.coef_ == pytest.approx(
        ConstrainedRegressor(l1=model.l1_).fit(X[:200], y[:200]).coef_, abs=1e-6
    )
    model.save(tmp_path / "model")
    loaded = oneproj.load(tmp_path / "model")
    assert (loaded.l1, loaded.l1_) == ("auto", model.l1_)
    assert "chosen" in loaded.summary() and "Cross-validation" in loaded.to_html()


def test_cross_validation_waits_for_a_column_of_small_numbers(rng):
    X = rng.normal(size=(300, 41)) * np.r_[1e-3, np.full(40, 1e3)]
    y = 1e3 * X[:, 0] + 0.3 * rng.normal(size=300)
    assert ConstrainedRegressor(l1="auto").fit(X, y).coef_[0] == pytest.approx(1e3, rel=0.1)


def test_cross_validation_copes_with_a_class_of_one_row_and_an_open_theta(rng):
    X, y = drawn(rng, "poisson")
    assert ConstrainedClassifier(l1="auto").fit(X, np.arange(150) == 0).report_.status == "converged"
    model = ConstrainedRegressor(loss="negative-binomial", l1="auto").fit(
        X, rng.poisson((y + 1) * rng.gamma(1, size=150))
    )
    assert model.report_.status == "converged" and 0.3 < model.theta_ < 3


def test_levels_under_a_penalty_or_a_bound_are_those_of_one_hot_columns(policies):
    X, y = policies[["power", "region"]], policies.claims
    for options in [{"l1": 0.01}, {"min_weight": 0, "l2": 0.01}]:
        model = ConstrainedRegressor(**options).fit(X, y)
        assert model.coef_ == pytest.approx(
            ConstrainedRegressor(**options).fit(pd.get_dummies(X) * 1.0, y).coef_, abs=1e-6
        )


def test_chunks_and_streams_take_a_given_penalty(rng, run):
    X, y = drawn(rng)
    expected, model = (
        ConstrainedRegressor(l1=0.05, min_weight=0).fit(X, y),
        ConstrainedRegressor(l1=0.05, min_weight=0),
    )
    for rows in np.array_split(np.arange(150), 3):
        model.partial_fit(X[rows], y[rows])
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-6)
    pd.DataFrame(X).add_prefix("c").assign(y=y).to_csv("rows.csv", index=False)
    fit = ["linear", "rows.csv", "--target", "y", "--min-weight", 0, "-o", "model", "--l1"]
    for more in ([], ["--stream", "--chunk-rows", 40]):
        run(*fit, 0.05, *more)
        found = oneproj.load("model").coef_
        assert (
            found == pytest.approx(expected.coef_, abs=1e-6) and ((found == 0) == (expected.coef_ == 0)).all()
        )
    assert "in memory" in run(*fit, "auto", "--stream", code=2).stderr
    run(*fit, "auto")
    assert "by cross-validation" in run("show", "model").stdout


def test_bounds_come_as_a_number_a_list_or_by_name(rng):
    X, y = drawn(rng, d=4)
    X, lower = pd.DataFrame(X, columns=list("abcd")), [-np.inf, 0.8, -np.inf, 0]
    expected = scipy.optimize.lsq_linear(X, y, (lower, 0.9), method="bvls").x
    for least in (lower, {"d": 0, "b": 0.8}, pd.Series({"d": 0, "b": 0.8})):
        model = ConstrainedRegressor(min_weight=least, max_weight=0.9, fit_intercept=False).fit(X, y)
        assert model.coef_ == pytest.approx(expected) and "0 <= d <= 0.9" in dict(model.binding_)
    for wrong, cause in [([0, 0], "2 minimum weights"), ({"e": 0}, '"e"'), (np.nan, "NaN")]:
        with pytest.raises(ValueError, match=cause):
            ConstrainedRegressor(min_weight=wrong).fit(X, y)
    with pytest.raises(oneproj.InfeasibleError, match="1 <= a <= 0"):
        ConstrainedRegressor(min_weight=1, max_weight=0).fit(X, y)


@pytest.mark.parametrize("l2", [0, 1e-6, 1e-2])
def test_a_wide_ridge_is_the_closed_form(rng, l2):
    X, y = rng.normal(size=(30, 3000)), rng.normal(size=30)
    model = ConstrainedRegressor(l2=l2).fit(X, y)
    centred = X - X.mean(0)
    weights = (
        centred.T @ np.linalg.lstsq(centred @ centred.T + 30 * l2 * np.eye(30), y - y.mean(), rcond=1e-14)[0]
    )
    assert model.report_.algorithm == "newton/coordinate-descent" and model.report_.status == "converged"
    assert model.predict(X) == pytest.approx(centred @ weights + y.mean(), abs=1e-5)
    # Without a ridge, the least weights are those of standardised columns.
    assert np.linalg.norm(model.coef_ - weights) <= (1e-3 if l2 else 0.5) * np.linalg.norm(weights)


def test_the_hinge_with_a_free_intercept_is_that_of_libsvm(rng):
    X, y = drawn(rng, "hinge", n=600, d=1500)
    model, peer = (
        ConstrainedClassifier(loss="hinge", l2=0.05).fit(X + 3, y),
        SVC(kernel="linear", C=1 / 30, tol=1e-8).fit(X + 3, y),
    )
    assert model.report_.algorithm == "dual/coordinate-descent"
    assert model.decision_function(X + 3) == pytest.approx(peer.decision_function(X + 3), abs=1e-2)


@pytest.mark.parametrize("rates", [60, 400])
def test_a_dictionary_of_nearly_equal_columns_is_held_apart_by_its_bounds(rng, rates):
    X = np.exp(-np.outer(np.linspace(0, 1, 1000), np.geomspace(0.5, 200, rates)))
    y = X[:, [rates // 8, rates // 2]].sum(1) + 1e-3 * rng.normal(size=1000)
    report = ConstrainedRegressor(min_weight=0, fit_intercept=False).fit(X, y).report_
    assert report.objective == pytest.approx(
        scipy.optimize.nnls(X, y, maxiter=10**5)[1] ** 2 / 2000, rel=1e-6
    )
    assert report.status == "converged"


def test_a_search_that_runs_out_of_time_says_so(rng):
    X, y = drawn(rng, n=3000, d=300)
    with pytest.warns(Warning) as caught:
        model = ConstrainedRegressor(l1="auto", max_time=1e-3).fit(X, y)
    assert model.report_.status == "time_limit" and any("best l1" in str(it.message) for it in caught)


def test_a_path_that_cannot_start_at_zero_starts_at_an_optimum(rng):
    X = np.c_[rng.random(300) < 0.5, rng.normal(5e4, 2e4, 300)]
    y, model = 2e-5 * X[:, 1] + rng.normal(size=300), ConstrainedRegressor(min_weight=[0.01, -np.inf])
    l1s, coefs, intercepts = model.path(X, y)
    value = np.mean((X @ coefs[0] + intercepts[0] - y) ** 2) / 2 + l1s[0] * abs(coefs[0]).sum()
    assert value == pytest.approx(model.set_params(l1=l1s[0]).fit(X, y).report_.objective, rel=2e-6)


@pytest.mark.parametrize("seed", range(12))
def test_a_singular_quadratic_in_a_box_has_a_true_bound(seed):
    rng = np.random.default_rng(seed)
    root, q = rng.normal(size=(30, 300)) * 10 ** rng.uniform(-2, 2, 300), 10 * rng.normal(size=300)
    result = oneproj.minimize(
        oneproj.Quadratic(root.T @ root, q), np.zeros(300), oneproj.sets.Box(-np.ones(300), np.ones(300))
    )
    x = cp.Variable(300)
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(root @ x) / 2 + q @ x), [cp.abs(x) <= 1]).solve(
        solver="CLARABEL"
    )
    assert result.report.status == "converged" and result.report.objective == pytest.approx(optimum, rel=2e-6)
