"""A Neyman-Pearson classifier on simulated data: miss few events, under a cap on false alarms.

The cap is on the logistic loss of the ordinary rows. Only its value and gradient are written down.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

import oneproj

Array = NDArray[np.float64]
CAP = 0.1

random = np.random.default_rng(0)
shift = 0.4 * random.normal(size=20)
ordinary = np.c_[random.normal(size=(2000, 20)), np.ones(2000)]
events = np.c_[random.normal(size=(500, 20)) + shift, np.ones(500)]


def loss(rows: Array, weights: Array) -> tuple[float, Array]:
    """The mean logistic loss of rows that should score low, and its gradient."""
    scores = rows @ weights
    return float(np.logaddexp(0, scores).mean()), expit(scores) @ rows / len(rows)


class FewFalseAlarms(oneproj.sets.Set):
    def oracle(self, x: Array) -> tuple[float, Array]:
        value, gradient = loss(ordinary, x)
        return value - CAP, gradient


result = oneproj.minimize(
    lambda weights: loss(-events, weights)[1],
    np.zeros(21),
    FewFalseAlarms(),
    fun=lambda weights: loss(-events, weights)[0],
)
print(result.message)
print(f"loss on the ordinary rows {loss(ordinary, result.x)[0]:.6f}, under a cap of {CAP}")
print(f"false alarms {np.mean(ordinary @ result.x > 0):.1%}, missed {np.mean(events @ result.x <= 0):.1%}")
