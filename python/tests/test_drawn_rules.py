"""Terms, shapes and rules, drawn together. Each holds, or the fit is infeasible and a linear program agrees.

The program is written in the effects that `terms_` shows, and shares no code with the fit.
"""

import itertools
import os

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import expit, logit

from oneproj import InfeasibleError, ShapeClassifier, ShapeRegressor

ROWS, CODE, ROUNDING = 300, -9.0, 1e-9
# Here the rules contradict balance, but meet it by rounding at effects of 1e15.
HARD = [742]
LINKS = {"squared": (np.positive,) * 2, "logistic": (logit, expit)} | dict.fromkeys(
    ["poisson", "gamma"], (np.log, np.exp)
)


def draw_rows(rng, loss):
    X = pd.DataFrame(
        {
            "a": rng.integers(0, 24, ROWS) * 1.0,
            "b": rng.integers(0, 240, ROWS) / 10,
            "c": rng.choice([*"pqr"], ROWS),
        }
    )
    X.loc[:1, ["a", "b"]] = [[0, 0], [23, 23.9]]
    score = rng.normal() * np.sin(X.a / 5) / 2 + rng.normal() * X.b / 40 + rng.normal() * (X.c == "q") / 2
    X.loc[10:30, "a"], X.loc[25:40, "b"] = CODE, np.nan
    draws = {
        "squared": lambda: rng.normal(score),
        "logistic": lambda: rng.random(ROWS) < expit(score),
        "poisson": lambda: rng.poisson(np.exp(score)),
        "gamma": lambda: rng.gamma(2, np.exp(score) / 2),
    }
    return X, draws[loss]() * 1.0


def draw_terms(rng):
    terms = {
        "special": {"a": [CODE]},
        "knots": 5,
        "linear": [],
        "binned": [],
        "cyclic": {},
        "breaks": {},
        "base": {},
    }
    for name in "ab":
        form = rng.choice(["curve", "linear", "binned", "edges", "cyclic"])
        terms["linear"] += [name] * int(form == "linear")
        terms["binned"] += [name] * (form in ("binned", "edges"))
        terms["breaks"] |= {name: [5, 12.5, 18]} if form == "edges" else {}
        terms["cyclic"] |= {name: (0, 24)} if form == "cyclic" else {}
        if shape := rng.choice(["", "increasing", "decreasing"]):
            terms.setdefault(str(shape), []).append(f"{name}[6:18]" if form == "cyclic" else name)
    terms["base"] = {name: at for name, at in {"a": 7, "b": 11.25, "c": "q"}.items() if rng.random() < 0.5}
    return terms | {"interact": [None, None, ["a", "c"], ["b", "a"]][rng.integers(4)]}


class Program:
    """Rows over the intercept and the effects of a model's terms."""

    def __init__(self, model, X, weights):
        self.model, self.rows, self.start = model, [], {}
        self.nodes = {
            name: [self.fitted(*pair) for pair in zip(name.split(":"), term.nodes, strict=True)]
            for name, term in model.terms_.items()
        }
        sizes = [np.prod([len(nodes) for nodes in axes]) for axes in self.nodes.values()]
        self.start, self.dim = dict(zip(self.nodes, 1 + np.cumsum([0, *sizes]), strict=False)), 1 + sum(sizes)
        for name, axes in self.nodes.items():
            columns = name.split(":")
            means = [
                np.average(self.basis(column, nodes, X[column]), 0, weights)
                for column, nodes in zip(columns, axes, strict=True)
            ]
            if name in model.base:
                self.keep(self.effect(name, {name: [model.base[name]]}), 0, 0)
            elif len(axes) == 1:
                self.keep(self.place(name, means[0][None]), 0, 0)
            else:
                self.keep(self.place(name, np.kron(np.eye(len(axes[0])), means[1])), 0, 0)
                self.keep(self.place(name, np.kron(means[0], np.eye(len(axes[1])))), 0, 0)

    @staticmethod
    def fitted(column, nodes):
        return nodes[: {"a": -1, "b": None, "c": -2}[column]]

    def basis(self, column, nodes, values):
        values = np.asarray(values)
        if column == "c":
            return 1.0 * (values[:, None] == np.array(nodes))
        is_apart, own = np.isnan(values) | (values == CODE), nodes[:-1]
        if column in self.model.binned:
            weights = np.eye(len(own))[np.digitize(values, [start for start, _ in own[1:]])]
        else:
            period = 24 if column in self.model.cyclic else None
            weights = np.transpose([np.interp(values, own, unit, period=period) for unit in np.eye(len(own))])
        return np.c_[np.where(is_apart[:, None], 0, weights), is_apart]

    def place(self, name, block):
        return np.pad(block, [(0, 0), (self.start[name], self.dim - self.start[name] - block.shape[1])])

    def effect(self, name, X):
        bases = [
            self.basis(column, nodes, X[column])
            for column, nodes in zip(name.split(":"), self.nodes[name], strict=True)
        ]
        block = bases[0] if len(bases) == 1 else np.einsum("ri,rj->rij", *bases).reshape(len(bases[0]), -1)
        return self.place(name, block)

    def scores(self, X):
        return np.eye(self.dim)[0] + sum(self.effect(name, X) for name in self.nodes)

    def point(self, model):
        each = [
            model.terms_[name].effects[tuple(slice(len(nodes)) for nodes in axes)].ravel()
            for name, axes in self.nodes.items()
        ]
        return np.concatenate([[model.intercept_], *each])

    def values(self, column, *others):
        """Where the column's curve, or that of another program, has a corner or a step. The last is off the curve."""
        if column == "c":
            return [*"pqr"]
        nodes = [node for program in (self, *others) for node in program.nodes[column][0][:-1]]
        ends = [[node] if np.isscalar(node) else [node[0], node[1] and node[1] - 1e-13] for node in nodes]
        return [
            *sorted({0.0, *(end for pair in ends for end in pair if end is not None)}),
            CODE if column == "a" else np.nan,
        ]

    def grid(self, columns, *others):
        return pd.DataFrame(
            itertools.product(*(self.values(column, *others) for column in columns)), columns=[*columns]
        )

    def keep(self, rows, lower, upper):
        self.rows.append((rows, np.broadcast_to(lower, len(rows)), np.broadcast_to(upper, len(rows))))

    def keep_shapes(self):
        for sign, subjects in [(1, self.model.increasing), (-1, self.model.decreasing)]:
            for subject in subjects or []:
                name = subject[0]
                along = [at for at in self.values(name)[:-1] if subject == name or 6 <= at <= 18]
                others = self.grid([column for column in "abc" if column != name])
                for low, high in itertools.pairwise(along):
                    rise = self.scores(others.assign(**{name: high})) - self.scores(
                        others.assign(**{name: low})
                    )
                    self.keep(sign * np.unique(rise, axis=0), 0, np.inf)

    def violation(self, point):
        return max(
            np.maximum(lower - rows @ point, rows @ point - upper).max() for rows, lower, upper in self.rows
        )

    def minimise(self, cost):
        rows, lower, upper = (np.concatenate(part) for part in zip(*self.rows, strict=True))
        rows, limits = np.r_[rows, -rows], np.r_[upper, -lower]
        return linprog(cost, rows[limits < np.inf], limits[limits < np.inf], bounds=(-30, 30))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", sorted({*range(60 * int(os.environ.get("ONEPROJ_EFFORT", "1"))), *HARD}))
def test_each_rule_holds_or_none_can(seed):
    rng = np.random.default_rng(seed)
    loss = list(LINKS)[seed % 4]
    (link, mean), kind = LINKS[loss], ShapeClassifier if loss == "logistic" else ShapeRegressor
    (X, y), weights, arguments = (
        draw_rows(rng, loss),
        rng.uniform(0.5, 2, ROWS),
        draw_terms(rng) | {"loss": loss},
    )
    offset, columns, is_drawn = rng.normal(0, 0.1, ROWS), {}, lambda: rng.random() < 0.4
    earlier = kind(**arguments).fit(*draw_rows(rng, loss))
    if loss != "squared" and is_drawn():
        arguments |= {"near": earlier, "max_change": rng.choice([0.02, 0.1, 0.5])}
    if is_drawn():
        arguments["bounds"] = mean(link(y.mean()) + np.sort(rng.normal([-0.5, 0.5], 0.4)))
    layout = kind(**arguments | ({"max_change": 0.999, "bounds": None} if "near" in arguments else {})).fit(
        X, y, weights, offset=offset
    )
    program = Program(layout, X, weights)
    program.keep_shapes()
    scores = program.scores(X)

    if "bounds" in arguments:
        program.keep(program.scores(program.grid("abc")), *link(arguments["bounds"]))
    if "near" in arguments:
        old = Program(earlier, X, weights)
        for name in program.nodes:
            grid = program.grid(name.split(":"), old)
            effects, change = old.effect(name, grid) @ old.point(earlier), arguments["max_change"]
            program.keep(program.effect(name, grid), effects + np.log1p(-change), effects + np.log1p(change))
    for _ in range(rng.integers(3)):
        places = [("a", rng.integers(24)), ("a", CODE), ("b", 3.5), ("c", "p"), ("c", "r")]
        (one, other), limit = (places[at] for at in rng.choice(5, 2, replace=False)), rng.normal(0.2, 0.4)
        text = "effect({}, {}) - effect({}, {}) <= {}".format(*one, *other, limit)
        if loss != "squared" and rng.random() < 0.5:
            text = "relativity({}, {}) <= {} * relativity({}, {})".format(*one, np.exp(limit), *other)
        arguments.setdefault("require", []).append(text)
        first, second = (program.effect(name, {name: [at]}) for name, at in (one, other))
        program.keep(first - second, -np.inf, limit)
    if is_drawn():
        middle = getattr(earlier, "decision_function", lambda X: link(earlier.predict(X)))(X) + offset
        middle += link(y.mean()) - middle.mean() + rng.normal(0, 0.15)
        lower, upper = middle - rng.uniform(0.02, 0.4), middle + rng.uniform(0.02, 0.4)
        upper[::7] = np.inf
        columns |= {"row_lower": mean(lower), "row_upper": np.where(upper < np.inf, mean(upper), np.nan)}
        program.keep(scores, lower - offset, upper - offset)
    if is_drawn():
        columns["parity"] = np.where(rng.random(ROWS) < 0.8, X.c, "s")
        arguments["max_disparity"] = most = rng.choice([0, 0.05, 0.3])
        shares = [weights * (columns["parity"] == group) for group in "pqrs"]
        pairs = np.array(
            [one / one.sum() - other / other.sum() for one, other in itertools.combinations(shares, 2)]
        )
        program.keep(pairs @ scores, -most - pairs @ offset, most - pairs @ offset)
    arguments["balance"] = bool(rng.random() < 0.6)

    def surplus(point):
        return weights @ (mean(scores @ point + offset) - y) / (weights @ np.abs(y))

    try:
        model = kind(**arguments).fit(X, y, weights, offset=offset, **columns)
    except InfeasibleError as error:
        assert error.conflict
        found = program.minimise(np.zeros(program.dim))
        if found.status != 2:
            # Frank and Wolfe's steps towards balance, which one linear program settles under the identity link.
            assert "predictions balance the targets" in error.conflict
            point, side = found.x, np.sign(surplus(found.x))
            for _ in range(6):
                slopes = mean(scores @ point + offset + 1e-6) - mean(scores @ point + offset)
                vertex = program.minimise(side * 1e6 * (weights * slopes) @ scores).x
                point = min(np.linspace(point, vertex, 21), key=lambda point: side * surplus(point))
                assert side * surplus(point) > 0
        return
    assert model.report_.status == "converged"
    assert program.violation(program.point(model)) <= ROUNDING
    assert not arguments["balance"] or abs(surplus(program.point(model))) <= ROUNDING
    predictions = (
        model.predict_proba(X, offset=offset)[:, 1] if loss == "logistic" else model.predict(X, offset=offset)
    )
    np.testing.assert_allclose(predictions, mean(scores @ program.point(model) + offset), atol=1e-11)
