"""Real tables, with the shapes that their users would ask for and the rows that are held out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import xlogy

from harness import Array, shared

ORDERS = {
    "cut": ["Fair", "Good", "Very Good", "Premium", "Ideal"],
    "color": list("JIHGFED"),
    "clarity": ["I1", "SI2", "SI1", "VS2", "VS1", "VVS2", "VVS1", "IF"],
}
QUICK_ROWS = 1500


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


def split(table: Table, validates: bool, is_quick: bool) -> list[Array]:
    """The rows to fit, and those to judge."""
    train, test = np.flatnonzero(~table.is_test), np.flatnonzero(table.is_test)
    if validates:
        is_held = fifth(len(train), 2, table.block)
        train, test = train[~is_held], train[is_held]
    return [rows[:: max(1, len(rows) // QUICK_ROWS) if is_quick else 1] for rows in (train, test)]
