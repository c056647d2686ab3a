"""φ(z) = Σ τz_i² where z_i ≤ 0, and (1 − τ)z_i² elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import TINY, Array, Weight
from ..notation import Formula, Page, fill
from .base import Crossings, Face, Function, crossings
from .contact import Contact, by_row
from .curvature import Curvature
from .uneven import Uneven, written_shares


@dataclass(frozen=True, eq=False)
class ExpectileSum(Uneven):
    """The expectile loss of −z, for τ = `level` in [0, 1].

    `complement` is 1 − τ. It is a setting of its own because CVXPY cannot tell the sign of 1 − a Parameter.
    """

    level: Any
    complement: Any
    degree = 2

    def curvatures(self, signs: Weight, weight: Weight) -> Weight:
        return 2 * weight * np.where(signs > 0, self.complement, self.level)

    def row_expressions(self, z: Any) -> Any:
        return self.complement * cp.square(cp.pos(z)) + self.level * cp.square(cp.neg(z))

    def row_values(self, z: Array) -> Array:
        return self.curvatures(z, 0.5) * z * z

    def conjugate_parts(self, weight: Weight) -> list[tuple[Weight, Weight, Weight, Weight]]:
        """A square on each side of zero."""
        sides = (0.0, np.inf, self.complement), (-np.inf, 0.0, self.level)
        return [(lower, upper, 0.5 / (share * weight + TINY), 0.0) for lower, upper, share in sides if np.any(share)]

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u * (self.curvatures(u, weight) > 0)

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        # A square of the miss on the side of u, and what is left where z is on the other side.
        height, beside = self.curvatures(u, weight), np.where((z > 0) == (u > 0), z, 0.0)
        miss = height * beside - u
        return 0.5 * float(miss.dot(miss / (height + TINY))) + super().gap(z - beside, u, weight)

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        return np.sqrt(value / (weight * min(self.level, self.complement)))

    def settings(self, convert: Callable[[Any], Any]) -> Function:
        return ExpectileSum(convert(self.level), convert(self.complement))

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        trial = rho * z + u
        signs = np.where(trial > 0, 1.0, -1.0) * (weight > 0)
        return _Sides(self, weight, trial / (rho + self.curvatures(trial, weight)), signs)

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        # A row may move only along a side that has no curvature.
        above, below = (self.curvatures(side * np.ones(len(z)), weight) > 0 for side in (1.0, -1.0))
        return by_row(z, above & below | (np.abs(u) > noise * np.abs(u).max()), 1.0 * below - above)

    def written_sides(self, up: Formula, down: Formula, page: Page) -> Formula:
        code = "cp.maximum(#3 * cp.square(cp.pos(#1)), #4 * cp.square(cp.pos(#2)))"
        latex = r"\max(#3 \, [{!1}_i]_+^2, #4 \, [{!2}_i]_+^2)"
        return fill(code, latex, up, down, *written_shares(self.level, page))


class _Sides(Face):
    """Each row stays on its side of zero. A row of weight zero has no side."""

    def __init__(self, function: ExpectileSum, weight: Weight, z: Array, signs: Array) -> None:
        self.function, self.weight, self.signs = function, weight, signs
        height = function.curvatures(signs, weight)
        self.z = np.where(signs * z < 0, 0.0, z)
        self.u, self.curvature = height * self.z, Curvature(len(z), height)

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        return crossings(np.abs(self.z) + slack, self.signs * dz)

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        signs = self.signs.copy()
        signs[blocked] *= -1
        return _Sides(self.function, self.weight * (1 + growth), self.z + dz, signs)
