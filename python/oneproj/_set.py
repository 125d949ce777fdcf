"""What a set is, whether it is written in Python or built in."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from . import _core
from ._arguments import flag, optional, threads
from ._arrays import Array, Data, floats
from ._callbacks import Flattened, Shape
from ._ending import InfeasibleError, interruptible, warn

# From a flat point and a number of threads to the nearest point, whether it is exact, and any rows in conflict.
Projection: TypeAlias = Callable[[Array, int], tuple[Array, tuple[bool, list[int] | None]]]


class Set(ABC):
    """A closed convex set ``{x : g(x) <= 0}``, with `g` convex. Subclass it to write your own.

    Only `oracle` is required: cutting planes then find the projection. Such an oracle may return unbiased
    estimates. It counts as exact if eight calls agree, unless the attribute ``stochastic`` says otherwise.

    A subclass with its own `project` may add ``repair(x)``, which returns a point nearer the set at a small
    cost. Without it, a repair is one step onto the half-space that the oracle gives.

    Examples
    --------
    >>> import numpy as np
    >>> from oneproj import minimize, sets
    >>> class Disc(sets.Set):
    ...     def oracle(self, x):
    ...         return (x @ x - 1) / 2, x
    >>> result = minimize(lambda x: x - [3, 4], [0, 0], Disc())
    >>> result.x.round(3), result.report.projections
    (array([0.6, 0.8]), 1)
    """

    @abstractmethod
    def oracle(self, x: Array) -> tuple[float, Array]:
        """``g(x)``, and a subgradient of `g` there, in the shape of `x`."""

    def project(self, x: Array) -> Array:
        """The point of the set that is nearest to `x`. By default it is found from the oracle."""
        point = _point(x)
        return _project(_sublevel(self, point.shape).project, point, 1)


class BuiltIn(Set):
    """A set of the solver's own. It takes its size from the point, and checks its arguments when it is used."""

    def oracle(self, x: Data) -> tuple[float, Array]:
        """``g(x)``, and a subgradient of `g` there, in the shape of `x`."""
        point = _point(x)
        subgradient, value = self._recipe(point.shape).oracle(point.ravel())
        return value, subgradient.reshape(point.shape)

    def violation(self, x: Data) -> float:
        """How far `x` is from feasible: zero inside the set."""
        point = _point(x)
        return self._recipe(point.shape).violation(point.ravel())

    def project(self, x: Data, *, n_jobs: int | None = None) -> Array:
        """The point of the set that is nearest to `x`.

        Raises `InfeasibleError` if the set is empty, and gives a `ConvergenceWarning` if an iteration
        stopped short. `n_jobs` is the number of threads, by default one a core.
        """
        point = _point(x)
        return _project(self._projection(point.shape), point, threads(n_jobs))

    def _projection(self, shape: Shape) -> Projection:
        return self._recipe(shape).project

    @abstractmethod
    def _recipe(self, shape: Shape) -> _core.Recipe:
        """The set for points of this shape."""


def recipe(candidate: Any, shape: Shape) -> _core.Recipe:
    if isinstance(candidate, BuiltIn):
        return candidate._recipe(shape)
    if isinstance(candidate, type) or not callable(getattr(candidate, "oracle", None)):
        raise TypeError(f"a set must be an instance with the method oracle, not {candidate!r}")
    project = getattr(candidate, "project", None)
    if project is None or getattr(project, "__func__", None) is Set.project:
        return _sublevel(candidate, shape)
    return _core.Recipe.custom(Flattened(candidate, shape), int(np.prod(shape)))


def _sublevel(owner: Any, shape: Shape) -> _core.Recipe:
    is_sampled = optional(flag, getattr(owner, "stochastic", None), "a set's stochastic")
    return _core.Recipe.sublevel(Flattened(owner, shape), int(np.prod(shape)), is_sampled)


def _project(projection: Projection, point: Array, count: int) -> Array:
    nearest, (is_exact, conflict) = interruptible(lambda _: projection(point.ravel(), count))
    if conflict is not None:
        raise InfeasibleError(conflict)
    if not is_exact:
        warn(
            "the projection did not converge: its result may be neither feasible nor the nearest",
            ConvergenceWarning,
        )
    return nearest.reshape(point.shape)


def side(shape: Shape, owner: Set) -> int:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"{type(owner).__name__} is a set of square matrices, but the point has the shape {shape}"
        )
    return shape[0]


def _point(x: Data) -> Array:
    point = floats(x, "the point")
    if not (finite := np.isfinite(point)).all():
        place = np.argwhere(~finite)[0].tolist()
        raise ValueError(f"the entry at {place} is {point[tuple(place)]}, not a finite number")
    return point
