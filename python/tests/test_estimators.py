"""What every kind of model offers."""

import sys

import matplotlib
import numpy as np
import pytest
from sklearn.base import clone

import oneproj

matplotlib.use("agg")

KINDS = [
    oneproj.ConstrainedClassifier(l2=1e-3, require="x0 <= 1"),
    oneproj.ShapeClassifier(decreasing=0, interact=[0, 1], knots=5, smoothness=1e-4),
    oneproj.MetricLearner(l2=1e-3),
]


@pytest.fixture(params=KINDS, ids=lambda kind: type(kind).__name__)
def fitted(request, blobs):
    X, y = blobs[0], blobs[1] == 1
    return clone(request.param).fit(X, y), X, y


@pytest.mark.filterwarnings("ignore:the run ended with step_limit")
def test_a_warm_start_is_nearer_the_same_optimum(fitted):
    model, X, y = fitted
    optimum = model.report_.objective
    cold = clone(model).set_params(steps=1).fit(X, y).report_.objective
    warm = model.set_params(warm_start=True, steps=1).fit(X, y).report_.objective
    assert abs(warm - optimum) < abs(cold - optimum) / 10
    moved = model.set_params(steps=None).fit(X[30:], y[30:]).report_.objective
    assert moved == pytest.approx(clone(model).fit(X[30:], y[30:]).report_.objective, rel=2 * model.tol)
    with pytest.raises(ValueError, match="warm_start needs the features"):
        model.fit(X[:, :3], y)


def test_long_integer_labels_stay_apart(fitted, tmp_path):
    model, X, y = fitted
    long = clone(model).fit(X, 2**53 + y)
    long.save(path := tmp_path / "model.safetensors")
    for twin in [long, oneproj.load(path)]:
        if hasattr(model, "predict"):
            assert np.array_equal(twin.predict(X) - 2**53, model.predict(X))
        else:
            assert np.array_equal(twin.components_, model.components_)


def test_plot_draws_the_model(fitted):
    model, drawn = fitted[0], fitted[0].plot()
    drawn.figure.canvas.draw()
    if hasattr(model, "terms_"):
        assert np.array_equal(drawn.axes[1].lines[0].get_ydata(), model.terms_["x1"].effects[:-1])
        assert np.diff(drawn.axes[6].collections[0].get_array(), axis=0).max() <= 1e-9
    else:
        values = (
            model.coef_ if hasattr(model, "coef_") else np.sqrt(model.get_mahalanobis_matrix().diagonal())
        )
        assert [bar.get_width() for bar in drawn.patches] == pytest.approx(values)


def test_plot_writes_levels_as_they_are(policies):
    X = policies[["region"]].replace("west", r"$1 to \$5$")
    figure = oneproj.ShapeRegressor().fit(X, policies.claims).plot("region")
    figure.canvas.draw()
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()][1:] == ["north", "south"]


def test_plot_says_what_to_install(fitted, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        fitted[0].plot()
