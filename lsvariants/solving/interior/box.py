"""The barrier of  max over lower ≤ u ≤ upper of u·(z − centre) − ½κu²,  which is any piecewise linear-quadratic row.

Each finite limit has a sign σ, a distance g = σ(limit − u) and a multiplier s. The conditions are
z − centre − κu = Σ σs and s·g = μ, so du·(κ + Σ s/g) = dz + z − centre − κu − Σ σμ/g.
"""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Weight, clipped, least
from .barrier import Barrier, Sides, spread

NARROWEST = 1e-13  # a box of no width, as under a weight of zero, is given this one


def box_barrier(rows: int, lower: Weight, upper: Weight, kappa: Weight, centre: Weight, size: float) -> Barrier:
    """`size` is a generous guess at a multiplier that has only one limit."""
    if not np.count_nonzero(lower != upper):
        return Unlimited(np.full(rows, np.inf), lower + np.zeros(rows))
    sides = [(sign, limit) for sign, limit in ((1.0, upper), (-1.0, lower)) if not np.count_nonzero(np.isinf(limit))]
    return Box(rows, sides, kappa, centre, size) if sides else Unlimited(kappa + np.zeros(rows), None)


class Unlimited(Barrier):
    """A multiplier that needs no barrier: a quadratic's, an equality's, or the `constant` one of a linear term."""

    count = 0

    def __init__(self, compliance: Array, constant: Array | None) -> None:
        self.compliance, self._constant = compliance, constant

    def start(self, z: Array, u: Array | None, margin: float) -> None:
        if self._constant is not None:
            self.u = self._constant
        else:
            self.u = z / self.compliance if self.compliance.any() else np.zeros(len(z)) if u is None else u

    def linearise(self, z: Array) -> None:
        self._shift = z - self.compliance * self.u if self._constant is None else z

    def shift(self, target: float | None) -> Array:
        return self._shift

    def aim(self, dz: Array, du: Array) -> Sides:
        self._du = du
        return Sides(0.0, 0.0)

    def gap(self, length: Sides | None = None) -> float:
        return 0.0

    def move(self, length: Sides) -> None:
        self.u = self.u + length.dual * self._du

    def rounded(self, z: Array) -> tuple[Array, Array]:
        return z, self.u


class Pairs(Barrier):
    """Products s·g of positive numbers, each in an array with a row for each sign σ."""

    s: Array
    g: Array
    ds: Array
    dg: Array
    s_is_primal = True

    def _aimed_at(self, target: float | None) -> Weight:
        """What s is to become if g stays, with the last step's second-order term."""
        self._aim = 0.0 if target is None else (target - self.ds * self.dg) / self.g
        return self._aim

    def _reach(self, dg: Array) -> Sides:
        growth = dg / self.g
        self.dg, self.ds = dg, self._aim - self.s * (1 + growth)
        of_s, of_g = -least(self.ds / self.s), -least(growth)
        return Sides(of_s, of_g) if self.s_is_primal else Sides(of_g, of_s)

    def _g_vanishes(self) -> Array:
        """Where g, not s, is the one of the pair on its way to zero: it shrank more in the last step."""
        return self.dg / self.g < self.ds / self.s

    def gap(self, length: Sides | None = None) -> float:
        return float(np.vdot(*(self._moved(length) if length else (self.s, self.g))))

    def _moved(self, length: Sides) -> tuple[Array, Array]:
        of_s, of_g = length if self.s_is_primal else reversed(length)
        return self.s + of_s * self.ds, self.g + of_g * self.dg

    def move(self, length: Sides) -> None:
        self.s, self.g = self._moved(length)


class Box(Pairs):
    def __init__(
        self, rows: int, sides: Sequence[tuple[float, Weight]], kappa: Weight, centre: Weight, size: float
    ) -> None:
        self.kappa, self.centre, self._size = kappa, centre, size
        self._signs, self.limits = np.array([sign for sign, _ in sides]), np.empty((len(sides), rows))
        for own, (_, limit) in zip(self.limits, sides, strict=True):
            own[:] = limit
        self.count, self._is_plain = self.limits.size, not (np.count_nonzero(kappa) or np.count_nonzero(centre))

    def start(self, z: Array, u: Array | None, margin: float) -> None:
        z, signs = z - self.centre, self._signs[:, None]
        reach = 1.0 if u is None else spread(z)
        if len(signs) == 2:
            half, middle = np.maximum((self.limits[0] - self.limits[1]) / 2, NARROWEST), self.limits.sum(axis=0) / 2
            offset = 0 * half if u is None else clipped(u - middle, (margin - 1) * half, (1 - margin) * half)
            self.u, self.g = middle + offset, half - signs * offset
            self.s = np.maximum(signs * (z - self.kappa * self.u), 0.0) + margin * np.minimum(reach, 1 / half)
            return
        slack = np.maximum(signs * z, 0.0)
        self.g = margin * (self._size if u is None else spread(u)) / (1 + slack / reach)
        if u is not None:
            self.g += np.maximum(signs * (self.limits - u), 0.0)
        self.u, self.s = (self.limits - signs * self.g)[0], slack + margin * reach

    def linearise(self, z: Array) -> None:
        ratios = self.s / self.g
        self.compliance, self._shift = ratios[0] if len(ratios) == 1 else ratios[0] + ratios[1], z
        if not self._is_plain:
            self.compliance, self._shift = self.compliance + self.kappa, z - self.centre - self.kappa * self.u

    def shift(self, target: float | None) -> Array:
        aim = self._aimed_at(target)
        return self._shift if target is None else self._shift - self._signs.dot(aim)

    def aim(self, dz: Array, du: Array) -> Sides:
        self._du = du
        return self._reach(-self._signs[:, None] * du)

    def move(self, length: Sides) -> None:
        super().move(length)
        self.u = self.u + length.dual * self._du

    def rounded(self, z: Array) -> tuple[Array, Array]:
        at_limit = self._g_vanishes()
        is_free = at_limit[0] | at_limit[-1]
        u = np.where(is_free, np.where(at_limit[0], self.limits[0], self.limits[-1]), self.u)
        return np.where(is_free | (self.kappa > 0), z, self.centre), u
