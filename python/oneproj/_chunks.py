"""Rows that come in chunks, and the estimator that learns from one after the other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core, _tables
from ._arrays import Data, Json, Rows
from ._constraints import Constraints
from ._ending import interruptible, warn
from ._estimator import Estimator
from ._model import Model
from ._response import Response
from ._tuples import Tuples

Labels: TypeAlias = NDArray[Any] | None
NO_CONSTRAINTS = Constraints(None, None, None, [])
Outcome: TypeAlias = tuple[_core.Model | None, Json]


class Chunk(NamedTuple):
    inputs: _tables.Features | _tables.Frame
    response: Response | Tuples


class Task(NamedTuple):
    kind: str
    options: Json
    constraints: Constraints = NO_CONSTRAINTS
    prior: Rows | None = None
    categorical: tuple[str, ...] = ()
    quantiles: tuple[float, ...] = ()


class About(NamedTuple):
    """What Python must know of some rows. Its size does not grow with them."""

    task: Task
    columns: Json
    labels: Labels
    weight: float

    def plus(self, later: "About") -> "About":
        return later._replace(labels=distinct(self.labels, later.labels), weight=self.weight + later.weight)


def distinct(*each: Labels) -> Labels:
    """All these labels, once each."""
    given = [labels for labels in each if labels is not None]
    if not given:
        return None
    every = np.concatenate(given)
    return every[list({_tables.text(label): at for at, label in enumerate(every.tolist())}.values())]


def weight_of(response: Response) -> float:
    rows = len(response.targets[1] if isinstance(response.targets, tuple) else response.targets)
    weights = np.broadcast_to(1.0, rows) if response.weights is None else response.weights[1]
    exposure = response.offsets.exposure
    if exposure is not None and len(exposure[1]) == len(weights):
        weights = weights[exposure[1] != 0]
    return float(weights.sum())


@dataclass
class Progress:
    """The unprojected state of `partial_fit`, and its model once that has been read."""

    partial: _core.Partial
    about: About
    settings: Json
    model: Model | None = None


class Chunked(Estimator):
    """A kind of model supplies `_chunk` and `_conclude`, and gets `partial_fit` and `oneproj.dask.fit`."""

    def _chunk(self, X: Data, y: Data, **columns: Data) -> tuple[Chunk, About]:
        """Some rows as the solver takes them. The `columns` are the other arguments of `fit`."""
        raise NotImplementedError

    def _conclude(self, run: Callable[[Task], Outcome], task: Task, weight: float) -> _core.Model:
        """The model that `run` gives on rows of this total `weight`, or the exception that says why none."""
        raise NotImplementedError

    def _like_earlier(self, X: Data, *roles: Data) -> Data:
        """The columns of earlier chunks in their order, and those of the `roles` that are names."""
        if not (self.__sklearn_is_fitted__() and "named" in self._columns):
            return X
        return _tables.select(X, self._columns["named"] + [role for role in roles if isinstance(role, str)])

    def _learn(self, chunk: Chunk, about: About, classes: Labels = None) -> Self:
        before: Progress | None = vars(self).get("_progress")
        if self.__sklearn_is_fitted__():
            self._check_width(len(_tables.names(about.columns)))
        partial, settings = _core.Partial() if before is None else before.partial, self._settings()
        expected = [] if classes is None else [_tables.text(label) for label in classes.tolist()]
        partial = interruptible(lambda _: partial.after(about.task, chunk, expected, settings))
        about = about._replace(labels=distinct(classes, about.labels))
        if self.__dict__.pop("_fitted", None) is not None:
            warn("partial_fit starts afresh: a model from fit or from a file does not remember its rows")
        self._progress = Progress(partial, about if before is None else before.about.plus(about), settings)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_progress" in vars(self) or super().__sklearn_is_fitted__()

    @property
    def _columns(self) -> Json:
        return self._progress.about.columns if "_progress" in vars(self) else super()._columns

    @property
    def _model(self) -> Model:
        if "_progress" not in vars(self):
            return super()._model
        progress = self._progress

        def run(task: Task) -> Outcome:
            model, ending = interruptible(lambda stop: progress.partial.fit(stop, task, progress.settings))
            # One pass proves nothing, which is no news to whoever asked for one.
            is_as_asked = ending["report"]["status"] == "step_limit" and ending["report"]["objective"] is None
            return model, (ending | {"report": {"status": "converged"}} if is_as_asked else ending)

        if progress.model is None:
            task, _, labels, weight = progress.about
            progress.model = Model(self._conclude(run, task, weight), labels)
        return progress.model

    def _install(self, model: Model) -> Self:
        self.__dict__.pop("_progress", None)
        return super()._install(model)
