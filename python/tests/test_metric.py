"""metric-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import confusion_matrix, fbeta_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import oneproj
from oneproj import MetricLearner, PairsMetricLearner, TripletsMetricLearner


@pytest.fixture
def paired(blobs, pairs):
    return PairsMetricLearner(preprocessor=blobs[0], l2=0.01).fit(*pairs)


def test_every_view_of_the_metric_agrees(blobs):
    X, y = blobs
    learner, differences = MetricLearner().fit(X, y), X[:20] - X[20:40]
    expected = np.sqrt(np.einsum("ij,jk,ik->i", differences, learner.get_mahalanobis_matrix(), differences))
    points, metric = np.stack([X[:20], X[20:40]], axis=1), pickle.loads(pickle.dumps(learner.get_metric()))
    assert learner.pair_distance(points) == pytest.approx(expected)
    assert learner.pair_score(points) == pytest.approx(-expected)
    assert learner.transform(X) == pytest.approx(X @ learner.components_.T)
    learner.fit(X[::2], y[::2])
    assert [metric(*pair) for pair in points] == pytest.approx(expected)
    assert metric(*points[0], squared=True) == pytest.approx(expected[0] ** 2)


def test_the_metric_finds_neighbours_that_noise_hides(blobs):
    X, y = blobs
    metric = MetricLearner().fit(X[:90], y[:90]).get_metric()
    plain, learned = (KNeighborsClassifier(3, metric=m).fit(X[:90], y[:90]) for m in ["euclidean", metric])
    assert learned.score(X[90:], y[90:]) > 0.8 > plain.score(X[90:], y[90:])


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, pd.DataFrame, scipy.sparse.coo_array, lambda X: X.__getitem__]
)
def test_indices_stand_for_points(blobs, triplets, form):
    X, y = blobs
    by_points = TripletsMetricLearner(l2=0.01).fit(X[triplets])
    by_index = TripletsMetricLearner(l2=0.01, preprocessor=form(X)).fit(triplets)
    assert by_index.report_.objective == pytest.approx(by_points.report_.objective, rel=1e-3)
    assert by_index.decision_function(triplets) == pytest.approx(by_index.decision_function(X[triplets]))
    assert by_index.transform([3, 1]) == pytest.approx(by_index.transform(X[[3, 1]]))
    labelled = MetricLearner(preprocessor=form(X)).fit(np.arange(150), y)
    assert np.array_equal(labelled.components_, MetricLearner().fit(X, y).components_)


def test_triplets_are_judged_by_their_order(blobs, triplets):
    learner = TripletsMetricLearner(preprocessor=blobs[0]).fit(triplets)
    margins = learner.pair_distance(triplets[:, [0, 2]]) - learner.pair_distance(triplets[:, :2])
    assert learner.decision_function(triplets) == pytest.approx(margins)
    assert np.array_equal(learner.predict(triplets), np.sign(margins))
    assert learner.score(triplets) == np.mean(margins > 0) > 0.85


def test_a_tuple_without_weight_does_not_count(blobs, triplets):
    learner = TripletsMetricLearner(preprocessor=blobs[0], l2=0.01)
    expected, both = learner.fit(triplets).components_, np.r_[triplets, triplets[:, [0, 2, 1]]]
    weights = np.repeat([2, 0], len(triplets))
    assert np.array_equal(learner.fit(both, sample_weight=weights).components_, expected)


def test_pairs_are_judged_by_a_threshold_that_the_file_keeps(paired, pairs, tmp_path):
    indices, y = pairs
    distances = paired.pair_distance(indices)
    assert paired.score(indices, y) == roc_auc_score(y, -distances) > 0.85
    assert cross_val_score(paired, indices, y, cv=2, scoring="accuracy").min() > 0.75
    assert np.array_equal(paired.set_threshold(1.25).predict(indices), np.where(distances <= 1.25, 1, -1))
    paired.save(tmp_path / "pairs.safetensors")
    assert oneproj.load(tmp_path / "pairs.safetensors").threshold_ == 1.25


def rates(y, predicted):
    return confusion_matrix(y, predicted, normalize="true").diagonal()


@pytest.mark.parametrize(
    ("arguments", "merit"),
    [
        ({}, lambda y, p: np.mean(y == p)),
        ({"strategy": "f_beta", "beta": 2}, lambda y, p: fbeta_score(y, p, beta=2)),
        ({"strategy": "max_tpr", "min_rate": 0.9}, lambda y, p: rates(y, p)[1] * (rates(y, p)[0] >= 0.9)),
        ({"strategy": "max_tnr", "min_rate": 0.9}, lambda y, p: rates(y, p)[0] * (rates(y, p)[1] >= 0.9)),
    ],
)
def test_calibration_is_as_good_as_any_threshold(paired, pairs, arguments, merit):
    indices, y = pairs[0][:40], pairs[1][:40]
    distances = paired.pair_distance(indices)
    best = max(merit(y, np.where(distances <= threshold, 1, -1)) for threshold in distances)
    assert merit(y, paired.calibrate_threshold(indices, y, **arguments).predict(indices)) == best
    threshold = paired.calibrate_threshold(*pairs, **arguments).threshold_
    assert paired.fit(*pairs, calibration_params=arguments).threshold_ == threshold


@pytest.mark.parametrize("weight_of_similar", [1, 5])
def test_a_fit_ends_on_the_most_accurate_threshold(paired, pairs, weight_of_similar):
    indices, y = pairs
    weights = np.where(y > 0, weight_of_similar, 1)
    distances = paired.fit(indices, y, sample_weight=weights).pair_distance(indices)
    best = max(weights[(distances <= threshold) == (y > 0)].sum() for threshold in distances)
    assert weights[paired.predict(indices) == y].sum() == best


def test_a_prior_confines_the_metric_to_its_span(blobs, tmp_path):
    learner = MetricLearner(prior=np.eye(6)[:2]).fit(*blobs)
    learner.save(path := tmp_path / "prior.safetensors")
    for fitted in [learner, MetricLearner(prior=path).fit(*blobs)]:
        assert fitted.components_[:, :2].all() and not fitted.components_[:, 2:].any()


def test_a_prior_is_matched_by_name(blobs, tmp_path):
    X, y = pd.DataFrame(blobs[0], columns=list("fabdce")), blobs[1]
    MetricLearner().fit(X, y).save(path := tmp_path / "prior.safetensors")
    same, moved = (MetricLearner(prior=path).fit(table, y) for table in [X, X[list("cdfeab")]])
    assert moved.report_.objective == pytest.approx(same.report_.objective, rel=1e-3)
    with pytest.raises(ValueError, match="only one has 'a'"):
        MetricLearner(prior=path).fit(X.drop(columns="a"), y)


@pytest.mark.parametrize(
    ("indices", "y", "error", "cause"),
    [
        ([[0, 1], [0, 150]], [1, -1], ValueError, "index 150 is outside"),
        ([[0, 1], [0, -1]], [1, -1], ValueError, "index -1 is outside"),
        ([[0.0, 1.0], [0, 2]], [1, -1], TypeError, "must be integers"),
        ([[0, 1, 2]], [1], ValueError, r"shape is \(1, 3\)"),
        ([[0, 1], [0, 2]], [1, 0], ValueError, r"\+1 for each similar"),
        ([[0, 1], [0, 2]], [1], ValueError, "1 labels for 2 pairs"),
        ([[0, 1], [0, 2]], [1, 1], ValueError, "every pair is similar"),
        ([[[0], [1]], [[0], [np.nan]]], [1, -1], ValueError, r"pairs\[1\] holds NaN"),
    ],
)
def test_bad_pairs_name_their_cause(blobs, indices, y, error, cause):
    with pytest.raises(error, match=cause):
        PairsMetricLearner(preprocessor=blobs[0]).fit(indices, y)


def test_training_rows_leave_the_process_only_if_asked(blobs, tmp_path):
    X, y = blobs
    learner, path = oneproj.MetricLearner().fit(X, np.array(["alice", "bob", "carol"])[y]), tmp_path / "model"
    for arguments in [{}, {"sample": True}]:
        learner.save(path, **arguments)
        assert (b"alice" in path.read_bytes()) == bool(arguments)
        np.testing.assert_array_equal(oneproj.load(path).transform(X), learner.transform(X))
    oneproj.load(path).save(path)
    assert b"alice" not in path.read_bytes() + pickle.dumps(learner)
    with pytest.warns(UserWarning, match="no sample"):
        oneproj.load(path).save(path, sample=True)


def test_a_stray_class_does_not_flatten_the_direction_that_parts_the_others(rng):
    y = np.arange(60) % 2
    X = rng.normal(size=(60, 3)) + np.outer(y, [6, 0, 0])
    stray = np.r_[8, 8, y[2:]]

    def stretch(labels):
        lengths = np.linalg.norm(MetricLearner().fit(X, labels).components_, axis=0)
        return lengths[0] / np.linalg.norm(lengths)

    assert stretch(stray) > 0.8 * stretch(y)


def test_hard_negatives_keep_the_strongest_penalty(rng):
    y = np.arange(600) % 30
    X = rng.normal(size=(30, 20))[y] + rng.normal(size=(600, 20))
    squares = np.where(y[:, None] == y, np.inf, ((X[:, None] - X) ** 2).sum(2))
    anchors = np.arange(6000) % 600
    positives = (anchors + 30 * rng.integers(1, 20, 6000)) % 600
    hard = np.argsort(squares)[anchors, rng.integers(10, size=6000)]
    easy = (anchors + rng.integers(1, 30, 6000)) % 600
    penalties = [
        TripletsMetricLearner(preprocessor=X).fit(np.c_[anchors, positives, negatives]).l2_
        for negatives in (hard, easy)
    ]
    assert penalties[0] == pytest.approx(64 / 600) and penalties[1] < penalties[0]
