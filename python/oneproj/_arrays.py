"""Arrays in the type and layout that the extension borrows. Those that have them are not copied."""

import reprlib
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_array

Array: TypeAlias = NDArray[np.float64]
Json: TypeAlias = dict[str, Any]
# A NumPy array, nested lists, a SciPy sparse matrix or a data frame. No one type covers them.
Data: TypeAlias = Any


class Rows(NamedTuple):
    """A matrix, flat and row after row. A sparse one has a pattern: its row starts and column indices."""

    name: str
    shape: tuple[int, int]
    values: Array
    pattern: tuple[NDArray[np.uintp], NDArray[np.uint32]] | None


def unmasked(values: Data) -> Data:
    """NumPy would drop a mask, and show what it hides."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def floats(values: Data, name: str) -> Array:
    """An array of any shape, contiguous and aligned."""
    try:
        array = np.asarray(unmasked(values))
        if values is None or array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype if array.ndim else values}")
        return np.require(array, np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must hold real numbers: {error}") from None


def vector(values: Data, name: str, length: int) -> Array:
    """One number for each of `length` things, from as many or from one for all."""
    array = floats(values, name)
    if array.shape not in [(), (length,)]:
        raise ValueError(f"{name} must have the shape ({length},), not {array.shape}")
    return array if array.ndim else np.full(length, array)


def rows(matrix: Data, name: str, least_rows: int = 1) -> Rows:
    """Leaves the search for NaN and infinity to the extension, which names their place."""
    if name != "X" and not scipy.sparse.issparse(matrix) and np.ndim(matrix) != 2:
        raise ValueError(f"{name} must be a matrix, not {reprlib.repr(matrix)}")
    matrix = check_array(
        unmasked(matrix),
        accept_sparse="csr",
        dtype=np.float64,
        order=None if scipy.sparse.issparse(matrix) else "C",
        ensure_all_finite=False,
        ensure_min_samples=least_rows,
        input_name=name,
    )
    if isinstance(matrix, np.ndarray):
        return Rows(name, matrix.shape, floats(matrix, name).ravel(), None)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    indices = np.require(matrix.indices[: matrix.nnz], requirements=["C", "A"])
    indices = indices.view(np.uint32) if indices.dtype == np.int32 else indices.astype(np.uint32)
    pattern = (matrix.indptr.astype(np.uintp), indices)
    return Rows(name, matrix.shape, floats(matrix.data[: matrix.nnz], name), pattern)
