"""What a fitted regressor or classifier tells of itself: in words, on a page, as SQL, and beside any rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from . import _core, _response, _tables
from ._arguments import count, number, several, texts
from ._arrays import Data, Json
from ._ending import warn, warned
from ._estimator import Estimator
from ._model import Model
from ._response import Offsets, Response


class Text(str):
    """Shows as it prints, also as the last value of a notebook's cell."""

    def __repr__(self) -> str:
        return str(self)


class Page(str):
    """A whole HTML document, which a notebook shows inline."""

    def _repr_html_(self) -> str:
        return str(self)


class Validation(Bunch):  # type: ignore[misc]
    """The figures of ``oneproj validate --json``, as keys and attributes. It prints as text, and shows as a page."""

    def __init__(self, figures: Json, text: str, page: str) -> None:
        super().__init__(**figures)
        # A Bunch would make keys of them.
        object.__setattr__(self, "_text", text)
        object.__setattr__(self, "_page", page)

    def to_html(self) -> str:
        """The page that ``oneproj validate --html`` writes."""
        return Page(self._page)

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return str(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return Validation, (dict(self), self._text, self._page)


class Reports(Estimator):
    """The estimator supplies `_offsets` and `_targets`."""

    def summary(self, *, points: Sequence[float] | None = None) -> str:
        """What ``oneproj show --all`` prints: deviance and AIC, each weight or term with its test, and what binds.

        Parameters
        ----------
        points : (float, float, float), optional
            Add a scorecard. These are a score, its odds against the event, and the points that double them.
        """
        return Text(_core.summary(self._model.native, _scale(points)))

    def to_html(self, *, points: Sequence[float] | None = None) -> str:
        """The page that ``oneproj show --html`` writes. A notebook shows it inline. `points` is as for `summary`."""
        return Page(_core.html(self._model.native, _scale(points)))

    def to_sql(
        self,
        table: str = "data",
        *,
        keep: str | Sequence[str] | None = None,
        points: Sequence[float] | None = None,
    ) -> str:
        """One ``SELECT`` for SQLite or DuckDB that gives each row's ``prediction``, and any event's ``probability``.

        Parameters
        ----------
        table : str, default="data"
            It must have the features, and any offset and exposure, under the names that the fit knew.
        keep : str or list of str, optional
            Its columns that are carried through.
        points : (float, float, float), optional
            Add a column ``points``, on this scale. See `summary`.
        """
        return Text(_core.sql(self._model.native, table, texts(keep, "keep"), _scale(points)))

    def explain(self, X: Data, *, reasons: int | None = None) -> NDArray[Any]:
        """Each term's part of each row's score. With `intercept_` and any offset, a row's parts add up to it.

        A classifier's score is that of its event.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        reasons : int, optional
            Give, in place of the parts, the names of so many terms: those whose parts lie furthest above their
            means on the training rows. Where fewer lie above, the last names are empty.

        Returns
        -------
        ndarray of shape (n_samples, n_terms) or (n_samples, reasons)
            The terms are those of `terms_`, or for a linear model its features. With several scores there is a last
            axis, for `score_names_`.
        """
        frame, warnings = self._frame(X), {}

        def of_score(model: Model) -> NDArray[Any]:
            if reasons is None:
                parts, own = _core.explain(model.native, frame)
                warnings.update(dict.fromkeys(own))
                return parts.reshape(-1, len(model.get("terms") or frame.values))
            names, places, own = _core.reasons(model.native, frame, count(reasons, "reasons"))
            warnings.update(dict.fromkeys(own))
            return np.array(names, dtype=object)[places.reshape(-1, reasons)]

        each = [of_score(model) for model in self._model.parts.values() or [self._model]]
        for warning in warnings:
            warn(warning)
        return np.stack(each, axis=-1) if self._model.is_joint else each[0]

    def validate(
        self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None, exposure: Data = None
    ) -> Validation:
        """Set actual against expected on any rows: in all, by predicted rate, and by each column.

        Parameters
        ----------
        X, y, offset, exposure
            As for `score`.
        sample_weight : array of shape (n_samples,) or str, optional
            By default the column that weighed the fit, if `X` has it.

        Returns
        -------
        Bunch
            With `balance`, `deviance`, `gini`, `calibration`, `columns` and the other keys of
            ``oneproj validate --json``. It prints as text, a notebook shows its page, and `to_html` gives that.
            With several classes or quantiles, `scores` has those keys for each.
        """
        fitted = self._model["roles"]["weight"]
        if sample_weight is None and self._is_role_in(X, fitted):
            sample_weight = fitted
        rows = self._labelled(X, y, sample_weight, offset, exposure)
        validation = Validation(*_core.validate(self._model.native, *rows))
        for warning in validation.warnings:
            warn(warning)
        return validation

    def _deviance_explained(self, X: Data, y: Data, *columns: Data) -> float:
        """Where a constant leaves no deviance it is 1 or 0, as `r2_score` is."""
        own, null = warned(*_core.deviance(self._model.native, *self._labelled(X, y, *columns)))
        return float(1 - own / null if null > 0 else own == 0)

    def _labelled(
        self, X: Data, y: Data, sample_weight: Data, offset: Data, exposure: Data
    ) -> tuple[_tables.Features | _tables.Frame, Response]:
        """New rows under the model's own columns, and their response."""
        weights = _response.series(X, sample_weight, "weight")
        targets = self._targets(y, None if weights is None else weights[1])[1]
        response = Response(targets, None, weights, self._offsets(X, offset, exposure))
        return self._new_rows(X), response

    def _new_rows(self, X: Data) -> _tables.Features | _tables.Frame:
        """In the form that the model takes, under its own columns."""
        if self._model["kind"] == "linear" and not self._model["categories"]:
            return _tables.Features(self._columns, self._rows(X))
        return self._frame(X)._replace(columns=self._columns)

    def _is_role_in(self, X: Data, name: str | None) -> bool:
        """Whether `X` has a column of this name that is no feature."""
        return name in (_tables.given_names(X) or []) and name not in self._columns.get("named", [])

    def _offsets(self, X: Data, offset: Data, exposure: Data) -> Offsets:
        raise NotImplementedError

    def _targets(self, y: Data, weights: Any = None) -> tuple[Any, _tables.Column]:
        raise NotImplementedError


def _scale(points: Any) -> list[float] | None:
    if points is None:
        return None
    if len(numbers := several(points, "points")) != 3:
        raise ValueError(f"points takes a score, its odds and the points that double them, not {points!r}")
    return [number(figure, "points") for figure in numbers]
