"""Uniqueness, and each coefficient's range over the optimal set."""

import catalogue
import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lsvariants as ls

A, y = catalogue.data(20, 6)
REPEATED = np.column_stack([A[:, :5], A[:, 0]])


def searched_ranges(model, intercept):
    """The extremes of each coefficient, as the solutions of the objective slightly tilted along it."""
    variables = cp.hstack([model.x, model.intercept]) if intercept else model.x
    direction, limits = cp.Parameter(variables.size), []
    tilted = cp.Problem(cp.Minimize(model.problem.objective.expr + direction @ variables), model.problem.constraints)
    for row in np.vstack([np.eye(variables.size), -np.eye(variables.size)]):
        direction.value = 1e-4 * row
        tilted.solve(solver="CLARABEL", warm_start=False, tol_gap_rel=1e-9, tol_gap_abs=1e-9)
        limits.append(np.abs(row) @ variables.value)
    return np.reshape(limits, (2, -1))


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("name", catalogue.TERM_NAMES)
def test_ranges_match_a_search_for_every_term(name):
    intercept = len(name) % 2 == 0
    model = catalogue.model_with(
        REPEATED, y, catalogue.terms(REPEATED)[name], ls.Box(-3, 3, name="limits"), intercept=intercept
    )
    ranges, expected = ls.coefficient_ranges(model), searched_ranges(model, intercept)
    found = np.column_stack([[ranges.lower, ranges.upper], ranges.intercept])[:, : 6 + intercept]
    assert_allclose(found, expected, atol=0.02)
    assert ls.is_unique(model) == ranges.unique == (np.ptp(expected, axis=0).max() < 0.04)


@pytest.mark.parametrize("unit", [1.0, 1e-8, 1e8])
def test_repeated_columns_share_a_lasso_coefficient(unit):
    merged = ls.lasso(A[:, :5], y, 2.0).solve().x
    ranges = ls.coefficient_ranges(ls.lasso(unit * REPEATED, y), gamma=2.0 * unit)
    assert_allclose(ranges.lower * unit, [0, *merged[1:], 0])
    assert_allclose(ranges.upper * unit, [*merged, merged[0]])
    assert list(ranges.to_pandas()) == ["lower", "x", "upper"]
    assert ls.is_unique(ls.elastic_net(unit * REPEATED, y, 2.0 * unit**2))


def test_known_answers():
    wide, target = catalogue.data(6, 10)
    assert ls.is_unique(ls.lasso(wide, target, 0.1)) and ls.is_unique(ls.basis_pursuit(wide, target))
    assert not ls.is_unique(ls.least_squares(wide, target))
    assert ls.is_unique(ls.nonnegative([[1, 1]], [0])) and ls.is_unique(ls.lasso([[1, 1]], [1], 1.0))
    assert ls.is_unique(ls.total_variation(None, np.sin(np.arange(3000) / 100), 1.0))
    median = ls.coefficient_ranges(ls.least_absolute(np.ones((4, 1)), [1, 2, 5, 9]))
    assert_allclose([median.lower, median.upper], [[2], [5]])
    disc = ls.coefficient_ranges(ls.norm_ball([[1, 0]], [3], radius=5))
    assert_allclose([disc.lower, disc.upper], [[3, -4], [3, 4]], atol=1e-6)


def test_a_constant_column_trades_with_the_intercept():
    ranges = ls.coefficient_ranges(ls.nonnegative(np.full((3, 1), 2.0), [1, 2, 6], intercept=True))
    assert_allclose([ranges.lower[0], ranges.upper[0], *ranges.intercept], [0, np.inf, -np.inf, 3])


def test_ranges_show_the_coefficients_that_can_move():
    ranges = ls.coefficient_ranges(ls.least_squares(np.eye(19, 20), np.ones(19)))
    assert "1 of 20 coefficients can move" in repr(ranges) and "<td>x[19]</td><td>-inf</td>" in ranges._repr_html_()


def test_a_named_solver_finds_the_solution_that_the_ranges_start_from():
    ranges = ls.coefficient_ranges(ls.lasso([[1, 1]], [1], gamma=0.25), solver="SCS")
    assert ranges.solution.solver == "SCS" and ranges.upper == pytest.approx([0.75, 0.75])
