"""Measures, on one thread, the multinomial fit beside scikit-learn's, and joint quantiles beside separate ones."""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from harness import Array, parser_of, shared
from oneproj import ConstrainedClassifier, ShapeRegressor

C, GAP = 10, 1e-6
LEVELS = np.array([0.05, 0.5, 0.95])
TABLES = [("diamonds", "price", "carat"), ("california_housing", "median_house_value", "median_income")]


def fitted(estimator: Any, X: Any, y: Any, repeats: int) -> tuple[Any, float]:
    """The model, and the least CPU time of a few fits."""
    times = []
    for _ in range(repeats):
        model, start = clone(estimator), time.process_time()
        model.fit(X, y)
        times.append(time.process_time() - start)
    return model, min(times)


def classes(is_quick: bool) -> None:
    """Each peer stops at the first iteration that reaches the gap, which only hindsight can know."""
    data, repeats = np.load(shared("data", "banking77-train.npz")), 1 if is_quick else 3
    X, y = data["X"].astype(float), data["y"]
    if is_quick:
        X, y = X[y < 12][::4, :80], y[y < 12][::4]
    ours = ConstrainedClassifier(l2=1 / (C * len(y)), n_jobs=1)

    def objective(model: Any) -> float:
        losses = -log_softmax(model.decision_function(X), axis=1)[np.arange(len(y)), y]
        return float(losses.mean() + (model.coef_**2).sum() / (2 * C * len(y)))

    least = objective(clone(ours).set_params(tol=1e-10).fit(X, y))
    model, seconds = fitted(ours, X, y, repeats)
    gap = objective(model) / least - 1
    assert model.report_.status == "converged" and gap <= GAP
    print(
        f"{len(y)} rows of Banking77: oneproj {seconds:.2f} s, gap {gap:.1e}, proven {model.report_.gap:.1e}"
    )
    # newton-cholesky would form a Hessian of 7 GB, and sag and saga take minutes.
    for solver, most in [("lbfgs", 256), ("newton-cg", 16)]:
        peer, too_few, enough = LogisticRegression(C=C, solver=solver, tol=0), 0, most
        while enough - too_few > 1 + most // 100:
            middle = (too_few + enough) // 2
            is_enough = objective(peer.set_params(max_iter=middle).fit(X, y)) <= (1 + GAP) * least
            too_few, enough = (too_few, middle) if is_enough else (middle, enough)
        peer, took = fitted(peer.set_params(max_iter=enough), X, y, repeats)
        gap = objective(peer) / least - 1
        print(
            f"  {solver}, {enough} iterations: {took:.2f} s, gap {gap:.1e}, {took / seconds:.1f} times as long"
        )


def quantiles(is_quick: bool) -> None:
    """Five folds, so that every row is held out once."""
    for name, target, rising in TABLES:
        X = pd.read_csv(shared("data", f"{name}.csv"))[:: 40 if is_quick else 1]
        y, folds = X.pop(target).to_numpy(float), np.random.default_rng(0).permutation(len(X)) % 5
        for label, fits in [("separate", list(LEVELS)), ("joint", [LEVELS])]:
            predicted: Array = np.zeros((len(y), len(LEVELS)))
            seconds = 0.0
            for is_held in (folds == fold for fold in range(5)):
                each = [
                    ShapeRegressor(loss="quantile", quantile=it, increasing=rising, n_jobs=1) for it in fits
                ]
                models, times = zip(*(fitted(it, X[~is_held], y[~is_held], 1) for it in each), strict=True)
                assert all(model.report_.status == "converged" for model in models)
                predicted[is_held] = np.column_stack([model.predict(X[is_held]) for model in models])
                seconds += sum(times) / 5
            residuals, crossed = y[:, None] - predicted, (np.diff(predicted) < 0).any(axis=1).sum()
            pinball = np.maximum(LEVELS * residuals, (LEVELS - 1) * residuals).mean(axis=0)
            coverage = ", ".join(f"{share:.1%}" for share in (residuals <= 0).mean(axis=0))
            print(
                f"{name}, {label}: {seconds:.2f} s, coverage {coverage}, pinball {pinball.round(1)} "
                f"= {pinball.sum():.1f}, {crossed} rows cross"
            )
            assert label == "separate" or not crossed


def deciles(is_quick: bool) -> None:
    for name, target, rising in TABLES:
        X = pd.read_csv(shared("data", f"{name}.csv"))[:: 100 if is_quick else 1]
        y, levels = X.pop(target).to_numpy(float), [tenth / 10 for tenth in range(1, 10)]
        joint = ShapeRegressor(loss="quantile", quantile=levels, increasing=rising, n_jobs=1)
        each = [joint, *(clone(joint).set_params(quantile=level) for level in levels)]
        models, times = zip(*(fitted(it, X, y, 1) for it in each), strict=True)
        assert all(model.report_.status == "converged" for model in models)
        print(f"{name}, nine deciles: joint {times[0]:.2f} s, separate {sum(times[1:]):.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in [classes, quantiles, deciles]}
    parser = parser_of("scores", __doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    # The peers are stopped on purpose, and a fold may lack a rare level.
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in arguments.only:
            parts[name](arguments.quick)


if __name__ == "__main__":
    main()
