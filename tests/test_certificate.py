"""The certificate never flatters a point, and a failure is loud and leaves nothing behind."""

import cvxpy as cp
import numpy as np
import pytest
from catalogue import TERM_NAMES, data, model_with, terms

import lsvariants as ls
from lsvariants.solving import attempts, continuation
from lsvariants.solving.active_set import crossover

A, y = data()
TERMS = terms(A)
LOOSE = [("SCS", {"max_iters": 10}), ("SCS", {"eps_abs": 1e-2, "eps_rel": 1e-2}), ("CLARABEL", {"max_iter": 3})]


@pytest.mark.parametrize("name", [name for name in TERM_NAMES if not name.startswith("own") and name != "structured"])
def test_a_gap_never_understates_the_error(name):
    model = model_with(A, y, TERMS[name])
    least = model.problem.solve(solver="CLARABEL")
    for solver, options in LOOSE:
        fit = model.solve(solver=solver, solver_options=options, polish=False)
        assert fit.certificate == "duality gap" or name in ("scenarios", "budget of two pieces", "each entry")
        if fit.certificate == "duality gap":
            assert (fit.objective - least) / fit.objective <= fit.optimality + 1e-7  # the reference's own error


def test_a_small_gradient_does_not_pass_for_a_small_error():
    U, _, Vt = np.linalg.svd(A, full_matrices=False)
    B = (U * np.logspace(0, -11, 8)) @ Vt
    least = 0.5 * np.sum((y - U @ (U.T @ y)) ** 2)
    raw = ls.least_squares(B, y).solve(solver="SCS", polish=False)
    assert 0.01 < (raw.objective - least) / raw.objective <= raw.optimality
    assert ls.least_squares(B, y).solve().objective == pytest.approx(least, rel=1e-3)  # B itself is rounded


def test_duals_are_the_multipliers_in_the_users_units():
    B, z = 1e3 * A * np.logspace(-2, 2, 8), 1e-2 * y
    fit = ls.lasso(B, z, 30.0).solve()
    np.testing.assert_allclose(fit.duals["loss"], fit.residual, rtol=1e-9)
    np.testing.assert_allclose(fit.duals["l1"], -B.T @ fit.residual, rtol=1e-8)
    fit = ls.nonnegative(B, z).solve()
    np.testing.assert_allclose(fit.duals["nonnegative"], B.T @ fit.residual, atol=1e-8)
    fit = ls.total_variation(B, z, 30.0).solve()
    np.testing.assert_allclose(fit.duals["total_variation"], np.cumsum(B.T @ fit.residual)[:-1], rtol=1e-7)
    fit = ls.norm_ball(A, y, 1.0).solve()
    assert fit.duals["norm_ball"] == pytest.approx(np.linalg.norm(A.T @ fit.residual))


def test_a_term_of_ones_own_says_how_it_was_checked():
    fit = ls.Model(A, y, penalties=[lambda x: 1.5 * cp.quad_over_lin(x, cp.minimum(1, 9 + x[0]))]).solve()
    assert (fit.certificate, fit.polished) == ("solver's multipliers", False)
    np.testing.assert_allclose(fit.x, ls.ridge(A, y, 3.0).solve().x, atol=1e-6)


@pytest.mark.parametrize(("a", "b"), [(1e-6, 1e-6), (1e5, 1e-3), (1.0, 1e7)])
def test_a_term_of_ones_own_is_right_in_any_units(a, b):
    penalty = ls.Model(a * A, b * y, penalties=[lambda x: 3 * a * b * cp.norm1(x)]).solve()
    np.testing.assert_allclose(penalty.x * a / b, ls.lasso(A, y, 3.0).solve().x, atol=1e-4)
    constraint = ls.Model(a * A, b * y, constraints=[lambda x: cp.norm(x) <= b / a]).solve()
    np.testing.assert_allclose(constraint.x * a / b, ls.norm_ball(A, y, 1.0).solve().x, atol=1e-4)


def test_a_crippled_solver_raises_with_its_best_point_and_leaks_nothing():
    model = ls.Model(A, y, constraints=[lambda x: cp.norm(x, 3) <= 1])
    with pytest.raises(ls.InaccurateError) as raised:
        model.solve(solver="CLARABEL", solver_options={"max_iter": 2})
    assert raised.value.best.optimality > 1e-6
    assert model.solve(solver="CLARABEL").optimality <= 1e-6
    assert model.x.value is None


def test_with_no_solver_named_the_other_one_is_tried_and_recorded():
    fit = ls.Model(A, y, constraints=[lambda x: cp.norm(x, 3) <= 1]).solve(solver_options={"max_iter": 1})
    assert fit.solver == "SCS" and fit.attempts[0].startswith("CLARABEL")


@pytest.mark.parametrize("solver", [None, "CLARABEL"])
def test_a_failed_polish_leaves_the_solvers_certified_point(monkeypatch, solver):
    expected = ls.lasso(A, y, 3.0).solve()
    for module in (attempts, crossover, continuation):
        monkeypatch.setattr(module, "polish", lambda *arguments, **keywords: None)
    fit = ls.lasso(A, y, 3.0).sweep(gamma=[3.0], solver=solver)[0]
    assert fit.support.tolist() == expected.support.tolist() and fit.solver == (solver or "continuation")
    assert -expected.optimality <= fit.objective / expected.objective - 1 <= fit.optimality <= 1e-6


@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_an_infeasible_model_names_just_the_constraints_in_conflict(unit):
    constraints = [ls.Monotone(), ls.Simplex(unit), ls.NormBall(9 * unit), ls.Box(upper=0.1 * unit, name="cap")]
    with pytest.raises(ls.InfeasibleError, match="simplex, cap") as raised:
        ls.Model(A, y, constraints=constraints).solve()
    assert raised.value.conflict == ("simplex", "cap")


def test_a_bound_that_cannot_be_met_comes_with_the_smallest_that_can():
    smallest = np.linalg.norm(A @ np.linalg.lstsq(A, y)[0] - y)
    for bound in (0.0, smallest * (1 - 1e-4)):
        with pytest.raises(ls.InfeasibleError, match=f"smallest that can be met is {smallest:.9g}"):
            ls.basis_pursuit(A, y, bound).solve()


def test_other_solvers_work_by_name_or_are_refused_with_those_that_would_do():
    fit = ls.lasso(A, y, 3.0).solve(solver="osqp")
    assert fit.solver == "OSQP"
    np.testing.assert_allclose(fit.x, ls.lasso(A, y, 3.0).solve().x, rtol=1e-10, atol=0)
    with pytest.raises(ValueError, match="'OSQP' cannot.*CLARABEL.*SCS"):
        ls.robust_frobenius(A, y, 0.1).solve(solver="OSQP")
    with pytest.raises(ValueError, match="unknown.*CLARABEL"):
        ls.lasso(A, y, 3.0).solve(solver="clarabell")


def test_a_budget_on_ones_own_penalty_far_below_the_data():
    quartic = ls.CustomPenalty(function=lambda x: cp.sum(x**4))
    fit = ls.Model(A, 1000 * y, constraints=[ls.Budget(quartic, 2000.0)]).solve()
    assert np.sum(fit.x**4) == pytest.approx(2000, rel=1e-6)
    np.testing.assert_allclose(-A.T @ fit.residual, 4 * fit.equivalent_gamma * fit.x**3, rtol=1e-2)


def test_a_failure_on_a_singular_matrix_names_the_cause():
    t = np.linspace(0, 1, 80)
    model = ls.chebyshev(np.exp(-((t[:, None] - t) ** 2) / 0.02), np.random.default_rng(0).standard_normal(80))
    with pytest.raises(ls.InaccurateError, match="singular to working precision"):
        model.solve(tolerance=1e-16)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", ["cone", "repeated row", "monotone"])
def test_a_huge_x_does_not_hide_constraints_in_conflict(kind, seed):
    rng, n = np.random.default_rng(seed), 60
    blur = np.exp(-((np.subtract.outer(np.linspace(0, n, 30), np.arange(n)) / 2) ** 2))
    B, gap, ends = rng.standard_normal((3, n)), [1e-3, 0.1, 30][seed % 3], np.eye(n)[:1] - np.eye(n)[-1:]
    constraints = {
        "cone": [ls.Cone(B), ls.Equality(B[:2], [gap, -gap])],
        "repeated row": [ls.Equality(B[[0, 0]], [0, gap])],
        "monotone": [ls.Monotone(), ls.Equality(ends, [gap])],
    }[kind]
    loss, Y = [ls.SquaredLoss(), ls.L1Loss()][seed % 2], rng.standard_normal((2, 30))
    with pytest.raises(ls.InfeasibleError) as failure:
        ls.Model(blur * (blur > 1e-3), Y[0], loss=loss, constraints=constraints).sweep(y=Y)
    assert not len(failure.value.path)
