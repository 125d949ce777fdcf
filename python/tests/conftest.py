import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def policies(rng):
    """Simulated insurance policies, whose claims rise with power, fall with age and depend on the region."""
    n = 600
    table = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, n).round(1),
            "power": rng.uniform(1, 5, n).round(2),
            "region": rng.choice(["north", "south", "west"], n),
            "years": rng.uniform(0.5, 2, n).round(2),
        }
    )
    rate = np.exp(0.4 * table.power - 0.02 * table.age + 0.3 * (table.region == "south"))
    return table.assign(claims=rng.poisson(rate * table.years))


@pytest.fixture
def blobs(rng):
    """Three classes that differ along the first two features. The other four are loud noise."""
    y = np.arange(150) % 3
    X = rng.normal(size=(150, 6)) * [0.3, 0.3, 3, 3, 3, 3]
    X[:, :2] += np.array([[0, 0], [1, 0], [0, 1]])[y]
    return X, y


@pytest.fixture
def triplets(blobs, rng):
    y = blobs[1]
    drawn = rng.integers(len(y), size=(2000, 3))
    anchor, positive, negative = drawn.T
    return drawn[(y[anchor] == y[positive]) & (y[anchor] != y[negative]) & (anchor != positive)]


@pytest.fixture
def pairs(triplets):
    """Indices, and their labels."""
    return triplets[:, [[0, 1], [0, 2]]].reshape(-1, 2), np.tile([1, -1], len(triplets))


@pytest.fixture
def command_line(tmp_path):
    """Runs `oneproj` in the test's folder, and returns what it prints."""
    binary = os.environ.get("ONEPROJ_BINARY", ROOT / "target/debug/oneproj")

    def run(*words):
        done = subprocess.run([binary, *words], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in words else done.stdout

    return run


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Moves to the test's folder. Runs `oneproj` there, which must exit with `code`, and returns its process."""
    binary = Path(os.environ.get("ONEPROJ_BINARY", ROOT / "target/debug/oneproj")).resolve()
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        done = subprocess.run([binary, *map(str, words)], capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stderr
        return done

    return run
