"""φ(z) = ½‖z‖²."""

from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight
from ..notation import Formula, Page, fill
from ..notation.formula import HALF, PRODUCT
from .base import Face, Function, weighted, weighted_sum
from .contact import Contact, by_row
from .curvature import Curvature


class HalfSquare(Function):
    """½‖z‖²."""

    degree = 2
    separable = rotation_invariant = is_even = is_quadratic = True

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        if getattr(weight, "ndim", 0):
            return 0.5 * weighted_sum(weight, cp.square(z))
        return weighted(weight, 0.5 * cp.sum_squares(z))

    def value(self, z: Array, weight: Weight) -> float:
        return 0.5 * float(z.dot(weight * z))

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u * (weight > 0)

    def conjugate_box(self, weight: Weight) -> tuple[Weight, Weight, Weight]:
        return -np.inf, np.inf, 1 / (weight + TINY)

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        miss = weight * z - u
        return 0.5 * float(miss.dot(miss / (weight + TINY)))

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        return np.sqrt(2 * value / weight)

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        # Under a heavy weight u says more about z than z itself does.
        return _Parabola((rho * z + u) / (rho + weight), Curvature(len(z), weight))

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        return by_row(z, weight + np.zeros(len(z)) > 0, np.zeros(len(z)))

    def written(self, z: Formula, weights: Formula, page: Page) -> Formula:
        if weights.is_vector:
            return HALF * fill("#1 @ cp.square(#2)", r"\sum_i {#1}_i \, {!2}_i^2", weights, z, binding=PRODUCT)
        return HALF * fill("cp.sum_squares(#1)", r"\|#1\|_2^2", z)


class _Parabola(Face):
    curvature: Curvature
    has_limits = False

    def __init__(self, z: Array, curvature: Curvature) -> None:
        self.z, self.u, self.curvature = z, curvature.height * z, curvature

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        if growth:
            return _Parabola(self.z + dz, Curvature(len(dz), self.curvature.height * (1 + growth)))
        return _Parabola(self.z + dz, self.curvature)
