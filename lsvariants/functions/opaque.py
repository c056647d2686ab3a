"""A user's own convex CVXPY penalty or constraints. We can evaluate it, but know neither conjugate nor faces."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight
from .base import Function, weighted


class Opaque(Function):
    """`build(unit∘z)` is a scalar expression, or a list of constraints."""

    degree = 0
    is_exact = False
    separable = True  # in that each row may have its own unit

    def __init__(self, build: Callable[[Any], Any], is_constraint: bool, unit: Weight = 1.0) -> None:
        self.build, self.is_constraint, self.unit = build, is_constraint, unit

    def expression(self, weight: Any, z: Any, *tails: Any) -> Any:
        built = self.build(z if np.all(self.unit == 1) else cp.multiply(self.unit, z))
        return built if self.is_constraint else weighted(weight, built)

    def _built_at(self, z: Array) -> Any:
        return self.build(cp.Variable(len(z), value=self.unit * z))

    def value(self, z: Array, weight: Weight) -> float:
        return 0.0 if self.is_constraint else weight * float(np.sum(self._built_at(z).value))

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        if not self.is_constraint:
            return 0.0
        worst = 0.0
        for here, nearby in zip(self._built_at(z), self._built_at(z + size), strict=True):
            sides = [np.abs(side.value) for side in (*here.args, *nearby.args)]
            scale = max(float(np.max(side, where=np.isfinite(side), initial=TINY)) for side in sides)
            worst = max(worst, float(np.max(np.nan_to_num(here.violation(), nan=np.inf))) / scale)
        return worst

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        return 0.0  # the solver's word that u is a subgradient

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        return Opaque(self.build, self.is_constraint, self.unit * unit), weight / value_unit
