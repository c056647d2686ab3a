"""The barrier of  weight·‖z‖₂ ≤ level,  for a constant level.

It is the cone's, but with the head of s = (t, z) moving to the radius, and the head of λ free. Then
dλ = W⁻²(right − ds), which makes  du·η² = (I + 2wwᵀ)(dz + shift)  for w the tail of the scaling point.
"""

import numpy as np

from ...arrays import TINY, Array, norm
from ...functions.curvature import Partition
from ..condensed import RHO
from .barrier import Barrier, Sides
from .cone import Cone


class Ball(Barrier):
    def __init__(self, rows: int, weight: float, level: float) -> None:
        self._cone, self._weight, self._radius = Cone(Partition.whole(rows), 1.0), weight, level / weight
        self.count = self._cone.count

    @property
    def u(self) -> Array:  # type: ignore[override]
        return np.append(self._cone.u, -self._cone.weight / self._weight)

    def start(self, z: Array, u: Array | None, margin: float) -> None:
        cone, z = self._cone, z[:-1]
        cone.z, cone.u = z, np.zeros(len(z)) if u is None else u[:-1]
        cone.weight = np.array([(1 + margin) * norm(cone.u) + margin * len(z) ** 0.5])
        cone.t = np.array([max(self._radius, norm(z) + margin * self._radius)])

    def linearise(self, z: Array) -> None:
        (cone := self._cone).linearise(z[:-1])
        self.compliance, self._w = np.append(cone.compliance, np.inf), np.append(cone.direction * cone.stretch, 0.0)
        self.normal = np.sqrt(2 / RHO / cone.eta2) * self._w

    def shift(self, target: float | None) -> Array:
        cone = self._cone
        self._shift = np.append(cone.shift(target), 0.0)
        self._head = cone.right_head - (self._radius - cone.t)
        return self._shift + 2 * cone.head * self._head / (1 + 2 * self._w @ self._w) * self._w

    def response(self, dz: Array | None, shift: Array) -> Array:
        vector = super().response(dz, shift)
        return vector + 2 * (self._w @ vector) * self._w

    def aim(self, dz: Array, du: Array) -> Sides:
        cone, w = self._cone, self._w
        # From du itself, so that its rounding is that of the head too.
        along = w @ (du * cone.eta2 - dz - self._shift) / (2 * w @ w + TINY)
        growth = (2 * cone.head * along - self._head) / cone.eta2
        return cone.aimed(self._radius - cone.t, dz[:-1], growth, du[:-1])

    def gap(self, length: Sides | None = None) -> float:
        return self._cone.gap(length)

    def move(self, length: Sides) -> None:
        self._cone.move(length)

    def rounded(self, z: Array) -> tuple[Array, Array]:
        return z, self.u
