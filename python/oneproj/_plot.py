"""Pictures of models. Matplotlib is optional, and is imported on first use."""

import math
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from ._arrays import Array, Json
from ._model import Model
from ._tables import names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# More names than this cannot be read along an axis.
MOST_LABELS = 40
MOST_IN_LEGEND = 10
PANELS_ACROSS = 3


def by_feature(features: list[str], values: Array, label: str, ax: "Axes | None") -> "Axes":
    """One bar for each feature, or for many features a line over their positions."""
    axes: Axes = _pyplot().subplots(layout="constrained")[1] if ax is None else ax
    if len(values) > MOST_LABELS:
        axes.plot(values, linewidth=0.8)
        axes.set(xlabel="feature", ylabel=label)
    else:
        axes.barh(range(len(values)), values, tick_label=[_literal(name) for name in features])
        axes.set(xlabel=label, ylim=(len(values) - 0.5, -0.5))
    return axes


def by_score(features: list[str], weights: dict[str, Array], ax: "Axes | None") -> "Axes":
    """A dot for each feature's weight in each of several scores."""
    axes: Axes = _pyplot().subplots(layout="constrained")[1] if ax is None else ax
    for name, values in weights.items():
        axes.plot(values, range(len(values)), ".", label=_literal(name))
    axes.set(xlabel="weight", ylim=(len(features) - 0.5, -0.5))
    if len(features) <= MOST_LABELS:
        axes.set_yticks(range(len(features)), [_literal(name) for name in features])
    if len(weights) <= MOST_IN_LEGEND:
        axes.legend()
    return axes


def terms(model: Model, chosen: list[int]) -> "Figure":
    """One panel for each of the `chosen` terms of a shape model. Several scores share that of a curve."""
    scores, panels = model.parts or {"": model}, []
    for at in chosen:
        is_curve = len(model["terms"][at]["axes"]) == 1
        panels += [(at, scores)] if is_curve else [(at, {name: part}) for name, part in scores.items()]
    across = min(len(panels), PANELS_ACROSS)
    down = math.ceil(len(panels) / across)
    figure: Figure = _pyplot().figure(figsize=(4 * across, 3 * down), layout="constrained")
    columns = [_literal(name) for name in names(model["columns"])]
    for panel, (at, shown) in enumerate(panels):
        ax, axes = figure.add_subplot(down, across, panel + 1), model["terms"][at]["axes"]
        if len(axes) == 1:
            for name, part in shown.items():
                _curve(ax, part, at, _literal(name))
            ax.set(xlabel=columns[at], ylabel="effect on the score")
            entries = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
            if entries and len(shown) <= MOST_IN_LEGEND:
                ax.legend(entries.values(), entries)
        else:
            (vertical, horizontal), [(name, part)] = axes[:2], shown.items()
            x, y = _place(ax, "x", part, horizontal), _place(ax, "y", part, vertical)
            joint = part.native.surface(at).reshape(part.tensor(f"effects.{at}").shape[:2])
            figure.colorbar(ax.pcolormesh(x, y, joint[: len(y), : len(x)]), label="joint effect on the score")
            ax.set(
                xlabel=columns[horizontal["column"]], ylabel=columns[vertical["column"]], title=_literal(name)
            )
    return figure


def _curve(ax: "Axes", model: Model, column: int, score: str) -> None:
    axis, effects = model["terms"][column]["axes"][0], model.tensor(f"effects.{column}")
    places = _place(ax, "x", model, axis)
    ax.plot(places, effects[: len(places)], ".-" if axis["scale"].get("ordered", True) else "o", label=score)
    if (band := model.band(column)) is not None:
        lower, upper = (edge[: len(places)] for edge in band)
        if "knots" in axis["scale"]:
            ax.fill_between(places, lower, upper, alpha=0.2, linewidth=0)
        else:
            ax.vlines(places, lower, upper, alpha=0.3, linewidth=3)
    apart = [*model.values(axis, axis.get("specials", [])), *["missing"] * axis["has_missing"]]
    for at, label in enumerate(apart):
        color = "grey" if label == "missing" else f"C{at + 2}"
        ax.axhline(effects[len(places) + at], color=color, linestyle=":", label=str(label))
    shapes = [shape for shape in model["summary"]["shapes"] if shape["column"] == column]
    for count, (first, last) in enumerate(span for shape in shapes for span in shape["spans"]):
        ax.axvspan(
            places[first],
            places[last],
            color="C1",
            alpha=0.2,
            linewidth=0,
            label=None if count else "binding",
        )
    ax.set_title(_literal(", ".join(shape["text"] for shape in shapes)), fontsize="medium")


def _place(ax: "Axes", direction: str, model: Model, axis: Json) -> Array:
    """Where the knots, bins or levels lie. The last two are also written on the plot's axis."""
    if "knots" in axis["scale"]:
        knots = np.array(model.values(axis, axis["scale"]["knots"]))
        # Matplotlib draws dates, but no durations, which stay days.
        return knots if knots.dtype.kind == "M" else np.array(axis["scale"]["knots"], dtype=float)
    if "edges" in axis["scale"]:
        levels = ["lowest", *(f"from {edge}" for edge in model.values(axis, axis["scale"]["edges"]))]
    else:
        levels = [_literal(level) for level in axis["scale"]["levels"]]
    if len(levels) <= MOST_LABELS:
        slant = {"rotation": 45, "ha": "right"} if direction == "x" else {}
        getattr(ax, f"set_{direction}ticks")(range(len(levels)), levels, **slant)
    return np.arange(len(levels), dtype=float)


def _literal(text: str) -> str:
    """Matplotlib would read what lies between two dollar signs as a formula."""
    return text.replace("$", r"\$")


def _pyplot() -> ModuleType:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot needs matplotlib: pip install matplotlib") from error
    return pyplot
