"""The barrier of a sum of 2-norms, in Nesterov and Todd's scaling.

In each group s = (t, z) and λ = (weight, −u) lie in the second-order cone, and their Jordan product is μ.
With W²λ = s, Newton's step solves  ds + W²dλ = −s + μλ⁻¹,  in which the head of dλ is zero.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import TINY, Array
from ...functions.curvature import Partition
from .barrier import Barrier

TO_BOUNDARY = 0.96  # a longer step leaves some group so far off the central path that the next ones are short
ROWS_TO_A_SHARE = 4


class Vectors(NamedTuple):
    """One in each group: the first entries, and the rest."""

    head: Array
    tail: Array


class Cone(Barrier):
    def __init__(self, groups: Partition, weight: float) -> None:
        self.groups, self.weight = groups, np.full(len(groups.sizes), weight)
        # With one row's share of the gap, a long cone would come nearer its boundary than its norm has digits for.
        self._shares = np.ceil(groups.sizes / ROWS_TO_A_SHARE)
        self.count = int(self._shares.sum())

    def _dot(self, a: Array, b: Array) -> Array:
        return self.groups.sums(a * b)

    def _determinant(self, v: Vectors) -> Array:
        length = self.groups.norms(v.tail)
        return (v.head - length) * (v.head + length)

    def start(self, z: Array, u: Array | None, margin: float) -> None:
        u = np.zeros(len(z)) if u is None else u
        self.u = u * np.minimum(1, (1 - margin) * self.weight / (self.groups.norms(u) + TINY))[self.groups.labels]
        self.t = self.groups.norms(z) + margin * np.minimum(1.0, 1 / self.weight)

    def linearise(self, z: Array) -> None:
        each = self.groups.labels
        self.s, self.dual = Vectors(self.t, z), Vectors(self.weight, -self.u)
        self._determinants = self._determinant(self.s), self._determinant(self.dual)
        p, q = np.sqrt(self._determinants)
        twice = np.sqrt(2 + 2 * (self.t * self.weight - self._dot(z, self.u)) / (p * q))
        self.w = Vectors((self.t / p + self.weight / q) / twice, z / (p * twice)[each] + self.u / (q * twice)[each])
        self.eta = np.sqrt(p / q)
        self.compliance = (p / q)[each]
        self.direction = self.w.tail / np.sqrt(self.w.head**2 - 1 / 2)[each]

    def _scaled(self, v: Vectors, power: int) -> Vectors:
        """W·v, or W⁻¹·v for the power −1."""
        along, size, each = power * self._dot(self.w.tail, v.tail), self.eta**power, self.groups.labels
        tail = v.tail + (power * (v.head + along / (1 + self.w.head)))[each] * self.w.tail
        return Vectors(size * (self.w.head * v.head + along), size[each] * tail)

    def shift(self, target: float | None) -> Array:
        if target is None:
            self.right = Vectors(-self.t, -self.s.tail)
            return self.s.tail
        each, v = self.groups.labels, self._scaled(self.dual, 1)
        a, b = self._scaled(self._ds, -1), self._scaled(self._d_dual, 1)
        # Divide μe − a∘b by v in the Jordan algebra.
        head, tail = (
            target * self._shares - a.head * b.head - self._dot(a.tail, b.tail),
            -a.head[each] * b.tail - b.head[each] * a.tail,
        )
        head = (v.head * head - self._dot(v.tail, tail)) / np.sqrt(np.prod(self._determinants, axis=0))
        centring = self._scaled(Vectors(head, (tail - head[each] * v.tail) / v.head[each]), 1)
        self.right = Vectors(centring.head - self.t, centring.tail - self.s.tail)
        return -self.right.tail

    def projected(self, vector: Array) -> Array:
        assert self.direction is not None
        return vector - self.direction * self._dot(self.direction, vector)[self.groups.labels]

    def aim(self, dz: Array, du: Array) -> float:
        along = self._dot(self.w.tail, dz - self.right.tail)  # from du it would lose every digit
        ds = Vectors(self.right.head + self.w.head * along / (self.w.head**2 - 1 / 2), dz)
        return self.aimed(ds, Vectors(0 * self.t, -du))

    def aimed(self, ds: Vectors, d_dual: Vectors) -> float:
        self._ds, self._d_dual = ds, d_dual
        return max(map(self._reach, (self.s, self.dual), (ds, d_dual), self._determinants)) / TO_BOUNDARY

    def _reach(self, v: Vectors, dv: Vectors, determinant: Array) -> float:
        """The largest r at which the determinant of r·v + dv is zero."""
        half = v.head * dv.head - self._dot(v.tail, dv.tail)
        root = np.sqrt(np.maximum(half**2 - determinant * (dv.head**2 - self._dot(dv.tail, dv.tail)), 0.0))
        return float(((root - half) / determinant).max())

    def gap(self, length: float = 0.0) -> float:
        if not length:
            return float(self.t @ self.weight - self.s.tail @ self.u)
        z, u = self.s.tail + length * self._ds.tail, self.u - length * self._d_dual.tail
        return float((self.t + length * self._ds.head) @ (self.weight + length * self._d_dual.head) - z @ u)

    def move(self, length: float) -> None:
        self._before = self.t, self.weight - self.groups.norms(self.u)
        self.t, self.u = self.t + length * self._ds.head, self.u - length * self._d_dual.tail
        self.weight = self.weight + length * self._d_dual.head
        self.s = Vectors(self.t, self.s.tail + length * self._ds.tail)

    def rounded(self, z: Array) -> tuple[Array, Array]:
        room = self.weight - self.groups.norms(self.u)
        return z * (room / self._before[1] < self.t / self._before[0])[self.groups.labels], self.u
