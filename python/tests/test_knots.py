"""Knots that are given, and knots that follow the rows of a single pass."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone

import oneproj
from oneproj import ShapeRegressor


def knots(model, term, axis=0):
    return model.terms_[term].nodes[axis][:-1]


def test_breaks_are_the_inner_knots(policies, tmp_path):
    X, breaks = policies[["age", "power"]], [25, 30, 60]
    y = np.interp(X.age, [0, *breaks, 100], [9, 3, 1, 2, 7])
    model = ShapeRegressor(breaks={"age": breaks}, smoothness={"age": 0}, interact=["age", "power"]).fit(X, y)
    assert knots(model, "age") == knots(model, "age:power") == [X.age.min(), *breaks, X.age.max()]
    assert model.predict(X) == pytest.approx(y, abs=1e-4)
    model.save(tmp_path / "model")
    assert oneproj.load(tmp_path / "model").breaks == {"age": breaks}
    with pytest.warns(UserWarning, match="such as 99, are not used"):
        assert len(knots(ShapeRegressor(breaks={0: [40, 99]}).fit(X, y), "age")) == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"knots": {"age": [25, 30]}}, "breaks="),
        ({"knots": [25, 30]}, "breaks="),
        ({"breaks": [25, 30]}, "must be a dict"),
        ({"breaks": {"age": [30, 25]}}, "rise"),
        ({"breaks": {"region": [1]}}, "holds categories"),
        ({"breaks": {"age": [30]}, "knots": {"age": 5}}, "both"),
    ],
)
def test_breaks_that_cannot_be_meant_are_refused(policies, arguments, words):
    with pytest.raises((TypeError, ValueError), match=words):
        ShapeRegressor(**arguments).fit(policies.drop(columns="claims"), policies.claims)


def rows_in_order_of_time(rng, loss, noise=0.0):
    """Ten batches. Columns of one level fill them quickly, and cost the fit little."""
    n = 150_000
    X = pd.DataFrame({"t": np.linspace(0, 1, n) + noise * rng.normal(size=n), "a": rng.uniform(-1, 1, n)})
    score = 2 * X.t + 0.3 * np.sin(6 * X.t) + X.a * X.t - 1
    draw = {
        "squared": lambda: score + 0.1 * rng.normal(size=n),
        "poisson": lambda: rng.poisson(np.exp(score)),
        "binomial": lambda: rng.binomial(1, expit(score)),
    }
    return X.assign(**{f"c{at}": 0.0 for at in range(32)}), np.asarray(draw[loss]())


def in_one_pass(model, X, y):
    for start in range(0, len(X), 5000):
        model.partial_fit(X[start : start + 5000], y[start : start + 5000])
    return model


@pytest.mark.filterwarnings("ignore:the targets drift")
@pytest.mark.parametrize(
    ("loss", "noise", "step"),
    [("squared", 0, 1), ("squared", 0, -1), ("squared", 0.2, 1), ("poisson", 0, 1), ("binomial", 0, -1)],
)
def test_one_pass_in_order_of_time_is_as_good_as_the_whole_fit(rng, loss, noise, step):
    X, y = rows_in_order_of_time(rng, loss, noise)
    model = ShapeRegressor(loss=loss, increasing="t[0.2:0.8]", interact=["t", "a"], knots={"a": 3})
    once, whole = in_one_pass(clone(model), X[::step], y[::step]), model.fit(X, y)
    errors = [np.mean((each.predict(X) - y) ** 2) for each in (once, whole)]
    assert errors[0] <= 1.002 * errors[1]
    curve = knots(once, "t")
    assert (curve[0], curve[-1]) == (X.t.min(), X.t.max())
    assert {0.2, 0.8, *knots(once, "t:a")} <= set(curve)


def test_one_pass_of_least_squares_is_exact_on_the_knots_that_it_ends_with(rng):
    X, y = rows_in_order_of_time(rng, "squared")
    model = ShapeRegressor(knots=8, smoothness={"t": 0, "a": 0})
    once = in_one_pass(clone(model), X, y)
    whole = model.set_params(breaks={name: knots(once, name)[1:-1] for name in "ta"}).fit(X, y)
    assert once.report_.status == "converged" and len(knots(once, "t")) == 8
    assert once.predict(X) == pytest.approx(whole.predict(X), abs=1e-4)
    given = in_one_pass(clone(model), X, y)
    assert knots(given, "t") == knots(once, "t")
    assert given.predict(X) == pytest.approx(whole.predict(X), abs=1e-4)


def test_one_pass_splits_a_gap_that_fills_later_and_then_proves_nothing(rng):
    X, y = rows_in_order_of_time(rng, "squared")
    rows = np.r_[len(X) - 1, np.arange(len(X) - 1)]
    once, whole = in_one_pass(ShapeRegressor(), X.iloc[rows], y[rows]), ShapeRegressor().fit(X, y)
    assert np.mean((once.predict(X) - y) ** 2) <= 1.05 * np.mean((whole.predict(X) - y) ** 2)
    assert once.report_.status == "step_limit"
