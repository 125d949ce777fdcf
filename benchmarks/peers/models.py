"""Jobs on which each tool fits a model of its own kind, so that held-out quality stands in for the gap."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import metric_learn
import numpy as np
import pygam
from safetensors.numpy import load_file
from scipy.special import expit
from sklearn import datasets, discriminant_analysis, ensemble, metrics, neighbors

from harness import Array, Oneproj

from .case import Case, Peer, Score

COLUMNS, RISING, PROBES = 8, 4, 400


class Monotone(Case):
    """Additive log-odds of skewed columns, of which half must rise.

    An answer is the probabilities of the held-out rows, and then of probes along each rising column.
    """

    name = "monotone additive model"

    def __init__(self, scale: float) -> None:
        random, self.count = np.random.default_rng(8), int(30_000 * scale)
        x = random.gamma(2, size=(2 * self.count, COLUMNS))
        scores = np.minimum(x[:, :RISING], 2).sum(axis=1) + np.sin(x[:, RISING:]).sum(axis=1) / 2 - 7
        y = random.random(len(x)) < expit(scores)
        probes = np.full((RISING, PROBES, COLUMNS), 2.0)
        for column in range(RISING):
            probes[column, :, column] = np.linspace(0, 2 * x.max(), PROBES)
        self.x, self.y, self.held_out = x[: self.count], y[: self.count], y[self.count :]
        self.asked = np.vstack([x[self.count :], *probes])
        self.size = f"logistic, {self.count:,} x {COLUMNS}"

    def prepare(self, oneproj: Oneproj) -> None:
        header = ",".join(f"x{column}" for column in range(COLUMNS))
        save = partial(np.savetxt, delimiter=",", comments="")
        save(oneproj.scratch / "rows.csv", np.c_[self.x, self.y], header=header + ",y")
        save(oneproj.scratch / "asked.csv", self.asked, header=header)

    def ours(self, oneproj: Oneproj, *flags: object) -> tuple[Array, dict[str, Any]]:
        model, rising = oneproj.scratch / "model", ",".join(f"x{column}" for column in range(RISING))
        options = ["--target", "y", "--loss", "logistic", "--increasing", rising, "-o", model]
        report = oneproj.fit("shape", oneproj.scratch / "rows.csv", *options, *flags)
        printed, _ = oneproj.call("apply", model, oneproj.scratch / "asked.csv")
        return np.genfromtxt(io.StringIO(printed), delimiter=",", names=True)["probability"], report

    def judge(self, answer: Array) -> Score:
        fall = -np.diff(answer[self.count :].reshape(RISING, PROBES)).min()
        loss = metrics.log_loss(self.held_out, answer[: self.count])
        return Score(violation=max(fall, 0), quality=f"log-loss {loss:.4f}")

    def peers(self) -> dict[str, Peer]:
        return {"scikit-learn, monotone boosting": self.boosting, "pyGAM": self.pygam}

    def boosting(self) -> Iterator[Callable[[], Array]]:
        model = ensemble.HistGradientBoostingClassifier(
            monotonic_cst=[int(column < RISING) for column in range(COLUMNS)],
            interaction_cst="no_interactions",
            max_iter=1000,
            early_stopping=True,
            random_state=0,
        ).fit(self.x, self.y)
        yield lambda: model.predict_proba(self.asked)[:, 1]

    def pygam(self) -> Iterator[Callable[[], Array]]:
        terms = [pygam.s(at, constraints="monotonic_inc" if at < RISING else None) for at in range(COLUMNS)]
        model = pygam.LogisticGAM(pygam.terms.TermList(*terms)).fit(self.x, self.y)
        yield lambda: model.predict_proba(self.asked)


class Digits(Case):
    """A distance for scikit-learn's handwritten digits. An answer is the linear map."""

    name = "metric for digits"

    def __init__(self, scale: float) -> None:
        x, y = datasets.load_digits(return_X_y=True)
        places = np.arange(len(y))
        held, kept = places % 3 == 0, (places % 3 > 0) & (places < scale**0.5 * len(y))
        self.x, self.y, self.held_out = x[kept], y[kept], (x[held], y[held])
        self.size = f"{len(self.y):,} x {x.shape[1]}, 10 classes"

    def prepare(self, oneproj: Oneproj) -> None:
        np.savez(oneproj.scratch / "rows.npz", X=self.x, y=self.y)

    def ours(self, oneproj: Oneproj, *flags: object) -> tuple[Array, dict[str, Any]]:
        report = oneproj.fit("metric", oneproj.scratch / "rows.npz", "-o", oneproj.scratch / "model", *flags)
        return load_file(oneproj.scratch / "model")["components"], report

    def judge(self, answer: Array) -> Score:
        nearest = neighbors.KNeighborsClassifier(3).fit(self.x @ answer.T, self.y)
        return Score(
            quality=f"accuracy {100 * nearest.score(self.held_out[0] @ answer.T, self.held_out[1]):.1f}"
        )

    def peers(self) -> dict[str, Peer]:
        lda = discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto")

        def learn(model: Any) -> Iterator[Array]:
            model.fit(self.x, self.y)
            yield model.scalings_[:, :9].T if model is lda else model.components_

        return {
            "scikit-learn, shrunk LDA": partial(learn, lda),
            "scikit-learn, NCA": partial(learn, neighbors.NeighborhoodComponentsAnalysis(random_state=0)),
            "metric-learn, LMNN": partial(learn, metric_learn.LMNN(random_state=0)),
        }
