"""More than two classes: the multinomial loss, in linear and shape models."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import oneproj
from oneproj import ConstrainedClassifier, ShapeClassifier

GRADES = ["poor", "fair", "good", "best"]


def draw(rng, rows, cols, classes, density=1.0):
    X = rng.normal(size=(rows, cols)) * (rng.random((rows, cols)) < density)
    scores = X @ rng.normal(size=(cols, classes)) * 2 / np.sqrt(cols * density)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def graded(rng, rows=500):
    X = pd.DataFrame(
        {"a": rng.uniform(-2, 2, rows), "b": rng.normal(size=rows), "town": rng.choice(list("xyz"), rows)}
    )
    latent = X.a + np.sin(3 * X.a) - X.b**2 / 2 + (X.town == "x") + rng.logistic(size=rows) / 2
    return X, np.array(GRADES)[np.digitize(latent, [-1.5, 0, 1])]


def objective(model, X, y, weights=None, l1=0.0, l2=0.0):
    losses = -log_softmax(X @ model.coef_.T + model.intercept_, axis=1)[np.arange(len(y)), y]
    return (
        np.average(losses, weights=weights) + l1 * np.abs(model.coef_).sum() + l2 / 2 * (model.coef_**2).sum()
    )


def assert_optimal(model, value, least):
    report = model.report_
    assert report.status == "converged" and report.gap <= model.tol
    assert report.objective == pytest.approx(value, rel=1e-10)
    assert report.lower_bound <= least * (1 + 1e-9) and value == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize(
    ("shape", "algorithm"),
    [((200, 5, 3), "newton"), ((600, 60, 25), "l-bfgs"), ((400, 2500, 4, 0.01), "l-bfgs")],
    ids=["small", "many classes", "sparse"],
)
def test_free_weights_are_scikit_learns(rng, shape, algorithm):
    X, y = draw(rng, *shape)
    X, weights = X + 3 if len(shape) == 3 else sparse.csr_array(X), rng.integers(0, 4, len(y))
    weights[np.unique(y, return_index=True)[1]] = 1
    model = ConstrainedClassifier(l2=1e-2).fit(X, y, weights)
    peer = LogisticRegression(C=100 / weights.sum(), solver="newton-cg", tol=1e-10).fit(X, y, weights)
    assert model.report_.algorithm.startswith(algorithm)
    assert_optimal(model, *(objective(each, X, y, weights, l2=1e-2) for each in (model, peer)))
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=5e-3)
    np.testing.assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_, atol=1e-10)


@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0.01, 0), (0.005, 0.01)])
@pytest.mark.parametrize("intercept", [True, False])
def test_constraints_hold_for_each_class_at_the_optimum(rng, l1, l2, intercept):
    (X, y), weights = draw(rng, 150, 4, 4), rng.uniform(0, 2, 150)
    limits = {"require": ["x0 <= x1", "x2 + x3 >= 0.1"], "min_weight": -0.5, "max_weight": 0.8}
    model = ConstrainedClassifier(l1=l1, l2=l2, fit_intercept=intercept, **limits).fit(X, y, weights)
    W, b = cp.Variable((4, 4)), cp.Variable((1, 4))
    Z = X @ W + np.ones((150, 1)) @ b * intercept
    loss = weights @ (cp.log_sum_exp(Z, axis=1) - Z[np.arange(150), y]) / weights.sum()
    problem = cp.Problem(
        cp.Minimize(loss + l1 * cp.sum(cp.abs(W)) + l2 / 2 * cp.sum_squares(W)),
        [W[0] <= W[1], W[2] + W[3] >= 0.1, W >= -0.5, W <= 0.8],
    )
    least = problem.solve(
        cp.CLARABEL, canon_backend="SCIPY", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10
    )
    assert_optimal(model, objective(model, X, y, weights, l1, l2), least)
    assert (model.coef_[:, 0] <= model.coef_[:, 1]).all() and model.coef_.min() >= -0.5
    assert model.multipliers_.shape == (4, 6) and model.binding_


@pytest.mark.parametrize("shape", [(300, 40, 30), (300, 3000, 3, 0.01)], ids=["dense", "sparse"])
@pytest.mark.parametrize(("l1", "l2", "least"), [(3e-3, 0, None), (0, 1e-2, 0), (1e-3, 1e-2, 0.01)])
def test_large_fits_meet_the_conditions_of_an_optimum(rng, shape, l1, l2, least):
    X, y = draw(rng, *shape)
    y = np.unique(y, return_inverse=True)[1]
    model = ConstrainedClassifier(l1=l1, l2=l2, min_weight=least).fit(X, y)
    assert model.report_.algorithm.startswith("accelerated") and model.report_.gap <= 1e-6
    W, residuals = model.coef_, (model.predict_proba(X) - np.eye(y.max() + 1)[y]) / len(y)
    moved = W - residuals.T @ X - l2 * W
    proximal = np.clip(np.sign(moved) * np.maximum(np.abs(moved) - l1, 0), least, None)
    assert np.abs(proximal - W).max() < 1e-4 and np.abs(residuals.sum(axis=0)).max() < 1e-4
    assert (W == (least or 0)).mean() > 0.3


@pytest.mark.parametrize("seed", range(6))
def test_under_a_rising_shape_no_class_or_later_one_gets_less_likely(seed):
    rng = np.random.default_rng(seed)
    X, y = graded(rng, rng.choice([40, 400]))
    X.loc[::9, "b"] = np.nan
    more = [
        {},
        {"convex": "a"},
        {"interact": ["a", "b"], "knots": 5},
        {"interact": ["a", "town"]},
        {"linear": "a"},
    ]
    model = ShapeClassifier(increasing="a", class_order=GRADES, **more[seed % 5]).fit(X, y)
    assert model.report_.status == "converged"
    along = np.sort(rng.normal(size=60) * 10.0 ** rng.integers(0, 7, 60))
    places = [(b, town) for b in [-1e6, -1, 0.3, 50, np.nan] for town in ["x", "z", "new", None]]
    probes = pd.DataFrame([(a, *place) for place in places for a in along], columns=X.columns)
    with pytest.warns(UserWarning, match="town"):
        chances = pd.DataFrame(model.predict_proba(probes), columns=model.classes_)
    later = chances[[grade for grade in GRADES if grade in chances]].to_numpy()[:, ::-1].cumsum(axis=1)
    assert np.diff(later.reshape(len(places), len(along), -1), axis=1).min() >= -1e-9


@pytest.mark.parametrize(
    "chances", [[[0.3, 0.6, 0.1], [0.3, 0.1, 0.6]], [[0.45, 0.05, 0.45, 0.05], [0.05, 0.45, 0.05, 0.45]]]
)
def test_ordered_classes_keep_an_effect_that_only_moves_rows_between_neighbours(rng, chances):
    X = pd.DataFrame({"group": rng.choice(["u", "v"], 4000), "a": rng.random(4000)})
    scores = np.log(chances)[(X.group == "v").astype(int)]
    model = ShapeClassifier(increasing="a").fit(X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1))
    found = model.predict_proba(pd.DataFrame({"group": ["u", "v"], "a": 0.5}))
    np.testing.assert_allclose(found, chances, atol=0.04)


@pytest.mark.parametrize("kind", [ConstrainedClassifier, ShapeClassifier])
def test_the_effects_of_free_classes_have_no_common_part(rng, kind):
    X, y = draw(rng, 300, 3, 3)
    np.testing.assert_allclose(kind().fit(X, y).explain(X).sum(axis=2), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (["1.1", "1.10", "1.2"], "read as one"),
        (["01", "1", "a"], "read as one"),
        (["2", "10", "2"], "sort one way"),
    ],
)
def test_text_that_a_model_would_read_as_other_labels_is_refused(rng, labels, words):
    with pytest.raises(ValueError, match=words):
        ConstrainedClassifier().fit(rng.normal(size=(30, 2)), labels * 10)


def test_a_chunk_may_hold_two_of_many_labels_that_read_as_numbers(rng):
    model = ConstrainedClassifier(l2=0.1)
    for labels in [["10", "2"], ["3", "2"]]:
        model.partial_fit(rng.normal(size=(20, 2)), labels * 10)
    assert model.classes_.tolist() == ["10", "2", "3"]


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_a_stray_label_is_named(rng, call):
    X, y = rng.normal(size=(201, 2)), ["yes", "no"] * 100 + ["Yes"]
    with pytest.warns(UserWarning, match='"Yes" is in only 1 of the rows'):
        getattr(ConstrainedClassifier(l2=0.1), call)(X, y).predict(X)


@pytest.mark.parametrize(("classes", "cols", "shapes"), [(3, 2, 1), (7, 8, 8), (7, 8, 0)])
def test_a_shape_model_matches_cvxpy(rng, classes, cols, shapes):
    """Without smoothing or with a ridge on levels, the objective can be written down from the terms."""
    X = rng.integers(0, 4 if cols == 2 else 14, (240, cols))
    y = np.argsort(np.argsort(X[:, :2].sum(axis=1) + 3 * rng.normal(size=240))) * classes // 240
    edges = dict.fromkeys(range(cols), np.arange(X.max()) + 0.5)
    terms = {"binned": list(range(cols)), "breaks": edges} if shapes else {"categorical": list(range(cols))}
    model = ShapeClassifier(increasing=list(range(shapes)), smoothness=0.01, **terms).fit(X, y)
    assert model.report_.algorithm.startswith({0: "l-bfgs", 1: "newton", 8: "accelerated"}[shapes])
    scores, size = classes - (shapes > 0), X.max() + 1
    effects, b = [cp.Variable((size, scores)) for _ in range(cols)], cp.Variable((1, scores))
    Z = sum(each[X[:, at]] for at, each in enumerate(effects)) + np.ones((240, 1)) @ b
    Z = Z @ np.triu(np.ones((scores, classes)), 1) if shapes else Z
    penalty = sum(cp.sum_squares(cp.diff(each) if shapes else each) for each in effects)
    loss = cp.sum(cp.log_sum_exp(Z, axis=1) - Z[np.arange(240), y]) / 240
    problem = cp.Problem(
        cp.Minimize(loss + 0.005 * penalty), [cp.diff(each) >= 0 for each in effects[:shapes]]
    )
    assert_optimal(model, model.report_.objective, problem.solve(cp.CLARABEL, canon_backend="SCIPY"))
    np.testing.assert_allclose(model.predict_proba(X), softmax(Z.value, axis=1), atol=5e-3)


def test_labels_keep_their_type_and_numbers_their_order(rng):
    X, y = graded(rng)
    wanted = ShapeClassifier(increasing="a", class_order=GRADES).fit(X, y)
    assert wanted.classes_.tolist() == sorted(GRADES) and wanted.score_names_[0] == "fair vs poor"
    for labels in ([-3, 2, 9, 10], ["-3", "2", "9", "10"], [0.0, 1.0, 2.0, 3.0]):
        spelt = dict(zip(GRADES, labels, strict=True))
        model = ShapeClassifier(increasing="a").fit(X, [spelt[grade] for grade in y])
        assert model.classes_.tolist() == sorted(labels)
        assert model.predict(X).tolist() == [spelt[grade] for grade in wanted.predict(X)]
        assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    with pytest.raises(ValueError, match="--class-order"):
        ShapeClassifier(increasing="a").fit(X, y)


@pytest.mark.parametrize(
    "estimator",
    [
        ConstrainedClassifier(class_order=GRADES),
        ShapeClassifier(),
        ShapeClassifier(increasing="a", class_order=GRADES),
    ],
    ids=repr,
)
def test_explanations_files_and_validation_agree_with_the_predictions(rng, estimator, tmp_path):
    (X, y), weights = graded(rng), rng.uniform(size=500)
    model = clone(estimator).fit(X, y)
    scores, chances = model.explain(X).sum(axis=1) + model.intercept_, model.predict_proba(X)
    if scores.shape[1] == 3:
        scores = np.c_[np.zeros(500), scores.cumsum(axis=1)][:, np.argsort(GRADES)]
    np.testing.assert_allclose(softmax(scores, axis=1), chances, atol=1e-12)
    model.save(tmp_path / "model")
    for twin in [oneproj.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]:
        assert np.array_equal(twin.predict_proba(X), chances) and twin.class_order == model.class_order
    found, is_own = model.validate(X, y, weights), y[:, None] == model.classes_
    assert found.deviance == pytest.approx(-2 * weights @ np.log(chances[is_own]))
    assert found.null_deviance == pytest.approx(
        -2 * weights @ np.log(is_own @ (weights @ is_own) / weights.sum())
    )
    assert found.accuracy == pytest.approx(model.score(X, y, weights))
    assert [found.scores[label]["expected"] for label in model.classes_] == pytest.approx(weights @ chances)
    assert all("fair" in text for text in [model.summary(), model.to_html(), repr(found), found.to_html()])


@pytest.mark.parametrize(
    "estimator", [ConstrainedClassifier(l2=1e-3), ShapeClassifier(smoothness=0.1)], ids=repr
)
def test_a_lone_row_is_a_class_and_a_weightless_one_is_not(rng, estimator):
    X, y = graded(rng, 200)
    y[:2] = ["lone", "none"]
    model = clone(estimator).fit(X, y, np.arange(200) != 1)
    without = clone(estimator).fit(X.drop(1), np.delete(y, 1))
    assert model.classes_.tolist() == sorted([*GRADES, "lone"]) and model.report_.status == "converged"
    np.testing.assert_allclose(model.predict_proba(X), without.predict_proba(X), atol=1e-3)
    # Free intercepts make each class's chances add up to its rows.
    assert without.predict_proba(X.drop(1))[:, 3].sum() == pytest.approx(1, abs=0.01)


def test_separable_classes_need_a_penalty():
    X, y = np.arange(9.0)[:, None], np.arange(9) // 3
    with pytest.raises(oneproj.UnboundedError):
        ConstrainedClassifier(l2=0).fit(X, y)
    with pytest.warns(UserWarning, match="no penalty"):
        assert ConstrainedClassifier().fit(X, y).score(X, y) == 1
    assert ConstrainedClassifier(l2=0, min_weight=-1, max_weight=1).fit(X, y).report_.status == "converged"
    with pytest.raises(oneproj.InfeasibleError, match="x0 >= 1"):
        ConstrainedClassifier(require=["x0 >= 1", "x0 <= 0"]).fit(X, y)


def test_times_and_their_differences_are_ordinary_columns(rng):
    X, y = draw(rng, 300, 2, 3)
    start = 1.7e9 + 1e7 * X[:, 0]
    raw, plain = (ConstrainedClassifier(l2=0).fit(each, y) for each in [np.c_[start, start + X[:, 1]], X])
    assert raw.report_.status == "converged"
    assert raw.report_.objective == pytest.approx(plain.report_.objective, rel=2e-6)


@pytest.mark.parametrize(
    ("estimator", "arguments", "words"),
    [
        (ConstrainedClassifier(loss="hinge"), {}, "logistic"),
        (ConstrainedClassifier(l1="auto"), {}, "give l1 a value"),
        (ConstrainedClassifier(method="epoch"), {}, "method block"),
        (ConstrainedClassifier(), {"offset": 1.0}, "offset"),
        (ShapeClassifier(bounds=(0.1, 0.9)), {}, "bounds"),
        (ShapeClassifier(balance=True), {}, "balance"),
        (ShapeClassifier(binned="a"), {}, "--breaks"),
        (ShapeClassifier(interactions="auto"), {}, "--interact "),
        (ShapeClassifier(class_order=GRADES[1:]), {}, '"poor" is not in the class order'),
    ],
)
def test_what_needs_one_score_is_refused(rng, estimator, arguments, words):
    with pytest.raises(ValueError, match=words):
        estimator.fit(*graded(rng, 100), **arguments)


def test_chunks_may_bring_the_classes_one_by_one(rng):
    X, y = graded(rng)
    model = ConstrainedClassifier(l2=0.01)
    for grade in GRADES:
        model.partial_fit(X[y == grade], y[y == grade])
    np.testing.assert_allclose(model.predict_proba(X), clone(model).fit(X, y).predict_proba(X), atol=1e-3)
    early = clone(model).partial_fit(X[y != "best"], y[y != "best"], classes=GRADES)
    with pytest.warns(UserWarning, match="all but perfectly"):
        assert early.classes_.tolist() == sorted(GRADES) and early.predict_proba(X)[:, 0].max() < 1e-4


@pytest.mark.parametrize("kind", ["linear --l1 0.002 --max-weight 1", "shape --increasing a --knots 6"])
def test_the_command_line_fits_files_as_it_does_memory(rng, run, command_line, kind):
    X, y = graded(rng)
    X.assign(y=y, w=rng.integers(0, 3, 500)).sort_values("y").to_csv("rows.csv", index=False)
    fit = f"{kind} rows.csv --target y --weight w --loss logistic --class-order {','.join(GRADES)} --test rows.csv --json"
    whole, parts = (
        command_line(*f"{fit} {more}".split()) for more in ["-o model", "-o other --stream --chunk-rows 70"]
    )
    assert parts["status"] == "converged" and parts["objective"] == pytest.approx(
        whole["objective"], rel=1e-5
    )
    figures = command_line("validate", "model", "rows.csv", "--json")
    assert (
        figures["accuracy"] == pytest.approx(whole["test"]["accuracy"]) and list(figures["scores"]) == GRADES
    )
    assert parts["test"]["loss"] == pytest.approx(whole["test"]["loss"], rel=1e-3)
    run("apply", "model", "rows.csv", "--explain", "--reasons", 1, "-o", "out.csv")
    out, rows, model = pd.read_csv("out.csv"), pd.read_csv("rows.csv"), oneproj.load("model")
    assert list(out)[:5] == ["prediction", *(f"probability_{grade}" for grade in GRADES)]
    assert (out.prediction == model.predict(rows)).all()
    np.testing.assert_allclose(
        out[[f"probability_{label}" for label in model.classes_]], model.predict_proba(rows)
    )
    np.testing.assert_allclose(out[f"effect_a_{model.score_names_[1]}"], model.explain(rows)[:, 0, 1])
    run("show", "model", "--csv", "model.csv")
    assert set(pd.read_csv("model.csv").score) == set(model.score_names_)
    assert "no intervals" in run("apply", "model", "rows.csv", "--interval", 0.9, code=2).stderr
    assert "no points" in run("show", "model", "--points", "600,50,20", code=2).stderr
    shares = ["--target", "a", "--features", "b", "--loss", "logistic"]
    assert "look like quantities" in run("linear", "rows.csv", *shares, "-o", "none", code=2).stderr
