"""The losses, as the solver lists them."""

from typing import Any, NamedTuple

from . import _core
from ._arguments import choice, number
from ._arrays import Json


class Loss(NamedTuple):
    # As a model file holds it: its name, the default of any parameter, and whether that is estimated.
    default: Json
    # The estimators' argument for that parameter.
    argument: str | None
    has_classes: bool
    has_probabilities: bool
    is_positive: bool

    @property
    def keys(self) -> dict[str, str]:
        """The key that its parameter is stored under, by its argument."""
        stored = [key for key in self.default if key not in ("name", "estimated")]
        return {} if self.argument is None else {self.argument: stored[0]}


LOSSES = {each["default"]["name"]: Loss(**each) for each in _core.losses()}


def named(name: Any) -> Loss | None:
    return LOSSES.get(name) if isinstance(name, str) else None


def of_estimator(estimator: Any, *, has_classes: bool, **instead: float) -> Json:
    """The loss that the estimator's arguments ask for, or these in their place."""
    names = [name for name, loss in LOSSES.items() if loss.has_classes == has_classes]
    loss = LOSSES[choice(estimator.loss, "loss", names)]
    stored = dict(loss.default)
    for name, key in loss.keys.items():
        value = instead.get(name, getattr(estimator, name))
        if "estimated" in stored:
            stored["estimated"] = value is None
        if not stored.get("estimated"):
            stored[key] = number(value, name)
    return stored


def arguments(stored: Json) -> Json:
    """The arguments that give a model file's loss."""
    keys = {} if stored.get("estimated") else LOSSES[stored["name"]].keys
    return {"loss": stored["name"]} | {name: stored[key] for name, key in keys.items()}
