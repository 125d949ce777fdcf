"""Matrix completion: a table of low rank, from a noisy fifth of its entries.

The nuclear ball favours low rank. Each step follows only the few singular values that survive, and one
decomposition at the end checks that none was missed. The radius is chosen on entries that are held out.
"""

import numpy as np

import oneproj

ROWS, COLS, RANK, NOISE = 400, 300, 3, 0.3

random = np.random.default_rng(0)
truth = random.normal(size=(ROWS, RANK)) @ random.normal(size=(RANK, COLS))
table = truth + NOISE * random.normal(size=truth.shape)
lot = random.random(truth.shape)
is_fitted, is_held_out = lot < 0.18, (lot >= 0.18) & (lot < 0.2)

best, start = (np.inf, None), np.zeros_like(table)
for radius in [600, 800, 1000, 1200]:
    fit = oneproj.minimize(
        lambda matrix: is_fitted * (matrix - table),
        start,
        oneproj.sets.NuclearBall(radius),
        fun=lambda matrix: np.sum((matrix - table)[is_fitted] ** 2) / 2,
        tol=1e-4,
    )
    error = np.sqrt(np.mean((fit.x - table)[is_held_out] ** 2))
    print(
        f"radius {radius:4}  rank {np.linalg.matrix_rank(fit.x):2}  held-out error {error:.3f}  "
        f"{fit.report.status} in {fit.nit} steps, projections: {fit.report.projections}"
    )
    best, start = (error, fit.x) if error < best[0] else best, fit.x

print(f"error on the entries never seen {np.sqrt(np.mean((best[1] - truth)[lot >= 0.2] ** 2)):.3f}")
