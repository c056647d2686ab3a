"""K problems that differ only in their offsets and weights. Axis 0 of each array counts them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import Array
from ...functions import Function
from ...terms.pieces import Piece, Ref, Values, evaluate, names_in
from ..effort import step_work
from ..linalg.work import BLAS, PASS
from ..problem import Block, Problem
from ..reductions.scaling import Scaling

FEWEST = 12  # points, below which stacking saves less than it costs
USUAL_STEPS = 5  # of block pivoting from x = 0
CARRIED_STEPS = 1.5  # from a neighbouring value of a parameter
CHUNK_ENTRIES = 2**19  # of a chunk's largest array, which then stays in the cache
WIDEST_SPREAD = 2.0**24  # of the columns' norms, up to which one scaling serves every point


@dataclass(slots=True)
class Stack:
    """`template` has the functions, the units and the matrices, which `matrices` holds dense."""

    template: Problem
    matrices: list[Array]
    offsets: list[Array]
    weights: list[Array]  # a column, or a row of weights for each problem

    def __len__(self) -> int:
        return len(self.offsets[0])

    def taking(self, kept: Array) -> "Stack":
        return replace(self, offsets=[c[kept] for c in self.offsets], weights=[w[kept] for w in self.weights])

    def problem(self, point: int) -> Problem:
        blocks = [
            replace(block, c=c[point], weight=w[point] if np.ndim(block.weight) else float(w[point, 0]))
            for block, c, w in zip(self.template.blocks, self.offsets, self.weights, strict=True)
        ]
        return self.template.with_blocks(blocks)


def is_kinked(function: Function) -> bool:
    return not (function.is_quadratic or function.is_affine)


def _is_y(piece: Piece) -> bool:
    return isinstance(offset := piece.argument.offset, Ref) and offset == Ref("y")


def _is_stackable(piece: Piece, block: Block, swept: set[str]) -> bool:
    """Rows that are independent and have one kink at most. Fused entries are left out, since they must be snapped."""
    function, D, settings = block.function, block.D, list[str]()
    piece.function.settings(lambda setting: settings.extend(names_in(setting)))
    if swept.intersection(settings) or not function.is_row_by_row or piece.epigraph_rows:
        return False
    if "y" in swept.intersection(names_in(piece.argument.offset)) and not _is_y(piece):
        return False
    if function.is_quadratic:
        return D.is_selection or not np.ndim(block.weight)
    is_simple = D.is_one_to_one or function.is_constraint and (D.shape[0] == 1 or not D.is_stencil)
    return function.is_affine or function.is_polyhedral and function.kinked_at_zero and is_simple


class Stacking:
    """Makes the stack of any points of a product of grids."""

    def __init__(self, scaling: Scaling, fixed: Values, grids: Mapping[str, Sequence[Any]]) -> None:
        self.scaling, self.fixed, self.grids = scaling, fixed, grids
        self.shape = tuple(map(len, grids.values()))
        # The model's own y stands in, so that the units do not depend on which row comes first.
        self._first = {**fixed, **{name: grid[0] for name, grid in grids.items() if name != "y"}}

    def accepts(self) -> bool:
        """Whether the points can be stacked, have one solution each, and cost less together than one by one."""
        scaling = self.scaling
        if (
            np.prod(self.shape) < FEWEST
            or scaling.spread > WIDEST_SPREAD
            or not scaling.pieces[0].function.is_quadratic
        ):
            return False
        self.template = problem = scaling.problem(self._first)
        if not all(_is_stackable(*pair, set(self.grids)) for pair in zip(scaling.pieces, problem.blocks, strict=True)):
            return False
        rows = sum(len(block.c) for block in problem.blocks)
        kinked = [block for block in problem.blocks if is_kinked(block.function)]
        size = problem.size + sum(len(block.c) for block in kinked if not block.D.is_one_to_one)
        shares_factors = not kinked and list(self.grids) == ["y"]
        entries = rows if shares_factors else max(rows, size**2)
        work = (
            20 * PASS * rows
            + 4 * BLAS * rows * size
            + (0 if shares_factors else size**2 * (4 * PASS + 2 * BLAS * size))
        )
        one_by_one = step_work(problem) * (USUAL_STEPS if "y" in self.grids else CARRIED_STEPS)
        self.chunk = max(CHUNK_ENTRIES // entries, FEWEST)
        if USUAL_STEPS * work > one_by_one or not problem.blocks[0].D.has_independent_columns():
            return False
        self._matrices = [block.D.dense(np.arange(problem.size)) for block in problem.blocks]
        return True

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

    def apply(self, positions: Array) -> Stack:
        places = dict(zip(self.grids, np.unravel_index(positions, self.shape), strict=True))
        stack, assembly = Stack(self.template, self._matrices, [], []), self.scaling.assembly

        def varying(quantity: Any, of_values: Any) -> Array:
            """A row for each point, from one evaluation for each distinct setting of the parameters."""
            names = [name for name in places if name in names_in(quantity)]
            if not names:
                return np.atleast_2d(of_values(self._first))
            keys = np.ravel_multi_index([places[name] for name in names], [len(self.grids[name]) for name in names])
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            settings = (
                {**self._first, **{n: self.grids[n][places[n][first]] for n in names}} for first in firsts.tolist()
            )
            return np.reshape(list(map(of_values, settings)), (len(firsts), -1))[which]

        for k, (piece, block) in enumerate(zip(self.scaling.pieces, self.template.blocks, strict=True)):
            if "y" in self.grids and _is_y(piece):
                c = assembly.rotated_offset(k, {"y": self.right_hand_sides(positions)})
            else:
                c = varying(piece.argument.offset, lambda values, k=k: assembly.offset(k, values))
            weight = varying(piece.weight, lambda values, piece=piece: evaluate(piece.weight, values))
            weight = np.atleast_2d(block.function.rescaled(weight, block.z_unit, self.template.value_unit)[1])
            stack.offsets.append(np.broadcast_to(c / block.z_unit, (len(positions), len(block.c))))
            stack.weights.append(np.broadcast_to(weight, (len(positions), weight.shape[1])))
        return stack
