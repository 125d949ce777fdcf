"""What the table needs to know of a problem, and how one solver is run on it."""

import json
import multiprocessing
import resource
import subprocess
import sys
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
# A peer yields ever better answers, so that it can be stopped at the first that is good enough.
# One that is deferred, such as a model's predictions, is worked out off the clock.
Peer = Callable[[], Iterator[Array | Callable[[], Array]]]

GAP = 1e-6
FEASIBLE = 1e-9

# A child starts with its parent's peak of memory, so this small process stands between them.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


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


@dataclass
class Oneproj:
    """The command line, on one thread."""

    binary: Path
    scratch: Path

    def call(self, *arguments: object) -> tuple[str, float]:
        """Return what a command prints, and its peak memory in MB."""
        command = [sys.executable, "-S", "-c", LAUNCHER, self.binary.resolve(), *arguments]
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"oneproj {arguments[0]} exited with {done.returncode}: {done.stderr}")
        return done.stdout, int(done.stderr.split()[-1]) * BYTES_PER_UNIT / 1e6

    def fit(self, *arguments: object) -> dict[str, Any]:
        """Return the report of a command, with its `megabytes`."""
        printed, megabytes = self.call(*arguments, "--threads", 1, "--json")
        return {**json.loads(printed), "megabytes": megabytes}


class Case(ABC):
    """One problem."""

    name: str
    size: str

    def prepare(self, oneproj: Oneproj) -> None:  # noqa: B027
        """Write the files, and find whatever `judge` needs."""

    @abstractmethod
    def ours(self, oneproj: Oneproj, *flags: object) -> tuple[Array, dict[str, Any]]:
        """Return oneproj's answer and report."""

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


def run_peer(case: Case, peer: Peer, cap: float) -> Run:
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
