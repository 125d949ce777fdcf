"""With the same seed, Python and the command line give the same bits, and each opens the other's file."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import oneproj

SEED = ["--seed", "7", "--json"]


@pytest.fixture
def compare(command_line, tmp_path):
    """Fits by `words`, and returns that model, opened in Python, once it is seen to be `ours`."""

    def compare(ours, data, X, *words):
        report = command_line(*words, data, "-o", "theirs.safetensors", *SEED)
        theirs = oneproj.load(tmp_path / "theirs.safetensors")
        assert type(theirs) is type(ours)
        for key in ["status", "objective", "steps", "projections"]:
            assert ours.report_[key] == theirs.report_[key] == report[key]

        ours.save(tmp_path / "ours.safetensors")
        printed = command_line("apply", "ours.safetensors", data)
        assert printed == command_line("apply", "theirs.safetensors", data)
        applied = pd.read_csv(io.StringIO(printed), float_precision="round_trip")
        for model in [ours, theirs]:
            if hasattr(model, "transform"):
                assert np.array_equal(model.transform(X), applied)
            else:
                assert np.array_equal(model.predict(X), applied.prediction)
            if hasattr(model, "predict_proba"):
                assert np.array_equal(model.predict_proba(X)[:, 1], applied.probability)
        return theirs

    return compare


def test_a_linear_model_with_an_exposure(compare, policies, tmp_path):
    table = policies.drop(columns="region")
    table.to_csv(tmp_path / "data.csv", index=False)
    ours = oneproj.ConstrainedRegressor(loss="tweedie", power=1.2, require="power <= 0.3", random_state=7)
    ours.fit(table.drop(columns="claims"), table.claims, exposure="years")
    flags = ["--loss", "tweedie", "--power", "1.2", "--exposure", "years", "--require", "power <= 0.3"]
    theirs = compare(ours, "data.csv", table, "linear", "--target", "claims", *flags)
    assert theirs.binding_ == ours.binding_ == [("power <= 0.3", ours.multipliers_[0])]
    assert (theirs.loss, theirs.power, theirs.random_state) == ("tweedie", 1.2, 7)
    with pytest.raises(TypeError, match="does not hold its constraints"):
        theirs.fit(table.drop(columns="claims"), table.claims)


@pytest.mark.filterwarnings("ignore:the run ended with step_limit")
@pytest.mark.parametrize("method", ["block", "smoothed"])
def test_a_sparse_classifier(compare, rng, tmp_path, method):
    X = scipy.sparse.random(300, 20, density=0.2, format="csr", random_state=rng)
    dump_svmlight_file(X, rng.choice([-1, 1], 300), str(tmp_path / "data.svm"), zero_based=False)
    X, y = load_svmlight_file(tmp_path / "data.svm")
    np.save(tmp_path / "A.npy", A := np.diff(np.eye(20), axis=0))
    ours = oneproj.ConstrainedClassifier(
        l2=0.01, constraints=A, lower=0, method=method, steps=200, random_state=7
    )
    flags = ["--l2", "0.01", "--constraints", "A.npy", "--lower", "0", "--method", method, "--steps", "200"]
    theirs = compare(ours.fit(X, y), "data.svm", X, "linear", "--loss", "logistic", *flags)
    assert np.array_equal(theirs.multipliers_, ours.multipliers_)


def test_a_shape_model_of_text_flags_and_missing_values(compare, policies, tmp_path):
    y = pd.Series(np.where(policies.pop("claims") > 1, "many", "few"), name="claims")
    policies.loc[::9, "age"] = policies.loc[::11, "region"] = np.nan
    policies["young"], policies["fuel"] = policies.age < 30, [" gas", "gas", " ?", "diesel "] * 150
    policies.assign(claims=y).to_csv(tmp_path / "data.csv", index=False)
    ours = oneproj.ShapeClassifier(
        increasing=["power", "region"],
        order={"region": ["north", "west", "south"]},
        interact=["age", "power"],
        knots={"age": 5},
        bounds=(0.05, None),
        random_state=7,
    )
    flags = ["--increasing", "power,region", "--order", "region=north,west,south", "--interact", "age,power"]
    flags += ["--knots", "age=5", "--bounds", "0.05,", "--loss", "logistic", "--target", "claims"]
    theirs = compare(ours.fit(policies, y), "data.csv", policies, "shape", *flags)
    assert theirs.fit(policies, y).report_.objective == ours.report_.objective


def test_shapes_of_a_libsvm_file_keep_their_columns(command_line, blobs, tmp_path):
    dump_svmlight_file(*blobs, str(tmp_path / "data.svm"), zero_based=False)
    command_line("shape", "data.svm", "--decreasing", "x2", "-o", "model.safetensors")
    model = oneproj.load(tmp_path / "model.safetensors")
    expected = model.predict(blobs[0])
    assert model.fit(*blobs).predict(blobs[0]) == pytest.approx(expected)


def test_a_metric_from_labels(compare, blobs, tmp_path):
    X, y = blobs[0], 2 - blobs[1]
    np.savez(tmp_path / "data.npz", X=X, y=y)
    compare(oneproj.MetricLearner(random_state=7).fit(X, y), "data.npz", X, "metric")


def test_metrics_from_tuples(compare, blobs, triplets, pairs, tmp_path):
    X = blobs[0]
    np.save(tmp_path / "data.npy", X)
    pd.DataFrame(triplets, columns=["anchor", "positive", "negative"]).to_csv(tmp_path / "t.csv", index=False)
    pd.DataFrame(np.c_[pairs], columns=["first", "second", "similar"]).to_csv(tmp_path / "p.csv", index=False)
    ours = oneproj.TripletsMetricLearner(preprocessor=X, random_state=7).fit(triplets)
    compare(ours, "data.npy", X, "metric", "--triplets", "t.csv")
    ours = oneproj.PairsMetricLearner(preprocessor=X, random_state=7).fit(*pairs)
    assert compare(ours, "data.npy", X, "metric", "--pairs", "p.csv").threshold_ == ours.threshold_


def test_the_manual_lists_the_flags_that_exist(command_line):
    def flags(text):
        return set(re.findall(r"--[a-z][a-z0-9-]*", text)) - {"--help", "--version"}

    commands = ["demo", "linear", "shape", "metric", "apply", "show", "validate"]
    commands += [f"project {name}" for name in ["psd", "correlation", "spectral-ball", "polytope"]]
    pages = (page.read_text() for page in Path(__file__).parents[2].glob("docs/*.md"))
    manual = re.sub(r"cargo [^`\n]*", "", "\n".join(pages))
    assert flags(manual) == flags(" ".join(command_line(*words.split(), "--help") for words in commands))


@pytest.mark.parametrize(
    "words",
    [
        "metric --target id",
        "metric --target id --stream",
        "linear --target id --loss logistic",
        "linear --target id --loss logistic --stream",
    ],
)
def test_long_integers_in_a_file_are_refused_as_labels(command_line, tmp_path, words):
    ids = np.tile([5, 2**53, 2**53 + 1], 4)
    pd.DataFrame({"x": range(12), "id": ids}).to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(AssertionError, match="too large a number to tell from its neighbours"):
        command_line(*words.split(), "data.csv", "-o", "model.safetensors")


def test_a_file_that_cannot_be_used_says_why(blobs, tmp_path):
    learner, path = oneproj.MetricLearner().fit(*blobs), tmp_path / "model.safetensors"
    with pytest.raises(FileNotFoundError, match="model.safetensors"):
        oneproj.load(path)
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        learner.save(tmp_path / "absent" / "model.safetensors")
    learner.save(path)
    assert np.array_equal(oneproj.MetricLearner.load(path).components_, learner.components_)
    with pytest.raises(ValueError, match="holds no ShapeRegressor"):
        oneproj.ShapeRegressor.load(path)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="damaged"):
        oneproj.load(path)
