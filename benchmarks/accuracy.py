"""Held-out accuracy and CPU seconds of shape models, with and without chosen pairs, beside monotone LightGBM."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import xlogy

from harness import Array, parser_of, shared
from oneproj import ShapeClassifier, ShapeRegressor

ORDERS = {
    "cut": ["Fair", "Good", "Very Good", "Premium", "Ideal"],
    "color": list("JIHGFED"),
    "clarity": ["I1", "SI2", "SI1", "VS2", "VS1", "VVS2", "VVS1", "IF"],
}
OBJECTIVES = {"squared": "l2", "logistic": "binary", "poisson": "poisson"}
QUICK_ROWS = 1500
# The predictions, and a remark that is made once the clock has stopped.
Outcome = tuple[Array, Callable[[], str]]


@dataclass
class Table:
    name: str
    features: pd.DataFrame
    target: Array
    is_test: Array
    loss: str = "squared"
    increasing: list[str] = field(default_factory=list)
    decreasing: list[str] = field(default_factory=list)
    exposure: Array | None = None
    # Whether a count is judged by its RMSE, and the neighbouring rows that are held out together.
    by_rmse: bool = False
    block: int = 1

    def error(self, rows: Array, predicted: Array) -> float:
        """The RMSE, the log-loss or the mean Poisson deviance."""
        target = self.target[rows]
        if self.loss == "squared" or self.by_rmse:
            return float(np.sqrt(np.mean((target - predicted) ** 2)))
        if self.loss == "logistic":
            return float(-np.mean(xlogy(target, predicted) + xlogy(1 - target, 1 - predicted)))
        return float(2 * np.mean(xlogy(target, target / predicted) - target + predicted))


def fifth(rows: int, seed: int, block: int = 1) -> Array:
    blocks = -(-rows // block)
    return np.repeat(np.random.default_rng(seed).permutation(blocks) < blocks // 5, block)[:rows]


def read(name: str, unused: str = "") -> pd.DataFrame:
    table = pd.read_csv(shared("data", name)).drop(columns=unused.split())
    for column in table.select_dtypes(exclude="number"):
        table[column] = pd.Categorical(table[column], ORDERS.get(column), ordered=column in ORDERS)
    return table


def tables() -> Iterator[Table]:
    """Those without a split of their own hold out a random fifth."""
    x = read("california_housing.csv")
    y = x.pop("median_house_value").to_numpy()
    yield Table("California", x, y / np.ptp(y), fifth(len(x), 0), increasing=["median_income"])
    x = read("diamonds.csv")
    y = np.log(x.pop("price").to_numpy())
    yield Table("Diamonds", x, y / np.ptp(y), fifth(len(x), 0), increasing=["carat", *ORDERS])
    x = read("bike.csv.gz", "dteday")
    y, is_test = x.pop("cnt").to_numpy(float), (x.pop("split") == "test").to_numpy()
    falling = ["weathersit", "hum", "windspeed"]
    yield Table("Bike rentals", x, y, is_test, "poisson", decreasing=falling, by_rmse=True, block=24)
    x = read("adult.csv", "fnlwgt education")
    y, is_test = (x.pop("income") == ">50K").to_numpy(float), (x.pop("split") == "test").to_numpy()
    rising = ["education_num", "capital_gain", "capital_loss", "hours_per_week"]
    yield Table("Adult", x, y, is_test, "logistic", rising)
    x = read("belgian_motor.csv.gz", "amount postcode")
    y, is_test = x.pop("nclaims").to_numpy(float), (x.pop("split") == "test").to_numpy()
    exposure = x.pop("expo").to_numpy()
    yield Table("Belgian claims", x, y, is_test, "poisson", ["bm", "power"], exposure=exposure)


def describe(model: ShapeClassifier | ShapeRegressor) -> str:
    shapes = {name: term.effects.shape for name, term in model.terms_.items()}
    pairs = (f"{name} {sizes[0]}x{sizes[1]}" for name, sizes in shapes.items() if len(sizes) == 2)
    return ", ".join([model.report_.status, *pairs])


def shape(table: Table, train: Array, test: Array, **options: Any) -> Outcome:
    options |= {"increasing": table.increasing, "decreasing": table.decreasing, "n_jobs": 1}
    x, y = table.features.iloc[train], table.target[train]
    model: ShapeClassifier | ShapeRegressor
    if table.loss == "logistic":
        model = ShapeClassifier(**options).fit(x, y)
        predicted = model.predict_proba(table.features.iloc[test])[:, 1]
    else:
        seen, unseen = (None if table.exposure is None else table.exposure[rows] for rows in (train, test))
        model = ShapeRegressor(loss=table.loss, **options).fit(x, y, exposure=seen)
        predicted = model.predict(table.features.iloc[test], exposure=unseen)
    return predicted, lambda: describe(model)


def boosting(table: Table, train: Array, test: Array) -> Outcome:
    """Trees of 31 leaves at a rate of 0.05, until 50 in a row gain nothing on a fifth of the training rows."""
    x = table.features.assign(
        **{name: table.features[name].cat.codes for name in ORDERS if name in table.features}
    )
    exposure = np.ones(len(x)) if table.exposure is None else table.exposure
    is_held = fifth(len(train), 1, table.block)
    fitted, held = (
        lightgbm.Dataset(x.iloc[rows], table.target[rows] / exposure[rows], weight=exposure[rows])
        for rows in (train[~is_held], train[is_held])
    )
    settings = {
        "objective": OBJECTIVES[table.loss],
        "learning_rate": 0.05,
        "monotone_constraints": [(name in table.increasing) - (name in table.decreasing) for name in x],
        "early_stopping_round": 50,
        "num_threads": 1,
        "verbosity": -1,
    }
    model = lightgbm.train(settings, fitted, 5000, [held])
    return np.asarray(model.predict(x.iloc[test], num_threads=1)) * exposure[
        test
    ], lambda: f"{model.best_iteration} trees"


METHODS: dict[str, Callable[[Table, Array, Array], Outcome]] = {
    "additive": shape,
    "auto": lambda *data: shape(*data, interactions="auto"),
    "LightGBM": boosting,
}


def split(table: Table, validates: bool, is_quick: bool) -> list[Array]:
    """The rows to fit, and those to judge."""
    train, test = np.flatnonzero(~table.is_test), np.flatnonzero(table.is_test)
    if validates:
        is_held = fifth(len(train), 2, table.block)
        train, test = train[~is_held], train[is_held]
    return [rows[:: max(1, len(rows) // QUICK_ROWS) if is_quick else 1] for rows in (train, test)]


def main() -> None:
    parser = parser_of("accuracy", __doc__)
    parser.add_argument(
        "--validate", action="store_true", help="judge on a fifth of the training rows, to tune"
    )
    arguments, ratios = parser.parse_args(), []
    for table in tables():
        (train, test), figures = split(table, arguments.validate, arguments.quick), {}
        for name, method in METHODS.items():
            started = time.process_time()
            predicted, remark = method(table, train, test)
            seconds, error = time.process_time() - started, table.error(test, predicted)
            figures[name] = np.array([error, seconds])
            print(f"{table.name:15}{name:9}{error:9.5g}{seconds:7.2f} s  {remark()}", flush=True)
        ratios.append(figures["auto"] / figures["LightGBM"])
    error, seconds = np.exp(np.log(ratios).mean(axis=0))
    print(f"auto over LightGBM, in the geometric mean: error {error:.3f}, seconds {seconds:.2f}")


if __name__ == "__main__":
    main()
