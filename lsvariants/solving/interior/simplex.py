"""The barrier of  weight·‖z‖∞,  whose multiplier is u = Σ σs for shares s ≥ 0 that sum to the weight.

Each share is paired with a distance g = t − σz from the level t. With r = s/g, a step has ds = aim − s − r(dt − σdz),
and Σ ds = 0 gives dt. That takes the square of the vector Σ σr, over the total of r, from the diagonal Hessian Σ r.
"""

import numpy as np

from ...arrays import Array, largest
from .barrier import Sides, spread
from .box import Pairs

SIGNS = np.array([1.0, -1.0])


class Simplex(Pairs):
    s_is_primal = False

    def __init__(self, rows: int, weight: float) -> None:
        self._weight, self.count = weight, 2 * rows

    @property
    def u(self) -> Array:  # type: ignore[override]
        return self.s[0] - self.s[1]

    def start(self, z: Array, u: Array | None, margin: float) -> None:
        level = largest(z)
        self.g = level + margin * ((level or 1.0) if u is None else spread(z)) - SIGNS[:, None] * z
        known = np.zeros(self.g.shape) if u is None else np.maximum(SIGNS[:, None] * u, 0.0)
        shares = known + max(margin * self._weight, self._weight - known.sum()) / (self.g * (1 / self.g).sum())
        self.s = shares * (self._weight / shares.sum())

    def linearise(self, z: Array) -> None:
        upper, lower = self.s / self.g
        height, self._tilt = upper + lower, upper - lower
        self._total, self.compliance = height.sum(), 1 / height
        self.direction = self._tilt * np.sqrt(self.compliance / self._total)

    def shift(self, target: float | None) -> Array:
        change = self._aimed_at(target) - self.s
        self._rise = change.sum() / self._total  # of the level, if z stays
        return self.compliance * (SIGNS.dot(change) - self._rise * self._tilt)

    def response(self, dz: Array | None, shift: Array) -> Array:
        return shift if dz is None else dz + shift - self.compliance * self._tilt * (self._tilt.dot(dz) / self._total)

    def aim(self, dz: Array, du: Array) -> Sides:
        return self._reach(self._rise + self._tilt.dot(dz) / self._total - SIGNS[:, None] * dz)

    def rounded(self, z: Array) -> tuple[Array, Array]:
        is_tied = self._g_vanishes()
        if (is_tied[0] & is_tied[1]).any():  # the level itself falls to zero
            return 0 * z, self.u
        signs = SIGNS.dot(is_tied)
        return np.where(signs, signs * largest(z), z), self.u * np.abs(signs)
