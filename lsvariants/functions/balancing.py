"""Rewrite a CVXPY expression so that each atom sees arguments near 1.

CVXPY gives every atom variables of its own, which a solver gets right only if they are near 1. So a
homogeneous atom is written as s^degree·atom(arguments/s), for s the size of its arguments' values.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.elementwise import Elementwise
from scipy import sparse

from ..arrays import Array, Weight, largest, power_of_two
from .trees import HUBER

PROBE_OCTAVES = 40  # far enough apart that an atom which is only nearly homogeneous shows it
SMALLEST_SHARE = 1e-6  # of the largest argument: a smaller one is mostly the last solve's error


def value_of(expression: Any) -> Array:
    """Dense, and NaN where an atom has no value, as λ_max of a matrix that is not symmetric."""
    try:
        with np.errstate(all="ignore"):
            value = expression.value
    except (ValueError, np.linalg.LinAlgError):
        return np.full(expression.shape, np.nan)
    return value.toarray() if sparse.issparse(value) else np.asarray(value)


def size_of(expression: Any) -> float:
    return largest(np.nan_to_num(np.abs(np.ravel(value_of(expression))), posinf=0))


def balanced(expression: Any) -> Any:
    s: Weight
    if expression.is_affine():
        return expression
    arguments = [balanced(argument) for argument in expression.args]
    if expression.is_atom_affine() or expression.parameters():
        return expression.copy(arguments)
    if type(expression) is cp.log:
        s = _entry_sizes(arguments)
        return cp.log(arguments[0] / s) + np.log(s)
    if type(expression) is cp.entr:
        s = _entry_sizes(arguments)
        return cp.multiply(s, cp.entr(arguments[0] / s)) - cp.multiply(np.log(s), arguments[0])
    if type(expression) is HUBER and len(arguments) == 1:  # its threshold is no argument
        s = float(power_of_two(size_of(arguments[0])))
        return s**2 * cp.huber(arguments[0] / s, expression.M.value / s)
    for scaled in ([not argument.is_constant() for argument in arguments], [True] * len(arguments)):
        if degree := _degree(expression, scaled):
            chosen = [argument for argument, each in zip(arguments, scaled, strict=True) if each]
            is_steep_at_zero = isinstance(expression, Elementwise) and degree < 1
            s = _entry_sizes(chosen) if is_steep_at_zero else float(power_of_two(max(map(size_of, chosen))))
            atom = expression.copy([a / s if each else a for a, each in zip(arguments, scaled, strict=True)])
            return cp.multiply(s**degree, atom)
    return expression.copy(arguments)


def _entry_sizes(arguments: list[Any]) -> Array:
    sizes = np.nan_to_num(np.abs(value_of(arguments[0])), posinf=0)
    return power_of_two(np.maximum(sizes, SMALLEST_SHARE * size_of(arguments[0])))


def _probe(argument: Any) -> Any:
    """A value inside the domain of every atom: positive, and symmetric and definite if it is square."""
    if argument.is_constant():
        return argument
    is_square = argument.ndim == 2 and argument.shape[0] == argument.shape[1]
    entries = 1.0 + np.arange(argument.size).reshape(argument.shape) % 3
    return cp.Constant(np.diag(np.diag(entries)) + 1 if is_square else entries)


def _degree(atom: Any, scaled: list[bool]) -> float | None:
    """The d for which the atom grows by t^d when the chosen arguments grow by t, if there is one."""

    def at(t: float) -> Array:
        probes = [t * _probe(a) if each else _probe(a) for a, each in zip(atom.args, scaled, strict=True)]
        return np.ravel(value_of(atom.copy(probes)))

    with np.errstate(all="ignore"):
        small, middle, large = at(2.0**-PROBE_OCTAVES), at(1.0), at(2.0**PROBE_OCTAVES)
        degree = float(np.log2(np.abs(large).max() / np.abs(middle).max()) / PROBE_OCTAVES)
        growth = np.exp2(PROBE_OCTAVES * degree)
        grows_evenly = np.allclose(np.array([large / growth, small * growth]), middle, 1e-12, 0)
    zero_stays = not any(size_of(a) for a, each in zip(atom.args, scaled, strict=True) if not each)
    return degree if np.isfinite(degree) and grows_evenly and (zero_stays or degree != 1) else None


def balanced_constraint(constraint: Any) -> Any:
    if not isinstance(constraint, cp.constraints.Inequality) or constraint.parameters():
        return constraint
    return balanced(constraint.expr) / float(power_of_two(max(map(size_of, constraint.args)))) <= 0
