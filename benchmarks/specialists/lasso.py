"""Paths of 100 L1 penalties, whose gap is the worst among them, and a lasso whose weights sum to zero."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import cvxpy as cp
import numpy as np
from sklearn.linear_model import lasso_path

from harness import Array

from .problem import GAP, Ladder, Problem

GLMNET = """
arguments <- commandArgs(TRUE)
setwd(arguments[1])
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y"); x <- matrix(read("x"), length(y))
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)
seconds <- system.time(fit <- glmnet(x, y, arguments[2], lambda = read("l1s"), standardize = FALSE, intercept = FALSE,
    thresh = as.numeric(arguments[3]), maxit = 1e7, type.gaussian = arguments[4], type.logistic = arguments[5]))
writeBin(c(sum(seconds[1:2]), as.vector(as.matrix(fit$beta))), "answer")
"""


@dataclass
class PathProblem(Problem):
    @cached_property
    def reference(self) -> tuple[Array, Array]:
        """The penalties, and the optimum under each."""
        l1s, weights, _ = self.estimator(tol=GAP / 1e3).path(self.x, self.y)
        return l1s, np.array([self.value(*pair) for pair in zip(weights, l1s, strict=True)])

    def ours(self) -> Array:
        return np.asarray(self.estimator().path(self.x, self.y)[1])

    def gap(self, weights: Array) -> float:
        l1s, optima = self.reference
        if len(weights) < len(l1s):
            return np.inf
        return float(abs([self.value(*pair) for pair in zip(weights, l1s, strict=True)] / optima - 1).max())


def scikit_learn(problem: PathProblem) -> Ladder:
    def attempt(tolerance: float) -> Array:
        found = lasso_path(problem.x, problem.y, alphas=problem.reference[0], precompute=True, tol=tolerance)
        return np.asarray(found[1].T)

    return [partial(attempt, 10.0**-digits) for digits in range(2, 10)]


def adelie(problem: PathProblem) -> Ladder:
    if not find_spec("adelie"):
        return []
    library, columns = import_module("adelie"), np.asfortranarray(problem.x)

    def attempt(tolerance: float) -> Array:
        is_squared = problem.loss == "squared"
        family = (
            library.glm.gaussian(problem.y) if is_squared else library.glm.binomial((problem.y > 0) * 1.0)
        )
        options = {
            "intercept": False,
            "early_exit": False,
            "progress_bar": False,
            "irls_tol": 100 * tolerance,
        }
        state = library.grpnet(columns, family, lmda_path=problem.reference[0], tol=tolerance, **options)
        return np.asarray(state.betas.toarray())

    return [partial(attempt, 10.0**-digits) for digits in range(7, 14)]


def glmnet(variant: str, problem: PathProblem) -> Ladder:
    def attempt(tolerance: float) -> tuple[Array, float]:
        with tempfile.TemporaryDirectory() as folder:
            for name, values in [("x", problem.x.T), ("y", problem.y), ("l1s", problem.reference[0])]:
                values.tofile(Path(folder, name))
            Path(folder, "fit.R").write_text(GLMNET)
            kinds = (
                ["gaussian", variant, "Newton"]
                if problem.loss == "squared"
                else ["binomial", "naive", variant]
            )
            command = ["Rscript", f"{folder}/fit.R", folder, kinds[0], str(tolerance), *kinds[1:]]
            subprocess.run(command, check=True, capture_output=True)
            answer = np.fromfile(Path(folder, "answer"))
        return answer[1:].reshape(-1, problem.x.shape[1]), answer[0]

    return [partial(attempt, 10.0**-digits) for digits in range(7, 14) if shutil.which("Rscript")]


def cvxpy(solver: str, problem: Problem) -> Ladder:
    def attempt(tolerance: float) -> Array:
        x, y, weights = problem.x, problem.y, cp.Variable(problem.x.shape[1])
        loss = cp.quad_form(weights, x.T @ x / (2 * len(y)), assume_PSD=True) - x.T @ y / len(y) @ weights
        posed = cp.Problem(
            cp.Minimize(loss + problem.options["l1"] * cp.norm1(weights)), [cp.sum(weights) == 0]
        )
        limits = ["tol_gap_abs", "tol_gap_rel"] if solver == "CLARABEL" else ["eps_abs", "eps_rel"]
        posed.solve(solver=solver, **dict.fromkeys(limits, tolerance))
        return np.asarray(weights.value)

    return [partial(attempt, 10.0**-digits) for digits in range(6, 10)]


PEERS: dict[str, dict[str, Callable[..., Ladder]]] = {
    "lasso_path": {
        "scikit-learn on the Gram matrix": scikit_learn,
        "adelie": adelie,
        "glmnet": partial(glmnet, "naive"),
        "glmnet, covariance updates": partial(glmnet, "covariance"),
    },
    "logistic_path": {"adelie": adelie, "glmnet": partial(glmnet, "Newton")},
    "zero_sum_lasso": {"cvxpy, OSQP": partial(cvxpy, "OSQP"), "cvxpy, Clarabel": partial(cvxpy, "CLARABEL")},
}
