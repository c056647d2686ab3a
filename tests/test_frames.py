"""Data frames of any library keep their names, from the model's arguments to its display."""

import pickle
import subprocess
import sys
from datetime import date
from decimal import Decimal

import catalogue
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lsvariants as ls

A, y = catalogue.data(m=12, n=4)
NAMES, ROWS = list("abcd"), list(range(12, 0, -1))
FRAME = pd.DataFrame(A, ROWS, NAMES)
RIDGE = np.linalg.solve(A.T @ A + np.eye(4), A.T @ y)
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table, "batch": pa.record_batch}
every_library = pytest.mark.parametrize("make", LIBRARIES.values(), ids=list(LIBRARIES))


def columns(matrix, order="abcd"):
    return {name: matrix[:, NAMES.index(name)] for name in order}


def script_x(model, **names):
    exec(model.code(), names)
    return names["x"].value


@every_library
def test_names_reach_the_solution_the_script_and_predictions(make):
    model = ls.ridge(make(columns(A)), y, 1)
    fit = model.solve()
    assert fit.columns == tuple(NAMES)
    assert_allclose(script_x(model, A=make(columns(A)), y=y), RIDGE, atol=1e-6)
    new = make({"note": ["text"] * 12, "list": [[1]] * 12} | columns(A, "dbca"))
    assert_allclose(fit.predict(new), A @ RIDGE)
    assert_allclose(model.sweep(gamma=[1]).predict(new), [A @ RIDGE])
    with pytest.raises(ValueError, match="lacks columns that the model has: 'a', 'd'"):
        fit.predict(make(columns(A, "cb")))


@every_library
def test_the_matrices_of_terms_are_matched_by_name(make):
    P, order = A.T @ A, [3, 1, 2, 0]
    named = make(columns(P[order], "dbca"))
    named = named.set_axis(list("dbca")) if make is pd.DataFrame else named
    for given, plain in [
        (ls.Equality(make(columns(A[:2], "dbca")), [1, 2]), ls.Equality(A[:2], [1, 2])),
        (ls.L1(1, matrix=make(columns(A[:2], "dbca")), weights=[1, 5]), ls.L1(1, matrix=A[:2], weights=[1, 5])),
        (ls.Quadratic(1, named), ls.Quadratic(1, P)),
        (ls.Samples([make(columns(A, "dbca")), make(columns(A**2, "cabd"))]), ls.Samples([A, A**2])),
        (ls.TotalVariation(9, edges=make({"from": ["a"], "to": ["d"]})), ls.TotalVariation(9, edges=[(0, 3)])),
    ]:
        model, expected = catalogue.model_with(make(columns(A)), y, given), catalogue.model_with(A, y, plain).solve().x
        assert_allclose(pickle.loads(pickle.dumps(model)).solve().x, expected, atol=1e-9)
        assert_allclose(script_x(model, A=make(columns(A)), y=y, weights=[1, 5], d=[1, 2]), expected, atol=1e-4)


@pytest.mark.parametrize("series", [pl.Series, lambda v: pa.chunked_array([v]), pa.array, lambda v: pl.DataFrame([v])])
def test_rows_without_labels_are_matched_by_position(series):
    model = ls.ridge(FRAME, series(y), 1, sample_weight=series(np.ones(12)), penalty_weights=series(np.ones(4)))
    assert_allclose(model.solve().x, RIDGE)
    ones = {"sample_weight": series(np.ones(12)), "penalty_weights": series(np.ones(4))}
    assert_allclose(script_x(model, A=FRAME, y=series(y), **ones), RIDGE, atol=1e-6)
    assert_allclose(ls.ridge(pl.DataFrame(columns(A)), pd.Series(y, ROWS), 1).solve().x, RIDGE)
    assert_allclose(ls.ridge(None, series(y), 1).solve().x, y / 2)


@every_library
def test_a_column_that_holds_no_numbers_is_named(make):
    for entries, message in [
        (list("pq"), "column 'site' of A .* text.*indicator columns"),
        ([date(2020, 1, 1), date(2020, 1, 2)], "column 'site' of A .* dates.*days since"),
        ([1.0, None], "NaN .* row 1, column 'site'"),
        ([True, None], "NaN .* row 1, column 'site'"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            ls.least_squares(make({"dose": [1, 2], "site": entries}), [1, 2])
    mixed = make({"flag": [True, False], "price": [Decimal("0.5"), Decimal("2.0")]})
    assert_allclose(ls.least_squares(mixed, [2, 4]).solve().x, [1, 2])


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"site": pd.Categorical([1, 2])}),
        pd.DataFrame({"site": pd.cut([1, 2], 2)}),
        pl.DataFrame({"site": ["1", "2"]}, {"site": pl.Categorical}),
        pl.DataFrame({"site": ["1", "2"]}, {"site": pl.Enum(["1", "2"])}),
        pa.table({"site": pa.array([1, 2]).dictionary_encode()}),
        pa.table({"site": pa.array([1, 2]).dictionary_encode()}).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_categories_are_not_taken_for_numbers(frame):
    with pytest.raises(TypeError, match="column 'site' of A is categorical.*indicator columns"):
        ls.least_squares(frame, [1, 2])


def test_xarray_is_refused_where_its_coordinates_would_be_lost():
    assert_allclose(ls.ridge(xr.DataArray(A), xr.DataArray(y), 1).solve().x, RIDGE)
    fit, target = ls.ridge(FRAME, y, 1).solve(), xr.DataArray(pd.Series(y, ROWS))
    for call in lambda: ls.ridge(FRAME, target), lambda: fit.predict(xr.DataArray(FRAME)), lambda: ls.Box(target):
        with pytest.raises(TypeError, match="xarray .* coordinates.*to_pandas"):
            call()


def test_no_library_of_frames_is_imported_for_arrays():
    script = "import sys, lsvariants as ls; ls.lasso([[1]], [1], 1).solve().predict([[1]]); print(*sys.modules)"
    assert not {"pandas", "polars", "narwhals"} & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )


@pytest.mark.parametrize("name", ["columns", "sparse", "iloc", "index", "dtype", "_mask", "xindexes"])
def test_a_column_may_be_named_like_an_attribute(name):
    frame = FRAME.rename(columns={"b": name})
    model = ls.ridge(frame, y, 1, penalty_weights=pd.Series(1.0, frame.columns), constraints=ls.Box(upper={name: 99}))
    assert_allclose(model.solve().predict(frame), A @ RIDGE)
    assert_allclose(model.solve().predict(frame.iloc[0]), A[:1] @ RIDGE)


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, pl.DataFrame, lambda g: pd.DataFrame(g, NAMES)])
@pytest.mark.parametrize("labels", [[0, 0, 1, 1], list("ppqq")])
def test_group_labels_in_one_column(labels, convert):
    expected = ls.group_lasso(A, y, 5, [[0, 1], [2, 3]]).solve().x
    assert_allclose(ls.group_lasso(FRAME, y, 5, convert(np.array(labels)[:, None])).solve().x, expected)


@pytest.mark.parametrize("convert", [pl.Series, pa.array, lambda g: pl.Series(g, dtype=pl.Categorical)])
def test_group_labels_in_a_series_without_labels(convert):
    expected = ls.group_lasso(A, y, 5, [[0, 1], [2, 3]]).solve().x
    assert_allclose(ls.group_lasso(FRAME, y, 5, convert(list("ppqq"))).solve().x, expected)


def test_integers_wider_than_numpys():
    assert_allclose(ls.least_squares(pl.DataFrame({"a": [1, 2]}, {"a": pl.Int128}), [3, 6]).solve().x, [3])


def test_groups_of_one_column_each_are_still_groups():
    fit = ls.group_lasso(None, [5, 5, 5], 1, [[1], [2], [0]], penalty_weights=[1, 2, 3]).solve()
    assert_allclose(fit.x, [2, 4, 3])


@pytest.mark.parametrize("convert", [dict, pd.Series])
def test_bounds_may_name_some_columns(convert):
    target = pd.Series([9.0, -9, 9, -9], NAMES)
    model = ls.box(None, target, lower=convert({"d": -1}), upper=convert({"c": 2, "a": 3}))
    assert_array_equal(model.solve().x, [3, -9, 2, -1])
    assert_allclose(script_x(model, y=target), [3, -9, 2, -1], atol=1e-6)
    assert_array_equal(ls.box(None, [9, 9, 9], lower={}, upper=convert({1: 5})).solve().x, [9, 5, 9])
    with pytest.raises(ValueError, match="labels of upper.*'e'"):
        ls.box(None, target, upper=convert({"e": 1}))
    with pytest.raises(ValueError, match="upper has 2 entries"):
        ls.box(None, [9, 9, 9], upper=pd.Series([1, 2]))


def named_model(frame, target):
    penalties = [ls.L1(1.0, weights=dict(zip(NAMES, [1, 2, 3, 4], strict=True))), ls.Ridge(1.0, name="ridge")]
    constraints = [ls.Box(upper={"a": 0.3}), ls.Budget(ls.GroupLasso(groups=[["a", "b"], ["d"]]), 0.5)]
    radius = ls.Columnwise(pd.Series([0.1, 0.2, 0.3, 0.4], NAMES))
    return ls.Model(
        frame, target, loss=ls.SquaredLoss(), penalties=penalties, constraints=constraints, uncertainty=radius
    )


def test_replace_matches_what_stays_by_label():
    target = pd.Series(y, ROWS)
    model, shuffled = named_model(FRAME, target), FRAME.iloc[::-1, [2, 0, 3, 1]]
    expected = model.solve().to_pandas()
    for start in model, pickle.loads(pickle.dumps(model.replace())), model.replace(A=A).replace(y=y).replace(y=y):
        moved = start.replace(A=shuffled, y=target)
        for twin in moved, moved.replace(A=FRAME):
            assert_allclose(twin.solve().to_pandas()[NAMES], expected, atol=1e-9)
    moved = model.replace(A=shuffled)
    assert_allclose(script_x(moved, A=shuffled, y=target), expected[shuffled.columns], atol=1e-4)
    assert_allclose(model.replace(A=A).solve().x, expected, atol=1e-9)


def test_replace_takes_the_arguments_of_the_constructor():
    def make(A, y, **more):
        return ls.lasso(A, y, 1, penalty_weights=2, constraints=ls.Box(upper=1), **{"sample_weight": 3} | more)

    model, more = make(A, y), {"sample_weight": y**2, "intercept": True, "standardize": True}
    for twin, fresh in [
        (model.replace(data=(A[:9, :3], y[:9])), make(A[:9, :3], y[:9])),
        (model.replace(y=-y), make(A, -y)),
        (model.replace(A=None), make(None, y)),
        (model.replace(A=None).replace(y=y[:5]), make(None, y[:5])),
        (model.replace(**more), make(A, y, **more)),
        (model.replace(sample_weight=None), make(A, y, sample_weight=None)),
    ]:
        assert (twin.code(), twin.solve().objective) == (fresh.code(), fresh.solve().objective)
    with pytest.raises(TypeError, match=r"pair \(A, y\)"):
        model.replace(data=A)
    with pytest.raises(ValueError, match="y has 12 entries, but there are 5 rows"):
        model.replace(A=A[:5])


def test_a_sweep_keeps_the_names_of_its_series():
    Y, model = pd.DataFrame([y, -y, y], ["north", "south", "west"], ROWS), ls.ridge(FRAME, y, 1)
    path = model.sweep(y=Y)
    assert path.to_pandas().index.tolist() == ["north", "south", "west"] and "south" in repr(path)
    assert pickle.loads(pickle.dumps(path[1:])).series == ("south", "west")
    assert model.sweep(y=[Y.loc["west"], Y.loc["south"]]).series == ("west", "south")
    assert_allclose(model.sweep(gamma=[2, 1], y=Y).to_pandas().loc[(1, "south")], -RIDGE)
    with pytest.raises(ls.InfeasibleError) as caught:
        ls.basis_pursuit(FRAME, y).sweep(y=pd.DataFrame([y, A[:, 0]], ["noisy", "exact"], ROWS))
    assert caught.value.path.series == ("exact",)
