"""Several quantiles in one fit, which never cross."""

import itertools

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import oneproj
from oneproj import ConstrainedRegressor, ShapeRegressor

LEVELS = [0.1, 0.45, 0.5, 0.9]


def draw(rng, rows):
    X = pd.DataFrame(
        {"a": rng.uniform(0, 4, rows), "b": rng.normal(5, 1, rows), "town": rng.choice(list("xyz"), rows)}
    )
    return X, X.a**2 / 2 + np.sin(2 * X.b) + (X.town == "x") + (0.1 + X.a * (X.town != "y")) * rng.normal(
        size=rows
    )


def pinball(residuals, levels=LEVELS):
    return np.maximum(residuals * levels, residuals * np.subtract(levels, 1))


@pytest.mark.parametrize(
    ("l1", "l2", "intercept"), [(0, 0, True), (0.02, 0, True), (0.01, 0.1, True), (0, 0, False)]
)
def test_linear_quantiles_are_the_best_that_keep_their_order_at_every_corner(rng, l1, l2, intercept):
    (X, y), weights = draw(rng, 40), rng.integers(0, 3, 40)
    options = {"l1": l1, "l2": l2, "fit_intercept": intercept, "require": "a <= 2"}
    model = ConstrainedRegressor(loss="quantile", quantile=LEVELS, **options).fit(X, y, weights)
    ends = X[weights > 0].agg(["min", "max"])
    corners = pd.DataFrame(itertools.product(ends.a, ends.b, "xyz"), columns=X.columns)
    design, at_corners = (pd.get_dummies(rows).to_numpy(float) for rows in [X, corners])
    W, b = cp.Variable((5, 4)), cp.Variable((1, 4))

    def predicted(rows):
        return rows @ W + np.ones((len(rows), 1)) @ b * intercept

    def problem(*order):
        residuals = np.outer(y, np.ones(4)) - predicted(design)
        losses = cp.maximum(residuals @ np.diag(LEVELS), residuals @ np.diag(np.subtract(LEVELS, 1)))
        penalty = l1 * cp.sum(cp.abs(W)) + l2 / 2 * cp.sum_squares(W)
        return cp.Problem(
            cp.Minimize(cp.sum(weights @ losses) / weights.sum() + penalty), [W[0] <= 2, *order]
        )

    least = problem(cp.diff(predicted(at_corners), axis=1) >= 0).solve(cp.CLARABEL)
    assert problem().solve(cp.CLARABEL) < least * (1 - 1e-4), "the order must bind"
    value = np.average(pinball(y.to_numpy()[:, None] - model.predict(X)).sum(axis=1), weights=weights)
    value += l1 * np.abs(model.coef_).sum() + l2 / 2 * (model.coef_**2).sum()
    assert model.report_.status == "converged" and model.report_.lower_bound <= least * (1 + 1e-8)
    assert [value, model.report_.objective] == pytest.approx([least] * 2, rel=1e-6)
    assert np.diff(model.predict(corners)).min() >= (0 if intercept else -1e-12)


@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0.01, 0), (0, 0.05)])
def test_deciles_of_many_columns_are_the_best_that_keep_their_order(rng, l1, l2):
    X, levels = rng.normal(size=(120, 75)), np.arange(1, 10) / 10
    y = X[:, 0] + np.exp(X[:, 1] / 2) * rng.normal(size=120)
    model = ConstrainedRegressor(loss="quantile", quantile=levels, l1=l1, l2=l2, require="x0 <= 0.9").fit(
        X, y
    )
    W, b = cp.Variable((75, 9)), cp.Variable((1, 9))
    residuals = np.outer(y, np.ones(9)) - X @ W - np.ones((120, 1)) @ b
    loss = cp.sum(cp.maximum(residuals @ np.diag(levels), residuals @ np.diag(levels - 1))) / 120
    at_ends = [np.diag(ends) @ cp.diff(W, axis=1) for ends in [X.min(axis=0), X.max(axis=0)]]
    order = cp.sum(cp.minimum(*at_ends), axis=0) + cp.diff(b[0]) >= 0
    penalty = l1 * cp.sum(cp.abs(W)) + l2 / 2 * cp.sum_squares(W)
    least = cp.Problem(cp.Minimize(loss + penalty), [order, W[0] <= 0.9]).solve(cp.CLARABEL)

    report = model.report_
    assert (report.status, report.algorithm) == ("converged", "newton/interior-point")
    assert report.objective == pytest.approx(least, rel=1e-6) and np.diff(model.predict(X)).min() >= 0
    assert not l1 or (model.coef_ == 0).sum() >= (np.abs(W.value) < 1e-9).sum() > 0


def test_additive_quantiles_are_the_best_that_keep_their_order_in_every_cell(rng):
    X = rng.integers(0, 4, (80, 2))
    y = X[:, 0] + (1 + X[:, 1]) * rng.normal(size=80)
    bins = {"binned": [0, 1], "breaks": dict.fromkeys([0, 1], (0.5, 1.5, 2.5)), "smoothness": 0.01}
    model = ShapeRegressor(loss="quantile", quantile=LEVELS, increasing=0, **bins).fit(X, y)
    first, second, b = cp.Variable((4, 4)), cp.Variable((4, 4)), cp.Variable((1, 4))

    def predicted(rows):
        return first[rows[:, 0]] + second[rows[:, 1]] + np.ones((len(rows), 1)) @ b

    residuals, cells = np.outer(y, np.ones(4)) - predicted(X), np.array(list(np.ndindex(4, 4)))
    loss = cp.sum(cp.maximum(residuals @ np.diag(LEVELS), residuals @ np.diag(np.subtract(LEVELS, 1)))) / 80
    penalty = 0.005 * (cp.sum_squares(cp.diff(first)) + cp.sum_squares(cp.diff(second)))
    problem = cp.Problem(
        cp.Minimize(loss + penalty), [cp.diff(first) >= 0, cp.diff(predicted(cells), axis=1) >= 0]
    )
    assert model.report_.objective == pytest.approx(problem.solve(cp.CLARABEL), rel=1e-6)


TERMS = [
    {},
    {"convex": "a", "concave": "b"},
    {"linear": "b", "slope": "a >= 0.3"},
    {"interact": [["a", "b"], ["b", "town"]], "knots": 4, "convex": "a"},
    {"bounds": (0, 6), "base": {"town": "y", "a": 1}},
    {"cyclic": {"b": (0, 3.14)}, "special": {"a": [-9]}, "smoothness": 0},
    {"concave": "a", "linear": "b"},
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(14))
def test_additive_quantiles_keep_their_order_and_their_shapes_far_outside_the_data(seed):
    rng = np.random.default_rng(seed)
    X, y = draw(rng, [30, 300][seed // 7])
    X.loc[::7, "b"], X.loc[::11, "town"] = np.nan if seed % 2 else 5.0, None
    model = ShapeRegressor(loss="quantile", quantile=LEVELS, increasing="a", **TERMS[seed % 7]).fit(X, y)
    assert model.report_.status == "converged"
    far = np.sort(np.r_[rng.normal(size=20) * 10.0 ** rng.integers(0, 7, 20), rng.uniform(0, 8, 20)])
    probes = pd.DataFrame(
        itertools.product([*far, np.nan, -9], [*far, np.nan], ["x", "y", "z", "new", None]), columns=X.columns
    )
    found, parts = model.predict(probes), model.explain(probes)
    assert np.diff(found).min() >= 0
    # Within the knots the order is that of the terms themselves, and no sorting of their sums.
    slight = 1e-9 * (1 + probes[["a", "b"]].abs().sum(axis=1).to_numpy()[:, None])
    is_beyond = ((probes[["a", "b"]] < X[["a", "b"]].min()) | (probes[["a", "b"]] > X[["a", "b"]].max())).any(
        axis=1
    )
    is_sum = (np.abs(parts.sum(axis=1) + model.intercept_ - found) <= slight).all(axis=1)
    assert (is_sum | (is_beyond & (seed % 7 in [2, 3, 6]))).all()
    for name, sign in [("convex", 1), ("concave", -1)]:
        if TERMS[seed % 7].get(name) == "a":
            along = pd.DataFrame(
                itertools.product(np.linspace(-400, 400, 801), [-90, 5, 90], "x"), columns=X.columns
            )
            assert (sign * np.diff(model.predict(along).reshape(801, -1), 2, axis=0)).min() >= -1e-8
    rises = np.diff(found.reshape(42, -1, 4)[:40], axis=0)
    assert (rises >= -slight.reshape(42, -1, 1)[1:40]).all()
    assert "bounds" not in TERMS[seed % 7] or -1e-12 <= found.min() <= found.max() <= 6 + 1e-12


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("power", "term"), [(1, "linear"), (0.9, "concave")])
def test_a_spread_can_grow_along_a_straight_tail(rng, power, term):
    X, levels = rng.uniform(0.1, 3, (12_000, 1)), [0.05, 0.5, 0.95]
    y = X[:, 0] ** power * rng.gamma(2, size=len(X))
    model = ShapeRegressor(loss="quantile", quantile=levels, **{term: 0}).fit(X[:2000], y[:2000])
    is_below = y[2000:, None] <= model.predict(X[2000:])
    for rows in [X[2000:, 0] < 0.6, X[2000:, 0] > 2.5]:
        np.testing.assert_allclose(is_below[rows].mean(axis=0)[[0, 2]], [0.05, 0.95], atol=0.035)


def test_each_level_covers_its_share_of_new_rows(rng):
    (X, y), (new, targets) = draw(rng, 3000), draw(rng, 10_000)
    model = ShapeRegressor(loss="quantile", quantile=LEVELS).fit(X, y)
    residuals, found = targets.to_numpy()[:, None] - model.predict(new), model.validate(new, targets)
    np.testing.assert_allclose((residuals <= 0).mean(axis=0), LEVELS, atol=0.03)
    assert [found.scores[name]["actual"] for name in model.score_names_] == (residuals <= 0).sum(
        axis=0
    ).tolist()
    assert found.deviance == pytest.approx(2 * pinball(residuals).sum())
    null = pinball(targets.to_numpy()[:, None] - np.quantile(targets, LEVELS, method="inverted_cdf")).sum()
    assert model.score(new, targets) == pytest.approx(1 - pinball(residuals).sum() / null)


@pytest.mark.parametrize("kind", [ConstrainedRegressor, ShapeRegressor])
def test_columns_come_in_the_order_of_the_levels(rng, kind, tmp_path):
    X, y = draw(rng, 100)
    rising = kind(loss="quantile", quantile=(0.2, 0.5, 0.8), tol=1e-9).fit(X, y)
    mixed = clone(rising).set_params(quantile=np.array([0.8, 0.2, 0.5])).fit(X, y, offset=1.0)
    np.testing.assert_allclose(mixed.predict(X, offset=1.0), rising.predict(X)[:, [2, 0, 1]], atol=1e-2)
    mixed.save(tmp_path / "model")
    assert oneproj.load(tmp_path / "model").quantile == [0.8, 0.2, 0.5]
    lone, plain = (clone(rising).set_params(quantile=level).fit(X, y).predict(X) for level in ([0.2], 0.2))
    np.testing.assert_allclose(lone, plain[:, None], atol=1e-3)
    for levels, words in [([0.5, 0.5], "twice"), ([0.5, 1], "between 0 and 1"), ([], "list of levels")]:
        with pytest.raises(ValueError, match=words):
            clone(rising).set_params(quantile=levels).fit(X, y)
    with pytest.raises(ValueError, match='loss="quantile"'):
        kind(quantile=LEVELS).fit(X, y)


@pytest.mark.parametrize("constant", [0, 1, 0.3, -1e9])
def test_a_constant_column_changes_nothing(rng, constant):
    (X, y), model = draw(rng, 120), ConstrainedRegressor(loss="quantile", quantile=LEVELS)
    without, report = clone(model).fit(X, y).report_, model.fit(X.assign(c=constant), y).report_
    assert report.status == "converged" and report.objective == pytest.approx(without.objective, rel=2e-6)


@pytest.mark.parametrize("kind", ["linear --max-weight 1.5", "shape --increasing a --knots 6 --smoothness 0"])
def test_the_command_line_fits_files_as_it_does_memory(rng, run, command_line, kind):
    X, y = draw(rng, 60)
    X.assign(y=y).sort_values("a").to_csv("rows.csv", index=False)
    fit = f"{kind} rows.csv --target y --loss quantile --quantile 0.1,0.45,0.5,0.9 --test rows.csv --json"
    ways = ["-o model", "-o other --stream --chunk-rows 25"]
    whole, parts = (command_line(*f"{fit} {way}".split()) for way in ways)
    assert parts["status"] == "converged" and parts["objective"] == pytest.approx(
        whole["objective"], rel=1e-5
    )
    run("apply", "model", "rows.csv", "-o", "out.csv")
    out, rows = pd.read_csv("out.csv"), pd.read_csv("rows.csv")
    assert list(out) == [f"prediction_{level}" for level in LEVELS]
    np.testing.assert_allclose(out, oneproj.load("model").predict(rows))
    assert whole["test"]["loss"] == pytest.approx(
        pinball(rows[["y"]].to_numpy() - out.to_numpy()).mean(axis=0).sum()
    )
    assert "binds for" in run("show", "model").stdout
