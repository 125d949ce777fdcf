"""SQL, workbooks and tariffs give a model's predictions in programs that know nothing of oneproj."""

import io
import re
import sqlite3
import subprocess
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula.translate import Translator

import oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor, ShapeClassifier, ShapeRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KIND, AGE = '=kind\'s "own"', "age\n-- <b>; DROP"
LEVELS = ["=1+1", "O'Neil", 'say "hi"', "van", "Van", "v*", "007", "7", "a  b", "<é&>", "_x0041_"]
POINTS = (600, 50, 20)
ROOT = Path(__file__).parents[2]


def draw(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            AGE: rng.uniform(18, 80, n).round(1),
            "size": rng.uniform(-2, 2, n),
            "power": rng.integers(1, 9, n),
            "hour": rng.uniform(0, 24, n).round(2),
            "debt": np.where(rng.random(n) < 0.2, rng.choice([-9, -8], n), rng.uniform(0, 50, n).round()),
            "since": pd.Timestamp("1999-11-20") + pd.to_timedelta(rng.integers(0, 200 * 86400, n), "s"),
            "wait": pd.to_timedelta(rng.integers(0, 3 * 1440, n), "min"),
            KIND: rng.choice(LEVELS, n),
            "grade": rng.choice(["low", "mid", "high"], n),
            "zone": rng.integers(1, 4, n),
            "fleet": rng.random(n) < 0.4,
            "same": 1.0,
            "years": rng.uniform(0.1, 2, n),
            "prior": rng.normal(0, 0.2, n),
        }
    )
    score = 0.3 * X["size"] ** 2 - 0.01 * X[AGE] + 0.1 * X.power + 0.4 * np.sin(X.hour / 24 * 2 * np.pi)
    score += 0.02 * X.debt + 0.5 * X.fleet + 0.2 * X.zone + X[KIND].map(LEVELS.index) / 9 - 1.5
    score += (X.since - X.since.min()).dt.days / 300 + X.wait.dt.total_seconds() / 4e5
    return X, rng.poisson(np.exp(score + X.prior) * X.years)


def with_gaps(X, columns):
    return X.assign(**{name: X[name].mask(np.arange(len(X)) % 13 == at) for at, name in enumerate(columns)})


TERMS = {
    "linear": "power",
    "cyclic": {"hour": (0, 24)},
    "binned": "debt",
    "breaks": {"debt": [10, 20, 35]},
    "special": {"debt": [-9, -8], AGE: [50]},
    "base": {"grade": "mid", AGE: 40},
    "convex": "size",
    "slope": "size >= -5",
    "order": {"grade": ["low", "mid", "high"]},
    "categorical": "zone",
    "smoothness": 1e-3,
}
LATTICES = {"interact": [[AGE, KIND], ["hour", "debt", "size"], ["since", "power"]], "knots": 4}
PAIR = {"interact": ["size", "grade"], "knots": 4}
GRADES = ["it's ok", '"fair"', "=bad"]
MODELS = {
    "curves": lambda: ShapeRegressor(loss="poisson", **TERMS),
    "lattices": lambda: ShapeRegressor(loss="poisson", **TERMS, **LATTICES),
    "amounts": lambda: ShapeRegressor(smoothness=1e-3, binned="same"),
    "classes": lambda: ShapeClassifier(class_order=["it's ok", "=bad"], **TERMS),
    "linear": lambda: ConstrainedRegressor(loss="poisson", categorical="zone", l2=1e-3),
    "linear classes": lambda: ConstrainedClassifier(class_order=["it's ok", "=bad"], l2=1e-3),
    "quantiles": lambda: ShapeRegressor(loss="quantile", quantile=[0.6, 0.3, 0.5], **TERMS, **PAIR),
    "concave quantiles": lambda: ShapeRegressor(
        loss="quantile", quantile=[0.6, 0.3, 0.5], linear="power", concave="size", knots=4
    ),
    "ordered grades": lambda: ShapeClassifier(class_order=GRADES, **TERMS, **PAIR),
    "linear grades": lambda: ConstrainedClassifier(class_order=GRADES, l2=1e-3),
}


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    """A model, rows that hold all that it never saw, and the columns that an export must give for them."""
    model, (X, counts), new = MODELS[request.param](), draw(800, 0), draw(120, 1)[0]
    has_classes, is_shape = hasattr(model, "class_order"), hasattr(model, "knots")
    roles = {"offset": "prior"} | ({"exposure": "years"} if model.loss == "poisson" else {})
    y = np.where(counts > 1, "=bad", "it's ok") if has_classes else counts
    if has_grades := "grades" in request.param:
        y, roles = np.take(GRADES, counts, mode="clip"), {}
    model.fit(with_gaps(X, [KIND, AGE, "hour", "since"] if is_shape else [KIND]), y, **roles)

    new.loc[20:25, AGE] = [-5, 18, 50, 80, 200, 40]
    new.loc[26:29, "size"] = [-4, -2.5, 2.5, 4]
    new.loc[30:31, "power"] = [-3, 15]
    new.loc[32:37, "hour"] = [0, 24, -0.5, 23.99, 49, -30]
    new.loc[38:43, "debt"] = [10, 20, 35, -7, 9.999, 99]
    new.loc[44:47, "since"] = pd.to_datetime(["1998-01-01", "2000-02-29", "2000-03-01", "2001-12-31"])
    new.loc[48:49, "wait"] = pd.to_timedelta([0, 5], "D")
    new.loc[50:57, KIND] = ["VAN", "v?", "07", "a b", "'; --", " van ", "?", "NA"]
    new.loc[58, ["grade", "zone", "same"]] = ["top", 9, 3.0]
    numbers = [AGE, "size", "hour", "debt", "since", "wait", "power", "same"] if is_shape else []
    new = with_gaps(new, [KIND, "grade", *numbers] + (["zone"] if model.categorical else []))
    wanted = {"prediction": model.predict(new)}
    if model.loss == "quantile":
        wanted = {
            f"prediction_{level}": wanted["prediction"][:, at] for at, level in enumerate(model.quantile)
        }
    elif has_grades:
        chances = dict(zip(model.classes_, model.predict_proba(new).T, strict=True))
        wanted |= {f"probability_{grade}": chances[grade] for grade in GRADES}
    elif has_classes:
        odds = model.predict_proba(new)
        wanted |= {"probability": odds[:, 0], "points": 600 + 20 * np.log2(odds[:, 1] / odds[:, 0] / 50)}
    return model, new, pd.DataFrame(wanted)


def assert_same(found, wanted):
    pd.testing.assert_frame_equal(found[wanted.columns], wanted, check_dtype=False, rtol=1e-9, atol=1e-12)


def in_sqlite(query, rows, table="data"):
    with sqlite3.connect(":memory:") as database:
        rows.to_sql(table, database, index=False)
        return pd.read_sql(query, database)


def in_duckdb(query, rows, table="data"):
    database = duckdb.connect(config={"threads": 1})
    database.register(table, rows)
    return database.sql(query).df()


def as_text(rows):
    """As a file's cells, which is how SQLite imports one."""
    return rows.astype(object).map(lambda cell: "" if pd.isna(cell) else str(cell))


@pytest.mark.parametrize("database", [in_sqlite, in_duckdb])
@pytest.mark.parametrize("form", ["typed", "text"])
def test_the_sql_predicts(case, database, form):
    model, rows, wanted = case
    if form == "text":
        rows = as_text(rows)
    elif database is in_sqlite:
        # SQLite has no type for a duration.
        rows = rows.assign(wait=as_text(rows[["wait"]]).wait)
    found = database(model.to_sql(points=POINTS if "points" in wanted else None), rows)
    assert list(found) == list(wanted)
    assert_same(found, wanted)


@pytest.mark.parametrize("database", [in_sqlite, in_duckdb])
def test_the_sql_keeps_columns_and_marks_of_missing_values(policies, run, database):
    policies.loc[::7, "age"], policies.loc[::9, "region"] = -999, "unknown"
    policies.to_csv("rows.csv", index=False)
    run("shape", "rows.csv", "--target", "claims", "--missing", "-999,unknown", "-o", "model")
    run("show", "model", "--sql", "query.sql", "--table", "o'; my rows", "--keep", "score,age")
    with open("query.sql") as file:
        query = file.read()
    model = oneproj.load("model")
    assert query == model.to_sql("o'; my rows", keep=["score", "age"])
    rows = policies.assign(score=policies.index)
    wanted = rows[["score", "age"]].assign(prediction=model.predict(policies))
    assert_same(database(query, rows, "o'; my rows"), wanted)
    with pytest.raises(Exception, match="power"):
        database(query, rows.drop(columns="power"), "o'; my rows")


@pytest.mark.parametrize("database", [in_sqlite, in_duckdb])
def test_the_sql_of_a_large_model_stays_within_a_database_s_limits(rng, database):
    X = pd.DataFrame(rng.normal(size=(20, 1010))).add_prefix("x")
    wide = ConstrainedRegressor(l2=1).fit(X, X.x0)
    assert database(wide.to_sql(), X).prediction.to_numpy() == pytest.approx(wide.predict(X), rel=1e-9)
    X = pd.DataFrame({"code": [f"c{at % 2500}" for at in range(5000)]})
    long = ConstrainedRegressor(l2=1e-3).fit(X, rng.normal(size=5000))
    assert database(long.to_sql(), X[::50]).prediction.to_numpy() == pytest.approx(long.predict(X[::50]))


def workbook(model, run, *flags):
    model.save("model")
    run("show", "model", "--xlsx", "model.xlsx", *flags)
    return openpyxl.load_workbook("model.xlsx")


@pytest.mark.reference
def test_the_workbook_predicts_in_libreoffice(case, run, tmp_path):
    model, rows, wanted = case
    book = workbook(model, run, *(["--points", "600,50,20"] if "points" in wanted else []))
    sheet, examples = book["Scoring"], book["Scoring"].max_row - 1
    for heading, first in zip(sheet[1], sheet[2], strict=True):
        for row in range(len(rows)):
            cell = sheet.cell(examples + row + 2, first.column)
            if first.data_type == "f":
                cell.value = Translator(first.value, first.coordinate).translate_formula(cell.coordinate)
            elif isinstance(value := rows[heading.value].astype(object)[row], str):
                cell.value, cell.data_type = value.replace("_x", "_x005F_x"), "s"
            elif not pd.isna(value):
                cell.value = value
    # The formulas are live: a change of the tariff reaches the predictions.
    effect = [cell.value for cell in book["Tariff"][1]].index("effect")
    if model.loss == "poisson":
        book["Tariff"][2][effect].value += np.log(2)
    book.save("filled.xlsx")
    profile = f"-env:UserInstallation={(tmp_path.parent / 'libreoffice').as_uri()}"
    convert = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "computed"]
    subprocess.run([*convert, "model.xlsx", "filled.xlsx"], check=True, capture_output=True, timeout=300)

    found = pd.read_excel("computed/filled.xlsx", "Scoring")[examples:].reset_index(drop=True)
    assert_same(found, 2 * wanted if model.loss == "poisson" else wanted)
    # The file as it was written opens too, and its examples have the scores that they had among the others.
    own, again = (pd.read_excel(f"computed/{name}.xlsx", "Scoring") for name in ["model", "filled"])
    doubled = np.log(2) * (model.loss == "poisson")
    own, again = (sheet.filter(regex="^score")[:examples].to_numpy() for sheet in [own, again])
    assert own.size and own + doubled == pytest.approx(again, rel=1e-9)
    tariff = pd.read_excel("computed/model.xlsx", "Tariff", dtype={"at": object})
    assert set(tariff["at"][(tariff.term == KIND) & (tariff.kind == "level")]) == set(LEVELS)


def test_a_workbook_holds_names_and_levels_as_text_alone(case, run):
    book = workbook(case[0], run)
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {KIND, "=1+1", "007"} <= {cell.value for cell in cells if cell.data_type == "s"}
    formulas = "".join(cell.value for cell in cells if cell.data_type == "f")
    assert "Tariff!" in formulas and set(re.findall('"([^"]*)"', formulas)) == {""}


@pytest.mark.parametrize("kind", [ShapeRegressor, ConstrainedRegressor])
def test_a_workbook_has_the_totals_of_each_level_but_not_of_single_rows(policies, run, kind):
    policies.loc[0, ["region", "years"]] = ["island", 1.2345]
    policies.loc[1:6, "region"] = "coast"
    model = kind(loss="poisson").fit(policies.drop(columns="claims"), policies.claims, exposure="years")
    workbook(model, run)
    tariff = pd.read_excel("model.xlsx", "Tariff")
    assert tariff.relativity.to_numpy() == pytest.approx(np.exp(tariff.effect), nan_ok=True)

    totals, lines = ["rows", "exposure", "actual"], tariff[tariff.term == "region"]
    groups = policies.groupby(policies.region.replace(["island", "coast"], "pooled"))
    wanted = groups.agg(rows=("age", "size"), exposure=("years", "sum"), actual=("claims", "sum"))
    found = lines.set_index(lines["at"].fillna(lines.kind))[totals].query("rows > 0").sort_index()
    assert list(found.index) == list(wanted.index) and found.to_numpy() == pytest.approx(wanted.to_numpy())
    with open("model", "rb") as file:
        assert b"1.234" not in file.read().split(b"training")[1].split(b"}]}}")[0]
    if kind is ShapeRegressor:
        ages = tariff[tariff.term == "age"]
        assert ages[totals].sum().to_numpy() == pytest.approx(wanted.sum().to_numpy())
        start, end = ages["at"].iloc[2:4]
        assert ages.rows.iloc[2] == policies.age.between(start, end, "left").sum()


def test_a_tariff_of_bins_cycles_and_codes_gives_points(run):
    X, counts = draw(800, 0)
    X = X[["debt", "hour"]]
    terms = {name: TERMS[name] for name in ["cyclic", "binned", "breaks"]}
    model = ShapeClassifier(special={"debt": [-9]}, **terms).fit(X, counts > 1)
    model.save("model")
    printed = run("show", "model", "--all", "--csv", "tariff.csv", "--points", "600,50,20").stdout
    tariff = pd.read_csv("tariff.csv")
    bins, code, cycle = (
        tariff[tariff.kind.isin(kinds)] for kinds in [["bin"], ["special"], ["cyclic", "end"]]
    )
    steps = bins.points.to_numpy()[np.searchsorted(bins["at"][1:], X.debt, "right")]
    points = tariff.points[0] + np.where(X.debt == code["at"].item(), code.points.item(), steps)
    points += np.interp(X.hour % 24, cycle["at"], cycle.points)
    assert points == pytest.approx(600 - 20 * (model.decision_function(X) / np.log(2) + np.log2(50)))
    assert printed == model.summary(points=POINTS)
    assert re.search(rf"debt +\[10, 20\) +{bins.points.iloc[1]:.1f}\n", printed)


@pytest.mark.parametrize("base", [None, {"grade": "low", "debt": 0}])
def test_a_printed_scorecard_scores_what_it_does_not_list(base):
    X, counts = draw(800, 0)
    X = with_gaps(X[["grade", "debt", "zone"]], ["zone"])
    model = ShapeClassifier(binned="debt", breaks={"debt": [20]}, categorical="zone", base=base, smoothness=0)
    lines = model.fit(X, counts > 1).summary(points=POINTS).split("Scorecard.")[1].splitlines()[1:]
    cells = [re.split(r"\s\s+", line.strip()) for line in lines]
    card = {tuple(line[:-1]): float(line[-1]) for line in cells}
    default = card["(any term)", "missing or unseen, if not listed"]
    places = [("grade", "(unseen)"), ("debt", "(missing)"), ("zone", "(missing)")]
    points = card["(base)",] + sum(card.get(place, default) for place in places)
    score = model.decision_function(pd.DataFrame({"grade": ["top"], "debt": np.nan, "zone": np.nan}))[0]
    assert points == pytest.approx(600 - 20 * (score / np.log(2) + np.log2(50)), abs=0.2)
    # The base and the default, and 3 + 2 + 4 fitted effects. From a base, the average is not 0 and keeps its lines.
    assert len(card) == 11 + 3 * bool(base)


@pytest.mark.parametrize("name", ["linear", "linear-counts", "shape", "shape-classes", "shape-tariff"])
def test_a_model_of_version_1_exports_what_it_predicts(name, run, rng):
    path = ROOT / f"crates/oneproj-cli/tests/fixtures/{name}-version-1.safetensors"
    model = oneproj.load(path)
    columns = getattr(model, "feature_names_in_", None)
    columns = [name for name in model.terms_ if ":" not in name] if columns is None else columns
    rows = pd.DataFrame({column: rng.uniform(0.1, 2, 200) for column in columns})
    for column, term in getattr(model, "terms_", {}).items():
        if column in rows and term.nodes[0][-1] is Ellipsis:
            rows[column] = rng.choice([*map(str, term.nodes[0][:-2]), "new", ""], 200)
        elif column in rows:
            rows[column] *= rng.choice([*term.nodes[0][:-1], np.nan], 200)
    offsets = [model._model["roles"][role] for role in ["offset", "exposure"]]
    rows.assign(**dict.fromkeys(filter(None, offsets), 0.5)).to_csv("rows.csv", index=False)
    wanted = pd.read_csv(io.StringIO(run("apply", path, "rows.csv").stdout))
    assert_same(in_sqlite(model.to_sql(), pd.read_csv("rows.csv", dtype=str)), wanted)


@pytest.mark.parametrize(
    ("fit", "flags", "cause"),
    [
        ("metric --features age,power --target region", "--sql q.sql", "a metric has no prediction"),
        ("metric --features age,power --target region", "--xlsx b.xlsx", "a metric has no tariff"),
        ("shape --target claims", "--points 600,50,20", "the squared loss does not give"),
        ("shape --target claims", "--points 600,50", "such as 600,50,20"),
        ("shape --target claims", "--points 600,0,20", "above 0"),
        ("shape --target claims", "--sql model", "would overwrite"),
        ("shape --target claims --features long", "--xlsx b.xlsx", "characters in a cell"),
    ],
)
def test_an_export_that_cannot_be_made_leaves_no_file(policies, run, tmp_path, fit, flags, cause):
    policies.assign(long=["a" * 40_000] + ["b"] * 599).to_csv("rows.csv", index=False)
    run(*fit.split(), "rows.csv", "-o", "model")
    assert cause in run("show", "model", "--csv", "t.csv", *flags.split(), code=2).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"rows.csv", "model"}
