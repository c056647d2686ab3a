"""The barrier of a sum of 2-norms, in Nesterov and Todd's scaling.

In each group s = (t, z) and λ = (weight, −u) lie in the second-order cone, and their Jordan product is μ.
With W²λ = s, Newton's step solves  ds + W²dλ = −s + μλ⁻¹,  in which the head of dλ is zero.
"""

import numpy as np

from ...arrays import TINY, Array, Weight
from ...functions.curvature import Partition
from .barrier import Barrier, Sides, spread

TO_BOUNDARY = 0.96  # a longer step leaves some group so far off the central path that the next ones are short
ROWS_TO_A_SHARE = 4


class Cone(Barrier):
    """W² has the scale `eta2` and the unit point w = (`head`, `direction`·`stretch`)."""

    direction: Array

    def __init__(self, groups: Partition, weight: float) -> None:
        self.groups, self.weight = groups, np.full(len(groups.sizes), weight)
        # With one row's share of the gap, a long cone would come nearer its boundary than its norm has digits for.
        self._shares = np.ceil(groups.sizes / ROWS_TO_A_SHARE)
        self.count = int(self._shares.sum())

    def start(self, z: Array, u: Array | None, margin: float) -> None:
        u, reach = (np.zeros(len(z)), 1.0) if u is None else (u, spread(z))
        self.u = u * np.minimum(1, (1 - margin) * self.weight / (self.groups.norms(u) + TINY))[self.groups.labels]
        self.z, self.t = z, self.groups.norms(z) + margin * np.minimum(reach, 1 / self.weight)

    def linearise(self, z: Array) -> None:
        sums, each, t, weight, u = self.groups.sums, self.groups.labels, self.t, self.weight, self.u
        self.z, self._determinants = z, (t * t - sums(z * z), weight * weight - sums(u * u))
        self._mean = np.sqrt(self._determinants[0] * self._determinants[1])
        self._trace, self.eta2 = self._mean + t * weight - sums(z * u), self._mean / self._determinants[1]
        length = np.sqrt(2 * self._trace * self.eta2)
        self.head = (t + self.eta2 * weight) / length
        self.stretch, self.compliance = np.sqrt(self.head * self.head - 1 / 2), self.eta2[each]
        self.direction = (z + self.compliance * u) / (length * self.stretch)[each]

    def shift(self, target: float | None) -> Array:
        """The right side is (`right_head`, −shift).

        With v = Wλ and b = W·dλ of the predictor, Mehrotra's term is W(b + b²/v). By Cayley and Hamilton b²/v lies in
        the span of b, v and v⁻¹, which W takes to −s − ds, s and λ⁻¹. β is the head of b over that of v.
        """
        if target is None:
            self.right_head, self._shift = -self.t, self.z
            return self.z
        (dt, dz, growth, du), (rate, bend), each = self._step, self._dual_change, self.groups.labels
        rate = self.eta2 * rate
        beta = (self.t * growth - self.groups.sums(self.z * du) + rate) / self._trace
        centring = target * self._shares + beta * (2 * rate - beta * self._mean) - self.eta2 * bend
        of_s, of_ds, of_inverse = 1 + (1 + beta) ** 2, 1 + 2 * beta, centring / self._determinants[1]
        self.right_head = of_inverse * self.weight - of_s * self.t - of_ds * dt
        self._shift = of_s[each] * self.z + of_ds[each] * dz - of_inverse[each] * self.u
        return self._shift

    def response(self, dz: Array | None, shift: Array) -> Array:
        vector = super().response(dz, shift)
        return vector - self.direction * self.groups.sums(self.direction * vector)[self.groups.labels]

    def aim(self, dz: Array, du: Array) -> Sides:
        along = self.groups.sums(self.direction * (dz + self._shift))  # from du it would lose every digit
        return self.aimed(self.right_head + self.head * along / self.stretch, dz, 0.0, du)

    def aimed(self, dt: Array, dz: Array, growth: Weight, du: Array) -> Sides:
        """For the step ds = (dt, dz), dλ = (growth, −du)."""
        sums, self._step = self.groups.sums, (dt, dz, growth, du)
        self._dual_change = self.weight * growth - sums(self.u * du), growth * growth - sums(du * du)
        primal = _reach(self._determinants[0], self.t * dt - sums(self.z * dz), dt * dt - sums(dz * dz))
        return Sides(primal / TO_BOUNDARY, _reach(self._determinants[1], *self._dual_change) / TO_BOUNDARY)

    def _moved(self, length: Sides) -> tuple[Array, Array, Array, Array]:
        (dt, dz, growth, du), (primal, dual) = self._step, length
        return self.t + primal * dt, self.z + primal * dz, self.weight + dual * growth, self.u + dual * du

    def gap(self, length: Sides | None = None) -> float:
        t, z, weight, u = self._moved(length) if length else (self.t, self.z, self.weight, self.u)
        return float(t.dot(weight) - z.dot(u))

    def move(self, length: Sides) -> None:
        self._before = self.t, self.weight, self.u
        self.t, self.z, self.weight, self.u = self._moved(length)

    def rounded(self, z: Array) -> tuple[Array, Array]:
        (t, weight, u), norms = self._before, self.groups.norms
        return z * ((self.weight - norms(self.u)) / (weight - norms(u)) < self.t / t)[self.groups.labels], self.u


def _reach(determinant: Array, rate: Array, bend: Array) -> float:
    """The largest r at which  determinant·r² + 2·rate·r + bend,  the determinant of r·v + dv, is zero."""
    roots = (np.sqrt(np.maximum(rate * rate - determinant * bend, 0.0)) - rate) / determinant
    return roots.item(roots.argmax())
