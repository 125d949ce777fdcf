"""Linear constraints as users give them: a matrix with limits, words, or both."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple, TypeAlias

import numpy as np

from . import _tables
from ._arguments import texts
from ._arrays import Array, Data, Rows, floats, rows, vector


class Lost(Enum):
    """Stands for the constraints of a loaded model, so that it is not refitted without them by mistake."""

    NOT_IN_THE_FILE = 0


# Values, and perhaps the names of the weights that they are for.
Bound: TypeAlias = tuple[Array, list[str] | None] | None


class Constraints(NamedTuple):
    inequalities: tuple[Rows, Array, Array] | None
    column_names: list[str] | None
    row_names: list[str] | None
    requirements: list[str]
    bounds: tuple[Bound, Bound] = (None, None)


def inequalities(matrix: Data, lower: Data, upper: Data, name: str) -> tuple[Rows, Array, Array]:
    """`lower <= matrix @ w <= upper`. A limit is a number, one for each row, or None."""
    if lower is None and upper is None:
        raise ValueError(f"{name} needs limits: give lower, upper or both")
    flat = rows(matrix, name, least_rows=0)
    lower, upper = _aligned(lower, matrix), _aligned(upper, matrix)
    lower = _limits(-math.inf if lower is None else lower, "lower", flat.shape[0])
    return flat, lower, _limits(math.inf if upper is None else upper, "upper", flat.shape[0])


def _limits(limits: Data, name: str, count: int) -> Array:
    """One for each of `count` rows, or one for all, which the extension repeats."""
    array = floats(limits, name)
    return vector(array, name, count if array.ndim else 1)


def _aligned(limits: Data, matrix: Data) -> Data:
    """A pandas Series goes by the rows' names, if both have some."""
    if not (hasattr(matrix, "iloc") and hasattr(limits, "iloc")) or limits.index.equals(matrix.index):
        return limits
    if set(limits.index) == set(matrix.index):
        return limits.reindex(matrix.index)
    if all(side.index.dtype.kind != "i" for side in (limits, matrix)):
        raise ValueError("the limits have other names than the rows of the constraints")
    return limits


def bound(given: Data, name: str) -> Bound:
    """From one number, one for each weight, or a dict or pandas Series by the weights' names."""
    if given is None:
        return None
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and given.index.dtype.kind != "i"):
        by_name = dict(given)
        return floats(list(by_name.values()), name), texts(list(by_name), f"the keys of {name}")
    values = floats(given, name)
    if values.ndim > 1:
        raise ValueError(f"{name} must be a number or one for each weight, not of the shape {values.shape}")
    return values.ravel(), None


def constraints(matrix: Data, lower: Data, upper: Data, require: Data) -> Constraints:
    requirements = texts(require, "require")
    if isinstance(matrix, Lost):
        raise TypeError(
            "a model file does not hold its constraints; to fit again, set constraints, if only to None"
        )
    if matrix is None:
        if lower is not None or upper is not None:
            raise ValueError("lower and upper limit the rows of constraints, which is None")
        return Constraints(None, None, None, requirements)
    if isinstance(matrix, str) or (
        isinstance(matrix, list | tuple) and any(isinstance(row, str) for row in matrix)
    ):
        raise TypeError("constraints must be a matrix; give constraints in words as require")
    index = list(np.asarray(matrix.index)) if hasattr(matrix, "iloc") else []
    row_names = index if index and all(isinstance(name, str) for name in index) else None
    limited = inequalities(matrix, lower, upper, "constraints")
    return Constraints(limited, _tables.given_names(matrix), row_names, requirements)
