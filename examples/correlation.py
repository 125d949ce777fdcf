"""A valid correlation matrix from simulated rows with missing values.

Each pair's correlation uses the rows that have both values, so the entries need not fit together.
"""

import numpy as np
import pandas as pd

import oneproj

random = np.random.default_rng(0)
loadings = random.normal(size=(40, 3))
covariance = loadings @ loadings.T + np.eye(40)
truth = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

# Some columns are nearly complete, and others lack most of their values.
rows = pd.DataFrame(random.multivariate_normal(np.zeros(40), truth, size=200))
rows = rows.mask(random.random(rows.shape) < np.linspace(0, 0.8, 40))
pairwise = rows.corr().to_numpy()
is_known = rows.notna().to_numpy(dtype=float)

estimates = {
    "pairwise": pairwise,
    "nearest": oneproj.nearest_correlation(pairwise, floor=1e-8),
    # An entry that rests on more rows deserves to move less.
    "weighted": oneproj.nearest_correlation(pairwise, floor=1e-8, weights=is_known.T @ is_known),
}
for name, estimate in estimates.items():
    lowest, error = np.linalg.eigvalsh(estimate)[0], np.linalg.norm(estimate - truth)
    print(f"{name:8}  lowest eigenvalue {lowest:8.1e}  distance from the truth {error:.2f}")
