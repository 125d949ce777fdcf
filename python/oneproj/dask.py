"""Fit an estimator to a Dask array or data frame. It needs the extra ``oneproj[dask]``.

Each pass of the solver is one round: every partition answers a request where it lies, the answers are summed
along a fixed tree, and the driver takes a step. The result does not depend on which worker holds what.
Messages are model-sized, but a metric, or a model of over 2,048 weights, also sends one bounded sample of rows.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import numpy as np
from sklearn.base import clone

from . import _core
from ._arrays import Data
from ._chunks import About, Chunk, Chunked, Outcome, Task
from ._ending import interruptible
from ._model import Model

try:
    import distributed
except ImportError as error:
    raise ImportError("oneproj.dask needs Dask: pip install 'oneproj[dask]'") from error

__all__ = ["fit"]

E = TypeVar("E", bound=Chunked)
# A partition as the solver takes it, unless it is empty.
Held: TypeAlias = tuple[Chunk, About] | None

# The answers that one task sums. More make fewer tasks, and a longer wait for the last.
FAN_IN = 16
# Seconds between two looks at whether a slow round has lost a worker.
POLL = 0.5
# A longer request becomes a task of its own, so that it travels once to each worker, not once to each partition.
LONGEST_INLINE = 1 << 16


def __dir__() -> list[str]:
    return __all__


def fit(
    estimator: E,
    X: Data,
    y: Data,
    *,
    client: Any = None,
    sample_weight: Data = None,
    offset: Data = None,
    exposure: Data = None,
    row_lower: Data = None,
    row_upper: Data = None,
    parity: Data = None,
) -> E:
    """Fit `estimator` to rows that are spread over a cluster, as its own `fit` would in memory.

    The order of the rows does not matter. If a worker is lost, Dask makes its partitions anew.

    Parameters
    ----------
    estimator : a oneproj estimator that takes ``(X, y)``
    X : dask array or data frame of shape (n_samples, n_features)
    y : dask array or series of shape (n_samples,), or str
        It has the partitions of `X`, unless both are arrays. A string names a column of `X`.
    client : distributed.Client, optional
        By default the current one. If there is none, a cluster on this machine's loopback serves this call.
    sample_weight, offset, exposure, row_lower, row_upper, parity : dask array or series, or str, optional
        Those that the estimator's `fit` takes.

    Returns
    -------
    The estimator, fitted.
    """
    if not isinstance(estimator, Chunked):
        raise TypeError(f"{type(estimator).__name__} is not a oneproj estimator that takes (X, y)")
    settings = estimator._settings()
    given = {"sample_weight": sample_weight, "offset": offset, "exposure": exposure}
    given |= {"row_lower": row_lower, "row_upper": row_upper, "parity": parity}
    columns = {name: column for name, column in given.items() if column is not None}
    with _connected(client) as cluster:
        rows = _Rows(cluster, clone(estimator), _partitions(cluster, X, {"y": y, **columns}))
        each = [about for about in rows.gather(_about) if about is not None]
        if not each:
            raise ValueError("there are no rows")
        task, _, labels, weight = functools.reduce(About.plus, each)

        def run(task: Task) -> Outcome:
            return interruptible(lambda stop: _core.fit_workers(stop, task, settings, rows.ask))

        return estimator._install(Model(estimator._conclude(run, task, weight), labels))


@contextmanager
def _connected(client: Any) -> Iterator[Any]:
    try:
        client = client or distributed.default_client()
    except ValueError:
        client = None
    if client is not None:
        yield client
        return
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet) as cluster,
        distributed.Client(cluster, set_as_default=False) as own,
    ):
        yield own


def _partitions(client: Any, X: Data, columns: dict[str, Data]) -> list[dict[str, Data]]:
    """For each partition of `X`, the futures of that and of its part of each of the `columns`."""
    if not hasattr(X, "__dask_keys__") or X.ndim != 2:
        raise TypeError("X must be a Dask array or data frame; for rows in memory, call fit")
    if isinstance(columns["y"], str) and columns["y"] not in getattr(X, "columns", []):
        raise ValueError(f"y is the column {columns['y']!r}, which X does not have")
    rows = X.chunks[0] if hasattr(X, "chunks") else None
    spread = {"X": X if rows is None else X.rechunk({1: -1})}
    for name, column in columns.items():
        if column is None or np.isscalar(column):
            continue
        if not hasattr(column, "__dask_keys__"):
            raise TypeError(f"{name} must be a Dask array or series, not {type(column).__name__}")
        can_align = rows is not None and hasattr(column, "chunks") and column.shape[0] == sum(rows)
        spread[name] = column.rechunk({0: rows}) if can_align else column
    futures: dict[str, list[Any]] = {}
    # Those of a kind are computed together, since they often come from one table.
    for is_array in (False, True):
        kind = {name: each for name, each in spread.items() if hasattr(each, "chunks") == is_array}
        for name, persisted in zip(kind, client.persist(list(kind.values())) if kind else [], strict=True):
            futures[name] = sorted(distributed.futures_of(persisted), key=lambda future: future.key[1:])
    count = len(futures["X"])
    for name, parts in futures.items():
        if len(parts) != count:
            raise ValueError(f"X has {count} partitions, but {name} has {len(parts)}; give them the same")
    return [columns | {name: parts[at] for name, parts in futures.items()} for at in range(count)]


def _within(partition: int, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    """Names the partition in an error, whose rows count from the start of that."""
    try:
        return work(*arguments, **named)
    except ValueError as error:
        raise ValueError(f"partition {partition} (counted from 0): {error}") from error


def _prepare(estimator: Chunked, X: Data, y: Data, **columns: Data) -> Held:
    if isinstance(y, str):
        X, y = X.drop(columns=y), X[y]
    return estimator._chunk(X, y, **columns) if X.shape[0] else None


def _about(held: Held) -> About | None:
    return None if held is None else held[1]


def _answer(held: Held, request: bytes) -> bytes:
    return _core.merge(request, []) if held is None else _core.answer(request, held[0])


def _merge(*answers: bytes, request: bytes) -> bytes:
    return _core.merge(request, answers)


class _Rows:
    """The partitions. Each task is tied to the worker of its own, since an idle one would steal it, rows and all."""

    def __init__(self, client: Any, estimator: Chunked, parts: list[dict[str, Data]]) -> None:
        self.client, self.estimator, self.parts = client, estimator, parts
        self.submit = functools.partial(client.submit, pure=False)
        self.homes: list[list[str]] = [[] for _ in parts]
        self.held: list[Any] = [None for _ in parts]
        self._settle()

    def ask(self, request: bytes) -> bytes:
        shared = request if len(request) <= LONGEST_INLINE else self.submit(bytes, request)
        return _core.merge(request, self.gather(_answer, _merge, request=shared))

    def gather(
        self, each: Callable[..., Any], merge: Callable[..., Any] | None = None, **shared: Any
    ) -> list[Any]:
        """What `each` makes of every partition, in order, and with a `merge` a few sums of that."""
        while True:
            tasks = [
                self.submit(_within, at, each, held, workers=home or None, **shared)
                for at, (held, home) in enumerate(zip(self.held, self.homes, strict=True))
            ]
            while merge is not None and len(tasks) > FAN_IN:
                tasks = [
                    self.submit(merge, *tasks[at : at + FAN_IN], **shared)
                    for at in range(0, len(tasks), FAN_IN)
                ]
            if self._wait(tasks):
                return list(self.client.gather(tasks))

    def _wait(self, tasks: list[Any]) -> bool:
        """False if a partition has left its worker, for which its tasks would wait for ever."""
        while True:
            try:
                with self.client.as_current():
                    distributed.wait(tasks, timeout=POLL)
            except TimeoutError:
                if self._settle():
                    return False
            else:
                return True

    def _settle(self) -> bool:
        """Has each partition prepared where it now lies, and says whether any was new there."""
        rows, has_moved = [part["X"] for part in self.parts], False
        with self.client.as_current():
            distributed.wait(rows)
        holders = self.client.who_has(rows)
        for at, part in enumerate(self.parts):
            homes = list(holders.get(part["X"].key, ()))
            if self.held[at] is None or not set(self.homes[at]) <= set(homes):
                self.homes[at], has_moved = homes[:1], True
                self.held[at] = self.submit(
                    _within, at, _prepare, self.estimator, workers=homes[:1] or None, **part
                )
        return has_moved
