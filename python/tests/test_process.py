"""The GIL, Ctrl-C, fork, panics and a lack of memory."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import oneproj
from oneproj import _core
from oneproj._ending import conclude, interruptible, stop_on_ctrl_c
from oneproj._linear import Posed

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals and fork")

# Hours of work, which the time limit cuts short if the signal does not.
ENDLESS = {"method": "primal-dual", "steps": 10**10, "max_time": 30}


def interrupt(run):
    """Sends Ctrl-C from another thread, which can only do so if `run` has released the GIL."""
    sent = []

    def send():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    # A shell starts its background jobs with SIGINT ignored.
    handler, timer = signal.signal(signal.SIGINT, signal.default_int_handler), threading.Timer(0.3, send)
    started = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            run()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert sent[0] - started < 10 and time.monotonic() - sent[0] < 1


@pytest.mark.parametrize(
    "kind", [oneproj.ConstrainedRegressor, oneproj.ShapeRegressor, oneproj.MetricLearner]
)
def test_ctrl_c_ends_a_fit_and_its_thread(kind, blobs):
    estimator = kind(**ENDLESS)
    interrupt(lambda: estimator.fit(*blobs))
    assert not hasattr(estimator, "report_")
    for thread in threading.enumerate():
        if thread.name == "oneproj":
            thread.join(10)
            assert not thread.is_alive()


def test_ctrl_c_does_not_wait_for_work_that_ignores_it():
    released = threading.Event()
    interrupt(lambda: interruptible(lambda stop: released.wait(30)))
    released.set()


def test_ctrl_c_ends_minimize():
    interrupt(lambda: oneproj.minimize(np.sign, np.eye(2), oneproj.sets.PSD(), radius=9, **ENDLESS))


def test_ctrl_c_reaches_a_run_whose_thread_cannot_handle_it():
    """The run calls no Python, so only the listener can stop it."""
    X = np.random.default_rng(0).normal(size=(50, 3))
    estimator = oneproj.ConstrainedRegressor(**ENDLESS)
    (features, response), about = estimator._chunk(X, X[:, 0])
    posed = Posed(features, (), response, about.task.constraints, about.task.options)

    def run():
        with stop_on_ctrl_c() as stop:
            _core.fit_linear(stop, posed, estimator._settings(), None)

    interrupt(run)
    assert signal.set_wakeup_fd(-1) == -1


@pytest.mark.parametrize(("status", "error"), [("time_limit", TimeoutError), ("interrupted", RuntimeError)])
def test_a_stop_before_any_feasible_point_is_an_exception(status, error):
    ending = {"report": {"status": status}, "has_solution": False, "conflict": [], "warnings": []}
    with pytest.raises(error, match="before any feasible point"):
        conclude(None, ending, "")


def test_a_panic_is_an_ordinary_exception():
    # No vector is this long, and asking for one panics.
    with pytest.raises(RuntimeError, match="a bug in oneproj.*capacity overflow"):
        _core.Recipe.custom(None, 2**63).violation(np.zeros(1))


SHORT_OF_MEMORY = """
import resource
import numpy as np, pytest, scipy.sparse, oneproj

X, tall = np.random.default_rng(0).normal(size=(50, 3)), np.ones((10_000_000, 1))
model = oneproj.ConstrainedRegressor(n_jobs=1).fit(X[:, :1], X[:, 0])
taken = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (taken + 60_000_000, resource.RLIM_INFINITY))
with pytest.raises(MemoryError, match="MB|GB"):
    {call}
resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
assert model.fit(X, X[:, 1]).coef_ == pytest.approx([0, 1, 0], abs=1e-6)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on data")
@pytest.mark.parametrize(
    "call",
    [
        "model.fit(tall, tall[:, 0])",
        "model.fit(scipy.sparse.eye(2, 10**6), [0, 1])",
        "model.predict(tall)",
        "oneproj.nearest_correlation(np.eye(1000))",
        "oneproj.minimize(np.sign, np.eye(1000), oneproj.sets.PSD(), radius=9)",
    ],
)
def test_too_little_memory_is_an_exception_and_the_interpreter_lives(call):
    script = SHORT_OF_MEMORY.format(call=call)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def fit_on_two_threads(seed):
    X = np.random.default_rng(seed).normal(size=(8000, 50))
    return oneproj.ConstrainedClassifier(l2=0.01, n_jobs=2).fit(X, X[:, 0] > X[:, 1]).coef_


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_works_after_a_fork():
    before = fit_on_two_threads(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(fit_on_two_threads, [0]).get(60), before)
