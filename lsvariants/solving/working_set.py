"""Give the solver only the columns and rows that matter, and check the others afterwards.

A column can be left out where a kink or a bound holds it at zero and can take up the force on it.
A row of an ∞-norm can be left out where it is not the largest.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Array, at, largest
from .maps import ALL, Selection
from .problem import Block, Point, Problem

FEWEST = 30


def _holds_zeros(block: Block) -> bool:
    D = block.D
    return block.function.holds_zeros and isinstance(D, Selection) and not D.repeats and not block.fits_data


class WorkingSet:
    """It only ever grows, and by a good share at a time, because each new shape is compiled anew."""

    def __init__(self, problem: Problem) -> None:
        self.holders = [k for k, block in enumerate(problem.blocks) if _holds_zeros(block)]
        self.data_rows = sum(len(block.c) for block in problem.blocks if block.fits_data)
        self.columns = np.ones(problem.size, dtype=bool)
        if problem.size > 4 * FEWEST and problem.size > self.data_rows / 2:
            for block in (problem.blocks[k] for k in self.holders):
                assert isinstance(block.D, Selection)
                body = slice(len(block.c) - block.function.tails)
                held = (block.D.values[body] != 0) & (block.c[body] == 0) & (block.weight > 0)
                self.columns[block.D.columns[body][held]] = False
        self.rows = {
            k: np.zeros(len(block.c), dtype=bool)
            for k, block in enumerate(problem.blocks)
            if block.function.uses_few_rows and block.fits_data and len(block.c) > 6 * problem.size + 4 * FEWEST
        }
        self._maps: list[tuple[object, object]] = []
        self.is_useful = problem.is_exact and (bool(self.rows) or not self.columns.all())
        if self.is_useful:
            origin = problem.point(np.zeros(problem.size))
            faces = [
                b.function.locate(z, u, b.weight, 1.0)
                for b, z, u in zip(problem.blocks, origin.z, origin.u, strict=True)
            ]
            origin.u = [
                face.u if block.fits_data else 0 * face.u for block, face in zip(problem.blocks, faces, strict=True)
            ]
            self.grow(problem, origin, always=True)

    def restricted(self, problem: Problem) -> Problem:
        if not self._maps:
            for k, block in enumerate(problem.blocks):
                rows: object = ALL
                if k in self.rows:
                    rows = self.rows[k].nonzero()[0]
                elif not block.fits_data and (block.function.separable or block.function.holds_zeros):
                    touched = block.D.magnitudes.dot(1.0 * self.columns) > 0
                    if not _holds_zeros(block) and not block.function.separable:
                        touched[:] = True
                    touched |= block.function.shared(1.0 * (touched | (block.c != 0))) > 0
                    touched[len(touched) - block.function.tails :] = True
                    rows = touched.nonzero()[0] if touched[: len(touched) - block.function.tails].any() else ALL
                self._maps.append((rows, block.D.part(rows, self.columns.nonzero()[0])))
        blocks = []
        for block, (rows, D) in zip(problem.blocks, self._maps, strict=True):
            body = rows[: len(rows) - block.function.tails] if isinstance(rows, np.ndarray) else ALL
            function = block.function.on_rows(rows) if isinstance(rows, np.ndarray) else block.function
            blocks.append(replace(block, function=function, D=D, c=block.c[rows], weight=at(block.weight, body)))  # type: ignore[arg-type, call-overload]
        return Problem(blocks, problem.x_units[self.columns], problem.value_unit)

    def extended(self, problem: Problem, point: Point) -> Point:
        """A solution of the restricted problem as a point of the full one."""
        x, multipliers = np.zeros(problem.size), [np.zeros(len(block.c)) for block in problem.blocks]
        x[self.columns] = point.x
        for full, (rows, _), u in zip(multipliers, self._maps, point.u, strict=True):
            full[rows] = u  # type: ignore[index]
        return problem.point(x, self._absorbed(problem, multipliers, -problem.force(multipliers))[0])

    def _absorbed(self, problem: Problem, u: list[Array], wanted: Array) -> tuple[list[Array], Array]:
        """The multipliers once the holders take what they can of a force on the left-out columns, and the rest."""
        u, wanted = list(u), wanted * ~self.columns
        for k in self.holders:
            block = problem.blocks[k]
            assert isinstance(block.D, Selection)
            rows = (~self.columns[block.D.columns] & (block.D.values != 0) & (block.c == 0)).nonzero()[0]
            trial = u[k].copy()
            trial[rows] += wanted[block.D.columns[rows]] / block.D.values[rows]
            taken = u[k].copy()
            taken[rows] = block.function.nearest_multiplier(trial, block.weight)[rows]
            wanted, u[k] = wanted - block.D.pull(taken - u[k]), taken
        return u, wanted

    def grow(self, problem: Problem, point: Point, always: bool = False) -> bool:
        """Add what the point shows to be missing, with its runners-up, and say whether anything was."""
        grown = False
        if not self.columns.all():
            force = -problem.force(point.u) * ~self.columns
            missing = np.abs(force) > 1e-7 * problem.data_force(point.u)
            if always or missing.any():
                # Runners-up are the columns that a somewhat larger force would free.
                pressure = -problem.force([u * (k not in self.holders) for k, u in enumerate(point.u)])
                nearly = self._absorbed(problem, point.u, 0.5 * pressure + force)[1]
                score = np.abs(nearly) + 1e-6 * np.abs(pressure)
                for block in (problem.blocks[k] for k in self.holders):
                    score = np.maximum(
                        score,
                        block.D.magnitudes.pull(block.function.shared(np.abs(block.D.dot(score))))
                        / np.maximum(block.D.column_norms**2, 1e-300)
                        * (1 - 1e-9),
                    )
                count = max(
                    FEWEST,
                    self.columns.sum() // 2,
                    min(missing.sum(), self.data_rows // 2, self.columns.sum() + 1000),
                )
                _add(self.columns, score, count)
                for block in (problem.blocks[k] for k in self.holders):
                    self.columns |= (
                        block.D.magnitudes.pull(block.function.shared(block.D.magnitudes.dot(1.0 * self.columns))) > 0
                    )
                grown = True
        for k, rows in self.rows.items():
            sizes = np.abs(point.z[k])
            if always or largest(sizes[~rows]) > largest(sizes[rows]) * (1 + 1e-7):
                _add(rows, sizes, max(FEWEST, 2 * problem.size if always else problem.size))
                grown = True
        if grown:
            self._maps = []
        return grown

    def take_all(self) -> bool:
        """Give up reducing, and say whether that changes anything."""
        changed, self.is_useful = self.is_useful, False
        return changed


def _add(chosen: Array, score: Array, count: int) -> None:
    chosen[np.argsort(np.where(chosen, np.inf, -score))[:count]] = True
