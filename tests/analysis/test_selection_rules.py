"""Degrees of freedom, and the rules that choose a parameter without folds."""

import catalogue
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoLarsIC

import lsvariants as ls

A, y = catalogue.data(16, 8)
TERMS = catalogue.terms(A)
UNCOUNTED = ["own penalty", "own convex constraint", "scenarios"]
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
