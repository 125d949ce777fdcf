"""Held-out accuracy and CPU seconds of shape models, with and without chosen pairs, beside their peers.

`tables`    five real tables, beside monotone LightGBM, EBM, glum with splines, and mgcv's bam if Rscript is on the path
`noise`     how often additive rows get a pair
`curves`    20 generated curves on 100,000 and a million rows, beside additive LightGBM and bam
`columns`   the time of 20, 60 and 200 monotone columns
`levels`    the time of a category of many levels, with and without bounds
`resources` the memory of a million rows, and their time on one thread and on two
"""

import runpy
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from harness import BYTES_PER_UNIT, LAUNCHER, Array, parser_of, shared
from oneproj import ShapeClassifier, ShapeRegressor

from .methods import METHODS, Method, bam
from .tables import Table, split
from .tables import tables as real_tables

# Loads a table, column after column as a data frame has them, and fits it if asked to.
FIT = """
import sys, numpy, oneproj
model, table = oneproj.ShapeClassifier(increasing=list(range(10)), n_jobs=1), numpy.load(sys.argv[1])
if sys.argv[2] == "fit":
    model.fit(table[1:].T, table[0] > 0)
"""
# A short time is the least of so many.
REPEATS = 3


def generated(seed: int = 0, **sizes: int) -> Any:
    """The rows, labels and true probabilities of an additive model, which rises in the first half of its columns."""
    return runpy.run_path(str(shared("problems", "generated.py")))["curves"](
        np.random.default_rng(seed), **sizes
    )


def compare(
    table: Table, rows: list[Array], methods: dict[str, Method], truth: Array | None = None
) -> dict[str, Array]:
    """Prints and returns each method's error and seconds. The error is from the `truth` if that is known."""
    figures = {}
    for name, method in methods.items():
        predicted, seconds, remark = method(table, *rows)
        error = (
            table.error(rows[1], predicted) if truth is None else np.sqrt(np.mean((predicted - truth) ** 2))
        )
        figures[name] = np.array([error, seconds])
        print(f"{table.name:15}{name:18}{error:9.5g}{seconds:8.2f} s  {remark}", flush=True)
    return figures


def tables(arguments: Namespace) -> None:
    methods = {name: METHODS[name] for name in arguments.methods}
    figures = [
        compare(table, split(table, arguments.validate, arguments.quick), methods) for table in real_tables()
    ]
    for name in [name for name in methods if name != "auto" and "auto" in methods]:
        ratios = np.array([each["auto"] / each[name] for each in figures])
        (error, seconds), worst = np.exp(np.log(ratios).mean(axis=0)), ratios[:, 0].max()
        print(
            f"auto over {name}, in the geometric mean: error {error:.3f} (at worst {worst:.3f}), seconds {seconds:.2f}"
        )


def noise(arguments: Namespace) -> None:
    seeds, rows, paired = (2, 2000, 0) if arguments.quick else (10, 20_000, 0)
    for seed in range(seeds):
        x, y, _ = generated(seed, n=rows, d=8)
        model = ShapeClassifier(increasing=[0, 1, 2, 3], interactions="auto", n_jobs=1).fit(x, y)
        paired += len(model.terms_) > x.shape[1]
    print(f"additive rows: a pair in {paired} of {seeds} seeds")


def curves(arguments: Namespace) -> None:
    methods = {
        name: METHODS[name] for name in ["additive", "LightGBM-additive", "bam"] if name in arguments.methods
    }
    # Ten knots are bam's default, and enough for these curves.
    methods |= {"bam": partial(bam, knots=10)} if "bam" in methods else {}
    for count in [2000] if arguments.quick else [10**5, 10**6]:
        more = min(count, 20_000)
        x, y, chances = generated(n=count + more)
        features, is_test = pd.DataFrame(x).add_prefix("x"), np.arange(len(x)) >= count
        table = Table(f"{count} rows", features, 1.0 * y, is_test, "logistic", list(features.columns[:10]))
        compare(table, split(table, False, False), methods, chances[is_test])


def least_time(model: Any, x: Any, y: Array, arguments: Namespace) -> float:
    """Of the clock on the wall."""
    times = []
    for _ in range(1 if arguments.quick else REPEATS):
        started = time.perf_counter()
        model.fit(x, y)
        times.append(time.perf_counter() - started)
        assert model.report_.status == "converged", model.report_
    return min(times)


def columns(arguments: Namespace) -> None:
    """Every second column has a curve, every fourth a step, and the others no effect."""
    random, times = np.random.default_rng(0), []
    rows, counts = (1000, [4, 30]) if arguments.quick else (10_000, [20, 60, 200])
    for count in counts:
        x = random.random((count, rows)).T
        truth = np.sqrt(x[:, ::2]).sum(axis=1) + 0.3 * (x[:, 1::4] > 0.5).sum(axis=1)
        model = ShapeRegressor(increasing=list(range(count)), n_jobs=1)
        times.append(least_time(model, x, truth + random.normal(size=rows), arguments))
        print(
            f"{count} monotone columns: {times[-1]:.2f} s, {times[-1] / times[0]:.1f} times that of {counts[0]}, "
            f"error {np.std(model.predict(x) - truth):.3f}"
        )


def levels(arguments: Namespace) -> None:
    """Ten rows a level, beside three curves. The bounds cut off a hundredth of the true means at each end."""
    random = np.random.default_rng(0)
    for count in [600] if arguments.quick else [5000, 50_000]:
        x, codes = (
            pd.DataFrame(random.random((10 * count, 3)), columns=list("abc")),
            np.arange(10 * count) % count,
        )
        x["level"] = pd.Categorical(codes).rename_categories("v{}".format)
        truth = x.a + np.sin(5 * x.b) + 0.5 * random.normal(size=count)[codes]
        y = (truth + random.normal(size=len(x))).to_numpy()
        free, bounded = (
            least_time(ShapeRegressor(increasing="a", bounds=bounds, n_jobs=1), x, y, arguments)
            for bounds in (None, tuple(np.quantile(truth, [0.01, 0.99])))
        )
        print(
            f"{count} levels: {free:.2f} s, and {bounded:.2f} s with bounds, {bounded / free:.1f} times that"
        )


def resources(arguments: Namespace) -> None:
    x, y, _ = generated(n=5000 if arguments.quick else 10**6)
    table = np.ascontiguousarray(np.vstack([y, x.T]))
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "table.npy"), table)
        command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, "-c", FIT, str(path)]
        runs = [
            subprocess.run([*command, job], capture_output=True, text=True, check=True)
            for job in ("load", "fit")
        ]
    before, after = (int(run.stderr.split()[-1]) * BYTES_PER_UNIT / 1e6 for run in runs)
    one, two = (
        least_time(ShapeClassifier(increasing=list(range(10)), n_jobs=threads), table[1:].T, y, arguments)
        for threads in (1, 2)
    )
    print(f"{len(y)} rows: {after - before:.0f} MB beside the table of {x.nbytes / 1e6:.0f} MB")
    print(
        f"{len(y)} rows: {one:.2f} s on one thread and {two:.2f} s on two, which is {one / two:.2f} times as fast"
    )


def main() -> None:
    parts = {part.__name__: part for part in [tables, noise, curves, columns, levels, resources]}
    parser = parser_of("accuracy", __doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, help="by default all; with --quick, neither EBM nor bam"
    )
    parser.add_argument(
        "--validate", action="store_true", help="judge on a fifth of the training rows, to tune"
    )
    arguments = parser.parse_args()
    usual = [name for name in METHODS if not (arguments.quick and name in ("EBM", "bam"))]
    arguments.methods = arguments.methods or usual
    with threadpool_limits(1):
        for name in arguments.only:
            parts[name](arguments)


if __name__ == "__main__":
    main()
