"""Degrees of freedom, and the rules that choose a parameter without folds."""

import catalogue
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.linear_model import LassoLarsIC

import lsvariants as ls

pytestmark = pytest.mark.filterwarnings("ignore:the best")
A, y = catalogue.data(16, 8)
TERMS = catalogue.terms(A)
UNCOUNTED = ["own penalty", "own convex constraint", "scenarios", "structured"]
MIXES = [[name] for name in TERMS if name not in UNCOUNTED]
MIXES += [
    ["huber", "groups", "nonnegative"],
    ["1-norm loss", "ridge"],
    ["max loss", "entrywise"],
    ["squared", "frobenius"],
]


@pytest.mark.parametrize("names", MIXES, ids=" + ".join)
@pytest.mark.parametrize(
    "more", [{}, {"intercept": True, "sample_weight": np.resize([1, 2, 3], 16)}], ids=["", "weighted"]
)
def test_degrees_of_freedom_are_the_divergence_of_the_fit(names, more):
    model, step = catalogue.model_with(A, y, *(TERMS[name] for name in names), **more), 1e-5
    path = model.sweep(y=y + step * np.vstack([np.eye(16), -np.eye(16)]))
    fitted = path.predict(model.uncertainty.mean() if names == ["samples"] else A)
    assert ls.degrees_of_freedom(model) == pytest.approx(np.trace(fitted[:16] - fitted[16:]) / (2 * step), abs=1e-4)


def test_degrees_of_freedom_of_long_signals():
    signal = np.random.default_rng(0).standard_normal(20_000)
    assert ls.degrees_of_freedom(ls.elastic_net(None, signal, 2.0, 0.5)) == pytest.approx(
        np.sum(np.abs(signal) > 1) / 2
    )
    model = ls.total_variation(None, signal[:500], 1.0)
    assert ls.degrees_of_freedom(model) == pytest.approx(1 + np.count_nonzero(np.diff(model.solve().x)))


WIDE, SIGNAL = catalogue.data(12, 200), np.sin(np.arange(144) / 9) + np.random.default_rng(0).standard_normal(144) / 4
BLUR = sparse.diags_array([0.2, 0.6, 0.3], offsets=[-1, 0, 1], shape=(144, 144))
SCATTERED = sparse.random_array((144, 150), density=0.05, rng=0)
GAPS = {"sample_weight": np.resize([1, 0, 0, 3], 144)}
LARGER = {
    "wide elastic net": ls.elastic_net(*WIDE, 1.0, 0.01, intercept=True),
    "wide ball": ls.norm_ball(*WIDE, 0.5),
    "wide robust": ls.robust_frobenius(*WIDE, 14.0),
    "wide exact fit": ls.robust_frobenius(*WIDE, 0.1),
    "wide groups": ls.group_lasso(*WIDE, 5.0, np.arange(200) // 50),
    "trend": ls.total_variation(None, SIGNAL, 0.5, order=3),
    "trend with gaps": ls.total_variation(None, SIGNAL, 0.5, order=2, penalties=[ls.Ridge(0.1, name="r")], **GAPS),
    "trend in a box": ls.total_variation(None, SIGNAL, 0.5, order=2, constraints=[ls.Box(-0.5, 0.5)]),
    "blurred trend": ls.total_variation(BLUR, SIGNAL, 0.5, order=2),
    "image": ls.Model(None, SIGNAL, penalties=[ls.TotalVariation(0.05, shape=(12, 12))], intercept=True),
    "smoother": ls.Model(None, SIGNAL, penalties=[ls.Ridge(50.0, matrix=np.diff(np.eye(144), 2, axis=0))], **GAPS),
    "2-norm loss": ls.Model(None, SIGNAL, loss=ls.L2Loss(), penalties=[ls.Ridge(0.1)]),
    "denoising groups": ls.group_lasso(None, SIGNAL, 0.5, np.arange(144) // 4),
    "scattered": ls.elastic_net(SCATTERED, SIGNAL, 0.1, 0.3, intercept=True),
}


@pytest.mark.parametrize("name", LARGER)
def test_degrees_of_freedom_of_wide_and_sparse_problems_are_the_divergence(name):
    model, step = LARGER[name], 1e-6
    m, moves = model.data.m, step * np.eye(model.data.m)
    residuals = np.array([fit.residual for fit in model.sweep(y=model.data.y + np.vstack([moves, -moves]))])
    assert ls.degrees_of_freedom(model) == pytest.approx(
        m + np.trace(residuals[:m] - residuals[m:]) / (2 * step), abs=1e-3
    )


def test_the_trace_of_a_very_long_smoother_is_exact():
    # First differences have the eigenvalues 4·sin²(πk/2n).
    n, gamma = 100_000, 1e7
    D = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(n - 1, n))
    exact = np.sum(1 / (1 + 4 * gamma * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2))
    model = ls.Model(None, np.resize(SIGNAL, n), penalties=[ls.Ridge(gamma, matrix=D)])
    assert ls.degrees_of_freedom(model) == pytest.approx(exact, rel=1e-8)


def test_a_wide_ridge_path_has_the_degrees_of_freedom_of_its_singular_values():
    grid, squares = (
        np.geomspace(1e4, 1e-4, 9),
        np.linalg.svd(WIDE[0] - WIDE[0].mean(axis=0), compute_uv=False)[:-1] ** 2,
    )
    choice = ls.gcv(ls.ridge(*WIDE, intercept=True), gamma=grid)
    assert_allclose(choice.degrees_of_freedom, 1 + (squares / (squares + grid[:, None])).sum(axis=1), rtol=1e-10)


WEIGHTS = np.resize([2, 0, 1, 5], 16)


@pytest.mark.parametrize("rule", [ls.gcv, ls.aic, ls.bic])
def test_weights_are_relative_precisions_unless_they_are_counts(rule):
    kept, root, repeated = WEIGHTS > 0, np.sqrt(WEIGHTS), np.repeat(np.arange(16), WEIGHTS)
    whitened = rule(ls.lasso((A * root[:, None])[kept], (y * root)[kept]))
    for unit in 1, 1e-6:
        assert_allclose(rule(ls.lasso(A, y, sample_weight=unit * WEIGHTS)).solution.x, whitened.solution.x, atol=1e-8)
    counted = rule(ls.lasso(A, y, sample_weight=WEIGHTS), counts=True)
    assert_allclose(counted.score, rule(ls.lasso(A[repeated], y[repeated])).score)


def test_the_noise_is_that_of_a_row_of_weight_one():
    model = ls.ridge(A, y, sample_weight=WEIGHTS)
    for counts, m in (False, 12), (True, WEIGHTS.sum()):
        assert WEIGHTS @ ls.discrepancy(model, 2.0, counts=counts).solution.residual ** 2 == pytest.approx(4 * m)
    choice, kept = ls.aic(model, 2.0, gamma=[1.0]), WEIGHTS > 0
    likelihood = stats.norm.logpdf(choice.solution.residual[kept], scale=2 / np.sqrt(WEIGHTS[kept])).sum()
    assert_allclose(choice.score, 2 * choice.degrees_of_freedom - 2 * likelihood)


def test_gcv_of_ridge():
    grid = np.array([1.0, 0.01, 10, 0.1])
    hats = [A @ np.linalg.solve(A.T @ A + gamma * np.eye(8), A.T) for gamma in grid]
    expected = [np.mean((y - H @ y) ** 2) / (1 - np.trace(H) / 16) ** 2 for H in hats]
    choice = ls.gcv(ls.ridge(A, y), gamma=grid)
    assert_allclose(choice.score, expected)
    assert choice.best == choice.solution.parameters == {"gamma": grid[np.argmin(expected)]}


@pytest.mark.parametrize("rule", ["aic", "bic"])
def test_information_criteria_are_scikit_learns(rule):
    A, y = catalogue.data(60, 8)
    theirs = LassoLarsIC(rule, noise_variance=0.09, fit_intercept=False).fit(A, y)
    ours = getattr(ls, rule)(ls.lasso(A, y), noise=0.3, gamma=60 * theirs.alphas_ * (1 + 1e-9))
    assert_allclose(ours.score, theirs.criterion_, rtol=1e-6)
    assert_allclose(ours.solution.x, theirs.coef_, atol=1e-7)
    unknown, fit = getattr(ls, rule)(ls.lasso(A, y), gamma=[3.0]), ls.lasso(A, y, 3.0).solve()
    price = len(fit.support) * (2 if rule == "aic" else np.log(60))
    assert_allclose(unknown.score, 60 * np.log(2 * np.pi * np.e * np.mean(fit.residual**2)) + price)


@pytest.mark.parametrize(
    "model",
    [
        ls.lasso(A, y, intercept=True),
        ls.fused_lasso(A, y, gamma_l1=0.1),
        ls.norm_ball(A, y),
        ls.basis_pursuit(A, y, None),
        ls.robust_columnwise(A, y, np.linspace(1, 2, 8)),
        ls.total_variation(None, y, constraints=[ls.Box(-50, 50)]),
    ],
)
def test_the_discrepancy_principle_meets_the_noise(model):
    choice = ls.discrepancy(model, noise=0.5)
    assert np.linalg.norm(model.solve(**choice.best).residual) == pytest.approx(0.5 * 4)


def test_the_discrepancy_principle_searches_past_the_usual_grid():
    assert ls.discrepancy(ls.lasso(None, [3, -4]), noise=1e-7).best["gamma"] == pytest.approx(1e-7)


def test_the_corner_is_where_ridges_curve_bends_most():
    t = np.linspace(0, 1, 40)
    blur = np.exp(-((t[:, None] - t) ** 2) / 0.02)
    blurred = blur @ np.sin(3 * t) + 0.01 * np.random.default_rng(0).standard_normal(40)
    U, sigma, _ = np.linalg.svd(blur)
    gammas, beta = np.geomspace(1e-8, 10, 4000)[:, None], U.T @ blurred
    a, b = (np.log(np.linalg.norm(top * beta / (sigma**2 + gammas), axis=1)) for top in (gammas, sigma))
    da, db = np.gradient(a), np.gradient(b)
    curvature = (da * np.gradient(db) - db * np.gradient(da)) / np.hypot(da, db) ** 3
    for unit in (1.0, 1e4):
        choice = ls.l_curve(ls.ridge(unit * blur, blurred))
        assert choice.best["gamma"] == pytest.approx(unit**2 * gammas[curvature.argmax(), 0], rel=0.15)
        assert choice.score.max() == pytest.approx(curvature.max(), rel=0.05)


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda: ls.gcv(ls.huber(A, y)), "squared residuals"),
        (lambda: ls.gcv(ls.least_squares(A, y)), "no parameter to choose"),
        (lambda: ls.gcv(ls.ridge(None, y), gamma=[0.0]), "as many degrees of freedom as rows"),
        (lambda: ls.aic(ls.lasso(None, y)), "needs noise="),
        (lambda: ls.bic(ls.lasso(A, y), noise=0), "noise must be positive"),
        (lambda: ls.discrepancy(ls.lasso(A, y), 1e-3), "only runs from"),
        (lambda: ls.discrepancy(ls.lasso(A, y), 1e3), "only runs from"),
        (lambda: ls.discrepancy(ls.fused_lasso(A, y), 1.0), "name it as parameter="),
        (lambda: ls.l_curve(ls.ridge(None, y)), "no corner"),
        *[(lambda n=n: ls.degrees_of_freedom(catalogue.model_with(A, y, TERMS[n])), "freedom") for n in UNCOUNTED],
    ],
)
def test_a_rule_without_meaning_is_refused(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()
