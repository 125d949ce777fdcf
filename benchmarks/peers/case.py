"""What the table needs to know of a problem, and how one solver is run on it."""

import multiprocessing
import resource
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from harness import BYTES_PER_UNIT, Array, Oneproj

# A peer yields ever better answers, so that it can be stopped at the first that is good enough.
# One that is deferred, such as a model's predictions, is worked out off the clock. After `None`, the clock starts anew.
Peer = Callable[[], Iterator[Array | Callable[[], Array] | None]]

GAP = 1e-6
FEASIBLE = 1e-9
# The seconds below which a peer is run again.
QUICK = 0.2


@dataclass
class Score:
    """An answer as the benchmark finds it. Where solvers fit different models there is no gap, but a held-out `quality`."""

    gap: float | None = None
    violation: float | None = None
    quality: str = ""

    @property
    def counts(self) -> bool:
        return self.gap is None or self.gap <= GAP


@dataclass
class Run:
    """One solver's answers, each with the seconds that it had taken by then."""

    trace: list[tuple[float, Score]] = field(default_factory=list)
    megabytes: float | None = None
    note: str = ""
    cap: float | None = None

    @property
    def seconds(self) -> float | None:
        """The time to an answer that counts."""
        return self.trace[-1][0] if self.trace and self.trace[-1][1].counts else None


class Case(ABC):
    """One problem."""

    name: str
    size: str

    def prepare(self, oneproj: Oneproj) -> None:  # noqa: B027
        """Write the files, and find whatever `judge` needs."""

    @abstractmethod
    def ours(self, oneproj: Oneproj, *flags: object) -> tuple[Array, dict[str, Any]]:
        """Return oneproj's answer and report."""

    def in_python(self) -> Peer | None:
        """Return oneproj's whole fit from Python, if that is to be timed as a peer is."""
        return None

    @abstractmethod
    def peers(self) -> dict[str, Peer]:
        """Return the peers, with the likely fastest first."""

    @abstractmethod
    def judge(self, answer: Array) -> Score:
        """Score an answer from the data alone."""


def run_ours(case: Case, oneproj: Oneproj, repeats: int, *flags: object) -> Run:
    """Return the run of median time, since a short one is at the mercy of the scheduler."""
    runs = sorted((case.ours(oneproj, *flags) for _ in range(repeats)), key=lambda run: run[1]["seconds"])
    answer, report = runs[repeats // 2]
    count = report["projections"]
    note = f"{report['status']}, {count} projection{'s' * (count != 1)}"
    return Run([(report["seconds"], case.judge(answer))], report["megabytes"], note)


def serve(case: Case, peer: Peer, pipe: Connection) -> None:
    """Send the peer's run as it grows. The time spent on judging is not the peer's."""

    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_UNIT / 1e6

    warnings.simplefilter("ignore")
    run, before, spent, clock = Run(), peak(), 0.0, time.perf_counter()
    try:
        for answer in peer():
            if answer is None:
                run.trace.clear()
                pipe.send(run)
                spent, clock = 0.0, time.perf_counter()
                continue
            spent += time.perf_counter() - clock
            run.megabytes = peak() - before
            run.trace.append((spent, case.judge(answer() if callable(answer) else answer)))
            pipe.send(run)
            if run.seconds is not None:
                return
            clock = time.perf_counter()
    except Exception as error:  # noqa: BLE001
        run.note = f"fails with {type(error).__name__}"
        pipe.send(run)


def run_peer(case: Case, peer: Peer, cap: float, repeats: int) -> Run:
    """Return the run of median time if the peer is quick, and otherwise its first."""
    runs = [run_once(case, peer, cap)]
    if (runs[0].seconds or cap) < min(cap, QUICK):
        runs += [run_once(case, peer, cap) for _ in range(repeats - 1)]
    return sorted(runs, key=lambda run: run.seconds or cap)[len(runs) // 2]


def run_once(case: Case, peer: Peer, cap: float) -> Run:
    """Run a peer in a fork, which is killed after `cap` seconds of the peer's own."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=serve, args=(case, peer, sender))
    process.start()
    sender.close()
    run = Run()
    try:
        while run.seconds is None:
            if not receiver.poll(max(cap - (run.trace[-1][0] if run.trace else 0), 0)):
                run.cap = cap
                break
            run = receiver.recv()
    except EOFError:
        run.note = run.note or ("misses the gap" if run.trace else "dies without an answer")
    process.kill()
    process.join()
    return run
