"""The nearest correlation matrix to a pairwise-complete estimate."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from statsmodels.stats.correlation_tools import corr_nearest

from harness import Array, Oneproj

from .case import Case, Peer, Score


class Correlation(Case):
    """Simulated: as many rows as variables, five common factors, and 30% of the values missing."""

    name = "nearest correlation"

    def __init__(self, scale: float) -> None:
        random, side = np.random.default_rng(0), int(500 * scale)
        rows = random.normal(size=(side, 5)) @ random.normal(size=(5, side))
        rows += 2 * random.normal(size=rows.shape)
        rows[random.random(rows.shape) < 0.3] = np.nan
        self.given = np.array(pd.DataFrame(rows).corr())
        self.size = f"{side} x {side}, {(np.linalg.eigvalsh(self.given) < 0).sum()} negative eigenvalues"

    def prepare(self, oneproj: Oneproj) -> None:
        """Bound the optimum by duality. Any multipliers of the diagonal give a true bound, so ours may."""
        np.save(oneproj.scratch / "given.npy", self.given)
        nearest, _ = self.ours(oneproj)
        # At the optimum, (nearest - given - diag(multipliers)) @ nearest vanishes.
        multipliers = ((nearest - self.given) * nearest).sum(axis=1)
        kept = np.linalg.eigvalsh(self.given + np.diag(multipliers)).clip(0)
        self.optimum = (self.given**2).sum() - kept @ kept + 2 * multipliers.sum()

    def ours(self, oneproj: Oneproj, *flags: object) -> tuple[Array, dict[str, Any]]:
        given, nearest = oneproj.scratch / "given.npy", oneproj.scratch / "nearest.npy"
        report = oneproj.fit("project", "correlation", given, "-o", nearest, *flags)
        return np.load(nearest), report

    def judge(self, answer: Array) -> Score:
        violation = max(-np.linalg.eigvalsh(answer)[0], abs(answer.diagonal() - 1).max())
        return Score(abs(((answer - self.given) ** 2).sum() / self.optimum - 1), violation)

    def peers(self) -> dict[str, Peer]:
        return {"statsmodels": self.statsmodels, "cvxpy, SCS": self.cvxpy}

    def statsmodels(self) -> Iterator[Array | None]:
        """Left alone, it often takes 100 iterations a variable. This finds the few that are enough."""
        for iterations in range(5, 200, 5):
            yield None
            yield corr_nearest(self.given, n_fact=(iterations + 0.5) / len(self.given))

    def cvxpy(self) -> Iterator[Array]:
        nearest = cp.Variable(self.given.shape, PSD=True)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(nearest - self.given)), [cp.diag(nearest) == 1])
        for eps in [1e-3, 1e-4, 1e-5, 1e-7]:
            problem.solve(solver="SCS", eps_abs=eps, eps_rel=eps, warm_start=True)
            yield nearest.value
