"""What each row holds beside its features: a target, a weight, and a fixed part of its score."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from . import _tables
from ._arrays import Array, Data, floats

# A model remembers the name, to find the column again in new data.
Series: TypeAlias = tuple[str, Array] | None


class Offsets(NamedTuple):
    offset: Series = None
    exposure: Series = None


class Response(NamedTuple):
    targets: _tables.Column
    name: str | None
    weights: Series
    offsets: Offsets
    class_order: list[str] | None = None
    # For the rules of a shape model.
    row_lower: Series = None
    row_upper: Series = None
    parity: tuple[str, _tables.Column] | None = None


def series(X: Data, given: Data, role: str) -> Series:
    """Values, or the name of the column of `X` that holds them."""
    if given is None:
        return None
    name, given = _named(X, given, role)
    values = floats(given, role)
    if values.ndim > 1:
        raise ValueError(f"the {role} must be one number for each row, not of shape {values.shape}")
    return name, values if values.ndim else np.full(np.shape(X)[0], values)


def groups(X: Data, given: Data, role: str) -> tuple[str, _tables.Column] | None:
    """The same for labels, of which some may be missing."""
    if given is None:
        return None
    name, given = _named(X, given, role)
    if np.ndim(given) != 1:
        raise ValueError(f"the {role} must be one label for each row, not of shape {np.shape(given)}")
    levels, codes = _tables.factorise(np.asarray(given, dtype=object).tolist())
    return name, ([_tables.text(level) for level in levels], codes)


def _named(X: Data, given: Data, role: str) -> tuple[str, Data]:
    if isinstance(given, str):
        table = _tables.as_table(X)
        if table is None or given not in table.columns:
            raise ValueError(f"the {role} is the column {given!r}, which X does not have")
        return given, table.get_column(given).to_numpy()
    # Not the name of a Series, which `log(years)` keeps: new data's `years` would be taken for it.
    name = role
    while name in (_tables.given_names(X) or []):
        name += "_"
    return name, given


def without(X: Data, *roles: Data) -> Data:
    """`X` without the columns that are given a role by name."""
    taken = [role for role in roles if isinstance(role, str)]
    return (
        _tables.select(X, [name for name in _tables.given_names(X) or [] if name not in taken])
        if taken
        else X
    )


def split(
    X: Data, y: Data, targets: _tables.Column, weight: Data, offset: Data = None, exposure: Data = None
) -> tuple[Data, Response]:
    """`X` without the columns that are given a role by name, and the response."""
    offsets = Offsets(series(X, offset, "offset"), series(X, exposure, "exposure"))
    name = getattr(y, "name", None)
    response = Response(
        targets, name if isinstance(name, str) and name else None, series(X, weight, "weight"), offsets
    )
    return without(X, weight, offset, exposure), response


def quantities(y: Data) -> Array:
    return floats(_flat(y), "y")


def labels(
    y: Data, weights: Array | None = None
) -> tuple[NDArray[Any], tuple[list[str], NDArray[np.uint32]]]:
    """The distinct labels in order of appearance, and the column of all. A row without weight has none."""
    flat = _flat(y)
    counts = np.full(len(flat), True) if weights is None or len(weights) != len(flat) else weights != 0
    own = flat[counts]
    levels, own_codes = (
        _factorise_numbers(own) if flat.dtype.kind in "biuf" else _tables.factorise(own.tolist())
    )
    codes = np.full(len(flat), len(levels), np.uint32)
    codes[counts] = own_codes
    if (missing := counts & (codes == len(levels))).any():
        raise ValueError(f"y is NaN or missing in row {missing.argmax()} (counted from 0)")
    fractions = [level for level in levels if isinstance(level, float) and not level.is_integer()]
    if fractions and (len(levels) > 2 or not np.isfinite(fractions).all()):
        raise ValueError(f"Unknown label type: y is continuous, with values such as {fractions[0]}")
    return np.array(levels, dtype=flat.dtype), ([_tables.text(level) for level in levels], codes)


def parse_labels(texts: list[str]) -> NDArray[Any]:
    """A model file holds labels as text. These are what a reader of the data would have made of them."""
    if sorted(texts) == ["False", "True"]:
        return np.array([text == "True" for text in texts])
    for kind in () if "_" in "".join(texts) else (int, float):
        try:
            numbers = np.array([kind(text) for text in texts])
            if np.isfinite(numbers.astype(float)).all():
                return numbers
        except ValueError:
            continue
    return np.array(texts)


def check_text_labels(labels: list[str]) -> None:
    """A model compares labels as a reader of the data would, and scikit-learn compares them as text."""
    spellings: dict[Any, str] = {}
    for label in labels:
        plain = _tables.text(label)
        value = {"false": 0, "true": 1}.get(plain.lower(), parse_labels([plain]).item())
        if (other := spellings.setdefault(value, label)) != label:
            raise ValueError(f"the labels {other!r} and {label!r} read as one; merge or rename them")


def check_event(labels: NDArray[Any]) -> None:
    """Of two labels, the model's event must be the one that scikit-learn's scorers assume."""
    if len(labels) == 2 and all(isinstance(label, str) for label in labels):
        numbers = parse_labels(sorted(labels.tolist()))
        if numbers.dtype.kind in "if" and numbers[0] > numbers[1]:
            raise ValueError(
                f"the labels {labels.tolist()} sort one way as text and the other as numbers; convert y to numbers"
            )


def _factorise_numbers(values: NDArray[Any]) -> tuple[list[Any], NDArray[np.uint32]]:
    """`factorise` without a Python object for each row, which would add a tenth to a fast fit."""
    distinct = np.unique(values)
    ranks, firsts = distinct.searchsorted(values), np.full(len(distinct), len(values))
    np.minimum.at(firsts, ranks, np.arange(len(values)))
    order = np.lexsort([firsts, np.isnan(distinct)])
    levels = [level for level in distinct[order].tolist() if not _tables.is_missing(level)]
    return levels, order.argsort().astype(np.uint32)[ranks]


def _flat(y: Data) -> NDArray[Any]:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    flat: NDArray[Any] = column_or_1d(y, warn=True)
    return flat
