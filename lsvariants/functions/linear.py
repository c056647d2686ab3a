"""φ(z) = Σ z_i, the one φ that can be negative."""

from typing import Any

import numpy as np

from ..arrays import Array, Weight
from .base import Face, Function, weighted_sum
from .contact import Contact, by_row


class Linear(Function):
    """Σ z_i. Give each summand a row, since the certificate measures an error against Σ |z_i|."""

    is_nonnegative = False
    separable = is_affine = is_polyhedral = True

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        return weighted_sum(weight, z)

    def value(self, z: Array, weight: Weight) -> float:
        return float(np.add.reduce(weight * z))

    def magnitude(self, z: Array, weight: Weight) -> float:
        return self.value(np.abs(z), weight)

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return weight + np.zeros(len(u))

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        return 0.0

    def conjugate_box(self, weight: Weight) -> tuple[Weight, Weight, Weight]:
        return weight, weight, 0.0

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        return _Plane(z, self.nearest_multiplier(u, weight))

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        return by_row(z, np.zeros(len(z), dtype=bool), np.zeros(len(z)))


class _Plane(Face):
    has_limits = False

    def __init__(self, z: Array, u: Array) -> None:
        self.z, self.u = z, u

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        return _Plane(self.z + dz, self.u * (1 + growth) if growth else self.u)
