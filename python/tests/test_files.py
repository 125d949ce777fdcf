"""Files as pandas, polars, openpyxl, SciPy and scikit-learn write them, on the command line."""

import datetime as dt
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import oneproj

EXACT = ["--target", "y", "--smoothness", 0, "--tol", 1e-12, "-o", "m"]


@pytest.fixture
def apply(run):
    return lambda *words: pd.read_csv(io.StringIO(run("apply", "m", *words).stdout)).prediction.to_numpy()


@pytest.fixture
def nodes(run):
    """Fits `shape` to y, and returns the knots or levels of each term."""

    def nodes(*words):
        run("shape", *words, *EXACT)
        terms = oneproj.load("m").terms_.items()
        return {name: term.nodes[0][: term.nodes[0].index(None)] for name, term in terms}

    return nodes


def workbook(*rows, path="a.xlsx"):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return book


def test_dates_are_shown_as_dates(run, nodes):
    days = pd.date_range("2024-01-01", periods=3, freq="10D")
    table = pd.DataFrame({"day": days, "wait": pd.to_timedelta([1, 36, 1], "h"), "y": [3.0, 1, 2]})
    table.to_csv("a.csv", index=False)
    found = nodes("a.csv", "--increasing", "day[2024-01-01:2024-01-21]")
    assert found == {"day": list(days.to_numpy()), "wait": list(table.wait[:2].to_numpy())}
    shown = run("show", "m", "--csv", "tariff.csv", "--html", "m.html").stdout + run("show", "m").stdout
    assert "from 2024-01-" in shown and "2024-01-11" in Path("m.html").read_text()
    assert {"2024-01-11", "01:00:00", "1 days 12:00:00"} <= set(pd.read_csv("tariff.csv")["at"])


def test_a_weight_on_a_date_is_per_day(run):
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=9), "y": 2 * np.arange(9.0)})
    model = oneproj.ConstrainedRegressor().fit(table[["day"]], table.y)
    assert model.coef_ == pytest.approx([2])
    assert oneproj.ConstrainedRegressor().fit(table[["day"]].to_numpy(), table.y).coef_ == pytest.approx([2])
    assert model.predict(pd.DataFrame({"day": ["2024-01-31"]})) == pytest.approx([60])
    with pytest.raises(ValueError, match="is not a date"):
        model.predict(pd.DataFrame({"day": [20240131]}))
    with pytest.raises(ValueError, match="a metric needs numbers"):
        oneproj.MetricLearner().fit(table, np.arange(9) % 2)
    table.to_csv("a.csv", index=False)
    assert "where a number is needed" in run("linear", "a.csv", "--target", "day", "-o", "m", code=2).stderr


@pytest.mark.parametrize("flag", ["--stream", "--one-pass"])
def test_a_stream_keeps_types_and_spellings(nodes, flag):
    Path("a.csv").write_text(
        "day,zip,ok,y\n,007,TRUE,1\n,7,TRUE,2\n2024-01-01,2A,FALSE,3\n2024-01-09,7,TRUE,4\n"
    )
    whole = nodes("a.csv", "--categorical", "zip")
    assert whole["zip"] == ["007", "2A", "7"] and whole["ok"] == ["False", "True"]
    assert nodes("a.csv", "--categorical", "zip", "--chunk-rows", 2, flag) == whole


def test_files_of_one_stream_must_agree_on_types(run):
    Path("a.csv").write_text("x,y\n2024-01-01,1\n2024-01-02,2\n")
    Path("b.csv").write_text("x,y\n45292,1\n45293,2\n")
    refusal = run("linear", "a.csv", "b.csv", "--stream", "--target", "y", "-o", "m", code=2).stderr
    assert "is a date in some chunks, and a number in others" in refusal


def test_a_level_is_its_spelling_but_in_a_model_of_version_1(run, apply):
    oneproj.ShapeRegressor(smoothness=0).fit(pd.DataFrame({"zip": ["7", "8"]}), [1, 3]).save("m")
    Path("new.csv").write_text("zip\n7\n7.0\n007\n")
    assert apply("new.csv") == pytest.approx([1, 1, 2])
    with safetensors.safe_open("m", "numpy") as file:
        kept = {
            key: text for key, text in file.metadata().items() if key not in ("types", "missing", "crc32")
        }
    safetensors.numpy.save_file(safetensors.numpy.load_file("m"), "m", kept | {"format_version": "1"})
    assert apply("new.csv") == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("job", ["shape", "linear"])
@pytest.mark.parametrize("slip", ["LYON", "Lyon.", "Ｌｙｏｎ"])
def test_levels_that_look_alike_stay_apart_with_a_warning(run, apply, job, slip):
    Path("a.csv").write_text("town,y\n" + f"Lyon,1\n{slip},5\n" * 3, "utf-8")
    assert "spell them alike" in run(job, "a.csv", "--target", "y", "-o", "m").stderr
    assert apply("a.csv")[:2] == pytest.approx([1, 5], abs=0.1)


def test_long_codes_are_exact_in_text_and_refused_as_numbers(run, nodes):
    table = pd.DataFrame({"id": [5, 2**53, 2**53 + 1], "y": [1.0, 2, 4]})
    table.to_csv("a.csv", index=False)
    table.to_parquet("a.parquet")
    assert nodes("a.csv", "--categorical", "id") == {"id": list(map(str, table.id))}
    assert "too large a number" in run("shape", "a.parquet", "--categorical", "id", *EXACT, code=2).stderr


def test_a_model_remembers_its_marks_for_missing_values(nodes, apply):
    Path("a.csv").write_text("x,y\n1,1\n2,2\n-999,9\n")
    assert nodes("a.csv", "--missing", "-999") == {"x": [1, 2]}
    assert apply("a.csv") == pytest.approx([1, 2, 9])
    assert oneproj.load("m").predict(pd.read_csv("a.csv")) == pytest.approx([1, 2, 9])


def test_apply_writes_one_row_for_each_row(run, nodes, apply):
    Path("a.csv").write_text("x,y\n1,1\n2,2\n,9\n")
    nodes("a.csv")
    pl.DataFrame({"x": [None, 1, None]}).write_csv("one.csv")
    pd.DataFrame({"x": [None, 1, None], "z": None}).to_excel("two.xlsx", index=False)
    for file in ["one.csv", "two.xlsx"]:
        assert apply(file) == pytest.approx([9, 1, 9])
    oneproj.ConstrainedRegressor().fit(pd.DataFrame({"x": [1, 2]}), [1, 2]).save("m")
    assert "line 2" in run("apply", "m", "one.csv", code=2).stderr


@pytest.mark.parametrize("flags", [[], ["--stream"], ["--checkpoint", "progress"]])
def test_a_folder_of_parts(nodes, flags):
    table = pd.DataFrame({"zip": ["007", "a/b", None] * 4, "year": [2023, 2024] * 6, "y": np.arange(12.0)})
    table.set_axis(np.arange(12)[::-1]).to_parquet("pandas", partition_cols=["year", "zip"])
    pl.from_pandas(table).write_parquet("polars", partition_by=["year", "zip"])
    for folder in ["pandas", "polars"]:
        Path(folder, "_SUCCESS").touch()
        assert nodes(folder, *flags) == {"year": [2023, 2024], "zip": ["007", "a/b"]}
        Path("progress").unlink(missing_ok=True)


def test_parts_come_in_order_and_must_agree(run, apply):
    oneproj.ConstrainedRegressor().fit(pd.DataFrame({"x": [1, 2]}), [1, 2]).save("m")
    Path("parts").mkdir()
    for part in range(12):
        columns = {"x": [part], "z": [0]}
        pd.DataFrame(dict(sorted(columns.items(), reverse=part % 2))).to_parquet(f"parts/part.{part}.parquet")
    assert apply("parts") == pytest.approx(np.arange(12), abs=1e-6)
    for odd, cause in [({"x": [1]}, "only some parts"), ({"x": ["1"], "z": [0]}, "different types")]:
        pd.DataFrame(odd).to_parquet("parts/x.parquet")
        assert cause in run("apply", "m", "parts", code=2).stderr
    Path("parts/x.parquet").write_text("x\n1\n")
    assert "no Parquet file" in run("apply", "m", "parts", code=2).stderr


def test_what_pandas_notes_in_parquet(nodes):
    columns = {
        "policy": [7, 3, 9],
        "band": pd.Categorical([10, 2, 2]),
        "land": ["NA", "EU", None],
        "y": [1.0, 2, 4],
    }
    pd.DataFrame(columns).set_index("policy").to_parquet("a", compression="brotli")
    assert nodes("a") == {"band": ["2", "10"], "land": ["EU", "NA"]}
    assert nodes("a", "--features", "policy") == {"policy": [3, 7, 9]}


def test_timestamps_as_spark_writes_them(nodes):
    moments = pd.to_datetime(["1960-01-01 06:00", "2024-01-31 00:00"])
    pd.DataFrame({"at": moments, "y": [1.0, 2]}).to_parquet("a", use_deprecated_int96_timestamps=True)
    assert nodes("a") == {"at": list(moments.to_numpy())}


def test_a_sheet_as_people_lay_it_out(nodes):
    book = workbook(
        ["Sales"],
        [],
        [None, "town", "share", "day", "y"],
        [None, "a", 1.234, dt.date(2024, 1, 31), 1],
        [None, None, "2", dt.date(2024, 2, 1), 2],
        [],
        [None, "b", "#N/A", dt.date(2024, 2, 1), 4],
    )
    book.active.merge_cells("B4:B5")
    book.create_sheet("Read me", 0).append(["Exported today"])
    book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    book.save("a.xlsx")
    days = [np.datetime64("2024-01-31"), np.datetime64("2024-02-01")]
    assert nodes("a.xlsx") == {"town": ["a", "b"], "share": [1.234, 2], "day": days}
    assert not json.loads(safetensors.safe_open("m", "numpy").metadata()["terms"])[0]["axes"][0][
        "has_missing"
    ]


def test_a_workbook_names_its_doubts(run, nodes):
    book = workbook(["x", "y"], [1, 1], [2, "=1+1"])
    assert "row 3: a formula has never been computed" in run("shape", "a.xlsx", *EXACT, code=2).stderr
    later = book.create_sheet("Later")
    for row in [["Note", "this"], [2020, "y"], [5, 1], [6, 2]]:
        later.append(row)
    book.save("a.xlsx")
    assert "--sheet" in run("shape", "a.xlsx", *EXACT, code=2).stderr
    assert '"Sheet", "Later"' in run("shape", "a.xlsx", "--sheet", "Other", *EXACT, code=2).stderr
    for sheet in ["later", 2]:
        assert nodes("a.xlsx", "--sheet", sheet, "--header", 2) == {"2020": [5, 6]}


@pytest.mark.parametrize("form", ["csv", "excel", "parquet"])
def test_a_labelled_triangle_of_correlations(run, form):
    whole, tickers = (
        np.array([[1, 0.8, 0.6], [0.8, 1, 0.5], [0.6, 0.5, 1]]),
        pd.Index(["7203", "0700", "9984"], name="id"),
    )
    getattr(pd.DataFrame(np.where(np.tri(3), whole, np.nan), tickers, tickers), f"to_{form}")("a.xlsx")
    run("project", "correlation", "a.xlsx", "-o", "o.csv")
    result = pd.read_csv("o.csv", dtype={"id": str}).set_index("id")
    assert list(result.index) == list(result) == list(tickers) and result.to_numpy() == pytest.approx(whole)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia", "bsr", "flat csr", "flat coo"])
def test_every_sparse_form(apply, rng, form):
    X = rng.integers(0, 3, (4, 6)) * 1.0
    model = oneproj.ConstrainedRegressor(l2=0.1).fit(X, [1, 2, 4, 8])
    model.save("m")
    sparse = scipy.sparse.coo_array(X[0] if "flat" in form else X)
    scipy.sparse.save_npz("a.npz", sparse.tobsr((2, 3)) if form == "bsr" else sparse.asformat(form[-3:]))
    assert apply("a.npz") == pytest.approx(model.predict(X[:1] if "flat" in form else X))


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_nan_in_an_array_is_missing_to_shape(run, apply, flags):
    np.savez("a.npz", X=[[1.0], [2], [np.nan]], y=[1.0, 2, 9])
    run("shape", "a.npz", *EXACT[2:], *flags)
    assert apply("a.npz") == pytest.approx([1, 2, 9])


def test_an_open_first_index_is_asked_for(run, apply, rng):
    X = rng.integers(0, 3, (30, 4)) * 1.0
    oneproj.ConstrainedRegressor().fit(X, X @ [1, 10, 100, 1000]).save("m")
    dump_svmlight_file(np.array([[0, 1, 2, 0]]), [0], "new.svm")
    assert "--first-index" in run("apply", "m", "new.svm", code=2).stderr
    assert [apply("new.svm", "--first-index", first)[0] for first in [0, 1]] == pytest.approx([210, 21])
    dump_svmlight_file(np.array([[0, 1, 0, 2]]), [0], "new.svm", zero_based=False)
    assert apply("new.svm") == pytest.approx([2010])
