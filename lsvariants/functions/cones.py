"""The indicators of z ≤ 0 and z = 0."""

from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, Weight, largest
from .base import NO_CROSSINGS, Activity, Crossings, Face, Function, crossings
from .contact import Contact, by_row, fixing


class _LinearConstraint(Function):
    degree = 0
    is_constraint = is_linear_constraint = is_polyhedral = separable = kinked_at_zero = True

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        # Magnitudes, so that a violated row cannot cancel a slack one.
        return float(np.abs(u).dot(np.abs(z)))

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        return self, 1.0


class Nonpositive(_LinearConstraint):
    """The constraint z ≤ 0."""

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        return z <= 0

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        return largest(np.maximum(z, 0.0) / size)

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return np.maximum(u, 0.0)

    def conjugate_box(self, weight: Weight) -> tuple[Weight, Weight, Weight]:
        return 0.0, np.inf, 0.0

    def clipped(self, c: Array, weight: Weight, far: float) -> tuple[Array, Weight]:
        return np.minimum(c, far), weight

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        return _Active(z, u, rho * z + u >= 0)

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        return by_row(z, u > noise * u.max(initial=1.0), -np.ones(len(z)))

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        return "tight", z >= -small


class Zero(_LinearConstraint):
    """The constraint z = 0."""

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        return z == 0

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        return largest(z / size)

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u

    def conjugate_box(self, weight: Weight) -> tuple[Weight, Weight, Weight]:
        return -np.inf, np.inf, 0.0

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        return _Origin(u)

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        return fixing(sparse.eye_array(len(z), format="csr"))


class _Active(Face):
    """The active rows are at zero; the others have no multiplier."""

    def __init__(self, z: Array, u: Array, is_active: Array) -> None:
        self.is_active, self.active = is_active, is_active.nonzero()[0]
        self.z, self.u = np.minimum(z, 0.0), np.maximum(u, 0.0) * is_active
        self.z[self.active] = 0.0

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        rate = -dz
        rate[self.active] = np.inf
        return crossings(slack - self.z, rate)

    def dropping(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        return crossings(self.u + slack, du * self.is_active) if self.active.size else NO_CROSSINGS

    def room(self) -> Weight:
        return self.u

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        is_active = self.is_active
        if blocked.size or dropped.size:
            is_active = is_active.copy()
            is_active[blocked], is_active[dropped] = True, False
        return _Active(self.z + dz, self.u + du, is_active)


class _Origin(Face):
    has_limits = False

    def __init__(self, u: Array) -> None:
        self.z, self.u, self.active = np.zeros(len(u)), u, np.arange(len(u))

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        return _Origin(self.u + du)
