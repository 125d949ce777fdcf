"""Linear problems: three from files, and others from seeds. `scale` shrinks those for a quick run."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp
from scipy.special import expit
from sklearn.datasets import load_svmlight_file

from harness import Array

from .linear import Linear

FILED = {"diamonds-lattice": "squared", "adult-lattice": "logistic", "housing-polynomial": "squared"}


def filed(folder: Path) -> Linear:
    if (folder / "A.npy").exists():
        rows, arrays = np.load(folder / "A.npy").astype(float), np.load(folder / "data.npz")
        x, y = arrays["X"].astype(float), arrays["y"].astype(float)
    else:
        rows = scipy.io.mmread(folder / "A.mtx")
        x, y = load_svmlight_file(str(folder / "data.svm"), n_features=rows.shape[1])
    return Linear(folder.name, FILED[folder.name], x, y, rows, np.zeros(rows.shape[0]))


def differences(count: int, order: int) -> Any:
    """Return the rows of `A w <= 0` that keep the differences of this order from being negative."""
    rows = sp.eye(count, format="csr")
    for _ in range(order):
        rows = rows[1:] - rows[:-1]
    return -rows


def labels(random: np.random.Generator, scores: Array) -> Array:
    return np.where(random.random(len(scores)) < expit(scores), 1.0, -1.0)


def cube(scale: float) -> Linear:
    """A lattice on the corners of a cube that rises along every edge. The labels do not quite."""
    random, count, axes = np.random.default_rng(1), int(612_587 * scale**2), 12 if scale == 1 else 6
    skews, shared = 0.5 * random.normal(size=axes), 0.7 * random.normal(size=(count, 1))
    x = expit(skews + shared + 1.4 * random.normal(size=(count, axes)))
    scores = (x - 0.5) @ random.uniform(0, 1.5, axes) + 2 * x[:, 0] * x[:, 1] - x[:, 2:4].max(axis=1)
    # Simplex interpolation climbs from the bottom corner along the axes, largest feature first.
    order = np.argsort(-x, axis=1)
    corners = np.pad(np.cumsum(1 << order, axis=1), [(0, 0), (1, 0)]).astype(np.int32)
    shares = -np.diff(np.take_along_axis(x, order, axis=1), axis=1, prepend=1, append=0)
    design = sp.csr_matrix((shares.ravel(), corners.ravel(), np.arange(0, shares.size + 1, axes + 1)))
    unit, lows = sp.eye(1 << axes, format="csr"), np.arange(1 << axes)
    edges = [(lows[lows & bit == 0], bit) for bit in 1 << np.arange(axes)]
    rows = sp.vstack([unit[low] - unit[low | bit] for low, bit in edges])
    y = labels(random, scores + np.sin(6 * x[:, 4]) / 2)
    return Linear(f"2^{axes} lattice", "logistic", design, y, rows, np.zeros(rows.shape[0]))


def tiny(_scale: float) -> Linear:
    random = np.random.default_rng(2)
    x = random.normal(size=(50, 5))
    return Linear(
        "tiny", "logistic", x, labels(random, x @ [1, -1, 0.5, 0, 1]), differences(5, 1), np.zeros(4)
    )


def correlated(scale: float) -> Linear:
    """Neighbouring columns correlate at 0.999, as a spectrum's do. The weights are ordered and bounded."""
    random, count, width = np.random.default_rng(3), int(5000 * scale), int(500 * scale)
    lags = abs(np.arange(width)[:, None] - np.arange(width))
    x = random.normal(size=(count, width)) @ np.linalg.cholesky(0.999**lags).T
    y = x @ np.sin(np.linspace(-1, 2.5, width)) / width + 0.1 * random.normal(size=count)
    rows = sp.vstack([differences(width, 1), -sp.eye(width)])
    return Linear("correlated columns", "squared", x, y, rows, np.zeros(rows.shape[0]))


def dense_equalities(scale: float) -> Linear:
    """Nine in ten degrees of freedom go to equalities, and the weights may not be negative."""
    random, count, width = np.random.default_rng(4), int(2000 * scale), int(500 * scale)
    x, held = random.normal(size=(count, width)), random.normal(size=(width * 9 // 10, width))
    limits = np.r_[held @ random.exponential(size=width), np.zeros(width)]
    y = x @ random.normal(size=width) + random.normal(size=count)
    return Linear("dense equalities", "squared", x, y, np.vstack([held, -np.eye(width)]), limits, len(held))


def balanced_flows(scale: float) -> Linear:
    """Noisy readings of the flows along a grid's edges, which must balance at every node and not be negative."""
    random, side = np.random.default_rng(5), int(70 * scale**0.5)
    along, unit = differences(side, 1), sp.eye(side)
    balance = sp.vstack([sp.kron(along, unit), sp.kron(unit, along)]).T
    count = balance.shape[1]
    flows = random.exponential(size=count)
    rows, limits = sp.vstack([balance, -sp.eye(count)]), np.r_[balance @ flows, np.zeros(count)]
    y = flows + random.normal(size=count)
    return Linear("sparse equalities", "squared", sp.eye(count, format="csr"), y, rows, limits, side**2, l2=0)


def chain(name: str, order: int, scale: float) -> Linear:
    """One noisy reading for each weight, of a curve that has the shape on a part of its range only."""
    random, count = np.random.default_rng(6), int(10_000 * scale)
    y = np.sin(np.linspace(2, 7, count)) + 0.1 * random.normal(size=count)
    rows = differences(count, order)
    return Linear(name, "squared", sp.eye(count, format="csr"), y, rows, np.zeros(count - order), l2=0)


def monotone_chain(scale: float) -> Linear:
    return chain("monotone chain", 1, scale)


def convex_chain(scale: float) -> Linear:
    return chain("convex chain", 2, scale)


def convex_risk(scale: float) -> Linear:
    """A convex log-odds curve, interpolated between many knots."""
    random, count, knots = np.random.default_rng(7), int(50_000 * scale), int(2000 * scale)
    left, share = np.divmod(places := random.uniform(0, knots - 1, count), 1)
    cols = np.c_[left, left + 1].ravel().astype(np.int32)
    x = sp.csr_matrix((np.c_[1 - share, share].ravel(), cols, np.arange(0, 2 * count + 1, 2)), (count, knots))
    y = labels(random, 8 * (places / knots - 0.4) ** 2 - 1)
    return Linear("convex log-odds", "logistic", x, y, differences(knots, 2), np.zeros(knots - 2))


SEEDED = [cube, tiny, correlated, dense_equalities, balanced_flows, monotone_chain, convex_chain, convex_risk]
