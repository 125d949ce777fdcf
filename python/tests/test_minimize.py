import numpy as np
import pytest
from scipy.optimize import linprog

from oneproj import InfeasibleError, minimize, sets

TARGET = np.array([3.0, 4.0])
BELOW = sets.Polytope([[0, 1]], upper=1)


class Disc:
    """Counts its projections."""

    projections = 0

    def oracle(self, x):
        return np.linalg.norm(x) - 1, x / max(np.linalg.norm(x), 1e-12)

    def project(self, x):
        self.projections += 1
        return x / max(1, np.linalg.norm(x))


def gradient(x):
    return x - TARGET


def fun(x):
    return (x - TARGET) @ (x - TARGET) / 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["block", "primal-dual", "smoothed", "epoch", "projected"])
@pytest.mark.parametrize("is_custom", [False, True])
def test_every_method_finds_the_optimum_through_noise(method, is_custom, rng):
    region, best = (Disc(), TARGET / 5) if is_custom else (BELOW, [3, 1])
    result = minimize(
        lambda x: gradient(x) + rng.normal(0, 0.3, 2),
        [0, 0],
        region,
        fun=fun,
        method=method,
        steps=2000,
        batch=1,
        strong_convexity=1,
    )
    assert result.fun == fun(result.x) == pytest.approx(fun(best), rel=0.02)
    assert result.maxcv <= 1e-9 and result.status == 1
    assert result.success == (method not in ["block", "projected"])
    assert (result.report.projections == 1) == (method not in ["epoch", "projected"])
    assert not is_custom or region.projections == result.report.projections


def test_an_exact_gradient_converges_with_a_bound():
    result = minimize(gradient, [0, 0], BELOW, fun=fun, strong_convexity=1)
    assert (result.success, result.status, result.nit) == (True, 0, result.report.steps)
    assert result.report.lower_bound <= 4.5 + 1e-12 and result.fun == pytest.approx(4.5)


def test_a_gradient_that_is_not_finite_is_no_success():
    result = minimize(lambda x: x * np.nan, [0, 0], BELOW)
    assert (result.success, result.status, result.report.status) == (False, 4, "diverged")


def test_a_callback_may_keep_or_change_its_point_and_reuse_its_answer():
    seen, buffer = [], np.empty(2)

    def careless(x):
        seen.append((x, x.copy()))
        return np.subtract(x, TARGET, out=buffer)

    def destructive(x):
        x -= TARGET
        return x

    start = np.zeros(2)
    for function in [careless, destructive]:
        assert minimize(function, start, BELOW).x == pytest.approx([3, 1], abs=1e-3)
    assert not start.any() and all(np.array_equal(*pair) for pair in seen)


def test_a_set_may_bring_its_own_repair():
    class Repaired(Disc):
        repairs = 0

        def repair(self, x):
            self.repairs += 1
            return x / max(1, np.linalg.norm(x))

    result = minimize(gradient, [0, 0], disc := Repaired())
    assert result.success and disc.repairs >= result.nit - 1 > 0


@pytest.mark.parametrize("method", ["block", "primal-dual"])
def test_the_callback_follows_the_point_in_its_shape(method):
    path, target = [], np.array([[2.0, 1.0], [1.0, 2.0]])
    settings = {"method": method, "steps": 2000, "radius": 9, "callback": lambda step: path.append(step.x)}
    minimize(lambda x: x - target, np.zeros((2, 2)), sets.PSD(), **settings)
    assert path[-1] == pytest.approx(target, abs=0.01) and not np.array_equal(path[0], path[-1])


@pytest.mark.filterwarnings("ignore:the steps stopped gaining")
def test_kinks_need_no_setting(rng):
    A = rng.normal(size=(300, 60))
    b = A @ rng.normal(size=60) + rng.normal(size=300)
    # Least absolute deviations, with each residual split into two parts that are not negative.
    best = linprog(np.r_[np.zeros(60), np.ones(600)], A_eq=np.c_[A, np.eye(300), -np.eye(300)], b_eq=b).fun
    region = sets.Polytope(np.eye(60), lower=0)
    result = minimize(
        lambda x: A.T @ np.sign(A @ x - b), np.zeros(60), region, fun=lambda x: abs(A @ x - b).sum()
    )
    assert result.fun == pytest.approx(best, rel=2e-4)


def test_stop_iteration_ends_the_run_on_a_feasible_point():
    def callback(progress):
        if progress.nit == 3:
            raise StopIteration

    result = minimize(gradient, [0, 9], BELOW, stochastic=True, callback=callback)
    assert (result.nit, result.success, result.report.status) == (3, False, "interrupted")
    assert result.x[1] <= 1


@pytest.mark.parametrize("method", ["block", "primal-dual", "projected"])
@pytest.mark.parametrize("culprit", ["gradient", "fun", "callback", "oracle", "project"])
@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()], ids=repr)
def test_an_exception_passes_through_unchanged(method, culprit, error):
    def fail(_):
        raise error

    disc, functions = Disc(), {"gradient": gradient, "fun": fun}
    (vars(disc) if hasattr(disc, culprit) else functions)[culprit] = fail
    with pytest.raises(type(error)) as caught:
        minimize(x0=[0, 0], set=disc, method=method, steps=20, stochastic=False, **functions)
    assert caught.value is error


def test_an_empty_set_has_its_own_exception():
    empty = sets.Polytope([[0, 1], [1, 0], [1, 0]], lower=[0, 1, -9], upper=[1, 2, 0])
    for use in [lambda: minimize(gradient, [0, 0], empty), lambda: empty.project([0, 0])]:
        with pytest.raises(InfeasibleError) as caught:
            use()
        assert sorted(caught.value.conflict) == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"gradient": lambda x: x[:1]}, ValueError, r"gradient has the shape \(1,\)"),
        ({"gradient": lambda x: None}, TypeError, "gradient must hold real numbers"),
        ({"gradient": 1}, TypeError, "must be functions"),
        ({"fun": gradient}, ValueError, "one number"),
        ({"x0": [0, np.inf]}, ValueError, "x0"),
        ({"x0": [0, 0, 0]}, ValueError, "A has 2 columns"),
        ({"set": sets.PSD()}, ValueError, "square matrices"),
        ({"set": sets.PSD}, TypeError, "an instance"),
        ({"constants": {"nose": 1}}, ValueError, "'noise'"),
        ({"project_every": 2}, ValueError, "only the method projected"),
    ],
)
def test_bad_input_names_its_cause(arguments, error, cause):
    with pytest.raises(error, match=cause):
        minimize(**{"gradient": gradient, "x0": [0, 0], "set": BELOW} | arguments)
