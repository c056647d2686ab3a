"""A user's own convex CVXPY penalty or constraints. We can evaluate it, but know neither conjugate nor faces."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight, largest, power_of_two
from .base import Face, Function, weighted


class Opaque(Function):
    """`build(unit∘z)` is a scalar expression, or a list of constraints. With no unit, z is the user's own x."""

    degree = 0
    is_exact = False
    separable = True  # in that each row may have its own unit

    def __init__(self, build: Callable[[Any], Any], is_constraint: bool, unit: Weight = None) -> None:
        self.build, self.is_constraint, self.is_scaled = build, is_constraint, unit is not None
        self.unit = 1.0 if unit is None else unit

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        """A scaled z must come with a typical value."""
        built = self.build(cp.multiply(self.unit, z) if self.is_scaled else z)
        if self.is_scaled:
            built = list(map(_balanced_constraint, built)) if self.is_constraint else _balanced(built)
        return built if self.is_constraint else weighted(weight, built)

    def typical(self, unit: Weight, weight: Weight, rows: int) -> float:
        size = abs(self.value(unit * np.linspace(0.5, 1.5, rows), weight)) or abs(
            self.value(-unit * np.ones(rows), weight)
        )
        return size if np.isfinite(size) else 1.0

    def _built_at(self, z: Array) -> Any:
        return self.build(cp.Variable(len(z), value=self.unit * z))

    def value(self, z: Array, weight: Weight) -> float:
        return 0.0 if self.is_constraint else weight * float(np.sum(self._built_at(z).value))

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        if not self.is_constraint:
            return 0.0
        worst = 0.0
        for here, nearby in zip(self._built_at(z), self._built_at(z + size), strict=True):
            scale = max(map(_size, (*here.args, *nearby.args))) + TINY
            worst = max(worst, float(np.max(np.nan_to_num(here.violation(), nan=np.inf))) / scale)
        return worst

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        raise TypeError("a term of your own has no faces")

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        return 0.0  # the solver's word that u is a subgradient

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        return Opaque(self.build, self.is_constraint, self.unit * unit), weight / value_unit


def _size(expression: Any) -> float:
    with np.errstate(all="ignore"):
        return largest(np.nan_to_num(np.ravel(expression.value), posinf=0, neginf=0))


def _balanced(expression: Any) -> Any:
    """The same expression with each homogeneous atom written as s^degree·atom(arguments/s), for s their size.

    CVXPY gives every atom variables of its own, which a solver gets right only if they are near 1.
    """
    if expression.is_affine():
        return expression
    arguments = [_balanced(argument) for argument in expression.args]
    if isinstance(expression, cp.log):
        s = float(power_of_two(_size(arguments[0])))
        return cp.log(arguments[0] / s) + np.log(s)
    if isinstance(expression, type(cp.huber(0))) and not expression.parameters():  # its threshold is no argument
        s = float(power_of_two(_size(arguments[0])))
        return s**2 * cp.huber(arguments[0] / s, expression.M.value / s)
    if not expression.is_atom_affine() and not expression.parameters():
        varying = [not argument.is_constant() for argument in arguments]
        for scaled in (varying, [True] * len(arguments)):
            if degree := _degree(expression, scaled):
                s = float(power_of_two(max(_size(a) for a, each in zip(arguments, scaled, strict=True) if each)))
                return s**degree * expression.copy(
                    [a / s if each else a for a, each in zip(arguments, scaled, strict=True)]
                )
    return expression.copy(arguments)


def _degree(atom: Any, scaled: list[bool]) -> float | None:
    """The d for which the atom grows by t^d when the chosen arguments grow by t, if there is one."""

    def at(t: float) -> Array:
        probes = [a if a.is_constant() else 1 + np.arange(a.size).reshape(a.shape) % 3 for a in atom.args]
        return np.ravel(
            atom.copy([cp.Constant(t) * p if each else p for p, each in zip(probes, scaled, strict=True)]).value
        )

    with np.errstate(all="ignore"):
        small, middle, large = at(2.0**-40), at(1.0), at(2.0**40)
        degree = float(np.log2(np.abs(large).max() / np.abs(middle).max()) / 40)
        grows_evenly = np.allclose(
            np.array([large / 2.0 ** (40 * degree), small * 2.0 ** (40 * degree)]), middle, 1e-12, 0
        )
    zero_stays = all(not np.any(a.value) for a, each in zip(atom.args, scaled, strict=True) if not each)
    return degree if np.isfinite(degree) and grows_evenly and (zero_stays or degree != 1) else None


def _balanced_constraint(constraint: Any) -> Any:
    if not isinstance(constraint, cp.constraints.Inequality) or constraint.parameters():
        return constraint
    return _balanced(constraint.expr) / float(power_of_two(max(map(_size, constraint.args)))) <= 0
