"""From `X` to named columns: as one matrix of numbers, or one by one with their categories."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from ._arrays import Data, Json, Rows, rows, unmasked
from ._cells import Column, factorise, is_missing, text, typed
from ._ending import warn

# Whoever has a table takes these from here too.
__all__ = ["Column", "factorise", "is_missing", "text"]


class Features(NamedTuple):
    columns: Json
    rows: Rows
    types: Sequence[str] = ()


class Frame(NamedTuple):
    columns: Json
    values: list[Column]
    types: list[str]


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


def features(X: Data, fitted: Sequence[str] | None = None, missing: Sequence[str] = ()) -> Features:
    """All columns as numbers. New rows are read by the types that a model was `fitted` to, and its `missing` marks."""
    table = as_table(X)
    if table is None:
        needs_types = isinstance(X, np.ndarray) and X.dtype.kind in "mM"
    else:
        are_plain = all(dtype.is_numeric() or dtype == nw.Boolean for dtype in table.schema.dtypes())
        needs_types = bool(fitted or missing or not are_plain)
    if not needs_types or 0 in X.shape:
        matrix = rows(X, "X")
        return Features(columns_of(X, matrix.shape[1]), matrix)
    each = list(check_array(X, dtype=None).T if table is None else table.iter_columns())
    declared = [None] * len(each) if fitted is None else [*fitted, *["number"] * len(each)][: len(each)]
    columns, values, types = _typed(columns_of(X, len(each)), each, declared, missing)
    if "text" in types:
        raise ValueError(
            f"the column {names(columns)[types.index('text')]!r} holds text, but this model needs numbers"
        )
    return Features(columns, rows(np.column_stack(list[Any](values)), "X"), types)


def frame(X: Data, declare: Callable[[Json], Sequence[str | None]], missing: Sequence[str] = ()) -> Frame:
    """Each column by itself. `declare` says what each of these columns is known to hold, if anything."""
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
    return _typed(columns, each, declare(columns), missing)


def orders(X: Data) -> dict[int, list[str]]:
    """The levels of each column of a data frame whose type is an ordered category, or an Enum."""
    table = as_table(X)
    each = [] if table is None else enumerate(table.iter_columns())
    return {
        at: [
            level for level in dict.fromkeys(map(text, series.cat.get_categories())) if level not in ("", "?")
        ]
        for at, series in each
        if series.dtype == nw.Enum
    }


def _typed(columns: Json, each: list[Any], declared: Sequence[str | None], missing: Sequence[str]) -> Frame:
    read = [typed(*one, missing) for one in zip(each, names(columns), declared, strict=True)]
    return Frame(columns, [values for values, _ in read], [kind for _, kind in read])
