"""One column of `X`, from the type that its library gives it to the one that a model takes.

What a cell means is decided in the extension, as it is for a file. Types cross as the model file names them.
"""

import datetime
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array, floats, vector

# Distinct texts, and each row's position among them. A position beyond them is a missing value.
Texts: TypeAlias = tuple[list[str], NDArray[np.uint32]]
Column: TypeAlias = Array | Texts

CATEGORIES = ("text", "levels")
# Python's own objects whose spelling tells their type.
SELF_EVIDENT = (bool, np.bool_, datetime.date, datetime.time, datetime.timedelta)


def typed(values: Any, name: str, declared: str | None, missing: Sequence[str] = ()) -> tuple[Column, str]:
    """The values and the type of a series or an array, of which the user or a model may have `declared` one."""
    if not isinstance(values, np.ndarray) and values.dtype in (nw.Categorical, nw.Enum):
        return _categories(values, name, declared or "text", missing)
    column, stored = _stored(values, name, declared in CATEGORIES)
    if stored == "number" and declared in (None, "number", *CATEGORIES) and not missing:
        return column, stored
    return _core.typed(name, column, stored, declared, missing)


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


def as_moments(days: Sequence[float], kind: str) -> NDArray[Any]:
    """Dates or times in NumPy's types, to the microsecond."""
    whole, fraction = np.divmod(days, 1)
    spans: NDArray[Any] = whole.astype("m8[D]") + np.round(fraction * 86_400e6).astype("m8[us]")
    return spans + np.datetime64(0, "D") if kind == "date" else spans


def _categories(values: Any, name: str, declared: str, missing: Sequence[str]) -> tuple[Column, str]:
    """Where pandas has already found the distinct cells, only those are read."""
    native = values.to_native()
    if declared not in CATEGORIES or not nw.dependencies.is_pandas_series(native):
        return _core.typed(name, _spelt(values.to_list()), "text", declared, missing)
    places, distinct = native.factorize(use_na_sentinel=False)
    column, kind = _core.typed(name, _spelt(distinct.tolist()), "text", declared, missing)
    return (column[0], column[1][places]) if isinstance(column, tuple) else column[places], kind


def _stored(values: Any, name: str, has_categories: bool) -> tuple[Column, str | None]:
    """The cells as they are, and their type if they have one."""
    if not isinstance(values, np.ndarray):
        if values.dtype == nw.Boolean or values.dtype.is_numeric():
            numbers = floats(values.cast(nw.Float64).to_numpy(), name)
            return numbers, "boolean" if values.dtype == nw.Boolean else "number"
        if values.dtype not in (nw.Datetime, nw.Duration, nw.Date):
            return _objects(values.to_list(), name, has_categories)
        values = values.to_numpy()
    if values.dtype.kind in "mM":
        return _days(values), "date" if values.dtype.kind == "M" else "time"
    if values.dtype.kind in "US":
        # NumPy makes text of all the numbers beside a word.
        return _spelt(values.tolist()), None
    if values.dtype.kind in "OT":
        return _objects(values.tolist(), name, has_categories)
    return floats(values, name), "number"


def _objects(cells: list[Any], name: str, has_categories: bool) -> tuple[Column, str | None]:
    kinds = {type(cell) for cell in cells if type(cell) is str or not is_missing(cell)}
    are_text = [issubclass(kind, str | bytes) for kind in kinds]
    if has_categories or (kinds and all(are_text)):
        return _spelt(cells), "text"
    if any(are_text) or (kinds and all(issubclass(kind, SELF_EVIDENT) for kind in kinds)):
        return _spelt(cells), None
    numbers = [math.nan if is_missing(cell) else cell for cell in cells]
    return vector(numbers, f"the column {name!r}", len(cells)), "number"


def _spelt(cells: list[Any]) -> Texts:
    levels, codes = factorise(cells)
    return [text(level) for level in levels], codes


def _days(moments: NDArray[Any]) -> Array:
    """Whole days and their fraction are taken apart, so that a moment gives the same bits in any unit."""
    spans = moments - np.datetime64(0, "D") if moments.dtype.kind == "M" else moments
    known, day = ~np.isnat(spans), np.timedelta64(1, "D")
    whole, rest = np.divmod(spans[known], day)
    days = np.full(len(spans), np.nan)
    days[known] = whole + rest / day
    return days
