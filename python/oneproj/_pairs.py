"""A metric learned from labelled pairs, and the threshold that classifies new ones."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import roc_auc_score

from ._arguments import choice, number
from ._arrays import Array, Data, floats, vector
from ._chunks import About, Chunk
from ._metric import Metric
from ._model import Model


@dataclass(kw_only=True, eq=False, repr=False)
class PairsMetricLearner(ClassifierMixin, Metric):  # type: ignore[misc]
    """A Mahalanobis distance under which similar pairs are near, and the others far.

    Parameters
    ----------
    loss, l2, n_components, prior, preprocessor, warm_start, tol
        As for `TripletsMetricLearner`.
    method, steps, batch, project_every, max_time, radius, random_state, n_jobs
        As for `minimize`. None is needed.

    Attributes
    ----------
    threshold_ : float
        The greatest distance of a pair that is called similar.
    components_, l2_, report_
        As for `MetricLearner`.

    Examples
    --------
    >>> from oneproj import PairsMetricLearner
    >>> pairs = [[[0, 5], [0, -7]], [[1, 4], [1, -6]], [[0, 5], [1, 4]], [[0, -7], [1, -6]]]
    >>> model = PairsMetricLearner(l2=0.001).fit(pairs, [1, 1, -1, -1])
    >>> model.predict([[[0, 9], [0, 0]], [[0, 0], [2, 0]]])
    array([ 1, -1])
    """

    _SOURCE = "pairs"

    def fit(
        self,
        pairs: Data,
        y: Data,
        *,
        sample_weight: Data = None,
        calibration_params: Mapping[str, Any] | None = None,
    ) -> Self:
        """Learn from pairs that are similar or not.

        Parameters
        ----------
        pairs : array of shape (n_pairs, 2, n_features)
            With a preprocessor, also indices of shape (n_pairs, 2).
        y : array of shape (n_pairs,)
            +1 for a similar pair, and -1 for another.
        sample_weight : array of shape (n_pairs,), optional
        calibration_params : dict, optional
            The arguments of a `calibrate_threshold` on these pairs, to end the fit. Without them,
            `threshold_` is the most accurate on the weighted pairs, as on the command line.

        Returns
        -------
        self
        """
        model = self._solve(*self._training_tuples(pairs, are_similar(y), sample_weight))
        if calibration_params is not None:
            if sample_weight is not None:
                counts = vector(sample_weight, "sample_weight", len(y)) > 0
                pairs, y = np.asarray(pairs)[counts], np.asarray(y)[counts]
            model = copy.copy(self)._install(model).calibrate_threshold(pairs, y, **calibration_params)._model
        return self._install(model)

    def partial_fit(self, pairs: Data, y: Data, *, classes: Data = None, sample_weight: Data = None) -> Self:
        """Like `TripletsMetricLearner.partial_fit`. A chunk may hold pairs of one kind, and `classes` is ignored.

        The metric's scale changes with each chunk, so `threshold_` is chosen afresh.
        """
        return self._learn(*self._chunk(pairs, y, sample_weight=sample_weight))

    def _chunk(self, X: Data, y: Data, **columns: Data) -> tuple[Chunk, About]:
        return self._described(*self._training_tuples(X, are_similar(y), **columns))

    @property
    def classes_(self) -> NDArray[np.int_]:
        """The labels, -1 and +1."""
        _ = self._columns
        return np.array([-1, 1])

    @property
    def threshold_(self) -> float:
        """The greatest distance of a pair that is called similar."""
        return self._model.native.threshold() or 0.0

    def decision_function(self, pairs: Data) -> Array:
        """Minus the distance within each pair. The threshold plays no part."""
        return self.pair_score(pairs)

    def predict(self, pairs: Data) -> NDArray[np.int_]:
        """+1 for each pair whose distance is at most `threshold_`, and else -1."""
        return np.where(self.pair_distance(pairs) <= self.threshold_, 1, -1)

    def score(self, pairs: Data, y: Data, sample_weight: Data = None) -> float:
        """The area under the ROC curve of `decision_function`."""
        return float(
            roc_auc_score(are_similar(y), self.decision_function(pairs), sample_weight=sample_weight)
        )

    def set_threshold(self, threshold: float) -> Self:
        """Set `threshold_`, which `save` keeps."""
        model = Model(self._model.native.with_threshold(number(threshold, "threshold")))
        if "_progress" not in vars(self):
            return self._install(model)
        self._progress = replace(self._progress, model=model)
        return self

    def calibrate_threshold(
        self,
        pairs_valid: Data,
        y_valid: Data,
        *,
        strategy: str = "accuracy",
        min_rate: float | None = None,
        beta: float = 1.0,
    ) -> Self:
        """Set `threshold_` to the best for these pairs, halfway between two of their distances.

        Parameters
        ----------
        pairs_valid, y_valid
            As for `fit`.
        strategy : {"accuracy", "f_beta", "max_tpr", "max_tnr"}, default="accuracy"
            What to maximise. The last two are the true positive and the true negative rate.
        min_rate : float, optional
            For ``"max_tpr"`` the least true negative rate, and for ``"max_tnr"`` the least true positive rate.
        beta : float, default=1.0
            For ``"f_beta"``, the weight of recall.

        Returns
        -------
        self
        """
        choice(strategy, "strategy", ["accuracy", "f_beta", "max_tpr", "max_tnr"])
        distances, similar = self.pair_distance(pairs_valid), are_similar(y_valid)
        if len(similar) != len(distances) or similar.all() or not similar.any():
            raise ValueError("calibration needs one label for each pair, and pairs of both kinds")
        distinct = np.unique(distances)
        thresholds = np.r_[np.nextafter(distinct[0], -1), (distinct[:-1] + distinct[1:]) / 2, distinct[-1]]
        hits, alarms = (
            np.sort(distances[kind]).searchsorted(thresholds, "right") for kind in (similar, ~similar)
        )
        positives, negatives = similar.sum(), (~similar).sum()
        if strategy == "accuracy":
            merit: Any = hits - alarms
        elif strategy == "f_beta":
            merit = hits / np.maximum(number(beta, "beta") ** 2 * positives + hits + alarms, 1)
        else:
            if min_rate is None or not 0 <= number(min_rate, "min_rate") <= 1:
                raise ValueError(f"{strategy} needs a min_rate from 0 to 1, not {min_rate}")
            rates = hits / positives, (negatives - alarms) / negatives
            raised, held = rates if strategy == "max_tpr" else rates[::-1]
            # Among equals, the one that does best on the other rate.
            merit = np.where(held >= min_rate, raised + held / (2 * len(similar)), -1)
        return self.set_threshold(thresholds[merit.argmax()])


def are_similar(y: Data) -> NDArray[np.bool_]:
    labels = floats(y, "y")
    if labels.ndim != 1 or not np.isin(labels, [-1, 1]).all():
        raise ValueError("y must be +1 for each similar pair, and -1 for each other")
    return labels > 0
