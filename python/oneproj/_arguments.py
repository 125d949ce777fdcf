"""Arguments as the plain values that cross to the extension. Their names and ranges are checked there."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import joblib
import numpy as np

from ._arrays import Json

T = TypeVar("T")
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None

METHODS = ("block", "primal-dual", "smoothed", "epoch", "projected")


def number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def count(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not 0 <= int(value) < 2**64:
        raise ValueError(f"{name} must be neither negative nor beyond 64 bits, and is {value}")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(value: Any, name: str, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return str(value)


def optional(convert: Callable[[Any, str], T], value: Any, name: str) -> T | None:
    return None if value is None else convert(value, name)


def several(value: Any, name: str) -> list[Any]:
    """None, one item or many, as a list."""
    if isinstance(value, Mapping):
        raise TypeError(f"{name} must be one item or a list, not a dict")
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def texts(value: Any, name: str) -> list[str]:
    items = several(value, name)
    if not all(isinstance(item, str) for item in items):
        raise TypeError(f"{name} must be a string or a list of strings, not {value!r}")
    return items


def seconds(max_time: Any) -> float | None:
    return optional(number, None if max_time == math.inf else max_time, "max_time")


def seed(random_state: Seed) -> int:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    return optional(count, random_state, "random_state") or 0


def threads(n_jobs: int | None) -> int:
    """Zero stands for one a core."""
    if n_jobs is None or n_jobs == -1:
        return 0
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; None or -1 uses every core")
    if isinstance(n_jobs, Integral) and n_jobs < 0:
        return max(int(joblib.cpu_count() + 1 + n_jobs), 1)
    return count(n_jobs, "n_jobs")


def settings(given: Mapping[str, Any]) -> Json:
    """The solver's settings, from the arguments that `minimize` and every estimator share."""
    return {
        "method": choice(given["method"], "method", METHODS),
        "tol": number(given["tol"], "tol"),
        **{name: optional(count, given[name], name) for name in ["steps", "batch", "project_every"]},
        "max_time": seconds(given["max_time"]),
        "radius": optional(number, given["radius"], "radius"),
        "seed": seed(given["random_state"]),
        "threads": threads(given["n_jobs"]),
    }


def from_settings(stored: Json) -> Json:
    """The arguments that give a model file's settings."""
    same = ["method", "tol", "steps", "batch", "project_every", "max_time", "radius"]
    renamed = {"random_state": stored["seed"] or None, "n_jobs": stored["threads"] or None}
    return {name: stored[name] for name in same} | renamed


def column(key: Any, names: list[str], argument: str) -> str:
    """The name of a column that is given by its name, or by its position among `names`."""
    if isinstance(key, str):
        return key
    if isinstance(key, bool) or not isinstance(key, Integral):
        raise TypeError(f"{argument} takes the names or positions of columns, not {key!r}")
    if not 0 <= int(key) < len(names):
        raise ValueError(f"{argument} names column {key}, but X has {len(names)} features")
    return names[int(key)]
