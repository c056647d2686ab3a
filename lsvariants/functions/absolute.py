"""φ(z) = ‖z‖₁."""

from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight, at, largest
from .base import Crossings, Face, Function, crossings, weighted


class Absolute(Function):
    separable = True
    holds_zeros = True

    def expression(self, weight: Any, z: Any, *tails: Any) -> Any:
        return weight @ cp.abs(z) if getattr(weight, "ndim", 0) else weighted(weight, cp.norm1(z))

    def value(self, z: Array, weight: Weight) -> float:
        return float(np.add.reduce(weight * np.abs(z)))

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return np.minimum(np.maximum(u, -weight), weight)

    def dual_norm(self, u: Array, weight: Weight) -> float:
        return largest(u * (weight > 0) / (weight + TINY))

    def reach(self, value: float, weight: Weight, rows: int) -> Weight:
        return value / weight

    def tamed(self, c: Array, weight: Weight, far: float) -> tuple[Array, Weight]:
        # A distant kink only adds a constant, and a heavy weight is already an exact penalty.
        return np.clip(c, -far, far), np.minimum(weight, far)

    def locate(self, z: Array, u: Array, weight: Weight, stiffness: float) -> Face:
        trial = stiffness * z + u
        signs = np.sign(trial) * (np.abs(trial) > weight)
        return _Signs(z, u, weight + np.zeros(len(z)), signs)


class SignedFace(Face):
    """The `free` rows keep their signs. The others are pinned at zero, with multipliers between ±slopes."""

    signs: Array
    free: Array
    slopes: Array

    def hits(self, dz: Array, slack: Weight) -> Crossings:
        free = self.free
        return crossings(np.abs(self.z[free]) + at(slack, free), self.signs[free] * dz[free], free)

    def releases(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        pinned = self.pinned
        slopes, du = self.slopes[pinned], du[pinned]
        rate = growth * slopes - np.abs(du) if growth else -np.abs(du)
        return crossings(slopes - np.sign(du) * self.u[pinned] + at(slack, pinned), rate, pinned)

    def changed_signs(self, u: Array, hit: Array, released: Array) -> Array:
        signs = self.signs.copy()
        signs[hit], signs[released] = 0.0, np.sign(u[released])
        return signs


class _Signs(SignedFace):
    """A row of weight zero is idle: neither free nor pinned."""

    def __init__(self, z: Array, u: Array, weight: Array, signs: Array, like: "_Signs | None" = None) -> None:
        self.slopes, self.signs = weight, signs
        self.idle: Array
        if like is None:
            counted = weight > 0
            self.pinned = (counted & (signs == 0)).nonzero()[0]
            self.free, self.idle = (counted & (signs != 0)).nonzero()[0], (~counted).nonzero()[0]
        else:
            self.pinned, self.free, self.idle = like.pinned, like.free, like.idle
        self.z = signs * np.maximum(signs * z, 0.0) + 0.0
        if self.idle.size:
            self.z[self.idle] = z[self.idle]
        self.u = np.minimum(np.maximum(u, -weight), weight)
        self.u[self.free] = (signs * weight)[self.free]

    def moved(self, dz: Array, du: Array, hit: Array, released: Array, growth: float = 0.0) -> Face:
        u, weight = self.u + du, self.slopes * (1 + growth) if growth else self.slopes
        if not (hit.size or released.size):
            return _Signs(self.z + dz, u, weight, self.signs, like=self)
        return _Signs(self.z + dz, u, weight, self.changed_signs(u, hit, released))
