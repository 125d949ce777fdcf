"""Measures `oneproj shape` on one thread: on Adult, beside cvxpy on a tariff, and as the rows grow."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
import pygam
import scipy.sparse as sp
from safetensors import safe_open
from scipy.special import xlogy
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from harness import Oneproj, parser_of, shared

RISING = ["education_num", "capital_gain", "capital_loss", "hours_per_week"]
AGES = "youngest people,young people,working people,older work. people,old people,oldest people"


def fit(data: Path, *flags: str) -> dict[str, Any]:
    """The report of a fit, whose model is saved beside `data`, with its peak memory in MB."""
    return Oneproj(data.parent).fit("shape", data, "-o", f"{data}.model", *flags)


def describe(report: dict[str, Any]) -> str:
    return f"{report['seconds']:.2f} s, {report['status']}, projections {report['projections']}"


def adult(scratch: Path, stride: int) -> None:
    table = pd.read_csv(shared("data", "adult.csv"))[::stride].drop(columns=["fnlwgt", "education"])
    is_training = table.pop("split") == "train"
    train, test = scratch / "train.csv", scratch / "test.csv"
    table[is_training].to_csv(train, index=False)
    table[~is_training].to_csv(test, index=False)
    flags = f"--target income --loss logistic --increasing {','.join(RISING)} --test"
    report = fit(train, *flags.split(), str(test))
    print(f"adult, oneproj: log-loss {report['test']['loss']:.4f}, {describe(report)}")

    y = table.pop("income") == ">50K"
    is_category = [not pd.api.types.is_numeric_dtype(table[name]) for name in table]
    for name in table.columns[is_category]:
        codes = pd.factorize(table[name], use_na_sentinel=False)[0]
        # A quick run has levels that only test rows hold, and pyGAM refuses those.
        table[name] = codes.clip(max=codes[is_training].max())
    # pyGAM spaces its knots evenly, so it gains from the ranks of these skewed columns. Trees see no change.
    for name in ["capital_gain", "capital_loss"]:
        seen = np.unique(table[name][is_training])
        table[name] = np.interp(table[name], seen, np.arange(len(seen)))
    terms = [
        pygam.f(at)
        if is_category[at]
        else pygam.s(at, constraints="monotonic_inc" if name in RISING else None)
        for at, name in enumerate(table)
    ]
    boosting = HistGradientBoostingClassifier(
        max_iter=1000,
        early_stopping=True,
        categorical_features=is_category,
        monotonic_cst=[int(name in RISING) for name in table],
        interaction_cst="no_interactions",
        random_state=0,
    )
    x = table.to_numpy(float)
    for name, peer in [("pyGAM", pygam.LogisticGAM(pygam.terms.TermList(*terms))), ("boosting", boosting)]:
        start = time.perf_counter()
        peer.fit(x[is_training], y[is_training])
        seconds = time.perf_counter() - start
        loss = log_loss(y[~is_training], peer.predict_proba(x[~is_training]))
        print(
            f"adult, {name}: log-loss {loss:.4f}, {seconds:.2f} s, {seconds / report['seconds']:.1f} times ours"
        )


def penalty(term: dict[str, Any]) -> Any:
    """The rows of the penalty of a column without missing values, as docs/shape.md defines them."""
    axis, root = term["axes"][0], np.sqrt(term["smoothness"])
    unit = np.eye(len(axis["shares"]))
    steps, pin = np.diff(unit, axis=0), unit[np.argmax(axis["shares"])]
    if "knots" not in axis["scale"]:
        return root * (np.vstack([pin, steps]) if axis["scale"]["ordered"] else unit)
    gaps, below = np.diff(axis["scale"]["knots"])[:, None], np.cumsum(axis["shares"])[:-1, None]
    bends = np.diff(steps / gaps, axis=0) * 2 * gaps[1:] * gaps[:-1] / (gaps[1:] + gaps[:-1])
    thinness = np.maximum(1, 1 / (2 * len(unit) * np.minimum(below, 1 - below)))
    smooth = np.vstack([pin, np.minimum(1, 0.3 / len(unit) * thinness) * steps, bends])
    tense = np.minimum(1, np.sort(gaps, axis=0)[len(gaps) // 2] / gaps) * steps
    return np.vstack([root * smooth, np.sqrt(term["tension"]) * tense])


def tariff(scratch: Path, stride: int) -> None:
    names = ["VehValue", "VehAge", "VehBody", "Gender", "DrivAge"]
    table, path = pd.read_csv(shared("data", "ausprivauto0405.csv"))[::stride], scratch / "policies.csv"
    table.to_csv(path, index=False)
    # The second order runs against the data, so that its constraints bind.
    for shape, sign, smoothness in [
        ("decreasing", -1, []),
        ("increasing", 1, ["--smoothness", "1e-3"]),
    ]:
        flags = f"--target ClaimNb --exposure Exposure --loss poisson --{shape} DrivAge --features"
        report = fit(path, *flags.split(), ",".join(names), "--order", f"DrivAge={AGES}", *smoothness)
        with safe_open(f"{path}.model", framework="numpy") as file:
            terms = json.loads(file.metadata()["terms"])
        # Policies that are rated alike are pooled, which keeps the optimum and spares cvxpy most of its cones.
        cells = table.groupby(names, as_index=False)[["ClaimNb", "Exposure"]].sum()
        score: Any = cp.Variable()
        roughness: Any = 0
        for name, term in zip(names, terms, strict=True):
            axis = term["axes"][0]
            if knots := axis["scale"].get("knots"):
                basis = np.column_stack([np.interp(cells[name], knots, unit) for unit in np.eye(len(knots))])
            else:
                basis = cells[name].to_numpy()[:, None] == np.array(axis["scale"]["levels"], dtype=object)
            effects = cp.Variable(basis.shape[1])
            score += sp.csr_array(basis.astype(float)) @ effects
            roughness += cp.sum_squares(np.sqrt(len(table) / 2) * penalty(term) @ effects)
        loss = cells.Exposure.to_numpy() @ cp.exp(score) - cells.ClaimNb.to_numpy() @ score
        problem = cp.Problem(cp.Minimize(loss + roughness), [sign * cp.diff(effects) >= 0])
        start = time.perf_counter()
        value = problem.solve(solver="CLARABEL", tol_gap_rel=1e-10, tol_feas=1e-10)
        constant = (xlogy(table.ClaimNb, table.ClaimNb / table.Exposure) - table.ClaimNb).sum()
        seconds, optimum = time.perf_counter() - start, (value + constant) / len(table)
        print(
            f"tariff, {shape}, oneproj: gap {abs(report['objective'] / optimum - 1):.1e}, {describe(report)}"
        )
        print(f"tariff, {shape}, cvxpy: optimum {optimum:.12f}, {seconds:.2f} s, {problem.status}")


def rows(scratch: Path, stride: int) -> None:
    for count in [100_000 // stride, 1_000_000 // stride]:
        random, path = np.random.default_rng(0), scratch / "rows.csv"
        x = random.integers(0, 10_000, (count, 20))
        score = np.sqrt(x[:, :10] / 1e4).sum(axis=1) + np.sin(x[:, 10:] / 1500).sum(axis=1) / 2 - 7
        table = pd.DataFrame(x).add_prefix("x").assign(y=(random.logistic(size=count) < score).astype(int))
        table.to_csv(path, index=False)
        rising = ",".join(table.columns[:10])
        report = fit(path, "--target", "y", "--loss", "logistic", "--increasing", rising)
        print(f"{count} rows of 20 columns: {describe(report)}, {report['megabytes']:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in [adult, tariff, rows]}
    parser = parser_of("shape", __doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        for name in arguments.only:
            parts[name](Path(scratch), 50 if arguments.quick else 1)


if __name__ == "__main__":
    main()
