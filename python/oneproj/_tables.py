"""From `X` to named columns: as one matrix of numbers, or one by one with their categories."""

import math
import re
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_array

from ._arrays import Array, Data, Json, Rows, floats, rows, unmasked, vector
from ._ending import warn

# Numbers, or distinct texts and each row's position among them. A position beyond them is a missing value.
Column: TypeAlias = Array | tuple[list[str], NDArray[np.uint32]]


# What the command line reads as a missing value. `Na` is sodium.
MISSING_WORD = re.compile(r"|\?|NA|na|(?i:-?nan|null)")


class Features(NamedTuple):
    columns: Json
    rows: Rows


class Frame(NamedTuple):
    columns: Json
    values: list[Column]


def as_table(X: Data) -> "nw.DataFrame[Any] | None":
    if nw.dependencies.is_polars_lazyframe(X):
        raise TypeError("a LazyFrame holds no rows yet; call its collect()")
    return nw.from_native(X, eager_only=True) if nw.dependencies.is_into_dataframe(X) else None


def given_names(X: Data) -> list[str] | None:
    """The names of a data frame's columns, if they are strings."""
    table = as_table(X)
    are_strings = {isinstance(name, str) for name in ([] if table is None else table.columns)}
    if len(are_strings) > 1:
        raise TypeError("only some of the columns' names are strings; convert them with columns.astype(str)")
    return table.columns if table is not None and are_strings == {True} else None


def columns_of(X: Data, width: int) -> Json:
    """The columns as the model file describes them."""
    named = given_names(X)
    return {"named": named} if named else {"numbered": {"first": None, "count": width}}


def names(columns: Json) -> list[str]:
    """What each column answers to. Those of an array are `x0`, `x1` and so on."""
    if "named" in columns:
        return list(columns["named"])
    first = columns["numbered"]["first"] or 0
    return [f"x{first + column}" for column in range(columns["numbered"]["count"])]


def select(X: Data, wanted: Sequence[str] | None) -> Data:
    """The columns with the `wanted` names, in their order. Where either side has no names, all of `X`."""
    table, present = as_table(X), given_names(X)
    if wanted is None or present == wanted:
        return X
    if table is None or present is None:
        if table is not None:
            warn("the model's features have names and those of X have none, so they are matched by position")
        return X
    # The command line drops the spaces around a name.
    spelling = {name.strip(): name for name in present} | {name: name for name in present}
    wanted = [spelling.get(name, name) for name in wanted]
    if missing := sorted(set(wanted) - set(present)):
        raise ValueError(f"X lacks columns that the model needs: {', '.join(map(repr, missing[:10]))}")
    return table.select(wanted).to_native()


def features(X: Data) -> Features:
    """All columns as numbers."""
    table = as_table(X)
    for name, dtype in [] if table is None else table.schema.items():
        if dtype in (nw.String, nw.Categorical, nw.Enum) or dtype.is_temporal():
            raise ValueError(f"the column {name!r} holds {dtype}, but this model needs numbers")
    matrix = rows(X, "X")
    return Features(columns_of(X, matrix.shape[1]), matrix)


def frame(X: Data, has_categories: Callable[[Json], Sequence[bool]]) -> Frame:
    """Each column by itself. `has_categories` says which of these columns are known to hold some."""
    table = as_table(X)
    if (
        table is not None
        and given_names(X) is None
        and list[Any](table.columns) != list(range(table.shape[1]))
    ):
        raise TypeError(
            "the columns' names are numbers that could be taken for positions; use columns.astype(str)"
        )
    if table is None or 0 in table.shape:
        is_text = np.asarray(X).dtype.kind in "US" if isinstance(X, list | tuple) else False
        X = check_array(
            np.array(X, dtype=object) if is_text else unmasked(X),
            accept_sparse="csc",
            dtype=None,
            ensure_all_finite=False,
        )
        each = list((X.toarray(order="F") if scipy.sparse.issparse(X) else X).T)
    else:
        each = list(table.iter_columns())
    columns = columns_of(X, len(each))
    return Frame(
        columns, [_column(*one) for one in zip(each, names(columns), has_categories(columns), strict=True)]
    )


def flags(X: Data) -> list[int]:
    """The positions of a data frame's columns of True and False."""
    table = as_table(X)
    return (
        [] if table is None else [at for at, dtype in enumerate(table.schema.dtypes()) if dtype == nw.Boolean]
    )


def orders(X: Data) -> dict[int, list[str]]:
    """The levels of each column of a data frame whose type is an ordered category, or an Enum."""
    table = as_table(X)
    each = [] if table is None else enumerate(table.iter_columns())
    return {
        at: _levels(series.cat.get_categories().to_list())[0]
        for at, series in each
        if series.dtype == nw.Enum
    }


def text(label: Any) -> str:
    """A label as a file would spell it."""
    if isinstance(label, float | np.floating) and float(label).is_integer() and abs(float(label)) < 1e15:
        return str(int(label))
    return (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip()


def is_missing(value: Any) -> bool:
    """None, NaN, or one of pandas' two marks, which are known by name because pandas is optional."""
    if isinstance(value, Real):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def factorise(values: list[Any]) -> tuple[list[Any], NDArray[np.uint32]]:
    """The distinct values that are not missing, in order of appearance, and each row's position among them."""
    distinct = dict.fromkeys(values)
    levels = [value for value in distinct if not is_missing(value)]
    places = dict.fromkeys(distinct, len(levels)) | {value: at for at, value in enumerate(levels)}
    return levels, np.fromiter(map(places.__getitem__, values), np.uint32, len(values))


def _column(values: Any, name: str, has_categories: bool) -> Column:
    is_array = isinstance(values, np.ndarray)
    if not is_array and values.dtype in (nw.Categorical, nw.Enum):
        return _levels(values.to_list())
    if not is_array and values.dtype.is_temporal():
        raise TypeError(f"the column {name!r} holds {values.dtype}; convert it to numbers or categories")
    is_flag = values.dtype == (np.bool_ if is_array else nw.Boolean)
    if not (is_flag and has_categories):
        if not is_array and (is_flag or values.dtype.is_numeric()):
            return floats(values.cast(nw.Float64).to_numpy(), name)
        if is_array and values.dtype.kind not in "OUS":
            return floats(values, name)
    cells = values.tolist() if is_array else values.to_list()
    if not has_categories and not any(isinstance(cell, str | bytes) for cell in cells):
        numbers = [math.nan if is_missing(cell) else cell for cell in cells]
        return vector(numbers, f"the column {name!r}", len(cells))
    levels, codes = _levels(cells)
    if not has_categories:
        _refuse_spoilt_numbers(name, levels, codes)
    return levels, codes


def _levels(cells: list[Any]) -> tuple[list[str], NDArray[np.uint32]]:
    levels, codes = factorise(cells)
    words = [None if MISSING_WORD.fullmatch(word := text(level)) else word for level in levels]
    merged, places = factorise([*words, None])
    return merged, places[codes]


def _refuse_spoilt_numbers(name: str, levels: list[str], codes: NDArray[np.uint32]) -> None:
    """One stray word makes a reader take a column of numbers for text. It must not pass as categories."""
    counts = np.bincount(codes, minlength=len(levels))[: len(levels)]
    is_number = np.array([_is_number(level) for level in levels], dtype=bool)
    if 2 * counts[is_number].sum() > counts.sum():
        word = "" if is_number.all() else f" but for cells such as {levels[int(is_number.argmin())]!r}"
        raise ValueError(
            f"the column {name!r} is text that holds numbers{word}; "
            "convert it to numbers, or name it in categorical"
        )


def _is_number(level: str) -> bool:
    try:
        return math.isfinite(float(level))
    except ValueError:
        return False
