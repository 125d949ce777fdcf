"""Convex learning under hard constraints, with only one projection.

Examples
--------
>>> from oneproj import ShapeRegressor
>>> model = ShapeRegressor(increasing=0).fit([[1], [2], [3], [4]], [1, 3, 2, 4])
>>> low, high = model.predict([[2], [3]])
>>> bool(low <= high)
True
"""

import importlib as _importlib
from types import ModuleType as _ModuleType

from . import sets
from ._core import VERSION as __version__
from ._correlation import nearest_correlation
from ._ending import InfeasibleError, UnboundedError
from ._linear import ConstrainedClassifier, ConstrainedRegressor
from ._load import load
from ._metric import MetricLearner
from ._minimize import minimize
from ._pairs import PairsMetricLearner
from ._quadratic import Quadratic
from ._shape import ShapeClassifier, ShapeRegressor
from ._triplets import TripletsMetricLearner

__all__ = [
    "ConstrainedClassifier",
    "ConstrainedRegressor",
    "InfeasibleError",
    "MetricLearner",
    "PairsMetricLearner",
    "Quadratic",
    "ShapeClassifier",
    "ShapeRegressor",
    "TripletsMetricLearner",
    "UnboundedError",
    "__version__",
    "load",
    "minimize",
    "nearest_correlation",
    "sets",
]

# Pickles and tracebacks then name no private module.
for _name in set(__all__) - {"__version__", "sets"}:
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    """`oneproj.dask` is imported on first use, since Dask is optional and slow to load."""
    if name != "dask":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module(".dask", __name__)
