"""A caller's functions of shaped points, as the extension calls them: on flat ones, with checked answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, Data, Rows, floats, rows, vector

Shape = tuple[int, ...]


def _flat(answer: Data, shape: Shape, name: str) -> Array:
    array = floats(answer, name)
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but the point has {shape}")
    return array.ravel()


def _scalar(answer: Data, name: str) -> float:
    array = floats(answer, name)
    if array.size != 1:
        raise ValueError(f"{name} must be one number, not of shape {array.shape}")
    return float(array.item())


@dataclass
class Function:
    """An objective, which counts its calls and remembers where it last gave a gradient."""

    draw: Callable[[Array], Data]
    fun: Callable[[Array], float] | None
    shape: Shape
    latest: Array
    # Whether a callback reads `latest`. If not, a single draw is given the point itself.
    is_watched: bool
    draws: int = 0
    values: int = 0

    def gradient(self, point: Array, draws: int) -> Array:
        """The mean of so many draws. Each gets a point of its own, which it may keep or change."""
        shaped = point.reshape(self.shape)
        if draws == 1 and not self.is_watched:
            mean = _flat(self.draw(shaped), self.shape, "the gradient")
        else:
            mean = np.zeros(point.size)
            for _ in range(draws):
                mean += _flat(self.draw(shaped.copy()), self.shape, "the gradient")
            mean /= draws
        self.draws += draws
        self.latest = point
        return mean

    def value(self, point: Array) -> float | None:
        if self.fun is None:
            return None
        self.values += 1
        return _scalar(self.fun(point.reshape(self.shape)), "the value of fun")


class Objective(NamedTuple):
    callbacks: Function
    dim: int
    is_exact: bool
    strong_convexity: float


@dataclass
class Flattened:
    """A set that is written in Python."""

    owner: Any
    shape: Shape

    def oracle(self, point: Array) -> tuple[float, Array]:
        answer = self.owner.oracle(point.reshape(self.shape))
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            raise TypeError(f"a set's oracle must return g and a subgradient, not {answer!r}")
        return _scalar(answer[0], "the oracle's g"), _flat(answer[1], self.shape, "the oracle's subgradient")

    def project(self, point: Array) -> Array:
        return _flat(self.owner.project(point.reshape(self.shape)), self.shape, "the projection")

    def separate(self, point: Array) -> tuple[Rows, Array] | None:
        """None stands for no rows, in whatever form they came."""
        answer = self.owner.separate(point.reshape(self.shape))
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            raise TypeError(f"separate must return A and b, with no rows if none is broken, not {answer!r}")
        if np.shape(answer[0])[:1] == (0,):
            return None
        matrix = rows(answer[0], "the A of separate")
        return matrix, vector(answer[1], "the b of separate", matrix.shape[0])

    def repair(self, point: Array) -> Array | None:
        repair = getattr(self.owner, "repair", None)
        return None if repair is None else _flat(repair(point.reshape(self.shape)), self.shape, "the repair")
