"""Give the solver only the columns and rows that matter, and check the others afterwards.

A column can be left out where a kink or a bound keeps it at zero and can take up its gradient:
such a block screens the column. A row of an ∞-norm can be left out where it is not the largest.
"""

import numpy as np

from ...arrays import TINY, Array, largest
from ..linalg.maps import Map, part_of
from ..problem import Block, Point, Problem

FEWEST = 25  # to add at a time, because each new shape is compiled anew
MOST_NEW = 300  # beyond doubling, since at x = 0 nearly every column looks wanted
MOST = 0.8  # of the whole; a larger set saves less than its rounds cost
LOOK_AHEAD = 1.5  # times the gradient or the support: room for what the next points of a path will need
VIOLATED, USED = 1e-7, 1e-4  # relative sizes that are more than the error of Clarabel's and of SCS's rough solve
TIE_BREAK = 1e-6  # the weight of the plain gradient, which ranks the columns that all keep within their limits


def _screens(block: Block) -> bool:
    D = block.D
    return block.function.kinked_at_zero and D.is_selection and not D.repeats and not block.fits_data


def _rows_of(block: Block, columns: Array) -> Array:
    """Which rows involve any of these columns, or come and go with a row that does."""
    return block.function.shared(block.D.magnitudes.dot(1.0 * columns)) > 0


class WorkingSet:
    def __init__(self, problem: Problem) -> None:
        self._problem, blocks, size = problem, problem.blocks, problem.size
        self._screening = [k for k, block in enumerate(blocks) if _screens(block)]
        self._data_rows = problem.data_rows
        self._optional = np.zeros(size, dtype=bool)
        if size > 5 * FEWEST and size > self._data_rows / 2:
            for block in (blocks[k] for k in self._screening):
                body = block.body
                at_zero = np.append((block.c[:body] == 0) & (block.weight > 0), np.zeros(block.function.epigraph_rows))
                self._optional |= block.D.magnitudes.adjoint(at_zero) > 0
        self._columns = ~self._optional
        self._rows = {
            k: np.zeros(len(block.c), dtype=bool)
            for k, block in enumerate(blocks)
            if block.function.uses_few_rows and block.fits_data and len(block.c) > 6 * size + 4 * FEWEST
        }
        self._misses, self._is_cold = -1, True  # misses in a row, and whether this is still the first point
        self._parts: list[tuple[Array, Map]] = []
        self._is_useful = problem.is_exact and bool(self._rows or self._optional.any())
        if self._is_useful:
            self.renew(problem, self.origin(problem), prune=False)

    def origin(self, problem: Problem) -> Point:
        """x = 0, with the loss's gradient there."""
        origin = problem.origin()
        for k, block in enumerate(problem.blocks):
            if block.fits_data or not block.function.is_nonnegative:
                origin.u[k] = block.function.locate(origin.z[k], origin.u[k], block.weight, 1.0).u
        origin.u = self._absorbed(problem, origin.u, -problem.stationarity(origin.u))
        return origin

    def was_made_for(self, problem: Problem) -> bool:
        return self._problem.has_maps_of(problem)

    def accepts(self, problem: Problem) -> bool:
        return self._is_useful

    def apply(self, problem: Problem, last: Point | None = None) -> Problem:
        """The problem on the working set. The differences that are left out keep the `last` point's multipliers."""
        self._problem, self._last = problem, last
        if not self._parts:
            kept = [self._kept_rows(k, block) for k, block in enumerate(problem.blocks)]
            columns = self._columns.nonzero()[0]
            self._parts = [(rows, part_of(b.D, rows, columns)) for b, rows in zip(problem.blocks, kept, strict=True)]
        blocks = [block.part(*part) for block, part in zip(problem.blocks, self._parts, strict=True)]
        return Problem(blocks, problem.x_units[self._columns], problem.value_unit)

    def _kept_rows(self, k: int, block: Block) -> Array:
        if k in self._rows:
            return self._rows[k].nonzero()[0]
        if block.fits_data or not (block.function.separable or k in self._screening):
            return np.arange(len(block.c))
        kept = _rows_of(block, self._columns) | (block.function.shared(np.abs(block.c)) > 0)
        body = len(kept) - block.function.epigraph_rows
        kept[body if kept[:body].any() else 0 :] = True
        return kept.nonzero()[0]

    def invert(self, point: Point) -> Point:
        problem, last = self._problem, self._last
        x, multipliers = np.zeros(problem.size), [np.zeros(len(block.c)) for block in problem.blocks]
        for k, block in enumerate(problem.blocks):
            if (
                last is not None
                and block.function.kinked_at_zero
                and not (k in self._screening or block.function.epigraph_rows)
            ):
                multipliers[k] = last.u[k].copy()
        x[self._columns] = point.x
        for full, (rows, _), u in zip(multipliers, self._parts, point.u, strict=True):
            full[rows] = u
        return problem.point(x, self._absorbed(problem, multipliers, -problem.stationarity(multipliers)))

    def _absorbed(self, problem: Problem, u: list[Array], wanted: Array) -> list[Array]:
        """The multipliers once the screening blocks add what they can of a wanted gradient on the left-out columns."""
        u, wanted = list(u), wanted * ~self._columns
        for k in self._screening:
            block = problem.blocks[k]
            rows = (block.D.magnitudes.dot(1.0 * ~self._columns) > 0) & (block.c == 0)
            trial = u[k] + np.divide(block.D.dot(wanted), block.D.row_norms**2, out=0 * u[k], where=rows)
            taken = np.where(rows, block.function.nearest_multiplier(trial, block.weight), u[k])
            wanted, u[k] = wanted - block.D.adjoint(taken - u[k]), taken
        return u

    def misses_something(self, problem: Problem, point: Point) -> bool:
        unbalanced = largest(problem.stationarity(point.u)[~self._columns]) > VIOLATED * problem.loss_gradient_size(
            point.u
        )
        return unbalanced or any(
            largest(point.z[k][~rows]) > largest(point.z[k][rows]) * (1 + VIOLATED) for k, rows in self._rows.items()
        )

    def contains(self, solution: Point) -> bool:
        """Whether an exact solution uses nothing that is left out."""
        return not (
            solution.x[~self._columns].any() or any(solution.u[k][~rows].any() for k, rows in self._rows.items())
        )

    def is_roomy(self, solution: Point) -> bool:
        """Whether it has grown far past the columns that a solution uses."""
        needed = np.count_nonzero(~self._optional | (solution.x != 0))
        return bool(np.count_nonzero(self._columns) > LOOK_AHEAD * (needed + FEWEST))

    def renew(self, problem: Problem, point: Point, prune: bool) -> None:
        """Add what the point misses, and the runners-up. With `prune`, what it does not use competes again."""
        self._parts, self._misses = [], 1 if prune else self._misses + 1
        self._is_cold &= not prune
        for k, rows in self._rows.items():
            rows &= not prune
            _add_best(rows, np.abs(point.z[k]), FEWEST + (problem.size if rows.any() else 2 * problem.size))
        if self._optional.any():
            self._renew_columns(problem, point, prune)
        shares = [chosen.mean() for chosen in (self._columns, *self._rows.values())]
        self._is_useful = min(shares) < MOST

    def _renew_columns(self, problem: Problem, point: Point, prune: bool) -> None:
        included = self._columns.copy()
        if prune:
            self._columns &= ~self._optional | (np.abs(point.x) > USED * largest(point.x))
        self._columns |= (point.x != 0) & ~included
        missing = np.count_nonzero(np.abs(problem.stationarity(point.u)) > USED * problem.loss_gradient_size(point.u))
        # Rank the columns by what the screening blocks could not take of a larger gradient.
        descent = -problem.stationarity([u * (k not in self._screening) for k, u in enumerate(point.u)])
        absorbed = self._absorbed(problem, point.u, LOOK_AHEAD * descent - self._screening_gradient(problem, point.u))
        score = np.abs(LOOK_AHEAD * descent - self._screening_gradient(problem, absorbed)) + TIE_BREAK * np.abs(descent)
        chosen, blocks = int(self._columns.sum()), [problem.blocks[k] for k in self._screening]
        for block in blocks:
            in_rows = block.function.shared(block.D.magnitudes.dot(score)) / (block.D.row_norms**2 + TINY)
            score = np.maximum(score, block.D.magnitudes.adjoint(in_rows))
        count = max(FEWEST, chosen // 5, min(int(missing), self._data_rows // 4, chosen + MOST_NEW))
        if self._misses > 1 and not prune:  # the guesses are poor, so stop making small ones
            saturated = np.count_nonzero(np.abs(point.x) > USED * largest(point.x)) > MOST * chosen
            count = max(count, min(problem.size, 10 * chosen) if saturated and self._is_cold else chosen)
        _add_best(self._columns, score, count)
        for block in blocks:
            self._columns |= block.D.magnitudes.adjoint(1.0 * _rows_of(block, self._columns)) > 0

    def _screening_gradient(self, problem: Problem, u: list[Array]) -> Array:
        return sum((problem.blocks[k].D.adjoint(u[k]) for k in self._screening), np.zeros(problem.size))


def _add_best(chosen: Array, score: Array, count: int) -> None:
    chosen[np.argsort(np.where(chosen, np.inf, -score))[:count]] = True
