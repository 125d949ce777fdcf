"""Additive models whose shapes hold at every input."""

import datetime
import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np
from sklearn.utils import Bunch

from . import _core, _plot, _tables
from ._arguments import column, count, flag, number, optional, several, texts
from ._arrays import Array, Data, Json
from ._chunks import About, Chunk, Labels, Outcome, Task
from ._ending import conclude, interruptible, warned
from ._model import Model
from ._response import Offsets, Response, groups, series, without
from ._supervised import Classifier, Regressor, Supervised

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A column's name, or its position.
Key: TypeAlias = str | int
Keys: TypeAlias = Key | Sequence[Key] | None

IF_UNBOUNDED = "Check y, and leave out any smoothness of 0."
LISTS_OF_COLUMNS = ("increasing", "decreasing", "convex", "concave", "categorical", "linear", "binned")


@dataclass(kw_only=True, eq=False, repr=False)
class Shape(Supervised):
    _KIND = "shape"

    increasing: Keys = None
    decreasing: Keys = None
    convex: Keys = None
    concave: Keys = None
    slope: str | Sequence[str] | None = None
    bounds: tuple[float | None, float | None] | None = None
    order: Mapping[Any, Sequence[Any]] | None = None
    categorical: Keys = None
    interact: Sequence[Key] | Sequence[Sequence[Key]] | None = None
    interactions: Literal["auto"] | int | None = None
    linear: Keys = None
    cyclic: Mapping[Any, tuple[Any, Any]] | None = None
    binned: Keys = None
    special: Mapping[Any, Any] | None = None
    base: Mapping[Any, Any] | None = None
    knots: int | Mapping[Any, int] | None = None
    breaks: Mapping[Any, Sequence[Any]] | None = None
    smoothness: float | Mapping[Any, float] | None = None
    require: str | Sequence[str] | None = None
    near: "Shape | str | os.PathLike[str] | Json | None" = None
    max_change: float | None = None
    balance: bool = False
    max_disparity: float | None = None

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        exposure: Data = None,
        row_lower: Data = None,
        row_upper: Data = None,
        parity: Data = None,
    ) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight, offset, exposure : array of shape (n_samples,) or str, optional
            Row weights, a fixed part of the score, and an offset of ``log(exposure)``. A string names a
            column of `X`, which is then no feature, and which `predict` finds by itself. An exposure needs a
            loss with a log link. A row without weight, or without both exposure and count, is left out.
        row_lower, row_upper : array of shape (n_samples,) or str, optional
            Limits on each row's prediction, or on its probability of the event, at unit exposure. NaN is no limit.
        parity : array of shape (n_samples,) or str, optional
            Each row's group. Any two groups' mean scores differ by at most `max_disparity`.

        Returns
        -------
        self

        Raises
        ------
        InfeasibleError
            If the shapes and rules contradict each other.
        UnboundedError
            If the loss has no minimum.
        """
        X, response, labels = self._split(X, y, sample_weight, offset, exposure, row_lower, row_upper, parity)
        return self._install(Model(self._solve_or_restart(X, response), labels))

    @property
    def rules_(self) -> list[Bunch]:
        """Each rule's `text` and `kind`, how many of its constraints are `binding`, and its `price`.

        That is the rate at which the penalised deviance would fall as its limits gave way, for each unit of the score.
        For balance it is the rate as the total rises.
        """
        return [Bunch(**rule) for rule in self._model["summary"].get("rules", [])]

    @property
    def terms_(self) -> dict[str, Bunch]:
        """Each column's term, and each lattice's under a name such as ``"a:b"``.

        A term has `effects`, with one dimension for each list in `nodes`: a column's knots, its levels, or its bins as
        pairs of ends; then its special codes, None for a missing value, and for categories Ellipsis for unseen ones.
        `lower` and `upper` are their 95%
        confidence band, and `p_value` tests that the term has no effect; all three are None in a model without a
        covariance. It also has its `smoothness` and `tension`, and its degrees of `freedom`.

        With several scores, `effects` and those three figures have a first axis, for `score_names_`.
        """
        each = [_terms(part) for part in self._model.parts.values()] or [_terms(self._model)]
        for name, term in each[0].items() if self._model.is_joint else ():
            for key in ("effects", "smoothness", "tension", "freedom"):
                term[key] = np.array([terms[name][key] for terms in each])
        return each[0]

    def plot(self, terms: str | Sequence[str] | None = None) -> "Figure":
        """Draw each curve and each column's levels with their 95% bands, and each lattice, with matplotlib.

        Parameters
        ----------
        terms : str or list of str, optional
            Keys of `terms_`. By default, all.

        Returns
        -------
        matplotlib.figure.Figure
        """
        known = list(self.terms_)
        wanted = texts(terms, "terms") or known
        if unknown := [name for name in wanted if name not in known]:
            raise ValueError(f"no term is named {unknown[0]!r}; they are {', '.join(known)}")
        return _plot.terms(self._model, [known.index(name) for name in wanted])

    def __sklearn_clone__(self) -> Self:
        """A clone of the earlier model would be unfitted."""
        twin: Self = super().__sklearn_clone__()
        twin.near = self.near
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _options(self, names: list[str], orders: dict[int, list[str]]) -> Json:
        """For columns of these `names`, of which some have `orders` by their type."""

        def each(keys: Any, argument: str) -> list[str]:
            return [column(key, names, argument) for key in several(keys, argument)]

        def by_term(given: Any, argument: str, convert: Callable[[Any, str], float]) -> list[Any]:
            pairs = given.items() if isinstance(given, Mapping) else [] if given is None else [(None, given)]
            return [[":".join(each(key, argument)) or None, convert(value, argument)] for key, value in pairs]

        def by_column(argument: str, what: str, convert: Callable[[Any, str], Any]) -> list[Any]:
            if not isinstance(given := getattr(self, argument), Mapping | None):
                raise TypeError(f"{argument} must be a dict from a column to its {what}, not {given!r}")
            return [
                (column(key, names, argument), convert(it, argument)) for key, it in (given or {}).items()
            ]

        levels = {names[at]: order for at, order in orders.items()} | dict(
            by_column("order", "levels", _levels)
        )
        lattices = several(self.interact, "interact")
        if lattices and all(isinstance(key, str | Integral) for key in lattices):
            lattices = [lattices]
        return {
            "loss": self._loss(),
            **{argument: each(getattr(self, argument), argument) for argument in LISTS_OF_COLUMNS},
            "slopes": texts(self.slope, "slope"),
            "bounds": _bounds(self.bounds),
            "orders": list(levels.items()),
            "interactions": [each(group, "interact") for group in lattices],
            "pairs": _pairs(self.interactions),
            "knots": by_term(self.knots, "knots", _knots),
            "breaks": by_column("breaks", "inner knots", _values),
            "cyclic": by_column("cyclic", "two ends", _ends),
            "special": by_column("special", "codes", _values),
            "base": by_column("base", "base level", _level),
            "smoothness": by_term(self.smoothness, "smoothness", number),
            "require": texts(self.require, "require"),
            "near": _tariff(self.near),
            "max_change": optional(number, self.max_change, "max_change"),
            "balance": flag(self.balance, "balance"),
            "max_disparity": optional(number, self.max_disparity, "max_disparity"),
        }

    def _training_frame(self, X: Data) -> tuple[_tables.Frame, Json]:
        """The columns of `X`, and the options for them."""
        options: Json = {}

        def declared(columns: Json) -> list[str | None]:
            names = _tables.names(columns)
            options.update(self._options(names, _tables.orders(X)))
            kinds = {key.strip().lower(): "text" for key in options["categorical"]}
            kinds |= {key.strip().lower(): "levels" for key, _ in options["orders"]}
            return [kinds.get(name.lower()) for name in names]

        return _tables.frame(X, declared), options

    def _split(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        offset: Data = None,
        exposure: Data = None,
        row_lower: Data = None,
        row_upper: Data = None,
        parity: Data = None,
    ) -> tuple[Data, Response, Labels]:
        features, response, labels = super()._split(X, y, sample_weight, offset, exposure)
        response = response._replace(
            row_lower=series(X, row_lower, "row_lower"),
            row_upper=series(X, row_upper, "row_upper"),
            parity=groups(X, parity, "parity"),
        )
        return without(features, row_lower, row_upper, parity), response, labels

    def _chunk(self, X: Data, y: Data, **columns: Data) -> tuple[Chunk, About]:
        chunk, about = super()._chunk(X, y, **columns)
        assert isinstance(chunk.response, Response)
        about.task.options.update(_rule_columns(chunk.response))
        return chunk, about

    def _pose(self, X: Data) -> tuple[_tables.Frame, Task]:
        frame, options = self._training_frame(X)
        return frame, Task(self._KIND, options, quantiles=self._quantiles())

    def _conclude(self, run: Callable[[Task], Outcome], task: Task, weight: float) -> _core.Model:
        return conclude(*run(task), IF_UNBOUNDED)

    def _solve(self, X: Data, response: Response) -> _core.Model:
        settings, (frame, options) = self._settings(), self._training_frame(X)
        earlier, options = self._earlier(frame.columns), options | _rule_columns(response)
        model, ending = interruptible(
            lambda stop: _core.fit_shape(stop, frame, response, options, self._quantiles(), settings, earlier)
        )
        return conclude(model, ending, IF_UNBOUNDED)

    def _score_rows(self, X: Data, offsets: Offsets) -> Array:
        return warned(*self._model.native.frame_scores(self._frame(X), offsets))

    def _limit_rows(self, X: Data, offsets: Offsets, level: float) -> Array:
        return warned(*self._model.native.frame_intervals(self._frame(X), offsets, level))

    @classmethod
    def _arguments_of(cls, model: Model) -> Json:
        stored = model["settings"]
        if first := model["columns"].get("numbered", {}).get("first"):
            # A LIBSVM file counts its columns from 1, and the array of a new fit from 0.
            stored = json.loads(
                re.sub(r"\bx(\d+)", lambda name: f"x{int(name[1]) - first}", json.dumps(stored))
            )
        own = {argument: stored.get(argument) for argument in LISTS_OF_COLUMNS} | {
            "slope": stored["slopes"],
            "bounds": stored["bounds"] != [None, None] and tuple(stored["bounds"]),
            "order": dict(stored["orders"]),
            "interact": stored["interactions"],
            "interactions": pairs["most"] if isinstance(pairs := stored.get("pairs"), dict) else pairs,
            "knots": dict(stored["knots"]),
            **{argument: dict(stored.get(argument, [])) for argument in ("breaks", "special", "base")},
            "cyclic": {name: tuple(ends) for name, ends in stored.get("cyclic", [])},
            "smoothness": dict(stored["smoothness"]),
        }
        rules = {
            argument: stored.get(argument) for argument in ("require", "near", "max_change", "max_disparity")
        }
        rules["balance"] = stored.get("balance", False)
        return (
            super()._arguments_of(model)
            | rules
            | {argument: value or None for argument, value in own.items()}
        )


def _terms(model: Model) -> dict[str, Bunch]:
    """Of a model of one score."""
    names, terms = _tables.names(model["columns"]), {}
    for at, term in enumerate(model["terms"]):
        lower, upper = model.band(at) or (None, None)
        terms[":".join(names[axis["column"]] for axis in term["axes"])] = Bunch(
            nodes=[model.nodes(axis) for axis in term["axes"]],
            effects=model.tensor(f"effects.{at}"),
            lower=lower,
            upper=upper,
            p_value=term.get("p_value"),
            smoothness=term["smoothness"],
            tension=term.get("tension", 0.0),
            freedom=term["freedom"],
        )
    return terms


def _rule_columns(response: Response) -> Json:
    """The options that name them."""
    given = {"row_lower": response.row_lower, "row_upper": response.row_upper, "parity": response.parity}
    return {option: named[0] for option, named in given.items() if named is not None}


def _tariff(near: Any) -> Json | None:
    """A loaded model has the tariff itself, as its file keeps it."""
    if near is None or isinstance(near, dict):
        return near
    if isinstance(near, str | os.PathLike):
        return _core.Model.load(near).tariff()
    if not isinstance(near, Shape):
        raise TypeError(f"near must be a fitted shape estimator or the path of its file, not {near!r}")
    return near._model.native.tariff()


def _pairs(wanted: Any) -> Json | str | None:
    if wanted is None or (isinstance(wanted, str) and wanted == "auto"):
        return wanted
    if isinstance(wanted, bool) or not isinstance(wanted, Integral) or int(wanted) < 0:
        raise ValueError(
            f'interactions must be "auto" or a number of pairs, not {wanted!r}; interact names columns'
        )
    return {"most": count(wanted, "interactions")}


def _knots(value: Any, name: str) -> int:
    if np.ndim(value):
        raise TypeError(
            f"{name} takes a number of knots, not {value!r}; for their places, use breaks={{column: [...]}}"
        )
    return count(value, name)


def _values(points: Any, name: str) -> list[float]:
    """Dates count in days, as their columns do."""
    is_one = isinstance(points, Real | datetime.date | np.datetime64)
    return [
        float((np.datetime64(point) - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
        if isinstance(point, datetime.date | np.datetime64)
        else number(point, name)
        for point in ([points] if is_one else several(points, name))
    ]


def _ends(ends: Any, name: str) -> list[float]:
    if len(values := _values(ends, name)) != 2:
        raise TypeError(f"{name} takes the two ends of a cycle, such as (0, 24), not {ends!r}")
    return values


def _levels(levels: Any, name: str) -> list[str]:
    return [_tables.text(level) for level in several(levels, name)]


def _level(level: Any, _: str) -> str:
    return "(missing)" if level is None else _tables.text(level)


def _bounds(bounds: Any) -> list[float | None]:
    if bounds is None:
        return [None, None]
    if np.shape(bounds) != (2,):
        raise TypeError(f"bounds must be a pair, such as (0, 100) or (0, None), not {bounds!r}")
    ends = zip(bounds, [-math.inf, math.inf], strict=True)
    return [optional(number, None if bound == open_end else bound, "bounds") for bound, open_end in ends]


@dataclass(kw_only=True, eq=False, repr=False)
class ShapeRegressor(Regressor, Shape):
    """An additive model that is monotone, convex or bounded at every possible input.

    The score is an intercept, a piecewise-linear curve for each numeric column, an effect for each level
    of the others, and a lattice for each interaction. Missing values have their own level. A column is
    given by its name or position, and ``"a[0:5]"`` confines a shape to a range.

    Parameters
    ----------
    loss, delta, quantile, power, theta
        As for `ConstrainedRegressor`. Several quantiles never cross at any input, and each has the shapes.
    increasing, decreasing, convex, concave : column or list of columns, optional
        Shapes, on the scale of the score.
    slope : str or list of str, optional
        Limits such as ``"a >= 0.5"``. The columns of an array are ``x0``, ``x1``, ...
    bounds : (float or None, float or None), optional
        The least and greatest prediction, at unit exposure.
    order : dict from column to list, optional
        All levels of a category in order, so that it can take a shape. An ordered type brings its own.
    categorical : column or list of columns, optional
        Those whose numbers are codes. Text and categorical types need not be named.
    interact : list of columns, or list of such lists, optional
        Each group gets a lattice.
    interactions : "auto" or int, optional
        Also give one to the pairs that help on held-out training rows, or to at most so many of them.
    linear, binned : column or list of columns, optional
        Those whose effect is a straight line, or a few steps with edges chosen from the rows.
    cyclic : dict from column to (start, end), optional
        A curve whose ends meet, such as ``{"hour": (0, 24)}``.
    special : dict from column to list of numbers, optional
        Codes that have effects of their own, outside the curve and its shapes. By default, those of a shaped or linear
        column that are far off and common; an empty list says that there are none.
    base : dict from column to level or number, optional
        Where the column's effect is 0. None is a missing value. By default, effects average 0.
    knots : int, or dict from column to int, optional
        The most knots or bins. The key None stands for all other columns.
    breaks : dict from column to list of numbers or dates, optional
        The inner knots of a curve or edges of bins, rising, in place of chosen ones.
    smoothness : float, or dict from term to float, optional
        The strength of a penalty. Those not given are chosen from the training rows.
    require : str or list of str, optional
        Limits such as ``"effect(use, work) - effect(use, private) <= 0.1"`` or ``"relativity(age, 20) <= 2"``.
    near : fitted shape estimator or path, optional
    max_change : float, optional
        Each relativity stays within this share of that model's.
    balance : bool, default=False
        Whether the predictions of the training rows sum to their targets.
    max_disparity : float, optional
        The most by which the mean scores of two groups differ. `fit` takes the groups.
    warm_start : bool, default=False
        Start from the last fit's model.
    method, tol, steps, batch, project_every, max_time, radius, random_state, n_jobs
        As for `minimize`. None is needed.

    Attributes
    ----------
    terms_ : dict
    intercept_, aic_ : float
    multipliers_ : ndarray
        One for each linear constraint that the shapes and rules make.
    binding_ : list of (str, float)
    rules_ : list of Bunch
    report_ : Bunch

    Examples
    --------
    >>> import pandas as pd
    >>> from oneproj import ShapeRegressor
    >>> X = pd.DataFrame({"size": [1, 2, 3, 4, 5, 6], "town": list("ababab")})
    >>> model = ShapeRegressor(increasing="size").fit(X, [1, 4, 2, 3, 7, 8])
    >>> prices = model.predict(pd.DataFrame({"size": [-9, 2, 2.5, 3, 99], "town": "a"}))
    >>> bool(all(prices[:-1] <= prices[1:]))
    True
    >>> model.terms_["town"].nodes
    [['a', 'b', None, Ellipsis]]
    """


@dataclass(kw_only=True, eq=False, repr=False)
class ShapeClassifier(Classifier, Shape):
    """An additive classifier that is monotone, convex or bounded at every possible input.

    With more than two classes the logistic loss is the multinomial one. A shape then holds for the log-odds of each
    class against the one before it, so `increasing` makes the later classes more likely. Labels that are not
    numbers need a `class_order` for that.

    Parameters
    ----------
    loss : {"logistic", "hinge"}, default="logistic"
    class_order : list of labels, optional
        From low to high. Of two, the last is the event. By default the labels are sorted. `classes_`, `predict_proba` and
        `decision_function` always keep the sorted order.
    increasing, decreasing, convex, concave, slope, order, categorical, interact, knots, breaks, smoothness
        As for `ShapeRegressor`. Shapes and terms are those of the event's score.
    interactions, linear, cyclic, binned, special, base
        As for `ShapeRegressor`.
    require, near, max_change, balance, max_disparity, warm_start
        As for `ShapeRegressor`.
    bounds : (float or None, float or None), optional
        The least and greatest probability of the event.
    method, tol, steps, batch, project_every, max_time, radius, random_state, n_jobs
        As for `minimize`. None is needed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    terms_, intercept_, multipliers_, binding_, rules_, report_
        As for `ShapeRegressor`.

    Examples
    --------
    >>> from oneproj import ShapeClassifier
    >>> X, y = [[debt] for debt in range(12)], [0, 0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 1]
    >>> model = ShapeClassifier(increasing=0, bounds=(0.1, 0.9)).fit(X, y)
    >>> model.predict([[-5], [50]])
    array([0, 1])
    """
