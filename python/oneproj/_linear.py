"""Linear models whose weights obey linear constraints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import narwhals.stable.v2 as nw

from . import _core, _plot, _tables
from ._arguments import choice, column, flag, number, optional, several
from ._arrays import Array, Data, Json, floats
from ._chunks import Outcome, Task, weight_of
from ._constraints import Constraints, Lost, bound, constraints
from ._ending import conclude, interruptible, warn, warned
from ._model import Model
from ._response import Offsets, Response
from ._supervised import Classifier, Regressor, Supervised

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Posed(NamedTuple):
    """A problem whose rows are in memory."""

    inputs: _tables.Features | _tables.Frame
    categorical: Sequence[str]
    response: Response
    constraints: Constraints
    options: Json
    quantiles: Sequence[float] = ()


@dataclass(kw_only=True, eq=False, repr=False)
class Linear(Supervised):
    _KIND = "linear"

    l1: float | Literal["auto"] = 0.0
    l2: float | None = None
    fit_intercept: bool = True
    categorical: str | int | Sequence[str | int] | None = None
    constraints: Data = None
    lower: Data = None
    upper: Data = None
    require: str | Sequence[str] | None = None
    min_weight: Data = None
    max_weight: Data = None

    @property
    def l1_(self) -> float:
        """The L1 penalty of the fit, as given or as cross-validation chose it."""
        return float(self._model["settings"]["l1"])

    @property
    def coef_(self) -> Array:
        """One weight for each numeric feature, and for each level of a category. Several scores each have a row."""
        return self._model.tensor("weights")

    @property
    def coef_names_(self) -> list[str]:
        """What `require` calls each of `coef_`: ``"age"``, or ``"region[north]"``."""
        return next(iter(self._model.parts.values()), self._model).native.weight_names()

    @property
    def standard_errors_(self) -> Array:
        """One for each of `coef_`. Infinite for a weight that the training rows do not determine.

        They heed equalities, but not inequalities: one that binds in these rows need not bind in the truth.
        """
        return self._model.native.standard_errors()[: len(self.coef_)]

    @property
    def intercept_standard_error_(self) -> float:
        """That of `intercept_`, or zero without one."""
        return float(self._model.native.standard_errors()[len(self.coef_) :].sum())

    def path(
        self,
        X: Data,
        y: Data,
        l1: Data = None,
        *,
        sample_weight: Data = None,
        offset: Data = None,
        exposure: Data = None,
    ) -> tuple[Array, Array, Array]:
        """The optimum under each of several L1 penalties. The estimator's own `l1` is ignored, and it is not fitted.

        Parameters
        ----------
        X, y, sample_weight, offset, exposure
            As for `fit`.
        l1 : array of shape (n_penalties,), optional
            By default 100, from the least that leaves all weights at zero down to a hundredth of it.

        Returns
        -------
        l1s : ndarray of shape (n_penalties,)
        coefs : ndarray of shape (n_penalties, n_weights)
        intercepts : ndarray of shape (n_penalties,)
        """
        X, response, _ = self._split(X, y, sample_weight, offset, exposure)
        settings, (inputs, task) = self._settings(), self._inputs(X)
        posed = Posed(
            inputs,
            task.categorical,
            response,
            task.constraints,
            task.options | {"chooses_l1": True},
            task.quantiles,
        )
        given = None if l1 is None else floats(l1, "l1").ravel().tolist()
        found = interruptible(lambda stop: _core.linear_path(stop, posed, settings, given))
        l1s, coefs, intercepts = conclude(*found, "Give only penalties above zero, and check y.")
        return l1s, coefs.reshape(len(l1s), len(coefs) // max(len(l1s), 1)), intercepts

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the weights, with matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if self._model.is_joint:
            return _plot.by_score(self.coef_names_, dict(zip(self.score_names_, self.coef_, strict=True)), ax)
        return _plot.by_feature(self.coef_names_, self.coef_, "weight", ax)

    def _options(self) -> Json:
        l2, intercept = optional(number, self.l2, "l2"), flag(self.fit_intercept, "fit_intercept")
        is_auto = isinstance(self.l1, str) and bool(choice(self.l1, "l1, if it is no number,", ["auto"]))
        l1 = {"l1": 0.0 if is_auto else optional(number, self.l1, "l1") or 0.0, "chooses_l1": is_auto}
        return {
            "loss": self._loss(),
            "l2": l2 or 0.0,
            "standardise": l2 is None,
            "intercept": intercept,
            **l1,
        }

    def _constraints(self) -> Constraints:
        bounds = bound(self.min_weight, "min_weight"), bound(self.max_weight, "max_weight")
        return constraints(self.constraints, self.lower, self.upper, self.require)._replace(bounds=bounds)

    def _pose(self, X: Data) -> tuple[_tables.Features | _tables.Frame, Task]:
        return self._inputs(X, self._progress.about.task.categorical if "_progress" in vars(self) else ())

    def _inputs(self, X: Data, earlier: Sequence[str] = ()) -> tuple[_tables.Features | _tables.Frame, Task]:
        """The columns of `earlier` categories are such again, whatever these rows hold."""
        task = Task(self._KIND, self._options(), self._constraints(), quantiles=self._quantiles())
        keys, typed = [*several(self.categorical, "categorical"), *earlier], _text_columns(X)
        if not (keys or typed):
            return _tables.features(X), task
        declared: list[str] = []

        def declare(columns: Json) -> list[str | None]:
            names = _tables.names(columns)
            declared.extend(column(key, names, "categorical") for key in keys)
            folded = {name.lower() for name in declared}
            return ["text" if name.lower() in folded else None for name in names]

        frame = _tables.frame(X, declare)
        declared.extend(_tables.names(frame.columns)[at] for at in typed)
        return frame, task._replace(categorical=tuple(dict.fromkeys(declared)))

    def _solve(self, X: Data, response: Response) -> _core.Model:
        settings, (inputs, task) = self._settings(), self._inputs(X)
        earlier = self._earlier(inputs.columns)

        def run(task: Task) -> Outcome:
            posed = Posed(inputs, task.categorical, response, task.constraints, task.options, task.quantiles)
            return interruptible(lambda stop: _core.fit_linear(stop, posed, settings, earlier))

        return self._conclude(run, task, weight_of(response))

    def _conclude(self, run: Callable[[Task], Outcome], task: Task, weight: float) -> _core.Model:
        (model, ending), l2 = run(task), task.options["l2"]
        if task.options["standardise"] and ending["report"]["status"] == "unbounded":
            l2 = 1 / weight
            model, ending = run(task._replace(options=task.options | {"l2": l2}))
            if model is not None:
                warn(
                    f"with no penalty the loss falls for ever, so l2={l2:.3g} was used on standardised "
                    "columns; set l2 to choose a penalty on the columns as they are"
                )
        advice = "l2 does not hold the intercept back: check y." if l2 else "Add a penalty, such as l2=1e-4."
        return conclude(model, ending, advice)

    def _score_rows(self, X: Data, offsets: Offsets) -> Array:
        if not _categories(self._model):
            return self._model.native.linear_scores(self._rows(X), offsets)
        return warned(*self._model.native.frame_scores(self._frame(X), offsets))

    def _limit_rows(self, X: Data, offsets: Offsets, level: float) -> Array:
        if not _categories(self._model):
            return self._model.native.linear_intervals(self._rows(X), offsets, level)
        return warned(*self._model.native.frame_intervals(self._frame(X), offsets, level))

    @classmethod
    def _arguments_of(cls, model: Model) -> Json:
        lost = Lost.NOT_IN_THE_FILE if model["constraints"]["rows"] else None
        own = {
            "l1": "auto" if model["settings"]["chooses_l1"] else model["settings"]["l1"],
            "l2": None if model["settings"]["standardise"] else model["settings"]["l2"],
            "fit_intercept": model["settings"]["intercept"],
            "categorical": [_tables.names(model["columns"])[at] for at in _categories(model)] or None,
            "constraints": lost,
        }
        return super()._arguments_of(model) | own


def _categories(model: Model) -> list[int]:
    return [category["column"] for category in model["categories"]]


def _text_columns(X: Data) -> list[int]:
    """The positions of a data frame's columns of text or of a categorical type."""
    table = _tables.as_table(X)
    dtypes = [] if table is None else table.schema.dtypes()
    return [at for at, dtype in enumerate(dtypes) if dtype in (nw.String, nw.Categorical, nw.Enum)]


@dataclass(kw_only=True, eq=False, repr=False)
class ConstrainedRegressor(Regressor, Linear):
    """A generalised linear model whose weights obey ``lower <= constraints @ coef_ <= upper``.

    It minimises the weighted mean loss plus ``l1 * sum(abs(coef_)) + l2 / 2 * sum(coef_**2)``. The intercept is
    neither penalised nor constrained.

    Parameters
    ----------
    loss : str, default="squared"
        Or "huber" or "quantile"; "binomial", for a share whose weight is its trials; or "poisson",
        "negative-binomial", "gamma" or "tweedie", which predict ``exp(score)``.
    delta, quantile, power : float, default=1.0, 0.5, 1.5
        Of the Huber, quantile and Tweedie losses. A list of quantiles is fitted at once, and `predict` gives a
        column each. They never cross within the ranges of the training columns, and each obeys the constraints.
    theta : float, optional
        Of the negative binomial loss. By default `fit` estimates it, as `theta_`; `partial_fit` needs it.
    l1 : float or "auto", default=0.0
        It makes some weights exactly zero, and is on the columns as they are. "auto" chooses it by five-fold
        cross-validation, as `l1_`. A model with this penalty has no standard errors.
    l2 : float, optional
        By default there is no penalty. If the loss then has no minimum, as on separable classes, the fit
        warns and takes one over the total weight of the rows, on standardised columns, so that their
        units do not matter. With ``l2=0`` it raises `UnboundedError`.
    fit_intercept : bool, default=True
    categorical : column or list of columns, optional
        Those whose numbers are codes, by name or position. Like text and categorical types, each gets one
        weight a level, such as ``region[north]``. Beside an intercept, those of a column sum to zero,
        unless they have an L1 penalty or a bound.
    constraints : array, sparse matrix or data frame of shape (n_constraints, n_weights), optional
        A frame's columns are matched to `coef_names_`, and those that it lacks are zero.
    lower, upper : float or array of shape (n_constraints,), optional
        The one left out is infinite.
    require : str or list of str, optional
        Constraints in words, such as ``"a + 2*b <= 1"``. The columns of an array are ``x0``, ``x1``, ...
    min_weight, max_weight : float, array of shape (n_weights,) or dict, optional
        Bounds on all weights, on each, or on those that a dict names.
    warm_start : bool, default=False
        Start from the last fit's model.
    method, tol, steps, batch, project_every, max_time, radius, random_state, n_jobs
        As for `minimize`. None is needed.

    Attributes
    ----------
    coef_ : ndarray of shape (n_weights,)
    coef_names_ : list of str
    standard_errors_ : ndarray of shape (n_weights,)
    intercept_, intercept_standard_error_, aic_, l1_ : float
    multipliers_ : ndarray
        One for each row of `constraints`, then for each requirement, and then for each weight with a bound.
    binding_ : list of (str, float)
    report_ : Bunch

    Examples
    --------
    Least squares would give the weights (3, 1).

    >>> from oneproj import ConstrainedRegressor
    >>> model = ConstrainedRegressor(require="x0 <= x1", fit_intercept=False).fit([[1, 0], [0, 1]], [3, 1])
    >>> model.coef_.round(3), model.multipliers_.round(3), model.report_.status
    (array([2., 2.]), array([0.5]), 'converged')
    """


@dataclass(kw_only=True, eq=False, repr=False)
class ConstrainedClassifier(Classifier, Linear):
    """A linear classifier whose weights obey ``lower <= constraints @ coef_ <= upper``.

    With more than two classes the logistic loss is the multinomial one. Each of `classes_` then has a row of
    `coef_`, which obeys the constraints.

    Parameters
    ----------
    loss : {"logistic", "hinge"}, default="logistic"
    class_order : list of labels, optional
        From low to high. Of two, the last is the event, whose score `coef_`, the constraints and an offset speak of. By default the
        labels are sorted. `classes_`, `predict_proba` and `decision_function` always keep the sorted order.
    l1, l2, fit_intercept, categorical, constraints, lower, upper, require, min_weight, max_weight, warm_start
        As for `ConstrainedRegressor`.
    method, tol, steps, batch, project_every, max_time, radius, random_state, n_jobs
        As for `minimize`. None is needed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_, coef_names_, intercept_, l1_, multipliers_, binding_, report_
        As for `ConstrainedRegressor`.

    Examples
    --------
    >>> from oneproj import ConstrainedClassifier
    >>> X, y = [[0, 1], [1, 1], [2, 0], [3, 0]], ["no", "no", "yes", "yes"]
    >>> model = ConstrainedClassifier(l2=0.01, constraints=[[1, 0], [0, 1]], lower=0).fit(X, y)
    >>> model.predict([[0, 0], [3, 1]]).tolist()
    ['no', 'yes']
    >>> [text for text, multiplier in model.binding_]
    ['row 2: x1 >= 0']
    """
