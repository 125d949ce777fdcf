"""The likelihoods against statsmodels, and the estimate of theta from every source of rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import nbinom

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor, ShapeRegressor

NEGATIVE_BINOMIAL = {"loss": "negative-binomial"}


def counts(rng, n, theta, level=0.5):
    X, years = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"]), rng.uniform(0.5, 2, n)
    mean = years * np.exp(level + 0.6 * X.a - 0.3 * X.b)
    return X, rng.negative_binomial(theta, theta / (theta + mean)), years


def coefficients(model):
    return np.r_[model.intercept_, model.coef_]


def test_shares_of_trials_fit_as_the_trials_do(rng):
    X, trials = rng.normal(size=(200, 2)), rng.integers(1, 30, 200)
    events = rng.binomial(trials, expit(X @ [1.5, -0.5] - 1))
    model = ConstrainedRegressor(loss="binomial").fit(X, events / trials, trials)
    theirs = sm.GLM(np.c_[events, trials - events], sm.add_constant(X), sm.families.Binomial()).fit()
    assert coefficients(model) == pytest.approx(theirs.params, abs=1e-4)
    assert model.predict(X) == pytest.approx(theirs.fittedvalues, abs=1e-4)
    labels = ConstrainedClassifier().fit(np.r_[X, X], np.repeat([1, 0], 200), np.r_[events, trials - events])
    assert coefficients(model) == pytest.approx(coefficients(labels), abs=1e-4)


def test_a_curve_of_shares_keeps_its_bounds(rng):
    x, trials = np.linspace(-3, 3, 60)[:, None], np.full(60, 500)
    shares = rng.binomial(trials, expit(2 * x[:, 0])) / trials
    model = ShapeRegressor(loss="binomial", increasing=0, bounds=(0, 0.9), smoothness=1e-3)
    fitted = model.fit(x, shares, trials).predict(x)
    assert (
        fitted == pytest.approx(np.minimum(expit(2 * x[:, 0]), 0.9), abs=0.04) and fitted.max() < 0.9 + 1e-9
    )
    with pytest.raises(ValueError, match="a share from 0 to 1"):
        ShapeRegressor(loss="binomial").fit(x, shares * trials, trials)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize(("theta", "level"), [(0.1, 2), (1, 0.5), (3, 1), (200, 7)])
def test_theta_is_the_likeliest(rng, n, theta, level):
    X, y, years = counts(rng, n, theta, level)
    model = ConstrainedRegressor(**NEGATIVE_BINOMIAL).fit(X, y, exposure=years)
    peer = sm.NegativeBinomial(y, sm.add_constant(X.to_numpy()), exposure=years)
    theirs = peer.fit([level, 0.6, -0.3, 1 / theta], method="newton", disp=False).params
    assert coefficients(model) == pytest.approx(theirs[:-1], abs=1e-4)
    assert model.theta_ == pytest.approx(1 / theirs[-1], rel=1e-4)
    assert model.report_.status == "converged" and model.report_.gap <= 1e-6


def test_theta_is_the_likeliest_under_constraints_and_weights(rng):
    (X, y, _), weights = counts(rng, 500, 4), rng.integers(4, size=500)

    def loss(point):
        theta, mean = np.exp(point[3]), np.exp(point[0] + X @ point[1:3])
        return -np.average(nbinom.logpmf(y, theta, theta / (theta + mean)), weights=weights)

    free = (None, None)
    best = minimize(loss, np.zeros(4), bounds=[free, (None, 0.1), free, free], tol=1e-13).x
    model = ConstrainedRegressor(**NEGATIVE_BINOMIAL, require="a <= 0.1").fit(X, y, weights)
    assert np.r_[coefficients(model), np.log(model.theta_)] == pytest.approx(best, abs=1e-4)


def test_a_given_theta_is_kept(rng, tmp_path):
    X, y, _ = counts(rng, 500, 1)
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.NegativeBinomial(alpha=1 / 2.5)).fit()
    given = ConstrainedRegressor(**NEGATIVE_BINOMIAL, theta=2.5)
    for model in (given.partial_fit(X, y), ConstrainedRegressor(**given.get_params()).fit(X, y)):
        assert coefficients(model) == pytest.approx(theirs.params, abs=1e-4) and model.theta_ == 2.5
    for model in (given, ShapeRegressor(**NEGATIVE_BINOMIAL).fit(X, y)):
        model.save(tmp_path / "model")
        loaded = oneproj.load(tmp_path / "model")
        assert (loaded.theta, loaded.theta_) == (model.theta, model.theta_)
    assert not hasattr(ConstrainedRegressor(loss="poisson").fit(X, y), "theta_")


@pytest.mark.parametrize("kind", [ConstrainedRegressor, ShapeRegressor])
def test_counts_without_overdispersion_get_the_poisson_model(rng, kind):
    X = rng.uniform(size=(1000, 1))
    y = rng.binomial(10, 0.2 + 0.5 * X[:, 0])
    with pytest.warns(UserWarning, match="no more than Poisson"):
        model = kind(**NEGATIVE_BINOMIAL).fit(X, y)
    assert model.predict(X) == pytest.approx(kind(loss="poisson").fit(X, y).predict(X), rel=2e-3)
    assert model.theta_ == pytest.approx(1e8) and model.report_.status == "converged"


@pytest.mark.parametrize("command", ["linear", "shape"])
def test_a_stream_estimates_theta_as_memory_does(rng, command, command_line, tmp_path):
    X, y, years = counts(rng, 4000, 2)
    X.assign(y=y, years=years).to_csv(tmp_path / "a.csv", index=False)
    words = f"{command} a.csv --target y --exposure years --loss negative-binomial --json -o".split()
    assert command_line(*words, "memory")["status"] == "converged"
    assert command_line(*words, "stream", "--chunk-rows", "700")["status"] == "converged"
    memory, stream = (oneproj.load(tmp_path / name).theta_ for name in ("memory", "stream"))
    assert stream == pytest.approx(memory, rel=1e-3) and memory == pytest.approx(2, rel=0.15)


def test_one_pass_cannot_estimate_theta(rng):
    with pytest.raises(ValueError, match="give theta"):
        ShapeRegressor(**NEGATIVE_BINOMIAL).partial_fit(*counts(rng, 50, 1)[:2])
