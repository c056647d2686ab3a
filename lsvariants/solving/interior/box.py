"""The barrier of  max over lower ≤ u ≤ upper of u·(z − centre) − ½κu²,  which is any piecewise linear-quadratic row.

Each finite limit has a sign σ, a distance g = σ(limit − u) and a multiplier s. The conditions are
z − centre − κu = Σ σs and s·g = μ, so du·(κ + Σ s/g) = dz + z − centre − κu − Σ σμ/g.
"""

import numpy as np

from ...arrays import Array, Weight
from .barrier import Barrier

NARROWEST = 1e-13  # a box of no width, as under a weight of zero, is given this one


class Box(Barrier):
    def __init__(self, rows: int, lower: Weight, upper: Weight, kappa: Weight, centre: Weight, size: float) -> None:
        """`size` is a generous guess at a multiplier that has only one limit."""
        self._size = size
        self.kappa, self.centre = kappa + np.zeros(rows), centre
        self.is_constant = bool(np.all(lower == upper))
        sides = [
            (s, limit)
            for s, limit in ((1.0, upper), (-1.0, lower))
            if np.isfinite(limit).all() and not self.is_constant
        ]
        self.signs = np.reshape([sign for sign, _ in sides], (-1, 1))
        self.limits = np.reshape([limit + np.zeros(rows) for _, limit in sides], (-1, rows))
        self.u = np.zeros(rows) + (lower if self.is_constant else 0.0)
        self.s = self.g = self.ds = self.dg = self.limits
        self.count = self.limits.size

    def start(self, z: Array, u: Array | None, margin: float) -> None:
        z = z - self.centre
        if len(self.signs) == 2:
            half = np.maximum((self.limits[0] - self.limits[1]) / 2, NARROWEST)
            middle, inside = self.limits.mean(axis=0), 0.0 if u is None else 1 - margin
            offset = np.clip((0 if u is None else u) - middle, -inside * half, inside * half)
            self.u, self.g = middle + offset, half - self.signs * offset
            self.s = np.maximum(self.signs * (z - self.kappa * self.u), 0.0) + margin * np.minimum(1.0, 1 / half)
        elif len(self.signs):
            slack = np.maximum(self.signs * z, 0.0)
            self.g = np.maximum(0.0 if u is None else self.signs * (self.limits - u), 0.0) + margin * (
                self._size if u is None else 1.0
            ) / (1 + slack)
            self.u, self.s = (self.limits - self.signs * self.g)[0], slack + margin
        elif not self.is_constant:
            self.u = z / self.kappa if self.kappa.any() else self.u if u is None else u

    def linearise(self, z: Array) -> None:
        self._ratio, self._shift = self.s / self.g, z - self.centre - self.kappa * self.u
        self.compliance = np.full(len(z), np.inf) if self.is_constant else self.kappa + self._ratio.sum(axis=0)

    def shift(self, target: float | None) -> Array:
        if target is None or not self.count:
            self._aim = 0.0
            return self._shift
        self._aim = (target - self.ds * self.dg) / self.g
        return self._shift - self.signs[:, 0] @ self._aim

    def aim(self, dz: Array, du: Array) -> float:
        self.du = du
        if not self.count:
            return 0.0
        self.dg = -self.signs * du
        self.ds = self._aim - self.s - self._ratio * self.dg
        return -min((self.dg / self.g).min(), (self.ds / self.s).min())

    def gap(self, length: float = 0.0) -> float:
        if not (length and self.count):
            return float(np.vdot(self.s, self.g))
        return float(np.vdot(self.s + length * self.ds, self.g + length * self.dg))

    def move(self, length: float) -> None:
        self.u = self.u + length * self.du
        if self.count:
            self.s, self.g = self.s + length * self.ds, self.g + length * self.dg

    def rounded(self, z: Array) -> tuple[Array, Array]:
        if not self.count:
            return z, self.u
        at_limit = self.dg / self.g < self.ds / self.s
        is_free = at_limit.any(axis=0)
        u = np.where(is_free, np.where(at_limit[0], self.limits[0], self.limits[-1]), self.u)
        return np.where(is_free | (self.kappa > 0), z, self.centre), u
