"""A stable linear dynamical system, `x[t + 1] = A x[t] + noise`, from a short simulated run.

Plain least squares finds an `A` whose forecasts blow up. With a spectral norm under one, none can.
"""

import numpy as np

import oneproj

STATES, STEPS, RADIUS = 20, 30, 0.99

random = np.random.default_rng(0)
rotation = np.linalg.qr(random.normal(size=(STATES, STATES))).Q
truth = 0.98 * rotation
states = np.empty((STEPS + 1, STATES))
states[0] = 5 * random.normal(size=STATES)
for step in range(STEPS):
    states[step + 1] = truth @ states[step] + random.normal(size=STATES)
before, after = states[:-1].T, states[1:].T

fit = oneproj.minimize(
    lambda matrix: (matrix @ before - after) @ before.T / STEPS,
    np.zeros((STATES, STATES)),
    oneproj.sets.SpectralBall(radius=RADIUS),
    fun=lambda matrix: np.sum((matrix @ before - after) ** 2) / (2 * STEPS),
)
print(fit.message)
for name, matrix in {"least squares": after @ np.linalg.pinv(before), "constrained": fit.x}.items():
    growth, error = np.linalg.norm(np.linalg.matrix_power(matrix, 200), 2), np.linalg.norm(matrix - truth)
    print(f"{name:13}  largest gain over 200 steps {growth:8.1e}  distance from the truth {error:.2f}")
