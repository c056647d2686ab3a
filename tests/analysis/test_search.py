"""The search behind cross-validation and the rules: on raw data, on ill-posed problems, and at the edges of grids."""

import signal
import subprocess
import sys
import warnings

import catalogue
import ill_posed
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import KFold

import lsvariants as ls

A, y = catalogue.data(40, 8)
CHOOSERS = [ls.cross_validate, ls.gcv, ls.aic, ls.bic]


@pytest.mark.parametrize("penalty", [ls.L1(), ls.Ridge(), ls.Linf(), ls.NormBall(p=1)], ids=repr)
@pytest.mark.parametrize("choose", CHOOSERS)
def test_a_column_in_dollars_hides_no_other(choose, penalty):
    raw, truth = A[:, :4] * [2e4, 10, 0.5, 1] + [5e4, 40, 0, 0], np.array([1e-4, 0.2, 3, 1.5])
    model = catalogue.model_with(raw, raw @ truth + 0.1 * A[:, 5], penalty, intercept=True)
    assert_allclose(choose(model, points=20).solution.x, truth, rtol=0.1)


def singular_value_scores(A, y, noise, gammas):
    """Each rule's score for ridge, after the degrees of freedom and ‖x‖²."""
    U, sigma, _ = np.linalg.svd(A)
    m, beta, totals = len(y), U.T @ y, sigma**2 + gammas[:, None]
    left, squares = gammas[:, None] / totals, (sigma * beta) ** 2
    misfit, size, df = np.square(left * beta).sum(axis=1), (squares / totals**2).sum(axis=1), m - left.sum(axis=1)
    speed = (squares / totals**3).sum(axis=1) * np.hypot(gammas / misfit, 1 / size)
    return (
        df,
        size,
        {
            "gcv": misfit / left.sum(axis=1) ** 2,
            "aic": misfit / noise**2 + 2 * df,
            "bic": misfit / noise**2 + np.log(m) * df,
            "discrepancy": np.abs(np.log(misfit / (m * noise**2))),
            "l_curve": -np.gradient(np.arctan2(gammas * size, misfit), gammas) / speed,
        },
    )


@pytest.mark.parametrize("level", [1e-2, 1e-3, 1e-4, 1e-5])
@pytest.mark.parametrize("problem", ill_posed.PROBLEMS)
def test_each_rule_chooses_as_the_singular_values_do(problem, level):
    A, y, truth, noise = ill_posed.observed(problem, 96, level, seed=1)
    gammas = np.linalg.norm(A, 2) ** 2 * np.geomspace(1e-15, 10, 4000)
    df, size, scores = singular_value_scores(A, y, noise, gammas)
    # Where x is amplified noise, GCV and the curvature have chance extremes, which a rule may pass over.
    sensible = size < 2 * truth @ truth
    for rule, score in scores.items():
        arguments = ls.ridge(A, y), *([] if rule in ("gcv", "l_curve") else [noise])
        if rule == "l_curve" and score.min() > -1e-3:  # the noise is below even the last singular value
            with pytest.raises(ValueError, match="no corner"):
                ls.l_curve(*arguments)
            continue
        chosen, best = (
            getattr(ls, rule)(*arguments).best["gamma"],
            [score.argmin(), np.where(sensible, score, np.inf).argmin()],
        )
        is_same_fit = abs(np.interp(chosen, gammas, df) - df[best[0]]) < 0.01  # where the path has ended
        assert is_same_fit or np.abs(chosen / gammas[best] - 1).min() < 0.06, rule


def test_a_gap_among_the_last_singular_values_is_no_corner():
    A, y, truth, _ = ill_posed.observed(ill_posed.heat, 64, 1e-2)
    assert np.linalg.norm(ls.l_curve(ls.ridge(A, y)).solution.x - truth) < 0.3 * np.linalg.norm(truth)


def test_a_well_posed_problem_has_no_corner():
    with pytest.raises(ValueError, match="no corner"):
        ls.l_curve(ls.ridge(A, y))


def test_a_long_smoother_is_as_smooth_as_it_should_be():
    truth = np.sin(np.linspace(0, 6, 3000))
    D = sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(2998, 3000))
    noisy = truth + 0.3 * np.random.default_rng(0).standard_normal(3000)
    assert np.std(ls.gcv(ls.Model(None, noisy, penalties=[ls.Ridge(matrix=D)]), points=20).solution.x - truth) < 0.03


@pytest.mark.parametrize("seed", range(5))
def test_gcv_is_not_drawn_to_a_wide_fit_that_interpolates(seed):
    rng = np.random.default_rng(seed)
    B = rng.standard_normal((40, 200))
    choice = ls.gcv(ls.lasso(B, B[:, :3] @ [3, -2, 2] + rng.standard_normal(40)))
    assert {0, 1, 2} <= set(choice.solution.support) and len(choice.solution.support) < 30


@pytest.mark.parametrize("seed", range(10))
def test_gcv_still_takes_as_many_columns_as_a_wide_fit_needs(seed):
    rng = np.random.default_rng(seed)
    B, truth = rng.standard_normal((50, 60)), 2.0 * (np.arange(60) < 20)
    choice = ls.gcv(ls.lasso(B, B @ truth + 0.3 * rng.standard_normal(50), intercept=True))
    assert np.linalg.norm(choice.solution.x - truth) < 0.2 * np.linalg.norm(truth)


def test_each_ratio_gets_the_strengths_that_it_needs():
    ratios, folds = [0.01, 0.5, 1], KFold(4)
    theirs = ElasticNetCV(l1_ratio=ratios, cv=folds, eps=1e-6).fit(A, y).mse_path_.mean(axis=2).min(axis=1)
    ours = ls.cross_validate(ls.elastic_net(A, y, intercept=True), folds, gamma=None, l1_ratio=ratios)
    assert_allclose(ours.mean_error.reshape(ours.shape).min(axis=0), theirs, rtol=0.01)


def test_the_search_goes_past_the_default_grid():
    B, z = catalogue.data(3000, 8)
    model = ls.ridge(B, z)
    choice, dense = ls.gcv(model, points=10), ls.gcv(model, gamma=np.geomspace(1, 1e-2, 200))
    assert dense.best["gamma"] < model.grids(10)[1]["gamma"][-1]
    assert choice.best["gamma"] == pytest.approx(dense.best["gamma"], rel=0.1) and 0 < choice.score.argmin() < 9


@pytest.mark.parametrize("choose", CHOOSERS)
def test_only_a_given_grid_that_wins_at_its_edge_warns(choose):
    with pytest.warns(UserWarning, match="best gamma, 30, is the smallest of its grid") as caught:
        assert choose(ls.lasso(A, y), gamma=[50, 30, 40]).best == {"gamma": 30}
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        choose(ls.lasso(A, y), gamma=[30, 0])
        choose(ls.lasso(A, y), gamma=[1e6, 1e5])  # x is zero at both
        choose(ls.lasso(A[:, :4], A[:, 5]), points=10)


@pytest.mark.parametrize("choose", CHOOSERS)
def test_the_results_have_one_shape(choose):
    result = choose(ls.elastic_net(A, y), gamma=None, l1_ratio=[0.3, 0.9], points=9, solver="CLARABEL")
    assert result.shape == (9, 2) and len(result.to_pandas()) == 18 and result.rule
    assert result.best == {name: values[result.score.argmin()] for name, values in result.values.items()}
    assert result.solution.solver == "CLARABEL" and result.solution.parameters == result.best
    assert "best" in result._repr_html_() and "a sample of 18" in result._repr_html_()


@pytest.mark.parametrize("choose", [*CHOOSERS, lambda model, **more: ls.discrepancy(model, 1.0, **more)])
def test_a_long_search_shows_progress(choose, monkeypatch, capsys):
    monkeypatch.setattr("lsvariants.progress.QUIET_SECONDS", 0)
    choose(ls.lasso(A, y), progress=False)
    assert not capsys.readouterr().err
    choose(ls.lasso(A, y))
    shown = capsys.readouterr().err
    assert "finding a grid for gamma" in shown and ("/5" in shown or "/8" in shown)


def test_a_search_that_cannot_succeed_says_why():
    with pytest.raises(ls.InfeasibleError, match="together: nonnegative, box"):
        ls.cross_validate(ls.lasso(A, y, constraints=[ls.Nonnegative(), ls.Box(upper=-1)]))
    with pytest.raises(ValueError, match="as many degrees of freedom as rows"):
        ls.gcv(ls.Model(A[:4], y[:4], penalties=[ls.Ridge(matrix=A[4:6])]))


INTERRUPTED = """
import signal, numpy as np, lsvariants as ls
from lsvariants.solving.engine import Run

def solve(run, values, carry, solve=Run.solve):
    if values["gamma"] < 1:
        signal.raise_signal(signal.SIGINT)
    return solve(run, values, carry)

signal.signal(signal.SIGINT, signal.default_int_handler)
Run.solve = solve
ls.cross_validate(ls.lasso(np.vander(np.arange(10.0), 3), np.arange(10.0)), gamma=[9, 3, 0.1])
"""


def test_an_interrupt_points_to_no_path():
    ended = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True, timeout=100)
    assert ended.stderr.strip().endswith("KeyboardInterrupt") and "model.partial_path" not in ended.stderr
    assert ended.returncode == -signal.SIGINT or sys.platform == "win32"
