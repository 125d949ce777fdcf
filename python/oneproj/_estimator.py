"""What all estimators share: the search's settings, the fitted model, and its file."""

import copy
import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

from . import _arguments, _core, _tables
from ._arrays import Data, Json, Rows
from ._model import Model


# The fields make the constructor, which only stores them. Equality and repr stay scikit-learn's.
@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """The only fitted state is one `Model`, which the public attributes read. So a fit that fails changes nothing."""

    method: str = "block"
    tol: float = 1e-6
    steps: int | None = None
    batch: int | None = None
    project_every: int | None = None
    max_time: float | None = None
    radius: float | None = None
    warm_start: bool = False
    random_state: _arguments.Seed = None
    n_jobs: int | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that the command line writes, whole or not at all.

        Parameters
        ----------
        path : str or path-like
            By custom, it ends in ``.safetensors``.
        """
        self._model.native.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Like `oneproj.load`, for a file that must hold this kind of model."""
        model = Model(_core.Model.load(path))
        if not cls._can_hold(model):
            raise ValueError(f"{os.fspath(path)} holds no {cls.__name__}; oneproj.load opens any model")
        return cls._holding(model)

    @property
    def report_(self) -> Bunch:
        """How the fit ended: `status`, `objective`, `violation`, `projections` and the command line's other keys."""
        return Bunch(**copy.deepcopy(self._model["report"]))

    @property
    def n_iter_(self) -> int:
        """The steps that the fit took."""
        return int(self._model["report"]["steps"])

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        columns = self._columns
        return len(columns["named"]) if "named" in columns else int(columns["numbered"]["count"])

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the features, if they had any."""
        if "named" not in self._columns:
            raise AttributeError("there is no feature_names_in_: the features had no names")
        return np.array(self._columns["named"], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")
        return self._fitted

    @property
    def _columns(self) -> Json:
        columns: Json = self._model["columns"]
        return columns

    def _install(self, model: Model) -> Self:
        self._fitted = model
        return self

    def _earlier(self, columns: Json) -> _core.Model | None:
        """The model that a fit on these columns starts from."""
        if not (_arguments.flag(self.warm_start, "warm_start") and self.__sklearn_is_fitted__()):
            return None
        now, before = _tables.names(columns), _tables.names(self._columns)
        if len(now) != len(before) or ("named" in columns and "named" in self._columns and now != before):
            raise ValueError("warm_start needs the features of the last fit, in their order")
        return None if self._model.is_joint else self._model.native

    def _settings(self) -> Json:
        return _arguments.settings(vars(self))

    def _select(self, X: Data) -> Data:
        """The model's columns: by name from a data frame, and else by position."""
        return _tables.select(X, self._columns.get("named"))

    def _check_width(self, width: int) -> None:
        if width != self.n_features_in_:
            name = type(self).__name__
            raise ValueError(
                f"X has {width} features, but {name} is expecting {self.n_features_in_} features as input."
            )

    def _rows(self, X: Data) -> Rows:
        """New rows for the model, as numbers."""
        rows = _tables.features(self._select(X), self._model["types"], self._model["missing"]).rows
        self._check_width(rows.shape[1])
        return rows

    def _frame(self, X: Data) -> _tables.Frame:
        """New rows for the model, with their categories."""

        def fitted(columns: Json) -> list[str]:
            self._check_width(len(_tables.names(columns)))
            return self._model.native.declared()

        return _tables.frame(self._select(X), fitted, self._model["missing"])

    @classmethod
    def _can_hold(cls, model: Model) -> bool:
        raise NotImplementedError

    @classmethod
    def _arguments_of(cls, model: Model) -> Json:
        """The constructor's arguments, as far as the file tells them."""
        return _arguments.from_settings(model["settings"])

    @classmethod
    def _holding(cls, model: Model) -> Self:
        return cls(**cls._arguments_of(model))._install(model)
