"""from_cvxpy and solve(method="lsvariants")."""

import gc
import pickle
import runpy
import weakref
from pathlib import Path

import cvxpy as cp
import joblib
import numpy as np
import pytest
from catalogue import TERM_NAMES, data, model_with, terms
from scipy.sparse.linalg import aslinearoperator
from test_explain import arrays_of

import lsvariants as ls

A, y = data()
GALLERY = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "gallery.py"))["GALLERY"]


def lasso():
    x, gamma = cp.Variable(8, name="x"), cp.Parameter(nonneg=True, name="gamma")
    return cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) / 2 + gamma * cp.norm1(x))), x, gamma


@pytest.mark.parametrize("name", TERM_NAMES)
def test_a_models_problem_and_its_script_come_back_the_same(name):
    model = model_with(A, y, term := terms(A)[name])
    right = model.solve()
    is_exact = right.certificate != "solver's multipliers"
    exec(model.code().replace("problem.solve(", "dict("), names := {"A": A, "y": y} | arrays_of(term))
    for problem, x in (model.problem, model.x), (names["problem"], names["x"]):
        fit = ls.from_cvxpy(problem).solve()
        assert not is_exact or fit.polished and fit.certificate != "solver's multipliers"
        np.testing.assert_allclose(fit[x], right.x, atol=1e-8 if is_exact else 1e-3)


@pytest.mark.parametrize("name", GALLERY)
def test_a_loop_from_the_gallery(name):
    problem, parameter, grid = GALLERY[name](40)
    for parameter.value in grid[:2]:
        value = problem.solve(method="lsvariants")
    duals = [constraint.dual_value for constraint in problem.constraints]
    assert problem.status == cp.OPTIMAL and problem.solver_stats.extra_stats.polished
    assert value == pytest.approx(problem.solve(solver=cp.CLARABEL), rel=1e-6)
    for ours, constraint in zip(duals, problem.constraints, strict=True):
        assert np.shape(ours) == np.shape(constraint.dual_value)
        np.testing.assert_allclose(ours, constraint.dual_value, rtol=1e-3, atol=1e-3)


def test_a_sweep_is_the_models_and_leaves_the_problem_untouched():
    problem, x, gamma = lasso()
    program, right = ls.from_cvxpy(problem), ls.lasso(A, y).sweep(points=6)
    path = program.sweep(points=6)
    np.testing.assert_allclose(path.values["gamma"], right.values["gamma"])
    np.testing.assert_allclose(path[x], right.x, atol=1e-10)
    np.testing.assert_allclose(path[A @ x - y][2], right[2].residual, atol=1e-10)
    np.testing.assert_allclose(program.solve({gamma: right.values["gamma"][3]}).objective, right[3].objective)
    assert x.value is gamma.value is problem.status is None
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(path))[x], path[x])
    np.testing.assert_allclose(pickle.loads(pickle.dumps(program)).sweep(points=6)[x], path[x], atol=1e-10)


def test_bounds_have_default_grids():
    x, t = cp.Variable(8), cp.Parameter(nonneg=True, name="t")
    budget = cp.norm1(x) <= t
    path = ls.from_cvxpy(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) / 2), [budget])).sweep(points=5)
    right = ls.Model(A, y, constraints=[ls.NormBall(p=1)]).sweep(points=5)
    np.testing.assert_allclose(path[x], right.x, atol=1e-9)
    np.testing.assert_allclose(path[budget], [fit.duals["norm_ball"] for fit in right], atol=1e-7)
    path = ls.from_cvxpy(cp.Problem(cp.Minimize(cp.norm1(x)), [cp.norm(A @ x - y) <= t])).sweep(points=5)
    np.testing.assert_allclose(path[x], ls.basis_pursuit(A, y).sweep(bound=None, points=5).x, atol=1e-7)


def test_parameters_of_every_kind_are_followed():
    x, M, c = cp.Variable(8), cp.Parameter((30, 8), value=A), cp.Parameter(30, name="y", value=y.copy())
    tilt, top, weights = (
        cp.Parameter(value=1.0),
        cp.Parameter(value=1.0),
        cp.Parameter(8, nonneg=True, value=np.ones(8)),
    )
    cost = cp.sum_squares(M @ x - c) + weights @ cp.abs(x) + tilt * cp.sum(x) + tilt**2
    problem = cp.Problem(cp.Minimize(cost), [x <= top])
    changes = [(tilt, -9.0), (M, A[::-1]), (top, np.inf), (top, 0.1), (weights, np.arange(8.0)), (tilt, 0.0), (c, -y)]
    for parameter, parameter.value in changes:  # noqa: B007
        right = cp.Problem(problem.objective, problem.constraints).solve(solver=cp.CLARABEL, ignore_dpp=True)
        assert problem.solve(method="lsvariants") == pytest.approx(right, rel=1e-7)
    c.value[:] = y  # in place
    assert problem.solve(method="lsvariants") == pytest.approx(problem.solve(cp.CLARABEL, ignore_dpp=True), rel=1e-7)
    program = ls.from_cvxpy(problem)
    path = program.sweep({M: [A, 2 * A]}, y=[y, -y])
    assert path.shape == (2, 2) and path[3].objective == pytest.approx(program.solve({M: 2 * A, c: -y}).objective)


PARAMETRIC = {
    "two slopes": lambda r, x, a, b: a * cp.sum(cp.pos(r)) + b * cp.sum(cp.neg(r)),
    "a level": lambda r, x, a, b: cp.sum(cp.maximum(a * r, (a - 1) * r)) + b * cp.norm1(x),
    "quotients": lambda r, x, a, b: cp.quad_over_lin(r, a) + cp.norm1(x) / b + a * b * cp.norm1(x),
    "a threshold": lambda r, x, a, b: sum(cp.huber(r[k], a + b) for k in range(30)) + cp.sum(cp.pos(cp.abs(x) - b)),
    "no rule": lambda r, x, a, b: a * cp.sum(cp.logistic(r - b) + cp.logistic(-r)) + b * cp.sum_largest(cp.abs(x), 2),
    "a callback": lambda r, x, a, b: (
        b * cp.sum_squares(r - a) + cp.CallbackParam(lambda: 9 * a.value, nonneg=True) * cp.tv(x)
    ),
}


@pytest.mark.parametrize("name", PARAMETRIC)
def test_a_sweep_of_two_parameters(name):
    x, a, b = cp.Variable(8), cp.Parameter(pos=True, name="a", value=0.5), cp.Parameter(pos=True, name="b")
    problem = cp.Problem(cp.Minimize(PARAMETRIC[name](A @ x - y, x, a, b)))
    path = ls.from_cvxpy(problem).sweep(a=[0.2, 0.9], b=[0.3, 2.0])
    assert a.value == 0.5 and b.value is None
    for fit, a.value, b.value in zip(path, path.values["a"], path.values["b"], strict=True):  # noqa: B020
        assert fit.objective == pytest.approx(problem.solve(cp.CLARABEL, ignore_dpp=True), rel=1e-6)


def test_workers_share_a_sweep():
    problem, x, _ = lasso()
    with joblib.parallel_config("threading"):
        path = ls.from_cvxpy(problem).sweep(gamma=[9, 5, 2, 1], n_jobs=2)
    np.testing.assert_allclose(path[x], ls.lasso(A, y).sweep(gamma=[9, 5, 2, 1]).x, atol=1e-10)


def test_statuses_and_refusals():
    x, floor = cp.Variable(2), cp.Parameter(value=2.0)
    problem = cp.Problem(cp.Maximize(cp.sum(x)), [x >= floor, x <= 1])
    assert problem.solve(method="lsvariants") == -np.inf and problem.status == cp.INFEASIBLE and x.value is None
    with pytest.raises(ls.InfeasibleError, match=r"constraints\[0\], constraints\[1\]"):
        ls.from_cvxpy(problem).solve()
    floor.value = 0.0
    assert problem.solve(method="lsvariants") == 2 and problem.status == cp.OPTIMAL
    problem = cp.Problem(cp.Minimize(x[0] + cp.abs(x[1])), [x <= 1])
    assert problem.solve(method="lsvariants") == -np.inf and problem.status == cp.UNBOUNDED
    assert cp.Problem(cp.Minimize(0), [x >= 1, cp.sum(x) == 2]).solve(method="lsvariants") == 0
    np.testing.assert_allclose(x.value, 1)
    assert cp.Problem(cp.Minimize(3)).solve(method="lsvariants") == 3
    with pytest.raises(cp.error.DCPError, match="not convex"):
        cp.Problem(cp.Maximize(cp.norm(x))).solve(method="lsvariants")
    with pytest.raises(ValueError, match="integer"):
        ls.from_cvxpy(cp.Problem(cp.Minimize(cp.abs(cp.Variable(integer=True)))))
    with pytest.raises(ValueError, match="gamma.*nonneg"):
        ls.from_cvxpy(lasso()[0]).solve(gamma=-1)
    with pytest.raises(cp.error.ParameterError):
        lasso()[0].solve(method="lsvariants")


def test_a_loop_continues_and_keeps_no_problem_alive():
    problem, _, gamma = lasso()
    for gamma.value in (20.0, 2.0):
        problem.solve(method="lsvariants")
    assert problem.solver_stats.extra_stats.solver == "continuation"
    reference = weakref.ref(problem)
    del problem
    gc.collect()
    assert reference() is None


def test_compare_and_the_plots_take_a_program():
    pytest.importorskip("ipywidgets")
    problem, x, _ = lasso()
    program = ls.from_cvxpy(problem)
    table = ls.compare(program, ["CLARABEL", "lsvariants"], sweep=True, gamma=[1, 5], repeats=1).table
    assert (table["status"] == "optimal").all() and (table["x_error"] < 1e-5).all() and x.value is None
    assert ls.plot.path(program.sweep(points=3)).get_xlabel() == "gamma"
    box = ls.plot.sliders(program)
    box.sliders["gamma"].index = 3
    np.testing.assert_allclose(box.fit[x], ls.lasso(A, y).solve(**box.fit.parameters).x, atol=1e-10)


@pytest.mark.parametrize("given", [(A, np.c_[y, y]), (A * 1j, y), (A, y * 1j), (aslinearoperator(A), y)])
def test_what_a_model_cannot_hold_is_shown_the_way_on(given):
    with pytest.raises((TypeError, ValueError), match="from_cvxpy"):
        ls.Model(*given)


@pytest.mark.parametrize("nested", [True, False])
def test_a_weight_inside_a_padded_norm_has_a_default_grid(nested):
    rng = np.random.default_rng(3)
    A, y = rng.standard_normal((30, 6)), rng.standard_normal(30)
    x, t, radius = cp.Variable(6), cp.Variable(nonneg=True), cp.Parameter(nonneg=True, name="radius")
    spread = radius * cp.norm1(x)
    cost = cp.norm(cp.abs(A @ x - y) + (spread if nested else t))
    path = ls.from_cvxpy(cp.Problem(cp.Minimize(cost), [] if nested else [spread <= t])).sweep(points=6)
    assert not path[x][0].any() and path[x][1].any()
    np.testing.assert_allclose(path[x], ls.robust_entrywise(A, y).sweep(radius=path.values["radius"]).x, atol=1e-9)
