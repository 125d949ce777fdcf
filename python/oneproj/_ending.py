"""How a run ends: by Ctrl-C, with warnings, or with an exception."""

import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

from sklearn.exceptions import ConvergenceWarning

from . import _core
from ._arrays import Array, Json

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
    """Runs `work` on a thread of its own, so that this one hears of Ctrl-C, or of a failed allocation, at any point."""
    stop = _core.Stop()
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work(stop))
        except BaseException as error:  # noqa: BLE001 (the caller raises it)
            result.set_exception(error)

    try:
        threading.Thread(target=run, name="oneproj", daemon=True).start()
        while not wait([result], POLL).done:
            if lacking := _core.shortage():
                raise MemoryError(
                    f"the job needs {lacking / 1e6:.1f} MB more memory than the system gives it; "
                    "give it more, use fewer rows or columns, or learn in chunks with partial_fit"
                )
    except BaseException:
        stop.set()
        wait([result], GRACE)
        raise
    return result.result()


@contextmanager
def stop_on_ctrl_c() -> Iterator[_core.Stop]:
    """For work that calls the user's functions, and so must stay on this thread.

    Python's handler cannot run while that work is in the extension. But the signal is written to the wakeup
    socket at once, where another thread hears of it.
    """
    stop, is_main = _core.Stop(), threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield stop
        return

    def listen() -> None:
        while signals := reader.recv(1):
            if signal.SIGINT in signals:
                stop.set()
            # An event loop may be waiting for the same news.
            with suppress(OSError):
                os.write(earlier, signals)

    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        listener = threading.Thread(target=listen, name="oneproj", daemon=True)
        earlier = signal.set_wakeup_fd(writer.fileno())
        try:
            listener.start()
            yield stop
        finally:
            signal.set_wakeup_fd(earlier)
            writer.shutdown(socket.SHUT_WR)
            listener.join()


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def check_feasible(ending: Json) -> None:
    """Raises if the set is empty, or if the run was stopped before it knew any point of it."""
    status = ending["report"]["status"]
    if status == "infeasible":
        raise InfeasibleError(ending["conflict"])
    if status == "time_limit" and not ending["has_solution"]:
        raise TimeoutError(
            "the time ran out before any feasible point was known, so there is no result; "
            "raise max_time, and check that the constraints can hold"
        )
    if status == "interrupted" and not ending["has_solution"]:
        raise RuntimeError("the run was stopped before any feasible point was known, so there is no result")


def conclude(model: T | None, ending: Json, if_unbounded: str) -> T:
    """A fit's model, after its warnings, or else the exception that says why it has none."""
    check_feasible(ending)
    status = ending["report"]["status"]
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


def warned(values: Array, messages: list[str]) -> Array:
    for message in messages:
        warn(message)
    return values
