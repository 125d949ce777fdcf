"""A metric learned from triplets."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Data
from ._chunks import About, Chunk
from ._metric import Metric


@dataclass(kw_only=True, eq=False, repr=False)
class TripletsMetricLearner(Metric):
    """A Mahalanobis distance under which each triplet's first point is nearer its second than its third.

    Parameters
    ----------
    l2 : float, optional
        By default it is chosen on held-out triplets, and pulls towards the Euclidean distance with each
        feature divided by its range. One that is given pulls towards zero, on the features as they are.
    loss, n_components, prior, preprocessor, warm_start, tol
        As for `MetricLearner`.
    method, steps, batch, project_every, max_time, radius, random_state, n_jobs
        As for `minimize`. None is needed.

    Attributes
    ----------
    components_, l2_, report_
        As for `MetricLearner`.

    Examples
    --------
    >>> from oneproj import TripletsMetricLearner
    >>> points = [[0.0, 5], [0.1, -7], [1.0, 4], [1.1, -6]]
    >>> triplets = [[0, 1, 2], [1, 0, 3], [2, 3, 0], [3, 2, 1]]
    >>> TripletsMetricLearner(preprocessor=points, l2=0.01).fit(triplets).predict(triplets)
    array([1, 1, 1, 1])
    """

    _SOURCE = "triplets"

    def fit(self, triplets: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn from triplets of an anchor, a positive and a negative.

        Parameters
        ----------
        triplets : array of shape (n_triplets, 3, n_features)
            With a preprocessor, also indices of shape (n_triplets, 3).
        y : ignored
        sample_weight : array of shape (n_triplets,), optional

        Returns
        -------
        self
        """
        return self._install(self._solve(*self._training_tuples(triplets, None, sample_weight)))

    def partial_fit(self, triplets: Data, y: Data = None, *, sample_weight: Data = None) -> Self:
        """Learn from one more chunk of triplets, with the arguments of `fit`, which starts afresh.

        A bounded sample of them is kept, whatever their order, and a warning says so once it is not all of
        them. The metric is solved for, with one projection, when it is next read.
        """
        return self._learn(*self._chunk(triplets, y, sample_weight=sample_weight))

    def _chunk(self, X: Data, y: Data, **columns: Data) -> tuple[Chunk, About]:
        return self._described(*self._training_tuples(X, None, **columns))

    def decision_function(self, triplets: Data) -> Array:
        """How much further each anchor is from its negative than from its positive."""
        near, far = self._distances(triplets, 3)
        return far - near

    def predict(self, triplets: Data) -> NDArray[np.int_]:
        """+1 for each triplet whose anchor is nearer its positive, and else -1."""
        return np.where(self.decision_function(triplets) > 0, 1, -1)

    def score(self, triplets: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The share of triplets that are in the right order. `y` is ignored."""
        return float(np.average(self.decision_function(triplets) > 0, weights=sample_weight))
