"""A real cluster of two worker processes, whose partitions are sorted by label."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor, MetricLearner, ShapeClassifier

ESTIMATORS = [
    ConstrainedClassifier(require=["a <= 1", "b + c >= 0"]),
    ShapeClassifier(increasing="a", decreasing="b", interact=["a", "c"]),
]


@pytest.fixture(scope="module")
def client():
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, **quiet) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.uniform(-1, 1, (20_000, 3)), columns=["a", "b", "c"])
    score = 2 * table.a - table.b + table.c**3 + rng.logistic(size=len(table))
    return table.assign(y=np.where(score > 0, "yes", "no")).sort_values("y", ignore_index=True)


def assert_as_in_memory(fitted, table):
    alone = clone(fitted).fit(table.drop(columns="y"), table.y)
    assert fitted.report_.objective == pytest.approx(alone.report_.objective, rel=2 * fitted.tol)
    assert (fitted.report_.status, fitted.report_.projections) == ("converged", 1)
    assert fitted.report_.violation <= 1e-9 and fitted.classes_.tolist() == ["no", "yes"]


def kill_a_worker_in_round(number, client, monkeypatch):
    ask, rounds = oneproj.dask._Rows.ask, []

    def ask_and_kill(self, request):
        rounds.append(len(request))
        if len(rounds) == number:
            (victim,) = client.run(os.getpid, workers=self.homes[0][:1]).values()
            os.kill(victim, signal.SIGKILL)
        return ask(self, request)

    monkeypatch.setattr(oneproj.dask._Rows, "ask", ask_and_kill)
    return rounds


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_cluster_gives_the_model_of_one_process_and_so_does_one_that_loses_a_worker(
    client, table, estimator, monkeypatch
):
    client.wait_for_workers(2, timeout=120)
    parts = dd.from_pandas(table, npartitions=6)
    unbroken = oneproj.dask.fit(clone(estimator), parts, "y", client=client)
    assert_as_in_memory(unbroken, table)

    rounds = kill_a_worker_in_round(4, client, monkeypatch)
    broken = oneproj.dask.fit(clone(estimator), parts, "y", client=client)
    assert len(rounds) > 4 and broken.report_.projections == 1
    assert np.array_equal(broken.decision_function(table), unbroken.decision_function(table))


def test_a_cluster_estimates_theta(client, table, rng):
    counts = table.assign(y=rng.negative_binomial(2, 2 / (2 + np.exp(table.a))))
    model = ConstrainedRegressor(loss="negative-binomial", require="a <= 0.8")
    alone = clone(model).fit(counts.drop(columns="y"), counts.y)
    oneproj.dask.fit(model, dd.from_pandas(counts, npartitions=3), "y", client=client)
    assert model.theta_ == pytest.approx(alone.theta_, rel=1e-4) and model.report_.status == "converged"


def test_a_metric_on_a_cluster_is_as_good_as_in_one_process_and_survives_a_lost_worker(
    client, rng, monkeypatch
):
    def rows(count):
        y = np.sort(rng.integers(0, 4, count))
        return rng.normal(size=(count, 12)) * np.repeat([1, 5], [4, 8]) + 3 * np.eye(4, 12)[y], y

    def accuracy(metric):
        return KNeighborsClassifier(3).fit(metric.transform(X), y).score(metric.transform(test), answers)

    client.wait_for_workers(2, timeout=120)
    (X, y), (test, answers) = rows(12_000), rows(10_000)
    parts = da.from_array(X, chunks=(2000, 12)), da.from_array(y, chunks=2000)
    unbroken = oneproj.dask.fit(MetricLearner(random_state=0), *parts, client=client)
    assert (unbroken.report_.status, unbroken.report_.projections) == ("converged", 1)
    assert accuracy(unbroken) >= accuracy(MetricLearner(random_state=0).fit(X, y)) - 0.005

    rounds = kill_a_worker_in_round(2, client, monkeypatch)
    broken = oneproj.dask.fit(MetricLearner(random_state=0), *parts, client=client)
    assert (len(rounds), broken.report_.projections) == (2, 1)
    assert np.array_equal(broken.components_, unbroken.components_)


def test_only_the_sample_of_a_metrics_rows_leaves_the_workers(client, rng, monkeypatch):
    X, y = rng.normal(size=(12_000, 4)), np.arange(12_000) % 2
    ask, answers, merge = oneproj.dask._Rows.gather, [], oneproj.dask._merge

    def record(self, each, *others, **shared):
        found = ask(self, each, *others, **shared)
        answers.extend(found if merge in others else [])
        return found

    monkeypatch.setattr(oneproj.dask._Rows, "gather", record)
    parts = da.from_array(X + 4 * y[:, None], chunks=(2000, 4)), da.from_array(y, chunks=2000)
    oneproj.dask.fit(MetricLearner(), *parts, client=client)
    sent = b"".join(answers)
    assert 250 < sum(value.tobytes()[::-1] in sent for value in (X[:, 0] + 4 * y)[::12]) < 450


def test_partitions_stay_on_their_workers(client, rng):
    client.wait_for_workers(2, timeout=120)
    X = da.random.default_rng(0).normal(size=(200_000, 20), chunks=(10_000, 20))
    X, y, weights = client.persist([X, X[:, 0] - X[:, 1] + X[:, 2] ** 2, abs(X[:, 3])])
    with client.as_current():
        distributed.wait([X, y, weights])

    def received():
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    before = received()
    fitted = oneproj.dask.fit(
        ConstrainedRegressor(require="x0 <= 0.5"), X, y, client=client, sample_weight=weights
    )
    assert 0 < received() - before < X.nbytes / X.npartitions
    alone = clone(fitted).fit(*client.compute([X, y, weights], sync=True))
    np.testing.assert_allclose(fitted.coef_, alone.coef_, atol=1e-8)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (ConstrainedClassifier(l2=1e-3, require="a <= 0.5"), "grade"),
        (ConstrainedRegressor(loss="quantile", quantile=[0.4, 0.6]), "c"),
    ],
    ids=["classes", "quantiles"],
)
def test_several_scores_fit_as_in_memory(client, table, estimator, target):
    rows = (
        table[::20].assign(grade=table.y.mask(table.c > 0.5, "maybe")).sort_values(target)[["a", "b", target]]
    )
    fitted = oneproj.dask.fit(
        clone(estimator), dd.from_pandas(rows, npartitions=2, sort=False), target, client=client
    )
    alone = clone(estimator).fit(rows[["a", "b"]], rows[target])
    assert (fitted.report_.status, fitted.score_names_) == ("converged", alone.score_names_)
    assert fitted.report_.objective == pytest.approx(alone.report_.objective, rel=2 * fitted.tol)


def test_faults_in_a_partition_reach_the_caller(client, table):
    parts = dd.from_pandas(table.assign(y=table.y.mask(table.index > 19_000, "maybe")), npartitions=4)
    with pytest.raises(ValueError, match="third label"):
        oneproj.dask.fit(ConstrainedClassifier(loss="hinge"), parts, "y", client=client)
    with pytest.raises(ValueError, match="partition 1 .*row 2 "):
        gappy = dd.from_pandas(pd.DataFrame({"a": [1.0] * 7 + [np.nan] * 3, "y": 1.0}), npartitions=2)
        oneproj.dask.fit(ConstrainedRegressor(), gappy, "y", client=client)
    with pytest.raises(ValueError, match="4 partitions, but y has 2"):
        oneproj.dask.fit(
            ConstrainedRegressor(), parts[["a"]], parts.b.repartition(npartitions=2), client=client
        )
    with pytest.raises(TypeError, match="call fit"):
        oneproj.dask.fit(ConstrainedRegressor(), table[["a"]], table.b, client=client)


def test_without_a_client_a_local_cluster_serves_one_call():
    X = da.arange(40.0, chunks=25).reshape(-1, 1)
    assert oneproj.dask.fit(ConstrainedRegressor(require="x0 <= 1"), X, 2 * X[:, 0]).coef_ == pytest.approx(
        [1]
    )


def test_the_penalty_on_separable_classes_ignores_the_units(client, table):
    X, y = table[["a", "b", "c"]].to_numpy()[::20], table.a.to_numpy()[::20] > 0
    rows, model = X * [1e-4, 1e3, 1], ConstrainedClassifier(tol=1e-10)
    with pytest.warns(UserWarning, match="standardised"):
        oneproj.dask.fit(model, da.from_array(rows, (300, 3)), da.from_array(y, 300), client=client)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X / X.std(axis=0), y)
    assert model.predict_proba(rows) == pytest.approx(peer.predict_proba(X / X.std(axis=0)), abs=1e-4)


@pytest.mark.parametrize("kind", [ConstrainedClassifier, MetricLearner])
def test_a_fit_that_is_stopped_before_its_first_round_says_so(client, table, kind):
    with pytest.raises(TimeoutError, match="before any feasible point"):
        oneproj.dask.fit(kind(max_time=0), dd.from_pandas(table, npartitions=2), "y", client=client)


def test_each_partition_may_have_levels_of_its_own(client, table):
    table = table.assign(
        band=np.repeat(["low", None, "mid", "top"], len(table) // 4), y=table.a + table.index / 5000
    )
    model = ConstrainedRegressor(require="band[top] <= band[mid]", tol=1e-10)
    alone = clone(model).fit(table.drop(columns="y"), table.y)
    oneproj.dask.fit(model, dd.from_pandas(table, npartitions=4), "y", client=client)
    assert model.coef_names_[3:] == ["band[low]", "band[mid]", "band[top]", "band[(missing)]"]
    assert model.coef_ == pytest.approx(alone.coef_, abs=1e-4)


def test_a_cluster_keeps_the_class_order_and_leaves_idle_rows_out(client, table):
    rows = table.assign(y=np.where(table.a + table.b > 0.3, "Bad", "Good"), w=1.0).drop(columns="b")
    rows.loc[rows.index[::3], ["y", "w"]] = "unknown", 0.0
    model = ConstrainedClassifier(class_order=["Good", "Bad"])
    alone = clone(model).fit(rows.drop(columns="y"), rows.y, "w")
    oneproj.dask.fit(model, dd.from_pandas(rows, npartitions=3), "y", client=client, sample_weight="w")
    assert model.coef_ == pytest.approx(alone.coef_, abs=1e-2) and model.coef_[0] > 0


def test_bins_and_rules_hold_on_a_cluster(client, table):
    table = table.assign(cap=np.where(table.c > 0, 0.8, np.nan), group=np.where(table.b > 0, "p", "q"))
    model = ShapeClassifier(
        increasing="a", binned="a", balance=True, max_disparity=0.2, require="effect(c, 0.9) <= 0.1"
    )
    roles = {"row_upper": "cap", "parity": "group"}
    oneproj.dask.fit(model, dd.from_pandas(table, npartitions=3), "y", client=client, **roles)
    chances, scores = model.predict_proba(table)[:, 1], pd.Series(model.decision_function(table))
    assert list(model.terms_) == ["a", "b", "c"] and 3 < len(model.terms_["a"].effects) < 15
    assert chances[table.c > 0].max() == pytest.approx(0.8, abs=1e-9)
    assert chances.sum() == pytest.approx((table.y == "yes").sum(), rel=1e-9)
    assert np.ptp(scores.groupby(table.group).mean()) == pytest.approx(0.2, abs=1e-9)
