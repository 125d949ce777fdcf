import numpy as np
import pandas as pd
import polars as pl
import pytest

from oneproj import InfeasibleError, ShapeRegressor


@pytest.fixture
def data(policies):
    X = policies[["age", "power", "region"]].copy()
    X.loc[::9, "age"] = X.loc[::11, "region"] = np.nan
    return X, policies.claims


def as_polars(X):
    return pl.DataFrame({name: [None if pd.isna(cell) else cell for cell in X[name]] for name in X})


FORMS = {
    "categorical": lambda X: X.astype({"region": "category"}),
    "nullable": pd.DataFrame.convert_dtypes,
    "objects": lambda X: X.astype(object),
    "numbered": lambda X: X.set_axis(range(3), axis=1),
    "array": lambda X: X.to_numpy(),
    "lists": lambda X: X.to_numpy().tolist(),
    "polars": as_polars,
    "polars categorical": lambda X: as_polars(X).cast({"region": pl.Categorical}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_form_of_a_table_does_not_matter(data, form):
    X, y = data
    expected = ShapeRegressor(increasing="age").fit(X, y).predict(X)
    assert np.array_equal(ShapeRegressor(increasing=0).fit(form(X), y).predict(form(X)), expected)


def test_shapes_hold_against_the_data_and_beyond_it(data):
    model = ShapeRegressor(loss="poisson", increasing="age", concave="power", interact=["age", "region"]).fit(
        *data
    )
    grid = np.linspace(-10, 110, 241)
    along_age = model.predict(pd.DataFrame({"age": grid, "power": 2, "region": "west"}))
    along_power = np.log(model.predict(pd.DataFrame({"age": 30, "power": grid / 10, "region": "west"})))
    assert np.diff(along_age).min() >= -1e-9
    assert np.diff(along_power, 2).max() <= 1e-9 < np.ptp(along_power)
    assert "age increasing" in model.binding_[0][0] and model.multipliers_.any()


def test_the_terms_add_up_to_the_score(data):
    X, y = data[0].dropna(), data[1][data[0].notna().all(axis=1)]
    model = ShapeRegressor(knots=6, smoothness={"power": 0.5}).fit(X, y)
    age, power, region = model.terms_.values()
    total = model.intercept_ + region.effects[[region.nodes[0].index(level) for level in X.region]]
    total += sum(np.interp(x, t.nodes[0][:-1], t.effects[:-1]) for x, t in [(X.age, age), (X.power, power)])
    assert total == pytest.approx(model.predict(X))
    assert (len(age.effects), power.smoothness) == (7, 0.5)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_ordered_type_brings_its_order(data, library):
    (X, y), order = data, ["south", "west", "north"]
    typed = X.astype({"region": pd.CategoricalDtype(order, ordered=True)})
    typed = typed if library == "pandas" else as_polars(X).cast({"region": pl.Enum(order)})
    expected = ShapeRegressor(increasing="region", order={"region": order}).fit(X, y).predict(X)
    assert np.array_equal(ShapeRegressor(increasing="region").fit(typed, y).predict(typed), expected)


def test_flags_and_codes_can_be_categories(data):
    X = pd.DataFrame({"flag": data[0].power > 3, "code": data[0].power.round()})
    model = ShapeRegressor(categorical=["flag", "code"]).fit(X, data[1])
    assert [term.nodes[0][:2] for term in model.terms_.values()] == [["False", "True"], ["1", "2"]]
    assert np.array_equal(model.predict(X.astype({"flag": str, "code": int})), model.predict(X))


def test_an_unseen_category_is_counted(data):
    model = ShapeRegressor().fit(*data)
    with pytest.warns(UserWarning, match='"east", in 600 rows'):
        assert np.isfinite(model.predict(data[0].assign(region="east"))).all()


def test_a_stray_word_does_not_turn_numbers_into_categories(data):
    X = data[0].astype({"power": str})
    X.loc[5, "power"] = "n/a"
    with pytest.raises(ValueError, match='"power".* is text that holds numbers.*"n/a"'):
        ShapeRegressor().fit(X, data[1])


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"increasing": "pwoer"}, ValueError, 'did you mean "power"'),
        ({"increasing": 3}, ValueError, "X has 3 features"),
        ({"increasing": [True, False, False]}, TypeError, "names or positions"),
        ({"increasing": "region"}, ValueError, "order"),
        ({"order": ["north"]}, TypeError, "order must be a dict"),
        ({"bounds": 1}, TypeError, "bounds must be a pair"),
        ({"knots": 1}, ValueError, "at least 2 knots"),
        ({"decreasing": "age", "slope": "age >= 1"}, InfeasibleError, "age decreasing"),
    ],
)
def test_a_bad_argument_names_its_cause(data, arguments, error, cause):
    with pytest.raises(error, match=cause):
        ShapeRegressor(**arguments).fit(*data)
