"""Pairs and triplets as metric-learn takes them: points, or indices that a preprocessor turns into points."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from . import _tables
from ._arrays import Array, Data, floats

Indices = NDArray[np.uintp]


class Tuples(NamedTuple):
    """Pairs if there are labels, and else triplets. The flat `indices` count among so many `rows`."""

    indices: Indices
    similar: NDArray[np.bool_] | None
    weights: Array | None
    rows: int


def look_up(indices: NDArray[Any], preprocessor: Data) -> Data:
    """The points that a flat array of indices stands for."""
    if callable(preprocessor):
        points = preprocessor(indices)
        if np.shape(points)[:1] != indices.shape:
            raise ValueError(
                f"the preprocessor returned the shape {np.shape(points)} for {len(indices)} indices"
            )
        return points
    indices = _positions(indices, preprocessor).astype(np.intp)
    if (table := _tables.as_table(preprocessor)) is not None:
        return table[indices].to_native()
    return (preprocessor.tocsr() if scipy.sparse.issparse(preprocessor) else np.asarray(preprocessor))[
        indices
    ]


def unpack(tuples: Data, size: int, preprocessor: Data, *, to_fit: bool) -> tuple[Data, Indices]:
    """Points, and the position among them of each member of each tuple.

    A fit gets each point once, since it holds points out to choose its penalty. It gets all of an array
    preprocessor, which is then not copied, as the command line gets all of its file.
    """
    name, tuples = {2: "pairs", 3: "triplets"}[size], np.asarray(tuples)
    if tuples.ndim not in ((3,) if preprocessor is None else (2, 3)) or tuples.shape[1] != size:
        raise ValueError(
            f"{name} must be points of shape (n, {size}, n_features), or with a preprocessor "
            f"indices of shape (n, {size}); the shape is {tuples.shape}"
        )
    if tuples.size == 0:
        raise ValueError(f"there are no {name}, or they have no features: the shape is {tuples.shape}")
    if tuples.ndim == 3:
        points = floats(tuples, name).reshape(-1, tuples.shape[2])
        if not (finite := np.isfinite(points).all(axis=1)).all():
            raise ValueError(f"{name}[{finite.argmin() // size}] holds NaN or infinity")
        places = np.arange(len(points))
        if to_fit:
            as_bytes = points.view(f"V{points.itemsize * points.shape[1]}").ravel()
            _, firsts, places = np.unique(as_bytes, return_index=True, return_inverse=True)
            points = points[firsts]
    elif to_fit and not callable(preprocessor):
        return preprocessor, _positions(tuples, preprocessor)
    else:
        distinct, places = np.unique(tuples, return_inverse=True)
        points = look_up(distinct, preprocessor)
    return points, places.astype(np.uintp).reshape(-1, size)


def _positions(indices: NDArray[Any], points: Data) -> Indices:
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices into the preprocessor must be integers, not {indices.dtype}")
    if len(np.shape(points)) != 2:
        raise TypeError("the preprocessor must be a matrix of points, or a function from indices to points")
    rows = np.shape(points)[0]
    if (outside := (indices < 0) | (indices >= rows)).any():
        raise ValueError(f"the index {indices[outside][0]} is outside the preprocessor's {rows} rows")
    return np.ascontiguousarray(indices, dtype=np.uintp)
