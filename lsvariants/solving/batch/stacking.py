"""Which points of a sweep to solve together, and their stacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import ceil, log2, prod
from typing import Any, TypeAlias

import numpy as np

from ...arrays import Array
from ...functions import Epigraph
from ...terms.pieces import Piece, Ref, Values, evaluate, names_in
from ..certify import RESOLUTION
from ..effort import step_work
from ..linalg.work import BLAS, PASS, band_work
from ..problem import Block, Problem
from ..reductions.scaling import Scaling
from ..settings import Settings
from .bounds import Bound, as_penalty, is_bound
from .pivoting import Solved, solved
from .stack import Stack, pivots_well

FEWEST = 12  # points, below which stacking saves less than it costs
COLD_STEPS = {True: 6, False: 20}  # from x = 0, by whether pivoting alone will do
CARRIED_STEPS = {True: 12, False: 3}  # from a neighbouring value of a parameter, by whether the loss is polyhedral
ROW_PASSES = 20  # of a step, over each row
CHUNK_ENTRIES = 2**18  # of a chunk's largest array, which then stays in the cache
MOST_SQUARES = 2**23  # entries in the squares of all the rows of a matrix
SCALE_BITS = 4  # the powers of two in size within which right-hand sides share their units
WINDOW = 64  # chunks that are sorted by size, or sent to the workers, at a time

InWorkers: TypeAlias = Callable[[Callable[[Stack], Solved], list[tuple[Stack]]], list[Solved]]


def _is_y(piece: Piece) -> bool:
    return isinstance(offset := piece.argument.offset, Ref) and offset == Ref("y")


class Stacking:
    """Of the points of a product of grids, each known by its position."""

    def __init__(self, scaling: Scaling, fixed: Values, grids: Mapping[str, Sequence[Any]]) -> None:
        self.scaling, self.fixed, self.grids = scaling, fixed, grids
        self.shape = tuple(map(len, grids.values()))

    def accepts(self, settings: Settings) -> bool:
        """Whether the points can be stacked, and cost less together than one by one."""
        is_ours = settings.is_default and settings.tolerance > RESOLUTION and self.scaling.is_exact
        if prod(self.shape) < FEWEST or not is_ours:
            return False
        problem = self.scaling.problem(self.values(0))
        bounds, problem = sum(map(is_bound, problem.blocks)), _penalised(problem)
        loss, size = problem.blocks[problem.loss], problem.size
        self._is_smooth = is_smooth = pivots_well(problem)
        if sum(bool(piece.epigraph_rows) for piece in self.scaling.pieces) > bounds:
            return False
        if not all(block.function.repeated(1, len(block.c)) for block in problem.blocks):
            return False
        if bounds > is_smooth or not (is_smooth or all(map(_has_barriers, problem.blocks))):
            return False
        rows = sum(len(block.c) for block in problem.blocks)
        squared = sum(len(block.c) for block in problem.blocks if _has_own_heights(block))
        is_shared = list(self.grids) == ["y"] and all(
            b.function.is_quadratic or b.function.is_affine for b in problem.blocks
        )
        work = ROW_PASSES * PASS * rows + 4 * BLAS * rows * size
        work += 0 if is_shared else 2 * band_work(size, size) + BLAS * squared * size**2
        steps = COLD_STEPS[is_smooth] if "y" in self.grids else CARRIED_STEPS[loss.function.is_polyhedral]
        self._chunk = max(CHUNK_ENTRIES // max(rows, 0 if is_shared else size**2), FEWEST)
        is_cheaper = COLD_STEPS[is_smooth] * work < steps * step_work(problem) and squared * size**2 <= MOST_SQUARES
        return is_cheaper and loss.D.has_independent_columns()

    def values(self, position: int) -> Values:
        values = dict(self.fixed)
        for name, grid in reversed(list(self.grids.items())):
            position, place = divmod(position, len(grid))
            values[name] = grid[place]
        return values

    def right_hand_sides(self, positions: Array) -> Array:
        if "y" not in self.grids:
            return self.fixed["y"][None]
        places, Y = np.unravel_index(positions, self.shape)[list(self.grids).index("y")], self.grids["y"]
        return Y[places] if isinstance(Y, np.ndarray) else np.array([Y[place] for place in places])

    def solved(self, in_workers: InWorkers | None) -> Iterator[tuple[Array, Stack, Solved]]:
        """A chunk at a time, or a window of them for the workers. That bounds the memory and an interrupt's loss."""
        for start in range(0, total := prod(self.shape), WINDOW * self._chunk):
            alike = self._alike(np.arange(start, min(start + WINDOW * self._chunk, total)))
            chunks = [chunk for each in alike for chunk in np.array_split(each, ceil(len(each) / self._chunk))]
            if in_workers:
                stacks = list(map(self._stack, chunks))
                yield from zip(chunks, stacks, in_workers(solved, [(stack,) for stack in stacks]), strict=True)
            else:
                yield from ((chunk, stack := self._stack(chunk), solved(stack)) for chunk in chunks)

    def _alike(self, positions: Array) -> list[Array]:
        """Those that can share their units. Pivoting is the same in any units, but the central path is not."""
        if self._is_smooth:
            return [positions]
        sizes = np.array([self._size(k) for k in (positions.tolist() if "y" in self.grids else [0])]) + 0 * positions
        groups = [positions[sizes == size] for size in np.unique(sizes[~np.isnan(sizes)])]
        return [group for group in groups if len(group) >= FEWEST]

    def _size(self, position: int) -> float:
        """NaN for a point with outliers, which the ordinary way clips."""
        problem = self.scaling.problem(self.values(position))
        has_outliers = any(block.excess is not None for block in problem.blocks)
        return np.nan if has_outliers else log2(problem.x_units[0]) // SCALE_BITS

    def _stack(self, positions: Array) -> Stack:
        first, assembly = self.values(0 if self._is_smooth else int(positions[0])), self.scaling.assembly
        template = self.scaling.problem(first)
        places = dict(zip(self.grids, np.unravel_index(positions, self.shape), strict=True))

        def varying(quantities: list[Any], of_values: Callable[[Values], Any]) -> Any:
            """A row for each point if it varies, from one evaluation for each distinct setting of its parameters."""
            if not (names := [name for name in places if any(name in names_in(each) for each in quantities)]):
                return of_values(first)
            keys = np.ravel_multi_index([places[name] for name in names], [len(self.grids[name]) for name in names])
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            settings = ({**first, **{n: self.grids[n][places[n][k]] for n in names}} for k in firsts.tolist())
            return np.reshape(list(map(of_values, settings)), (len(firsts), -1))[which]

        def evaluated(quantity: Any) -> Any:
            return varying([quantity], partial(evaluate, quantity))

        stack = Stack(template, [], [], [], _penalised(template))
        for k, (piece, block) in enumerate(zip(self.scaling.pieces, template.blocks, strict=True)):
            if "y" in self.grids and _is_y(piece) and not piece.epigraph_rows:
                c = assembly.rotated_offset(k, {"y": self.right_hand_sides(positions)})
            else:
                c = varying([row.offset for row in (piece.argument, *piece.epigraph_rows)], partial(assembly.offset, k))
            function = piece.function.settings(evaluated)
            function, weight = function.rescaled(evaluated(piece.weight), block.z_unit, template.value_unit)
            c = c / block.z_unit + np.zeros((len(positions), 1))
            if isinstance(function, Epigraph):
                function, c, stack.bound = function.inner, c[:, :-1], Bound(k, -c[:, -1], np.ones(len(c)))
            stack.functions.append(function)
            stack.offsets.append(c)
            stack.weights.append(weight)
        return stack


def _penalised(problem: Problem) -> Problem:
    return problem.with_blocks([as_penalty(block) if is_bound(block) else block for block in problem.blocks])


def _has_barriers(block: Block) -> bool:
    return block.function.conjugate_parts(1.0) is not None


def _has_own_heights(block: Block) -> bool:
    return not (
        block.D.is_selection or block.function.is_affine or block.function.is_quadratic and not np.ndim(block.weight)
    )
