"""Rows that carry no information, exposures, and the order of two classes."""

import pickle
import warnings

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor, ShapeClassifier, ShapeRegressor

FEATURES = ["age", "power"]


def in_chunks(model, X, y, **columns):
    for rows in np.array_split(np.arange(len(X)), 12):
        model.partial_fit(X.iloc[rows], y.iloc[rows], **{name: it.iloc[rows] for name, it in columns.items()})
    return model


def at_once(model, X, y, **columns):
    return model.fit(X, y, **columns)


def idle(table):
    """The whole first chunk, and every seventh row."""
    return (table.index < 50) | (table.index % 7 == 0)


@pytest.mark.parametrize("fit", [at_once, in_chunks])
@pytest.mark.parametrize("kind", [ConstrainedRegressor, ShapeRegressor])
class TestRowsThatAreLeftOut:
    @pytest.mark.parametrize("filler", [np.nan, 0, -1])
    def test_without_weight(self, policies, kind, fit, filler):
        out, X, cost = idle(policies), policies[FEATURES], policies.claims + 0.5
        columns = {"sample_weight": policies.power.mask(out, 0), "exposure": policies.years.mask(out, filler)}
        model = fit(kind(loss="gamma"), X, cost.mask(out, filler), **columns)
        clean = kind(loss="gamma").fit(
            X[~out], cost[~out], policies.power[~out], exposure=policies.years[~out]
        )
        assert model.predict(X, exposure=1.0) == pytest.approx(clean.predict(X, exposure=1.0), rel=2e-3)

    @pytest.mark.parametrize("count", [np.nan, 0])
    def test_without_exposure_and_count(self, policies, kind, fit, count):
        out, X = idle(policies), policies[FEATURES]
        years = policies.years.mask(out, 0)
        model = fit(kind(loss="poisson"), X, policies.claims.mask(out, count), exposure=years)
        clean = kind(loss="poisson").fit(X[~out], policies.claims[~out], exposure=years[~out])
        expected = clean.predict(X, exposure=1.0) * years
        assert model.predict(X, exposure=years) == pytest.approx(expected, rel=2e-3)

    def test_but_no_others(self, policies, kind, fit):
        X, is_odd = policies[FEATURES], policies.index == 3
        with pytest.raises(ValueError, match="row 3.*is 0, yet the target is 2"):
            fit(
                kind(loss="poisson"),
                X,
                policies.claims.mask(is_odd, 2),
                exposure=policies.years.mask(is_odd, 0),
            )
        with pytest.raises(ValueError, match="row 3.*missing"):
            fit(kind(loss="poisson"), X, policies.claims.mask(is_odd), sample_weight=policies.years)


@pytest.mark.parametrize("fit", [at_once, in_chunks])
@pytest.mark.parametrize("filler", [None, "unknown"])
def test_the_label_of_a_row_without_weight_is_not_looked_at(policies, fit, filler):
    out, X, y = idle(policies), policies[FEATURES], (policies.claims > 1).map({True: "many", False: "few"})
    model = fit(ConstrainedClassifier(), X, y.mask(out, filler), sample_weight=policies.years.mask(out, 0))
    clean = ConstrainedClassifier().fit(X[~out], y[~out], policies.years[~out])
    assert model.classes_.tolist() == ["few", "many"]
    assert model.predict_proba(X) == pytest.approx(clean.predict_proba(X), abs=1e-3)


@pytest.mark.parametrize("fit", [at_once, in_chunks])
@pytest.mark.parametrize(
    "model", [ShapeRegressor(), ConstrainedRegressor(loss="binomial"), ShapeClassifier()]
)
def test_an_exposure_needs_a_log_link(policies, model, fit):
    with pytest.raises(ValueError, match="log link.*poisson"):
        fit(clone(model), policies[FEATURES], policies.claims.clip(0, 1), exposure=policies.years)


@pytest.mark.parametrize("fit", [at_once, in_chunks])
@pytest.mark.parametrize("order", [["Good", "Bad"], [10, 9], [True, False]])
@pytest.mark.parametrize(
    "model", [ShapeClassifier(increasing="power"), ConstrainedClassifier(require="power >= 0")]
)
def test_shapes_speak_of_the_last_of_the_class_order(policies, model, order, fit, tmp_path):
    X, is_event = policies[FEATURES], policies.claims > 1
    y, plain = is_event.map(dict(zip([False, True], order, strict=True))), clone(model).fit(X, is_event)
    model = fit(clone(model).set_params(class_order=order), X, y)
    model.save(tmp_path / "model")
    for each in (model, oneproj.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert each.classes_.tolist() == sorted(order) and each.class_order == order
        assert each.predict_proba(X) == pytest.approx(plain.predict_proba(X)[:, ::-1], abs=1e-3)
        assert expit(each.decision_function(X)) == pytest.approx(each.predict_proba(X)[:, 1])
        assert (each.predict(X) == each.classes_[each.predict_proba(X).argmax(axis=1)]).all()


def test_a_class_order_holds_when_one_class_comes_batches_after_the_other(rng):
    X = rng.normal(size=(90_000, 30))
    is_bad = rng.random(len(X)) < expit(0.3 * X[:, 0])
    for is_first in (is_bad, ~is_bad):
        model = ConstrainedClassifier(class_order=["Good", "Bad"])
        for rows in np.array_split(np.argsort(~is_first, kind="stable"), 9):
            model.partial_fit(X[rows], np.where(is_bad[rows], "Bad", "Good"))
        assert model.coef_[0] == pytest.approx(0.3, abs=0.1)


def test_a_class_order_must_name_the_labels(policies):
    X, y = policies[FEATURES], np.where(policies.claims > 1, "Bad", "Good")
    for order, words in [
        (["Good", "bad"], '"Bad" is not in the class order'),
        (["Bad", "Bad"], "twice"),
        ("Good,Bad", "two labels"),
        ({"Good", "Bad"}, "two labels"),
    ]:
        with pytest.raises(ValueError, match=words):
            ShapeClassifier(class_order=order).fit(X, y)
    model = ShapeClassifier(class_order=["Good", "Bad"]).partial_fit(X, y)
    with pytest.raises(ValueError, match="cannot change"):
        model.set_params(class_order=None).partial_fit(X, y)


@pytest.mark.parametrize("fit", [at_once, in_chunks])
def test_a_shape_against_the_data_names_the_event(policies, fit):
    X, y = policies[FEATURES], (policies.claims > 1).map({True: "Bad", False: "Good"})
    with pytest.warns(UserWarning, match='"power increasing".*other way.*chance of "Good".*class_order'):
        fit(ShapeClassifier(increasing="power"), X, y).predict(X)
    with warnings.catch_warnings(action="error"):
        fit(ShapeClassifier(increasing="power", class_order=["Good", "Bad"]), X, y).predict(X)


@pytest.mark.parametrize("loss", ["squared", "quantile", "gamma"])
@pytest.mark.parametrize("shape", [{"decreasing": 0}, {"convex": 0}, {"decreasing": 0, "interact": [0, 1]}])
def test_only_data_that_run_against_a_shape_are_said_to(rng, loss, shape):
    def is_warned(effect):
        X = rng.random((400, 2))
        with warnings.catch_warnings(record=True, action="always") as caught:
            ShapeRegressor(loss=loss, **shape).fit(X, 1e3 * rng.gamma(9, np.exp(effect(X[:, 0]))))
        return any("other way" in str(warning.message) for warning in caught)

    assert is_warned(lambda x: x**0.3 * 3 - x)
    assert not is_warned(lambda x: -2 * x)
    assert sum(is_warned(np.zeros_like) for _ in range(20)) <= 1
