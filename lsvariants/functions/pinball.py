"""φ(z) = Σ max((1 − τ)z_i, −τz_i), which is ½‖z‖₁ tilted by the linear term (½ − τ)·Σ z_i."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight, clipped, largest
from ..notation import Formula, Page, fill
from .absolute import Absolute
from .base import Activity, Crossings, Face, Function
from .contact import Contact
from .uneven import Uneven, written_shares


@dataclass(frozen=True, eq=False)
class Pinball(Uneven):
    """Σ max((1 − τ)z_i, −τz_i) for τ = `level` in [0, 1]: the quantile loss of −z. At level 0 it is Σ max(z_i, 0)."""

    level: Any
    linear_beyond = 0.0
    kinked_at_zero = is_polyhedral = True

    def _tilt(self, weight: Weight) -> Weight:
        return (0.5 - self.level) * weight

    def row_expressions(self, z: Any) -> Any:
        is_hinge = isinstance(self.level, float) and not self.level
        return cp.pos(z) if is_hinge else cp.pos(z) - self.level * z

    def row_values(self, z: Array) -> Array:
        return np.maximum((1 - self.level) * z, -self.level * z)

    def conjugate_box(self, weight: Weight) -> tuple[Weight, Weight, Weight]:
        return -self.level * weight, (1 - self.level) * weight, 0.0

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return clipped(u, *self.conjugate_box(weight)[:2])

    def dual_norm(self, u: Array, weight: Weight) -> float:
        return largest(u * (weight > 0) / (np.where(u > 0, 1 - self.level, self.level) * weight + TINY))

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        return value / (weight * min(self.level, 1 - self.level))

    def settings(self, convert: Callable[[Any], Any]) -> Function:
        return Pinball(convert(self.level))

    def carried(self, old: Any, u: Array, weight: Weight) -> Array:
        """The multiplier on the same face as u was under the `old` level. Both of its limits move with the level."""
        return u + (old.level - self.level) * weight

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        tilt = self._tilt(weight)
        return _Tilted(Absolute().locate(z, u - tilt, weight / 2, rho), tilt)

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        return Absolute().contact(z, u - self._tilt(weight), weight / 2, noise)

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        return Absolute().activity(z, weight, small)

    def written_sides(self, up: Formula, down: Formula, page: Page) -> Formula:
        latex = r"\max(#3 \, {!1}_i, #4 \, {!2}_i)"
        return fill("cp.maximum(#3 * !1, #4 * !2)", latex, up, down, *written_shares(self.level, page))


class _Tilted(Face):
    """A face of the 1-norm, with a constant added to u."""

    def __init__(self, inner: Face, tilt: Weight) -> None:
        self.inner, self.tilt = inner, tilt
        self.z, self.u, self.active = inner.z, inner.u + tilt, inner.active

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        return self.inner.blocking(dz, slack)

    def dropping(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        return self.inner.dropping(du - growth * self.tilt, slack, growth)

    def room(self) -> Weight:
        return self.inner.room()

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        return _Tilted(
            self.inner.moved(dz, du - growth * self.tilt, blocked, dropped, growth), self.tilt * (1 + growth)
        )
