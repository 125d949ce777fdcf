"""A quadratic objective, whose Hessian the solver can use."""

from dataclasses import dataclass

import numpy as np

from ._arguments import number
from ._arrays import Array, Data, Rows, floats, rows


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The convex function ``x @ P @ x / 2 + q @ x + r`` of ``x.ravel()``, in place of `minimize`'s gradient.

    Over a polytope or a conic set it makes a QP, an LP or an SDP, which the default method solves by Newton
    steps.

    Parameters
    ----------
    P : array or sparse matrix of shape (x.size, x.size), or None
        Positive semidefinite, with both triangles. None makes the objective linear.
    q : array of shape (x.size,), or in the shape of `x`
    r : float, default=0
        It moves no optimum, but `tol` is relative to the value.

    Examples
    --------
    >>> from oneproj import Quadratic, minimize, sets
    >>> result = minimize(Quadratic([[2, 0], [0, 2]], [-1, 0]), [0, 0], sets.Simplex())
    >>> result.success, result.x.round(6).tolist()
    (True, [0.75, 0.25])
    """

    P: Data
    q: Data
    r: float = 0.0

    def _terms(self, x: Array) -> tuple[Rows, Array, float]:
        linear = floats(self.q, "q")
        if linear.shape not in [x.shape, (x.size,)]:
            raise ValueError(f"q has the shape {linear.shape}, but the point has {x.shape}")
        if self.P is None:
            pattern = (np.zeros(x.size + 1, np.uintp), np.zeros(0, np.uint32))
            hessian = Rows("P", (x.size, x.size), np.zeros(0), pattern)
        else:
            hessian = rows(self.P, "P")
        return hessian, linear.ravel(), number(self.r, "r")
