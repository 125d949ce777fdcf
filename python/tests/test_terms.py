"""Lines, cycles, bins, special codes and base levels."""

import numpy as np
import pandas as pd
import pytest

import oneproj
from oneproj import ShapeClassifier, ShapeRegressor


def rows(count=4000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count).astype(float),
            "hour": rng.uniform(0, 24, count),
            "size": rng.lognormal(0, 1, count),
            "fuel": rng.choice(["diesel", "petrol", "gas"], count),
        }
    )
    truth = 1.0 * (X.age >= 30) + 0.5 * (X.age >= 60) + np.cos(X.hour * np.pi / 12) + 0.3 * X["size"]
    return X, (truth + 0.4 * (X.fuel == "gas") + rng.normal(0, 0.5, count)).to_numpy()


def along(model, X, **column):
    [(name, values)] = column.items()
    return model.predict(X.iloc[[0] * len(values)].assign(**{name: values}))


def test_lines_without_a_penalty_are_least_squares():
    X, y = rows()
    X = X[["age", "size"]]
    model = ShapeRegressor(linear=["age", "size"], smoothness=0, tol=1e-12).fit(X, y)
    weights = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]
    far = pd.DataFrame({"age": [-50.0, 40, 500], "size": [1e3, 1, -7]})
    np.testing.assert_allclose(model.predict(far), np.c_[far, np.ones(3)] @ weights, rtol=1e-7)
    chosen = ShapeRegressor(linear=["age", "size"]).fit(X, y)
    np.testing.assert_allclose(chosen.predict(far), model.predict(far), rtol=0.01)


@pytest.mark.parametrize("interact", [None, ["hour", "fuel"], ["age", "hour"]])
def test_a_cycle_meets_itself(interact):
    X, y = rows()
    model = ShapeRegressor(cyclic={"hour": (0, 24)}, interact=interact, increasing="hour[14:]").fit(X, y)
    hours = np.linspace(0, 24, 481)
    curve = along(model, X, hour=hours)
    np.testing.assert_allclose(along(model, X, hour=hours - 48), curve, atol=1e-12)
    assert curve[0] == curve[-1] and np.diff(curve[hours >= 14]).min() >= -1e-12
    assert np.abs(curve - curve[:-1].mean() - np.cos(hours * np.pi / 12)).max() < 0.15
    turned = ShapeRegressor(**model.get_params()).fit(X.assign(hour=X.hour + 24 * (X.age % 2)), y)
    np.testing.assert_allclose(along(turned, X, hour=hours), curve, atol=1e-6)


def test_bins_find_the_steps_and_no_others():
    X, y = rows(20_000)
    X["noise"] = np.random.default_rng(1).normal(size=len(X))
    model = ShapeRegressor(binned=["age", "size", "noise"], increasing="size").fit(X, y)
    assert model.terms_["age"].nodes == [[(None, 30), (30, 60), (60, None), None]]
    assert model.terms_["noise"].nodes == [[(None, None), None]]
    steps = np.diff(model.terms_["size"].effects[:-1])
    assert 5 <= len(steps) <= 15 and steps.min() > 0
    np.testing.assert_allclose(
        np.diff(along(model, X, age=[-9, 29.99, 30, 59, 60])), [0, 1, 0, 0.5], atol=0.03
    )
    assert len(ShapeRegressor(binned="size", knots={"size": 3}).fit(X, y).terms_["size"].effects) == 4


def test_given_edges_without_a_penalty_give_the_means():
    X, y = rows()
    model = ShapeRegressor(binned="age", breaks={"age": [25, 50.5]}, smoothness=0).fit(X[["age"]], y)
    means = pd.Series(y).groupby(np.digitize(X.age, [25, 50.5])).transform("mean")
    np.testing.assert_allclose(model.predict(X[["age"]]), means, atol=1e-8)


def test_a_binned_column_that_only_interacts_keeps_some_bins():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 2))
    y = np.sign(X[:, 0]) * np.sign(X[:, 1])
    assert ShapeRegressor(binned=[0, 1], interact=[0, 1]).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize(
    "term", [{"increasing": "age"}, {"linear": "age"}, {"binned": "age", "increasing": "age"}]
)
def test_a_far_off_code_leaves_the_curve_alone(term):
    X, y = rows()
    is_unknown = np.arange(len(X)) % 10 == 0
    coded, y = X.assign(age=X.age.mask(is_unknown, -9999)), y + 5 * is_unknown
    with pytest.warns(UserWarning, match='"age" is -9999 in many rows.*special code'):
        model = ShapeRegressor(**term).fit(coded, y)
    missing = ShapeRegressor(**term).fit(X.assign(age=X.age.mask(is_unknown)), y)
    np.testing.assert_allclose(
        along(model, X, age=[-9999, 20, 45, 70]), along(missing, X, age=[np.nan, 20, 45, 70]), atol=1e-6
    )
    assert model.terms_["age"].nodes[0][-2:] == [-9999, None]
    assert -9999 not in ShapeRegressor(**term, special={"age": []}).fit(coded, y).terms_["age"].nodes[0][-2:]


def test_given_codes_may_lie_among_the_numbers():
    X, y = rows()
    model = ShapeRegressor(increasing="age", special={"age": [40]}, interact=["age", "fuel"])
    curve = along(model.fit(X, y - 3 * (X.age == 40)), X, age=[39, 40, 40.5, 41])
    assert curve[0] <= curve[2] <= curve[3] and curve[1] < curve[0] - 2
    with pytest.warns(UserWarning, match='no training row has "age" at -8'):
        ShapeRegressor(special={"age": -8}).fit(X, y)


def test_a_base_moves_the_effects_and_no_prediction(tmp_path):
    X, y = rows()
    plain = ShapeRegressor(increasing="age", interact=["age", "fuel"]).fit(X, y)
    based = ShapeRegressor(**plain.get_params() | {"base": {"fuel": "petrol", "age": 18}}).fit(X, y)
    based.save(tmp_path / "model")
    based = oneproj.load(tmp_path / "model")
    new = X[:50].assign(fuel=["electric", "gas"] * 25)
    with pytest.warns(UserWarning, match="unseen"):
        np.testing.assert_allclose(based.predict(new), plain.predict(new), atol=1e-12)
    with pytest.warns(UserWarning, match="unseen"):
        np.testing.assert_allclose(based.predict_interval(new), plain.predict_interval(new), atol=1e-9)
    for name, node in [("fuel", 2), ("age", 0)]:
        term, centred = based.terms_[name], plain.terms_[name].effects
        assert term.effects[node] == term.lower[node] == term.upper[node] == 0
        np.testing.assert_allclose(term.effects, centred - centred[node], atol=1e-12)


def test_the_band_from_a_base_is_that_of_a_contrast():
    import statsmodels.formula.api as smf

    X, y = rows()
    term = ShapeRegressor(base={"fuel": "diesel"}, smoothness=0).fit(X[["fuel"]], y).terms_["fuel"]
    limits = smf.ols("y ~ fuel", X.assign(y=y)).fit().conf_int().to_numpy()[1:]
    np.testing.assert_allclose(np.c_[term.lower, term.upper][1:3], limits, atol=1e-3)


def test_intervals_of_the_new_terms_cover_the_truth():
    covered, terms = [], {"binned": "age", "cyclic": {"hour": (0, 24)}, "linear": "size"}
    for seed in range(30):
        X, y = rows(2000, seed)
        truth = 1.0 * (X.age >= 30) + 0.5 * (X.age >= 60) + np.cos(X.hour * np.pi / 12) + 0.3 * X["size"]
        lower, upper = ShapeRegressor(**terms, breaks={"age": [30, 60]}).fit(X, y).predict_interval(X).T
        covered.append((truth + 0.4 * (X.fuel == "gas")).between(lower, upper).mean())
    assert 0.93 < np.mean(covered) < 0.99


@pytest.mark.filterwarnings("ignore:.*special code")
def test_a_single_pass_keeps_lines_cycles_edges_and_codes():
    X, y = rows(300_000)
    X.loc[(X.index > 200_000) & (X.index % 5 == 0), "size"] = -999
    terms = {"linear": "size", "cyclic": {"hour": (0, 24)}, "binned": "age", "base": {"fuel": "gas"}}
    model = ShapeRegressor(**terms, breaks={"age": [30, 60]})
    for start in range(0, len(X), 50_000):
        model.partial_fit(X[start:][:50_000], y[start:][:50_000])
    whole = ShapeRegressor(**model.get_params()).fit(X, y)
    np.testing.assert_allclose(model.predict(X[-999:]), whole.predict(X[-999:]), atol=0.02)
    with pytest.raises(ValueError, match='choosing the bins of "age" takes several passes'):
        ShapeRegressor(**terms).partial_fit(X, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"linear": "fuel"}, "holds categories, so it has no line"),
        ({"special": {"fuel": [1]}}, "no special codes"),
        ({"linear": "age", "binned": "age"}, "only one of"),
        ({"linear": "age", "breaks": {"age": [3]}}, "no breaks"),
        ({"cyclic": {"hour": (24, 0)}}, "rising"),
        ({"cyclic": {"hour": (0, 24)}, "increasing": "hour"}, "all round a cycle"),
        ({"base": {"fuel": "coal"}}, 'no training row has the level "coal"'),
        ({"base": {"age": "old"}}, "neither"),
    ],
)
def test_terms_that_mean_nothing_are_refused(arguments, message):
    X, y = rows(100)
    with pytest.raises(ValueError, match=message):
        ShapeClassifier(**arguments).fit(X, y > 1)
