"""Fits a convex quadratic, y = x'Qx + b'x + c with Q PSD, to simulated data.

The true Q has rank two, so noise gives plain least squares a saddle, with no minimum to find.
"""

import numpy as np

import oneproj
from oneproj import sets

SIDE = 6
random = np.random.default_rng(0)
root = random.standard_normal((SIDE, 2)) / 2
truth = root @ root.T
x = random.standard_normal((150, SIDE))
y = np.einsum("ni,ij,nj->n", x, truth, x) + x[:, 0] + 2 + random.standard_normal(len(x))

# Q = sum w_k F_k, with one F_k for each entry of its upper triangle. Those of b and c are zero.
rows, cols = np.triu_indices(SIDE)
terms = np.zeros((len(rows) + SIDE + 1, SIDE, SIDE))
terms[range(len(rows)), rows, cols] = terms[range(len(rows)), cols, rows] = 1
design = np.column_stack([np.einsum("ni,kij,nj->nk", x, terms[: len(rows)], x), x, np.ones(len(x))])

fit = oneproj.minimize(
    lambda w: design.T @ (design @ w - y) / len(y),
    np.zeros(len(terms)),
    sets.MatrixInequality(np.zeros((SIDE, SIDE)), list(terms)),
    fun=lambda w: float(np.mean((design @ w - y) ** 2) / 2),
)
print(fit.message)
for name, weights in {"least squares": np.linalg.lstsq(design, y)[0], "convex": fit.x}.items():
    curvature = np.tensordot(weights, terms, 1)
    lowest, error = np.linalg.eigvalsh(curvature)[0], np.linalg.norm(curvature - truth)
    print(f"{name:>13}: lowest eigenvalue {lowest:6.3f}, error in Q {error:.3f}")
