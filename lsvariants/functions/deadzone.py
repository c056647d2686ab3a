"""φ(z) = Σ max(|z_i| − width, 0)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import Array, Weight, at, clipped
from ..notation import Formula, Page, fill
from .absolute import Absolute
from .base import Activity, Crossings, Face, Function, crossings, weighted_sum
from .contact import Contact, by_row, joined
from .uneven import written_sum

INSIDE, EDGE, BEYOND = range(3)  # where a row is


@dataclass(frozen=True, eq=False)
class DeadzoneSum(Function):
    """Σ max(|z_i| − width, 0). With a `width` of zero it is ‖z‖₁."""

    width: Any
    is_even = is_polyhedral = True

    @property
    def linear_beyond(self) -> float:
        return self.width

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        return weighted_sum(weight, cp.pos(cp.abs(z) - self.width))

    def value(self, z: Array, weight: Weight) -> float:
        return float(np.add.reduce(weight * np.maximum(np.abs(z) - self.width, 0.0)))

    def conjugate_parts(self, weight: Weight) -> list[tuple[Weight, Weight, Weight, Weight]]:
        """A hinge at each edge."""
        return [(0.0, weight, 0.0, self.width), (-weight, 0.0, 0.0, -self.width)]

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return Absolute().nearest_multiplier(u, weight)

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        # The conjugate is width·‖u‖₁. It is subtracted row by row, so that a row on an edge adds exactly zero.
        return float(
            np.add.reduce(weight * np.maximum(np.abs(z) - self.width, 0.0) - u * (z - np.sign(u) * self.width))
        )

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        return value / weight + np.sqrt(rows) * self.width

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple[Function, Weight]:
        return DeadzoneSum(self.width / at(unit, 0)), super().rescaled(weight, unit, value_unit)[1]

    def repeated(self, copies: int, rows: int) -> Function:
        return self

    def settings(self, convert: Callable[[Any], Any]) -> Function:
        return DeadzoneSum(convert(self.width))

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        if not np.any(self.width):  # the two edges are one kink
            return Absolute().locate(z, u, weight, rho)
        signs = np.where(rho * z + u < 0, -1.0, 1.0)
        trial = rho * (signs * z - self.width) + signs * u
        zones = np.where(trial > weight, BEYOND, np.where(trial < 0, INSIDE, EDGE))
        return _Zones(self.width, weight + np.zeros(len(z)), z, u, signs, np.where(weight > 0, zones, INSIDE))

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        # A full multiplier keeps its row beyond the edge, a partial one on it, and none between the edges.
        is_full, is_used = np.abs(u) >= weight * (1 - noise), np.abs(u) > weight * noise
        within = [by_row(z, np.zeros(len(z), dtype=bool), side * ~(is_used | is_full), -self.width) for side in (1, -1)]
        return joined([by_row(z, is_used & ~is_full, np.sign(u * weight) * is_full, self.width), *within], len(z))

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        return "on or beyond the edge", (np.abs(z) >= self.width - small) & (np.asarray(weight) > 0)

    def written(self, z: Formula, weights: Formula, page: Page) -> Formula:
        width = page.quantity(self.width, "width")
        return written_sum(fill("cp.pos(cp.abs(#1) - #2)", r"\max(|{!1}_i| - #2, 0)", z, width), weights)


class _Zones(Face):
    """Each row is inside with no multiplier, active on the edge of its sign, or beyond that with a full multiplier."""

    def __init__(self, width: float, weight: Array, z: Array, u: Array, signs: Array, zones: Array) -> None:
        self.width, self.weight, self.signs, self.zones = width, weight, signs, zones
        self.active, inside, beyond = (zones == EDGE).nonzero()[0], zones == INSIDE, zones == BEYOND
        self.limited = ((zones != EDGE) & (weight > 0)).nonzero()[0]  # a row of weight zero is idle
        outside = signs * np.where(beyond, np.maximum(signs * z, width), width)
        self.z = np.where(weight > 0, np.where(inside, clipped(z, -width, width), outside), z)
        self.u = signs * np.where(beyond, weight, clipped(signs * u, 0.0, weight) * ~inside)

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        rows = self.limited
        inside, dz = self.zones[rows] == INSIDE, dz[rows]
        away = np.where(inside, -np.sign(dz), self.signs[rows])
        margin = away * self.z[rows] + np.where(inside, 1.0, -1.0) * at(self.width, rows)
        return crossings(margin + at(slack, rows), away * dz, rows)

    def dropping(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        # The limits: |u| ≥ 0 for each row, and then |u| ≤ weight.
        rows = self.active
        share, rate, weight = np.abs(self.u[rows]), self.signs[rows] * du[rows], self.weight[rows]
        margin = np.concatenate([share + at(slack, rows), weight - share + at(slack, rows)])
        return crossings(margin, np.concatenate([rate, growth * weight - rate]), np.tile(rows, 2))

    def room(self) -> Weight:
        return np.minimum(np.abs(self.u), self.weight - np.abs(self.u))

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        z, u, weight = self.z + dz, self.u + du, self.weight * (1 + growth)
        signs, zones = self.signs.copy(), self.zones.copy()
        arriving = blocked[zones[blocked] == INSIDE]
        signs[arriving], zones[blocked] = np.sign(z[arriving]), EDGE
        zones[dropped] = np.where(signs[dropped] * u[dropped] > weight[dropped] / 2, BEYOND, INSIDE)
        return _Zones(self.width, weight, z, u, signs, zones)
