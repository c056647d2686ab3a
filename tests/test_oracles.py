"""Answers that come from somewhere else: scikit-learn, SciPy and closed forms."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from catalogue import data
from scipy import optimize, sparse, special
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import lsvariants as ls

TIGHT = {"tol": 1e-14, "max_iter": 10**6}


@pytest.fixture(params=["CLARABEL", "SCS"])
def solver(request):
    return request.param


@pytest.mark.parametrize(
    ("variant", "keywords", "oracle"),
    [
        (ls.lasso, {"gamma": 442 * 0.3}, linear_model.Lasso(0.3, **TIGHT)),
        (ls.elastic_net, {"gamma": 442 * 0.1, "l1_ratio": 0.9}, linear_model.ElasticNet(0.1, l1_ratio=0.9, **TIGHT)),
        (ls.ridge, {"gamma": 0.5}, linear_model.Ridge(0.5)),
        (ls.nonnegative, {}, linear_model.LinearRegression(positive=True)),
    ],
)
def test_diabetes_matches_scikit_learn(variant, keywords, oracle, solver):
    A, y = load_diabetes(return_X_y=True, as_frame=True)
    fit, oracle = variant(A, y, intercept=True, **keywords).solve(solver=solver), oracle.fit(A, y)
    np.testing.assert_allclose(fit.x, oracle.coef_, rtol=1e-8, atol=0)
    np.testing.assert_allclose(fit.predict(A), oracle.predict(A), rtol=1e-9)


def test_diabetes_bounds_match_scipy(solver):
    A, y = load_diabetes(return_X_y=True)
    np.testing.assert_allclose(ls.nonnegative(A, y).solve(solver=solver).x, optimize.nnls(A, y)[0], rtol=1e-9, atol=0)
    bounded = optimize.lsq_linear(A, y, (-100, 300), method="bvls").x
    np.testing.assert_allclose(ls.box(A, y, -100, 300).solve(solver=solver).x, bounded, rtol=1e-9)


@pytest.mark.parametrize("shape", [(30, 8), (900, 8)], ids=["all rows", "working set of rows"])
def test_robust_chebyshev_in_mixed_units_matches_a_linear_program(shape, solver):
    (A, y), units = data(*shape), np.logspace(-6, 6, 8)
    ones = np.ones((len(y), 1))
    program = optimize.linprog([0.05] * 16 + [1], np.block([[A, -A, -ones], [-A, A, -ones]]), np.r_[y, -y])
    fit = ls.robust_chebyshev(A * units, y, 0.05 * units).solve(solver=solver)
    np.testing.assert_allclose(fit.x * units, program.x[:8] - program.x[8:16], rtol=1e-8, atol=0)


def test_weighted_least_absolute_is_median_regression(solver):
    (A, y), weights = data(), np.linspace(0.1, 3, 30)
    oracle = linear_model.QuantileRegressor(alpha=0).fit(A, y, sample_weight=weights)
    fit = ls.least_absolute(A, y, intercept=True, sample_weight=weights).solve(solver=solver)
    np.testing.assert_allclose([*fit.x, fit.intercept], [*oracle.coef_, oracle.intercept_], rtol=1e-8)


def test_huber_matches_scipy(solver):
    A, y = data()
    oracle = optimize.minimize(
        lambda x: special.huber(0.2, A @ x - y).sum(),
        np.zeros(8),
        jac=lambda x: A.T @ np.clip(A @ x - y, -0.2, 0.2),
        tol=1e-12,
    )
    np.testing.assert_allclose(ls.huber(A, y, 0.2).solve(solver=solver).x, oracle.x, atol=1e-6)


def test_monotone_is_isotonic_regression(solver):
    y = np.cumsum(np.random.default_rng(0).standard_normal(600) + 0.1)
    x, oracle = ls.Model(None, y, constraints=[ls.Monotone()]).solve(solver=solver).x, optimize.isotonic_regression(y).x
    np.testing.assert_allclose(x, oracle, rtol=1e-11)
    assert len(set(x)) == len(set(oracle))


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("solver", [None, "CLARABEL", "SCS"])
def test_a_wide_lasso_path_matches_coordinate_descent(store, solver):
    A, y = data(40, 300)
    grid = np.abs(A.T @ y).max() * np.geomspace(0.9, 0.02, 6)
    oracle = linear_model.lasso_path(A, y, alphas=grid / 40, **TIGHT)[1].T
    np.testing.assert_allclose(ls.lasso(store(A), y).sweep(gamma=grid, solver=solver).x, oracle, rtol=1e-7, atol=0)


def test_basis_pursuit_recovers_a_sparse_signal(solver):
    A, x = data(60, 200)[0], np.zeros(200)
    x[[3, 50, 170]] = 1, -2, 3
    np.testing.assert_allclose(ls.basis_pursuit(A, A @ x).solve(solver=solver).x, x, rtol=1e-11, atol=0)


@pytest.mark.parametrize("gamma", [1e-10, 1.0, 1e10])
def test_wide_ridge_matches_its_closed_form(gamma):
    A, y = data(20, 200)
    expected = A.T @ np.linalg.solve(A @ A.T + gamma * np.eye(20), y)
    np.testing.assert_allclose(ls.ridge(A, y, gamma).solve().x, expected, rtol=1e-7)


@pytest.mark.parametrize("loss", [ls.SquaredLoss(), ls.L2Loss(), ls.L1Loss(), ls.LinfLoss(), ls.Huber(0.3)], ids=repr)
def test_the_entrywise_counterpart_is_the_worst_corner(loss):
    (A, y), radius, x = data(3, 2), np.array([0.1, 0.3]), np.array([0.7, -1.2])
    extras = {"loss": loss, "sample_weight": [1, 3, 0.5], "intercept": True}
    corners = (np.reshape(signs, (3, 2)) * radius for signs in itertools.product([-1, 1], repeat=6))
    worst = max(ls.Model(A + U, y, **extras).objective(x, 0.4) for U in corners)
    assert ls.Model(A, y, uncertainty=ls.Entrywise(radius), **extras).objective(x, 0.4) == pytest.approx(worst)


def test_frobenius_is_ridge_and_columnwise_is_the_lasso():
    A, y = data()
    fit = ls.robust_frobenius(A, y, 0.5).solve()
    gamma = 0.5 * np.linalg.norm(fit.residual) / np.linalg.norm(fit.x)
    np.testing.assert_allclose(fit.x, np.linalg.solve(A.T @ A + gamma * np.eye(8), A.T @ y), rtol=1e-10)
    fit = ls.robust_columnwise(A, y, 1.5).solve()
    oracle = linear_model.Lasso(1.5 * np.linalg.norm(fit.residual) / 30, fit_intercept=False, **TIGHT).fit(A, y)
    np.testing.assert_allclose(fit.x, oracle.coef_, rtol=1e-8, atol=0)


def test_samples_minimise_the_mean_squared_loss():
    A, y = data()
    matrices = A + 0.3 * np.random.default_rng(1).standard_normal((4, *A.shape))
    expected = np.linalg.lstsq(np.vstack(matrices), np.tile(y, 4))[0]
    np.testing.assert_allclose(ls.Model(A, y, uncertainty=ls.Samples(matrices)).solve().x, expected, rtol=1e-10)


def test_a_singular_and_large_p():
    (A, y), U = data(), 1e4 * np.random.default_rng(2).standard_normal((2, 8))
    expected = np.linalg.lstsq(np.vstack([A, U]), np.r_[y, 0, 0])[0]
    np.testing.assert_allclose(ls.robust_stochastic(A, y, U.T @ U).solve().x, expected, rtol=1e-6)


def test_a_matrix_of_several_chunks_with_new_right_hand_sides():
    A, y = data(40_000, 10)
    Y, with_ones = np.array([y, y[::-1] + 5]), np.column_stack([A, np.ones(len(y))])
    path = ls.least_squares(A, y, intercept=True).sweep(y=Y)
    np.testing.assert_allclose(
        np.column_stack([path.x, path.intercept]), np.linalg.lstsq(with_ones, Y.T)[0].T, rtol=1e-8
    )


@pytest.mark.parametrize("gamma", [1e10, 1e12])
@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_penalty_that_a_constraint_keeps_from_zero_reaches_its_least_value(gamma, seed):
    B, z = data(20, 8, seed)
    B, weights = B * np.geomspace(1e-3, 1e3, 8), np.random.default_rng(seed).uniform(1, 3, 8)
    fit = ls.Model(B, z, penalties=[ls.L1(gamma, weights=weights)], constraints=[ls.Simplex(2.0)]).solve()
    np.testing.assert_array_equal(fit.support, [weights.argmin()])


@pytest.mark.parametrize("seed", range(4))
def test_own_penalties_with_a_domain_stay_in_it(seed, solver):
    signal, gamma = np.random.default_rng(seed).standard_normal(12), 0.02
    entropy = ls.CustomPenalty(gamma, lambda x: -cp.sum(cp.entr(x)))
    power = ls.CustomPenalty(gamma, lambda x: cp.sum(cp.power(x, 1.5)))
    # The roots of x − y + γ(log x + 1) and of x − y + 1.5γ√x.
    expected = (
        gamma * special.wrightomega(signal / gamma - 1 - np.log(gamma)),
        (np.sqrt((0.75 * gamma) ** 2 + np.maximum(signal, 0)) - 0.75 * gamma) ** 2,
    )
    for penalty, x in zip((entropy, power), expected, strict=True):
        model = ls.Model(None, signal, penalties=[penalty])
        fit = model.solve(solver=solver)
        assert fit.x.min() >= 0 and fit.objective == pytest.approx(model.objective(x), rel=1e-6)


def test_an_own_penalty_beside_entrywise_uncertainty_certifies_at_zero():
    B, z = data(15, 2, 109)
    hinge = ls.CustomPenalty(2.0, lambda x: cp.sum(cp.pos(x - 0.5)))
    fit = ls.Model(B, z, penalties=[hinge], uncertainty=ls.Entrywise(0.8215), intercept=True).solve()
    assert fit.objective == pytest.approx(np.linalg.norm(z - z.mean()), rel=1e-6)


@pytest.mark.parametrize(("a", "b"), [(1, 1e7), (1e8, 1), (1e-8, 1e3)])
def test_an_own_huber_penalty_is_right_in_any_units(a, b):
    B, z = data()

    def solved(a, b):
        return ls.Model(a * B, b * z, penalties=[lambda x: a * a * cp.sum(cp.huber(x, b / a))]).solve().x

    np.testing.assert_allclose(solved(a, b) * a / b, solved(1, 1), atol=1e-5)


@pytest.mark.parametrize("width", [0.01, 0.02, 0.05])
@pytest.mark.parametrize("shape", [(200, 40), (40, 150)])
@pytest.mark.parametrize("seed", range(3))
def test_least_squares_that_is_singular_to_working_precision_fits_as_lstsq_does(width, shape, seed):
    t, centres = (np.linspace(0, 1, count) for count in shape)
    B = np.exp(-((t[:, None] - centres) ** 2) / width)
    z = np.sin(7 * t) + 0.05 * np.random.default_rng(seed).standard_normal(len(t))
    fit, theirs = ls.Model(B, z).solve(), np.linalg.lstsq(B, z)[0]
    # At coefficients of 1e11, rounding alone moves a residual in its third digit.
    assert fit.polished and np.linalg.norm(fit.residual) <= 1.01 * np.linalg.norm(B @ theirs - z)
