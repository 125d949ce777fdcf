"""The parts of a score, reason codes, points, and columns that are carried through."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from pytest import approx

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor, ShapeClassifier, ShapeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen category")

TERMS = {"interact": ["age", "region"], "binned": "power", "base": {"region": "south", "age": 30}}


@pytest.mark.parametrize("model", [ShapeRegressor(**TERMS), ConstrainedRegressor()])
def test_the_parts_add_up_to_the_score(policies, rng, model):
    X = policies.drop(columns="claims").assign(prior=rng.normal(0, 0.1, 600))
    model.set_params(loss="poisson").fit(X, policies.claims, offset="prior", exposure="years")
    X.loc[:5, "region"], X.loc[6:9, "age"] = "island", 150
    parts = model.explain(X)
    score = model.intercept_ + parts.sum(axis=1) + X.prior + np.log(X.years)
    assert score.to_numpy() == approx(np.log(model.predict(X)), abs=1e-13)
    if hasattr(model, "terms_"):
        age = model.terms_["age"]
        assert parts.shape == (600, 4) and parts[:, 0] == approx(
            np.interp(X.age, age.nodes[0][:-1], age.effects[:-1])
        )
    else:
        assert parts.shape == (600, 3) and parts[:, :2] == approx(
            X[["age", "power"]].to_numpy() * model.coef_[:2]
        )


def test_sparse_rows_are_explained_and_missing_numbers_refused(rng):
    X = scipy.sparse.random_array((50, 4), density=0.5, rng=rng, format="csr")
    model = ConstrainedRegressor().fit(X, rng.normal(size=50))
    assert model.explain(X) == approx(X.toarray() * model.coef_)
    with pytest.raises(ValueError, match='"x1" is missing'):
        model.explain([[1, np.nan, 0, 0]])


@pytest.mark.parametrize("model", [ShapeClassifier(base={"region": "south"}), ConstrainedClassifier()])
def test_reasons_are_the_terms_furthest_above_their_training_means(policies, model):
    X, y = policies[["age", "power", "region"]], np.where(policies.claims > 1, "bad", "good")
    model.set_params(class_order=["good", "bad"]).fit(X, y)
    parts = model.explain(X)
    assert model.intercept_ + parts.sum(axis=1) == approx(-model.decision_function(X), abs=1e-13)
    excess = parts - parts.mean(axis=0)
    order = np.argsort(-excess)[:, :2]
    wanted = np.where(np.take_along_axis(excess, order, 1) > 0, X.columns.to_numpy()[order], "")
    assert (model.explain(X, reasons=2) == wanted).all() and set(wanted.flat) == {"", *X.columns}
    for count in [0, 4]:
        with pytest.raises(ValueError, match="from 1 to the model's 3 terms"):
            model.explain(X, reasons=count)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_apply_explains_and_keeps_columns_as_they_are_spelt(policies, run, form):
    rows = policies.assign(bad=policies.claims > 1, id=2**60 + np.arange(600))
    rows["code"] = np.resize(["007", "1.50", "NA", "a,b", "=1+1", "", "-999"], 600)
    getattr(rows, f"to_{form}")(data := f"rows.{form}", index=False)
    run(
        "shape",
        data,
        "--target",
        "bad",
        "--loss",
        "logistic",
        "--features",
        "age,power,region",
        "--missing",
        -999,
        "-o",
        "m",
    )
    flags = ["--keep", "id,code,age,region", "--explain", "--reasons", 2, "--points", "600,50,20"]
    printed = io.StringIO(run("apply", "m", data, *flags).stdout)
    found, model = pd.read_csv(printed, dtype={"code": str}, keep_default_na=False), oneproj.load("m")

    kept = rows[["id", "code", "age", "region"]].replace("=1+1", "'=1+1")
    pd.testing.assert_frame_equal(found.iloc[:, :4], kept)
    assert found[["effect_age", "effect_power", "effect_region"]].to_numpy() == approx(model.explain(rows))
    assert (found[["reason1", "reason2"]] == model.explain(rows, reasons=2)).all(axis=None)
    assert found.intercept.to_numpy() == approx(model.intercept_)
    odds = (1 - found.probability) / found.probability
    assert found.points.to_numpy() == approx(600 + 20 * np.log2(odds.to_numpy() / 50))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--keep agee", 'no column "agee"'),
        ("--keep age,age", 'two columns named "age"'),
        ("--keep age -o out.npy", "name a .csv file"),
        ("--reasons 1", "fitted in memory"),
        ("--points 600,50,20", "use the logistic"),
    ],
)
def test_apply_refuses_what_it_cannot_give(policies, run, flags, cause):
    policies.to_csv("rows.csv", index=False)
    run("linear", "rows.csv", "--target", "claims", "--stream", "-o", "m")
    done = run("apply", "m", "rows.csv", *flags.split(), code=2)
    assert cause in done.stderr and not done.stdout
