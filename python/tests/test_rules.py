"""The rules of a tariff: that the fit is the best under them, what they cost, and how they are reported."""

import os
import pickle
import re
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit, xlogy
from sklearn.base import clone

import oneproj
from oneproj import InfeasibleError, ShapeClassifier, ShapeRegressor

FEATURES = ["age", "power", "region"]
POISSON = {"loss": "poisson", "increasing": "power", "base": {"region": "north"}, "tol": 1e-10}


def fit(policies, columns=None, **arguments):
    model = ShapeRegressor(**POISSON | arguments)
    return model.fit(policies[FEATURES], policies.claims, exposure=policies.years, **columns or {})


def deviance(model, policies):
    """With the penalty."""
    return 2 * len(policies) * model.report_.objective


@pytest.mark.parametrize("loss", ["squared", "poisson", "gamma", "logistic"])
@pytest.mark.parametrize("side", ["row_lower", "row_upper"])
def test_a_balanced_fit_is_the_best_that_balances(loss, side, rng):
    X = rng.uniform(-1, 1, (200, 3))
    mean = {"squared": np.positive, "logistic": expit}.get(loss, np.exp)
    truth = mean(X @ [1.5, -1, 0.5])
    y = rng.random(200) < truth if loss == "logistic" else truth * rng.gamma(4, 1 / 4, 200)
    limit, sign = (mean(-1.0), 1) if side == "row_lower" else (mean(1.2), -1)
    kind = ShapeClassifier if loss == "logistic" else ShapeRegressor
    model = kind(loss=loss, linear=[0, 1, 2], smoothness=0, balance=True, tol=1e-10).fit(
        X, y, **{side: limit}
    )

    design = np.c_[X, np.ones(200)]
    losses = {
        "squared": lambda z: (z - y) ** 2 / 2,
        "poisson": lambda z: np.exp(z) - y * z,
        "gamma": lambda z: y * np.exp(-z) + z,
        "logistic": lambda z: np.logaddexp(0, z) - y * z,
    }
    rules = [
        {"type": "eq", "fun": lambda w: np.mean(mean(design @ w) - y)},
        {"type": "ineq", "fun": lambda w: sign * (mean(design @ w) - limit)},
    ]
    best = minimize(lambda w: losses[loss](design @ w).mean(), np.zeros(4), constraints=rules, tol=1e-13)
    predictions = model.predict_proba(X)[:, 1] if loss == "logistic" else model.predict(X)
    np.testing.assert_allclose(predictions, mean(design @ best.x), atol=1e-4)
    assert abs(predictions.sum() - y.sum()) <= 1e-9 * np.abs(y).sum()
    assert all(rule.binding for rule in model.rules_)


@pytest.mark.parametrize(
    "rule",
    [
        lambda room, _: {"require": f"effect(region, south) <= {room}"},
        lambda room, _: {"columns": {"row_upper": 1.5 * np.exp(room)}},
        lambda room, rows: {"columns": {"parity": rows.age > 50}, "max_disparity": 0.1 + room},
    ],
)
def test_a_price_is_the_deviance_that_room_would_save(rule, policies):
    tight, loose, free = (fit(policies, smoothness=0.1, **rule(room, policies)) for room in (0, 1e-4, 9))
    saved = deviance(tight, policies) - deviance(loose, policies)
    assert saved == pytest.approx(1e-4 * tight.rules_[0].price, rel=0.01) and saved > 0
    assert f"rate of {0.01 * tight.rules_[0].price:.3g} per 1%" in tight.summary()
    total = tight._model["summary"]["cost_of_rules"]
    assert total == pytest.approx(deviance(tight, policies) - deviance(free, policies), rel=1e-6)
    assert "does not bind, and costs nothing" in free.summary()


def test_relativities_multiply_and_levels_may_be_quoted(policies):
    policies["region"] = policies.region.replace({"west": "west, (far)"})
    require = [
        "relativity(region, south) / Relativity('region', west, (far)) = 0.9",
        "1.1 <= relativity(age, 70) <= 2",
    ]
    model = fit(policies, require=require)
    _, south, west = model.terms_["region"].effects[:3]
    assert np.exp(south - west) == pytest.approx(0.9, abs=1e-12)
    age = model.terms_["age"]
    assert np.exp(np.interp(70, age.nodes[0][:-1], age.effects[:-1])) == pytest.approx(1.1, abs=1e-12)


def test_contradictions_are_named(policies):
    rules = ["effect(power, 2) >= effect(power, 2.01) + 0.1", "effect(age, 30) <= 5"]
    with pytest.raises(InfeasibleError) as caught:
        fit(policies, require=rules)
    assert rules[0] in caught.value.conflict and rules[1] not in caught.value.conflict
    assert any(text.startswith("power increasing") for text in caught.value.conflict)
    for side, limit in [("row_upper", 0.5), ("row_lower", 9)]:
        with pytest.raises(InfeasibleError, match=f"(?s){side} in the training rows.*balance"):
            fit(policies, {side: limit}, balance=True)


@pytest.mark.parametrize("seed", range(4))
def test_caps_that_an_additive_score_cannot_fill_do_not_balance(seed):
    rng, n = np.random.default_rng(seed), 4000
    X = pd.DataFrame({"value": rng.lognormal(0.4, 0.6, n).round(2), "age": rng.choice([*"abcdef"], n)})
    X["body"], years = rng.geometric(0.45, n).astype(str), rng.uniform(0, 1, n)
    model = ShapeRegressor(loss="poisson", balance=True, categorical="body")
    with pytest.raises(InfeasibleError, match="(?s)(?=.*row_upper)(?=.*balance)"):
        model.fit(
            X, rng.poisson(0.16 * years), exposure=years, row_upper=rng.uniform(0.1, 0.4, n) if seed else 0.1
        )


def test_no_row_s_limit_reaches_a_file_or_a_page(policies, rng, tmp_path):
    caps = rng.uniform(1.5, 1.6, len(policies))
    model = fit(policies, {"row_upper": caps})
    model.save(tmp_path / "model")
    text = (tmp_path / "model").read_bytes().decode("latin-1") + model.to_html() + model.summary()
    rows = [int(row) - 1 for row in re.findall(r"in training row (\d+)", text)]
    assert rows and not any(f"{caps[row]:.9f}"[:7] in text for row in rows)


@pytest.mark.filterwarnings("ignore:.*special code")
@pytest.mark.parametrize("binned", [None, "x"])
@pytest.mark.parametrize("shares", [(0.005, 0.05), (0.05, 0.005)])
def test_a_value_that_is_a_code_in_one_year_only_stays_near(shares, binned, rng):
    def rows(share, effect):
        x = np.where(rng.random(6000) < share, -9999.0, rng.integers(0, 60, 6000))
        return pd.DataFrame({"x": x}), rng.poisson(np.exp(np.where(x < 0, effect, x / 60)))

    earlier = ShapeRegressor(loss="poisson", increasing="x", binned=binned).fit(*rows(shares[0], -0.2))
    model = clone(earlier).set_params(near=earlier, max_change=0.3).fit(*rows(shares[1], 2))
    values = pd.DataFrame({"x": [-9999.0, *range(60)]})
    assert np.abs(np.expm1(model.explain(values) - earlier.explain(values))).max() == pytest.approx(0.3)


@pytest.mark.parametrize("reading", [[], ["--chunk-rows", "70"]])
@pytest.mark.parametrize("loss", ["poisson", "negative-binomial"])
def test_the_history_has_the_steps_of_all_rounds_and_none_of_a_pilot(loss, reading, policies, run):
    policies.assign(cap=2).to_csv("rows.csv", index=False)
    flags = "shape rows.csv --target claims --exposure years --binned age --row-upper cap --balance -o model"
    run(*flags.split(), "--loss", loss, *reading)
    model = oneproj.load("model")
    steps = [step["step"] for step in model._model["history"]["steps"]]
    assert steps == sorted(set(steps)) and steps[0] == 1 and 1 < steps[-1] <= model.report_.steps


def test_a_forced_effect_is_not_fought_by_its_smoothness(rng):
    X = pd.DataFrame({"size": rng.uniform(0, 1, 4000), "noise": rng.choice(["a", "b"], 4000)})
    y = rng.normal(X["size"], 0.3)
    limits = {"row_lower": np.where(X.noise == "a", X["size"] + 0.1, np.nan), "row_upper": X["size"] + 0.15}
    limits["row_upper"][X.noise == "b"] -= 0.25
    model = ShapeRegressor().fit(X, y, **limits)
    assert model.report_.objective <= 1.01 * np.mean((model.predict(X) - y) ** 2) / 2


def test_intervals_cover_the_truth_that_a_cap_denies(rng):
    covered = []
    for _ in range(30):
        X = pd.DataFrame({"x": rng.uniform(0, 1, 2000), "use": rng.choice(["private", "work"], 2000)})
        truth = np.exp(X.x + 0.6 * (X.use == "work"))
        model = ShapeRegressor(loss="poisson", increasing="x", base={"use": "private"}, balance=True)
        model.set_params(require="relativity(use, work) <= 1.1").fit(X, rng.poisson(truth), row_upper=3)
        lower, upper = model.predict_interval(X).T
        assert np.all((lower <= model.predict(X)) & (model.predict(X) <= upper))
        covered.append([truth.between(lower, upper).mean(), model.terms_["use"].upper[1] >= 0.6])
    assert np.all(np.mean(covered, axis=0) >= 0.93)


def test_an_earlier_model_lends_its_base_and_survives_copies(policies, tmp_path):
    earlier = fit(policies.assign(claims=policies.claims[::-1].to_numpy()), base={"region": "west"})
    earlier.save(tmp_path / "earlier")
    model = fit(policies, near=earlier, max_change=0.05, base=None)
    ratios = np.exp(model.terms_["region"].effects - earlier.terms_["region"].effects)[:3]
    assert ratios[1:] == pytest.approx([1.05, 1], abs=1e-12)
    model.save(tmp_path / "model")
    copies = [clone(model), pickle.loads(pickle.dumps(model)), clone(oneproj.load(tmp_path / "model"))]
    for copy in [*copies, clone(model).set_params(near=tmp_path / "earlier")]:
        copy.fit(policies[FEATURES], policies.claims, exposure=policies.years)
        assert copy.report_.objective == model.report_.objective
    with pytest.warns(UserWarning, match='"region" no longer has an effect of its own at.*south'):
        fit(policies[policies.region != "south"], near=earlier, max_change=0.05)


@pytest.mark.parametrize("reading", [[], ["--chunk-rows", "70"]])
def test_the_command_line_holds_the_same_rules(reading, policies, run):
    policies = policies.assign(floor=0.4, cap=np.where(policies.age < 60, 3, np.nan), sex=policies.power > 3)
    policies.to_csv("rows.csv", index=False)
    policies.drop(columns=["floor", "cap", "sex"]).to_csv("new.csv", index=False)
    terms = {"smoothness": 0.1, "binned": "age", "breaks": {"age": [30, 50]}, "linear": "power"}
    fit(policies, **terms).save("earlier")
    rules = {"near": "earlier", "max_change": 0.4, "balance": True, "max_disparity": 0.6}
    columns = {"row_lower": policies.floor, "row_upper": policies.cap, "parity": policies.sex}
    expected = fit(policies, columns, require="relativity(region, south) <= 1.1", **terms, **rules)
    flags = """shape rows.csv --target claims --exposure years --loss poisson --increasing power --base region=north
        --smoothness 0.1 --binned age --linear power --near earlier --max-change 0.4 --balance --row-lower floor
        --row-upper cap --parity sex --max-disparity 0.6 --tol 1e-10 --test new.csv -o model --require"""
    run(*flags.split(), "relativity(region, south) <= 1.1", *reading)
    model = oneproj.load("model")
    assert list(model.terms_) == FEATURES
    np.testing.assert_allclose(
        model.predict(policies), expected.predict(policies, exposure="years"), rtol=1e-5
    )
    assert "mean scores by sex within 0.6" in run("show", "model").stdout
    assert "takes several passes" in run(*flags.split()[:-1], "--one-pass", code=2).stderr


def test_a_stream_chooses_bins_and_a_single_pass_keeps_requirements(policies, run):
    policies.to_csv("rows.csv", index=False)
    flags = [
        "shape",
        "rows.csv",
        "--target",
        "claims",
        "--exposure",
        "years",
        "--loss",
        "poisson",
        "--increasing",
        "power",
        "-o",
        "model",
    ]
    run(*flags, "--binned", "power", "--chunk-rows", "70")
    assert oneproj.load("model").terms_["power"].nodes == fit(policies, binned="power").terms_["power"].nodes
    pd.concat([policies] * 400).sort_values("region").to_csv("rows.csv", index=False)
    run(*flags, "--one-pass", "--require", "effect(region, west) = 0.25")
    assert oneproj.load("model").terms_["region"].effects[2] == pytest.approx(0.25, abs=1e-12)


def test_a_run_without_time_writes_no_model_that_breaks_a_rule(policies, run):
    policies.assign(cap=1.6).to_csv("rows.csv", index=False)
    flags = (
        "shape rows.csv --target claims --exposure years --loss poisson --row-upper cap --balance -o model"
    )
    assert "time" in run(*flags.split(), "--stream", "--max-time", "1e-9", code=1).stderr
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"require": "age <= 1"}, "is no effect"),
        ({"require": "effect(age) <= 1"}, "takes a column and a level"),
        ({"require": "effect(region, east) <= 1"}, 'no training row has the level "east"'),
        ({"require": "relativity(age, 20) + relativity(age, 30) <= 2"}, "can only be multiplied"),
        ({"require": "relativity(age, 20) >= 0"}, "positive numbers"),
        ({"require": "relativity(age, 20) <= 2", "loss": "squared"}, "log or logit link"),
        ({"max_change": 0.1}, "go together"),
        ({"max_disparity": 0.1}, "go together"),
        ({"columns": {"row_upper": 0}}, "are positive"),
        ({"columns": {"row_upper": [1, 2]}}, "2 values for 600 rows"),
        ({"columns": {"parity": np.arange(600)}, "max_disparity": 1}, "over 64 groups"),
    ],
)
def test_rules_that_mean_nothing_are_refused(arguments, message, policies):
    with pytest.raises(ValueError, match=message):
        fit(policies, **arguments)


def roughness(term, shares):
    """The rows of a term's penalty, as docs/shape.md defines them."""
    unit, root = np.eye(len(shares)), np.sqrt(term.smoothness)
    if term.nodes[0][-1] is Ellipsis:
        return root * unit
    steps, gaps, below = (
        np.diff(unit, axis=0),
        np.diff(term.nodes[0][:-1])[:, None],
        np.cumsum(shares)[:-1, None],
    )
    bends = np.diff(steps / gaps, axis=0) * 2 * gaps[1:] * gaps[:-1] / (gaps[1:] + gaps[:-1])
    thinness = np.maximum(1, 1 / (2 * len(unit) * np.minimum(below, 1 - below)))
    smooth = np.vstack([unit[np.argmax(shares)], np.minimum(1, 0.3 / len(unit) * thinness) * steps, bends])
    tense = np.minimum(1, np.sort(gaps, axis=0)[len(gaps) // 2] / gaps) * steps
    return np.vstack([root * smooth, np.sqrt(term.tension) * tense])


def cvxpy_optimum(model, rows, lower, upper):
    """Balance is not convex, but under the Poisson loss it fixes the sum of the means. What remains of the loss is
    linear, and presses that sum up against the targets', so the convex side of the equation is enough."""
    score, penalty, rules = cp.Variable(), 0, []
    for name, term in model.terms_.items():
        if term.nodes[0][-1] is Ellipsis:
            basis = 1.0 * (rows[name].to_numpy()[:, None] == np.array(term.nodes[0][:-2], dtype=object))
        else:
            knots = term.nodes[0][:-1]
            basis = np.column_stack([np.interp(rows[name], knots, unit) for unit in np.eye(len(knots))])
        effects = cp.Variable(basis.shape[1])
        score += sp.csr_array(basis) @ effects
        penalty += cp.sum_squares(np.sqrt(len(rows) / 2) * roughness(term, basis.mean(axis=0)) @ effects)
        rules += [cp.diff(effects) >= 0] * (name == "bm")
    claims, total = rows.nclaims.to_numpy(), rows.expo.to_numpy() @ cp.exp(score)
    rules += [score >= np.log(lower), score <= np.log(upper), total <= claims.sum()]
    value = cp.Problem(cp.Minimize(penalty - claims @ score), rules).solve(
        "CLARABEL", tol_gap_rel=1e-10, tol_feas=1e-10
    )
    assert total.value == pytest.approx(claims.sum(), rel=1e-7)
    return (value + xlogy(claims, claims / rows.expo).sum()) / len(rows)


@pytest.mark.reference
@pytest.mark.parametrize("stride", [1, 50])
def test_a_motor_tariff_stays_near_an_older_one_and_balances(stride):
    table = pd.read_csv(Path(os.environ["ONEPROJ_SHARED"], "data", "belgian_motor.csv.gz"))
    features = ["coverage", "ageph", "sex", "bm", "power", "agec", "fuel", "use", "fleet", "long", "lat"]
    old, rows = table[table.split == "test"], table[::stride]
    older = ShapeRegressor(loss="poisson", increasing="bm").fit(
        old[features[:7]], old.nclaims, exposure=old.expo
    )
    rates, base = (
        older.predict(rows[features[:7]], exposure=1),
        {"coverage": "TPL", "fuel": "gasoline", "bm": 0},
    )
    model = ShapeRegressor(loss="poisson", increasing="bm", base=base, balance=True)
    model.fit(
        rows[features], rows.nclaims, exposure=rows.expo, row_lower=0.85 * rates, row_upper=1.15 * rates
    )

    predictions = model.predict(rows[features], exposure=1)
    assert model.report_.status == "converged" and all(rule.binding for rule in model.rules_)
    assert np.abs(predictions / rates - 1).max() <= 0.15 + 1e-9
    assert predictions @ rows.expo == pytest.approx(rows.nclaims.sum(), rel=1e-9)
    assert np.diff(model.terms_["bm"].effects[:-1]).min() >= 0
    assert all(
        model.terms_[name].effects[model.terms_[name].nodes[0].index(at)] == 0 for name, at in base.items()
    )
    if stride > 1:
        optimum = cvxpy_optimum(model, rows, 0.85 * rates, 1.15 * rates)
        print(f"gap to cvxpy: {model.report_.objective / optimum - 1:.1e}")
        assert model.report_.objective == pytest.approx(optimum, rel=1e-6)
