"""Points that are solved together equal the same points solved one by one."""

import logging
import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from catalogue import TERM_NAMES, data, model_with, terms
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from sklearn.linear_model import Lasso, MultiTaskLasso

import lsvariants as ls

A, y = data()
Y = y + np.random.default_rng(5).standard_normal((40, len(y)))
TERMS = terms(A)
EXACT = [name for name in TERM_NAMES if name not in ("own penalty", "own convex constraint", "structured")]


def assert_same(path, model, flat=False):
    """`flat` is for a loss that may have many minimisers."""
    for k, fit in enumerate(path):
        alone = model.replace().solve(**{name: values[k] for name, values in path.values.items()})
        assert fit.objective == path.objective[k] == pytest.approx(alone.objective, rel=1e-8, abs=0)
        assert fit.optimality <= 1e-6 and fit.polished >= alone.polished
        assert_array_equal(fit.x, path.x[k])
        if not flat and alone.optimality < 1e-12:
            assert_allclose(fit.x, alone.x, rtol=1e-6, atol=0)
            assert_array_equal(np.diff(fit.x) == 0, np.diff(alone.x) == 0)
            assert_allclose(fit.residual, alone.residual, atol=1e-7 * np.abs(alone.residual).max())


def stacked(caplog):
    return sum(record.args[0] for record in caplog.records if record.msg.startswith("stack"))


@pytest.fixture(autouse=True)
def _log(caplog):
    caplog.set_level(logging.DEBUG, "lsvariants")


@pytest.mark.parametrize("name", EXACT)
def test_right_hand_sides_of_any_size(name):
    scales = np.r_[np.ones(13), 0, 1e-6, 1e6] if name != "fit bound" else np.r_[np.full(14, 0.5), 0, 1e-12]
    model = model_with(A, y, TERMS[name])
    assert_same(model.sweep(y=Y[:16] * scales[:, None]), model, flat=name == "deadzone")


@pytest.mark.parametrize("name", EXACT)
def test_a_sweep_with_weights_an_intercept_and_mixed_units(name):
    units = 10.0 ** np.array([0, 0, 3, -3, 0, 1, 0, -1])
    model = model_with(A * units, y + 7, TERMS[name], intercept=True, sample_weight=1.0 * (np.arange(30) % 4))
    scalars = [key for key, value in model.values().items() if isinstance(value, float)]
    grid = {scalars[0]: model.values()[scalars[0]] * np.linspace(0.7, 1.3, 14)} if scalars else {"y": Y[:14]}
    assert_same(model.sweep(**grid), model, flat=name in ("deadzone", "1-norm loss", "quantile"))


@pytest.mark.parametrize(
    "names",
    [
        ["nonnegative"],
        ["simplex"],
        ["l1", "box"],
        ["groups", "2-norm loss"],
        ["l1", "smooth", "nonnegative"],
        ["trend", "expectile"],
        ["monotone", "huber"],
        ["quantile", "l1", "equality"],
        ["image"],
        ["1-ball"],
        ["2-ball"],
        ["budget"],
    ],
    ids=" and ".join,
)
def test_most_points_are_solved_in_the_stack(names, caplog):
    model = model_with(A, y, *(TERMS.get(name, ls.TotalVariation(3.0, name="smooth")) for name in names))
    path = model.sweep(y=Y)
    assert stacked(caplog) >= 32
    assert_same(path, model)


def test_against_scipy_and_scikit_learn():
    assert_allclose(ls.nonnegative(A, y).sweep(y=Y).x, [nnls(A, each)[0] for each in Y], rtol=1e-10)
    theirs, path = Lasso(4 / 30, tol=1e-14).fit(A, Y.T), ls.lasso(A, y, 4, intercept=True).sweep(y=Y)
    assert_allclose(path.x, theirs.coef_, rtol=1e-8)
    assert_allclose(path.intercept, theirs.intercept_, rtol=1e-8)


def test_the_duals_and_conditions_are_those_of_a_single_solve():
    model = ls.lasso(A, y, constraints=ls.Monotone())
    fit, alone = model.sweep(gamma=np.linspace(1, 9, 17))[2], model.solve(gamma=2)
    assert fit.conditions()["active"].tolist() == alone.conditions()["active"].tolist()
    model = ls.box(A, y, -1, 1)
    fit, alone = model.sweep(y=Y)[7], model.solve(y=Y[7])
    for name in alone.duals:
        assert_allclose(fit.duals[name], alone.duals[name], atol=1e-10)


def test_a_fill_value_in_one_row_changes_nothing():
    spoilt, capped = Y.copy(), Y.copy()
    spoilt[3, 5], capped[3, 5] = 1e20, 50
    for model in ls.huber(A, y, 0.5), ls.Model(A, y, loss=ls.L1Loss()):
        assert_allclose(model.sweep(y=spoilt).x, model.sweep(y=capped).x, rtol=1e-9)


@pytest.mark.parametrize("loss", [ls.SquaredLoss(), ls.L1Loss()])
def test_infeasible_points_leave_the_others(loss):
    model, totals = ls.Model(A, y, loss=loss, constraints=[ls.Simplex(), ls.Box(upper=0.5)]), np.linspace(0.3, 5, 20)
    with pytest.raises(ls.InfeasibleError) as caught:
        model.sweep(total=totals)
    assert_array_equal(caught.value.path.values["total"], totals[totals <= 4])
    assert_same(caught.value.path, model)


def test_a_product_of_grids_and_its_workers_and_its_pickle():
    model = ls.elastic_net(A, y)
    grids = {"l1_ratio": [0.0, 0.5, 1.0], "y": Y[:5], "gamma": [0.0, 3.0]}
    path = model.sweep(**grids)
    assert path.shape == (3, 5, 2)
    assert_same(path, model)
    assert_array_equal(model.sweep(**grids, n_jobs=2).x, path.x)
    assert_array_equal(pickle.loads(pickle.dumps(path)).x, path.x)
    assert_array_equal(path[3:9:2].x, path.x[3:9:2])


def test_memory_is_a_small_multiple_of_the_right_hand_sides():
    tall, _ = data(100, 6)
    many = np.random.default_rng(0).standard_normal((50_000, 100))
    tracemalloc.start()
    X = ls.nonnegative(tall, many[0]).sweep(y=many, progress=False).x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * many.nbytes
    assert_allclose(X[-1], nnls(tall, many[-1])[0], rtol=1e-10)


def test_a_program_is_stacked_too(caplog):
    x, target = cp.Variable(8), cp.Parameter(30, name="target")
    above = x >= 0
    path = ls.from_cvxpy(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - target) + 1), [above])).sweep(target=Y)
    assert stacked(caplog) == len(Y)
    assert_allclose(path[x], [nnls(A, each)[0] for each in Y], rtol=1e-10)
    assert_allclose(path.objective, [nnls(A, each)[1] ** 2 + 1 for each in Y])
    assert_allclose(path[above], 2 * (path[x] @ A.T - Y) @ A, atol=1e-10)


@pytest.mark.parametrize("spelling", ["rows", "columns", "intercept", "by hand"])
def test_a_multi_task_lasso(spelling):
    wide, _ = data(25, 40)
    tasks = wide[:, :4] @ np.random.default_rng(1).standard_normal((4, 9)) + Y[:9, :25].T / 5
    X, b, gamma = cp.Variable((40, 9)), cp.Variable((1, 9)), cp.Parameter(nonneg=True, name="gamma")
    X = cp.Variable((9, 40)).T if spelling == "columns" else X
    if spelling == "by hand":
        model = ls.group_lasso(sparse.kron(sparse.eye(9), wide), tasks.T.ravel(), groups=np.arange(360) % 40)
        found = model.sweep(gamma=[20, 5, 1]).x.reshape(3, 9, 40)
    else:
        residual = wide @ X - tasks + (b if spelling == "intercept" else 0)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(residual) / 2 + gamma * cp.mixed_norm(X, 2, 1)))
        found = ls.from_cvxpy(problem).sweep(gamma=[20, 5, 1])[X].transpose(0, 2, 1)
    for strength, ours in zip([20, 5, 1], found, strict=True):
        theirs = MultiTaskLasso(strength / 25, fit_intercept=spelling == "intercept", tol=1e-15, max_iter=10**6)
        assert_allclose(ours, theirs.fit(wide, tasks).coef_, rtol=1e-5)


@pytest.mark.parametrize("variant", ["lasso", lambda A, y, **more: ls.lasso(A, y, **more)], ids=["named", "own"])
def test_a_regressor_takes_a_matrix(variant):
    ours, theirs = ls.Regressor(variant, gamma=4.0).fit(A, Y.T), Lasso(4 / 30, tol=1e-14).fit(A, Y.T)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8)
    assert_allclose(ours.predict(A[:3]), theirs.predict(A[:3]), rtol=1e-8)


def test_a_weighted_bound_may_fall_to_zero():
    model = ls.Model(A * np.geomspace(1e-3, 1e3, 8), y, constraints=ls.NormBall(p=1))
    for radii in [1.0, 0.0], np.linspace(0, 3, 14)[::-1]:
        path = model.sweep(radius=radii)
        assert not path.x[-1].any()
        assert_same(path, model)
