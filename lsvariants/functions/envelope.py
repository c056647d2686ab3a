"""The largest value of another function when each w_i can move by up to radius·t_i, as a function of (w, t)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import Array, Weight, at
from .base import Face, Function, weighted_sum
from .uneven import Uneven


@dataclass(frozen=True, eq=False)
class Envelope(Function):
    """z is w above t. A weight for each row is given twice, once for each half.

    An even `inner` is worst at |w| + `radius`·t. An `Uneven` one is worst at one end of each row's interval.
    Its kinks lie where w_i and t_i are in some ratio, which no face describes, so a conic solver finds them.
    """

    inner: Function
    radius: Any
    is_exact = False

    @property
    def degree(self) -> int:  # type: ignore[override]
        return self.inner.degree

    @property
    def linear_beyond(self) -> float:
        return self.inner.linear_beyond

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        rows = z.size // 2
        w, t, weight = z[:rows], z[rows:], weight[:rows] if getattr(weight, "ndim", 0) else weight
        if isinstance(self.inner, Uneven):
            ends = (self.inner.row_expressions(w + side * self.radius * t) for side in (1, -1))
            return weighted_sum(weight, cp.maximum(*ends))
        return self.inner.expression(weight, cp.pos(cp.abs(w) + self.radius * t))

    def grown(self, z: Array) -> Array:
        w, t = halves(z)
        return np.abs(w) + self.radius * np.maximum(t, 0.0)

    def value(self, z: Array, weight: Weight) -> float:
        if not isinstance(self.inner, Uneven):
            return self.inner.value(self.grown(z), once(weight))
        w, t = halves(z)
        ends = [self.inner.row_values(w + side * self.radius * t) for side in (1, -1)]
        return float(np.add.reduce(once(weight) * np.maximum(*ends)))

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        return 0.0  # the solver's word that u is a subgradient

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        raise TypeError("this worst case has no faces")

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        radii = self.inner.sublevel_radius(value, once(weight), rows // 2) * np.ones(rows // 2)
        return np.append(radii, np.full(rows // 2, np.inf))

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        inner, weight = self.inner.rescaled(weight, at(unit, 0), value_unit)
        return replace(self, inner=inner), weight

    def settings(self, convert: Callable[[Any], Any]) -> Function:
        return replace(self, inner=self.inner.settings(convert), radius=convert(self.radius))


def halves(z: Array) -> tuple[Array, Array]:
    return z[: len(z) // 2], z[len(z) // 2 :]


def once(weight: Weight) -> Weight:
    return halves(weight)[0] if np.ndim(weight) else weight
