"""A user's own convex CVXPY penalty or constraints. We can evaluate it, but know neither conjugate nor faces."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight
from .balancing import balanced, balanced_constraint, size_of
from .base import Face, Function, weighted
from .trees import value_at


class Opaque(Function):
    """`build(unit∘z)` is a scalar expression, or a list of constraints. With no unit, z is the user's own x."""

    degree = 0
    is_exact = is_nonnegative = False
    _last: tuple[bytes | None, float] = None, 0.0
    separable = True  # in that each row may have its own unit

    def __init__(self, build: Callable[[Any], Any], is_constraint: bool, unit: Weight = None) -> None:
        self.build, self.is_constraint, self.is_scaled = build, is_constraint, unit is not None
        self.unit = 1.0 if unit is None else unit
        self._trees: dict[int, tuple[int, Any]] = {}  # for each length of z, a variable's id and its expression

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
        """NaN where an atom has no value."""
        if len(z) not in self._trees:
            self._trees[len(z)] = (variable := cp.Variable(len(z))).id, self.build(variable)
        key, tree = self._trees[len(z)]
        with np.errstate(all="ignore"), suppress(ValueError, np.linalg.LinAlgError):
            return float(np.sum(value_at(tree, {key: self.unit * z})))
        return np.nan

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
        scaled._trees = self._trees
        return scaled, weight / value_unit


def _violation(constraint: Any) -> float:
    try:
        return float(np.max(np.nan_to_num(constraint.violation(), nan=np.inf)))
    except ValueError:  # as for `value_of`
        return np.inf
