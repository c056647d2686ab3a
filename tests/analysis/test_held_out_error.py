"""Cross-validation against scikit-learn's, and against folds fitted by hand."""

import catalogue
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNetCV, Lasso, LassoCV
from sklearn.model_selection import GroupKFold, KFold

import lsvariants as ls
from lsvariants.analysis.folds import on_rows

A, y = catalogue.data(31, 8)
GRID = np.geomspace(30, 0.1, 8)
EXACT = {"tol": 1e-14, "max_iter": 10**6}


@pytest.mark.parametrize("shape", [(31, 8), (23, 40)])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_lasso_curve_is_lassocvs(shape, intercept, weighted):
    A, y = catalogue.data(*shape)
    A, y, weights = A + intercept, y + 4 * intercept, np.resize([1.0, 2, 0.5], len(y)) if weighted else None
    rows, folds = weights.sum() if weighted else len(y), KFold(4, shuffle=True, random_state=0)
    theirs = LassoCV(alphas=GRID / rows, cv=folds, fit_intercept=intercept, **EXACT).fit(A, y, weights)
    ours = ls.cross_validate(ls.lasso(A, y, intercept=intercept, sample_weight=weights), folds=4, gamma=GRID)
    assert_allclose(ours.errors, theirs.mse_path_, rtol=1e-6)
    totals = [weights[test].sum() if weighted else 1 for _, test in folds.split(A)]
    mean = np.average(theirs.mse_path_, axis=1, weights=totals)
    variance = np.average((theirs.mse_path_ - mean[:, None]) ** 2, axis=1, weights=totals)
    assert_allclose(ours.mean_error, mean, rtol=1e-6)
    assert_allclose(ours.standard_error, np.sqrt(variance / 3), rtol=1e-6)
    assert ours.best == {"gamma": GRID[mean.argmin()]}
    refitted = Lasso(ours.best["gamma"] / rows, fit_intercept=intercept, **EXACT).fit(A, y, weights)
    assert_allclose(ours.solution.x, refitted.coef_, atol=1e-7)
    limit = (ours.mean_error + ours.standard_error)[ours.mean_error.argmin()]
    assert ours.one_se == {"gamma": GRID[ours.mean_error <= limit].max()}


def test_two_parameters():
    ratios = [0.3, 0.9]
    theirs = ElasticNetCV(l1_ratio=ratios, alphas=GRID / len(y), cv=KFold(3), **EXACT).fit(A, y)
    ours = ls.cross_validate(ls.elastic_net(A, y, intercept=True), KFold(3), l1_ratio=ratios, gamma=GRID)
    assert_allclose(ours.mean_error.reshape(ours.shape), theirs.mse_path_.mean(axis=2), rtol=1e-6)
    assert ours.best == pytest.approx({"l1_ratio": theirs.l1_ratio_, "gamma": theirs.alpha_ * len(y)})
    assert list(ours.to_pandas()) == ["l1_ratio", "gamma", "mean_error", "standard_error"]


def test_folds_and_data_in_every_form():
    def errors(folds, A=A, y=y, **more):
        return ls.cross_validate(ls.lasso(A, y, intercept=True), folds, gamma=GRID, **more).errors

    splitter, groups = KFold(3, shuffle=True, random_state=5), np.arange(len(y)) % 3
    assert_array_equal(errors(3, seed=5), errors(splitter))
    assert_array_equal(errors(splitter.split(A)), errors(splitter))
    assert not np.allclose(errors(3), errors(splitter))
    assert_allclose(
        np.sort(errors(GroupKFold(3), groups=groups)), np.sort(errors([(groups != k, groups == k) for k in range(3)]))
    )
    assert_allclose(errors(3, sparse.csc_matrix(A)), errors(3))
    assert_allclose(errors(3, pd.DataFrame(A), pd.Series(y)[::-1]), errors(3))
    assert_allclose(errors(3, error="absolute"), errors(3, error=lambda y, guess: np.abs(y - guess).mean()))


def test_a_grid_is_picked():
    result = ls.cross_validate(ls.lasso(A, y), points=10)
    assert result.values["gamma"][0] == pytest.approx(np.abs(A.T @ y).max())
    assert result.one_se["gamma"] >= result.best["gamma"] and "10 points on 5 folds" in repr(result)
    budgeted = ls.cross_validate(ls.norm_ball(A, y, p=1), points=10)
    assert budgeted.one_se["radius"] <= budgeted.best["radius"]


TWICE, y_twice = np.vstack([A, A]), np.tile(y, 2)
TERMS = catalogue.terms(A) | {
    "scenarios": ls.Scenarios([TWICE * 1.1, TWICE + 0.1]),
    "samples": ls.Samples([TWICE, TWICE + 1]),
}
MIXES = [[name] for name in TERMS if not name.startswith("own")]
MIXES += [[loss, ball] for loss in ["squared", "1-norm loss", "max loss"] for ball in ["frobenius", "entrywise"]]
MIXES += [[loss, "fit bound"] for loss in ["huber", "2-norm loss", "max loss"]] + [["2-norm loss", "unscaled"]]


@pytest.mark.parametrize("names", [names for names in MIXES if names != ["max loss", "frobenius"]], ids=" + ".join)
def test_half_of_doubled_data_has_the_same_solution(names):
    model = catalogue.model_with(TWICE, y_twice, *(TERMS[name] for name in names), ls.Ridge(0.5, name="extra"))
    half, _ = on_rows(model, np.arange(len(y)))
    assert_allclose(half.sweep(extra=[half.values()["extra"]]).x, model.sweep(extra=[0.5]).x, atol=1e-5)


def test_constraints_and_the_intercept_see_only_training_rows():
    train, test, outlying = np.arange(20), np.arange(20, 31), y + 50 * (np.arange(31) >= 20)
    more = {"intercept": True, "constraints": [lambda x: x[0] <= x[2]]}
    fit = ls.lasso(A[train], y[train], 2.0 * 20 / 31, **more).solve()
    result = ls.cross_validate(ls.lasso(A, outlying, **more), [(train, test)], gamma=[2.0])
    assert_allclose(result.mean_error, np.mean((fit.predict(A[test]) - outlying[test]) ** 2))


def test_denoising():
    signal = np.repeat([0.0, 3, -1, 2], 25)
    noisy = signal + 0.5 * np.random.default_rng(0).standard_normal(100)
    result = ls.cross_validate(ls.total_variation(None, noisy), points=12)
    assert 0 < result.mean_error.argmin() < 11
    assert np.linalg.norm(result.solution.x - signal) < 0.6 * np.linalg.norm(noisy - signal)


def test_a_bound_that_a_fold_cannot_meet_is_not_chosen():
    result = ls.cross_validate(ls.basis_pursuit(A, y), 3, bound=[3.0, 0.01, 9.0])
    assert_array_equal(np.isinf(result.mean_error), [False, True, False])
    assert result.best == {"bound": 3.0}


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"folds": 1}, "folds must be a whole number of at least 2"),
        ({"folds": 32}, "only 31 rows"),
        ({"folds": "5"}, "folds must be"),
        ({"folds": []}, "folds is empty"),
        ({"folds": [([0, 1], [])]}, "test set is empty"),
        ({"folds": [([0, 31], [2])]}, "positions from 0 to 30"),
        ({"groups": np.arange(31)}, "groups needs a splitter"),
        ({"error": "r2"}, "error must be"),
        ({"alpha": [1, 2]}, "no parameter 'alpha'"),
        ({"y": [y, y]}, "y is data"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ls.cross_validate(ls.lasso(A, y), gamma=GRID, **arguments)
