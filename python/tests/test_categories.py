"""Linear models on categories, beside scikit-learn on one-hot columns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, PoissonRegressor

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor

NAMES = ["age", "power", "region[north]", "region[south]", "region[west]"]


@pytest.fixture
def X(policies):
    return policies[["age", "power", "region"]]


@pytest.mark.parametrize(
    "form",
    [lambda X: X, lambda X: X.astype({"region": "category"}), lambda X: pl.DataFrame(X.to_dict("list"))],
)
@pytest.mark.parametrize(
    ("own", "peer"),
    [
        ({}, LinearRegression()),
        ({"loss": "poisson", "l2": 0.1}, PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12)),
    ],
)
def test_the_weights_are_those_of_one_hot_columns(X, policies, form, own, peer):
    model, coded = (
        ConstrainedRegressor(**own, tol=1e-12).fit(form(X), policies.claims),
        pd.get_dummies(X, dtype=float),
    )
    assert model.coef_names_ == NAMES and model.n_features_in_ == 3
    assert model.coef_ == pytest.approx(peer.fit(coded, policies.claims).coef_, abs=1e-5)
    assert model.predict(form(X)) == pytest.approx(peer.predict(coded), abs=1e-4)


def test_a_level_is_constrained_in_words_or_by_a_matrix(X, policies):
    coded = pd.get_dummies(X, dtype=float)
    expected = ConstrainedRegressor(require="region_south <= region_west", tol=1e-12).fit(
        coded, policies.claims
    )
    for given in [
        {"require": "region[south] <= region[west]"},
        {"constraints": [[0, 0, 0, 1, -1]], "upper": 0},
        {"constraints": pd.DataFrame({"region[west]": [-1], "region[south]": [1]}), "upper": 0},
    ]:
        model = ConstrainedRegressor(**given, tol=1e-12).fit(X, policies.claims)
        assert model.coef_[3] == model.coef_[4]
        assert model.multipliers_ == pytest.approx(expected.multipliers_, rel=1e-4)
        assert model.predict(X) == pytest.approx(expected.predict(coded), abs=1e-5)


def test_codes_are_categories_where_they_are_named():
    codes, y = np.array([[10, 0], [9, 0], [np.nan, 0], [9, 0]]), [1, 2, 6, 2]
    for X, key, name in [(codes, 0, "x0"), (pd.DataFrame(codes, columns=["zip", "b"]), "zip", "zip")]:
        model = ConstrainedRegressor(categorical=key, tol=1e-12).fit(X, y)
        assert model.coef_names_[:3] == [f"{name}[9]", f"{name}[10]", f"{name}[(missing)]"]
        assert model.predict(X) == pytest.approx(y, abs=1e-5)
    with pytest.raises(ValueError, match='did you mean "zip"'):
        ConstrainedRegressor(categorical="zipp").fit(X, y)


def test_an_unseen_or_missing_level_gets_the_mean_with_a_warning():
    model = ConstrainedRegressor(tol=1e-12).fit(pd.DataFrame({"g": list("abbb")}), [1, 5, 5, 5])
    for cell, words in [("c", 'such as "c", in 1 row'), (None, "missing")]:
        with pytest.warns(UserWarning, match=words):
            assert model.predict(pd.DataFrame({"g": ["a", cell]})) == pytest.approx([1, 4], abs=1e-5)


def test_a_model_crosses_between_the_front_ends(X, policies, command_line, tmp_path):
    policies.to_csv(tmp_path / "a.csv", index=False)
    model = ConstrainedRegressor(loss="poisson").fit(
        policies.drop(columns="claims"), policies.claims, exposure="years"
    )
    model.save(tmp_path / "python")
    command_line(
        *[
            "linear",
            "a.csv",
            "--target",
            "claims",
            "--exposure",
            "years",
            "--loss",
            "poisson",
            "-o",
            "command",
        ]
    )
    expected, loaded = model.predict(policies), oneproj.load(tmp_path / "command")
    assert np.array(command_line("apply", "python", "a.csv").split()[1:], float) == pytest.approx(expected)
    assert loaded.categorical == ["region"] and loaded.coef_names_ == NAMES
    assert pickle.loads(pickle.dumps(loaded)).predict(policies) == pytest.approx(expected)


def test_a_warm_start_takes_other_levels(X, policies):
    model, rows = ConstrainedRegressor(warm_start=True, tol=1e-12), X.region != "north"
    expected = clone(model).fit(X, policies.claims).coef_
    assert model.fit(X[rows], policies.claims[rows]).fit(X, policies.claims).coef_ == pytest.approx(
        expected, abs=1e-5
    )


def test_separable_levels_fall_back_on_a_penalty_that_ignores_units(X):
    with pytest.warns(UserWarning, match="standardised"):
        one, other = (
            ConstrainedClassifier().fit(X.assign(age=X.age * unit), X.region == "west") for unit in (1, 1e4)
        )
    assert one.coef_[2:] == pytest.approx(other.coef_[2:], abs=1e-2)


@pytest.mark.parametrize("rows", [300, 120_000])
def test_levels_may_come_late_in_a_single_pass(rng, rows):
    """The larger chunks fill a batch each, so that the sums of earlier ones must make room."""
    levels = np.repeat(np.array(["m", "z", None, "a"], dtype=object), rows)
    X = pd.DataFrame(rng.normal(100, 1, size=(4 * rows, 3)), columns=["u", "v", "w"])
    X.insert(1, "g", levels)
    y = X.u - X.w + np.repeat([1, 2, 3, 4], rows) + rng.normal(size=len(X))
    model = ConstrainedRegressor(require="g[a] <= g[z]", tol=1e-10)
    expected = clone(model).fit(X, y)
    for part in range(4):
        chunk = X[part * rows :][:rows]
        model.partial_fit(chunk.assign(g=np.nan) if part == 2 else chunk, y[chunk.index])
        if part == 1:
            with pytest.raises(ValueError, match=r"g\[a\]"):
                model.predict(chunk)
    assert model.coef_names_ == ["u", "g[a]", "g[m]", "g[z]", "g[(missing)]", "v", "w"]
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_constant_target_is_not_blamed_on_constraints(policies):
    model = ConstrainedRegressor().fit(policies[["age", "region"]], np.full(len(policies), 3.7))
    assert model.predict(policies[["age", "region"]]) == pytest.approx(3.7)
