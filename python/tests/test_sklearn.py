"""scikit-learn's own contract, and its tools."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import oneproj

SUPERVISED = [
    oneproj.ConstrainedRegressor(),
    oneproj.ConstrainedClassifier(),
    oneproj.ShapeRegressor(),
    oneproj.ShapeClassifier(),
    oneproj.MetricLearner(),
]


# The checks of weights against repeated rows fit 9 distinct rows of 30 features.
WEIGHTS_ARE_NOT_REPEATS = {
    "ConstrainedRegressor()": "without a penalty many weights fit exactly; with one, the checks pass",
    "ShapeClassifier()": "the smoothness is chosen by the number of rows, and weights on distinct rows are proportions",
    "MetricLearner()": "a repeated row is its own nearest neighbour, and a heavy one is not",
}


def expected_failures(estimator):
    reason = WEIGHTS_ARE_NOT_REPEATS.get(repr(estimator))
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ["dense", "sparse"]]
    return dict.fromkeys(checks, reason) if reason else {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [*SUPERVISED, oneproj.ConstrainedRegressor(l2=0.1, require="x0 <= 0")],
    expected_failed_checks=expected_failures,
)
def test_contract(estimator, check):
    check(estimator)


@pytest.fixture(params=["pairs", "pairs by index", "triplets", "triplets by index"])
def tuple_problem(request, blobs, pairs, triplets):
    """A learner, its tuples and their labels."""
    learner, indices, y = (
        (oneproj.PairsMetricLearner, *pairs)
        if "pairs" in request.param
        else (oneproj.TripletsMetricLearner, triplets, None)
    )
    X = blobs[0]
    return (learner(preprocessor=X), indices, y) if "index" in request.param else (learner(), X[indices], y)


def test_tuple_learners_clone_and_pickle(tuple_problem):
    learner, tuples, y = tuple_problem
    learner.set_params(l2=0.01).fit(tuples, y)
    fresh = clone(learner)
    assert not hasattr(fresh, "components_")
    for twin in [fresh.fit(tuples, y), pickle.loads(pickle.dumps(learner))]:
        assert np.array_equal(twin.decision_function(tuples), learner.decision_function(tuples))


def test_tuple_learners_in_a_parallel_search_over_a_pipeline(tuple_problem):
    learner, tuples, y = tuple_problem
    pipeline = Pipeline([("same", FunctionTransformer()), ("metric", learner)])
    search = GridSearchCV(pipeline, {"metric__l2": [1e6, 1e-3]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(tuples, y).best_params_ == {"metric__l2": 1e-3}
    assert search.best_score_ > 0.85


@pytest.mark.parametrize("estimator", SUPERVISED, ids=repr)
def test_a_parallel_pipeline_scores_as_a_serial_one(estimator, blobs):
    X, y = blobs[0], blobs[1] == 1
    last = [KNeighborsClassifier(3)] if hasattr(estimator, "transform") else []
    pipeline = make_pipeline(StandardScaler(), estimator, *last)
    serial, parallel = (cross_val_score(pipeline, X, y, cv=2, n_jobs=n, error_score="raise") for n in (1, 2))
    assert np.array_equal(serial, parallel)
    assert serial.min() > (0.5 if is_regressor(estimator) else 0.8)


def test_a_search_finds_the_exposure_by_its_name(policies):
    X, y = policies.drop(columns="claims"), policies.claims
    search = GridSearchCV(oneproj.ShapeRegressor(loss="poisson"), {"increasing": ["age", "power"]}, cv=2)
    assert search.fit(X, y, exposure="years").best_params_ == {"increasing": "power"}
    assert list(search.best_estimator_.feature_names_in_) == ["age", "power", "region"]


def test_a_metric_names_its_output(blobs):
    learner = oneproj.MetricLearner(n_components=2).set_output(transform="pandas")
    assert list(learner.fit_transform(*blobs).columns) == ["metriclearner0", "metriclearner1"]
