"""The nearest correlation matrix."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import Bunch

from . import _core, _tables
from ._arguments import count, flag, number, optional, seconds, threads
from ._arrays import Data, Rows, floats, rows
from ._ending import conclude, interruptible


def nearest_correlation(
    matrix: Data,
    *,
    floor: float = 0.0,
    fixed: Data = None,
    weights: Data = None,
    tol: float = 1e-9,
    steps: int | None = None,
    max_time: float | None = None,
    n_jobs: int | None = None,
    return_report: bool = False,
) -> Any:
    """The correlation matrix `X` that minimises ``sum(weights * (X - matrix)**2)``.

    Parameters
    ----------
    matrix : array or data frame of shape (n, n)
        One triangle is enough, with zeros or NaN in the other. An entry that is NaN on both sides is free.
        If it is otherwise not symmetric, or its diagonal is not 1, that is mended with a warning.
    floor : float, default=0
        The least eigenvalue. With 1e-8, the result has a Cholesky factor.
    fixed : array of bool of shape (n, n), optional
        The entries that keep their values, marked in either triangle.
    weights : array of shape (n, n) or (n,), optional
        One for each entry, or for each variable, which gives an entry the product of two. Like `fixed`,
        pandas weights are matched to a pandas matrix by their names.
    tol : float, default=1e-9
    steps, max_time, n_jobs
        As for `minimize`. A run that does not converge gives a `ConvergenceWarning`, and a feasible matrix.
    return_report : bool, default=False

    Returns
    -------
    nearest : ndarray or data frame of shape (n, n)
        A data frame keeps its kind and its names. The diagonal and the fixed entries are exact.
    report : Bunch
        If `return_report` is true: the keys of an estimator's `report_`, and the `distance`.

    Raises
    ------
    InfeasibleError
        If no correlation matrix has the fixed entries.

    Examples
    --------
    >>> from oneproj import nearest_correlation
    >>> nearest_correlation([[1, 1, 0], [1, 1, 1], [0, 1, 1]]).round(4)
    array([[1.    , 0.7607, 0.1573],
           [0.7607, 1.    , 0.7607],
           [0.1573, 0.7607, 1.    ]])
    """
    settings = {
        "tol": number(tol, "tol"),
        "steps": optional(count, steps, "steps"),
        "max_time": seconds(max_time),
        "threads": threads(n_jobs),
    }
    floor, return_report, table = (
        number(floor, "floor"),
        flag(return_report, "return_report"),
        _tables.as_table(matrix),
    )
    names = None if table is None else [str(name) for name in table.columns]
    if (
        _is_pandas(matrix)
        and set(matrix.index) == set(matrix.columns)
        and list(matrix.index) != list(matrix.columns)
    ):
        raise ValueError("the matrix has its rows and its columns in different orders")
    given, missing = _without_nan(rows(matrix, "the matrix"))
    limits = (floor, _like(matrix, fixed, "fixed"), _like(matrix, weights, "weights"))
    result, ending = interruptible(
        lambda stop: _core.nearest_correlation(stop, given, missing, limits, names, settings)
    )
    values, distance = conclude(result, ending, "")
    nearest: Any = values.reshape(given.shape)
    if _is_pandas(matrix):
        nearest = type(matrix)(nearest, index=matrix.index, columns=matrix.columns)
    elif table is not None:
        nearest = nw.from_numpy(nearest, table.columns, backend=table.implementation).to_native()
    return (nearest, Bunch(**ending["report"], distance=distance)) if return_report else nearest


def _without_nan(matrix: Rows) -> tuple[Rows, NDArray[np.uintp]]:
    """The matrix with zeros for NaN, and the places of those, row after row."""
    is_nan = np.isnan(matrix.values)
    places = np.flatnonzero(is_nan)
    if matrix.pattern is not None:
        starts, columns = matrix.pattern
        places = (np.searchsorted(starts, places, side="right") - 1) * matrix.shape[1] + columns[places]
    return matrix._replace(values=np.where(is_nan, 0.0, matrix.values)), places.astype(np.uintp)


def _is_pandas(value: Data) -> bool:
    return nw.dependencies.is_pandas_dataframe(value) or nw.dependencies.is_pandas_series(value)


def _like(matrix: Data, other: Data, name: str) -> Rows | None:
    """`other` in the order of `matrix`, a vector as one row."""
    if other is None:
        return None
    if _is_pandas(matrix) and _is_pandas(other):
        for axis, wanted in enumerate([matrix.columns] if other.ndim == 1 else matrix.axes):
            if set(other.axes[axis]) == set(wanted):
                other = other.reindex(wanted, axis=axis)
            elif list(other.axes[axis]) != list(range(len(wanted))):
                raise ValueError(f"{name} has other names than the matrix")
    return rows(other if scipy.sparse.issparse(other) else np.atleast_2d(floats(other, name)), name)
