"""Times a fit from Python beside the command line's `seconds`, on one build and one thread.

Python's time is that of the whole call to `fit`, on arrays as their files hold them, so it counts their conversion.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from sklearn.datasets import load_svmlight_file

import oneproj
from harness import Oneproj, parser_of, shared

# An estimator, the arguments of its fit, and the same job in the command line's words.
Job = tuple[Any, tuple[Any, Any], list[str | Path]]


def adult_lattice() -> Job:
    data, matrix = (shared("problems", "adult-lattice", name) for name in ["data.svm", "A.mtx"])
    rows = scipy.io.mmread(matrix)
    estimator = oneproj.ConstrainedClassifier(l2=1e-6, fit_intercept=False, constraints=rows, upper=0)
    flags = ["--loss", "logistic", "--l2", "1e-6", "--no-intercept", "--upper", "0", "--constraints"]
    return estimator, load_svmlight_file(data, n_features=rows.shape[1]), ["linear", data, *flags, matrix]


def banking77() -> Job:
    data = shared("data", "banking77-train.npz")
    with np.load(data) as arrays:
        return oneproj.MetricLearner(), (arrays["X"], arrays["y"]), ["metric", data]


JOBS = {"adult-lattice": (adult_lattice, 21), "banking77": (banking77, 3)}


def compare(name: str, job: Job, repeats: int) -> None:
    estimator, data, words = job
    theirs, ours = [], []
    with tempfile.TemporaryDirectory() as folder:
        # In turns, so that a slow spell of the machine falls on both.
        for _ in range(repeats):
            report = Oneproj(Path(folder)).fit(*words, "-o", Path(folder, "model.safetensors"))
            theirs.append(report["seconds"])
            clock = time.perf_counter()
            estimator.set_params(n_jobs=1).fit(*data)
            ours.append(time.perf_counter() - clock)
            if estimator.report_.objective != report["objective"]:
                sys.exit(f"{name}: the two fits differ")
    command_line, python = statistics.median(theirs), statistics.median(ours)
    print(
        f"| {name} | {repeats} | {command_line:.3f} | {python:.3f} | {python / command_line:.2f} | {ours[0]:.3f} |"
    )


def main() -> None:
    quick = parser_of("bindings", __doc__).parse_args().quick
    print(
        "| Problem | Runs | Command line | Python | Ratio | Python's first run |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, (make, repeats) in ({"adult-lattice": (adult_lattice, 1)} if quick else JOBS).items():
        compare(name, make(), repeats)


if __name__ == "__main__":
    main()
