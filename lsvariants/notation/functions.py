"""Write down a function φ: in its own notation, or as read off its CVXPY expression."""

from typing import Any

import cvxpy as cp

from .atoms import transcribed
from .formula import ONE, Formula
from .page import Page


def applied(function: Any, z: Formula, page: Page, rows: int, weights: Formula = ONE) -> Formula:
    """φ(z). The `weights` multiply each row's share of a sum, or each row inside any other norm."""
    if not weights.is_vector and weights != ONE:
        return weights * applied(function, z, page, rows)
    if (own := function.written(z, weights, page)) is not None:
        return own
    if function.separable:
        return from_expression(function, weights, z, [], page, rows)
    return from_expression(function, ONE, weights * z, [], page, rows)


def from_expression(
    function: Any, weight: Formula, z: Formula, epigraph_rows: list[Formula], page: Page, rows: int
) -> Formula:
    """weight·φ(z, *tails) for a φ with no notation of its own, read off its CVXPY expression."""
    known: dict[int, Formula] = {}

    def leaf(formula: Formula, made: Any) -> Any:
        known[id(made)] = formula
        return made

    function = function.settings(lambda value: leaf(page.quantity(value, "setting"), cp.Parameter(nonneg=True)))
    factor = 1.0 if weight == ONE else leaf(weight, cp.Parameter(rows if weight.is_vector else (), nonneg=True))
    leaves = [leaf(z, cp.Variable(rows)), *(leaf(epigraph_row, cp.Variable()) for epigraph_row in epigraph_rows)]
    return transcribed(function.expression(factor, *leaves), known, page)
