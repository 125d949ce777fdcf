"""Each figure of `validate`, beside the same one from statsmodels, scikit-learn, SciPy or pandas."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import statsmodels.api as sm
from pytest import approx
from sklearn import metrics

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor, ShapeClassifier, ShapeRegressor

REACH = scipy.stats.norm.ppf(0.975)
FAMILIES = {
    "squared": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
    "negative-binomial": sm.families.NegativeBinomial(alpha=0.5),
    "binomial": sm.families.Binomial(),
}


def stability(now, then):
    now, then = np.maximum(now, 1e-4), np.maximum(then, 1e-4)
    return np.sum((now - then) * np.log(now / then))


def assert_groups(groups, rows, keys, has_events):
    wanted = rows.assign(rows=1).groupby(keys).sum()
    found = pd.DataFrame(groups).query("rows > 0")
    for name in ["rows", "exposure", "actual", "expected"]:
        assert found[name].to_numpy() == approx(wanted[name].to_numpy()), name
    half, ceiling = REACH * np.sqrt(wanted.variance), wanted.exposure if has_events else None
    assert found.upper.to_numpy() == approx((wanted.expected + half).clip(upper=ceiling).to_numpy())
    assert found.share.to_numpy() == approx((wanted.weight / rows.weight.sum()).to_numpy())
    rate = rows.actual.sum() / rows.exposure.sum()
    assert found.lift.to_numpy() == approx((wanted.actual / wanted.exposure / rate).to_numpy())


def tenths(rank, exposure):
    """Rows of one rank go where their middle falls."""
    tied = pd.Series(exposure).groupby(rank).sum()
    return ((tied.cumsum() - tied / 2) / tied.sum() * 10).astype(int)[rank].to_numpy()


@pytest.mark.parametrize("kind", [ShapeRegressor, ConstrainedRegressor])
@pytest.mark.parametrize("loss", FAMILIES)
def test_the_figures_of_a_regression(policies, rng, kind, loss):
    family, is_share, is_log = FAMILIES[loss], loss == "binomial", loss not in ["squared", "binomial"]
    X, weight = policies.drop(columns="claims"), rng.uniform(0.5, 3, len(policies))
    y = {"gamma": policies.claims + 0.5, "binomial": policies.claims.clip(0, 4) / 4}.get(
        loss, policies.claims
    )
    model = kind(loss=loss, **({"theta": 2} if loss == "negative-binomial" else {}))
    model.fit(X[:300], y[:300], weight[:300], exposure="years" if is_log else None)
    training, training_weight, X, y, weight = X[:300], weight[:300], X[300:], y[300:].to_numpy(), weight[300:]
    found, mean = model.validate(X, y, weight), model.predict(X)

    years = X.years.to_numpy() if is_log else np.ones(300)
    deviance = family.deviance(y, mean, var_weights=weight)
    null = sm.GLM(y, np.ones(300), family, offset=np.log(years), var_weights=weight).fit(tol=1e-12).deviance
    dispersion = np.mean(weight * (y - mean) ** 2 / family.variance(mean))
    assert [found.deviance, found.null_deviance, found.dispersion] == approx(
        [deviance, null, dispersion], 1e-9
    )
    assert found.deviance_explained == approx(1 - deviance / null) == model.score(X, y, weight)
    assert found.balance == approx(weight @ y / (weight @ mean))
    assert found.rmse == approx(metrics.root_mean_squared_error(y, mean, sample_weight=weight))
    assert found.mae == approx(metrics.mean_absolute_error(y, mean, sample_weight=weight))
    residuals = family.resid_dev(y, mean, var_weights=weight)
    levels, quantiles = np.transpose(found.residuals["quantiles"])
    assert quantiles == approx(np.quantile(residuals, levels))
    assert [found.residuals["mean"], found.residuals["deviation"]] == approx(
        [residuals.mean(), residuals.std()]
    )

    rows = pd.DataFrame({"exposure": years, "actual": y, "expected": mean, "weight": 1}).mul(weight, axis=0)
    rows["variance"], rate = dispersion * weight * family.variance(mean), (mean / years).round(12)
    assert_groups([found | {"share": 1, "lift": 1}], rows, np.zeros(300), is_share)
    assert_groups(found.calibration, rows, tenths(rate, rows.exposure), is_share)
    assert found.lift == found.calibration[-1]["lift"]
    # The Gini index is the mean sign of the difference in rate, between a unit of the target and another.
    others = rows.exposure - rows.actual if is_share else rows.exposure
    signs = np.sign(np.subtract.outer(rate, rate))
    assert found.gini == approx(rows.actual @ signs @ others / rows.actual.sum() / others.sum())

    edges = [group["start"] for group in found.columns["age"]["groups"][1:]]
    assert len(edges) > 5
    for name, key in [
        ("region", lambda X: X.region.to_numpy()),
        ("age", lambda X: np.digitize(X.age, edges)),
    ]:
        column = found.columns[name]
        assert_groups(column["groups"], rows, key(X), is_share)
        then = pd.Series(training_weight).groupby(key(training)).sum().to_numpy() / training_weight.sum()
        assert [group["training_share"] for group in column["groups"]] == approx(then)
        assert column["drift"] == approx(stability([group["share"] for group in column["groups"]], then))


@pytest.mark.parametrize("model", [ShapeClassifier(binned=["age", "power"]), ConstrainedClassifier()])
def test_the_figures_of_a_classifier(policies, rng, model):
    X, y = policies[["age", "power", "region"]], np.where(policies.claims > 1, "bad", "good")
    model.set_params(class_order=["good", "bad"]).fit(X[:300], y[:300])
    training = -model.decision_function(X[:300])
    X, y, weight = X[300:], y[300:], rng.uniform(0.5, 3, 300)
    found, is_event, chance = model.validate(X, y, weight), y == "bad", model.predict_proba(X)[:, 0]

    assert found.auc == approx(metrics.roc_auc_score(is_event, chance, sample_weight=weight))
    assert found.gini == approx(2 * found.auc - 1) and found.accuracy == approx(model.score(X, y, weight))
    assert model.validate(X, y).ks == approx(
        scipy.stats.ks_2samp(chance[is_event], chance[~is_event]).statistic
    )
    assert found.deviance == approx(
        2 * metrics.log_loss(is_event, chance, sample_weight=weight, normalize=False)
    )
    assert found.deviance_explained == approx(
        metrics.d2_log_loss_score(is_event, chance, sample_weight=weight)
    )
    rows = pd.DataFrame({"exposure": 1, "actual": is_event, "expected": chance, "weight": 1}).mul(
        weight, axis=0
    )
    rows["variance"] = weight**2 * chance * (1 - chance)
    assert_groups(found.calibration, rows, tenths(chance, weight), has_events=True)

    edges = model._model["history"]["training"]["scores"]["edges"]
    now = np.bincount(np.digitize(-model.decision_function(X), edges), weight) / weight.sum()
    assert len(edges) > 3
    assert found.drift == approx(stability(now, np.bincount(np.digitize(training, edges)) / 300))


def test_losses_that_predict_no_mean(policies):
    X, y = policies[["age", "power"]], policies.claims + policies.years
    model = ShapeRegressor(loss="quantile", quantile=0.8).fit(X[:300], y[:300])
    found, quantiles = model.validate(X[300:], y[300:]), model.predict(X[300:])
    assert [found.actual, found.expected] == approx([(y[300:] <= quantiles).sum(), 240])
    assert found.upper == approx(240 + REACH * np.sqrt(300 * 0.8 * 0.2)) and found.gini is None
    assert found.deviance_explained == approx(metrics.d2_pinball_score(y[300:], quantiles, alpha=0.8), 1e-4)

    model = ConstrainedClassifier(loss="hinge", l2=0.01).fit(X, y > 3)
    found = model.validate(X, y > 3)
    assert found.auc == approx(metrics.roc_auc_score(y > 3, model.decision_function(X)))
    assert found.expected == model.predict(X).sum() and found.lower is None


@pytest.mark.parametrize("role", ["exposure", "offset"])
def test_short_policies_are_not_ranked_as_good_risks(rng, run, role):
    rows = pd.DataFrame({"risk": rng.choice(["a", "b"], 4000), "years": rng.uniform(0.01, 1, 4000)})
    rows["claims"] = rng.poisson(rows.years * np.where(rows.risk == "a", 1, 2))
    rows.assign(years=np.log(rows.years) if role == "offset" else rows.years).to_csv("rows.csv", index=False)
    fit = ["--target", "claims", "--loss", "poisson", f"--{role}", "years", "--test", "rows.csv"]
    run("shape", "rows.csv", *fit, "-o", "model")
    sums = rows.groupby("risk").sum()
    found = pd.DataFrame(json.loads(run("validate", "model", "rows.csv", "--json").stdout)["calibration"])
    assert found[["exposure", "actual"]].to_numpy() == approx(sums.to_numpy())
    stored = oneproj.load("model")._model["history"]["calibration"]
    assert np.transpose(stored)[1] == approx((sums.claims / sums.years).to_numpy())


def test_bands_hold_the_actual_total_of_a_true_model(rng):
    X = pd.DataFrame({"cell": np.arange(40_000) % 50, "years": rng.uniform(0.2, 1, 40_000)})
    model = ConstrainedRegressor(loss="poisson", categorical="cell").fit(X, X.years / 4, exposure="years")
    draws = [model.validate(X, rng.poisson(X.years / 4)) for _ in range(10)]
    groups = pd.DataFrame([group for found in draws for group in found.columns["cell"]["groups"]])
    assert 0.92 < groups.actual.between(groups.lower, groups.upper).mean() < 0.98


@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_drift_is_found_in_the_column_that_moved(policies, run, stream):
    policies.loc[::10, "power"] = np.nan
    policies.to_csv("old.csv", index=False)
    policies.assign(age=policies.age + 15).to_csv("new.csv", index=False)
    run(
        "shape",
        "old.csv",
        "--target",
        "claims",
        "--loss",
        "poisson",
        "--exposure",
        "years",
        *stream,
        "-o",
        "m",
    )
    old, new = (json.loads(run("validate", "m", name, "--json").stdout) for name in ["old.csv", "new.csv"])
    assert max(column["drift"] for column in old["columns"].values()) < (0.02 if stream else 1e-20)
    assert [name for name, column in new["columns"].items() if column["drift"] > 0.1] == ["age"]
    assert old["balance"] == approx(1, abs=1e-3) and old["columns"]["power"]["groups"][-1]["rows"] == 60


@pytest.mark.parametrize("command", ["shape", "linear"])
def test_both_front_ends_give_the_same_reports(policies, run, command):
    rows = policies.rename(columns={"age": "<b>age"}).assign(w=np.arange(600) % 3).replace("west", "<i>&")
    rows.to_csv("old.csv", index=False)
    rows.loc[:8, "region"] = "<script>"
    rows.to_csv("new.csv", index=False)
    run(
        command,
        "old.csv",
        "--target",
        "claims",
        "--loss",
        "poisson",
        "--exposure",
        "years",
        "--weight",
        "w",
        "-o",
        "m",
    )
    model = oneproj.load("m")
    with pytest.warns(UserWarning, match="unseen category"):
        found = model.validate(rows, rows.claims)
    assert found == json.loads(run("validate", "m", "new.csv", "--json").stdout)
    assert found.rows == 400 and found.columns["region"]["groups"][-1]["label"] == "(unseen)"
    assert json.loads(run("validate", "m", "new.csv", "--json", "--no-weight").stdout)["rows"] == 600
    assert run("validate", "m", "new.csv", "--html", "check.html").stdout == repr(found)
    run("show", "m", "--html", "model.html")
    for name, shown in [("check.html", pickle.loads(pickle.dumps(found))), ("model.html", model.to_html())]:
        page = shown._repr_html_()
        assert page == Path(name).read_text() and "&lt;b&gt;age" in page
        assert not re.search("<b>|<i>|<script|NaN|inf\\b", page)
        # In a notebook, no rule may reach beyond the page.
        style = re.sub(r"@media[^{]*\{", "", page.split("<style>")[1].split("</style>")[0])
        assert all(
            ".oneproj" in rule for rules in re.findall(r"([^{}]+)\{", style) for rule in rules.split(",")
        )


def test_awkward_rows(policies):
    X, y = policies[["age", "power"]], policies.claims
    model = ShapeRegressor(loss="poisson").fit(X, y)
    for found in [model.validate(X[:1], [0]), model.validate(X, 0 * y)]:
        assert (found.balance, found.gini, found.deviance_explained) == (0, None, None)
        assert "NaN" not in found.to_html() + repr(found)
    assert ShapeClassifier().fit(X, y > 1).validate(X, y < 0).auc is None
    with pytest.raises(ValueError, match="not negative"):
        model.validate(X, -1 - y)
    with pytest.raises(ValueError, match="3 values for 600 rows"):
        model.validate(X, y[:3])


def test_arrays_and_wide_sparse_rows(policies, rng):
    X, y = policies[["age", "power"]], policies.claims
    for model in [ShapeRegressor().fit(X, y), ConstrainedRegressor().fit(X, y)]:
        assert model.validate(X.to_numpy(), y) == model.validate(X[["power", "age"]], y)
    wide = scipy.sparse.random_array((600, 200_000), density=1e-5, rng=rng, format="csr")
    model = ConstrainedRegressor(l2=0.01).fit(wide, y)
    with pytest.warns(UserWarning, match="not broken down"):
        assert model.validate(wide, y).deviance_explained == approx(model.score(wide, y))


def test_the_score_of_a_count_model_is_scikit_learn_s(policies):
    X, y = policies[["age", "power"]], policies.claims
    model = ShapeRegressor(loss="poisson").fit(X, y)
    assert model.score(X, y) == approx(metrics.d2_tweedie_score(y, model.predict(X), power=1))


def test_a_negligible_effect_looks_flat_and_a_skewed_column_keeps_its_scale(rng):
    X = pd.DataFrame({"strong": rng.exponential(size=4000) ** 2, "idle": rng.normal(size=4000)})
    model = ShapeRegressor().fit(X, X.strong + 0.02 * X.idle + rng.normal(0, 0.1, 4000))
    curves = re.findall(r'class="curve" points="([^"]*)"', model.to_html())
    strong, idle = (np.array([point.split(",") for point in curve.split()], float) for curve in curves[:2])
    assert np.ptp(idle[:, 1]) < 0.05 * np.ptp(strong[:, 1])
    assert np.corrcoef(strong[:, 0], model.terms_["strong"].nodes[0][: len(strong)])[0, 1] > 0.99999
