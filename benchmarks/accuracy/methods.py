"""Shape models and their peers, each on one thread. A method's time covers its fit, any tuning, and its predictions."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import scipy.sparse as sp
from glum import GeneralizedLinearRegressor
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from harness import Array
from oneproj import ShapeClassifier, ShapeRegressor

from .tables import ORDERS, Table, fifth

# A numeric column with more values than this gets a spline from the peers, and any other a level for each.
FEWEST_VALUES = 4
BAM = """
suppressMessages(library(mgcv))
given <- commandArgs(TRUE)
rows <- read.csv(file.path(given[1], "rows.csv"), stringsAsFactors = TRUE)
train <- rows[rows$train == 1, ]
test <- rows[rows$train == 0, ]
spent <- system.time({
    model <- bam(as.formula(given[2]), given[3], train, discrete = TRUE, drop.unused.levels = FALSE)
    predicted <- predict(model, test, type = "response")
})
writeBin(c(spent[[1]] + spent[[2]], as.numeric(predicted)), file.path(given[1], "answer"))
"""


class Outcome(NamedTuple):
    predicted: Array
    seconds: float
    remark: str


Method = Callable[..., Outcome]


def timed(method: Callable[..., tuple[Array, Callable[[], str]]]) -> Method:
    """For a method that returns its predictions, and a remark that is made once the clock has stopped."""

    @wraps(method)
    def run(*data: Any, **options: Any) -> Outcome:
        started = time.process_time()
        predicted, remark = method(*data, **options)
        return Outcome(predicted, time.process_time() - started, remark())

    return run


def describe(model: ShapeClassifier | ShapeRegressor) -> str:
    shapes = {name: term.effects.shape for name, term in model.terms_.items()}
    pairs = (f"{name} {sizes[0]}x{sizes[1]}" for name, sizes in shapes.items() if len(sizes) == 2)
    return ", ".join([model.report_.status, *pairs])


@timed
def shape(table: Table, train: Array, test: Array, **options: Any) -> tuple[Array, Callable[[], str]]:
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


def ranked(table: Table) -> tuple[pd.DataFrame, list[int], Array]:
    """The features with ordered levels as their ranks, the direction of each, and the exposures."""
    x = table.features
    x = x.assign(**{name: x[name].cat.codes for name in ORDERS if name in x})
    directions = [(name in table.increasing) - (name in table.decreasing) for name in x]
    return x, directions, np.ones(len(x)) if table.exposure is None else table.exposure


@timed
def boosting(
    table: Table, train: Array, test: Array, is_additive: bool = False
) -> tuple[Array, Callable[[], str]]:
    """Trees of 31 leaves at a rate of 0.05, until 50 in a row gain nothing on a fifth of the training rows.

    An additive model needs a tree for each column, so its trees are small and its rate is high.
    """
    x, directions, exposure = ranked(table)
    is_held = fifth(len(train), 1, table.block)
    fitted, held = (
        lightgbm.Dataset(x.iloc[rows], table.target[rows] / exposure[rows], weight=exposure[rows])
        for rows in (train[~is_held], train[is_held])
    )
    settings = {
        "objective": {"squared": "l2", "logistic": "binary", "poisson": "poisson"}[table.loss],
        "learning_rate": 0.05,
        "monotone_constraints": directions,
        "early_stopping_round": 50,
        "num_threads": 1,
        "verbosity": -1,
    }
    if is_additive:
        alone = [[at] for at in range(x.shape[1])]
        settings |= {"interaction_constraints": alone, "num_leaves": 8, "learning_rate": 0.2}
    model = lightgbm.train(settings, fitted, 5000, [held])
    rates = np.asarray(model.predict(x.iloc[test], num_threads=1))
    return rates * exposure[test], lambda: f"{model.best_iteration} trees"


@timed
def ebm(table: Table, train: Array, test: Array) -> tuple[Array, Callable[[], str]]:
    """Its defaults, with their pairs, but for one bag in place of fourteen. Each further bag costs as much again."""
    x, directions, exposure = ranked(table)
    options = {"monotone_constraints": directions, "outer_bags": 1, "n_jobs": 1}
    y, weights = table.target[train] / exposure[train], exposure[train]
    if table.loss == "logistic":
        model = ExplainableBoostingClassifier(**options).fit(x.iloc[train], y)
        predicted = model.predict_proba(x.iloc[test])[:, 1]
    else:
        objective = {"squared": "rmse", "poisson": "poisson_deviance"}[table.loss]
        model = ExplainableBoostingRegressor(objective=objective, **options).fit(x.iloc[train], y, weights)
        predicted = model.predict(x.iloc[test]) * exposure[test]
    return predicted, lambda: f"{len(model.term_names_) - x.shape[1]} pairs"


def filled(table: Table, train: Array) -> dict[str, Any]:
    """Each column as numbers with the training median in their gaps, or else as the names of levels."""
    x = table.features
    is_curve = {
        name: x[name].dtype.kind in "if" and x[name].iloc[train].nunique() > FEWEST_VALUES for name in x
    }
    return {
        f"x{at}": x[name].fillna(x[name].iloc[train].median()).to_numpy(float)
        if is_curve[name]
        else pd.Categorical(pd.factorize(x[name], use_na_sentinel=False)[0]).rename_categories("v{}".format)
        for at, name in enumerate(x)
    }


@timed
def glum(table: Table, train: Array, test: Array) -> tuple[Array, Callable[[], str]]:
    """Cubic splines on 20 knots under a penalty on their steps, whose strength a fifth of the training rows chooses."""
    blocks, penalties = [], []
    for values in filled(table, train).values():
        if isinstance(values, pd.Categorical):
            blocks.append(OneHotEncoder().fit_transform(values.codes[:, None]))
            penalties.append(np.eye(blocks[-1].shape[1]))
        else:
            distinct = np.unique(values[train])
            knots = np.quantile(distinct, np.linspace(0, 1, min(20, len(distinct))))
            splines = SplineTransformer(knots=knots[:, None], sparse_output=True).fit(values[train, None])
            blocks.append(splines.transform(values.clip(knots[0], knots[-1])[:, None]))
            steps = np.diff(np.eye(blocks[-1].shape[1]), axis=0)
            penalties.append(steps.T @ steps + 1e-3 * np.eye(steps.shape[1]))
    x, exposure = sp.hstack(blocks, format="csr"), ranked(table)[2]
    family = {"squared": "normal", "logistic": "binomial", "poisson": "poisson"}[table.loss]

    def fit(rows: Array, **options: Any) -> Any:
        model = GeneralizedLinearRegressor(family=family, P2=sp.block_diag(penalties).toarray(), **options)
        return model.fit(x[rows].tocsc(), table.target[rows] / exposure[rows], exposure[rows])

    is_held, alphas = fifth(len(train), 1, table.block), list(np.logspace(0, -6, 7))
    path, held = fit(train[~is_held], alpha=alphas, alpha_search=True), train[is_held]
    errors = [
        table.error(held, path.predict(x[held], alpha_index=at) * exposure[held]) for at in range(len(alphas))
    ]
    alpha = alphas[int(np.argmin(errors))]
    return fit(train, alpha=alpha).predict(x[test]) * exposure[test], lambda: f"alpha {alpha:g}, no shapes"


def bam(table: Table, train: Array, test: Array, knots: int = 20) -> Outcome:
    """mgcv's `bam(discrete=TRUE)`, with cubic splines and random effects. R's start and its reading are not timed."""
    columns, terms = filled(table, train), []
    for name, values in columns.items():
        if isinstance(values, pd.Categorical):
            terms.append(f"s({name}, bs='re')")
        else:
            terms.append(f"s({name}, bs='cr', k={min(knots, len(np.unique(values[train])))})")
    if table.exposure is not None:
        columns["base"] = np.log(table.exposure)
        terms.append("offset(base)")
    rows = pd.DataFrame(columns | {"y": table.target}).iloc[np.r_[train, test]]
    family = {"squared": "gaussian", "logistic": "binomial", "poisson": "poisson"}[table.loss]
    with tempfile.TemporaryDirectory() as folder:
        rows.assign(train=1 * (np.arange(len(rows)) < len(train))).to_csv(
            Path(folder, "rows.csv"), index=False
        )
        Path(folder, "fit.R").write_text(BAM)
        command = ["Rscript", f"{folder}/fit.R", folder, "y ~ " + " + ".join(terms), family]
        subprocess.run(command, check=True, capture_output=True)
        answer = np.fromfile(Path(folder, "answer"))
    return Outcome(answer[1:], float(answer[0]), f"{knots} knots, no shapes")


METHODS: dict[str, Method] = {
    "additive": shape,
    "auto": partial(shape, interactions="auto"),
    "LightGBM": boosting,
    "LightGBM-additive": partial(boosting, is_additive=True),
    "EBM": ebm,
    "glum": glum,
}
if shutil.which("Rscript"):
    METHODS["bam"] = bam
