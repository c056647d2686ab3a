"""An infinite penalty weight leaves a column out, and a sample weight of zero a row, whose y may then be missing."""

import pickle

import catalogue
import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lsvariants as ls

A, y = catalogue.data(m=24, n=6)
WEIGHTS = np.array([np.inf, 1, 0.5, np.inf, 2, 1])
KEPT = np.isfinite(WEIGHTS)
KINDS = [ls.Ridge, ls.L1, ls.L2, ls.Linf, ls.ElasticNet]


def script_value(model, **names):
    exec(model.code(), names := {"A": A, "y": y} | names)
    return names["problem"].value


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("gamma", [0.0, 3.0])
@pytest.mark.parametrize("kind", KINDS)
def test_an_infinite_weight_is_the_model_without_that_column(kind, gamma, standardize):
    model = ls.Model(A, y, penalties=kind(gamma, weights=WEIGHTS, name="g"), standardize=standardize)
    fit = model.solve()
    expected = ls.Model(A[:, KEPT], y, penalties=kind(gamma, weights=WEIGHTS[KEPT]), standardize=standardize).solve()
    assert_allclose(fit.x[KEPT], expected.x, atol=1e-9)
    assert fit.polished and not fit.x[~KEPT].any() and model.objective(fit.x) == pytest.approx(expected.objective)
    assert_allclose(A.T @ fit.duals["loss"] + fit.duals["g"], 0, atol=1e-8)
    assert list(fit.duals) == list(fit.conditions().index) == ["loss", "g"]
    assert fit.conditions().loc["g", "active"].endswith("2 excluded")
    assert script_value(model, weights=WEIGHTS) == pytest.approx(expected.objective, rel=1e-6)
    assert r"_{\mathcal{E}} = 0" in model.latex()
    assert model.problem.solve(solver="CLARABEL") == pytest.approx(expected.objective, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_default_grids_and_other_forms_leave_it_out_too(kind):
    model, small = (ls.Model(A[:, k], y, penalties=kind(3.0, weights=WEIGHTS[k])) for k in (slice(None), KEPT))
    for form in (lambda same: same), ls.budget_form, ls.fit_form:
        path, default = form(model).sweep(points=4), form(small).sweep(points=4)
        ((name, grid),) = path.values.items()
        # A ridge path has no exact start, and the search for one is only this fine.
        assert grid[0] == pytest.approx(default.values[name][0], rel=0.2 if kind is ls.Ridge else 1e-6)
        assert_allclose(path.objective, form(small).sweep(**{name: grid}).objective, rtol=1e-8, atol=1e-12)
        assert not path.x[:, ~KEPT].any()
    assert_allclose(ls.pareto(model, points=3).loss, ls.pareto(small, points=3).loss, rtol=1e-6)
    assert ls.degrees_of_freedom(model) == pytest.approx(ls.degrees_of_freedom(small))


def test_an_excluded_column_is_exactly_zero_beside_a_term_that_is_not_polished():
    fit = ls.lasso(A, y, 1, penalty_weights=WEIGHTS, penalties=lambda x: cp.sum(cp.exp(x))).solve(polish=False)
    assert not fit.polished and fit.support.tolist() == np.flatnonzero(KEPT).tolist()


def test_an_infinite_weight_on_a_group():
    model = ls.group_lasso(A, y, 4, list("pqqprr"), penalty_weights={"p": np.inf, "q": 1, "r": 2})
    expected = ls.group_lasso(A[:, KEPT], y, 4, list("qqrr"), penalty_weights={"q": 1, "r": 2}).solve()
    assert_allclose(model.solve().x[KEPT], expected.x, atol=1e-9)
    assert not model.solve(gamma=0).x[~KEPT].any() and script_value(model) == pytest.approx(expected.objective)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", KINDS[:4])
def test_an_infinite_weight_on_a_row_of_the_matrix_is_an_equality(kind, convert):
    L, center, weights = A[:3], np.arange(6.0), [1, np.inf, 2]
    model = ls.Model(A, y, penalties=kind(2.0, matrix=convert(L), center=center, weights=weights, name="g"))
    rest = kind(2.0, matrix=L[::2], center=center, weights=[1, 2])
    fit, expected = model.solve(), ls.Model(A, y, penalties=rest, constraints=ls.Equality(L[1], L[1] @ center)).solve()
    assert_allclose(fit.x, expected.x, atol=1e-9)
    assert_allclose(A.T @ fit.duals["loss"] + L.T @ fit.duals["g"], 0, atol=1e-7)
    assert script_value(model, matrix=convert(L), center=center, weights=weights) == pytest.approx(fit.objective)


@pytest.mark.parametrize("weights", [np.inf, np.full(6, np.inf)])
def test_every_column_may_be_left_out(weights):
    model = ls.lasso(A, y, 1, penalty_weights=weights, intercept=True)
    assert not model.sweep(points=2).x.any() and model.solve().intercept == pytest.approx(y.mean())
    assert script_value(model, penalty_weights=weights) == pytest.approx(len(y) * y.var() / 2)


def test_a_conflict_names_the_infinite_weights():
    with pytest.raises(ls.InfeasibleError, match="infinite weights of l1, box"):
        ls.lasso(A, y, 1, penalty_weights=WEIGHTS, constraints=ls.Box(lower=1)).solve()
    with pytest.raises(ValueError, match="penalty_weights must be nonnegative"):
        ls.lasso(A, y, 1, penalty_weights=-WEIGHTS)


SEEN = np.arange(24) % 4 > 0
GAPS = np.where(SEEN, y, np.nan)


@pytest.mark.parametrize("name", ["squared", "2-norm loss", "1-norm loss", "max loss", "huber", "entrywise"])
def test_y_may_be_missing_where_the_weight_is_zero(name):
    terms = catalogue.terms(A)[name], ls.L1(0.1)
    model = catalogue.model_with(A, GAPS, *terms, sample_weight=SEEN, intercept=True)
    expected = catalogue.model_with(A[SEEN], y[SEEN], *terms, intercept=True).solve()
    fit = pickle.loads(pickle.dumps(model)).solve()
    assert fit.objective == pytest.approx(expected.objective) == model.objective(fit.x, fit.intercept)
    assert_array_equal(np.isnan(fit.residual), ~SEEN)
    assert all(np.isfinite(dual).all() for dual in fit.duals.values())
    assert fit.conditions()["value"].sum() == pytest.approx(fit.objective)
    assert script_value(model, y=GAPS, sample_weight=SEEN) == pytest.approx(fit.objective, rel=1e-5)
    assert model.problem.solve(solver="CLARABEL") == pytest.approx(fit.objective, rel=1e-5)


@pytest.mark.parametrize("convert", [np.asarray, pd.Series, np.ma.masked_invalid, lambda v: dict(enumerate(v))])
def test_a_later_y_may_be_missing_too(convert):
    model, expected = ls.ridge(A, y, 1, sample_weight=SEEN), ls.ridge(A[SEEN], y[SEEN], 1).solve().x
    path = model.sweep(y=[convert(y), convert(GAPS)])
    for fit in model.solve(y=convert(GAPS)), path[1], model.sweep(gamma=[1], y=convert(GAPS))[0]:
        assert_allclose(fit.x, expected)
        assert_array_equal(np.isnan(fit.residual), ~SEEN)
    assert_array_equal(path.values["y"], [y, GAPS])
    assert np.isfinite(path[0].residual).all()


def test_gaps_in_a_signal_are_filled_in():
    fit = ls.total_variation(None, [0, 1, np.nan, 3, 4], 1, order=2, sample_weight=[1, 1, 0, 1, 1]).solve()
    assert_allclose(fit.x, range(5), atol=1e-9)


def test_a_missing_y_with_weight_is_refused_and_the_remedy_named():
    model, others = ls.ridge(A, GAPS, 1, sample_weight=SEEN), np.roll(GAPS, 1)
    for call in (
        lambda: ls.ridge(A, GAPS),
        lambda: model.solve(y=others),
        lambda: model.sweep(y=[y, others]),
        lambda: model.replace(sample_weight=None),
    ):
        with pytest.raises(ValueError, match="y has NaN .* index [01].*sample_weight is zero"):
            call()


def test_cross_validation_passes_over_missing_rows():
    got = ls.cross_validate(ls.lasso(A, GAPS, sample_weight=SEEN), 3, gamma=[5, 1])
    assert_allclose(got.mean_error, ls.cross_validate(ls.lasso(A[SEEN], y[SEEN]), 3, gamma=[5, 1]).mean_error)
