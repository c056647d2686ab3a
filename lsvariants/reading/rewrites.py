"""Atoms that are spelled in terms of the few which the reader knows: abs, square, huber, the 2-norm and maxima."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from .forms import NoRule
from .operators import factors_of, unpromoted
from .roots import root_of
from .scope import Scope


def name_of(node: Any) -> str:
    """The name of one of CVXPY's own classes. A user's subclass may compute anything, and so has no rule."""
    kind = type(node)
    return kind.__name__.removesuffix("Approx") if kind.__module__.startswith("cvxpy.") else kind.__qualname__ + "?"


def is_two_norm(node: Any) -> bool:
    return name_of(node) == "Pnorm" and node.p == 2


def _along(reduction: Callable[..., Any], entries: Any, node: Any) -> Any:
    return reduction(entries, axis=node.axis, keepdims=node.keepdims)


def _magnitude(node: Any) -> Any:
    return cp.abs(node) if node.is_complex() else node


def _abs(node: Any, scope: Scope) -> Any:
    inner = node.args[0]
    return node if inner.is_affine() else inner if inner.is_nonneg() else -inner


def _negation(node: Any, scope: Scope) -> Any:
    inner = rewritten(node.args[0], scope)
    return inner.args[0] if type(inner) is NegExpression else node if inner is node.args[0] else -inner


def _power(node: Any, scope: Scope) -> Any:
    inner, p = node.args[0], scope.frozen_value(node.p)
    if p == 2 and is_two_norm(inner):
        return _along(cp.sum, cp.square(_magnitude(inner.args[0])), inner)
    if p == 2 and name_of(inner) == "abs" and inner.args[0].is_real():
        return cp.square(inner.args[0])
    return inner if p == 1 else node


def _quad_over_lin(node: Any, scope: Scope) -> Any:
    entries, divisor = node.args
    if not divisor.is_constant():
        return node
    total = _along(cp.sum, cp.square(_magnitude(entries)), node)
    return total if isinstance(divisor, cp.Constant) and divisor.value == 1 else total / cp.abs(divisor)


def _quad_form(node: Any, scope: Scope) -> Any:
    x, P = node.args
    if not P.is_constant():
        return node
    matrix, sign = scope.frozen_value(P), 1.0 if node.is_convex() else -1.0
    matrix = sign * (matrix if sparse.issparse(matrix) else np.atleast_2d(matrix))
    root = root_of(matrix.astype(np.result_type(matrix.dtype, float)))
    if not root.shape[0]:
        return cp.Constant(np.zeros(node.shape))
    return sign * cp.sum(cp.square(_magnitude(cp.Constant(root) @ (x if x.ndim == 1 else cp.vec(x, order="C")))))


def _unscaled(node: Any) -> tuple[Any, Any]:
    """A scalar constant, and what it multiplies."""
    if type(node) is NegExpression:
        factor, base = _unscaled(node.args[0])
        return -factor, base
    if type(node) is cp.multiply and (factors := factors_of(node))[0].size == 1:
        return factors
    return 1.0, node


def inside_pos(node: Any) -> Any:
    """z, if the node is max(z, 0)."""
    others = [arg for arg in node.args if not arg.is_zero()] if name_of(node) == "maximum" else []
    return others[0] if len(others) == 1 and len(node.args) == 2 else None


def padded_parts(node: Any) -> tuple[Any, Any] | None:
    """w and the scalar t ≥ 0, if the node is ‖|w| + t‖₂, the worst case of a residual whose rows each move by t."""
    if not (is_two_norm(node) and node.size == 1 and type(inner := node.args[0]) is AddExpression and inner.ndim == 1):
        return None
    sizes, spread, *more = sorted(map(unpromoted, inner.args), key=lambda arg: -arg.size)
    is_plain = not more and name_of(sizes) == "abs" and sizes.args[0].is_affine() and sizes.args[0].is_real()
    is_scalar = spread.size == 1 < sizes.size and spread.is_nonneg() and not spread.is_constant()
    return (sizes.args[0], spread) if is_plain and is_scalar else None


def _are_opposite_halves(a: Any, b: Any, scope: Scope) -> bool:
    """Whether they are pos(z)² and pos(−z)², of which one is always zero."""
    sides = [inside_pos(each.args[0]) if name_of(each) == "Power" and each.p_used == 2 else None for each in (a, b)]
    if not all(z is not None and z.is_affine() and not scope.parameters_in(z) for z in sides):
        return False
    return np.array_equal(scope.probed(sides[0]), -scope.probed(sides[1]))


def as_hinges(node: Any, scope: Scope) -> Any:
    """A maximum of two as a sum with `pos`, which an objective takes with no new variable; None if it is not one."""
    if name_of(node) != "maximum" or len(node.args) != 2:
        return None
    a, b = sorted(node.args, key=lambda arg: arg.is_constant())
    if b.is_zero():
        summands = sorted(a.args, key=lambda arg: arg.is_constant()) if type(a) is AddExpression else ()
        if len(summands) == 2 and name_of(size := summands[0]) == "abs" and size.args[0].is_real():
            z, shift = size.args[0], summands[1]
            if z.is_affine() and shift.is_constant() and shift.is_nonpos():  # a dead zone
                return cp.pos(z + shift) + cp.pos(shift - z)
        return None
    (first, base), (second, other) = _unscaled(a), _unscaled(b)
    if base is other and base.is_affine():  # a pinball
        return cp.minimum(first, second) * base + cp.abs(first - second) * cp.pos(base)
    if a.is_nonneg() and b.is_nonneg() and _are_opposite_halves(base, other, scope):
        return a + b
    return b + cp.pos(a - b) if b.is_constant() or a.is_affine() and b.is_affine() else None


_RULES: dict[str, Callable[[Any, Scope], Any]] = {
    "NegExpression": _negation,
    "abs": _abs,
    "norm1": lambda node, _: _along(cp.sum, cp.abs(node.args[0]), node),
    "norm_inf": lambda node, _: _along(cp.max, cp.abs(node.args[0]), node),
    "min": lambda node, _: -_along(cp.max, -node.args[0], node),
    "minimum": lambda node, _: -cp.maximum(*(-arg for arg in node.args)),
    "Power": _power,
    "quad_over_lin": _quad_over_lin,
    "QuadForm": _quad_form,
}


def rewritten(node: Any, scope: Scope) -> Any:
    """The node in its simplest spelling. One whose value would change stays as it is."""
    if name_of(node) in ("norm1", "quad_over_lin", "Sum") and not node.args[0].size:
        return cp.Constant(np.zeros(node.shape))
    if (rule := _RULES.get(name_of(node))) is None or node.is_constant():
        return node
    try:
        if (simpler := rule(node, scope)) is node:
            return node
        scope.confirm(node, scope.probed(simpler))
    except NoRule:
        return node
    return rewritten(simpler, scope)
