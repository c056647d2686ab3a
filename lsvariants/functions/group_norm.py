"""φ(z) = Σ_g ‖z_g‖₂ over consecutive groups of rows. With one group it is the 2-norm."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import TINY, Array, Weight, at, picked
from ..notation import Formula, Page, fill
from ..notation.formula import ATOM
from .base import NO_CROSSINGS, Activity, Crossings, Face, Function, crossings, weighted
from .contact import Contact
from .curvature import Curvature, Partition

# The curvature weight/‖z_g‖ is infinite at zero, so a group that leaves zero starts where it is this.
STEEPEST = 1e7


class GroupNorm(Function):
    """Σ ‖z_g‖₂ over consecutive groups of these `sizes`; with none, ‖z‖₂."""

    is_even = True

    def __init__(self, sizes: Any = None) -> None:
        self.groups = None if sizes is None else Partition(np.asarray(sizes))
        self.rotation_invariant, self.kinked_at_zero = sizes is None, sizes is not None
        self.norm_order = 2 if sizes is None else None

    def _partition(self, z: Array) -> Partition:
        return self.groups or Partition.whole(len(z))

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        if self.groups is None:
            return weighted(weight, cp.norm(z, 2))
        # One norm for each size of group: CVXPY is slow to compile one for each group.
        sizes, totals = self.groups.sizes, []
        for size in np.unique(sizes).tolist():
            rows = z if (sizes == size).all() else z[np.flatnonzero(sizes[self.groups.labels] == size)]
            totals.append(cp.sum(cp.norm(cp.reshape(rows, (size, rows.size // size), order="F"), 2, axis=0)))
        return weighted(weight, sum(totals[1:], totals[0]))

    def value(self, z: Array, weight: Weight) -> float:
        return weight * float(np.add.reduce(self._partition(z).norms(z)))

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        groups = self._partition(u)
        return u * (weight / np.maximum(groups.norms(u), weight + TINY))[groups.labels]

    def dual_norm(self, u: Array, weight: Weight) -> float:
        return float(self._partition(u).norms(u).max()) / weight

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        return value / weight

    def on_rows(self, rows: Array) -> Function:
        if self.groups is None:
            return self
        sizes = np.bincount(self.groups.labels[rows])
        return GroupNorm(sizes[sizes > 0])

    def repeated(self, copies: int, rows: int) -> Function:
        return GroupNorm(np.full(copies, rows) if self.groups is None else np.tile(self.groups.sizes, copies))

    def shared(self, score: Array) -> Array:
        groups = self._partition(score)
        return groups.norms(score)[groups.labels]

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        groups, trial = self._partition(z), rho * z + u
        weight = at(weight, groups.starts)
        return _Rays(groups, groups.norms(z), trial, u, weight, groups.norms(trial) > weight)

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact:
        # A group whose multiplier is full lies on the ray along it; any other is zero.
        groups = self._partition(z)
        labels, full = groups.labels, groups.norms(u) >= weight * (1 - noise)
        pivots = np.lexsort((np.abs(u), labels))[groups.starts + groups.sizes - 1]
        ratios = np.divide(u, u[pivots][labels], out=np.zeros(len(z)), where=full[labels])
        signs = np.sign(u[pivots[full]])
        along = sparse.eye_array(len(z), format="csr") - picked(pivots[labels], len(z), ratios)
        return Contact(along, picked(pivots[full], len(z), -signs), signs * z[pivots[full]])

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        zero = np.abs(z) <= small
        if self.groups is not None:
            return "groups zero", self.groups.sums(~zero) == 0
        return ("zero", zero) if zero.all() else None

    def written(self, z: Formula, weights: Formula, page: Page) -> Formula:
        if self.groups is None:
            return fill("cp.norm2(#1)", r"\|#1\|_2", weights * z)
        ends = np.cumsum(self.groups.sizes).tolist()
        spans = page.define("spans", repr(list(zip([0, *ends], ends, strict=False))), "")
        return fill("sum(cp.norm2(!1[a:b]) for a, b in #2)", r"\sum_g \|{!1}_g\|_2", weights * z, spans, binding=ATOM)


class _Rays(Face):
    """A nonzero group has z = radius·d and u = weight·d for a unit vector d; the others are active, at zero."""

    def __init__(
        self, groups: Partition, radii: Array, heading: Array, u: Array, weight: Weight, nonzero: Array
    ) -> None:
        self.groups, self.weight, self.nonzero, labels = groups, weight, nonzero, groups.labels
        self.radii = np.where(radii > 0, radii, weight / STEEPEST) * nonzero
        self.direction = heading * (nonzero / (groups.norms(heading) + TINY))[labels]
        self.z, self.u = self.radii[labels] * self.direction, at(weight, labels) * self.direction
        if np.count_nonzero(nonzero) < len(nonzero):
            self.active = (~nonzero)[labels].nonzero()[0]
            self.u += u * (~nonzero * weight / np.maximum(groups.norms(u), weight + TINY))[labels]
        if self.active.size < len(u):
            heights, several = weight * nonzero / (self.radii + TINY), len(nonzero) > 1
            height = heights[labels] if several else float(heights[0])
            self.curvature = Curvature(len(u), height, self.direction, groups if several else None)
            self.is_nonlinear = True

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        margin = self.radii + at(slack, self.groups.starts) * self.nonzero
        return crossings(margin + ~self.nonzero, self.groups.sums(self.direction * dz))

    def room(self) -> Weight:
        return (self.weight - self.groups.norms(self.u))[self.groups.labels]

    def dropping(self, du: Array, slack: Weight, growth: Weight = 0.0) -> Crossings:
        if not self.active.size:
            return NO_CROSSINGS
        groups, rise = self.groups, at(growth, self.groups.starts) * self.weight
        limit = self.weight + at(slack, groups.starts)
        leaving = ((groups.norms(self.u + du) > limit + rise) & ~self.nonzero).nonzero()[0]
        if not leaving.size:
            return NO_CROSSINGS
        # The positive root of ‖u + t·du‖² = (limit + t·rise)², written as a·t² + 2b·t = c.
        limit, rise = at(limit, leaving), at(rise, leaving)
        a = groups.sums(du * du)[leaving] - rise**2
        b = groups.sums(du * self.u)[leaving] - rise * limit
        c = np.maximum(limit**2 - groups.sums(self.u * self.u)[leaving], 0.0)
        root = np.sqrt(np.maximum(b * b + a * c, 0.0))
        fractions = np.where(b > 0, c, root - b) / (np.where(b > 0, root + b, np.abs(a)) + TINY)
        return leaving, np.minimum(fractions, 1.0)

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: Weight = 0.0) -> Face:
        nonzero, u = self.nonzero.copy(), self.u + du
        nonzero[blocked], nonzero[dropped] = False, True
        radii = self.radii + self.groups.sums(self.direction * dz)
        heading = u - growth * at(self.weight, self.groups.labels) * self.direction
        return _Rays(self.groups, radii, heading, u, self.weight * (1 + at(growth, self.groups.starts)), nonzero)
