"""Measure `oneproj metric` beside its rivals, on one thread each.

`labels`   accuracy, time and memory on four labelled sets, beside scikit-learn's NCA on Cora
`small`    five folds of wine and digits, beside NCA and the standardised Euclidean distance
`scaling`  all 60,000 Fashion-MNIST rows beside the first 10,000
`rivals`   the time to a gap of 1e-3 on Cora's triplets: `block`, `projected` and descent on a factor

These run only if they are named:

`few`      a few rows a class, and sparse text, beside shrunk LDA
`rivals-citeseer`   `block` on random triplets of CiteSeer, and `projected` for three times as long
`chunks`   `partial_fit` on ten chunks beside one `fit`
"""

import gzip
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from scipy import optimize, sparse, special
from sklearn import covariance, datasets, neighbors, pipeline, preprocessing
from threadpoolctl import threadpool_limits

from harness import Array, Oneproj, parser_of, shared
from oneproj import MetricLearner

GAP = 1e-3
CORA_OPTIMUM = 0.433647932
L2 = 1e-2


@dataclass
class Rows:
    features: Array
    labels: Array

    def split(self, fold: int) -> tuple["Rows", "Rows"]:
        """Hold out the rows whose index is `fold` modulo five."""
        held = np.arange(len(self.labels)) % 5 == fold
        return Rows(self.features[~held], self.labels[~held]), Rows(self.features[held], self.labels[held])


@dataclass
class Bench:
    fashion: Path
    scratch: Path
    patience: float
    quick: bool

    def cut(self, rows: Rows) -> Rows:
        """For a quick run, some rows and columns of a few classes."""
        if not self.quick:
            return rows
        kept = np.flatnonzero(np.isin(rows.labels, np.unique(rows.labels)[:4]))[:300]
        return Rows(rows.features[kept, :140], rows.labels[kept])

    def run(self, *arguments: object) -> dict[str, Any]:
        """Return the report of one fit, with its peak memory in `megabytes`."""
        return Oneproj(self.scratch).fit("metric", *arguments, "-o", self.scratch / "model")

    def pose(self, rows: Rows, triplets: Array) -> list[object]:
        """Write a problem of triplets, and return its arguments."""
        data, path = self.scratch / "rows.svm", self.scratch / "triplets.csv"
        datasets.dump_svmlight_file(rows.features, rows.labels, str(data), zero_based=False)
        np.savetxt(path, triplets, "%d", ",", header="anchor,positive,negative", comments="")
        return [data, "--triplets", path, "--l2", L2]

    def fit(self, rows: Rows) -> tuple[dict[str, Any], Array]:
        np.savez(self.scratch / "rows.npz", X=rows.features, y=rows.labels)
        report = self.run(self.scratch / "rows.npz")
        return report, load_file(self.scratch / "model")["components"]

    def text(self, name: str) -> Rows:
        features, labels = datasets.load_svmlight_file(shared("data", f"{name}.svm"))
        return self.cut(Rows(features.toarray(), labels))

    def embeddings(self, name: str, part: str) -> Rows:
        arrays = np.load(shared("data", f"{name}-{part}.npz"))
        return self.cut(Rows(arrays["X"].astype(np.float32), arrays["y"]))

    def images(self, part: str, count: int) -> Rows:
        if self.quick:
            return Rows(*(array[: count // 50] for array in datasets.load_digits(return_X_y=True)))
        pixels = gzip.decompress((self.fashion / f"{part}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((self.fashion / f"{part}-labels-idx1-ubyte.gz").read_bytes())
        features = np.frombuffer(pixels, np.uint8, 784 * count, 16).reshape(count, 784) / np.float32(255)
        return Rows(features, np.frombuffer(labels, np.uint8, count, 8))


def accuracy(training: Rows, test: Rows, components: Array) -> float:
    """Percent right by scikit-learn's three nearest neighbours. A three-way tie goes to the nearest."""
    index = neighbors.NearestNeighbors(n_neighbors=3, algorithm="brute").fit(training.features @ components.T)
    votes = training.labels[index.kneighbors(test.features @ components.T, return_distance=False)]
    return 100 * float(np.mean(np.where(votes[:, 1] == votes[:, 2], votes[:, 1], votes[:, 0]) == test.labels))


def describe(report: dict[str, Any]) -> str:
    return (
        f"{report['seconds']:.2f} s, {report['megabytes']:.0f} MB, {report['status']} in {report['steps']} "
        f"steps, projections {report['projections']}, repair {report['phases']['repair'] / report['seconds']:.1%}"
    )


def large_sets(bench: Bench) -> dict[str, tuple[Rows, Rows]]:
    sets = {}
    for name in ["Banking77", "CLINC150"]:
        sets[name] = bench.embeddings(name.lower(), "train"), bench.embeddings(name.lower(), "test")
    return sets | {"Fashion 10k": (bench.images("train", 10_000), bench.images("t10k", 10_000))}


def labels(bench: Bench) -> None:
    sets = {"Cora": bench.text("cora").split(0)} | large_sets(bench)
    training, test = sets["Cora"]
    clock = time.perf_counter()

    def watch(_map: Array, _iteration: int) -> None:
        if time.perf_counter() - clock > bench.patience:
            raise StopIteration

    nca = neighbors.NeighborhoodComponentsAnalysis(callback=watch).fit(training.features, training.labels)
    peer = time.perf_counter() - clock
    ending = "stopped, so the shares below are upper bounds" if peer > bench.patience else "finished"
    print(f"NCA on Cora: {accuracy(training, test, nca.components_):.2f}% in {peer:.1f} s, {ending}")
    for name, (training, test) in sets.items():
        report, components = bench.fit(training)
        print(
            f"{name}: {accuracy(training, test, components):.2f}% with {len(components)} components;", end=" "
        )
        print(f"{report['seconds'] / peer:.3f} of NCA's time; {describe(report)}")


def small(bench: Bench) -> None:
    for name, load in [("wine", datasets.load_wine), ("digits", datasets.load_digits)]:
        scores = []
        for training, test in map(bench.cut(Rows(*load(return_X_y=True))).split, range(5)):
            steps = preprocessing.StandardScaler(), neighbors.NeighborhoodComponentsAnalysis()
            scaler, nca = pipeline.make_pipeline(*steps).fit(training.features, training.labels)
            plain = neighbors.NeighborhoodComponentsAnalysis().fit(training.features, training.labels)
            standard = np.diag(1 / scaler.scale_)
            maps = [bench.fit(training)[1], plain.components_, nca.components_ @ standard, standard]
            scores.append([accuracy(training, test, components) for components in maps])
        names = ["oneproj", "NCA", "standardised NCA", "standardised Euclidean"]
        means = zip(names, np.mean(scores, axis=0), strict=True)
        print(f"{name}:", ", ".join(f"{method} {mean:.2f}%" for method, mean in means))


def shrunk_lda(rows: Rows) -> list[Array]:
    """The discriminants under Ledoit and Wolf's shrinkage, and under four fixed ones."""
    _, classes, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
    means = np.array([rows.features[classes == at].mean(axis=0, dtype=float) for at in range(len(counts))])
    within = rows.features - means[classes]
    between = (means - rows.features.mean(axis=0)) * np.sqrt(counts)[:, None]
    values, vectors = np.linalg.eigh(within.T @ within)
    shares = [covariance.ledoit_wolf_shrinkage(within), 0.2, 0.5, 0.8, 0.95]
    whitenings = (vectors / np.sqrt((1 - share) * values + share * values.mean()) for share in shares)
    return [np.linalg.svd(between @ each, full_matrices=False)[2][:-1] @ each.T for each in whitenings]


def few(bench: Bench) -> None:
    banking, clinc = (bench.embeddings(name, "train") for name in ["banking77", "clinc150"])
    cora, digits = bench.text("cora"), bench.cut(Rows(*datasets.load_digits(return_X_y=True)))
    cases = [("Banking77", banking, 3), ("Banking77", banking, 10), ("CLINC150", clinc, 5)]
    print("| Data | Rows a class | oneproj | LDA, Ledoit-Wolf | LDA, best of five |\n|---|--:|--:|--:|--:|")
    for name, rows, count in [*cases, ("Digits", digits, 5), ("Cora", cora, 20)]:
        scores = []
        for seed in range(3):
            order = np.random.default_rng(seed).permutation(len(rows.labels))
            members = [order[rows.labels[order] == label] for label in np.unique(rows.labels)]
            known = np.concatenate([part[: min(count, len(part) - 1)] for part in members])
            held = order[~np.isin(order, known)][:3000]
            training, test = (Rows(rows.features[part], rows.labels[part]) for part in [known, held])
            ours = MetricLearner(n_jobs=1).fit(training.features, training.labels).components_
            scores.append([accuracy(training, test, each) for each in [ours, *shrunk_lda(training)]])
        mean, *rivals = np.mean(scores, axis=0)
        print(f"| {name} | {count} | {mean:.1f} | {rivals[0]:.1f} | {max(rivals):.1f} |", flush=True)


def scaling(bench: Bench) -> None:
    some, many = (bench.fit(bench.images("train", count))[0] for count in [10_000, 60_000])
    print(f"10,000 rows: {describe(some)}\n60,000 rows: {describe(many)}")
    print(f"ratio {many['seconds'] / some['seconds']:.1f}")


def draw_triplets(rows: Rows) -> Array:
    """Twenty triplets a row, each with a random row of its class and a random row of another."""
    random = np.random.default_rng(0)
    parts = []
    for label in np.unique(rows.labels):
        own, other = np.flatnonzero(rows.labels == label), np.flatnonzero(rows.labels != label)
        anchors = np.repeat(np.arange(len(own)), 20)
        positives = (anchors + random.integers(1, len(own), len(anchors))) % len(own)
        parts.append(np.column_stack([own[anchors], own[positives], random.choice(other, len(anchors))]))
    return np.vstack(parts)


def factor_descent(rows: Rows, triplets: Array, optimum: float, rank: int, limit: float) -> str:
    """L-BFGS on `M = F F'` in single precision, with the same diagonal scaling that `block` uses."""
    clock = time.perf_counter()
    features = sparse.csr_array(rows.features, dtype=np.float32)
    anchors, count = np.tile(triplets[:, 0], 2), len(triplets)
    others = triplets[:, 1:].T.ravel()
    variances = (features[anchors] - features[others]).power(2).mean(axis=0)
    scale = ((0.5 * variances + L2**0.5) ** -0.5).astype(np.float32)[:, None]
    gaps = []

    def evaluate(flat: Array) -> tuple[float, Array]:
        factor = scale * flat.reshape(-1, rank).astype(np.float32)
        images = features @ factor
        products, small = images @ images.T, factor.T @ factor
        distances = products[others, others] - 2 * products[anchors, others]
        excess = (distances[:count] - distances[count:]).astype(np.float64)
        value = float(np.logaddexp(0, excess).mean() + L2 / 2 * np.sum(small**2, dtype=np.float64))
        gaps.append(value / optimum - 1)
        if gaps[-1] <= GAP or time.perf_counter() - clock > limit:
            raise StopIteration
        slopes = (special.expit(excess) / count).astype(np.float32)
        pulls = sparse.csr_array((np.r_[slopes, -slopes], (anchors, others)), shape=products.shape)
        pulls = pulls + pulls.T
        gradient = features.T @ (pulls.sum(axis=1)[:, None] * images - pulls @ images) + L2 * factor @ small
        return value, (2 * scale * gradient).ravel().astype(np.float64)

    start = np.random.default_rng(0).normal(size=len(scale) * rank) * 0.03 / rank**0.5
    try:
        optimize.minimize(evaluate, start, jac=True, method="L-BFGS-B", options={"gtol": 0, "maxcor": 5})
    except StopIteration:
        pass
    return f"{time.perf_counter() - clock:.2f} s, {len(gaps)} gradients, gap {min(gaps):.1e}"


def soonest(bench: Bench, problem: list[object], optimum: float, flags: list[object]) -> None:
    """Print runs of more and more steps, up to the first that reaches the gap."""
    for steps in range(5, 8):
        report = bench.run(*problem, *flags, "--steps", steps)
        gap = report["objective"] / optimum - 1
        print(f"  {' '.join(map(str, flags))}: gap {gap:.1e}, {describe(report)}", flush=True)
        if gap <= GAP:
            return


def rivals(bench: Bench) -> None:
    rows, path = bench.text("cora"), shared("problems", "cora-triplets", "triplets.csv")
    triplets = draw_triplets(rows) if bench.quick else np.loadtxt(path, np.intp, delimiter=",", skiprows=1)
    problem = bench.pose(rows, triplets)
    default = bench.run(*problem)
    optimum = default["lower_bound"] if bench.quick else CORA_OPTIMUM
    rank = len(load_file(bench.scratch / "model")["components"])
    print(f"defaults give gap {default['objective'] / optimum - 1:.1e}, {describe(default)}")
    soonest(bench, problem, optimum, ["--method", "block"])
    for every in [1, 2, 4]:
        soonest(bench, problem, optimum, ["--method", "projected", "--project-every", every])
    for batch in [2048, len(triplets) // 2]:
        report = bench.run(*problem, "--method", "projected", "--batch", batch, "--steps", 6)
        print(f"  batches of {batch}: gap {report['objective'] / optimum - 1:.1e}, {describe(report)}")
    for columns in [rank // 2, rank]:
        result = factor_descent(rows, triplets, optimum, columns, 2 * default["seconds"])
        print(f"  a factor of rank {columns}: {result}")


def rivals_citeseer(bench: Bench) -> None:
    rows = bench.text("citeseer")
    problem = bench.pose(rows, draw_triplets(rows))
    block = bench.run(*problem)
    print(f"block: gap at most {block['objective'] / block['lower_bound'] - 1:.1e}, {describe(block)}")
    rival = bench.run(*problem, "--method", "projected", "--max-time", 3 * block["seconds"])
    print(f"projected: gap at least {rival['objective'] / block['objective'] - 1:.1e}, {describe(rival)}")


def chunks(bench: Bench) -> None:
    for name, (training, test) in large_sets(bench).items():
        chunked = MetricLearner(n_jobs=1)
        for rows in np.array_split(np.random.default_rng(0).permutation(len(training.labels)), 10):
            chunked.partial_fit(training.features[rows], training.labels[rows])
        whole = MetricLearner(n_jobs=1).fit(training.features, training.labels)
        for call, metric in [("partial_fit", chunked), ("fit", whole)]:
            print(f"{name}, {call}: {accuracy(training, test, metric.components_):.2f}%,", end=" ")
            print(f"{metric.report_.status}, projections {metric.report_.projections}", flush=True)


def main() -> None:
    parts = {"labels": labels, "small": small, "scaling": scaling, "rivals": rivals}
    parser = parser_of("metric", __doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--patience", type=float, default=np.inf, help="the most seconds to give NCA")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        bench = Bench(arguments.fashion, Path(scratch), arguments.patience, arguments.quick)
        for part in arguments.parts:
            (parts | {"rivals-citeseer": rivals_citeseer, "chunks": chunks, "few": few})[part](bench)


if __name__ == "__main__":
    main()
