"""`partial_fit` on the metrics. The labelled rows outnumber their sample, which is 4,096 here."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from oneproj import MetricLearner, PairsMetricLearner, TripletsMetricLearner


def blobs(rng, count):
    """Sorted by class. Only the first four features matter, and the others are louder."""
    y = np.sort(rng.integers(0, 4, count))
    return rng.normal(size=(count, 10)) * np.repeat([1, 5], [4, 6]) + 3 * np.eye(4, 10)[y], y


def random_triplets(rng, y, count):
    drawn = rng.integers(0, len(y), (8 * count, 3))
    drawn = drawn[drawn[:, 0] != drawn[:, 1]]
    return drawn[(y[drawn[:, 0]] == y[drawn[:, 1]]) & (y[drawn[:, 0]] != y[drawn[:, 2]])][:count]


def test_classes_may_come_late_and_a_second_pass_changes_nothing(rng):
    (X, y), (test, answers) = blobs(rng, 10_000), blobs(rng, 10_000)
    chunks, metric = np.array_split(np.arange(len(y)), 10), MetricLearner(random_state=0)
    with pytest.raises(ValueError, match="one class only"):
        metric.partial_fit(X[chunks[0]], y[chunks[0]]).transform(X)
    for rows in chunks[1:]:
        metric.partial_fit(X[rows], y[rows])

    def accuracy(metric):
        return KNeighborsClassifier(3).fit(metric.transform(X), y).score(metric.transform(test), answers)

    assert accuracy(metric) >= accuracy(MetricLearner(random_state=0).fit(X, y)) - 0.005
    assert (metric.report_.status, metric.report_.projections) == ("converged", 1)
    again = pickle.loads(pickle.dumps(metric))
    with pytest.raises(ValueError, match="9 features"):
        again.partial_fit(X[:5, 1:], y[:5])
    for rows in chunks[::-1]:
        again.partial_fit(X[rows], y[rows])
    pairs = test.reshape(-1, 2, 10)
    np.testing.assert_allclose(again.pair_distance(pairs), metric.pair_distance(pairs), rtol=1e-2)


@pytest.mark.reference
def test_ten_chunks_of_banking77_come_within_half_a_point_of_one_fit(rng):
    folder = Path(os.environ["ONEPROJ_SHARED"], "data")
    train, test = (dict(np.load(folder / f"banking77-{part}.npz")) for part in ["train", "test"])

    def accuracy(metric):
        voters = KNeighborsClassifier(3).fit(metric.transform(train["X"]), train["y"])
        return voters.score(metric.transform(test["X"]), test["y"])

    metric = MetricLearner(random_state=0)
    for rows in 2 * np.array_split(rng.permutation(len(train["y"])), 10):
        metric.partial_fit(train["X"][rows], train["y"][rows])
    assert accuracy(metric) >= accuracy(MetricLearner(random_state=0).fit(train["X"], train["y"])) - 0.005


def test_tuples_that_all_fit_the_sample_reach_the_optimum_of_fit(rng):
    X, y = blobs(rng, 300)
    triplets = random_triplets(rng, y, 1000)
    weights, chunks = np.repeat([1.0, 9.0], 1000), np.array_split(np.arange(2000), 4)
    pairs, similar = np.r_[triplets[:, :2], triplets[:, ::2]], np.repeat([1, -1], 1000)
    for kind, tuples in [(TripletsMetricLearner, random_triplets(rng, y, 2000)), (PairsMetricLearner, pairs)]:
        whole, chunked = (
            kind(l2=0.1, preprocessor=X).fit(tuples, similar, sample_weight=weights),
            kind(l2=0.1),
        )
        for rows in chunks:
            chunked.partial_fit(X[tuples[rows]], similar[rows], sample_weight=weights[rows])
        assert chunked.report_.objective == pytest.approx(whole.report_.objective, rel=1e-3)
        assert (chunked.report_.status, chunked.report_.projections) == ("converged", 1)

    assert chunked.set_threshold(1.0).threshold_ == 1.0
    chunked.partial_fit(X[pairs[:1]], similar[:1])
    assert chunked.threshold_ == pytest.approx(whole.threshold_, rel=0.05)


def test_more_triplets_than_the_sample_holds_are_reported(rng):
    X, y = blobs(rng, 120_000)
    metric = TripletsMetricLearner(l2=0.1, preprocessor=X)
    for _ in range(4):
        metric.partial_fit(random_triplets(rng, y, 15_000))
    with pytest.warns(UserWarning, match=r"a sample of \d+ of the 60000 triplets"):
        assert metric.report_.objective is None
    assert metric.report_.status == "step_limit" and metric.score(random_triplets(rng, y, 2000)) > 0.9
