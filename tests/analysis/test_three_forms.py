"""The penalised, budget and fit forms trace one curve, and `pareto` draws it from end to end."""

import catalogue
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, nnls

import lsvariants as ls
from lsvariants.terms.penalties import Penalty

A, y = catalogue.data()
WIDE, y_wide = catalogue.data(6, 10)
TERMS = catalogue.terms(A)
PENALTIES = [name for name, term in TERMS.items() if isinstance(term, Penalty)]


def assert_forms_agree(model, name="gamma", penalty=None, tolerance=1e-6):
    fit = model.solve()
    gamma = fit.parameters[name]
    size = (fit.objective - model.objective(fit.x, fit.intercept, **{name: 0.0})) / gamma
    strengths = {term.parameter_name("gamma"): 0.0 for term in model.penalties}
    loss = model.objective(fit.x, fit.intercept, **strengths)
    misfit = np.sqrt(2 * loss) if isinstance(model.loss, ls.SquaredLoss) else loss
    for form in (ls.budget_form(model, size, penalty), ls.fit_form(model, misfit, penalty)):
        other = form.solve()
        assert_allclose(other.x, fit.x, atol=tolerance * np.abs(fit.x).max())
        assert other.equivalent_gamma == pytest.approx(gamma, rel=tolerance)


@pytest.mark.parametrize("name", PENALTIES)
def test_the_forms_agree_for_every_penalty(name):
    assert_forms_agree(catalogue.model_with(A, y, TERMS[name]), tolerance=1e-3 if name == "own penalty" else 1e-6)


@pytest.mark.parametrize("name", ["huber", "2-norm loss", "nonnegative", "monotone", "frobenius", "stochastic"])
def test_the_forms_keep_the_rest_of_the_model(name):
    weights = np.resize([1, 2, 3], len(y))
    assert_forms_agree(catalogue.model_with(A, y + 3, TERMS[name], ls.L1(0.7), intercept=True, sample_weight=weights))


@pytest.mark.parametrize("name", ["gamma_l1", "gamma_tv"])
def test_one_of_several_penalties_is_named(name):
    model = ls.fused_lasso(A, y, 2.0, 3.0)
    assert_forms_agree(model, name, penalty=name)
    with pytest.raises(ValueError, match="name one of 'gamma_l1', 'gamma_tv'"):
        ls.budget_form(model, 1.0)
    with pytest.raises(ValueError, match="penalty must be one of"):
        ls.fit_form(model, 9.0, "other")


def test_the_bound_is_a_parameter_to_sweep():
    for form, name, grid in [(ls.budget_form, "budget", [1.0, 3.0]), (ls.fit_form, "bound", [3.0, 9.0])]:
        model = form(ls.lasso(A, y))
        assert list(model.parameters) == [name] and model.problem.is_dpp()
        for fit in model.sweep(**{name: grid}):
            assert_allclose(ls.lasso(A, y, fit.equivalent_gamma).solve().x, fit.x, atol=1e-9)


def test_one_form_converts_to_another():
    pursued = ls.basis_pursuit(A, y, bound=4.0).solve()
    assert_allclose(ls.budget_form(ls.basis_pursuit(A, y), pursued.objective).solve().x, pursued.x, atol=1e-8)
    assert_allclose(ls.fit_form(ls.norm_ball(A, y, p=1), 4.0).solve().x, pursued.x, atol=1e-8)


def test_an_impossible_bound_is_refused_with_the_smallest():
    smallest = nnls(A, y)[1]
    model = ls.lasso(A, y, constraints=[ls.Nonnegative()])
    with pytest.raises(ls.InfeasibleError, match="smallest bound") as refusal:
        ls.fit_form(model, 0.99 * smallest)
    assert float(str(refusal.value).split()[-1]) == pytest.approx(smallest)
    with pytest.raises(ls.InfeasibleError, match="smallest"):
        ls.fit_form(model).solve(bound=0.99 * smallest)
    with pytest.raises(ValueError, match="t is 1, and the smallest budget that can be met is 4$"):
        ls.budget_form(ls.lasso(A, y, constraints=[ls.Box(lower=0.5)]), 1.0)
    with pytest.raises(ValueError, match="t is -1"):
        ls.budget_form(model, -1)
    assert_allclose(WIDE @ ls.fit_form(ls.lasso(WIDE, y_wide), 0).solve().x, y_wide)
    assert not ls.budget_form(model, 0).solve().x.any()


def test_a_model_without_a_trade_off_is_refused():
    for ask in (ls.budget_form, ls.fit_form, ls.pareto):
        with pytest.raises(ValueError, match="no penalty"):
            ask(ls.least_squares(A, y))
    with pytest.raises(ValueError, match="no trade-off"):
        ls.pareto(catalogue.model_with(WIDE, y_wide, catalogue.terms(WIDE)["tikhonov"]))


@pytest.mark.parametrize("unit", [1.0, 1e-7, 1e6])
def test_the_ends_are_minimum_norm_and_basis_pursuit(unit):
    B = WIDE * unit
    ridge, lasso = ls.pareto(ls.ridge(B, y_wide), points=4), ls.pareto(ls.lasso(B, y_wide), points=4)
    pursuit = linprog(np.ones(20), A_eq=np.hstack([WIDE, -WIDE]), b_eq=y_wide).x
    assert_allclose(ridge.x[-1] * unit, np.linalg.pinv(WIDE) @ y_wide, atol=1e-10)
    assert_allclose(lasso.x[-1] * unit, pursuit[:10] - pursuit[10:], atol=1e-10)
    assert not ridge.x[0].any() and not lasso.x[0].any()
    assert_allclose(lasso.slope[[0, -1]], [-np.abs(B.T @ y_wide).max(), 0])
    assert ridge.slope[0] == -np.inf


def test_the_ends_with_repeated_columns_an_intercept_and_a_null_space():
    B = np.column_stack([A, 2 * A[:, 0]]) + 7
    centred = B - B.mean(axis=0)
    assert_allclose(ls.pareto(ls.ridge(B, y, intercept=True), points=2).x[-1], np.linalg.pinv(centred) @ y, atol=1e-9)
    constant = A.sum(axis=1) @ y / np.sum(A.sum(axis=1) ** 2)
    assert_allclose(ls.pareto(ls.total_variation(A, y), points=2).x[0], constant)


CURVES = {name: [TERMS[name]] for name in PENALTIES if name != "own penalty"}
CURVES |= {name: [TERMS[name], ls.L1()] for name in ["1-norm loss", "max loss", "huber", "box", "entrywise"]}


@pytest.mark.parametrize("name", CURVES)
def test_points_are_optimal_evenly_spread_and_tangent(name):
    model = catalogue.model_with(A, y, *CURVES[name], intercept=True)
    curve = ls.pareto(model, points=9)
    steps = np.hypot(np.diff(curve.loss) / np.ptp(curve.loss), np.diff(curve.penalty) / np.ptp(curve.penalty))
    assert steps.max() < 1.3 * steps.min()
    chords = np.diff(curve.loss) / np.diff(curve.penalty)
    assert (curve.slope[:-1] <= chords * (1 - 1e-9)).all() and (chords <= curve.slope[1:] * (1 - 1e-9)).all()
    inner = model.sweep(gamma=curve.gamma[1:])
    assert_allclose(curve.loss[1:] + curve.gamma[1:] * curve.penalty[1:], inner.objective, rtol=1e-8)


def test_a_radius_or_a_bound_also_has_a_curve():
    for model in (ls.robust_frobenius(A, y), ls.norm_ball(A, y)):
        curve = ls.pareto(model, points=5)
        assert_allclose(curve.penalty, np.linalg.norm(curve.x, axis=1))
        assert_allclose(curve.x[-1], np.linalg.lstsq(A, y)[0])


def test_a_penalty_of_ones_own_has_a_curve():
    curve = ls.pareto(catalogue.model_with(A, y, TERMS["own penalty"]), points=4)
    assert_allclose(curve.x[0], ls.box(A, y, upper=0.5).solve().x, atol=1e-4)
    assert_allclose(curve.x[-1], np.linalg.lstsq(A, y)[0], atol=1e-4)


def test_two_penalties_give_a_surface_above_its_tangent_planes():
    surface = ls.pareto(ls.fused_lasso(A, y), points=5)
    assert surface.shape == (5, 5) and surface.names == ("gamma_l1", "gamma_tv")
    sizes = np.column_stack([np.abs(surface.x).sum(axis=1), np.abs(np.diff(surface.x)).sum(axis=1)])
    assert_allclose(surface.penalty, sizes, atol=1e-12)
    for loss, size, slope in zip(surface.loss, sizes, surface.slope, strict=True):
        assert (surface.loss >= loss + (sizes - size) @ slope - 1e-8).all()
    assert surface.to_pandas().shape == (25, 5) and "surface" in repr(surface)
    assert ls.pareto(ls.fused_lasso(A, y, gamma_l1=1.0), "gamma_tv", points=3).shape == (3,)


def test_a_named_solver_traces_the_same_curve_and_it_shows_as_a_table():
    model = ls.lasso([[1, 2], [0, 1], [3, 1]], [4, 1, 0])
    curve, named = ls.pareto(model, points=20), ls.pareto(model, points=20, solver="SCS")
    np.testing.assert_allclose(named.x, curve.x, atol=1e-8)
    assert "Pareto curve of 20 points" in curve._repr_html_() and "a sample of 20" in repr(curve)
