"""How a run ends: by Ctrl-C, with warnings, or with an exception."""

import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import TypeVar

from sklearn.exceptions import ConvergenceWarning

from . import _core
from ._arrays import Json

T = TypeVar("T")

# Seconds between two looks for a signal, where one does not end a wait by itself.
POLL = 0.1
# Seconds that an interrupted run has to end, before it is left to do so in the background.
GRACE = 0.3
CONFLICTS_SHOWN = 10


class InfeasibleError(ValueError):
    """The constraints contradict each other.

    Attributes
    ----------
    conflict : list
        Some that cannot all hold: in words, or from a set as the positions of its rows, blocks, members
        or fixed entries.
    """

    def __init__(self, conflict: Sequence[str | int] = ()) -> None:
        super().__init__(list(conflict))
        self.conflict = list(conflict)

    def __str__(self) -> str:
        shown = [row if isinstance(row, str) else f"number {row}, counted from 0" for row in self.conflict]
        if len(shown) > CONFLICTS_SHOWN:
            shown[CONFLICTS_SHOWN:] = [f"and {len(shown) - CONFLICTS_SHOWN} more"]
        advice = ". Remove or loosen one of these:" if shown else ""
        return "\n  ".join([f"the constraints are infeasible{advice}", *shown])


class UnboundedError(ValueError):
    """The loss falls for ever as the weights grow, so no model is best."""


def interruptible(work: Callable[[_core.Stop], T]) -> T:
    """Runs `work` on a thread of its own, so that this one hears of Ctrl-C even amid a projection."""
    stop = _core.Stop()
    if threading.current_thread() is not threading.main_thread():
        return work(stop)
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work(stop))
        except BaseException as error:  # noqa: BLE001 (the caller raises it)
            result.set_exception(error)

    try:
        threading.Thread(target=run, name="oneproj", daemon=True).start()
        while not wait([result], POLL).done:
            pass
    except BaseException:
        stop.set()
        wait([result], GRACE)
        raise
    return result.result()


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def conclude(model: T | None, ending: Json, if_unbounded: str) -> T:
    """A fit's model, after its warnings, or else the exception that says why it has none."""
    status = ending["report"]["status"]
    if status == "infeasible":
        raise InfeasibleError(ending["conflict"])
    if status == "unbounded":
        raise UnboundedError(f"the problem is unbounded: the loss falls for ever. {if_unbounded}")
    if model is None:
        raise RuntimeError("; ".join([f"the run {status}, so there is no result", *ending["warnings"]]))
    for message in ending["warnings"]:
        warn(message)
    if status != "converged":
        warn(
            f"the run ended with {status}: the result is feasible, "
            "but may be further than tol from the optimum",
            ConvergenceWarning,
        )
    return model
