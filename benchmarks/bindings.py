"""Times a fit from Python beside the command line's `seconds`, on one build and one thread.

Python's time is that of the whole call to `fit`, on arrays as their files hold them, so it counts their conversion.
"""

import argparse
import importlib.machinery
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from sklearn.datasets import load_svmlight_file

# An estimator, the arguments of its fit, and the same job in the command line's words.
Job = tuple[Any, tuple[Any, Any], list[str | Path]]


def import_package(binary: Path) -> Any:
    """The checkout's package, on the extension that Cargo built beside `binary`."""
    library = binary.with_name("lib_core.dylib" if sys.platform == "darwin" else "lib_core.so")
    loader = importlib.machinery.ExtensionFileLoader("oneproj._core", str(library))
    spec = importlib.machinery.ModuleSpec(loader.name, loader, origin=loader.path)
    sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(sys.modules[loader.name])
    sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
    return importlib.import_module("oneproj")


def adult_lattice(oneproj: Any, shared: Path) -> Job:
    data, matrix = (shared / "problems/adult-lattice" / name for name in ["data.svm", "A.mtx"])
    rows = scipy.io.mmread(matrix)
    estimator = oneproj.ConstrainedClassifier(l2=1e-6, fit_intercept=False, constraints=rows, upper=0)
    flags = ["--loss", "logistic", "--l2", "1e-6", "--no-intercept", "--upper", "0", "--constraints"]
    return estimator, load_svmlight_file(data, n_features=rows.shape[1]), ["linear", data, *flags, matrix]


def banking77(oneproj: Any, shared: Path) -> Job:
    data = shared / "data/banking77-train.npz"
    with np.load(data) as arrays:
        return oneproj.MetricLearner(), (arrays["X"], arrays["y"]), ["metric", data]


JOBS = {"adult-lattice": (adult_lattice, 21), "banking77": (banking77, 3)}


def compare(binary: Path, name: str, job: Job, repeats: int) -> None:
    estimator, data, words = job
    theirs, ours = [], []
    with tempfile.TemporaryDirectory() as folder:
        command = [binary, *words, "--threads", "1", "--json", "-o", Path(folder, "model.safetensors")]
        # In turns, so that a slow spell of the machine falls on both.
        for _ in range(repeats):
            report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/oneproj"))
    parser.add_argument("--problems", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    if "ONEPROJ_SHARED" not in os.environ:
        parser.error("set ONEPROJ_SHARED to the folder that holds data/ and problems/")
    oneproj = import_package(arguments.binary.resolve())
    print(
        "| Problem | Runs | Command line | Python | Ratio | Python's first run |\n|---|--:|--:|--:|--:|--:|"
    )
    for name in arguments.problems:
        make, repeats = JOBS[name]
        compare(arguments.binary, name, make(oneproj, Path(os.environ["ONEPROJ_SHARED"])), repeats)


if __name__ == "__main__":
    main()
