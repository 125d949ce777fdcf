"""Mahalanobis metrics, with metric-learn's conventions, and the one that is learned from labels."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from . import _core, _losses, _plot, _response, _tables, _tuples
from ._arguments import count, flag, number, optional, threads
from ._arrays import Array, Data, Json, Rows, floats, rows, vector
from ._chunks import About, Chunk, Chunked, Outcome, Task
from ._ending import conclude, interruptible, warn
from ._model import Model
from ._response import Response
from ._tuples import Tuples

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(kw_only=True, eq=False, repr=False)
class Metric(ClassNamePrefixFeaturesOutMixin, Chunked):  # type: ignore[misc]
    _SOURCE: ClassVar[str]

    tol: float = 1e-3
    loss: str = "logistic"
    l2: float | None = None
    n_components: int | None = None
    prior: Data = None
    preprocessor: Data = None

    @property
    def components_(self) -> Array:
        """The map, of shape (n_components, n_features). The distance is ``norm(components_ @ (a - b))``."""
        return self._model.tensor("components")

    @property
    def l2_(self) -> float:
        """The penalty in force, given or chosen."""
        return float(self._model["lesson"]["l2"])

    def transform(self, X: Data) -> Array:
        """Map points to where the Euclidean distance is the learned one.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            With a preprocessor, also indices of shape (n_samples,).

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self._map(self._points(X))

    def pair_distance(self, pairs: Data) -> Array:
        """The learned distance within each pair.

        Parameters
        ----------
        pairs : array of shape (n_pairs, 2, n_features)
            With a preprocessor, also indices of shape (n_pairs, 2).

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        return self._distances(pairs, 2)[0]

    def pair_score(self, pairs: Data) -> Array:
        """Minus `pair_distance`: the larger, the more alike."""
        return -self.pair_distance(pairs)

    def get_metric(self) -> Callable[..., float]:
        """The distance as a function ``metric(u, v, squared=False)``, which pickles and outlives a refit."""
        return partial(_distance, self.components_)

    def get_mahalanobis_matrix(self) -> Array:
        """``components_.T @ components_``, of shape (n_features, n_features)."""
        return self.components_.T @ self.components_

    def save(self, path: str | os.PathLike[str], *, sample: bool = False) -> None:
        """Write the model file that the command line writes, whole or not at all.

        Parameters
        ----------
        path : str or path-like
            By custom, it ends in ``.safetensors``.
        sample : bool, default=False
            Whether to keep the labels and the plotted positions of up to 300 training rows, for ``show --html``.
            Whoever has the file can then recover much of those rows.
        """
        native = self._model.native.sharing_sample(flag(sample, "sample"))
        if sample and not native.sampled_rows():
            warn("there is no sample to save; a pickle or a file that was saved without one needs a new fit")
        native.save(path)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the distance that one unit of each feature makes, with matplotlib, on `ax` or a new figure."""
        lengths = np.linalg.norm(self.components_, axis=0)
        return _plot.by_feature(_tables.names(self._columns), lengths, "distance a unit", ax)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _points(self, X: Data) -> Data:
        are_indices = self.preprocessor is not None and not scipy.sparse.issparse(X) and len(np.shape(X)) == 1
        if are_indices:
            return _tuples.look_up(np.asarray(X), self.preprocessor)
        shapes = [getattr(side, "shape", ())[1:] for side in (X, self.preprocessor)]
        if all(shapes) and shapes[0] != shapes[1] and _tables.given_names(X) is None:
            raise ValueError(
                f"X of shape {X.shape} is neither flat indices nor points like the preprocessor's"
            )
        return X

    def _map(self, points: Data) -> Array:
        return self._model.native.transform(self._rows(points), threads(self.n_jobs))

    def _distances(self, tuples: Data, size: int) -> list[Array]:
        """From the first member of each tuple to each of the others."""
        points, members = _tuples.unpack(tuples, size, self.preprocessor, to_fit=False)
        mapped = self._map(points)
        return [np.linalg.norm(mapped[members[:, 0]] - mapped[other], axis=1) for other in members.T[1:]]

    def _options(self) -> Json:
        if self.n_components == 0:
            raise ValueError("n_components must be at least 1")
        return {
            "loss": _losses.of_estimator(self, has_classes=True),
            "l2": optional(number, self.l2, "l2"),
            "dim": optional(count, self.n_components, "n_components"),
        }

    def _prior(self, columns: Json) -> Rows | None:
        """Its features are matched to `columns` by name, if both have names."""
        if self.prior is None:
            return None
        if isinstance(self.prior, str) and self.prior in ("identity", "covariance", "random"):
            raise ValueError(f"prior takes components or a model file, not {self.prior!r}; None chooses one")
        components, own, wanted = self.prior, _tables.given_names(self.prior), columns.get("named")
        if isinstance(self.prior, str | os.PathLike):
            model = Model(_core.Model.load(self.prior))
            if model["kind"] != "metric":
                raise ValueError(f"the prior must be a metric, but {self.prior} is a {model['kind']} model")
            components, own = model.tensor("components"), model["columns"].get("named")
        if own and wanted and own != wanted:
            if odd := sorted(set(own) ^ set(wanted)):
                raise ValueError(f"the prior and X must have the same features, but only one has {odd[0]!r}")
            components = floats(components, "prior")[:, np.argsort(own)[np.argsort(np.argsort(wanted))]]
        return rows(components, "prior")

    def _training_tuples(
        self, tuples: Data, similar: NDArray[np.bool_] | None, sample_weight: Data = None
    ) -> tuple[_tables.Features, Tuples]:
        points, members = _tuples.unpack(tuples, 3 if similar is None else 2, self.preprocessor, to_fit=True)
        if similar is not None and len(similar) != len(members):
            raise ValueError(f"there are {len(similar)} labels for {len(members)} pairs")
        weights = None if sample_weight is None else vector(sample_weight, "sample_weight", len(members))
        features = _tables.features(points)
        return features, Tuples(members.ravel(), similar, weights, features.rows.shape[0])

    def _task(self, features: _tables.Features) -> Task:
        options = self._options()
        if (options["dim"] or 0) > (width := features.rows.shape[1]):
            raise ValueError(f"n_components is {options['dim']}, but X has only {width} feature(s)")
        return Task("metric", options, prior=self._prior(features.columns))

    def _described(self, features: _tables.Features, known: Response | Tuples) -> tuple[Chunk, About]:
        return Chunk(features, known), About(self._task(features), features.columns, None, 0.0)

    def _conclude(self, run: Callable[[Task], Outcome], task: Task, weight: float) -> _core.Model:
        return conclude(*run(task), "Raise l2.")

    def _solve(self, features: _tables.Features, known: Response | Tuples) -> Model:
        task, settings = self._task(features), self._settings()
        lesson = (known, None) if isinstance(known, Response) else (None, known)
        earlier = self._earlier(features.columns)

        def run(task: Task) -> Outcome:
            return interruptible(
                lambda stop: _core.fit_metric(
                    stop, features, lesson, task.prior, task.options, settings, earlier
                )
            )

        return Model(self._conclude(run, task, 0.0))

    @classmethod
    def _can_hold(cls, model: Model) -> bool:
        return bool(model["kind"] == "metric" and model["lesson"]["source"] == cls._SOURCE)

    @classmethod
    def _arguments_of(cls, model: Model) -> Json:
        stored = model["settings"]
        own = _losses.arguments(stored["loss"]) | {"l2": stored["l2"], "n_components": stored["dim"]}
        return super()._arguments_of(model) | own


def _distance(components: Array, u: Data, v: Data, squared: bool = False) -> float:
    u, v = floats(u, "u").ravel(), floats(v, "v").ravel()
    if not u.shape == v.shape == components.shape[1:]:
        raise ValueError(
            f"u and v have {u.size} and {v.size} features, but the metric has {components.shape[1]}"
        )
    mapped = components @ (u - v)
    return float(mapped @ mapped if squared else np.sqrt(mapped @ mapped))


@dataclass(kw_only=True, eq=False, repr=False)
class MetricLearner(TransformerMixin, Metric):  # type: ignore[misc]
    """A Mahalanobis distance under which a row's nearest neighbours are of its class.

    Parameters
    ----------
    loss : {"logistic", "hinge"}, default="logistic"
        The loss of each margin.
    l2 : float, optional
        The strength of the pull towards the prior. By default it is chosen from the data.
    n_components : int, optional
        The columns of a transformed row. By default, the metric's rank.
    prior : array of shape (n, n_features), or the path of a model file, optional
        The `components_` of a metric to be pulled towards, within their span. By default it is chosen.
    preprocessor : array, sparse matrix, data frame or callable, optional
        Lets indices stand for points: its rows, or what it returns for an array of indices.
    warm_start : bool, default=False
        Start from the last fit's model.
    tol : float, default=1e-3
    method, steps, batch, project_every, max_time, radius, random_state, n_jobs
        As for `minimize`. None is needed.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    l2_ : float
    report_ : Bunch

    Examples
    --------
    The first feature tells the classes apart, and the second is loud noise.

    >>> from oneproj import MetricLearner
    >>> X = [[0.0, 50], [0.1, -70], [0.2, 10], [1.0, 40], [1.1, -60], [1.2, 0]]
    >>> metric = MetricLearner().fit(X, [0, 0, 0, 1, 1, 1]).get_metric()
    >>> metric(X[0], X[1]) < metric(X[0], X[3])
    True
    """

    _SOURCE = "labels"

    # `set_output` reaches only the methods that a transformer's own class holds.
    transform = Metric.transform

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn from the rows' classes.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            With a preprocessor, also indices of shape (n_samples,).
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,) or str, optional
            A string names a column of `X`.

        Returns
        -------
        self
        """
        return self._install(self._solve(*self._labelled(self._points(X), y, sample_weight)))

    def partial_fit(self, X: Data, y: Data, *, classes: Data = None, sample_weight: Data = None) -> Self:
        """Learn from one more chunk of rows, in memory that does not grow with them.

        The classes' means and scatter are summed over all rows, and give the prior. The neighbours come from
        a sample of some thousands. Neither depends on the order of the rows, and a second pass adds nothing.
        The metric is solved for, with one projection, when it is next read. `fit` starts afresh.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. A class may first appear in any chunk.
        classes : ignored

        Returns
        -------
        self
        """
        X = self._like_earlier(self._points(X), sample_weight)
        return self._learn(*self._described(*self._labelled(X, y, sample_weight)))

    def _labelled(self, X: Data, y: Data, sample_weight: Data = None) -> tuple[_tables.Features, Response]:
        X, response = _response.split(X, y, _response.labels(y)[1], sample_weight)
        return _tables.features(X), response

    def _chunk(self, X: Data, y: Data, **columns: Data) -> tuple[Chunk, About]:
        return self._described(*self._labelled(X, y, **columns))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
