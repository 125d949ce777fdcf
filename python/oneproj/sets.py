"""Convex sets for `oneproj.minimize`. Each built-in one has `oracle`, `project` and `violation`."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

import numpy as np

from ._arguments import count, number, optional
from ._arrays import Array, Data, Rows, floats, rows, vector
from ._callbacks import Flattened, Shape
from ._constraints import inequalities
from ._core import Recipe, project_on_polytope
from ._set import BuiltIn, Projection, Set, recipe, side

__all__ = [
    "PSD",
    "Box",
    "Correlation",
    "Ellipsoid",
    "Intersection",
    "L1Ball",
    "Lazy",
    "MatrixInequality",
    "NuclearBall",
    "Polytope",
    "Set",
    "Simplex",
    "SpectralBall",
]

Set.__module__ = __name__


def __dir__() -> list[str]:
    return __all__


@dataclass(frozen=True, eq=False)
class Polytope(BuiltIn):
    """The points with ``lower <= A @ x.ravel() <= upper``.

    Parameters
    ----------
    A : array or sparse matrix of shape (n_constraints, x.size)
    lower, upper : float or array of shape (n_constraints,), optional
        The one left out is infinite. Equal limits make an equality.

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.Polytope([[1, -1]], upper=0).project([3, 1]).round(9)
    array([2., 2.])
    """

    A: Data
    _: KW_ONLY
    lower: Data = None
    upper: Data = None

    def _recipe(self, shape: Shape) -> Recipe:
        return Recipe.polytope(*self._arrays(shape))

    def _projection(self, shape: Shape) -> Projection:
        return partial(project_on_polytope, *self._arrays(shape))

    def _arrays(self, shape: Shape) -> tuple[Rows, Array, Array]:
        matrix, lower, upper = inequalities(self.A, self.lower, self.upper, "A")
        return _fitting(matrix, shape), lower, upper


@dataclass(frozen=True, eq=False)
class Lazy(BuiltIn):
    """A polytope ``A @ x.ravel() <= b`` with too many rows to write down. Only those that matter are kept.

    Parameters
    ----------
    separate : callable
        ``separate(x)`` returns ``(A, b)`` for some rows that `x` breaks, the worst among them, and no rows if
        there are none. `A` is an array or a sparse matrix. Many rows a call, spread over `x`, save steps.

    Examples
    --------
    >>> import numpy as np
    >>> from oneproj import sets
    >>> ball = sets.Lazy(lambda x: ([np.sign(x)], [1]))  # abs(x).sum() <= 1
    >>> ball.project([2, -2]).round(9)
    array([ 0.5, -0.5])
    """

    separate: Callable[[Array], tuple[Data, Data]]

    def _recipe(self, shape: Shape) -> Recipe:
        if not callable(self.separate):
            raise TypeError(f"separate must be a function, not {self.separate!r}")
        return Recipe.lazy(Flattened(self, shape), math.prod(shape))


@dataclass(frozen=True, eq=False)
class Box(BuiltIn):
    """The points with ``lower <= x <= upper``.

    Parameters
    ----------
    lower, upper : float or array, optional
        They are broadcast to the shape of `x`. One that is left out is infinite.

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.Box(0, [1, 2]).project([-3, 3])
    array([0., 2.])
    """

    lower: Data = None
    upper: Data = None

    def _recipe(self, shape: Shape) -> Recipe:
        lower = _spread(-math.inf if self.lower is None else self.lower, "lower", shape)
        return Recipe.bounds(lower, _spread(math.inf if self.upper is None else self.upper, "upper", shape))


@dataclass(frozen=True, eq=False)
class Simplex(BuiltIn):
    """The points with no negative entry, whose entries sum to `total`.

    Parameters
    ----------
    total : float, default=1

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.Simplex().project([1, 0.5, -1])
    array([0.75, 0.25, 0.  ])
    """

    total: float = 1.0

    def _recipe(self, shape: Shape) -> Recipe:
        return Recipe.simplex(math.prod(shape), number(self.total, "total"))


@dataclass(frozen=True, eq=False)
class L1Ball(BuiltIn):
    """The points with ``abs(x).sum() <= radius``.

    Parameters
    ----------
    radius : float, default=1

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.L1Ball(2).project([3, -2, 0.5])
    array([ 1.5, -0.5,  0. ])
    """

    radius: float = 1.0

    def _recipe(self, shape: Shape) -> Recipe:
        return Recipe.l1_ball(math.prod(shape), number(self.radius, "radius"))


@dataclass(frozen=True, eq=False, kw_only=True)
class PSD(BuiltIn):
    """The symmetric matrices whose eigenvalues lie from `floor` to `ceiling`.

    Parameters
    ----------
    floor : float, default=0
    ceiling : float, optional
    max_trace, exact_trace : float, optional
        At most one of the two. An exact trace of 1 gives the density matrices.

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.PSD().project([[1, 2], [2, 1]]).round(9).tolist()
    [[1.5, 1.5], [1.5, 1.5]]
    """

    floor: float = 0.0
    ceiling: float | None = None
    max_trace: float | None = None
    exact_trace: float | None = None

    def _recipe(self, shape: Shape) -> Recipe:
        if self.max_trace is not None and self.exact_trace is not None:
            raise ValueError("give max_trace or exact_trace, not both")
        limits = [
            optional(number, getattr(self, name), name) for name in ["ceiling", "max_trace", "exact_trace"]
        ]
        return Recipe.psd(side(shape, self), number(self.floor, "floor"), *limits)


@dataclass(frozen=True, eq=False, kw_only=True)
class Correlation(BuiltIn):
    """The correlation matrices. To project with weights, limits or a report, see `oneproj.nearest_correlation`.

    Parameters
    ----------
    floor : float, default=0
        The least eigenvalue.
    fixed : dict from (row, column) to float, optional
        Entries that are held, with their mirror images.

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.Correlation(floor=0.5).project([[1, 2], [2, 1]]).round(6).tolist()
    [[1.0, 0.5], [0.5, 1.0]]
    """

    floor: float = 0.0
    fixed: Mapping[tuple[int, int], float] | None = None

    def _recipe(self, shape: Shape) -> Recipe:
        fixed = {} if self.fixed is None else self.fixed
        if not (
            isinstance(fixed, Mapping) and all(isinstance(key, tuple) and len(key) == 2 for key in fixed)
        ):
            raise TypeError("fixed must be a dict from (row, column) to a value")
        entries = [
            (count(row, "a fixed row"), count(col, "a fixed column"), number(value, "a fixed value"))
            for (row, col), value in fixed.items()
        ]
        return Recipe.correlation(side(shape, self), number(self.floor, "floor"), entries)


@dataclass(frozen=True, eq=False, kw_only=True)
class SpectralBall(BuiltIn):
    """The matrices, square or not, with no singular value above `radius`.

    Parameters
    ----------
    radius : float, default=1

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.SpectralBall().project([[3, 4]]).round(9)
    array([[0.6, 0.8]])
    """

    radius: float = 1.0

    def _recipe(self, shape: Shape) -> Recipe:
        return Recipe.spectral_ball(*_sides(shape, self), number(self.radius, "radius"))


@dataclass(frozen=True, eq=False)
class NuclearBall(BuiltIn):
    """The matrices, square or not, whose singular values sum to at most `radius`.

    Parameters
    ----------
    radius : float, default=1

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.NuclearBall(2).project([[3, 0], [0, 2]]).round(9).tolist()
    [[1.5, 0.0], [0.0, 0.5]]
    """

    radius: float = 1.0

    def _recipe(self, shape: Shape) -> Recipe:
        return Recipe.nuclear_ball(*_sides(shape, self), number(self.radius, "radius"))


@dataclass(frozen=True, eq=False)
class Ellipsoid(BuiltIn):
    """The points with ``norm(A @ x.ravel() - b) <= radius``: a convex quadratic constraint.

    Parameters
    ----------
    A : array or sparse matrix of shape (m, x.size)
        Of any rank.
    b : float or array of shape (m,), default=0
    radius : float, default=1

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.Ellipsoid([[1, 0]], b=1, radius=2).project([5, 7]).round(9)
    array([3., 7.])
    """

    A: Data
    b: Data = 0.0
    _: KW_ONLY
    radius: float = 1.0

    def _recipe(self, shape: Shape) -> Recipe:
        matrix = _fitting(rows(self.A, "A"), shape)
        return Recipe.ellipsoid(matrix, vector(self.b, "b", matrix.shape[0]), number(self.radius, "radius"))


class MatrixInequality(BuiltIn):
    """The points for which ``sum(x[i] * coefficients[i]) - constant`` is positive semidefinite.

    Parameters
    ----------
    constant : symmetric array or sparse matrix
    coefficients : list of such, one for each entry of the point

    Examples
    --------
    >>> from oneproj import sets
    >>> corners = [[[1, 0], [0, 0]], [[0, 0], [0, 1]]]
    >>> hyperbola = sets.MatrixInequality([[0, -1], [-1, 0]], corners)  # x[0] * x[1] >= 1
    >>> hyperbola.project([0, 0]).round(3)
    array([1., 1.])
    """

    def __init__(self, constant: Data, coefficients: Sequence[Data]) -> None:
        self._blocks = [(constant, coefficients)]

    def with_block(self, constant: Data, coefficients: Sequence[Data]) -> Self:
        """A new set, which also obeys this inequality of any size in the same variables."""
        narrower = copy.copy(self)
        narrower._blocks = [*self._blocks, (constant, coefficients)]
        return narrower

    def _recipe(self, shape: Shape) -> Recipe:
        blocks = []
        for constant, coefficients in self._blocks:
            if len(coefficients) != math.prod(shape):
                raise ValueError(
                    f"there are {len(coefficients)} coefficients, but the point has the shape {shape}"
                )
            matrices = [rows(matrix, f"coefficients[{at}]") for at, matrix in enumerate(coefficients)]
            blocks.append((rows(constant, "constant"), matrices))
        return Recipe.matrix_inequality(blocks)


class Intersection(BuiltIn):
    """The points that lie in all of `members`.

    Parameters
    ----------
    *members : Set
        Built in, or written in Python.

    Examples
    --------
    >>> from oneproj import sets
    >>> disc, right = sets.Ellipsoid([[1, 0], [0, 1]]), sets.Polytope([[1, 0]], lower=0.6)
    >>> sets.Intersection(disc, right).project([0, 5]).round(3)
    array([0.6, 0.8])
    """

    def __init__(self, *members: Set) -> None:
        self._members = members

    def _recipe(self, shape: Shape) -> Recipe:
        return Recipe.intersection([recipe(member, shape) for member in self._members])


def _spread(bounds: Data, name: str, shape: Shape) -> Array:
    array = floats(bounds, name)
    try:
        return np.broadcast_to(array, shape).flatten()
    except ValueError:
        raise ValueError(f"{name} has the shape {array.shape}, but the point has {shape}") from None


def _sides(shape: Shape, owner: Set) -> tuple[int, int]:
    if len(shape) != 2:
        raise ValueError(f"{type(owner).__name__} is a set of matrices, but the point has the shape {shape}")
    return shape[0], shape[1]


def _fitting(matrix: Rows, shape: Shape) -> Rows:
    if matrix.shape[1] != math.prod(shape):
        raise ValueError(f"A has {matrix.shape[1]} columns, but the point has the shape {shape}")
    return matrix
