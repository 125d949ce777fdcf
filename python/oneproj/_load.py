"""A model file as the estimator that could have written it."""

import os
from typing import TypeAlias, get_args

from . import _core
from ._linear import ConstrainedClassifier, ConstrainedRegressor
from ._metric import MetricLearner
from ._model import Model
from ._pairs import PairsMetricLearner
from ._shape import ShapeClassifier, ShapeRegressor
from ._triplets import TripletsMetricLearner

AnyEstimator: TypeAlias = (
    ConstrainedRegressor
    | ConstrainedClassifier
    | ShapeRegressor
    | ShapeClassifier
    | MetricLearner
    | PairsMetricLearner
    | TripletsMetricLearner
)


def load(path: str | os.PathLike[str]) -> AnyEstimator:
    """Open a model file that `save` or the command line wrote. It holds no code, unlike a pickle.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        Fitted, and with the arguments of its fit, except for `constraints`, `lower`, `upper`, `require`,
        `prior` and `preprocessor`. Labels that read as numbers come back as numbers.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import oneproj
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "line.safetensors")
    ...     oneproj.ConstrainedRegressor().fit([[0], [1]], [1, 3]).save(path)
    ...     oneproj.load(path).predict([[2]]).round(3)
    array([5.])
    """
    model = Model(_core.Model.load(path))
    estimator: AnyEstimator = next(kind for kind in get_args(AnyEstimator) if kind._can_hold(model))._holding(
        model
    )
    return estimator
