"""How each function φ is written."""

from typing import Any

import cvxpy as cp
import numpy as np

from ..functions import Absolute, Function, GroupNorm, HalfSquare, HuberSum, Maximum
from .atoms import transcribed
from .formula import ATOM, HALF, ONE, PRODUCT, Formula, fill
from .page import Page

_HUBER = r"h_{#1}(t) = \tfrac{1}{2} t^2 \text{ if } |t| \le #1, \text{ else } #1 \, (|t| - #1 / 2)"


def applied(function: Function, z: Formula, page: Page, rows: int, weights: Formula = ONE) -> Formula:
    """φ(z). The `weights` multiply each row's share of a sum, or each row inside any other norm."""
    if not weights.is_vector and weights != ONE:
        return weights * applied(function, z, page, rows)
    kind, each = type(function), weights.is_vector
    if kind is HalfSquare and each:
        return HALF * fill("#1 @ cp.square(#2)", r"\sum_i {#1}_i \, {!2}_i^2", weights, z, binding=PRODUCT)
    if kind is HalfSquare:
        return HALF * fill("cp.sum_squares(#1)", r"\|#1\|_2^2", z)
    if kind is Absolute and each:
        return fill("#1 @ cp.abs(#2)", r"{#1}^\top |#2|", weights, z, binding=PRODUCT)
    if kind is Absolute:
        return fill("cp.norm1(#1)", r"\|#1\|_1", z)
    if isinstance(function, HuberSum):
        delta = page.quantity(function.delta, "delta")
        page.remark(fill("", _HUBER, delta).latex)
        code, share = ("#3 @ cp.huber(#1, #2)", r"{#3}_i \, ") if each else ("cp.sum(cp.huber(#1, #2))", "")
        return fill(f"0.5 * {code}", rf"\sum_i {share}h_{{#2}}({{!1}}_i)", z, delta, weights, binding=PRODUCT)
    if kind is Maximum:
        return fill("cp.max(cp.abs(#1))", r"\|#1\|_\infty", weights * z)
    if isinstance(function, GroupNorm) and function.groups is None:
        return fill("cp.norm2(#1)", r"\|#1\|_2", weights * z)
    if isinstance(function, GroupNorm) and function.groups is not None:
        ends = np.cumsum(function.groups.sizes).tolist()
        spans = page.define("spans", repr(list(zip([0, *ends], ends, strict=False))), "")
        return fill("sum(cp.norm2(!1[a:b]) for a, b in #2)", r"\sum_g \|{!1}_g\|_2", weights * z, spans, binding=ATOM)
    if function.separable:
        return from_expression(function, weights, z, [], page, rows)
    return from_expression(function, ONE, weights * z, [], page, rows)


def from_expression(
    function: Function, weight: Formula, z: Formula, epigraph_rows: list[Formula], page: Page, rows: int
) -> Formula:
    """weight·φ(z, *tails) for a φ with no notation above, read off its CVXPY expression."""
    known: dict[int, Formula] = {}

    def leaf(formula: Formula, made: Any) -> Any:
        known[id(made)] = formula
        return made

    function = function.settings(lambda value: leaf(page.quantity(value, "setting"), cp.Parameter(nonneg=True)))
    factor = 1.0 if weight == ONE else leaf(weight, cp.Parameter(rows if weight.is_vector else (), nonneg=True))
    leaves = [leaf(z, cp.Variable(rows)), *(leaf(epigraph_row, cp.Variable()) for epigraph_row in epigraph_rows)]
    return transcribed(function.expression(factor, *leaves), known, page)
