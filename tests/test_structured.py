"""Images, trends, graphs and bands: exact, right against plain CVXPY, and within a count of work."""

import logging
import re
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import lsvariants as ls
from lsvariants.terms.matrices import differences

rng = np.random.default_rng(0)
SIDE, N = 24, 576
IMAGE = np.add.outer(np.arange(SIDE) > 9, np.arange(SIDE) > 15).ravel() * 0.4 + 0.1 * rng.standard_normal(N)
SIGNAL = np.abs(np.linspace(-1, 2, N)) + 0.1 * rng.standard_normal(N)
BLUR = sparse.diags_array(np.hanning(15)[1:-1] / 7, offsets=range(-6, 7), shape=(N, N), format="csr")
SEEN = sparse.eye_array(N, format="csr")[rng.random(N) < 0.5]
EDGES = rng.permutation(N)[differences((SIDE, SIDE), 1).indices.reshape(-1, 2)]
ON_GRID = ls.TotalVariation(shape=(SIDE, SIDE))
MODELS = {
    "image": lambda: ls.Model(None, IMAGE, penalties=ON_GRID),
    "whole numbers, 1-norm loss": lambda: ls.Model(None, np.round(9 * IMAGE), loss=ls.L1Loss(), penalties=ON_GRID),
    "in-painting": lambda: ls.Model(SEEN, SEEN @ IMAGE, penalties=ON_GRID),
    "deblurring in a box": lambda: ls.Model(BLUR, BLUR @ IMAGE, penalties=ON_GRID, constraints=ls.Box(0, 0.39)),
    "sparse image, weights": lambda: ls.Model(
        None, IMAGE, penalties=[ON_GRID, ls.L1(0.05, name="l1")], sample_weight=np.arange(N) % 3
    ),
    "graph": lambda: ls.total_variation(None, IMAGE, edges=EDGES),
    "quadratic trend": lambda: ls.total_variation(None, SIGNAL, order=3),
    "robust trend": lambda: ls.Model(None, SIGNAL, loss=ls.Huber(0.05), penalties=ls.TotalVariation(order=2)),
    "banded lasso, intercept": lambda: ls.lasso(BLUR, SIGNAL, intercept=True),
    "smooth density": lambda: ls.simplex(BLUR, SIGNAL - 0.5, 100, penalties=ls.Ridge(matrix=differences((N,), 2))),
    "convex fit": lambda: ls.ridge(None, SIGNAL, constraints=ls.Cone(differences((N,), 2))),
    "square-root trend": lambda: ls.Model(None, SIGNAL, loss=ls.L2Loss(), penalties=ls.TotalVariation(order=2)),
    "image in a ball": lambda: ls.Model(None, IMAGE, penalties=ON_GRID, constraints=ls.NormBall(9.0)),
    "image in a wide ball": lambda: ls.Model(None, IMAGE, penalties=ON_GRID, constraints=ls.NormBall(99.0)),
    "image at a noise level": lambda: ls.Model(None, IMAGE, penalties=ON_GRID, constraints=ls.FitBound(2.3)),
    "band stored as a dense array": lambda: ls.lasso(BLUR.toarray(), SIGNAL),
}


@pytest.mark.parametrize("name", MODELS)
def test_structured_sweeps_are_exact_and_need_no_solver(name):
    model = MODELS[name]()
    path = model.sweep(gamma=[0.9, 0.3, 0.03])
    assert all(fit.polished for fit in path) and path.optimality.max() < 1e-9
    assert set(path.solver) == {"continuation"}
    for fit in path:
        model.parameters["gamma"].value = fit.parameters["gamma"]
        assert fit.objective == pytest.approx(model.problem.solve("CLARABEL", ignore_dpp=True), rel=1e-6)


@pytest.mark.parametrize("solver", ["CLARABEL", "SCS"])
def test_a_named_solvers_image_gets_the_same_regions(solver):
    ours, theirs = MODELS["image"]().solve(gamma=0.2), MODELS["image"]().solve(gamma=0.2, solver=solver)
    assert theirs.polished and len(np.unique(theirs.x)) == len(np.unique(ours.x)) < N / 4
    np.testing.assert_allclose(theirs.x, ours.x, atol=1e-10)


def test_an_image_takes_a_few_dozen_steps_a_point(caplog):
    with caplog.at_level(logging.DEBUG, "lsvariants"):
        MODELS["image"]().sweep(gamma=np.geomspace(1, 0.01, 20))
    assert 20 < sum(map(int, re.findall(r"(\d+) steps", caplog.text))) < 20 * 16


def test_a_hopeless_problem_is_given_up_after_a_few_calls():
    model = ls.total_variation(None, np.cumsum(np.random.default_rng(1).standard_normal(20_000)), 10.0, order=3)
    with pytest.raises(ls.InaccurateError) as raised:
        model.solve(solver="CLARABEL", solver_options={"max_iter": 25}, tolerance=1e-16)
    assert len(raised.value.best.attempts) <= 4


def test_an_infeasible_banded_problem_is_named():
    with pytest.raises(ls.InfeasibleError):
        ls.simplex(BLUR, SIGNAL, 1.0, constraints=ls.Box(lower=0.01)).solve()


def test_a_tall_sparse_fit_in_the_1_norm_is_exact():
    A, x = sparse.vstack([BLUR, SEEN], format="csr"), cp.Variable(N)
    y = A @ SIGNAL + np.random.default_rng(2).standard_cauchy(A.shape[0])
    fit = ls.least_absolute(A, y).solve()
    assert fit.objective == pytest.approx(cp.Problem(cp.Minimize(cp.norm1(A @ x - y))).solve("HIGHS"), rel=1e-8)
    assert fit.polished and np.count_nonzero(np.abs(fit.residual) < 1e-12) == np.count_nonzero(
        np.abs(fit.residual) < 1e-6
    )


def test_a_wide_scattered_lasso_forms_no_gram_matrix_of_all_its_columns():
    rng = np.random.default_rng(1)
    A = sparse.random_array((4000, 20_000), density=2.5e-3, rng=rng, data_sampler=rng.standard_normal, format="csr")
    y = A[:, :200] @ rng.standard_normal(200) + 0.1 * rng.standard_normal(4000)
    tracemalloc.start()
    fit = ls.lasso(A, y, gamma := 0.01 * np.abs(A.T @ y).max()).solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * A.data.nbytes and np.abs(A.T @ fit.residual).max() == pytest.approx(gamma, rel=1e-9)
