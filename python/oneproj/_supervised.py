"""Regressors and classifiers, over any model that gives each row a score."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from . import _core, _losses, _response, _tables
from ._arguments import number, several
from ._arrays import Array, Data, Json
from ._chunks import About, Chunk, Chunked, Labels, Task, weight_of
from ._ending import warned
from ._model import Model
from ._reports import Reports
from ._response import Offsets, Response


class Supervised(Chunked, Reports):
    """A kind of model supplies `_solve`, `_pose`, `_score_rows` and `_limit_rows`, and a task `_loss` and `_targets`."""

    _KIND: ClassVar[str]

    def fit(
        self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None, exposure: Data = None
    ) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight, offset, exposure : array of shape (n_samples,) or str, optional
            Row weights, a fixed part of the score, and an offset of ``log(exposure)``. A string names a
            column of `X`, which is then no feature, and which `predict` finds by itself. An exposure needs a
            loss with a log link. A row without weight, or without both exposure and count, is left out.

        Returns
        -------
        self

        Raises
        ------
        InfeasibleError
            If the constraints contradict each other.
        UnboundedError
            If the loss has no minimum.
        """
        X, response, labels = self._split(X, y, sample_weight, offset, exposure)
        return self._install(Model(self._solve_or_restart(X, response), labels))

    def partial_fit(
        self,
        X: Data,
        y: Data,
        *,
        classes: Data = None,
        sample_weight: Data = None,
        offset: Data = None,
        exposure: Data = None,
    ) -> Self:
        """Learn from one more chunk of rows, in memory that does not grow with them.

        Nothing is projected until the model is read, which is also when an infeasible problem raises. The
        chunks should be in random order, unless the loss is squared. `fit` starts afresh. With more than two
        classes, or several quantiles, the rows are kept, up to about four million numbers.

        Parameters
        ----------
        X, y, sample_weight, offset, exposure
            As for `fit`. A category may first appear in any chunk.
        classes : array of shape (n_classes,), optional
            A classifier's labels. They are needed only to read the model before all have appeared.

        Returns
        -------
        self
        """
        X = self._like_earlier(X, sample_weight, offset, exposure)
        chunk, about = self._chunk(X, y, sample_weight=sample_weight, offset=offset, exposure=exposure)
        return self._learn(chunk, about, None if classes is None else self._targets(classes)[0])

    @property
    def intercept_(self) -> Any:
        """The constant part of the score: a float, or an array with one for each of `score_names_`."""
        intercept = self._model.tensor("intercept")
        return intercept[:, 0] if self._model.is_joint else float(intercept[0])

    @property
    def score_names_(self) -> list[str]:
        """What each of several scores is called: a quantile's level, a label, or ``"high vs low"``."""
        if not self._model.is_joint:
            raise AttributeError("there is no score_names_: the model has one score")
        return list(self._model.parts)

    @property
    def multipliers_(self) -> Array:
        """One for each constraint row: positive at an upper limit, negative at a lower, and else zero.

        Several scores each have a row of them.
        """
        return self._model.tensor("multipliers")

    @property
    def binding_(self) -> list[tuple[str, float]]:
        """Up to 200 constraints that bind, in words, each with its multiplier, the largest first."""
        binding = [
            (f"{name}: {text}" if name else text, float(model.tensor("multipliers")[int(row)]))
            for name, model in (self._model.parts or {"": self._model}).items()
            for row, text in model["constraints"]["binding"].items()
        ]
        return sorted(binding, key=lambda pair: -abs(pair[1]))

    @property
    def aic_(self) -> float | None:
        """Akaike's criterion, with effective degrees of freedom. None if the loss is no likelihood, or has several scores."""
        return (self._model.get("summary") or {}).get("aic")

    def predict_interval(
        self, X: Data, level: float = 0.95, *, offset: Data = None, exposure: Data = None
    ) -> Array:
        """A confidence interval of each row's prediction.

        It is about the model's mean or quantile, not about where a single target may fall.

        Parameters
        ----------
        X, offset, exposure
            As for `predict`.
        level : float, default=0.95

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper limit.
        """
        if self._model.is_joint:
            raise ValueError("a model of several classes or quantiles has no intervals")
        return self._limit_rows(X, self._offsets(X, offset, exposure), number(level, "level")).reshape(-1, 2)

    def _scores(self, X: Data, offset: Data, exposure: Data, as_probabilities: bool = False) -> Array:
        """Several have a column for each quantile, or for each class in the model's order."""
        model, offsets = self._model, self._offsets(X, offset, exposure)
        if not model.is_joint:
            return self._score_rows(X, offsets)
        width = len(model["joining"]["levels"] if model.classes is None else model.classes)
        return warned(*model.native.joint_scores(self._new_rows(X), offsets, as_probabilities)).reshape(
            -1, width
        )

    def _offsets(self, X: Data, offset: Data, exposure: Data) -> Offsets:
        def series(given: Data, role: str) -> _response.Series:
            name = self._model["roles"][role]
            if given is None and name is not None:
                if not self._is_role_in(X, name):
                    raise ValueError(
                        f"the model was fitted with an {role}: pass {role}=, or a column {name!r}"
                    )
                given = name
            return _response.series(X, given, role)

        return Offsets(series(offset, "offset"), series(exposure, "exposure"))

    def _solve_or_restart(self, X: Data, response: Response) -> _core.Model:
        """A model of other units or another loss can be so bad a start that its scores overflow."""
        try:
            return self._solve(X, response)
        except RuntimeError:
            if not (self.warm_start and self.__sklearn_is_fitted__()):
                raise
        cold = copy.copy(self)
        cold.warm_start = False
        return cold._solve(X, response)

    def _means(self, scores: Array) -> Array:
        return _core.Model.means(self._model["settings"]["loss"], scores)

    def _loss(self) -> Json:
        raise NotImplementedError

    def _targets(self, y: Data, weights: Array | None = None) -> tuple[Labels, _tables.Column]:
        """A classifier's distinct labels, and the column of targets."""
        raise NotImplementedError

    def _class_order(self) -> list[str] | None:
        return None

    def _quantiles(self) -> tuple[float, ...]:
        """The levels, if each is to have a column."""
        return ()

    def _split(
        self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None, exposure: Data = None
    ) -> tuple[Data, Response, Labels]:
        """The features, the response, and a classifier's distinct labels."""
        labels, targets = self._targets(y, _weights(X, sample_weight))
        X, response = _response.split(X, y, targets, sample_weight, offset, exposure)
        return X, response._replace(class_order=self._class_order()), labels

    def _chunk(self, X: Data, y: Data, **columns: Data) -> tuple[Chunk, About]:
        X, response, labels = self._split(X, y, **columns)
        inputs, task = self._pose(X)
        return Chunk(inputs, response), About(task, inputs.columns, labels, weight_of(response))

    def _pose(self, X: Data) -> tuple[_tables.Features | _tables.Frame, Task]:
        raise NotImplementedError

    def _solve(self, X: Data, response: Response) -> _core.Model:
        raise NotImplementedError

    def _score_rows(self, X: Data, offsets: Offsets) -> Array:
        raise NotImplementedError

    def _limit_rows(self, X: Data, offsets: Offsets, level: float) -> Array:
        raise NotImplementedError

    @classmethod
    def _can_hold(cls, model: Model) -> bool:
        return model["kind"] == cls._KIND and (model.classes is not None) == issubclass(cls, Classifier)

    @classmethod
    def _arguments_of(cls, model: Model) -> Json:
        return super()._arguments_of(model) | _losses.arguments(model["settings"]["loss"])


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(RegressorMixin, Supervised):  # type: ignore[misc]
    loss: str = "squared"
    delta: float = 1.0
    quantile: float | Sequence[float] = 0.5
    power: float = 1.5
    theta: float | None = None

    @property
    def theta_(self) -> float:
        """Of the negative binomial loss, as given or estimated: the variance is ``mean + mean**2 / theta_``."""
        if "theta" not in (loss := self._model["settings"]["loss"]):
            raise AttributeError(f"the model was fitted with the {loss['name']} loss, which has no theta_")
        return float(loss["theta"])

    def predict(self, X: Data, *, offset: Data = None, exposure: Data = None) -> Array:
        """Predict each row: its score, or under a loss with a log or logit link its mean.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            A frame's columns are matched by name, in any order.
        offset, exposure : array of shape (n_samples,), float or str, optional
            Needed if the fit had them, unless they were columns that `X` has too.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_quantiles) for a list of quantiles
        """
        scores = self._scores(X, offset, exposure)
        return scores if self._model.is_joint else self._means(scores)

    def score(
        self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None, exposure: Data = None
    ) -> float:
        """The share of the deviance that is explained under a log or logit link, and else that of the variance.

        For a list of quantiles it is that of their summed pinball loss. It is measured against the best constant,
        with the same offset and exposure.
        """
        loss = _losses.named(self._model["settings"]["loss"]["name"])
        if self._model.is_joint or (loss is not None and (loss.is_positive or loss.has_probabilities)):
            return self._deviance_explained(X, y, sample_weight, offset, exposure)
        return float(
            r2_score(
                y, self.predict(X, offset=offset, exposure=exposure), sample_weight=_weights(X, sample_weight)
            )
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        loss = _losses.named(self.loss)
        tags.target_tags.positive_only = loss is not None and loss.is_positive
        return tags

    def _loss(self) -> Json:
        first = {"quantile": levels[0]} if (levels := self._quantiles()) else {}
        return _losses.of_estimator(self, has_classes=False, **first)

    def _quantiles(self) -> tuple[float, ...]:
        if not np.iterable(self.quantile) or isinstance(self.quantile, str):
            return ()
        if self.loss != "quantile":
            raise ValueError(f'a list of quantiles needs loss="quantile", not {self.loss!r}')
        levels = tuple(number(level, "quantile") for level in several(self.quantile, "quantile"))
        if not levels or isinstance(self.quantile, set | frozenset):
            raise ValueError(f"quantile must be a level or a list of levels, not {self.quantile!r}")
        return levels

    @classmethod
    def _arguments_of(cls, model: Model) -> Json:
        levels = {"quantile": list(model["joining"]["levels"])} if model.is_joint else {}
        return super()._arguments_of(model) | levels

    def _targets(self, y: Data, weights: Array | None = None) -> tuple[None, _tables.Column]:
        return None, _response.quantities(y)


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Supervised):  # type: ignore[misc]
    loss: str = "logistic"
    class_order: Sequence[Any] | None = None

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted, whatever the `class_order`."""
        return np.array(self._model.classes)[self._model.ranks]

    def decision_function(self, X: Data, *, offset: Data = None, exposure: Data = None) -> Array:
        """For each row, the score of the second of two `classes_`, or of each of more.

        The constraints are about the event's score, which is the negative of this if `class_order` makes the
        first of `classes_` the event.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            A frame's columns are matched by name, in any order.
        offset, exposure : array of shape (n_samples,), float or str, optional
            Needed if the fit had them, unless they were columns that `X` has too.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_classes) for more than two
        """
        scores = self._scores(X, offset, exposure)
        if self._model.is_joint:
            return scores[:, self._model.ranks]
        return -scores if self._model.is_reversed else scores

    def predict(self, X: Data, *, offset: Data = None, exposure: Data = None) -> NDArray[Any]:
        """The label of each row. The arguments are those of `decision_function`."""
        scores = self._scores(X, offset, exposure)
        positions = scores.argmax(axis=1) if self._model.is_joint else (scores > 0).astype(np.intp)
        return np.array(self._model.classes)[positions]

    @available_if(lambda self: _has_probabilities(self.loss))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data, *, offset: Data = None, exposure: Data = None) -> Array:
        """Under the logistic loss, the probability of each of `classes_`, in a column each."""
        if not _has_probabilities(name := self._model["settings"]["loss"]["name"]):
            raise ValueError(f"the model was fitted with the {name} loss, which gives no probabilities")
        if self._model.is_joint:
            return self._scores(X, offset, exposure, as_probabilities=True)[:, self._model.ranks]
        scores = self.decision_function(X, offset=offset, exposure=exposure)
        return np.column_stack([self._means(-scores), self._means(scores)])

    def predict_interval(
        self, X: Data, level: float = 0.95, *, offset: Data = None, exposure: Data = None
    ) -> Array:
        """A confidence interval of the probability of the second of `classes_`, as two limits for each row."""
        limits = super().predict_interval(X, level, offset=offset, exposure=exposure)
        return 1 - limits[:, ::-1] if self._model.is_reversed else limits

    def score(
        self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None, exposure: Data = None
    ) -> float:
        """The accuracy of `predict`."""
        return float(
            accuracy_score(
                y, self.predict(X, offset=offset, exposure=exposure), sample_weight=_weights(X, sample_weight)
            )
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = _has_probabilities(self.loss)
        return tags

    def _loss(self) -> Json:
        return _losses.of_estimator(self, has_classes=True)

    def _class_order(self) -> list[str] | None:
        if self.class_order is None:
            return None
        labels = several(self.class_order, "class_order")
        if len(labels) < 2 or isinstance(self.class_order, set | frozenset):
            raise ValueError(
                f"class_order must list two labels or more, from low to high, not {self.class_order!r}"
            )
        return [_tables.text(label) for label in labels]

    @classmethod
    def _arguments_of(cls, model: Model) -> Json:
        is_ordered = model.is_joint and model["joining"]["name"] == "ordered-classes"
        order = np.array(model.classes).tolist() if is_ordered or (np.diff(model.ranks) < 0).any() else None
        return super()._arguments_of(model) | {"class_order": order}

    def _targets(self, y: Data, weights: Array | None = None) -> tuple[NDArray[Any], _tables.Column]:
        labels, column = _response.labels(y, weights)
        if len(labels) > 2 and self.loss == "hinge":
            raise ValueError(
                f"Only binary classification is supported by the hinge loss. y has {len(labels)} classes; "
                'for more than two, use loss="logistic"'
            )
        if labels.dtype.kind in "OU" and all(isinstance(label, str) for label in labels):
            _response.check_text_labels(labels.tolist())
        return labels, column


def _has_probabilities(name: Any) -> bool:
    loss = _losses.named(name)
    return loss is not None and loss.has_probabilities


def _weights(X: Data, given: Data) -> Array | None:
    named = _response.series(X, given, "weight")
    return None if named is None else named[1]
