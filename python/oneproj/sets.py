"""Convex sets for `oneproj.minimize`. Each built-in one has `oracle`, `project` and `violation`."""

import math
from dataclasses import KW_ONLY, dataclass

from ._arguments import number
from ._arrays import Data
from ._callbacks import Shape
from ._constraints import inequalities
from ._core import Recipe
from ._set import BuiltIn, Set, side

__all__ = ["PSD", "Polytope", "Set"]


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
    lower: Data = None
    upper: Data = None

    def _recipe(self, shape: Shape) -> Recipe:
        rows, lower, upper = inequalities(self.A, self.lower, self.upper, "A")
        if rows.shape[1] != math.prod(shape):
            raise ValueError(f"A has {rows.shape[1]} columns, but the point has the shape {shape}")
        return Recipe.polytope(rows, lower, upper)


@dataclass(frozen=True, eq=False)
class PSD(BuiltIn):
    """The symmetric matrices with no eigenvalue below `floor`.

    Parameters
    ----------
    floor : float, default=0

    Examples
    --------
    >>> from oneproj import sets
    >>> sets.PSD().project([[1, 2], [2, 1]]).round(9).tolist()
    [[1.5, 1.5], [1.5, 1.5]]
    """

    _: KW_ONLY
    floor: float = 0.0

    def _recipe(self, shape: Shape) -> Recipe:
        return Recipe.psd(side(shape, self), number(self.floor, "floor"))
