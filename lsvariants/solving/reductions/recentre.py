"""Iterative refinement: solve again for the correction to a first point, in units that suit the correction.

An offset in y, a tiny residual or nearly dependent columns all hide the digits that matter below
the solver's tolerance. With x = centre + T·ξ they become the leading digits of ξ.
"""

from dataclasses import replace

import numpy as np

from ...arrays import Array, largest, power_of_two
from ...modelling.builder import FAR
from ..linalg.maps import Dense
from ..problem import Block, Point, Problem, row_units

LARGEST_WHITENED = 1500, 2e7  # unknowns and entries, for which an SVD takes seconds
MOST_FILL = 5e7  # the work of a solver's iteration on a sparse problem that whitening has made dense
TYPICAL = 0.8  # the quantile of the residuals that sets the scale: above a robust fit's zeros, and below its outliers
# The most that one round zooms in: what a solver resolves, and far less where an own term's cones are not recentred.
ZOOM = {True: 1e-6, False: 3e-3}
FLATTEST = 1e-2  # the least slope of the loss per unit of radius, so that a nearly exact fit keeps a scale
WEAKEST, STRONGEST = 1e-13, 1e8  # a block's share in the whitening, so that each is seen and none swamps the loss


class Recentring:
    def __init__(self, centre: Point, last_radius: float, whiten: bool) -> None:
        self.centre, self.radius, self.whiten = centre, last_radius, whiten

    def accepts(self, problem: Problem) -> bool:
        """Whether the columns can be made orthonormal, if that is asked for."""
        entries = sum(len(block.c) for block in problem.blocks) * problem.size
        is_affordable = problem.has_dense_data or entries * problem.size <= MOST_FILL
        is_small = problem.size <= LARGEST_WHITENED[0] and entries <= LARGEST_WHITENED[1]
        return not self.whiten or is_small and is_affordable

    def apply(self, problem: Problem) -> Problem:
        self.original, pairs = problem, list(zip(problem.blocks, self.centre.z, strict=True))
        residuals = np.abs(np.concatenate([z[: b.body] for b, z in pairs if b.fits_data] or [np.ones(1)]))
        radius = min(float(np.quantile(residuals, TYPICAL)), largest(self.centre.x) or 1.0)
        self.radius = float(power_of_two(np.clip(radius, ZOOM[problem.is_exact] * self.radius, self.radius)))
        slope = max(map(_slope, problem.blocks, self.centre.u))
        self.value_unit = float(power_of_two(self.radius * (max(slope, FLATTEST * self.radius) if slope else 1.0)))
        self.T = self._whitening() if self.whiten else None
        blocks = [self._recentred(block, z) for block, z in pairs]
        self._units = [new.z_unit / old.z_unit for new, old in zip(blocks, problem.blocks, strict=True)]
        return problem.with_blocks(blocks)

    def invert(self, point: Point) -> Point:
        correction = self.radius * (point.x if self.T is None else self.T @ point.x)
        multipliers = [u * self.value_unit / unit for u, unit in zip(point.u, self._units, strict=True)]
        return self.original.point(self.centre.x + correction, multipliers)

    @property
    def rho(self) -> float:
        return self.value_unit / self.radius**2

    def _recentred(self, block: Block, z: Array) -> Block:
        D, rows = block.D, 1.0
        if self.T is not None:
            D = Dense(D.times(self.T))
            rows = 1.0 if block.fits_data else row_units(block.function, D)
            D = D.scaled(1 / rows, 1.0)
        moved = replace(block, D=D, c=-z, has_offset=True)
        if block.function.epigraph_rows and not block.function.is_exact and z[-1] and not block.D.row_norms[-1]:
            # The budget of an own term keeps its own size.
            level = power_of_two(abs(z[-1])) / self.radius
            return moved.in_units(self.radius * np.append((rows * np.ones(len(z)))[:-1], level), self.value_unit)
        return moved.in_units(self.radius * rows, self.value_unit)

    def _whitening(self) -> Array:
        """T for which the objective's matrices, each weighted by its strength, have orthonormal columns together."""
        problem, stack = self.original, []
        for block in problem.blocks:
            function, strength = block.function, np.full(len(block.c), 1.0 if block.fits_data else WEAKEST)
            if not (block.fits_data or function.is_constraint) and function.is_nonnegative:
                weight = block.in_units(self.radius, self.value_unit).weight
                strength += np.minimum(weight ** (1 / function.degree), STRONGEST)
            stack.append(strength[:, None] * block.D.dense(np.arange(problem.size)))
        M = np.vstack(stack)
        units = 1 / power_of_two(np.linalg.norm(M, axis=0))
        _, values, Vt = np.linalg.svd(M * units, full_matrices=len(M) < problem.size)
        values = np.append(values, np.zeros(problem.size - len(values)))
        return units[:, None] * Vt.T / np.where(values > 3 * WEAKEST * values[0], values, 1.0)


def _slope(block: Block, u: Array) -> float:
    """How steep the objective is near the centre, as far as this block tells."""
    function = block.function
    if block.fits_data or function.is_exact and not function.is_nonnegative:
        return largest(function.nearest_multiplier(u, block.weight))
    # A weight that the solver saw clipped, and used to the full, is no exact penalty: it rules the objective.
    is_ruling = function.degree == 1 and not function.is_constraint and largest(u) > FAR / 2
    return float(np.max(block.weight)) / 10 if is_ruling else 0.0
