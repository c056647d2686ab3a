"""φ(z) = ‖z‖₁."""

from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight, at, clipped, largest
from ..notation import Formula, Page, fill
from ..notation.formula import PRODUCT
from .base import NO_CROSSINGS, Activity, Crossings, Face, Function, crossings, weighted
from .contact import Contact, by_row


class Absolute(Function):
    """‖z‖₁."""

    norm_order, linear_beyond, slopes = 1, 0.0, (1.0, -1.0)
    separable = kinked_at_zero = is_even = is_polyhedral = True

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        return weight @ cp.abs(z) if getattr(weight, "ndim", 0) else weighted(weight, cp.norm1(z))

    def value(self, z: Array, weight: Weight) -> float:
        return float(np.add.reduce(weight * np.abs(z)))

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return clipped(u, -weight, weight)

    def conjugate_box(self, weight: Weight) -> tuple[Weight, Weight, Weight]:
        return -weight, weight, 0.0

    def dual_norm(self, u: Array, weight: Weight) -> float:
        return largest(u * (weight > 0) / (weight + TINY))

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        return value / weight

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        trial = rho * z + u
        signs = np.sign(trial) * (np.abs(trial) > weight)
        weights = weight + np.zeros(len(z))
        return _Signs(z, u, weights, signs, (weights == 0).nonzero()[0])

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        return by_row(z, np.abs(u) < weight * (1 - noise), np.sign(u * weight))

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        return "zero", (np.abs(z) <= small) & (np.asarray(weight) > 0)

    def written(self, z: Formula, weights: Formula, page: Page) -> Formula:
        if weights.is_vector:
            return fill("#1 @ cp.abs(#2)", r"{#1}^\top |#2|", weights, z, binding=PRODUCT)
        return fill("cp.norm1(#1)", r"\|#1\|_1", z)


class SignedFace(Face):
    """The `free` rows keep their signs. The others are active, at zero, with multipliers between ±slopes."""

    signs: Array
    free: Array
    slopes: Array

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        free = self.free
        return crossings(np.abs(self.z[free]) + at(slack, free), self.signs[free] * dz[free], free)

    def dropping(self, du: Array, slack: Weight, growth: Weight = 0.0) -> Crossings:
        active, rise = self.active, at(growth, self.active)
        slopes, moved = self.slopes[active], (self.u + du)[active]
        over = (np.abs(moved) > slopes * (1 + rise) + at(slack, active)).nonzero()[0]
        if not over.size:
            return NO_CROSSINGS
        rows, slopes, side = active[over], slopes[over], np.sign(moved[over])
        return crossings(
            slopes - side * self.u[rows] + at(slack, rows), at(rise, over) * slopes - side * du[rows], rows
        )

    def room(self) -> Weight:
        return self.slopes - np.abs(self.u)

    def changed_signs(self, u: Array, blocked: Array, dropped: Array) -> Array:
        if not (blocked.size or dropped.size):
            return self.signs
        signs = self.signs.copy()
        signs[blocked], signs[dropped] = 0.0, np.sign(u[dropped])
        return signs


class _Signs(SignedFace):
    """A row of weight zero is idle: neither free nor active."""

    def __init__(self, z: Array, u: Array, weight: Array, signs: Array, idle: Array) -> None:
        self.slopes, self.signs, self.idle = weight, signs, idle
        self.z, is_active = signs * np.maximum(signs * z, 0.0) + 0.0, signs == 0
        if idle.size:
            self.z[idle], signs[idle], is_active[idle] = z[idle], 0.0, False
        self.active, self.free = is_active.nonzero()[0], signs.nonzero()[0]
        self.u = np.where(is_active, clipped(u, -weight, weight), signs * weight)

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: Weight = 0.0) -> Face:
        u, weight = self.u + du, self.slopes * (1 + growth) if np.count_nonzero(growth) else self.slopes
        return _Signs(self.z + dz, u, weight, self.changed_signs(u, blocked, dropped), self.idle)
