"""The solver, on a caller's gradient."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult
from sklearn.utils import Bunch

from . import _arguments, _core
from ._arguments import Seed, choice, flag, number, optional
from ._arrays import Array, Data, Json, Rows, floats
from ._callbacks import Function, Objective
from ._ending import InfeasibleError, check_feasible, interruptible, stop_on_ctrl_c, warn
from ._quadratic import Quadratic
from ._set import Set, recipe

# A gradient that repeats itself this often at the start is taken to be exact.
PROBES = 8
FIXED_LENGTH = ("primal-dual", "smoothed", "epoch")
CONSTANTS = (
    "gradient_bound",
    "subgradient_bound",
    "constraint_bound",
    "noise",
    "sharpness",
    "strong_convexity",
    "failure_probability",
)
# The position of each is its number.
MESSAGES = {
    "converged": "the point is feasible, and within the tolerance of the optimum",
    "step_limit": "the steps ran out or stopped gaining; the point is feasible",
    "time_limit": "the time ran out; the point is feasible",
    "interrupted": "the callback stopped the run; the point is feasible",
    "diverged": "the numbers broke down, or no feasible point was reached",
    "unbounded": "the objective has no minimum on the set",
}


def minimize(
    gradient: Callable[[Array], Data] | Quadratic,
    x0: Data,
    set: Set,
    *,
    fun: Callable[[Array], float] | None = None,
    stochastic: bool | None = None,
    strong_convexity: float = 0.0,
    method: str = "block",
    tol: float = 1e-6,
    steps: int | None = None,
    batch: int | None = None,
    project_every: int | None = None,
    max_time: float | None = None,
    radius: float | None = None,
    constants: Mapping[str, float] | None = None,
    step_factor: float | None = None,
    callback: Callable[[OptimizeResult], object] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> OptimizeResult:
    """Minimise a convex function over a set that is cheap to check and dear to project onto.

    Parameters
    ----------
    gradient : callable or Quadratic
        ``gradient(x)`` returns a subgradient, or an unbiased estimate of one, in the shape of `x`.
    x0 : array
        The start, of any shape. It need not be feasible.
    set : oneproj.sets.Set
        One of `oneproj.sets`, or any object with its method `oracle`, and perhaps `project`.
    fun : callable, optional
        ``fun(x)`` returns the exact value. The result then has it, and `tol` is relative to it.
    stochastic : bool, optional
        Whether `gradient` is noisy. By default it is unless eight calls at `x0` agree, so say so if its
        noise is rare there. Only an exact gradient can end as converged. Kinks are found out, and
        need no setting.
    strong_convexity : float, default=0
        A modulus that is known to hold. It gives the report a lower bound, and saves steps.
    method : {"block", "primal-dual", "smoothed", "epoch", "projected"}, default="block"
        ``"primal-dual"`` and ``"smoothed"`` are the paper's two algorithms. They and ``"epoch"`` take
        exactly `steps` steps and ignore `tol`. The last two of the three need strong convexity.
        ``"projected"`` projects every step, and so calls `gradient` and `fun` only within the set.
    tol : float, default=1e-6
        The relative gap to aim for.
    steps : int, optional
        The most steps to take.
    batch : int, optional
        The draws, or an estimator's rows, that a stochastic step averages.
    project_every : int, optional
        The steps between two projections of ``"projected"``.
    max_time : float, optional
        The seconds after which the run stops stepping, and projects.
    radius : float, optional
        Of the ball around the start that the paper's methods stay in.
    constants : dict, optional
        Of the paper's theorems: ``gradient_bound``, ``subgradient_bound``, ``constraint_bound``, ``noise``,
        ``sharpness``, ``failure_probability``, and a ``strong_convexity`` for the step sizes alone.
        Those left out are estimated.
    step_factor : float, optional
        The ``c`` of the step sizes ``c / (strong_convexity * t)``. It is 2 by default.
    callback : callable, optional
        Called after each step with ``x``, ``nit``, ``seconds``, ``projections``, and the method's estimates
        ``fun``, ``gap`` and ``violation``. Its ``x`` is where the last gradient was taken, and need not be
        feasible; under a `Quadratic` it is None. If it raises StopIteration, the run projects and returns.
    random_state : int, RandomState or Generator, optional
        The solver's seed, 0 by default. The same seed, threads and machine give the same bits.
    n_jobs : int, optional
        The threads. By default, one a core.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With ``x``, ``fun``, ``success``, ``status``, ``message``, ``nit``, ``nfev``, ``njev`` and ``maxcv``,
        and the command line's ``report``. The status is 0 if converged, 1 or 2
        at the limit on steps or time, 3 if stopped, 4 if diverged and 5 if unbounded; up to 3, ``x`` is
        feasible. Success is to converge, or for a method of fixed length to take all its steps.

    Raises
    ------
    InfeasibleError
        If the set is empty. An exception from one of the caller's functions passes through unchanged.
    TimeoutError, RuntimeError
        If `max_time`, or the callback, stops the run before it knows any feasible point.

    Examples
    --------
    The positive semidefinite matrix that is nearest to one with the eigenvalues 3 and -1:

    >>> import numpy as np
    >>> from oneproj import minimize, sets
    >>> target = np.array([[1.0, 2.0], [2.0, 1.0]])
    >>> result = minimize(lambda x: x - target, np.zeros((2, 2)), sets.PSD())
    >>> result.success, result.x.round(3).tolist()
    (True, [[1.5, 1.5], [1.5, 1.5]])
    """
    settings = _arguments.settings(locals())
    settings["step_factor"] = optional(number, step_factor, "step_factor")
    settings["constants"] = {
        choice(name, "a key of constants", CONSTANTS): number(value, name)
        for name, value in dict(constants or {}).items()
    }
    is_objective = callable(gradient) or isinstance(gradient, Quadratic)
    if not (is_objective and all(given is None or callable(given) for given in (fun, callback))):
        raise TypeError("gradient, fun and callback must be functions, though gradient may be a Quadratic")
    if number(strong_convexity, "strong_convexity") < 0:
        raise ValueError(f"strong_convexity must not be negative, and is {strong_convexity}")
    start = floats(x0, "x0")
    if start.size == 0 or not np.isfinite(start).all():
        raise ValueError("x0 must hold at least one number, and only finite ones")
    native, flat = recipe(set, start.shape), start.ravel()

    objective: Objective | tuple[Rows, Array, float]
    function, is_moved = None, False
    if isinstance(gradient, Quadratic):
        if fun is not None or stochastic or strong_convexity:
            raise ValueError("a Quadratic takes no fun, stochastic or strong_convexity: it knows its own")
        objective = gradient._terms(start)
    else:
        function = Function(gradient, fun, start.shape, flat, callback is not None)
        # The solver projects such a start itself, but the probes come before it.
        is_moved = stochastic is None and method == "projected" and native.violation(flat) > 0
        if is_moved:
            flat, (_, conflict) = interruptible(lambda _: native.project(flat, settings["threads"]))
            if conflict is not None:
                raise InfeasibleError(conflict)
        is_exact = _repeats(function, flat) if stochastic is None else not flag(stochastic, "stochastic")
        objective = Objective(function, start.size, is_exact, float(strong_convexity))
    with stop_on_ctrl_c() as stop:
        point, ending = _core.solve(stop, objective, native, flat, settings, _observer(callback, function))

    check_feasible(ending)
    report = Bunch(**ending["report"])
    report.projections += is_moved
    for message in ending["warnings"]:
        warn(message)
    return OptimizeResult(
        x=point.reshape(start.shape),
        fun=report.objective,
        success=report.status == "converged" or (report.status == "step_limit" and method in FIXED_LENGTH),
        status=list(MESSAGES).index(report.status),
        message=f"{report.status}: {MESSAGES[report.status]}",
        nit=report.steps,
        nfev=function.values if function else 0,
        njev=function.draws if function else 0,
        maxcv=report.violation,
        report=report,
    )


def _repeats(function: Function, point: Array) -> bool:
    """Whether the gradient has the same bits each time."""
    first = function.gradient(point.copy(), 1).view(np.uint64).copy()
    others = (function.gradient(point.copy(), 1).view(np.uint64) for _ in range(PROBES - 1))
    return all(np.array_equal(first, other) for other in others)


def _observer(
    callback: Callable[[OptimizeResult], Any] | None, function: Function | None
) -> Callable[[Json], bool] | None:
    if callback is None:
        return None

    def should_stop(figures: Json) -> bool:
        x = function.latest.reshape(function.shape).copy() if function else None
        try:
            callback(OptimizeResult(figures, x=x))
        except StopIteration:
            return True
        return False

    return should_stop
