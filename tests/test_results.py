"""Solutions and paths are small immutable records, and a model's Parameters are CVXPY's own."""

import copy
import dataclasses
import pickle

import catalogue
import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lsvariants as ls

A, y = catalogue.data(m=40, n=4)
FRAME = pd.DataFrame(A, columns=["a_b$", "<b>", "it's", "d"])
COPIES = [lambda record: record, copy.deepcopy, lambda record: pickle.loads(pickle.dumps(record))]


@pytest.fixture
def model():
    return ls.lasso(FRAME, y + 5, gamma=3, intercept=True)


@pytest.mark.parametrize("copied", COPIES)
def test_results_cannot_be_changed(copied):
    path = copied(ls.robust_columnwise(A, y).sweep(radius=[[1, 2, 1, 2], [0.1, 0.2, 0.1, 0.2]]))
    fit = path[0]
    for record in (fit, path):
        for name in [item.name for item in dataclasses.fields(record)] + ["x", "new"]:
            with pytest.raises(AttributeError):
                setattr(record, name, 0)
    for mapping in (fit.duals, fit.parameters, path.values):
        with pytest.raises(TypeError):
            mapping["radius"] = 0
    arrays = [fit.x, fit.residual, *fit.duals.values(), fit.parameters["radius"], path.x, path.values["radius"]]
    assert not any(array.flags.writeable for array in [*arrays, path.objective, path[:1].values["radius"]])


def test_a_result_outlives_later_solves_and_its_own_tables(model):
    fit = model.solve()
    before, table = pickle.loads(pickle.dumps(fit)), fit.to_pandas()
    table.iloc[:] = 0
    model.parameters["gamma"].value = 30
    model.solve(y=-y), model.sweep(points=3)
    np.testing.assert_array_equal(fit.x, before.x)
    pd.testing.assert_frame_equal(fit.conditions(), before.conditions())
    assert fit.parameters == {"gamma": 3}


def test_a_pickle_holds_little_more_than_x_and_the_residual():
    big, target = catalogue.data(m=2000, n=30)
    path = ls.lasso(big, target).sweep(points=5)
    assert len(pickle.dumps(path[2])) < 1.3 * 8 * (2000 + 30)
    twin = pickle.loads(pickle.dumps(path))
    np.testing.assert_array_equal(twin.x, path.x)
    np.testing.assert_allclose(twin[2].duals["loss"], big @ path.x[2] - target, atol=1e-10)


def test_a_solution_agrees_with_its_own_x(model):
    fit = model.solve()
    np.testing.assert_allclose(fit.residual, A @ fit.x + fit.intercept - y - 5, atol=1e-12)
    assert fit.objective == pytest.approx(0.5 * fit.residual @ fit.residual + 3 * np.abs(fit.x).sum())
    np.testing.assert_allclose(A.T @ fit.duals["loss"] + fit.duals["l1"], 0, atol=1e-10)
    assert fit.support.tolist() == np.flatnonzero(fit.x).tolist() == [0, 1]


def test_results_keep_the_column_names(model):
    fit, path = model.solve(), model.sweep(gamma=[1, 9, 3])
    pd.testing.assert_series_equal(fit.to_pandas(), pd.Series(fit.x, FRAME.columns, name="x"))
    pd.testing.assert_frame_equal(
        path.to_pandas(), pd.DataFrame(path.x, pd.Index([1.0, 9.0, 3.0], name="gamma"), FRAME.columns)
    )
    assert all(name in repr(fit) for name in FRAME.columns) and "&lt;b&gt;" in fit._repr_html_()


def test_names_in_several_levels_are_kept():
    columns = pd.MultiIndex.from_product([["p", "q"], [1, 2]])
    model = ls.ridge(FRAME.set_axis(columns, axis=1), y, 1)
    pd.testing.assert_index_equal(model.solve().to_pandas().index, columns)
    pd.testing.assert_index_equal(model.sweep(points=2).to_pandas().columns, columns)


@pytest.mark.parametrize("rows", [A[:3], A[:3].tolist(), sparse.coo_array(A[:3]), FRAME.iloc[:3, ::-1]])
def test_prediction_on_new_rows(model, rows):
    fit, path = model.solve(), model.sweep(gamma=[1, 3])
    np.testing.assert_allclose(fit.predict(rows), A[:3] @ fit.x + fit.intercept)
    np.testing.assert_allclose(path.predict(rows), [point.predict(rows) for point in path])


def test_prediction_on_one_row_or_none(model):
    fit = model.solve()
    np.testing.assert_allclose(fit.predict(FRAME.iloc[0, ::-1]), fit.predict(A)[:1])
    assert fit.predict(FRAME.iloc[:0]).shape == (0,)


@pytest.mark.parametrize("rows", [A[:, :3], FRAME.rename(columns={"d": "e"}), np.full((1, 4), np.nan)])
def test_prediction_refuses_other_columns_and_missing_values(model, rows):
    with pytest.raises(ValueError, match="A"):
        model.solve().predict(rows)


def test_a_product_is_in_the_order_given_and_equals_fresh_solves():
    model = ls.elastic_net(A, y)
    path = model.sweep(l1_ratio=[1, 0.2], gamma=[1, 30, 5])
    assert path.shape == (2, 3) and path.to_pandas().index.names == ["l1_ratio", "gamma"]
    assert path.values["gamma"].tolist() == [1, 30, 5, 1, 30, 5]
    np.testing.assert_allclose(path.x, [model.replace().solve(**fit.parameters).x for fit in path], atol=1e-9)


def test_a_path_is_indexed_as_an_array_is(model):
    path = model.sweep(gamma=[1, 2, 3, 4])
    assert path[-1] is path[np.int64(3)] is list(path)[3]
    for index in (slice(1, None, 2), [1, 3], path.values["gamma"] % 2 == 0):
        assert path[index].values["gamma"].tolist() == [2, 4]
        np.testing.assert_array_equal(path[index].x, path.x[index])
    assert path[:0].to_pandas().empty and "0 points" in repr(path[:0])


def test_many_right_hand_sides():
    Y = np.random.default_rng(0).standard_normal((5, 40))
    path = ls.least_squares(A, y).sweep(y=Y)
    np.testing.assert_allclose(path.x, np.linalg.lstsq(A, Y.T)[0].T)
    assert path.to_pandas().index.tolist() == list(range(5))


def test_long_results_print_briefly():
    model = ls.ridge(*catalogue.data(m=30, n=300), gamma=1)
    for record in (model.solve(), model.sweep(points=100)):
        assert len(repr(record).splitlines()) <= 15 and record._repr_html_().count("<tr>") <= 13


def test_a_solution_shows_its_largest_coefficients_and_a_path_says_that_it_shows_a_sample():
    model = ls.ridge(None, np.r_[1:30, -99], gamma=0)
    lines = repr(model.solve()).splitlines()
    assert [line.split()[0] for line in lines[1:3]] == ["x[29]", "x[28]"] and "12 largest of 30" in lines[-1]
    lines = repr(model.sweep(gamma=range(100))).splitlines()
    assert [line.split()[0] for line in lines[2:4]] == ["0", "9"] and "sample of 12 out of 100" in lines[-1]


def test_names_stay_short_and_stay_text_in_a_notebook():
    names = ["cost in $ per $ <b>", "q" * 74 + "1", "q" * 74 + "2"]
    fit = ls.lasso(None, pd.Series([0.0, 0.0, 5.0], names), 1).solve()
    assert max(map(len, repr(fit).splitlines()[1:])) < 60 and "q1" in repr(fit) and "q2" in repr(fit)
    table = pickle.loads(pickle.dumps(fit.conditions()))
    assert table.loc["loss", "at"] == () and np.isnan(table.loc["l1", "slack"]) and table.loc["l1", "at"][1] == names[1]
    for html in table._repr_html_(), table[["at", "slack"]]._repr_html_():
        assert html.startswith('<div class="tex2jax_ignore mathjax_ignore">') and "$ per $ &lt;b&gt;" in html
        assert "NaN" not in html and "()" not in html


def test_a_failed_point_does_not_lose_the_others():
    model = ls.simplex(A, y, constraints=ls.Box(upper=1))
    with pytest.raises(ls.InfeasibleError) as caught:
        model.sweep(total=[1, 5, 2])
    assert caught.value.path is model.partial_path and model.partial_path.values["total"].tolist() == [1, 2]
    assert model.solve().x.sum() == pytest.approx(1)


def test_the_problem_is_the_users_to_set_extend_and_solve():
    model = ls.elastic_net(A, y, 2.0, 0.5)
    model.parameters["gamma"].value, model.parameters["l1_ratio"].value, model.y.value = 9.0, 0.8, -y
    expected = ls.elastic_net(A, -y, 9.0, 0.8)
    assert model.problem.is_dpp()
    assert model.problem.solve(solver="CLARABEL") == pytest.approx(expected.solve().objective)
    assert model.solve().objective == pytest.approx(model.replace().solve().objective)
    assert model.solve().objective == pytest.approx(expected.solve().objective)
    extended = cp.Problem(model.problem.objective, [*model.problem.constraints, model.x >= -1])
    bounded = expected.replace(constraints=ls.Box(-1)).solve()
    assert extended.solve(solver="CLARABEL") == pytest.approx(bounded.objective)


def test_values_given_to_a_call_are_for_that_call_only(model):
    first, problem = model.solve(), model.problem
    model.solve(gamma=50, y=-y), model.sweep(gamma=[7, 8])
    assert model.parameters["gamma"].value == 3 and problem.status is None
    np.testing.assert_allclose(model.solve().x, first.x, atol=1e-12)


def test_terms_are_immutable_and_serve_many_models():
    term = ls.L1(2.0, weights=pd.Series([1, 2, 3, 4], FRAME.columns))
    with pytest.raises(AttributeError):
        term.gamma = 1
    forwards, backwards = (ls.Model(frame, y, penalties=term).solve() for frame in (FRAME, FRAME.iloc[:, ::-1]))
    np.testing.assert_allclose(forwards.x, backwards.x[::-1], atol=1e-12)


def test_a_sweep_by_several_workers_equals_one_by_one(model):
    with joblib.parallel_config("threading"):
        shared, alone = (model.sweep(gamma=[1, 30, 5, 2], n_jobs=n_jobs) for n_jobs in (2, None))
    np.testing.assert_allclose(shared.x, alone.x, atol=1e-10)
    with pytest.raises(ValueError, match="n_jobs"):
        model.sweep(n_jobs=0)


B, STEPS = np.array([[-1.0, 0, 1, 0], [0, -1, 0, 2]]), np.diff(np.eye(4), axis=0)


@pytest.mark.parametrize(
    ("term", "force"),
    [
        (ls.Nonnegative(), lambda u, x: -u),
        (ls.Cone(B), lambda u, x: -B.T @ u),
        (ls.Monotone(), lambda u, x: -STEPS.T @ u),
        (ls.Inequality(-B, 0.1), lambda u, x: -B.T @ u),
        (ls.Inequality(-B, [np.inf, 0.1]), lambda u, x: -B.T @ u),
        (ls.Equality(B, 1), lambda u, x: B.T @ u),
        (ls.SecondOrderCone(B, d=0.5), lambda u, x: B.T @ u[:-1]),
        (ls.NormBall(1.0), lambda u, x: u * x),
        (ls.Budget(ls.Ridge(), 1.0), lambda u, x: u * x),
        (ls.TotalVariation(3.0), lambda u, x: STEPS.T @ u),
        (ls.L1(3.0, matrix=B), lambda u, x: B.T @ u),
        (ls.L1(3.0, matrix=np.eye(4)[[2, 0]]), lambda u, x: np.eye(4)[[2, 0]].T @ u),
        (ls.L1(3.0, matrix=sparse.eye_array(2, 4)), lambda u, x: np.eye(4, 2) @ u),
        (ls.Linf(3.0, matrix=B, weights=[2, 3]), lambda u, x: B.T @ u),
        (ls.Ridge(3.0, matrix=B, weights=[2, 3]), lambda u, x: B.T @ u),
        (ls.L2(3.0, weights=[1, 2, 3, 4]), lambda u, x: u),
        (ls.Quadratic(3.0, B.T @ B), lambda u, x: u),
        (ls.GroupLasso(3.0, [[0, 1], [1, 2]]), lambda u, x: u),
        (ls.Box(0, 1), lambda u, x: u),
        (ls.Simplex(), lambda u, x: u),
        (ls.Stochastic(B.T @ B), lambda u, x: u),
    ],
    ids=lambda item: getattr(item, "label", ""),
)
def test_each_dual_balances_the_gradient_of_the_loss(term, force):
    fit = catalogue.model_with(A, y - A[:, 2], term).solve()
    np.testing.assert_allclose(force(fit.duals[term.label], fit.x), -A.T @ fit.residual, atol=1e-8)
