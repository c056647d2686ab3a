"""Zeros, ties and bounds hold to the last bit, on degenerate problems too."""

import numpy as np
import pytest
from catalogue import TERM_NAMES, data, model_with, terms
from scipy import optimize, sparse

import lsvariants as ls

pytestmark = pytest.mark.parametrize("solver", ["CLARABEL", "SCS"])
A, y = data()
UNITS = np.array([1e-3, 7.0, 1e4, 0.3, 1.0, 55.0, 1e-2, 3.0])
EXACT_TERMS = [name for name in TERM_NAMES if name not in ("own penalty", "own convex constraint", "structured")]


def kinks_are_exact(values, scale):
    """Some entries are zero, and none is merely close to it."""
    return (values == 0).any() and (np.abs(values[values != 0]) > 1e-7 * scale).all()


@pytest.mark.parametrize("shape", [(30, 8), (40, 160)])
def test_fused_neighbours_are_equal_and_zeros_are_zero(shape, solver):
    B, z = data(*shape)
    x = ls.fused_lasso(B * np.linspace(0.3, 5, shape[1]), z, 15, 25).solve(solver=solver).x
    assert kinks_are_exact(x, 1) and kinks_are_exact(np.diff(x)[x[1:] != 0], 1)


def test_an_image_has_flat_patches(solver):
    image = np.kron(np.eye(2), np.ones((15, 15))) + 0.2 * np.random.default_rng(0).standard_normal((30, 30))
    fit = ls.total_variation(None, image.ravel(), 0.4, shape=(30, 30)).solve(solver=solver)
    assert fit.optimality < 1e-12
    assert all(kinks_are_exact(np.diff(fit.x.reshape(30, 30), axis=axis), 1) for axis in (0, 1))


def test_linf_ties_have_one_magnitude(solver):
    size = np.abs(ls.linf(A * UNITS, y, 20).solve(solver=solver).x)
    assert (size == size.max()).sum() > 1 and kinks_are_exact(size - size.max(), size.max())


def test_inactive_groups_vanish(solver):
    x = ls.group_lasso(A, y, 15, np.arange(8) // 2).solve(solver=solver).x
    assert kinks_are_exact(np.linalg.norm(x.reshape(4, 2), axis=1), 1)


def test_active_bounds_are_met_exactly(solver):
    x = ls.box(A * UNITS, y, -0.1, 0.3).solve(solver=solver).x
    assert x.min() == -0.1 and x.max() == 0.3
    assert np.abs(ls.norm_ball(A * UNITS, y, 0.3, p=np.inf).solve(solver=solver).x).max() == 0.3


@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e8])
def test_a_simplex_sums_to_one(scale, solver):
    x = ls.simplex(A * UNITS, scale * y).solve(solver=solver).x
    assert x.min() == 0 and abs(x.sum() - 1) <= 4e-16


def test_huge_infinite_and_equal_bounds(solver):
    expected = optimize.nnls(A, y)[0]
    for upper in (np.inf, 1e19, 1e300):
        np.testing.assert_allclose(ls.box(A, y, 0, upper).solve(solver=solver).x, expected, rtol=1e-10, atol=0)
    x = ls.box(A, y, [0.1] + [-np.inf] * 7, [0.1] + [np.inf] * 7).solve(solver=solver).x
    assert x[0] == 0.1
    np.testing.assert_allclose(x[1:], np.linalg.lstsq(A[:, 1:], y - 0.1 * A[:, 0])[0], rtol=1e-10)


@pytest.mark.parametrize("factor", [1, 1e3, 1e12])
def test_at_and_beyond_the_start_of_a_path_x_is_zero(factor, solver):
    c, size = A.T @ y, np.linalg.norm
    for model in [
        ls.lasso(A, y, factor * np.abs(c).max()),
        ls.elastic_net(A, y, factor * 2 * np.abs(c).max(), 0.5),
        ls.linf(A, y, factor * np.abs(c).sum()),
        ls.group_lasso(A, y, factor * size(c.reshape(4, 2), axis=1).max(), np.arange(8) // 2),
        ls.robust_frobenius(A, y, factor * size(c) / size(y)),
        ls.robust_columnwise(A, y, factor * np.abs(c).max() / size(y)),
        ls.robust_entrywise(A, y, factor * np.abs(c).max() / np.abs(y).sum()),
    ]:
        assert not model.solve(solver=solver).x.any(), model


def test_at_a_knot_the_entering_coefficient_is_zero(solver):
    Q = np.linalg.qr(A)[0]
    c = Q.T @ y
    for gamma in np.abs(c):
        expected = np.sign(c) * np.maximum(np.abs(c) - gamma, 0)
        np.testing.assert_allclose(ls.lasso(Q, y, gamma).solve(solver=solver).x, expected, rtol=1e-10, atol=0)


def test_an_exact_fit_keeps_its_zeros(solver):
    x = np.array([1, 0, 2, 0, 0, 0.5, 0, 3])
    for model in (ls.nonnegative(A, A @ x), ls.simplex(A, A @ x, 6.5), ls.robust_columnwise(A, A @ x, 0.01)):
        np.testing.assert_allclose(model.solve(solver=solver).x, x, rtol=1e-11, atol=0)


def test_a_zero_column_gets_the_coefficient_nearest_zero(solver):
    B = A * (np.arange(8) != 2)
    for model in (ls.nonnegative(B, y), ls.least_squares(B, y), ls.box(B, y, -1, 5), ls.chebyshev(B, y)):
        assert model.solve(solver=solver).x[2] == 0
    assert ls.box(B, y, 1, 5).solve(solver=solver).x[2] == 1


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("B", [A[:4] * UNITS, A[:1], np.column_stack([A, 3 * A[:, 0], np.full(30, 2.0)])], ids=np.shape)
def test_least_squares_has_the_least_norm(B, store, solver):
    z = y[: len(B)]
    for model in (ls.least_squares(store(B), z), ls.ridge(store(B), z, 0)):
        np.testing.assert_allclose(model.solve(solver=solver).x, np.linalg.pinv(B) @ z, rtol=1e-7)
    centred = np.linalg.pinv(B - B.mean(axis=0), rcond=1e-12) @ z
    np.testing.assert_allclose(ls.least_squares(store(B), z, intercept=True).solve(solver=solver).x, centred, atol=1e-8)


def test_redundant_constraints_change_nothing(solver):
    twice = [ls.Nonnegative(), ls.Box(0, 1), ls.Equality(np.ones((2, 8)), 1), ls.Cone(np.eye(8))]
    x = ls.simplex(A, y, constraints=twice).solve(solver=solver).x
    np.testing.assert_allclose(x, ls.simplex(A, y).solve().x, rtol=1e-11, atol=0)


DEGENERATE = {
    "duplicate column": (np.column_stack([A[:, :7], A[:, 0]]), y),
    "constant and zero columns": (np.column_stack([A[:, :6], np.ones(30), np.zeros(30)]), y),
    "wide": (A[:5], y[:5]),
    "one row": (A[:1], y[:1]),
    "y = 0": (A, 0 * y),
    "zero residual": (A, A @ np.linspace(0, 0.5, 8)),
}


@pytest.mark.parametrize("kind", DEGENERATE)
def test_every_term_survives_degenerate_data(kind, solver):
    B, z = DEGENERATE[kind]
    for name, term in terms(B).items():
        if name in EXACT_TERMS:
            model = model_with(B, z, term.changed(bound=20.0) if name == "fit bound" else term)
            fit = model.solve(solver=solver)
            assert fit.optimality <= 1e-9, name
            assert fit.objective == pytest.approx(model.problem.solve(solver="CLARABEL"), rel=1e-6, abs=1e-7), name


def test_one_column(solver):
    a = A[:, :1]
    np.testing.assert_allclose(ls.lasso(a, y, 3).solve(solver=solver).x, (a.T @ y - 3) / (a.T @ a)[0])
    assert ls.simplex(a, y).solve(solver=solver).x == [1]
    with pytest.warns(UserWarning, match="no effect"):
        np.testing.assert_allclose(ls.total_variation(a, y, 3).solve(solver=solver).x, np.linalg.lstsq(a, y)[0])


def test_l1_on_the_simplex_is_idle(solver):
    with pytest.warns(UserWarning, match="constant on the simplex"):
        model = ls.simplex(A, y, penalties=[ls.L1(2.0)])
    np.testing.assert_allclose(model.solve(solver=solver).x, ls.simplex(A, y).solve().x, rtol=1e-11, atol=0)


def test_a_dependency_that_offsets_have_rounded_is_still_one(solver):
    start, duration = 2000 + A[:, 0], A[:, 1]
    fit = ls.least_squares(np.column_stack([start, duration, start + duration]), y, intercept=True).solve(solver=solver)
    clean = np.column_stack([A[:, 0], duration, A[:, 0] + duration])
    np.testing.assert_allclose(fit.x, np.linalg.pinv(clean - clean.mean(axis=0), rcond=1e-12) @ y, rtol=1e-7)


def test_a_ball_that_just_touches_the_exact_fits(solver):
    B, z = data(20, 100)
    shortest = np.linalg.pinv(B) @ z
    fit = ls.norm_ball(B, z, np.linalg.norm(shortest)).solve(solver=solver)
    np.testing.assert_allclose(fit.x, shortest, atol=1e-6)


def test_wild_outliers_do_not_hide_the_active_rows(solver):
    B, z = data(3000, 4)
    fit = ls.least_absolute(B, z + np.random.default_rng(0).standard_cauchy(3000) ** 2).solve(solver=solver)
    assert fit.polished and (np.abs(fit.residual) < 1e-10).sum() == 4


@pytest.mark.parametrize("seed", range(15))
def test_ties_are_exact_on_columns_in_very_different_units(seed, solver):
    rng = np.random.default_rng(seed)
    B, z = data(20, 8, seed)
    B, gamma = B * rng.permutation(np.logspace(-6, 6, 8)), 10 ** rng.uniform(-3, 2)
    fit = ls.linf(B, z, gamma).solve(solver=solver)
    sizes, pulls = np.abs(fit.x), -np.sign(fit.x) * (B.T @ fit.residual)
    assert fit.polished
    assert pulls[sizes == sizes.max()].sum() == pytest.approx(gamma, rel=1e-6)
