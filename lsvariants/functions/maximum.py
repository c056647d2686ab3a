"""φ(z) = ‖z‖∞."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import NO_ROWS, TINY, Array, Weight, at, clipped, largest, picked, stacked_rows
from ..notation import Formula, Page, fill
from .base import Activity, Crossings, Face, Function, crossings, weighted
from .contact import Contact, fixing
from .linear import Linear


class Maximum(Function):
    """‖z‖∞."""

    norm_order, slopes = np.inf, (1.0, -1.0)
    uses_few_rows = is_even = is_polyhedral = True

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        # CVXPY will not send a bare norm_inf to SCS.
        return weighted(weight, cp.max(cp.abs(z)))

    def value(self, z: Array, weight: Weight) -> float:
        return weight * largest(z)

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        total = float(np.abs(u).sum())
        return u if total <= weight else u * (weight / total)

    def dual_norm(self, u: Array, weight: Weight) -> float:
        return float(np.abs(u).sum()) / weight

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        return np.sqrt(rows) * value / weight

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        level, share = largest(z), np.abs(u)
        if not weight:
            return Linear().locate(z, u, 0.0, rho)
        if rho * level <= weight - share.sum():
            return _Origin(self.nearest_multiplier(u, weight), weight)
        tied = share >= rho * (level - np.abs(z))
        return _Ties(z, u, weight, np.sign(rho * z + u) * tied, level)

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        # The rows with a multiplier share the largest magnitude, which the others stay within.
        identity, pivot = sparse.eye_array(len(z), format="csr"), np.argmax(np.abs(u))
        if np.abs(u).sum() < weight * (1 - noise):
            return fixing(identity)
        level = picked(np.full(len(z), pivot), len(z), np.sign(u[pivot]))
        tied = np.flatnonzero(np.abs(u) > noise * weight)
        within = stacked_rows([identity - level, -identity - level], len(z))
        return Contact(picked(tied, len(z), np.sign(u[tied])) - level[tied], within, -(within @ z))

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        return "at the maximum", np.abs(z) >= largest(z) - small.max()

    def written(self, z: Formula, weights: Formula, page: Page) -> Formula:
        return fill("cp.max(cp.abs(#1))", r"\|#1\|_\infty", weights * z)


class _Origin(Face):
    def __init__(self, u: Array, weight: float) -> None:
        self.z, self.u, self.weight, self.active = np.zeros(len(u)), u, weight, np.arange(len(u))

    def dropping(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        signs = np.sign(self.u + du)
        margin = self.weight - signs @ self.u + np.min(slack)
        return crossings(np.array([margin]), np.array([growth * self.weight - signs @ du]))

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        u, weight = self.u + du, self.weight * (1 + growth)
        if dropped.size:
            return _Ties(self.z, u, weight, np.sign(u), 0.0)
        return _Origin(Maximum().nearest_multiplier(u, weight), weight)


class _Ties(Face):
    """The rows with a sign share the largest magnitude, and their multipliers share the weight."""

    tied: Array

    def __init__(self, z: Array, u: Array, weight: float, signs: Array, level: float) -> None:
        self.weight, self.signs, self.level, self.active = weight, signs, level, signs.nonzero()[0]
        self.tied = signs[self.active]
        self.z = clipped(z, -level, level)
        self.z[self.active] = level * self.tied
        shares = np.maximum(self.tied * u[self.active], 0.0) + TINY
        self.u = np.zeros(len(z))
        self.u[self.active] = self.tied * (shares / shares.sum()) * weight

    def _rise(self, dz: Array) -> float:
        return float(self.tied[0] * dz[self.active[0]])

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        # The limits: level − z ≥ 0 and level + z ≥ 0 for each row, and last level ≥ 0.
        rise, room = self._rise(dz), self.level + slack
        margin = np.concatenate([room - self.z, room + self.z, [self.level + at(slack, self.active[0]) / 2]])
        rate = np.concatenate([rise - dz, rise + dz, [rise]])
        margin[self.active] = margin[self.active + len(dz)] = np.inf
        return crossings(margin, rate)

    def dropping(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        active = self.active
        return crossings(np.abs(self.u[active]) + at(slack, active), self.tied * du[active], active)

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> Face:
        rows, u, weight = len(dz), self.u + du, self.weight * (1 + growth)
        if blocked.size and blocked[-1] == 2 * rows:
            return _Origin(Maximum().nearest_multiplier(u, weight), weight)
        signs = self.signs.copy()
        signs[dropped if dropped.size < self.active.size else NO_ROWS] = 0.0
        signs[blocked % rows] = np.where(blocked < rows, 1.0, -1.0)
        return _Ties(self.z + dz, u, weight, signs, max(self.level + self._rise(dz), 0.0))
