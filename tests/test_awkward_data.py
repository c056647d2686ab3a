"""Dependent, tiny and filled-in data, against clean twins and plain CVXPY."""

import catalogue
import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lsvariants as ls

LOSSES = {
    name: term for name, term in catalogue.terms(catalogue.data()[0]).items() if isinstance(term, ls.terms.losses.Loss)
}
FILLS = [1e12, -1e20, 9.96921e36]


def twins(rng, m):
    """Pairs of columns that are dependent beside an intercept, but for rounding."""
    seconds, gauge, day = 3600 * rng.random(m), rng.normal(0, 30, m), np.arange(1.0 * m)
    return np.c_[seconds, seconds + 1.7e9], np.c_[gauge, gauge + 101325], np.c_[day, 2020 + day / 365.25]


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("m", [5, 100])
def test_a_column_that_is_another_plus_a_large_constant(loss, form, m):
    rng = np.random.default_rng(m)
    for pair in twins(rng, m):
        other = rng.standard_normal(m)
        y = pair[:, 0] / pair[:, 0].std() + other + 0.3 * rng.standard_normal(m)
        fit = ls.Model(form(np.c_[pair, other]), y, loss=loss, intercept=True).solve()
        alone = ls.Model(np.c_[pair[:, 0], other], y, loss=loss, intercept=True).solve()
        direction = np.array([1, np.ptp(pair[:, 1]) / np.ptp(pair[:, 0])])
        assert fit.objective == pytest.approx(alone.objective, rel=1e-6)
        assert_allclose(fit.x, [*(alone.x[0] * direction / (direction @ direction)), alone.x[1]], rtol=1e-4)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_total_of_shares_beside_an_intercept(loss, dtype):
    rng = np.random.default_rng(1)
    A = pd.DataFrame(
        {"dose": rng.standard_normal(30), "total": rng.dirichlet(np.ones(5), 30).astype(dtype).sum(axis=1)}
    )
    y = 2 * A["dose"] + 5 + rng.standard_normal(30)
    alone = ls.Model(A[["dose"]], y, loss=loss, intercept=True).solve()
    assert_allclose(ls.Model(A, y, loss=loss, intercept=True).solve().x, [alone.x[0], 0], rtol=1e-8, atol=0)


def test_a_real_difference_under_a_large_offset_is_kept():
    rng = np.random.default_rng(2)
    sent = 1.7e9 + 3600 * rng.random(50)
    A = np.c_[sent, sent + 0.01 * rng.random(50)]
    assert_allclose(ls.least_squares(A, 300 * (A[:, 1] - A[:, 0]), intercept=True).solve().x, [-300, 300], rtol=1e-6)


@pytest.mark.parametrize("loss", ["1-norm loss", "huber"])
@pytest.mark.parametrize(
    "name", ["ridge", "l1", "total variation", "groups", "box", "2-ball", "entrywise", "own penalty"]
)
@pytest.mark.parametrize("intercept", [False, True])
def test_the_size_of_an_outlier_changes_only_the_objective(loss, name, intercept):
    A, y = catalogue.data(60)
    terms = catalogue.terms(A)

    def solved(fill):
        return catalogue.model_with(A, np.r_[fill, y[1:]], terms[loss], terms[name], intercept=intercept).solve()

    for fill in FILLS:
        mild, fit = solved(np.sign(fill) * 100), solved(fill)
        assert_allclose(fit.x, mild.x, atol=1e-4 if name.startswith("own") else 1e-9)
        assert fit.objective == pytest.approx(abs(fill) * (0.3 if loss == "huber" else 1), rel=1e-9)
        assert fit.residual[0] == pytest.approx(-fill)


def test_a_large_response_that_the_fit_reaches_is_no_outlier():
    A, y = catalogue.data(60)
    A[0] *= 1e7
    y[:2] = A[0] @ np.ones(8), 1e20
    x = cp.Variable(8)
    cp.Problem(cp.Minimize(cp.norm1(A[2:] @ x - y[2:]) - A[1] @ x), [A[0] / 1e7 @ x == y[0] / 1e7]).solve("HIGHS")
    assert_allclose(ls.least_absolute(A, y).solve().x, x.value, atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("intercept", [False, True])
def test_rows_of_weight_zero_may_hold_anything(loss, intercept):
    A, y = catalogue.data(60)
    kept, terms = np.arange(60) % 3 == 0, {"loss": loss, "penalties": ls.L1(0.1), "intercept": intercept}
    filled = ls.Model(np.where(kept[:, None], A, -1e30), np.where(kept, y, 1e20), sample_weight=kept, **terms)
    clean = ls.Model(A[kept], y[kept], **terms)
    assert_allclose(filled.solve().x, clean.solve().x, atol=1e-9)
    assert_allclose(filled.sweep(points=3).objective, clean.sweep(points=3).objective, rtol=1e-6)


def heat(n):
    """The inverse heat equation, whose last columns have norms down to 1e-27."""
    t = (np.arange(n) + 0.5) / n
    A = np.tril((t**-1.5 * np.exp(-1 / (4 * t)) / (2 * n * np.sqrt(np.pi)))[np.subtract.outer(*2 * [np.arange(n)])])
    return A, A @ np.exp(-(((t - 0.2) / 0.07) ** 2)) + 1e-5 * np.random.default_rng(0).standard_normal(n)


TINY_COLUMN_TERMS = {
    "ridge": lambda g: [ls.Ridge(g)],
    "l1": lambda g: [ls.L1(g)],
    "l2": lambda g: [ls.L2(g)],
    "linf": lambda g: [ls.Linf(g)],
    "groups": lambda g: [ls.GroupLasso(g, np.arange(96) // 4)],
    "total variation": lambda g: [ls.TotalVariation(g)],
    "trend": lambda g: [ls.TotalVariation(g, order=2)],
    "nonnegative trend": lambda g: [ls.TotalVariation(g, order=2), ls.Nonnegative()],
    "own": lambda g: [ls.CustomPenalty(g, lambda x: cp.sum(cp.abs(x) ** 1.5))],
    "ball": lambda g: [ls.NormBall(2 / (1 + 1e3 * g))],
    "budget": lambda g: [ls.Budget(ls.TotalVariation(), 1.5 / (1 + 1e3 * g))],
    "simplex": lambda g: [ls.Simplex(10 / (1 + 1e3 * g))],
    "box": lambda g: [ls.Box(0, 1 / (1 + 1e3 * g))],
    "monotone box": lambda g: [ls.Box(0, 1 / (1 + 1e3 * g)), ls.Monotone(False)],
    "frobenius": lambda g: [ls.FrobeniusBall(g)],
    "entrywise": lambda g: [ls.Entrywise(g)],
}


@pytest.mark.parametrize("name", TINY_COLUMN_TERMS)
def test_nearly_zero_columns(name):
    A, y = heat(96)
    for gamma in 1e-5, 1e-3, 1.0:
        model = catalogue.model_with(A, y, *TINY_COLUMN_TERMS[name](gamma))
        objective = 1e3 * model.problem.objective.expr  # plain CVXPY stops at an absolute gap
        right = cp.Problem(cp.Minimize(objective), model.problem.constraints).solve("CLARABEL", tol_gap_abs=1e-11) / 1e3
        assert model.solve().objective == pytest.approx(right, rel=1e-5)


@pytest.mark.parametrize(
    "constraint", [ls.Nonnegative(), ls.Box(0, 0.3), ls.Simplex(2.0), ls.Monotone(), ls.NormBall(9.0)]
)
@pytest.mark.parametrize("seed", range(4))
def test_of_many_constrained_minimisers_the_least_is_returned(constraint, seed):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((3, 12)) if seed % 2 else np.tile(rng.standard_normal((20, 4)), 3) * rng.uniform(1, 5, 12)
    y = rng.standard_normal(len(A))
    model = ls.Model(A, y, constraints=constraint)
    fit, x = model.solve(), model.x
    assert fit.objective == pytest.approx(model.problem.solve("CLARABEL"), abs=1e-6)
    cp.Problem(cp.Minimize(cp.sum_squares(x)), [A @ x == A @ fit.x, *model.problem.constraints]).solve("CLARABEL")
    assert fit.polished
    assert_allclose(fit.x, x.value, atol=1e-4)
    assert_allclose(ls.Model(sparse.csr_array(A), y, constraints=constraint).solve().x, fit.x, atol=1e-10)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("penalty", [ls.Linf(), ls.L2(), ls.L1(), ls.GroupLasso(groups=np.arange(8) // 2)], ids=repr)
def test_a_strength_of_zero(loss, penalty):
    A, y = catalogue.data()
    model = ls.Model(A, y, loss=loss, penalties=penalty)
    right = ls.Model(A, y, loss=loss).solve().objective
    assert_allclose(model.sweep(gamma=[1, 0]).objective[1], right)
    assert_allclose([model.sweep(gamma=[0]).objective[0], ls.pareto(model, points=3).loss[-1]], right)
    assert ls.is_unique(model, gamma=0)


def test_rules_and_default_grids_pass_over_missing_rows():
    A, y = catalogue.data()
    seen = np.arange(len(y)) % 4 > 0
    gaps = np.where(seen, y, np.nan)
    for rule in ls.gcv, ls.aic, ls.bic:
        assert rule(ls.lasso(A, gaps, sample_weight=seen)).best == pytest.approx(rule(ls.lasso(A[seen], y[seen])).best)
    assert np.isfinite(ls.huber(A, gaps, sample_weight=seen).sweep(points=3).objective).all()


def test_a_ridge_grid_on_faint_columns_starts_where_it_does_without_them():
    A, y = catalogue.data()
    faint = np.c_[A, 1e-12 * np.random.default_rng(1).standard_normal(len(y))]
    first, other = (ls.ridge(B, y).sweep(points=2).values["gamma"][0] for B in (A, faint))
    assert 0.5 < first / other < 2


@pytest.mark.parametrize("loss", [ls.L1Loss(), ls.LinfLoss(), ls.Quantile(0.3)], ids=repr)
@pytest.mark.parametrize("offset", [1e2, 1e4, 1e6])
def test_an_exact_fit_with_a_large_intercept(loss, offset):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        A, x = rng.standard_normal((26, 6)), rng.standard_normal(6)
        fit = ls.Model(A, A @ x + offset, loss=loss, intercept=True).solve()
        assert np.abs(fit.x - x).max() < 1e-14 * offset and fit.intercept == pytest.approx(offset, rel=1e-13)
