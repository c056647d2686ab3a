"""A user's own convex CVXPY penalty or constraints. We can evaluate it, but know neither conjugate nor faces."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight
from .balancing import balanced, balanced_constraint, size_of, value_of
from .base import Face, Function, weighted


class Opaque(Function):
    """`build(unit∘z)` is a scalar expression, or a list of constraints. With no unit, z is the user's own x."""

    degree = 0
    is_exact = is_nonnegative = False
    _last: tuple[bytes | None, float] = None, 0.0
    separable = True  # in that each row may have its own unit

    def __init__(self, build: Callable[[Any], Any], is_constraint: bool, unit: Weight = None) -> None:
        self.build, self.is_constraint, self.is_scaled = build, is_constraint, unit is not None
        self.unit = 1.0 if unit is None else unit
        self._spare_trees: list[tuple[Any, Any]] = []

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        """A scaled z must come with a typical value."""
        built = self.build(cp.multiply(self.unit, z) if self.is_scaled else z)
        if self.is_scaled:
            built = list(map(balanced_constraint, built)) if self.is_constraint else balanced(built)
        return built if self.is_constraint else weighted(weight, built)

    def typical(self, unit: Weight, weight: Weight, rows: int) -> float:
        size = abs(self.value(unit * np.linspace(0.5, 1.5, rows), weight)) or abs(
            self.value(-unit * np.ones(rows), weight)
        )
        return size if np.isfinite(size) else 1.0

    def _built_at(self, z: Array) -> Any:
        return self.build(cp.Variable(len(z), value=self.unit * z))

    def value(self, z: Array, weight: Weight) -> float:
        if self.is_constraint:
            return 0.0
        if (last := self._last)[0] != z.tobytes():  # a certificate asks several times, and CVXPY is slow to answer
            last = self._last = z.tobytes(), self._evaluated(z)
        return weight * last[1]

    def _evaluated(self, z: Array) -> float:
        """A tree is taken from the spare ones while it holds z, so that threads never share one."""
        try:
            variable, tree = self._spare_trees.pop()
            variable.value = self.unit * z
        except IndexError:
            tree = self.build(variable := cp.Variable(len(z), value=self.unit * z))
        value = float(np.sum(value_of(tree)))
        self._spare_trees.append((variable, tree))
        return value

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        if not self.is_constraint:
            return 0.0
        worst = 0.0
        for here, nearby in zip(self._built_at(z), self._built_at(z + size), strict=True):
            scale = max(map(size_of, (*here.args, *nearby.args))) + TINY
            worst = max(worst, _violation(here) / scale)
        return worst

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        raise TypeError("a term of your own has no faces")

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        return 0.0  # the solver's word that u is a subgradient

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        scaled = Opaque(self.build, self.is_constraint, self.unit * unit)
        scaled._spare_trees = self._spare_trees
        return scaled, weight / value_unit


def _violation(constraint: Any) -> float:
    try:
        return float(np.max(np.nan_to_num(constraint.violation(), nan=np.inf)))
    except ValueError:  # as for `value_of`
        return np.inf
