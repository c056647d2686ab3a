"""Solve in the coordinates of the fused regions of an image or a graph.

The active edges of a region form cycles, so their multipliers are not unique. Each step changes
them as little as it can, and least where they are near their limits.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...arrays import Array, stacked_rows
from ...functions import Face
from ..linalg.basis import RunBasis
from ..linalg.factors import Definiteness, pattern_of
from ..linalg.work import ASSEMBLY, SPARSE_CALLS, Budget
from ..problem import Block, Problem, Step
from .elimination import Elimination
from .equations import equations_of

LEAST_ROOM = 1e-5  # of the most that a multiplier has; it is squared, and the system must stay solvable


def room_shares(rooms: Array) -> Array:
    return np.maximum(rooms / (rooms.max() or 1.0), LEAST_ROOM)


def links_of(problem: Problem, block: Block, face: Face) -> tuple[Array, Array]:
    """Which active rows say that two entries are equal in the user's units, and those pairs of entries."""
    D, rows = block.D, face.active
    if not (D.is_stencil and face.tied is None and D.table[0].shape[1] == 2):
        return np.zeros(len(rows), dtype=bool), np.zeros((0, 2), dtype=np.intp)
    columns, values = (array[rows] for array in D.table)
    values = values / problem.x_units[columns]
    is_link = (values[:, 0] == -values[:, 1]) & (block.c[rows] + face.z[rows] == 0)
    return is_link, columns[is_link]


def regions_of(size: int, links: list[Array]) -> tuple[int, Array]:
    """How many regions these pairs leave, and each entry's."""
    first, second = np.vstack(links).T
    return connected_components(sparse.csr_array((np.ones(len(first)), (first, second)), (size, size)), directed=False)


class Regions(Elimination):
    """A region moves as one, unless an active row on one of its entries fixes it."""

    def __init__(
        self, problem: Problem, faces: list[Face], links: dict[int, tuple[Array, Array]], budget: Budget
    ) -> None:
        self.problem, self.budget, self.equalities = problem, budget, []
        count, self.region = regions_of(problem.size, [pairs for _, pairs in links.values()])
        self.rows: dict[int, Array] = {}  # the eliminated ones of each block
        self.levels, self.is_consistent = np.full(count, np.nan), True
        for k, (block, face) in enumerate(zip(problem.blocks, faces, strict=True)):
            equalities = equations_of(k, block.D, face)
            if face.active.size and face.tied is None:
                eliminated = links[k][0] if k in links else self._fixing_rows(block, face)
                self.rows[k], equalities[0] = face.active[eliminated], equalities[0].subset(~eliminated)
            self.equalities += filter(len, equalities)
        moving = np.isnan(self.levels)[self.region].nonzero()[0]
        members = moving[np.argsort(self.region[moving], kind="stable")]
        self.basis = RunBasis(members, np.diff(self.region[members], prepend=-1) > 0, 1 / problem.x_units)

    def _fixing_rows(self, block: Block, face: Face) -> Array:
        if not block.D.is_selection:
            return np.zeros(len(face.active), dtype=bool)
        rows = face.active[block.D.values[face.active] != 0]
        columns = block.D.columns[rows]
        levels, regions = (
            (face.z[rows] + block.c[rows]) / block.D.values[rows] * self.problem.x_units[columns],
            self.region[columns],
        )
        self.levels[regions] = np.where(np.isnan(self.levels[regions]), levels + 0.0, self.levels[regions])
        self.is_consistent &= bool((self.levels[regions] == levels).all())
        return np.ones(len(face.active), dtype=bool)

    def placed(self, x: Array, faces: list[Face]) -> Array:
        levels, leaders = self.levels.copy(), self.basis.free
        levels[self.region[leaders]] = (x * self.problem.x_units)[leaders]
        return levels[self.region] / self.problem.x_units

    def complete(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        """du = W·B·p for the eliminated rows B, with BᵀWB·p = −r: a Laplacian, grounded once in each moving region."""
        problem = self.problem
        B = stacked_rows([problem.blocks[k].D.matrix[rows] for k, rows in self.rows.items()], problem.size)
        rooms = np.concatenate([(faces[k].room() + np.zeros(len(faces[k].u)))[rows] for k, rows in self.rows.items()])
        weighted = B * (room_shares(rooms) ** 2)[:, None]
        grounded = np.zeros(problem.size)
        grounded[self.basis.free] = 1.0
        pattern, values = pattern_of(B.T @ weighted + sparse.diags_array(grounded), Definiteness.POSITIVE)
        self.budget.spend(2 * SPARSE_CALLS + 4 * ASSEMBLY * B.nnz + pattern.work)
        invert, r = (
            pattern.inverse(values),
            problem.stationarity([f.u + du for f, du in zip(faces, step.du, strict=True)]),
        )
        change = weighted @ invert(-r)
        change -= weighted @ invert(r + B.T @ change)
        for (k, rows), du in zip(
            self.rows.items(), np.split(change, np.cumsum([len(r) for r in self.rows.values()])), strict=False
        ):
            step.du[k][rows] += du


def fused_regions(problem: Problem, faces: list[Face], budget: Budget) -> Regions | None:
    """The regions, if any entries are fused and none is asked to lie at two levels."""
    each = (links_of(problem, block, face) for block, face in zip(problem.blocks, faces, strict=True))
    if not (links := {k: found for k, found in enumerate(each) if len(found[1])}):
        return None
    budget.spend(SPARSE_CALLS)
    regions = Regions(problem, faces, links, budget)
    return regions if regions.is_consistent else None
