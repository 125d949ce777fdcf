"""Measures, on one thread, what rules add to the time of a motor tariff, and a scorecard's bins beside optbinning's."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from harness import parser_of, shared
from oneproj import ShapeClassifier, ShapeRegressor

RATED = ["coverage", "ageph", "sex", "bm", "power", "agec", "fuel", "use", "fleet", "long", "lat"]
RISING = ["education_num", "capital_gain", "capital_loss", "hours_per_week"]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def tariff(stride: int) -> None:
    table = pd.read_csv(shared("data", "belgian_motor.csv.gz"))[::stride]
    frequency = partial(ShapeRegressor, loss="poisson", increasing="bm", n_jobs=1)
    old, X = table[table.split == "test"], table[RATED]
    rates = frequency().fit(old[RATED[:7]], old.nclaims, exposure=old.expo).predict(X, exposure=1)
    free, ruled = frequency(), frequency(base={"coverage": "TPL", "fuel": "gasoline", "bm": 0}, balance=True)
    limits = {"row_lower": 0.85 * rates, "row_upper": 1.15 * rates}
    without = seconds(lambda: free.fit(X, table.nclaims, exposure=table.expo))
    under = seconds(lambda: ruled.fit(X, table.nclaims, exposure=table.expo, **limits))
    new = ruled.predict(X, exposure=1)
    print(
        f"tariff of {len(X)} policies: {without:.2f} s without rules, {under:.2f} s with, {under / without:.1f} times; "
        f"{ruled.report_.status}, limits missed by {np.abs(new / rates - 1).max() - 0.15:.1e}, "
        f"balance by {abs(new @ table.expo / table.nclaims.sum() - 1):.1e}"
    )


def scorecard(stride: int) -> None:
    X = pd.read_csv(shared("data", "adult.csv"))[::stride]
    is_training, y = X.pop("split") == "train", (X.pop("income") == ">50K").astype(int)
    train, test, numeric = (X[is_training], y[is_training]), X[~is_training], list(X.select_dtypes("number"))
    categories = [name for name in X if name not in numeric]
    as_objects = dict.fromkeys(categories, object)
    for label, rising in [("four rising", RISING), ("no shapes", [])]:
        for binned in [[], numeric]:
            model = ShapeClassifier(increasing=rising, binned=binned, n_jobs=1)
            took = seconds(partial(model.fit, *train), 1)
            auc = roc_auc_score(y[~is_training], model.decision_function(test))
            lines = len(model.summary(points=(600, 50, 20)).split("Scorecard.")[1].splitlines()) - 1
            kind = "bins" if binned else "curves"
            print(f"adult, {label}, {kind}: AUC {auc:.4f}, {lines} lines, {took:.2f} s")
        trends = {name: {"monotonic_trend": "ascending"} for name in rising}
        binning = BinningProcess(list(X), categorical_variables=categories, binning_fit_params=trends)
        peer = Scorecard(binning, LogisticRegression(max_iter=1000))
        took = seconds(partial(peer.fit, train[0].astype(as_objects), train[1]), 1)
        auc = roc_auc_score(y[~is_training], peer.predict_proba(test.astype(as_objects))[:, 1])
        print(f"adult, {label}, optbinning: AUC {auc:.4f}, {len(peer.table())} lines, {took:.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in [tariff, scorecard]}
    parser = parser_of("rules", __doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.only:
            parts[name](20 if arguments.quick else 1)


if __name__ == "__main__":
    main()
