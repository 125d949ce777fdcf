"""A linear model under `A w <= b`, whose first rows may be equalities, and the solvers that take one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import clarabel
import cvxpy as cp
import daqp
import glum
import numpy as np
import osqp
import piqp
import scipy.linalg
import scipy.sparse as sp
from safetensors.numpy import load_file
from scipy.io import mmwrite
from scipy.special import expit
from sklearn.datasets import dump_svmlight_file

from harness import Array, Oneproj
from oneproj import ConstrainedClassifier, ConstrainedRegressor

from .case import GAP, Case, Peer, Score

# Solves one QP, given by the upper triangle of `P` and by `q`, ever more exactly.
Quadratic = Callable[[Any, Array], Iterator[Array]]

MOST_NEWTON_STEPS = 30
# glum takes its constraints as a dense matrix, and makes several copies.
MOST_DENSE_ENTRIES = 2e8
# DAQP does too, and its mark of an equality.
MOST_DAQP_ENTRIES = 2e7
EQUALITY = 5
# What Clarabel needs on long chains, where its defaults stop far from the optimum.
TIGHT = {
    "tol_gap_abs": 1e-12,
    "tol_gap_rel": 1e-12,
    "tol_feas": 1e-12,
    "static_regularization_constant": 1e-13,
}


@dataclass
class Linear(Case):
    """The mean loss, squared or logistic with labels of +-1, plus `(l2 / 2) |w|^2`."""

    name: str
    loss: str
    x: Any
    y: Array
    rows: Any
    limits: Array
    equalities: int = 0
    l2: float = 1e-6

    def __post_init__(self) -> None:
        self.sparse_rows = sp.csc_matrix(self.rows, dtype=float)
        self.lower = np.where(np.arange(len(self.limits)) < self.equalities, self.limits, -np.inf)
        # The peers that take bounds as such get them so, and the other rows in the layout that suits them.
        rows = self.sparse_rows.tocsr()
        is_bound = (np.diff(rows.indptr) == 1) & (self.lower < self.limits)
        bounds, self.is_general = rows[is_bound], ~is_bound
        self.bounds = np.full((2, rows.shape[1]), np.inf) * [[-1], [1]]
        self.bounds[(bounds.data > 0).astype(int), bounds.indices] = self.limits[is_bound] / bounds.data
        self.general = rows[self.is_general].tocsc()
        is_small = np.prod(self.general.shape) <= MOST_DAQP_ENTRIES
        self.dense_general = self.general.toarray(order="C") if is_small else None
        self.size = f"{self.loss}, {len(self.y):,} x {self.x.shape[1]:,}, {len(self.limits):,} constraints"

    def prepare(self, oneproj: Oneproj) -> None:
        """Bound the optimum by duality. Any multipliers of the right sign give a true bound, so ours may."""
        folder = oneproj.scratch
        if sp.issparse(self.x):
            dump_svmlight_file(sp.csr_matrix(self.x), self.y, str(folder / "data"), zero_based=False)
        else:
            with (folder / "data").open("wb") as file:
                np.savez(file, X=self.x, y=self.y)
        with (folder / "rows").open("wb") as file:
            (mmwrite if sp.issparse(self.rows) else np.save)(file, self.rows)
        np.save(folder / "lower.npy", self.lower)
        np.save(folder / "upper.npy", self.limits)

        weights, _ = self.ours(oneproj, "--tol", 1e-3 * GAP)
        multipliers = load_file(folder / "model")["multipliers"].copy()
        multipliers[self.equalities :] = multipliers[self.equalities :].clip(0)
        hessian, gradient = self.model(weights)
        residual = gradient + self.sparse_rows.T @ multipliers
        # This is exact for the squared loss. For the logistic one, strong convexity gives the fall.
        fall = residual @ (solve(hessian, residual) if self.loss == "squared" else residual / self.l2) / 2
        self.optimum = self.value(weights) + multipliers @ (self.sparse_rows @ weights - self.limits) - fall

    def ours(self, oneproj: Oneproj, *flags: object) -> tuple[Array, dict[str, Any]]:
        folder = oneproj.scratch
        files = [
            "--constraints",
            folder / "rows",
            "--lower",
            folder / "lower.npy",
            "--upper",
            folder / "upper.npy",
        ]
        options = ["--loss", self.loss, "--l2", self.l2, "--no-intercept", "-o", folder / "model"]
        report = oneproj.fit("linear", folder / "data", *files, *options, *flags)
        return load_file(folder / "model")["weights"], report

    def in_python(self) -> Peer:
        kind = ConstrainedRegressor if self.loss == "squared" else ConstrainedClassifier
        rows = self.rows.tocsr() if sp.issparse(self.rows) else self.rows
        model = kind(
            l2=self.l2, fit_intercept=False, constraints=rows, lower=self.lower, upper=self.limits, n_jobs=1
        )

        def fit() -> Iterator[Array]:
            yield model.fit(self.x, self.y).coef_.ravel()

        # The first fit imports what it needs.
        next(fit())
        return fit

    def value(self, weights: Array) -> float:
        scores = self.x @ weights
        losses = (scores - self.y) ** 2 / 2 if self.loss == "squared" else np.logaddexp(0, -self.y * scores)
        return float(losses.mean() + self.l2 / 2 * weights @ weights)

    def judge(self, answer: Array) -> Score:
        values = self.sparse_rows @ answer
        distances = np.maximum(values - self.limits, self.lower - values) / sp.linalg.norm(
            self.sparse_rows, axis=1
        )
        return Score(abs(self.value(answer) / self.optimum - 1), max(distances.max(), 0) / abs(answer).max())

    def model(self, weights: Array) -> tuple[Any, Array]:
        """Return the Hessian and the gradient."""
        scores, count = self.x @ weights, len(self.y)
        if self.loss == "squared":
            slopes, rooted = scores - self.y, self.x
        else:
            miss = expit(-self.y * scores)
            slopes, rooted = -self.y * miss, sp.diags(np.sqrt(miss * (1 - miss))) @ self.x
        hessian = sp.csc_matrix(rooted.T @ rooted / count) + self.l2 * sp.eye(len(weights))
        return hessian, self.x.T @ slopes / count + self.l2 * weights

    def peers(self) -> dict[str, Peer]:
        around = "" if self.loss == "squared" else "Newton around "
        direct: dict[str, Quadratic] = {
            "PIQP": self.piqp,
            "DAQP": self.daqp,
            "Clarabel, faer": partial(self.clarabel, {"direct_solve_method": "faer"}),
            "Clarabel, QDLDL": partial(self.clarabel, {"direct_solve_method": "qdldl"}),
            "Clarabel at 1e-12": partial(self.clarabel, TIGHT),
            "OSQP": self.osqp,
        }
        peers: dict[str, Peer] = {around + name: partial(self.newton, qp) for name, qp in direct.items()}
        peers["cvxpy, Clarabel"] = partial(self.cvxpy, "CLARABEL", [{"max_threads": 1}])
        ladder = [{"eps_abs": eps, "eps_rel": eps, "warm_start": True} for eps in [1e-5, 1e-7, 1e-9]]
        peers["cvxpy, SCS"] = partial(self.cvxpy, "SCS", ladder)
        if self.loss == "squared":
            peers["cvxpy, OSQP"] = partial(
                self.cvxpy, "OSQP", [step | {"max_iter": 10**6} for step in ladder]
            )
        return peers | {"glum": self.glum}

    def newton(self, qp: Quadratic) -> Iterator[Array]:
        """One QP on the Gram matrix for the squared loss, and otherwise Newton's steps of such QPs."""
        weights = np.zeros(self.x.shape[1])
        for _ in range(MOST_NEWTON_STEPS):
            hessian, gradient = self.model(weights)
            # These solvers' tolerances are partly absolute, so the curvature is brought near one.
            scale = len(weights) / hessian.diagonal().sum()
            answers = qp(sp.triu(scale * hessian, format="csc"), scale * (gradient - hessian @ weights))
            if self.loss == "squared":
                yield from answers
                return
            step, value = next(answers) - weights, self.value(weights)
            shares = (0.5**halvings for halvings in range(10))
            weights = weights + step * next((s for s in shares if self.value(weights + s * step) <= value), 1)
            yield weights

    def clarabel(self, options: dict[str, Any], quadratic: Any, linear: Array) -> Iterator[Array]:
        settings = clarabel.DefaultSettings()
        for name, value in (options | {"verbose": False, "max_threads": 1}).items():
            setattr(settings, name, value)
        cones = [
            clarabel.ZeroConeT(self.equalities),
            clarabel.NonnegativeConeT(len(self.limits) - self.equalities),
        ]
        solver = clarabel.DefaultSolver(quadratic, linear, self.sparse_rows, self.limits, cones, settings)
        yield np.array(solver.solve().x)

    def daqp(self, quadratic: Any, linear: Array) -> Iterator[Array]:
        if self.dense_general is None:
            raise MemoryError
        hessian = (quadratic + sp.triu(quadratic, 1).T).toarray(order="C")
        lower, upper = self.lower[self.is_general], self.limits[self.is_general]
        if np.isfinite(self.bounds).any():
            lower, upper = np.r_[self.bounds[0], lower], np.r_[self.bounds[1], upper]
        for tolerance in [1e-6, 1e-9] if self.loss == "squared" else [1e-9]:
            kinds = np.where(lower == upper, EQUALITY, 0).astype(np.intc)
            yield daqp.solve(
                hessian,
                linear,
                self.dense_general,
                upper,
                lower,
                kinds,
                primal_tol=tolerance,
                iter_limit=10**6,
            )[0]

    def piqp(self, quadratic: Any, linear: Array) -> Iterator[Array]:
        solver, rows, limits = piqp.SparseSolver(), self.general, self.limits[self.is_general]
        if 4 * quadratic.nnz > len(linear) ** 2 and self.dense_general is not None:
            solver, rows, quadratic = piqp.DenseSolver(), self.dense_general, quadratic.toarray()
        held, rest = slice(self.equalities), slice(self.equalities, None)
        solver.setup(
            quadratic, linear, rows[held], limits[held], rows[rest], None, limits[rest], *self.bounds
        )
        for tolerance in [1e-8, 1e-12]:
            solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = tolerance
            solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = tolerance / 10
            solver.solve()
            yield np.array(solver.result.x)

    def osqp(self, quadratic: Any, linear: Array) -> Iterator[Array]:
        solver = osqp.OSQP()
        solver.setup(
            quadratic, linear, self.sparse_rows, self.lower, self.limits, max_iter=10**6, verbose=False
        )
        for digits in range(3 if self.loss == "squared" else 7, 11):
            solver.update_settings(eps_abs=10.0**-digits, eps_rel=10.0**-digits)
            yield np.array(solver.solve(raise_error=False).x)

    def cvxpy(self, solver: str, ladder: list[dict[str, Any]]) -> Iterator[Array]:
        weights, count = cp.Variable(self.x.shape[1]), len(self.y)
        if self.loss == "squared":
            hessian, gradient = self.model(np.zeros(self.x.shape[1]))
            scale = len(gradient) / hessian.diagonal().sum()
            loss = cp.quad_form(weights, scale / 2 * hessian, assume_PSD=True) + scale * gradient @ weights
        else:
            loss = cp.sum(cp.logistic(-cp.multiply(self.y, self.x @ weights)))
            loss += count * self.l2 / 2 * cp.sum_squares(weights)
        rows, split = self.sparse_rows.tocsr(), self.equalities
        constraints = [rows[split:] @ weights <= self.limits[split:]]
        constraints += [rows[:split] @ weights == self.limits[:split]] if split else []
        problem = cp.Problem(cp.Minimize(loss), constraints)
        for options in ladder:
            problem.solve(solver=solver, **options)
            yield weights.value

    def glum(self) -> Iterator[Array]:
        if np.prod(self.rows.shape) > MOST_DENSE_ENTRIES:
            raise MemoryError
        rows, split = self.sparse_rows.toarray(), self.equalities
        model = glum.GeneralizedLinearRegressor(
            family="normal" if self.loss == "squared" else "binomial",
            alpha=self.l2,
            l1_ratio=0,
            fit_intercept=False,
            A_ineq=np.vstack([rows, -rows[:split]]),
            b_ineq=np.r_[self.limits, -self.limits[:split]],
            gradient_tol=1e-8,
            max_iter=10_000,
        )
        yield model.fit(self.x, self.y if self.loss == "squared" else self.y > 0).coef_


def solve(matrix: Any, vector: Array) -> Array:
    """Solve a positive definite system, densely unless it is very sparse."""
    is_sparse = matrix.nnz < 30 * len(vector)
    found = (
        sp.linalg.spsolve(matrix, vector)
        if is_sparse
        else scipy.linalg.solve(matrix.toarray(), vector, assume_a="pos")
    )
    return np.asarray(found)
