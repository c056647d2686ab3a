"""Take a scalar apart into a weighted sum of the entries of nonlinear atoms, affine expressions and constants."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression

from ..arrays import Array
from ..quantities import evaluate, names_in
from .forms import NoRule, lifted, product, transposed, varies
from .operators import COMPLEX_PARTS, factors_of, is_affine_atom, matrix_product, operators, spread
from .rewrites import as_hinges, rewritten
from .scope import Scope

_PRODUCTS = (cp.multiply, DivExpression, MulExpression)


class Weights(NamedTuple):
    """Π factors · entries. The factors are scalar parameters, kept apart so that sweeping one changes one number."""

    entries: Any
    factors: tuple[Any, ...] = ()
    is_signed: bool = False  # whether a parameter may change their sign

    @property
    def strength(self) -> Any:
        return reduce(partial(lifted, np.multiply), self.factors) if self.factors else 1.0

    def times(self, strength: Any) -> "Weights":
        if varies(strength):
            return self._replace(factors=(strength, *self.factors))
        return self.each(np.multiply, strength)

    def each(self, function: Any, *others: Any) -> "Weights":
        return self._replace(entries=lifted(function, *others, self.entries))

    def present(self, scope: Scope) -> Array:
        return evaluate(self.strength, scope.values) * evaluate(self.entries, scope.values)

    def frozen(self, scope: Scope) -> Array:
        scope.frozen.update(names_in(self.strength), names_in(self.entries))
        return self.present(scope)

    def with_fixed_entries(self, scope: Scope) -> "Weights":
        if not (self.is_signed or varies(self.entries)):
            return self
        return Weights(self.frozen(scope))


Summand = tuple[Any, Weights]


def summands(node: Any, scope: Scope) -> list[Summand]:
    """The sum of a node's entries, in parts. If CVXPY's value is not the sum of theirs, the node stays whole."""
    whole = Weights(np.ones(node.size))
    found = list(_split(node, whole, scope))
    try:
        with np.errstate(all="ignore"):
            values = np.hstack([scope.probed(part) * weights.present(scope) for part, weights in found])
            if len(found) > 1 or found[0][0] is not node:
                total = node if node.size == 1 else cp.sum(node)
                scope.confirm(total, values.sum(axis=1)[:, None], np.abs(values).sum(axis=1)[:, None])
    except NoRule:
        return [(node, whole)]
    return found


def _split(node: Any, weights: Weights, scope: Scope) -> Iterator[Summand]:
    node = rewritten(node, scope)
    if not node.is_constant() and (hinges := as_hinges(node, scope)) is not None:
        node = hinges
    try:
        parts = _pulled_back(node, weights, scope) if _is_worth_splitting(node, scope) else None
    except NoRule:
        parts = None
    if parts is None:
        yield node, weights
    for argument, its_weights in parts or ():
        yield from _split(argument, its_weights, scope)


def _is_worth_splitting(node: Any, scope: Scope) -> bool:
    """An affine expression is split only to find a parameter that multiplies it, or what a plain sum is of."""
    if node.is_constant() or not is_affine_atom(node) or type(node) in COMPLEX_PARTS:
        return False
    if any(arg.is_complex() for arg in node.args):
        return False
    return not node.is_affine() or type(node) in (Sum, NegExpression, cp.multiply) or bool(scope.parameters_in(node))


def _pulled_back(node: Any, weights: Weights, scope: Scope) -> list[Summand]:
    if type(node) not in _PRODUCTS or not scope.parameters_in((factors := factors_of(node))[0]):
        return [(arg, weights.each(product, transposed(matrix))) for arg, matrix in operators(node, scope)]
    constant, other = factors
    if type(node) is MulExpression:
        constant = next(arg for arg in node.args if arg is not other)
        matrix_product(node, np.zeros(constant.shape))  # so that a shape with no rule is found now
        matrix = scope.quantity(constant, partial(matrix_product, node))
        return [(other, weights.each(lambda M, w: M.T @ w, matrix)._replace(is_signed=True))]
    if other.shape != node.shape:
        raise NoRule
    if constant.size > 1:
        positions = spread(constant, node.shape)
        return [(other, weights.each(lambda c, w: c[positions] * w, scope.quantity(constant))._replace(is_signed=True))]
    if constant.is_nonpos():
        constant, weights = -constant, weights.each(np.negative)
    is_signed = weights.is_signed or not constant.is_nonneg() and other.is_affine()
    return [(other, Weights(weights.entries, (*weights.factors, scope.scalar(constant)), is_signed))]
