"""The public names. Each is a promise to keep, so none may appear or vanish by accident."""

import inspect

import pytest
from sklearn.base import BaseEstimator

import oneproj
import oneproj.dask
from oneproj import sets
from oneproj._losses import LOSSES

FITTED = "fit partial_fit save load plot report_ n_iter_ n_features_in_"
REPORTS = "summary to_html to_sql explain validate"
SUPERVISED = f"{FITTED} {REPORTS} predict score intercept_ multipliers_ aic_ predict_interval binding_"
CLASSIFIER = "classes_ decision_function predict_proba"
METRIC = (
    f"{FITTED} transform components_ l2_ pair_distance pair_score "
    "get_metric get_mahalanobis_matrix get_feature_names_out"
)
TUPLES = f"{METRIC} predict decision_function score"
LINEAR = "coef_ coef_names_ standard_errors_ intercept_standard_error_ l1_ path"
ESTIMATORS = {
    oneproj.ConstrainedRegressor: f"{SUPERVISED} {LINEAR}",
    oneproj.ConstrainedClassifier: f"{SUPERVISED} {CLASSIFIER} {LINEAR}",
    oneproj.ShapeRegressor: f"{SUPERVISED} terms_ rules_",
    oneproj.ShapeClassifier: f"{SUPERVISED} {CLASSIFIER} terms_ rules_",
    oneproj.MetricLearner: f"{METRIC} fit_transform set_output",
    oneproj.TripletsMetricLearner: TUPLES,
    oneproj.PairsMetricLearner: f"{TUPLES} classes_ threshold_ set_threshold calibrate_threshold",
}


def public(owner):
    return {name for name in dir(owner) if not name.startswith("_") and hasattr(owner, name)}


def test_modules_show_only_what_they_export():
    assert public(oneproj) == set(oneproj.__all__) - {"__version__"} | {"dask"}
    for module in [sets, oneproj.dask]:
        assert public(module) == set(module.__all__)
        assert {getattr(module, name).__module__ for name in module.__all__} == {module.__name__}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)
def test_a_fitted_estimator_has_no_stray_names(kind, blobs, triplets, pairs):
    X, y = blobs
    tuples = {
        oneproj.TripletsMetricLearner: [X[triplets]],
        oneproj.PairsMetricLearner: [X[pairs[0]], pairs[1]],
    }
    fitted = kind(steps=1).fit(*tuples.get(kind, [X, y == 1]))
    own = public(fitted) - public(BaseEstimator()) - set(fitted.get_params())
    assert {name for name in own if not name.endswith("_request")} == set(ESTIMATORS[kind].split())


@pytest.mark.parametrize(
    ("function", "positional"),
    [
        *[(kind, "") for kind in [*ESTIMATORS, sets.PSD, sets.Correlation, sets.SpectralBall]],
        (sets.Polytope, "A"),
        (sets.Ellipsoid, "A b"),
        (oneproj.minimize, "gradient x0 set"),
        (oneproj.nearest_correlation, "matrix"),
        (oneproj.dask.fit, "estimator X y"),
        (oneproj.ShapeRegressor().partial_fit, "X y"),
        (oneproj.PairsMetricLearner().fit, "pairs y"),
    ],
)
def test_options_are_keywords(function, positional):
    parameters = inspect.signature(function).parameters.values()
    assert [each.name for each in parameters if each.kind != each.KEYWORD_ONLY] == positional.split()


@pytest.mark.parametrize("name", LOSSES)
def test_every_loss_of_the_solver_has_its_argument_and_default(name):
    loss = LOSSES[name]
    estimator = (oneproj.ShapeClassifier if loss.has_classes else oneproj.ShapeRegressor)(loss=name)
    assert estimator._loss() == loss.default
