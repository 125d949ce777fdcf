"""The smoothness that a shape model chooses, on tables where the plain rules go wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from oneproj import ShapeClassifier, ShapeRegressor


@pytest.mark.parametrize("factors", [1, 2])
def test_counts_as_weights_are_repeated_rows(rng, factors):
    cells = np.indices([5] * factors).reshape(factors, -1).T
    X = pd.DataFrame(np.array(list("vwxyz"))[cells]).add_prefix("c")
    events = rng.binomial(600, expit(0.4 * rng.normal(size=5)[cells].sum(axis=1) - 1))
    both, y, counts = pd.concat([X, X]), np.repeat([1, 0], len(X)), np.r_[events, 600 - events]
    rows = np.repeat(np.arange(len(y)), counts)
    grouped, repeated = (
        ShapeClassifier().fit(both, y, counts),
        ShapeClassifier().fit(both.iloc[rows], y[rows]),
    )
    shares = ShapeRegressor(loss="binomial").fit(X, events / 600, np.full(len(X), 600))
    assert grouped.predict_interval(X) == pytest.approx(repeated.predict_interval(X), abs=0.002)
    assert shares.predict(X) == pytest.approx(repeated.predict_proba(X)[:, 1], abs=0.005)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_unit_of_survey_weights_changes_neither_fit_nor_interval(rng, unit):
    X, weights = rng.random((2000, 2)), rng.integers(1, 6, 2000)
    y = rng.random(2000) < expit(2 * np.cos(4 * X[:, 0]))
    plain, scaled = (ShapeClassifier().fit(X, y, weights * each) for each in (1, unit))
    assert scaled.predict_interval(X) == pytest.approx(plain.predict_interval(X), abs=1e-4)


@pytest.mark.filterwarnings("ignore:the counts vary no more")
@pytest.mark.parametrize("loss", ["poisson", "negative-binomial", "squared", "gamma"])
def test_a_table_of_one_row_a_level_is_met(rng, loss):
    X, y = pd.DataFrame({"group": list("abcdefghi")}), rng.integers(200, 2000, 9)
    assert ShapeRegressor(loss=loss).fit(X, y).predict(X) == pytest.approx(y, rel=0.03)


@pytest.mark.parametrize("rows", [4, 6, 10])
def test_a_few_rows_without_noise_are_met(rows):
    x = np.arange(rows, dtype=float)[:, None]
    assert ShapeRegressor(convex=0).fit(x, x[:, 0] ** 2).predict(x) == pytest.approx(x[:, 0] ** 2, abs=1)
    assert ShapeRegressor(increasing=0).fit(x, 3 * x[:, 0]).predict(x) == pytest.approx(
        3 * x[:, 0], abs=2 / rows
    )
    counts = 10 * 2 ** x[:, 0]
    assert ShapeRegressor(loss="poisson").fit(x, counts).predict(x) == pytest.approx(counts, rel=0.05, abs=4)


@pytest.mark.filterwarnings("ignore:.*identifier")
@pytest.mark.parametrize("levels", [1500, 10**9])
@pytest.mark.parametrize("loss", ["tweedie", "quantile"])
def test_a_category_without_effect_does_no_harm(rng, loss, levels):
    n, x = 3000, rng.random(12_000)
    y = rng.gamma(2 * rng.poisson(np.exp(2 * x) * (0.1 if loss == "tweedie" else 2)), 100.0)
    X = pd.DataFrame({"x": x, "code": [f"c{code}" for code in rng.integers(levels, size=len(x))]})

    def held_out(table):
        model = ShapeRegressor(loss=loss).fit(table[:n], y[:n])
        with pytest.warns(match="unseen") if "code" in table else np.errstate():
            predicted = model.predict(table[n:])
        if loss == "quantile":
            return mean_pinball_loss(y[n:], predicted)
        return mean_tweedie_deviance(y[n:], predicted, power=1.5)

    assert held_out(X) <= 1.005 * held_out(X[["x"]])


def test_a_thin_tail_does_not_run_away(rng):
    age = np.r_[rng.integers(0, 16, 40_000), np.arange(16, 50)].astype(float)
    claims = rng.poisson(0.1 * np.exp(0.6 * (age == 0) - 0.15 * np.clip(age - 11, 0, 4))) * (age < 16)
    model = ShapeRegressor(loss="poisson").fit(age[:, None], claims)
    assert model.predict([[49]]) / model.predict([[15]]) > 0.1


def test_a_trend_and_a_season_do_not_cancel(rng):
    day = np.repeat(np.arange(500), 20)
    X = pd.DataFrame({"day": day, "of_year": day % 365})
    y = (
        np.sin(2 * np.pi * day / 365)
        + day / 500
        + 0.4 * rng.normal(size=500)[day]
        + 0.3 * rng.normal(size=10_000)
    )
    terms = ShapeRegressor().fit(X, y).terms_
    assert np.ptp(terms["day"].effects) + np.ptp(terms["of_year"].effects) < 2 * np.ptp(y)
    assert np.std(terms["day"].effects) < np.std(y)


def test_each_level_has_a_curve_of_its_own(rng):
    x, group = rng.random(3000), rng.integers(2, size=3000)
    truth = np.where(group, np.sin(8 * x), 2 * x**2)
    X = pd.DataFrame({"x": x, "g": np.array(["p", "q"])[group]})
    model = ShapeRegressor(interact=["x", "g"]).fit(X, truth + 0.5 * rng.normal(size=3000))
    assert np.std(model.predict(X) - truth) < 0.045


def test_a_term_without_effect_stays_so_along_its_straight_tail(rng):
    X = rng.random((300, 2))
    noise = rng.normal(size=300)
    basis = np.vander(X[:, 0], 5)
    y = noise - basis @ np.linalg.lstsq(basis, noise)[0]
    model = ShapeRegressor(convex=0).fit(X[:, :1], y + 0.02 * X[:, 0])
    assert np.ptp(model.predict([[0.5], [1e9], [-1e9]])) < 1e-3


def test_a_tail_is_straight_only_where_its_shape_needs_that(rng):
    x = rng.uniform(1, 4, (500, 1))
    model = ShapeRegressor(concave=0).fit(x, np.log(x[:, 0]) + 0.05 * rng.normal(size=500))
    far_left, left, right, far_right = model.predict([[-9], [1], [4], [1e9]])
    assert far_right == right
    assert far_left < left - 5


def test_data_against_a_shape_are_still_smoothed(rng):
    x = rng.random((3000, 1))
    truth = np.where(x[:, 0] < 0.5, 2 * x[:, 0], 1 + 0.8 * np.sin(50 * (x[:, 0] - 0.5)))
    model = ShapeRegressor(increasing=0).fit(x, truth + 0.3 * rng.normal(size=3000))
    free = ShapeRegressor().fit(x, truth + 0.3 * rng.normal(size=3000))
    assert model.terms_["x0"].smoothness > 3 * free.terms_["x0"].smoothness


def test_the_reported_smoothness_gives_the_same_fit(policies):
    X = policies[["age", "power", "region"]]
    model = ShapeRegressor(loss="poisson", decreasing="age", interact=["age", "region"]).fit(
        X, policies.claims
    )
    given = {name: term.smoothness for name, term in model.terms_.items()}
    again = ShapeRegressor(**model.get_params() | {"smoothness": given}).fit(X, policies.claims)
    assert again.predict(X) == pytest.approx(model.predict(X), rel=1e-3)


def test_binding_constraints_take_their_degrees_of_freedom(rng):
    x = rng.integers(8, size=(800, 1))
    y = np.abs(x[:, 0] - 3) + 0.1 * rng.normal(size=800)
    freedom = {
        shape: ShapeRegressor(smoothness=0, **{shape: 0}).fit(x, y).terms_["x0"].freedom
        for shape in ("increasing", "decreasing", "categorical")
    }
    # Isotonic regression has one degree of freedom for each distinct value, and one of those is the intercept's.
    assert freedom == pytest.approx({"increasing": 3, "decreasing": 2, "categorical": 7}, abs=0.01)


def test_a_column_and_its_interaction_share_the_freedom_of_a_two_way_table(rng):
    X = pd.DataFrame({"a": rng.choice(list("pqr"), 600), "b": rng.choice(list("wxyz"), 600)})
    terms = ShapeRegressor(smoothness=0, interact=["a", "b"]).fit(X, rng.normal(size=600)).terms_
    assert [term.freedom for term in terms.values()] == pytest.approx([2, 3, 6], abs=0.01)


@pytest.mark.filterwarnings("ignore:.*identifier", "ignore:with bounds")
def test_terms_of_very_unequal_strength_converge_under_bounds():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(
            {"a": rng.standard_t(2, 300), "b": rng.random(300), "key": [f"k{i}" for i in range(300)]}
        )
        y = 100 * (X.b**2 + rng.standard_t(2, 300))
        model = ShapeRegressor(concave="a", convex="b", bounds=(y.quantile(0.01), y.max())).fit(X, y)
        assert model.report_.status == "converged"


@pytest.mark.parametrize("sides", [(12, 2), (8, 3), (6, 4)])
def test_a_small_table_of_large_counts_keeps_its_effects(sides):
    cells = np.indices(sides).reshape(2, -1).T
    X = pd.DataFrame({"a": [f"a{at}" for at in cells[:, 0]], "b": [f"b{at}" for at in cells[:, 1]]})
    for seed in range(30):
        rng = np.random.default_rng(seed)
        rate = np.exp(
            -2 + rng.normal(size=sides[0])[cells[:, 0]] + 0.3 * rng.normal(size=sides[1])[cells[:, 1]]
        )
        exposure = np.exp(rng.uniform(np.log(2000), np.log(50_000), len(X)))
        model = ShapeRegressor(loss="poisson").fit(X, rng.poisson(rate * exposure), exposure=exposure)
        assert model.predict(X, exposure=1.0) == pytest.approx(rate, rel=0.3)


def test_counts_are_repeated_rows_even_where_the_model_lacks_an_interaction(rng):
    cells = np.indices([6, 6]).reshape(2, -1).T
    X = pd.DataFrame(np.array(list("uvwxyz"))[cells]).add_prefix("c")
    events = rng.binomial(1000, expit(0.5 * rng.normal(size=36)))
    both, y, counts = pd.concat([X, X]), np.repeat([1, 0], 36), np.r_[events, 1000 - events]
    rows = np.repeat(np.arange(72), counts)
    grouped, repeated = (
        ShapeClassifier().fit(both, y, counts),
        ShapeClassifier().fit(both.iloc[rows], y[rows]),
    )
    assert grouped.predict_proba(X) == pytest.approx(repeated.predict_proba(X), abs=0.002)
    assert "counts of 36000 rows" in grouped.summary()


def test_a_thinly_sampled_class_does_not_hide_an_effect(rng):
    group = rng.integers(6, size=2000)
    X, y = pd.DataFrame({"g": np.array(list("abcdef"))[group]}), rng.random(2000) < expit(0.25 * group - 0.6)
    plain, weighted = (ShapeClassifier().fit(X, y, np.where(y, 1, weight)) for weight in (1, 50))
    steps = [np.diff(model.terms_["g"].effects[:6]) for model in (plain, weighted)]
    assert steps[1] == pytest.approx(steps[0], abs=0.05)


def test_whole_survey_weights_on_few_cells_are_no_counts(rng):
    X, y = pd.DataFrame({"g": rng.choice(list("abc"), 900)}), rng.integers(2, size=900)
    weights = rng.integers(500, 3000, 900)
    whole, shares = (ShapeClassifier().fit(X, y, weights / unit) for unit in (1, 1001))
    assert whole.predict_interval(X) == pytest.approx(shares.predict_interval(X), abs=1e-6)


@pytest.mark.parametrize("columns", [50, 200])
@pytest.mark.parametrize("effect", [0, 1])
def test_many_columns_for_the_rows_do_not_interpolate(rng, columns, effect):
    X = rng.uniform(-1.7, 1.7, (1100, columns))
    truth = effect * (X[:, 0] + np.sin(2 * X[:, 1]) + 0.8 * X[:, 2] ** 2 - 0.5 * X[:, 3])
    y = truth[:100] + 0.5 * rng.normal(size=100)
    model = ShapeRegressor().fit(X[:100], y)
    assert np.std(model.predict(X[:100]) - y) > 0.35
    assert np.std(model.predict(X[100:]) - truth[100:]) < (0.35 if effect else 0.2)


def test_labels_of_noise_on_many_columns_stay_near_even(rng):
    X, y = rng.normal(size=(1150, 200)), rng.integers(2, size=150)
    assert np.std(ShapeClassifier().fit(X[:150], y).predict_proba(X[150:])[:, 1]) < 0.1


@pytest.mark.parametrize("quantile", [0.1, [0.1, 0.5, 0.9]])
def test_quantiles_of_nothing_but_zeros_converge(policies, quantile):
    X = policies[["age", "region"]]
    model = ShapeRegressor(loss="quantile", quantile=quantile, increasing="age").fit(X, np.zeros(len(X)))
    assert (model.report_.status, model.report_.gap) == ("converged", 0)
    assert not model.predict(X).any()
