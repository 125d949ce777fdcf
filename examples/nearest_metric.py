"""The nearest distances that obey every triangle inequality, from simulated measurements that do not."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

import oneproj

Array = NDArray[np.float64]
n = 40

random = np.random.default_rng(0)
truth = pdist(random.uniform(size=(n, 2)))
measured = truth * random.lognormal(0, 0.3, len(truth))
first, second = np.triu_indices(n, 1)
place = squareform(np.arange(len(truth)))


def separate(x: Array) -> tuple[scipy.sparse.csr_array, Array]:
    """For each pair, the shortest detour by a third point, if it is shorter than the direct way."""
    distances = squareform(x) + np.diag(np.full(n, np.inf))
    detours = distances[first] + distances[second]
    pairs = np.flatnonzero(detours.min(axis=1) < x)
    third = detours[pairs].argmin(axis=1)
    columns = np.c_[pairs, place[first[pairs], third], place[second[pairs], third]]
    rows = (np.tile([1.0, -1.0, -1.0], len(pairs)), columns.ravel(), 3 * np.arange(len(pairs) + 1))
    return scipy.sparse.csr_array(rows, (len(pairs), len(x))), np.zeros(len(pairs))


metrics = oneproj.sets.Lazy(separate)
for name, estimate in {"measured": measured, "nearest": metrics.project(measured)}.items():
    violation, error = metrics.violation(estimate), np.linalg.norm(estimate - truth)
    print(f"{name:8}  violation {violation:7.1e}  distance from the truth {error:.2f}")
