"""The rule for each atom that is not a rewriting of others. Each is checked against CVXPY's own value."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from cvxpy.atoms.affine.unary_operators import NegExpression

from ..arrays import Array
from ..functions import Absolute, ExpectileSum, Function, GroupNorm, HalfSquare, HuberSum, Maximum, Pinball
from ..functions.trees import HUBER
from ..quantities import evaluate
from .forms import Form, NoRule
from .operators import reduced_into, spread
from .rewrites import inside_pos, is_two_norm, name_of, rewritten
from .scope import Scope


class Entries(NamedTuple):
    """An atom whose every entry is factor·function of `size` consecutive rows of z."""

    name: str
    function: Function
    z: Form
    size: int = 1
    factor: float = 1.0


def entries_of(node: Any, form: Callable[[Any], Form], scope: Scope) -> Entries:
    """`form` reads an argument."""
    found = _matched(node, form, scope)
    scope.confirm(node, _values(found, scope))
    return found


def _matched(node: Any, form: Callable[[Any], Form], scope: Scope) -> Entries:
    def real(argument: Any) -> Form:
        return form(argument).in_pairs() if argument.is_complex() else form(argument)

    name, inner = name_of(node), node.args[0]
    if name == "abs" and inner.is_complex():
        return Entries("modulus", GroupNorm(), real(inner), 2)
    if name == "abs":
        return Entries("absolute value", Absolute(), form(inner))
    if name == "Power" and node.p_used == 2:
        inner = inner.args[0] if name_of(inner) == "abs" else inner
        is_neg = type(inner) is NegExpression and name_of(inner.args[0]) == "minimum"
        if (z := inside_pos(rewritten(inner, scope) if is_neg else inner)) is not None and z.shape == node.shape:
            return Entries("squared hinge", ExpectileSum(0.0, 1.0), form(z))
        return Entries("square", HalfSquare(), real(inner), 1 + inner.is_complex(), 2.0)
    if type(node) is HUBER and len(node.args) == 1 and inner.is_real():
        return Entries("Huber", HuberSum(scope.scalar(node.M)), form(inner), 1, 2.0)
    if is_two_norm(node):
        owners = np.repeat(reduced_into(node), 1 + inner.is_complex())
        z = real(inner).picked(np.argsort(owners, kind="stable"))
        return Entries("2-norm", GroupNorm(), z, z.rows // node.size)
    if (hinged := inside_pos(node)) is not None:
        is_negated = type(hinged) is NegExpression  # so that pos(z) and neg(z) are seen to share z
        z = form(hinged.args[0] if is_negated else hinged).picked(spread(hinged, node.shape))
        return Entries("hinge", Pinball(float(is_negated)), z)
    if name == "max" and node.size == 1 and name_of(inner) == "abs" and inner.args[0].is_real():
        return Entries("∞-norm", Maximum(), form(inner.args[0]), inner.size)
    raise NoRule


def _values(entries: Entries, scope: Scope) -> Array:
    """Of each entry at each probe."""
    function, rows = entries.function, scope.at_probes(entries.z).real.reshape(len(scope.probes), -1, entries.size)
    if function.norm_order:
        return np.linalg.norm(rows, function.norm_order, axis=2)
    if isinstance(function, Pinball | ExpectileSum):
        return function.row_values(rows[..., 0])
    delta = evaluate(function.delta, scope.values) if isinstance(function, HuberSum) else np.inf
    slopes = np.clip(rows, -delta, delta)
    return entries.factor * (slopes * (rows - slopes / 2)).sum(axis=2)
