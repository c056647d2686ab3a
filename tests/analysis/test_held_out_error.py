"""Cross-validation against scikit-learn's, and against folds fitted by hand."""

import catalogue
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNetCV, Lasso, LassoCV, Ridge, RidgeCV
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lsvariants as ls
from lsvariants.analysis.folds import on_rows

A, y = catalogue.data(31, 8)
GRID = np.geomspace(30, 0.1, 8)
pytestmark = pytest.mark.filterwarnings("ignore:the best")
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


@pytest.mark.parametrize("folds", [KFold(4), LeaveOneOut()], ids=["4 folds", "leave one out"])
@pytest.mark.parametrize("variant", ["lasso", "ridge"])
def test_standardising_is_a_pipeline_that_scales_inside_the_folds(variant, folds):
    raw = (A + 2) * np.geomspace(1e-3, 1e4, 8)
    ours = ls.cross_validate(getattr(ls, variant)(raw, y, intercept=True, standardize=True), folds, gamma=[9, 1])
    for gamma, errors in zip([9, 1], ours.errors, strict=True):
        for error, (train, test) in zip(errors, folds.split(raw), strict=True):
            last = Lasso(gamma / 31, **EXACT) if variant == "lasso" else Ridge(gamma * len(train) / 31)
            pipeline, fold = make_pipeline(StandardScaler(), last), [(train, test)]
            assert -error == pytest.approx(cross_val_score(pipeline, raw, y, cv=fold, scoring="neg_mean_squared_error"))


def test_an_error_function_gets_the_weights_or_is_refused():
    weights = np.resize([1.0, 0, 3, 0.2], 31)
    model = ls.lasso(A, np.where(weights, y, np.nan), sample_weight=weights)
    ours, theirs = (ls.cross_validate(model, KFold(4), error=e, gamma=GRID) for e in ("absolute", mean_absolute_error))
    assert_allclose(ours.mean_error, theirs.mean_error)
    with pytest.raises(TypeError, match="error must take them"):
        ls.cross_validate(model, error=lambda y, guess: np.abs(y - guess).mean())


@pytest.mark.parametrize("folds", [4, 31])
def test_a_model_with_nothing_to_choose_is_a_baseline_on_the_same_folds(folds):
    baseline = ls.cross_validate(ls.least_squares(A, y, intercept=True), folds)
    assert_allclose(baseline.errors, ls.cross_validate(ls.lasso(A, y, intercept=True), folds, gamma=[0]).errors)
    assert baseline.best == {} and baseline.shape == () and len(baseline.to_pandas()) == 1
    assert "standard error" in repr(baseline) and "<table" in baseline._repr_html_()
    fixed, swept = (ls.cross_validate(ls.ridge(A, y), folds, gamma=gamma) for gamma in (2.0, [2.0]))
    assert_allclose(fixed.errors, swept.errors)


def test_leave_one_out_is_ridgecvs():
    theirs = RidgeCV(GRID * 30 / 31, store_cv_results=True).fit(A + 3, y)
    assert_allclose(
        ls.cross_validate(ls.ridge(A + 3, y, intercept=True), LeaveOneOut(), gamma=GRID).errors, theirs.cv_results_.T
    )


WIDE, SIGNAL = catalogue.data(12, 100), np.sin(np.arange(211) / 20) + np.resize(y, 211) / 9
SECOND = np.diff(np.eye(211), 2, axis=0)
QUADRATIC = {
    "tall": (A * np.geomspace(1e-3, 1e3, 8), y, {"intercept": True}, [ls.Ridge(weights=np.arange(8))]),
    "wide": (*WIDE, {"intercept": True}, [ls.Ridge(center=np.ones(100))]),
    "two penalties": (A, y, {}, [ls.Ridge(matrix=A[:3] + 1, name="gamma"), ls.Ridge(2.0, name="fixed")]),
    "smoother": (None, SIGNAL, {}, [ls.Ridge(matrix=SECOND, center=np.cos(np.arange(211)))]),
}


@pytest.mark.parametrize("name", QUADRATIC)
@pytest.mark.parametrize("weighted", [False, True])
def test_leverages_give_what_refitting_gives(name, weighted, monkeypatch):
    B, z, more, penalties = QUADRATIC[name]
    weights = np.resize([1.0, 0, 4, 0.1], len(z)) if weighted else None
    model, grid = ls.Model(B, z, penalties=penalties, sample_weight=weights, **more), [1e4, 3.0, 1e-2]
    rows = np.flatnonzero(weights) if weighted else np.arange(len(z))
    some = np.linspace(0, len(rows) - 1, 7).astype(int)
    refitted = ls.cross_validate(model, [(np.delete(rows, k), rows[[k]]) for k in some], gamma=grid)
    monkeypatch.setattr("lsvariants.analysis.cross_validation.in_parallel", None)
    result = ls.cross_validate(model, LeaveOneOut(), gamma=grid)
    assert_allclose(result.errors[:, some], refitted.errors, rtol=1e-6)
    assert_allclose(result.mean_error, np.average(result.errors, axis=1, weights=weights[rows] if weighted else None))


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
TERMS |= {name: catalogue.on_rows(TERMS[name], np.arange(62) % 31) for name in ("each entry", "each row", "structured")}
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
