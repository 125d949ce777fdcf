"""Pairs that a shape model chooses for itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

import oneproj
from oneproj import ShapeClassifier, ShapeRegressor


def table(seed, rows=2000):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.uniform(-1, 1, (rows, 4)), columns=list("abcd"))


def pairs(model):
    return [name for name in model.terms_ if ":" in name]


def test_additive_rows_get_no_pair():
    found = 0
    for seed in range(10):
        rng, X = table(seed)
        y = np.sin(3 * X.a) + X.b**2 - X.c + rng.normal(size=len(X)) * (0.3 + X.d.abs())
        found += bool(pairs(ShapeRegressor(interactions="auto", random_state=seed).fit(X, y)))
    assert found <= 1


@pytest.mark.parametrize("kind", ["numbers", "labels", "categories"])
def test_copies_of_rows_are_no_evidence_of_a_pair(kind):
    found, copies = 0, np.tile(np.arange(400), 5)
    for seed in range(5):
        rng, X = table(seed, 400)
        y = np.array(np.sign(X.a) + rng.normal(size=400))
        if kind == "categories":
            X = X.map(lambda value: "pqrs"[int(2 * value + 2)])
        estimator, y = (ShapeClassifier, y > 0) if kind == "labels" else (ShapeRegressor, y)
        found += len(pairs(estimator(interactions="auto").fit(X.iloc[copies], y[copies])))
    assert found <= 1


def test_rows_that_recur_by_chance_are_evidence_even_as_counts(rng):
    X = pd.DataFrame(rng.choice(list("pqr"), (4000, 3)), columns=list("abc"))
    labels = rng.logistic(size=4000) < 1.5 * (X.a == X.b)
    counts = X.assign(label=labels).value_counts().reset_index()
    model = ShapeClassifier(interactions="auto")
    assert pairs(model.fit(X, labels)) == ["a:b"]
    assert pairs(model.fit(counts[["a", "b", "c"]], counts.label, counts["count"])) == ["a:b"]
    assert pairs(ShapeRegressor(interactions="auto").fit(X[["a", "b"]], 1.0 * (X.a == X.b))) == ["a:b"]


@pytest.mark.parametrize("linear", [None, "a"])
def test_a_skewed_column_gets_its_pair(linear):
    for seed in range(5):
        rng, X = table(seed)
        X["a"] = rng.lognormal(size=len(X))
        X.loc[0, "a"] = 100
        y = X.a * (1 + 0.3 * X.b) + X.c + rng.normal(size=len(X))
        assert pairs(ShapeRegressor(interactions="auto", linear=linear).fit(X, y)) == ["a:b"]


def test_planted_pairs_are_found_up_to_their_number(tmp_path):
    rng, X = table(0)
    truth = 2 * X.a * X.b + X.c * X.d
    y = truth + 0.3 * rng.normal(size=len(X))
    model = ShapeRegressor(interactions="auto").fit(X, y)
    assert pairs(model) == ["a:b", "c:d"]
    assert np.std(model.predict(X) - truth) < 0.07
    assert pairs(ShapeRegressor(interactions=1, interact=["b", "a"]).fit(X, y)) == ["b:a", "c:d"]
    model = ShapeRegressor(interactions=1).fit(X, y)
    model.save(tmp_path / "model")
    loaded = oneproj.load(tmp_path / "model")
    assert (pairs(loaded), loaded.interactions) == (["a:b"], 1)


def test_a_shape_holds_across_lattices_of_different_knots():
    rng, X = table(1, 3000)
    y = X.a + np.sin(7 * X.a) * X.b + X.a * X.c + 0.2 * rng.normal(size=len(X))
    model = ShapeRegressor(increasing="a", interactions="auto").fit(X, y)
    assert len(model.terms_["a:b"].nodes[0]) > len(model.terms_["a:c"].nodes[0])
    lines = (1.2 * table(2, 200)[1]).loc[np.repeat(np.arange(200), 300)]
    scores = model.predict(lines.assign(a=np.tile(np.linspace(-1.2, 1.2, 300), 200)))
    assert np.diff(scores.reshape(200, 300)).min() > -1e-9


@pytest.mark.parametrize(("shape", "sign"), [("convex", 1), ("concave", -1)])
def test_a_bend_holds_beyond_the_data_once_pairs_are_chosen(shape, sign):
    rng, X = table(7)
    y = sign * (X.a * (2 + X.b) + 0.1 * rng.normal(size=len(X)))
    model = ShapeRegressor(interactions="auto", **{shape: "a"}).fit(X, y)
    assert pairs(model) == ["a:b"]
    lines = (3 * X[:50]).loc[np.repeat(np.arange(50), 200)]
    scores = model.predict(lines.assign(a=np.tile(np.linspace(-9, 9, 200), 50)))
    assert np.diff(sign * scores.reshape(50, 200), 2).min() > -1e-9


def test_weights_and_exposure_decide_what_is_a_pair():
    rng, X = table(3, 4000)
    exposure = np.exp(2 * X.a * X.b)
    counts, model = rng.poisson(exposure), ShapeRegressor(loss="poisson", interactions="auto")
    assert pairs(model.fit(X, counts)) == ["a:b"]
    assert pairs(model.fit(X, counts, exposure=exposure)) == []
    is_first = np.arange(len(X)) < 2000
    labels = rng.logistic(size=len(X)) < 4 * np.where(is_first, X.a * X.b, X.c * X.d)
    assert pairs(ShapeClassifier(interactions="auto").fit(X, labels, 1.0 * is_first)) == ["a:b"]


def test_pairs_are_found_beside_bins_and_rules():
    rng, X = table(6, 4000)
    counts = rng.poisson(np.exp(1 + X.a * X.b + 0.5 * (X.a > 0) + 0.5 * X.c))
    rule = "effect(c, 1) - effect(c, -1) <= 0.5"
    model = ShapeRegressor(
        loss="poisson", interactions="auto", binned="a", increasing="c", require=rule, balance=True
    ).fit(X, counts, row_upper=9)
    assert pairs(model) == ["a:b"] and model.report_.status == "converged"
    predicted = model.predict(X)
    assert predicted.sum() == pytest.approx(counts.sum(), rel=1e-6)
    assert predicted.max() == pytest.approx(9, rel=1e-8)
    assert np.ptp(model.terms_["c"].effects) == pytest.approx(0.5, abs=1e-3)
    steps = model.predict(X[:1].loc[[0] * 500].assign(a=np.linspace(-1, 1, 500)))
    assert len(np.unique(steps)) <= 20


def test_a_time_limit_covers_the_search():
    _, X = table(4)
    with pytest.warns(ConvergenceWarning):
        model = ShapeRegressor(interactions="auto", max_time=1e-9).fit(X, X.a * X.b)
    assert (model.report_.status, pairs(model)) == ("time_limit", [])


def test_what_cannot_work_is_refused():
    rng, X = table(5, 100)
    y = rng.poisson(2, len(X))
    with pytest.raises(ValueError, match="interact names columns"):
        ShapeRegressor(interactions=["a", "b"]).fit(X, y)
    with pytest.raises(ValueError, match="rows in memory"):
        ShapeRegressor(interactions="auto").partial_fit(X, y)
    earlier = ShapeRegressor(loss="poisson").fit(X, y)
    with pytest.raises(ValueError, match="earlier model lacks"):
        ShapeRegressor(loss="poisson", interactions=2, near=earlier, max_change=0.1).fit(X, y)
