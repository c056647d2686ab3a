"""φ(z) = Σ h(z_i), with h(t) = ½t² up to |t| = delta and linear beyond."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight, at, clipped
from ..notation import Formula, Page, fill
from ..notation.formula import PRODUCT
from .base import Activity, Crossings, Face, Function, crossings, weighted_sum
from .contact import Contact, by_row
from .curvature import Curvature

_DEFINITION = r"h_{#1}(t) = \tfrac{1}{2} t^2 \text{ if } |t| \le #1, \text{ else } #1 \, (|t| - #1 / 2)"


@dataclass(frozen=True, eq=False)
class HuberSum(Function):
    """Σ h(z_i), for Huber's h with the threshold `delta`."""

    delta: Any
    degree, is_even = 2, True

    @property
    def linear_beyond(self) -> float:
        return self.delta

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        return 0.5 * weighted_sum(weight, cp.huber(z, self.delta))

    def _slope(self, z: Array) -> Array:
        return clipped(z, -self.delta, self.delta)

    def value(self, z: Array, weight: Weight) -> float:
        slope = self._slope(z)
        return float((weight * slope).dot(z - 0.5 * slope))

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return clipped(u, -weight * self.delta, weight * self.delta)

    def conjugate_box(self, weight: Weight) -> tuple[Weight, Weight, Weight]:
        return -weight * self.delta, weight * self.delta, 1 / (weight + TINY)

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        # With s = h'(z) and v = u/weight:  h(z) + ½v² − vz = ½(s − v)² + (s − v)(z − s).
        slope = self._slope(z)
        miss = slope - u / (weight + TINY)
        return float((weight * miss).dot(0.5 * miss + (z - slope)))

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        return np.sqrt(2 * value / weight) + value / (weight * self.delta)

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        return HuberSum(self.delta / at(unit, 0)), super().rescaled(weight, unit, value_unit)[1]

    def repeated(self, copies: int, rows: int) -> Function:
        return self

    def settings(self, convert: Callable[[Any], Any]) -> Function:
        return HuberSum(convert(self.delta))

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        return _Zones(z, weight, self.delta, np.sign(z) * (np.abs(z) > self.delta))

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        return by_row(z, np.abs(u) < weight * self.delta * (1 - noise), np.sign(u * weight), self.delta)

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        return "beyond delta", np.abs(z) > self.delta

    def written(self, z: Formula, weights: Formula, page: Page) -> Formula:
        delta = page.quantity(self.delta, "delta")
        page.remark(fill("", _DEFINITION, delta).latex)
        each = weights.is_vector
        code, share = ("#3 @ cp.huber(#1, #2)", r"{#3}_i \, ") if each else ("cp.sum(cp.huber(#1, #2))", "")
        return fill(f"0.5 * {code}", rf"\sum_i {share}h_{{#2}}({{!1}}_i)", z, delta, weights, binding=PRODUCT)


class _Zones(Face):
    """Each row stays in the quadratic zone (sign 0) or in one of the two linear ones."""

    def __init__(self, z: Array, weight: Weight, delta: float, signs: Array) -> None:
        self.weight, self.delta, self.signs, self.inside = weight, delta, signs, signs == 0
        slope = np.where(self.inside, clipped(z, -delta, delta), signs * delta)
        self.z, self.u = slope + signs * np.maximum(signs * z - delta, 0.0), weight * slope
        self.curvature = Curvature(len(z), weight * self.inside)

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        inwards = np.where(self.inside, -np.sign(dz), self.signs)
        return crossings(inwards * self.z + np.where(self.inside, self.delta, -self.delta) + slack, inwards * dz)

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        z, signs = self.z + dz, self.signs.copy()
        signs[blocked] = np.sign(z[blocked]) * self.inside[blocked]
        return _Zones(z, self.weight * (1 + growth), self.delta, signs)
