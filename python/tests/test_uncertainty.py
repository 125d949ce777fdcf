"""Standard errors, bands, intervals and tests, against statsmodels and against the truth."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor, ShapeClassifier, ShapeRegressor

LOG = sm.families.links.Log()
FAMILIES = {
    "squared": (sm.families.Gaussian(), lambda rng, z: z + rng.normal(size=len(z))),
    "logistic": (sm.families.Binomial(), lambda rng, z: rng.binomial(1, expit(z))),
    "binomial": (sm.families.Binomial(), lambda rng, z: rng.binomial(7, expit(z)) / 7),
    "poisson": (sm.families.Poisson(), lambda rng, z: rng.poisson(np.exp(z))),
    "negative-binomial": (
        sm.families.NegativeBinomial(alpha=0.5),
        lambda rng, z: rng.negative_binomial(2, 2 / (2 + np.exp(z))),
    ),
    "gamma": (sm.families.Gamma(LOG), lambda rng, z: rng.gamma(3, np.exp(z))),
    "tweedie": (sm.families.Tweedie(LOG, 1.5), lambda rng, z: rng.gamma(2 * rng.poisson(np.exp(z)), 1.0)),
}
CURVES = {
    "free": lambda x: np.sin(2 * np.pi * x),
    "rising": lambda x: 1.5 * x + x**2 - 1,
    "half flat": lambda x: 6 * np.maximum(x - 0.5, 0) ** 2 - 0.4,
}


def errors_of(model):
    return np.r_[model.intercept_standard_error_, model.standard_errors_]


@pytest.mark.parametrize("loss", FAMILIES)
def test_a_plain_glm_matches_statsmodels(rng, loss):
    family, draw = FAMILIES[loss]
    X = rng.normal(size=(700, 3)) * [1, 100, 0.01] + [0, 500, 0]
    y, weights = draw(rng, X @ [0.4, 0.002, -20] - 0.7), np.full(700, 7 if loss == "binomial" else 1)
    if loss == "logistic":
        model = ConstrainedClassifier().fit(X, y)
    else:
        model = ConstrainedRegressor(loss=loss, theta=2 if "negative" in loss else None).fit(X, y, weights)
    peer = sm.GLM(y, sm.add_constant(X), family, var_weights=weights).fit(tol=1e-13)
    assert np.r_[model.intercept_, model.coef_] == pytest.approx(peer.params, rel=1e-4)
    assert errors_of(model) == pytest.approx(peer.bse, rel=1e-4)
    assert model.predict_interval(X, 0.9) == pytest.approx(
        peer.get_prediction(sm.add_constant(X)).conf_int(alpha=0.1), abs=2e-3, rel=2e-3
    )
    if loss not in ("binomial", "tweedie"):
        # statsmodels does not count an estimated dispersion.
        assert model.aic_ == pytest.approx(peer.aic + 2 * (loss in ("squared", "gamma")), rel=1e-6)


def test_weighted_least_squares_has_students_intervals(rng):
    X, weights = rng.normal(size=(12, 2)), rng.uniform(0.1, 9, 12)
    y = X[:, 0] + rng.normal(size=12) / np.sqrt(weights)
    model, peer = ConstrainedRegressor().fit(X, y, weights), sm.WLS(y, sm.add_constant(X), weights).fit()
    assert model.predict_interval(X) == pytest.approx(peer.get_prediction().conf_int(), rel=1e-6)
    assert f"p = {peer.pvalues[2]:.2g}" in model.summary()


@pytest.mark.parametrize("loss", ["squared", "poisson", "gamma"])
def test_survey_weights_get_the_errors_of_a_sandwich(rng, loss):
    family, draw = FAMILIES[loss]
    X, weights = rng.normal(size=(20_000, 2)), rng.choice([0.1, 9.1], 20_000, p=[0.9, 0.1])
    design, y = sm.add_constant(X), draw(rng, 0.3 * X[:, 0])
    peer = sm.GLM(y, design, family, var_weights=weights).fit()
    bread = peer.normalized_cov_params
    scores = peer.model.score_obs(peer.params, scale=1)
    sandwich = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    assert np.all(sandwich > 2.5 * peer.bse)
    assert errors_of(ConstrainedRegressor(loss=loss).fit(X, y, weights)) == pytest.approx(sandwich, rel=0.08)


def test_very_unequal_precisions_keep_the_errors_of_a_glm():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, weights = rng.normal(size=(300, 2)), rng.lognormal(0, 1.5, 300)
        y = X[:, 0] + rng.normal(size=300) / np.sqrt(weights)
        peer = sm.WLS(y, sm.add_constant(X), weights).fit()
        assert errors_of(ConstrainedRegressor().fit(X, y, weights)) == pytest.approx(peer.bse, rel=1e-6)


def test_overdispersed_counts_get_quasi_poisson_errors(rng):
    X = rng.normal(size=(500, 2))
    y = 4 * rng.poisson(np.exp(0.3 * X[:, 0]))
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(scale="X2")
    assert errors_of(ConstrainedRegressor(loss="poisson").fit(X, y)) == pytest.approx(peer.bse, rel=1e-4)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_timestamps_lose_no_digits(rng, loss):
    start, length = rng.integers(10**5, size=400), rng.integers(100, size=400)
    y = FAMILIES[loss][1](rng, length / 100)
    raw, plain = 1.7e9 + np.c_[start, start + length], np.c_[start, length]
    one, other = (ConstrainedRegressor(loss=loss).fit(X, y) for X in (raw, plain))
    assert one.standard_errors_[1] == pytest.approx(other.standard_errors_[1], rel=1e-4)
    assert one.predict_interval(raw) == pytest.approx(other.predict_interval(plain), abs=1e-4)


def test_equalities_narrow_errors_and_binding_inequalities_do_not(rng):
    X, y = rng.normal(size=(200, 3)), rng.normal(size=200)
    tied = ConstrainedRegressor(require="x0 = x1").fit(X, y)
    merged = ConstrainedRegressor().fit(np.c_[X[:, 0] + X[:, 1], X[:, 2]], y)
    assert tied.standard_errors_ == pytest.approx(merged.standard_errors_[[0, 0, 1]], rel=1e-6)
    assert tied.aic_ == pytest.approx(merged.aic_)
    free, bound = (
        ConstrainedRegressor(require=rule).fit(X, y - 0.1 * X[:, 0]) for rule in (None, "x0 >= 0.05")
    )
    assert bound.coef_[0] == 0.05
    assert bound.standard_errors_ == pytest.approx(free.standard_errors_, rel=0.05)


def test_weights_that_the_rows_do_not_determine_have_infinite_errors(rng):
    X, y = rng.normal(size=(100, 3)), rng.normal(size=100)
    total = np.c_[X, X[:, 0] + X[:, 1], np.zeros(100)]
    model, plain = ConstrainedRegressor().fit(total, y), ConstrainedRegressor().fit(X, y)
    assert model.standard_errors_ == pytest.approx(
        [np.inf, np.inf, plain.standard_errors_[2], np.inf, np.inf]
    )
    assert model.predict_interval(total) == pytest.approx(plain.predict_interval(X), abs=1e-6)
    assert model.predict_interval([[1, 1, 1, 0, 0]]).tolist() == [[-np.inf, np.inf]]


@pytest.mark.parametrize("model", [ConstrainedRegressor(), ShapeRegressor(smoothness=0)])
def test_a_category_has_the_intervals_of_its_levels_means(policies, model):
    X, y = policies[["region"]], policies.claims
    peer = sm.OLS(y, pd.get_dummies(X, dtype=float)).fit()
    assert model.fit(X, y).predict_interval(X) == pytest.approx(peer.get_prediction().conf_int(), rel=1e-3)
    with pytest.warns(match="unseen"):
        assert np.ptp(model.predict_interval(pd.DataFrame({"region": ["east"]}))) > np.ptp(peer.params)
    if isinstance(model, ShapeRegressor):
        assert model.terms_["region"].p_value == pytest.approx(peer.f_pvalue, rel=0.02)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_intervals_cover_the_truth_and_tests_keep_their_size(loss, curve):
    covered, rejected = [], []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X = rng.random((1000, 2))
        score, options = CURVES[curve](X[:, 0]), {"increasing": None if curve == "free" else 0, "n_jobs": 1}
        if loss == "logistic":
            truth, model = expit(score), ShapeClassifier(**options).fit(X, rng.binomial(1, expit(score)))
        elif loss == "poisson":
            truth = np.exp(score + 0.5)
            model = ShapeRegressor(loss=loss, **options).fit(X, rng.negative_binomial(truth / 1.5, 0.4))
        else:
            truth, model = score, ShapeRegressor(**options).fit(X, score + rng.normal(size=1000))
        lower, upper = model.predict_interval(X[:100]).T
        covered.append(np.mean((lower <= truth[:100]) & (truth[:100] <= upper)))
        rejected.append(model.terms_["x1"].p_value < 0.05)
    print(f"coverage {np.mean(covered):.3f}, size {np.mean(rejected):.3f}")
    assert 0.92 <= np.mean(covered) <= 0.98
    assert np.mean(rejected) <= 0.08


@pytest.mark.parametrize("noise", [0, 0.01])
def test_intervals_allow_for_the_error_of_straight_pieces(rng, noise):
    X = rng.random((1000, 2))
    truth = np.sin(2 * np.pi * X[:, 0])
    model = ShapeRegressor().fit(X, truth + noise * rng.normal(size=1000))
    (lower, upper), term = model.predict_interval(X).T, model.terms_["x0"]
    assert np.mean((lower <= truth) & (truth <= upper)) >= 0.95
    assert np.mean(upper - lower) <= 3 * np.abs(model.predict(X) - truth).max()
    at_knots = np.sin(2 * np.pi * np.array(term.nodes[0][:-1], float)) - model.intercept_
    assert np.mean((term.lower[:-1] <= at_knots) & (at_knots <= term.upper[:-1])) >= 0.9


def test_rows_that_lie_on_the_knots_have_no_such_error(rng):
    x = rng.integers(12, size=(1000, 1))
    y = np.cos(2 * x[:, 0]) + 0.01 * rng.normal(size=1000)
    peer = sm.OLS(y, np.eye(12)[x[:, 0]]).fit().get_prediction().conf_int()
    assert np.diff(ShapeRegressor().fit(x, y).predict_interval(x)) == pytest.approx(np.diff(peer), rel=0.05)


def test_bands_and_intervals_keep_the_shapes_and_do_not_collapse(rng):
    X = rng.random((800, 3))
    y = -X[:, 0] + np.maximum(0.5 - X[:, 1], 0) + X[:, 2] + 0.3 * rng.normal(size=800)
    model = ShapeRegressor(increasing=0, decreasing=1, interact=[1, 2], bounds=(-0.3, 0.4)).fit(X, y)
    for column, sign in [(0, 1), (1, -1)]:
        term = model.terms_[f"x{column}"]
        assert np.all(term.lower <= term.effects) and np.all(term.effects <= term.upper)
        assert np.min(term.upper - term.lower) > 0.02
        assert np.min(sign * np.diff([term.lower[:-1], term.upper[:-1]])) >= -1e-12
        for row in X[:10]:
            grid = np.tile(row, (300, 1))
            grid[:, column] = np.linspace(-0.2, 1.2, 300)
            lower, upper = model.predict_interval(grid).T
            assert np.min(sign * np.diff([lower, upper])) >= -1e-7
            assert np.all((lower <= model.predict(grid)) & (model.predict(grid) <= upper) & (lower < upper))
            assert lower.min() >= -0.3 - 1e-12 and upper.max() <= 0.4 + 1e-12


def test_thousands_of_levels_have_intervals_in_a_small_file(rng, tmp_path):
    effects, codes, x = 0.5 * rng.normal(size=3000), rng.integers(3000, size=30_000), rng.random(30_000)
    X, truth = pd.DataFrame({"x": x, "code": [f"c{code}" for code in codes]}), np.sin(5 * x) + effects[codes]
    model = ShapeRegressor().fit(X, truth + rng.normal(size=30_000))
    lower, upper = model.predict_interval(X).T
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.95, abs=0.015)
    # A level of ten rows keeps 2.5 / 3.5 of its freedom.
    assert model.terms_["code"].freedom == pytest.approx(0.7 * 3000, rel=0.05)
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 400_000


@pytest.mark.parametrize("kind", ["linear", "shape"])
def test_both_front_ends_and_streams_give_the_same_intervals(policies, tmp_path, command_line, kind):
    policies.to_csv(tmp_path / "data.csv", index=False)
    X = policies.drop(columns="claims")
    model = (ConstrainedRegressor if kind == "linear" else ShapeRegressor)(loss="poisson")
    limits = model.fit(X, policies.claims, exposure="years").predict_interval(X, 0.8)
    assert pickle.loads(pickle.dumps(model)).predict_interval(X, 0.8).tolist() == limits.tolist()
    words = f"{kind} data.csv --target claims --loss poisson --exposure years -o model".split()
    for more in ([], ["--chunk-rows", "100"]):
        command_line(*words, *more)
        table = pd.read_csv(io.StringIO(command_line("apply", "model", "data.csv", "--interval", "0.8")))
        assert table[["lower", "upper"]].to_numpy() == pytest.approx(limits, rel=1e-3)
    loaded = oneproj.load(tmp_path / "model")
    assert command_line("show", "model").startswith(loaded.summary())
    assert loaded.aic_ == pytest.approx(model.aic_, abs=0.01)


def test_the_tariff_the_page_and_the_plot_have_the_bands(policies, tmp_path, command_line):
    model = ShapeRegressor(loss="poisson").fit(policies[["age", "region"]], policies.claims)
    model.save(tmp_path / "model")
    command_line("show", "model", "--csv", "tariff.csv", "--html", "page.html")
    tariff = pd.read_csv(tmp_path / "tariff.csv").query("term == 'age'")
    assert tariff.lower.to_numpy() == pytest.approx(model.terms_["age"].lower)
    assert tariff.relativity_upper.to_numpy() == pytest.approx(np.exp(model.terms_["age"].upper))
    page = (tmp_path / "page.html").read_text()
    assert (page.count('class="band"'), page.count('class="whisker"')) == (1, 3)
    assert [len(panel.collections) for panel in model.plot().axes] == [1, 1]


def test_an_interval_is_of_the_second_class_whatever_the_event(rng):
    X = rng.random((400, 1))
    y = np.where(rng.random(400) < X[:, 0], "good", "bad")
    plain, turned = (ShapeClassifier(class_order=order).fit(X, y) for order in (None, ["good", "bad"]))
    assert turned.predict_interval(X) == pytest.approx(plain.predict_interval(X), abs=1e-4)


def test_what_has_no_interval_says_why(rng):
    X, y = rng.normal(size=(50, 300)), np.arange(50) % 2
    with pytest.raises(ValueError, match="hinge loss predicts a label"):
        ShapeClassifier(loss="hinge").fit(X[:, :2], y).predict_interval(X[:, :2])
    with pytest.raises(ValueError, match="between 0 and 1"):
        ShapeRegressor().fit(X[:, :2], y).predict_interval(X[:, :2], 95)
    with pytest.raises(AttributeError, match="over 256"):
        _ = ConstrainedRegressor(l2=1).fit(X, y).standard_errors_
    old = oneproj.load(
        Path(__file__).parents[2] / "crates/oneproj-cli/tests/fixtures/shape-version-1.safetensors"
    )
    assert all(term.lower is None and term.p_value is None for term in old.terms_.values())


@pytest.mark.parametrize("loss", ["squared", "gamma", "poisson"])
def test_a_frequency_table_has_the_standard_errors_of_its_rows(rng, loss):
    rows = pd.DataFrame({"x": rng.integers(4, size=5000)})
    rows["y"] = 1 + 3 * rng.poisson(1 + rows.x / 3)
    table = rows.value_counts().reset_index()
    plain = ConstrainedRegressor(loss=loss).fit(rows[["x"]], rows.y)
    counted = ConstrainedRegressor(loss=loss).fit(table[["x"]], table.y, table["count"])
    assert errors_of(counted) == pytest.approx(errors_of(plain), rel=1e-4)
    assert loss == "gamma" or counted.aic_ == pytest.approx(plain.aic_)
