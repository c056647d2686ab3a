"""The indicators of z ≤ 0 and z = 0."""

from typing import Any

import numpy as np

from ..arrays import Array, Weight, at, largest
from .base import Crossings, Face, Function, crossings


class _LinearConstraint(Function):
    degree = 0
    is_constraint = True
    separable = True

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        # Magnitudes, so that a violated row cannot cancel a slack one.
        return float(np.abs(u).dot(np.abs(z)))

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        return self, 1.0


class Nonpositive(_LinearConstraint):
    holds_zeros = True

    def expression(self, weight: Any, z: Any, *tails: Any) -> Any:
        return z <= 0

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        return largest(np.maximum(z, 0.0) / size)

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return np.maximum(u, 0.0)

    def tamed(self, c: Array, weight: Weight, far: float) -> tuple[Array, Weight]:
        return np.minimum(c, far), weight

    def locate(self, z: Array, u: Array, weight: Weight, stiffness: float) -> Face:
        return _Active(z, u, stiffness * z + u >= 0)


class Zero(_LinearConstraint):
    def expression(self, weight: Any, z: Any, *tails: Any) -> Any:
        return z == 0

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        return largest(z / size)

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u

    def locate(self, z: Array, u: Array, weight: Weight, stiffness: float) -> Face:
        return _Origin(u)


class _Active(Face):
    """The active rows are pinned at zero; the others have no multiplier."""

    def __init__(self, z: Array, u: Array, active: Array) -> None:
        self.active, self.pinned, self.free = active, active.nonzero()[0], (~active).nonzero()[0]
        self.z, self.u = np.where(active, 0.0, np.minimum(z, 0.0)), np.maximum(u, 0.0) * active

    def hits(self, dz: Array, slack: Weight) -> Crossings:
        return crossings(at(slack, self.free) - self.z[self.free], -dz[self.free], self.free)

    def releases(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        return crossings(self.u[self.pinned] + at(slack, self.pinned), du[self.pinned], self.pinned)

    def moved(self, dz: Array, du: Array, hit: Array, released: Array, growth: float = 0.0) -> Face:
        active = self.active.copy()
        active[hit], active[released] = True, False
        return _Active(self.z + dz, self.u + du, active)


class _Origin(Face):
    def __init__(self, u: Array) -> None:
        self.z, self.u, self.pinned = np.zeros(len(u)), u, np.arange(len(u))

    def moved(self, dz: Array, du: Array, hit: Array, released: Array, growth: float = 0.0) -> Face:
        return _Origin(self.u + du)
