"""Measures streams and clusters.

`memory`   the peak memory of generated CSV files that stream through the command line
`cluster`  the time of a fit on one and on two of Dask's workers
"""

import collections
import itertools
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import dask.array as da
import distributed
import numpy as np
import pandas as pd

import oneproj
from harness import Oneproj, parser_of

MODELS = {
    "linear": ["linear", "--features", "a,b,c,d", "--require", "a <= 1", "--require", "b + c >= 0"],
    "shape": ["shape", "--increasing", "a,c", "--decreasing", "b"],
}
TASK = ["--target", "y", "--loss", "logistic"]


def write_rows(path: Path, count: int, seed: int) -> None:
    """Rows of four numbers and a category, whose label follows a smooth score."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 4)).round(4), columns=list("abcd"))
    kind = random.integers(4, size=count)
    score = 1.5 * table.a - table.b + np.tanh(2 * table.c) / 2 + np.sin(table.d) + 0.3 * kind - 1
    labels = (score + random.logistic(size=count) > 0).astype(int)
    table.assign(kind=np.array(["bus", "car", "taxi", "van"])[kind], y=labels).to_csv(path, index=False)


def memory(binary: Oneproj, rows: int) -> None:
    """Peak memory, and for one file the gap of the mean loss from that of a fit in memory."""
    files = [binary.scratch / f"rows-{seed}.csv" for seed in range(10)]
    for seed, path in enumerate(files):
        write_rows(path, rows, seed)
    model = binary.scratch / "model.safetensors"

    def loss() -> float:
        """The mean loss of the last model on the first file, from its predictions."""
        binary.call("apply", model, files[0], "-o", binary.scratch / "predicted.csv")
        chance = pd.read_csv(binary.scratch / "predicted.csv", usecols=["probability"]).probability
        labels = pd.read_csv(files[0], usecols=["y"]).y
        return float(-np.log(np.where(labels == 1, chance, 1 - chance)).mean())

    for name, command in MODELS.items():
        whole = binary.fit(*command, files[0], *TASK, "-o", model)
        best = loss()
        print(f"{name}, {rows:,} rows in memory: {whole['megabytes']:.1f} MB")
        for flag, count in itertools.product(["--one-pass", "--stream"], [1, len(files)]):
            report = binary.fit(*command, *files[:count], *TASK, flag, "-o", model)
            gap = f", gap {abs(loss() / best - 1):.0e}" if count == 1 else ""
            figures = (
                f"{report['megabytes']:.1f} MB, {report['passes']:.0f} passes, {report['seconds']:.1f} s"
            )
            print(f"{name} {flag}, {count * rows:,} rows: {figures}{gap}", flush=True)


def cluster(rows: int, columns: int, repeats: int, most_partitions: int) -> None:
    """One and two workers of one thread on a large logistic problem, and the cost of a round with no work."""

    def timed(client: Any, shape: tuple[int, int], partitions: int) -> tuple[float, Any]:
        random = da.random.default_rng(0)
        X = random.normal(size=shape, chunks=(shape[0] // partitions, -1))
        score = (X * np.linspace(-1, 2, shape[1])).sum(axis=1) / shape[1] ** 0.5
        y = score + random.logistic(size=shape[0], chunks=X.chunks[:1]) > 0
        X, y = client.persist([X, y])
        distributed.wait([X, y])
        held = collections.Counter(homes[0] for homes in client.who_has(distributed.futures_of(X)).values())
        print(f"partitions a worker: {sorted(held.values())}")
        estimator = oneproj.ConstrainedClassifier(constraints=np.eye(shape[1]), lower=0, n_jobs=1)
        times = []
        for _ in range(repeats):
            clock = time.perf_counter()
            oneproj.dask.fit(estimator, X, y, client=client)
            times.append(time.perf_counter() - clock)
        return statistics.median(times), estimator.report_

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    for workers in (1, 2):
        with (
            distributed.LocalCluster(
                host="127.0.0.1", n_workers=workers, threads_per_worker=1, **quiet
            ) as local,
            distributed.Client(local) as client,
        ):
            sizes = [((1000 * parts, 10), parts) for parts in ([2, most_partitions] if workers == 2 else [2])]
            for shape, parts in [*sizes, ((rows, columns), 4)]:
                seconds, report = timed(client, shape, parts)
                print(
                    f"{workers} workers, {shape[0]} x {shape[1]} in {parts} partitions: {seconds:.2f} s, "
                    f"{report.passes:.0f} rounds of {1e3 * report.seconds / report.passes:.0f} ms, "
                    f"{report.status} at {report.objective:.9f}",
                    flush=True,
                )


def main() -> None:
    parser = parser_of("scale", __doc__)
    parser.add_argument("parts", nargs="*", default=["memory", "cluster"])
    arguments = parser.parse_args()
    if "memory" in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            memory(Oneproj(Path(scratch)), 2_000 if arguments.quick else 1_000_000)
    if "cluster" in arguments.parts:
        cluster(*((2_000, 20, 1, 4) if arguments.quick else (300_000, 400, 3, 100)))


if __name__ == "__main__":
    main()
