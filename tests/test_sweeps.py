"""Where a path starts, who solves its points, and what survives a failure."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from catalogue import TERM_NAMES, data, model_with, terms
from scipy import optimize, sparse
from threadpoolctl import threadpool_info

import lsvariants as ls
from lsvariants.solving.engine import Run

A, y = data()
c, size, TERMS = A.T @ y, np.linalg.norm, terms(A)
flat = A.sum(axis=1) * (A.sum(axis=1) @ y) / size(A.sum(axis=1)) ** 2
centred = (A - A.mean(axis=0)).T @ y


@pytest.mark.parametrize(
    ("model", "start"),
    [
        (ls.lasso(A, y), np.abs(c).max()),
        (ls.lasso(1e6 * A, 1e-3 * y), 1e3 * np.abs(c).max()),
        (ls.lasso(A, y + 100, intercept=True), np.abs(centred).max()),
        (ls.lasso(A, y, penalty_weights=np.arange(1, 9)), np.abs(c / np.arange(1, 9)).max()),
        (ls.lasso(A, -y, constraints=[ls.Nonnegative()]), (-c).max()),
        (ls.elastic_net(A, y, l1_ratio=0.25), 4 * np.abs(c).max()),
        (ls.linf(A, y), np.abs(c).sum()),
        (ls.group_lasso(A, y, groups=np.arange(8) // 2), size(c.reshape(4, 2), axis=1).max()),
        (ls.total_variation(A, y), np.abs(np.cumsum(A.T @ (y - flat))).max()),
        (ls.robust_frobenius(A, y), size(c) / size(y)),
        (ls.robust_columnwise(A, y), np.abs(c).max() / size(y)),
        (ls.robust_entrywise(A, y), np.abs(c).max() / np.abs(y).sum()),
        (ls.basis_pursuit(A, y), size(y)),
    ],
    ids=lambda value: repr(value)[12:50],
)
def test_the_default_grid_starts_where_the_formula_says(model, start):
    (grid,) = model.sweep(points=5).values.values()
    assert grid[0] == pytest.approx(start, rel=1e-8)


@pytest.mark.parametrize("name", [name for name in TERM_NAMES if TERMS[name].specs()])
@pytest.mark.parametrize("others", [[], [ls.Box(-0.5, 1.2, name="limits")]], ids=["alone", "boxed"])
def test_every_parameter_has_a_default_grid_along_which_x_moves(name, others):
    path = model_with(A, y, TERMS[name], *others).sweep(points=6) if name != "simplex" or not others else None
    path = path or model_with(A, y, TERMS[name], *others).sweep(total=[1, 2, 3, 4, 5, 6])
    assert len(path) == 6 and size(path.x[1] - path.x[0]) > 1e-4


def test_the_default_ridge_grid_spans_the_squared_singular_values():
    grid, squares = ls.ridge(A, y).sweep().values["gamma"], np.linalg.svd(A, compute_uv=False) ** 2
    assert grid[-1] < squares.min() and squares.max() < grid[0] < 1e3 * squares.max()


SIGNAL = np.sin(np.linspace(-4, 4, 2000)) + 0.3 * np.random.default_rng(0).standard_normal(2000)


@pytest.mark.parametrize(("order", "loss"), [(2, None), (3, None), (4, None), (4, ls.Huber(0.2)), (3, ls.L1Loss())])
def test_a_long_trend_starts_where_its_dual_says(order, loss):
    # The multipliers are the running sums of the loss's slopes at the best polynomial.
    dual = ls.Model(np.vander(np.linspace(-1, 1, 2000), order), SIGNAL, loss=loss).solve().duals["loss"]
    for _ in range(order):
        dual = np.cumsum(dual)
    model = ls.Model(None, SIGNAL, loss=loss, penalties=[ls.TotalVariation(order=order)])
    assert model.grids(1)[1]["gamma"][0] == pytest.approx(np.abs(dual).max(), rel=1e-4)


@pytest.mark.parametrize("loss", [ls.SquaredLoss(), ls.L2Loss(), ls.L1Loss(), ls.LinfLoss(), ls.Huber(0.3)], ids=repr)
@pytest.mark.parametrize("penalty", [ls.L1(), ls.Ridge(), ls.TotalVariation()], ids=repr)
def test_the_default_grid_reaches_the_full_fit_in_any_units_with_few_solves(loss, penalty, monkeypatch):
    raw, solves, solve = (A + 3) * np.geomspace(1e-2, 1e4, 8), [], Run.solve
    model = ls.Model(raw, y, loss=loss, penalties=[penalty], intercept=True)
    with monkeypatch.context() as patch:
        patch.setattr(Run, "solve", lambda *given, **more: solves.append(1) or solve(*given, **more))
        last = model.grids()[1]["gamma"][-1]
    fit = model.solve(gamma=last)
    assert model.objective(fit.x, fit.intercept, gamma=0) <= 1.0011 * model.solve(gamma=0).objective
    assert len(solves) <= 15


def test_the_default_grid_covers_the_path_of_each_ratio():
    model = ls.elastic_net(A, y)
    path = model.sweep(gamma=None, l1_ratio=[0.01, 1], points=5)
    assert path.values["gamma"][0] == pytest.approx(100 * np.abs(c).max())
    np.testing.assert_allclose(path.x[-2:], [np.linalg.lstsq(A, y)[0]] * 2, atol=0.01)


def test_two_keywords_give_their_product_in_the_order_given():
    model = ls.fused_lasso(A, y)
    path = model.sweep(gamma_tv=[1, 9, 3], gamma_l1=[2, 5])
    assert path.shape == (3, 2) and path.values["gamma_tv"].tolist() == [1, 1, 9, 9, 3, 3]
    np.testing.assert_allclose(path.x[3], model.solve(gamma_tv=9, gamma_l1=5).x, rtol=1e-10, atol=0)


def test_the_order_of_the_grid_changes_nothing_even_where_x_is_not_unique():
    B, grid = np.column_stack([A, A[:, :3]]), np.geomspace(30, 0.3, 9)
    order = np.random.default_rng(0).permutation(9)
    np.testing.assert_array_equal(ls.lasso(B, y).sweep(gamma=grid[order]).x, ls.lasso(B, y).sweep(gamma=grid).x[order])


@pytest.mark.parametrize(
    "name", [name for name in TERM_NAMES if TERMS[name].specs() and name not in ("own penalty", "structured")]
)
@pytest.mark.parametrize("shape", [(30, 140), (400, 8)], ids=["wide", "tall"])
def test_reductions_and_continuation_agree_with_the_plain_solver(name, shape):
    B, z = data(*shape)
    model = model_with(B, z, terms(B)[name])
    key, value = next(iter(model.values().items()))
    grid = [value + factor / 50 if key == "level" else value * factor for factor in (2.0, 2.4, 2.2)]
    carried, reduced = model.sweep(**{key: grid}), model.sweep(solver="CLARABEL", **{key: grid})
    plain = model.sweep(solver="CLARABEL", reduce=False, polish=False, **{key: grid})
    is_dear = name in (
        "deadzone",
        "each entry",
    )  # these steps can take more pivots than a conic solve costs
    assert ("continuation" in carried.solver or is_dear) and set(reduced.solver) == {"CLARABEL"}
    assert max(carried.optimality.max(), reduced.optimality.max()) <= 1e-9
    for path in (carried, reduced):
        np.testing.assert_allclose(path.objective, plain.objective, rtol=1e-6, atol=1e-7)


def test_a_large_sparse_lasso_meets_its_optimality_conditions():
    rng = np.random.default_rng(0)
    B = sparse.random_array((2000, 20_000), density=0.002, rng=rng, format="csr")
    z = rng.standard_normal(2000)
    gamma = 0.3 * np.abs(B.T @ z).max()
    for fit in (ls.lasso(B, z, gamma).solve(), ls.lasso(B, z).sweep(gamma=[2 * gamma, gamma])[1]):
        slope = B.T @ (z - B @ fit.x) / gamma
        np.testing.assert_allclose(slope[fit.support], np.sign(fit.x[fit.support]), rtol=1e-10)
        assert np.abs(slope).max() <= 1 + 1e-10


def test_a_slider_is_carried_and_anything_else_goes_to_the_solver():
    model = ls.lasso(A, y)
    solvers = [model.solve(gamma=gamma).solver for gamma in (3.0, 3.1, 3.1, 30.0)]
    assert solvers == ["CLARABEL", "continuation", "CLARABEL", "CLARABEL"]
    assert model.solve(gamma=31.0, solver="SCS").solver == "SCS"


def test_a_failed_point_loses_no_other():
    model = ls.basis_pursuit(A, y)
    with pytest.raises(ls.InfeasibleError) as raised:
        model.sweep(bound=[5.0, 0.01, 8.0])
    assert raised.value.path is model.partial_path
    assert model.partial_path.values["bound"].tolist() == [5.0, 8.0]


def test_an_interrupt_keeps_the_points_solved(monkeypatch):
    solve = Run.solve

    def interrupted(run, values, carry):
        if values["gamma"] < 2:
            raise KeyboardInterrupt
        return solve(run, values, carry)

    model = ls.lasso(A, y)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "solve", interrupted)
        model.sweep(gamma=[1, 2, 3])
    np.testing.assert_array_equal(model.partial_path.x, model.sweep(gamma=[2, 3]).x)


def test_a_long_sweep_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr("lsvariants.progress.QUIET_SECONDS", 0)
    ls.lasso(A, y).sweep(gamma=[1, 2, 3], progress=False)
    assert not capsys.readouterr().err
    ls.lasso(A, y).sweep(gamma=[1, 2, 3])
    assert "/3" in capsys.readouterr().err


def test_solves_in_several_threads_agree():
    model = ls.lasso(A, y)
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda k: (model if k % 2 else ls.lasso(A, y)).solve(gamma=3.0), range(16)))
    assert all(np.array_equal(fit.x, fits[0].x) for fit in fits)


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_overlapping_solves_restore_the_blas_threads(leaving):
    def threads():
        return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}

    before, solves = threads(), [ls.lasso(A, y).workspace.engine() for _ in range(2)]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for thread, solve in zip((first, second), solves, strict=True):
            thread.submit(solve.__enter__).result()
        for k in leaving:
            (first, second)[k].submit(solves[k].__exit__, None, None, None).result()
    assert before.items() <= threads().items()


def test_a_long_signal_takes_memory_in_proportion():
    signal = np.cumsum(np.random.default_rng(0).standard_normal(10_000))
    tracemalloc.start()
    model = ls.total_variation(None, signal, 50.0, order=2)
    fit, textbook = model.solve(), model.problem.solve(solver="CLARABEL")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.polished and fit.objective == pytest.approx(textbook, rel=1e-6)
    assert peak < 10_000 * len(signal)  # a dense table would take 80,000 bytes for each sample


def test_a_solve_that_would_fill_the_solvers_factors_is_walked_and_agrees_with_scipy():
    rng = np.random.default_rng(0)
    B = sparse.random_array((1500, 600), density=0.02, rng=rng, format="csr")
    z = B @ rng.standard_normal(600) + rng.standard_normal(1500)
    expected = optimize.nnls(B.toarray(), z)[0]
    for matrix in (B, B.toarray()):
        fit = ls.nonnegative(matrix, z).solve()
        assert fit.solver == "continuation"
        np.testing.assert_allclose(fit.x, expected, rtol=1e-8, atol=0)


@pytest.mark.parametrize("variant", [ls.lasso, ls.ridge, ls.robust_frobenius, ls.basis_pursuit])
@pytest.mark.parametrize("shape", [(30, 140), (90, 140), (30, 28)])
def test_a_triangular_loss_gives_the_solver_the_same_problem(variant, shape):
    model = variant(*data(*shape), 4.0)
    reduced, plain = (model.solve(solver="CLARABEL", polish=False, reduce=reduce) for reduce in (True, False))
    assert reduced.objective == pytest.approx(plain.objective, rel=1e-7) and reduced.optimality < 1e-6
    assert "triangular" in model.summary() and "triangular" not in model.summary(reduce=False)
