"""The convex function of three variables that best fits simulated data.

Each point has a fitted value and a slope, whose plane must lie below every other fitted value. That is one row for
each ordered pair of points, and a few of them a point matter.
"""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

import oneproj

Array = NDArray[np.float64]
n, d = 200, 3

random = np.random.default_rng(0)
X = random.uniform(-1, 1, (n, d))
truth = (X**2).sum(axis=1)
y = truth + 0.3 * random.normal(size=n)


def separate(x: Array) -> tuple[scipy.sparse.csr_array, Array]:
    """For each plane, the fitted value that it passes furthest above. A row of `x` is a value and a slope."""
    values, slopes = x[:, 0], x[:, 1:]
    above = (values - (slopes * X).sum(axis=1))[:, None] + slopes @ X.T - values
    np.fill_diagonal(above, 0)
    i = np.flatnonzero(above.max(axis=1) > 0)
    j = above[i].argmax(axis=1)
    entries = np.c_[np.ones(len(i)), X[j] - X[i], -np.ones(len(i))]
    columns = np.c_[(d + 1) * i[:, None] + np.arange(d + 1), (d + 1) * j]
    starts = (d + 2) * np.arange(len(i) + 1)
    return scipy.sparse.csr_array((entries.ravel(), columns.ravel(), starts), (len(i), x.size)), np.zeros(
        len(i)
    )


# Half the squared error of the values. The slopes cost nothing.
is_value = np.tile(np.eye(d + 1)[0], n)
targets = np.c_[y, np.zeros((n, d))]
objective = oneproj.Quadratic(scipy.sparse.diags_array(is_value), -targets, y @ y / 2)
result = oneproj.minimize(objective, np.zeros((n, d + 1)), oneproj.sets.Lazy(separate))

print(result.message)
print(f"{n * (n - 1)} rows, none broken by more than {result.maxcv:.0e}")
print(f"error of the data {np.std(y - truth):.3f}, and of the fit {np.std(result.x[:, 0] - truth):.3f}")
