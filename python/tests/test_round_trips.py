"""Drawn frames of every column type mean the same in Python and in each kind of file, whichever side fits."""

import datetime as dt
import io

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import oneproj

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = 60
WORDS = ["van", "Bus", "coupé", "None", "a,b", 'say "hi"', "two\nlines", "true", "合計"]
CODES = ["007", "7", "250.1", "250.10", "2A", "50-", "1e3", "5+", "-0", "12345678901234567891", "2024-01-31"]
# Text files do not say that these hold categories.
DECLARED = ["code", "count_code", "single_code", "category"]


def draw(rng, has_gaps):
    """For each column, its cells as Python's own objects, and its type in pandas and in polars."""

    def among(levels):
        return rng.choice(rng.choice(levels, 4, replace=False), ROWS).tolist()

    def spans(unit, least, most):
        return [dt.timedelta(**{unit: count}) for count in rng.integers(least, most, ROWS).tolist()]

    start, unit = dt.datetime(1965, 3, 1), rng.choice(["ms", "us", "ns"]).item()
    zoned = [start.replace(year=2020, tzinfo=dt.UTC) + span for span in spans("seconds", 0, 10**8)]
    columns = {
        "real": (rng.normal(size=ROWS).round(rng.integers(1, 12)).tolist(), "float64", pl.Float64),
        "whole": (rng.integers(-5, 10**6, ROWS).tolist(), rng.choice(["Int64", "float64"]), pl.Int64),
        "flag": ((rng.random(ROWS) < 0.5).tolist(), rng.choice(["boolean", "object"]), pl.Boolean),
        "word": (among(WORDS), rng.choice(["str", "object"]), pl.String),
        "code": (among(CODES), "str", pl.String),
        "count_code": (among([0, 1, 2, 10, -3, 10**12]), rng.choice(["Int64", "float64"]), pl.Int64),
        "single_code": (among([0.1, 0.5, 2.0, 2.7, 250.1]), "float32", pl.Float32),
        "category": (among(CODES), "category", pl.Categorical),
        "day": ([start.date() + span for span in spans("days", 0, 30_000)], "object", pl.Date),
        "moment": (
            [start + span for span in spans("milliseconds", 0, 10**12)],
            f"M8[{unit}]",
            pl.Datetime(unit),
        ),
        "zoned": (zoned, f"datetime64[{unit}, Europe/Paris]", pl.Datetime(unit, "Europe/Paris")),
        "wait": (spans("seconds", -(10**5), 10**6), f"m8[{unit}]", pl.Duration(unit)),
        "clock": ([(start + span).time() for span in spans("seconds", 0, 86_400)], "object", pl.Time),
    }
    for cells, _, _ in columns.values() if has_gaps else []:
        # The last row, and another, have nothing at all.
        for row in [7, ROWS - 1, *rng.integers(ROWS, size=4)]:
            cells[row] = None
    return columns


def frame_of(columns, library):
    if library == "pandas":
        return pd.DataFrame(
            {name: pd.Series(cells, dtype=kind) for name, (cells, kind, _) in columns.items()}
        )
    return pl.DataFrame([pl.Series(name, cells, kind) for name, (cells, _, kind) in columns.items()])


def write(columns, library, form, path):
    frame = frame_of(columns, library)
    if form == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(list(columns))
        for row in zip(*(cells for cells, _, _ in columns.values()), strict=True):
            # A workbook has no time zones.
            naive = [cell.replace(tzinfo=None) if isinstance(cell, dt.datetime) else cell for cell in row]
            book.active.append(["" if cell is None else cell for cell in naive])
        book.save(path)
    elif library == "pandas":
        getattr(frame, f"to_{form}")(path, index=False)
    elif form == "csv":
        frame.with_columns(pl.col("wait").dt.to_string()).write_csv(path)
    else:
        frame.write_parquet(path)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("kind", ["shape", "linear"])
def test_predictions_agree_and_no_level_is_unseen(run, kind, library, form, seed):
    rng = np.random.default_rng([seed, len(form), library == "pandas"])
    columns, y = draw(rng, has_gaps=kind == "shape"), rng.normal(size=ROWS).round(3)
    write(columns, library, form, "new")
    write(columns | {"y": (y.tolist(), "float64", pl.Float64)}, library, form, "training")
    X = frame_of(columns, library)

    estimator, option = {
        "shape": (oneproj.ShapeRegressor, "smoothness"),
        "linear": (oneproj.ConstrainedRegressor, "l2"),
    }[kind]
    ours = estimator(categorical=DECLARED, tol=1e-12, **{option: 0.01}).fit(X, y)
    ours.save("ours")
    flags = ["--categorical", ",".join(DECLARED), f"--{option}", 0.01, "--tol", 1e-12]
    run(kind, "training", "--target", "y", *flags, "-o", "theirs")

    expected = ours.predict(X)
    assert expected.std() > 0.1
    for name in ["ours", "theirs"]:
        done = run("apply", name, "new")
        assert "unseen" not in done.stderr and "as in no training row" not in done.stderr
        applied = pd.read_csv(io.StringIO(done.stdout)).prediction.to_numpy()
        assert oneproj.load(name).predict(X) == pytest.approx(applied, abs=1e-9)
        assert applied == pytest.approx(expected, abs=1e-4)
