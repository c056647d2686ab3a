"""Solve again for the correction to a first point, in units that suit the correction.

An offset in y, a tiny residual or nearly dependent columns all hide the digits that matter below
the solver's tolerance. With x = centre + T·ξ they become the leading digits of ξ.
"""

from dataclasses import replace

import numpy as np

from ...arrays import Array, largest, power_of_two
from ...modelling.builder import FAR
from ..linalg.maps import Dense, Map
from ..problem import Point, Problem, row_units

LARGEST_WHITENED = 2e7  # entries


class Recentring:
    def __init__(self, problem: Problem, centre: Point, last_radius: float, whiten: bool) -> None:
        self.original, self.centre = problem, centre.x
        pairs = list(zip(problem.blocks, centre.z, centre.u, strict=True))
        residuals = np.abs(
            np.concatenate([z[: len(z) - b.function.epigraph_rows] for b, z, _ in pairs if b.fits_data] or [np.ones(1)])
        )
        radius = min(float(np.quantile(residuals, 0.8)), largest(centre.x) or 1.0)
        self.radius = float(
            power_of_two(np.clip(radius, (1e-6 if problem.is_exact else 3e-3) * last_radius, last_radius))
        )
        slope = max(
            (largest(b.function.nearest_multiplier(u, b.weight)) for b, _, u in pairs if b.fits_data),
            default=0.0,
        )
        # A weight that the solver saw tamed, and used to the full, is no exact penalty: it rules the objective.
        for block, _, u in pairs:
            if block.function.degree == 1 and not block.function.is_constraint and largest(u) > FAR / 2:
                slope = max(slope, float(np.max(block.weight)) / 10)
        self.value_unit = float(power_of_two(self.radius * max(slope, 1e-2 * self.radius))) if slope else self.radius
        self.T = self._whitening() if whiten else None
        self.units, blocks = [], []
        for block, z, _ in pairs:
            D: Map = block.D if self.T is None else Dense(block.D.times(self.T))
            rows = 1.0 if self.T is None or block.fits_data else row_units(block.function, D)
            moved = replace(block, D=D if self.T is None else D.scaled(1 / rows, 1.0), c=-z, has_offset=True)
            if block.function.epigraph_rows and not block.function.is_exact and z[-1] and not block.D.row_norms[-1]:
                rows = np.append((rows * np.ones(len(z)))[:-1], power_of_two(abs(z[-1])) / self.radius)
            self.units.append(self.radius * rows)
            blocks.append(moved.in_units(self.units[-1], self.value_unit))
        self.problem = problem.with_blocks(blocks)

    @property
    def rho(self) -> float:
        return self.value_unit / self.radius**2

    def _whitening(self) -> Array | None:
        """T for which the objective's matrices, each weighted by its pull, have orthonormal columns together."""
        problem, columns = self.original, np.arange(self.original.size)
        if sum(len(block.c) for block in problem.blocks) * problem.size > LARGEST_WHITENED or problem.size > 1500:
            return None
        stack = []
        for block in problem.blocks:
            function, strength = block.function, np.ones(len(block.c))
            if not block.fits_data:
                strength[:] = 1e-13
                if not function.is_constraint and function.is_exact:
                    weight = block.in_units(self.radius, self.value_unit).weight
                    strength += np.minimum(weight ** (1 / function.degree), 1e8)
            stack.append(strength[:, None] * block.D.dense(columns))
        M = np.vstack(stack)
        units = 1 / power_of_two(np.linalg.norm(M, axis=0))
        _, values, Vt = np.linalg.svd(M * units, full_matrices=len(M) < problem.size)
        values = np.append(values, np.zeros(problem.size - len(values)))
        return units[:, None] * Vt.T / np.where(values > 3e-13 * values[0], values, 1.0)

    def restored(self, point: Point) -> Point:
        correction = self.radius * (point.x if self.T is None else self.T @ point.x)
        multipliers = [u * self.value_unit / unit for u, unit in zip(point.u, self.units, strict=True)]
        return self.original.point(self.centre + correction, multipliers)
