"""Shape models with too many effects for a dense factor."""

import numpy as np
import pandas as pd
import pytest

import oneproj
from oneproj import InfeasibleError, ShapeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*binds almost everywhere", "ignore:with bounds")


def columns(rng, rows, count, common=0.0):
    return pd.DataFrame(rng.random((rows, count)) + common * rng.random((rows, 1))).add_prefix("x")


@pytest.mark.parametrize(
    ("loss", "flags"),
    [
        ("squared", "--increasing x0,x1,x2 --decreasing x3,x4 --convex x5,x6 --concave x0,x7"),
        ("poisson", "--increasing x0,x1 --interact x0,x2 --interact x1,x3 --bounds 1,9"),
        ("poisson", "--decreasing x0 --slope x1>=0.3 --balance --require effect(x2,0.9)-effect(x3,0.8)=0.2"),
    ],
)
def test_the_optimum_is_that_of_a_dense_factor(rng, run, loss, flags):
    """A stream has its Hessian whole, and projects by an active set."""
    X = columns(rng, 2500, 22, common=0.5)
    X.assign(y=rng.poisson(np.exp(np.sin(4 * X.x0) * X.x2 + X.x1))).to_csv("rows.csv", index=False)
    words = f"shape rows.csv --target y --loss {loss} --smoothness 0.05 {flags} -o".split()
    run(*words, "memory")
    run(*words, "stream", "--stream")
    memory, stream = (oneproj.load(name).report_ for name in ("memory", "stream"))
    assert "multipliers" in memory.algorithm and "active-set" not in memory.algorithm
    assert "active-set" in stream.algorithm
    assert memory.status == stream.status == "converged" and memory.violation <= 1e-9
    assert memory.objective == pytest.approx(stream.objective, rel=2e-6)


def test_rules_that_contradict_each_other_are_named(rng):
    X = columns(rng, 2500, 22)
    model = ShapeRegressor(increasing="x0", require="effect(x0, 0.2) - effect(x0, 0.8) >= 0.1")
    with pytest.raises(InfeasibleError, match="x0 increasing"):
        model.fit(X, X.x0 + rng.normal(size=len(X)))


def test_the_last_of_many_columns_fare_as_the_first(rng):
    """Only the first 37 of these curves are in the dense core of the covariance."""
    X = columns(rng, 5000, 72)
    truth = np.sin(5 * X.iloc[:, ::2]).sum(axis=1)
    model = ShapeRegressor().fit(X, truth + rng.normal(size=len(X)))
    terms = np.array(list(model.terms_.values()), dtype=object).reshape(2, 18, 2)
    for figure in (lambda term: term.freedom, lambda term: np.median((term.upper - term.lower)[:-1])):
        first, last = (np.mean([figure(term) for term in half[:, 0]]) for half in terms)
        assert last == pytest.approx(first, rel=0.1)
    idle = terms[:, :, 1].ravel()
    assert np.median([term.freedom for term in idle]) < 0.1
    assert sum(term.p_value < 0.01 for term in idle) <= 2
    assert max(term.p_value for term in terms[:, :, 0].ravel()) < 1e-9
    assert np.std(model.predict(X) - truth) < 0.26


def test_a_fine_map_gets_the_smoothness_that_suits_it(rng):
    X, new = columns(rng, 8000, 2), columns(rng, 2000, 2)
    truth = [np.sin(9 * rows.x0) * np.cos(7 * rows.x1) for rows in (X, new)]
    y, options = truth[0] + rng.normal(size=len(X)), {"interact": ["x0", "x1"], "knots": 50}
    model = ShapeRegressor(**options).fit(X, y)
    chosen = {name: term.smoothness for name, term in model.terms_.items()}
    others = [chosen | {"x0:x1": factor * chosen["x0:x1"]} for factor in (0.1, 10)]
    error, *worse = (
        np.std(each.predict(new) - truth[1])
        for each in [model, *(ShapeRegressor(**options, smoothness=given).fit(X, y) for given in others)]
    )
    assert error < min(worse)


def test_thousands_of_levels_are_shrunk_by_their_variance_and_keep_bounds(rng):
    level, X = np.arange(12_000) % 3000, columns(rng, 12_000, 1)
    X["level"] = [f"v{code}" for code in level]
    y = X.x0 + 0.5 * rng.normal(size=3000)[level] + rng.normal(size=len(X))
    model = ShapeRegressor(bounds=(-0.3, 1.3)).fit(X, y)
    assert model.terms_["level"].smoothness * len(X) == pytest.approx(1 / 0.5**2, rel=0.15)
    assert model.report_.status == "converged" and "hildreth" not in model.report_.algorithm
    predicted = model.predict(pd.concat([X.assign(x0=0.0), X.assign(x0=1.0)]))
    assert [predicted.min(), predicted.max()] == pytest.approx([-0.3, 1.3], abs=1e-9)
