"""`partial_fit`: rows that come once, chunk by chunk."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

from oneproj import (
    ConstrainedClassifier,
    ConstrainedRegressor,
    InfeasibleError,
    ShapeClassifier,
    ShapeRegressor,
)


def draw(rng, n):
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 3)), columns=["a", "b", "c"])
    score = 2 * X.a - X.b + X.c**3 + rng.logistic(size=n)
    return X, score.to_numpy(), np.where(score > 0, "yes", "no")


def feed(estimator, X, y, chunks=10):
    for rows in np.array_split(np.arange(len(y)), chunks):
        estimator.partial_fit(X.iloc[rows], y[rows])
    return estimator


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "estimator", [ConstrainedClassifier(require="a <= 1"), ShapeClassifier(increasing="c")]
)
def test_shuffled_chunks_come_near_one_fit(rng, estimator):
    X, _, y = draw(rng, 300_000)
    whole, chunked = clone(estimator).fit(X, y), feed(clone(estimator), X, y)
    assert log_loss(y, chunked.predict_proba(X)) == pytest.approx(
        log_loss(y, whole.predict_proba(X)), rel=1e-3
    )
    assert chunked.report_.projections == 1 and chunked.report_.violation <= 1e-9
    assert chunked.report_.objective is None and chunked.report_.status == "step_limit"


def test_least_squares_is_exact_in_any_order_and_reading_or_pickling_changes_nothing(rng):
    X, y, _ = draw(rng, 400_000)
    X, y = X.iloc[np.argsort(y)], np.sort(y)
    estimator = ConstrainedRegressor(require="a + b <= 0")
    unread, read = feed(clone(estimator), X, y, 4), feed(clone(estimator), X[:300_000], y[:300_000], 3)
    assert read.coef_[0] + read.coef_[1] <= 1e-9
    read = pickle.loads(pickle.dumps(read)).partial_fit(X[300_000:][["c", "b", "a"]], y[300_000:])
    assert np.array_equal(read.coef_, unread.coef_)
    np.testing.assert_allclose(read.coef_, estimator.fit(X, y).coef_, atol=1e-8)
    assert len(pickle.dumps(unread)) < 100_000


@pytest.mark.parametrize("first", ["no", "yes"])
@pytest.mark.parametrize("rows", [1000, 400_000])
def test_a_class_may_appear_late(rng, first, rows):
    X, _, y = draw(rng, rows)
    estimator = feed(ConstrainedClassifier(require="b <= 0"), X[y == first], y[y == first])
    with pytest.raises(ValueError, match="one class only"):
        estimator.predict(X)
    feed(estimator, X[y != first], y[y != first])
    with pytest.warns(match="sorted") if rows > 1000 else np.errstate():
        assert estimator.classes_.tolist() == ["no", "yes"]
    assert estimator.score(X, y) > clone(estimator).fit(X, y).score(X, y) - 0.02


def test_declared_classes_give_a_model_before_both_have_appeared():
    estimator = ConstrainedClassifier().partial_fit([[0.0], [1.0]], [7, 7], classes=[7, 3])
    assert estimator.predict([[0.5]]).tolist() == [7] and estimator.classes_.tolist() == [3, 7]


def test_a_category_may_appear_late(rng):
    X, y, _ = draw(rng, 300_000)
    X["kind"] = np.repeat(["van", "car", "bus"], 100_000)
    y = y + 3.0 * (X.kind == "bus").to_numpy()
    estimator = ShapeRegressor(increasing="a", interact=["b", "kind"])
    assert np.abs(feed(clone(estimator), X, y).predict(X) - estimator.fit(X, y).predict(X)).mean() < 0.02


def test_a_bad_chunk_leaves_the_state_as_it_was(rng):
    X, _, y = draw(rng, 200)
    estimator = ConstrainedClassifier().partial_fit(X, y)
    before = pickle.dumps(estimator)
    with pytest.raises(ValueError, match="weight"):
        estimator.partial_fit(X[:1], ["maybe"], sample_weight=[-1])
    with pytest.raises(ValueError, match="cannot change"):
        estimator.set_params(loss="hinge").partial_fit(X, y)
    assert pickle.dumps(estimator.set_params(loss="logistic")) == before
    with pytest.raises(ValueError, match="no feature is named"):
        ShapeRegressor(increasing="d").partial_fit(X, X.a)
    with pytest.raises(InfeasibleError):
        ConstrainedRegressor(require=["a >= 1", "a <= 0"]).partial_fit(X, X.a).predict(X)


def test_fit_and_partial_fit_each_start_afresh_after_the_other(rng):
    X, y, _ = draw(rng, 200)
    estimator = ConstrainedRegressor().partial_fit(X, -y).fit(X, y)
    weights = estimator.coef_
    assert weights[0] > 0
    with pytest.warns(match="afresh"):
        estimator.partial_fit(X, -y)
    np.testing.assert_allclose(estimator.coef_, -weights, atol=1e-8)
