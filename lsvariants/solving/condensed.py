"""The Newton system  Σ Dᵀdu = −r,  where each row has  du = P·(D·dx + shift) / compliance.

Most rows are condensed into Σ DᵀPD/compliance. The `explicit` rows of a block keep their du as an unknown.
Only the numbers change from step to step and from point to point, so the pattern is worked out once.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary, ref

import numpy as np
from scipy import sparse

from ..arrays import EPS, NO_ROWS, Array, Matrix, clipped, padded, stacked_rows, total
from ..functions import Epigraph, Zero
from ..functions.curvature import BarrierCurvature, Curvature
from .linalg.basis import Basis
from .linalg.choice import kkt_solver
from .linalg.factors import NARROW, Definiteness, Pattern
from .linalg.kkt import Curved
from .linalg.maps import Map, Repeated
from .linalg.maps.base import short_rows
from .linalg.sparse_kkt import are_independent
from .linalg.stacked_kkt import stacked_inverse
from .linalg.work import Budget
from .problem import Block, Problem

RHO = 1e9  # on a penalised row, so that a refinement gains digits on both the penalty's error and the rounding
PROXIMAL = 1e-12  # added to the diagonal, so that it is definite; the next step's residuals mend what that spoils
UNPIVOTED = 1e-9  # likewise, where a quasi-definite system is factorised without pivoting

# From the gradient and the shifts of the explicit rows, to dx and those rows' du.
Solver: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]


class Linearised(NamedTuple):
    compliance: Array
    height: Array  # its reciprocal, but zero in the explicit rows
    direction: Array | None
    normal: Array | None = None  # along which dz is penalised too


class DenseSystem:
    def __init__(self, problem: Problem, explicit: list[Array]) -> None:
        self.explicit, self._basis = explicit, Basis(np.arange(problem.size), problem.size)
        self._E = np.vstack([self._basis.matrix(b.D, rows) for b, rows in zip(problem.blocks, explicit, strict=True)])

    def factorised(self, blocks: list[Block], linearised: list[Linearised], budget: Budget) -> Solver:
        curved: Curved = [
            (b.D, BarrierCurvature(len(b.c), height, each.direction, b.function.groups))
            for b, each in zip(blocks, linearised, strict=True)
            if np.count_nonzero(height := b.weight if b.function.is_quadratic else each.height)
        ]
        solve = kkt_solver(curved, self._basis, self._E, budget)
        return lambda g, shifts: solve(g, -shifts)


class SparseSystem:
    def __init__(self, problem: Problem, explicit: list[Array]) -> None:
        self.explicit, self._size = explicit, problem.size
        self._condensed = list(map(_Condensed, problem.blocks, explicit))
        U = stacked_rows(
            [b.D.matrix[rows] for b, rows in zip(problem.blocks, explicit, strict=True)], problem.size
        ).tocoo()
        self._slack = 0.0 if are_independent(U.tocsr()) else PROXIMAL
        self._border, diagonal = U.data, np.arange(problem.size + U.shape[0])
        rows = np.concatenate([*(each.rows for each in self._condensed), U.col, diagonal])
        columns = np.concatenate([*(each.columns for each in self._condensed), problem.size + U.row, diagonal])
        definiteness = Definiteness.QUASI if U.shape[0] else Definiteness.POSITIVE
        self.pattern = Pattern(rows, columns, len(diagonal), definiteness, is_reused=True)

    def factorised(self, blocks: list[Block], linearised: list[Linearised], budget: Budget) -> Solver:
        budget.spend(self.pattern.work)
        pivots = self.pattern.is_banded or self.pattern.definiteness is Definiteness.POSITIVE
        squares = total([block.D.squares.adjoint(each.height) for block, each in zip(blocks, linearised, strict=True)])
        values = [*map(_Condensed.values, self._condensed, linearised), self._border]
        values.append(4 * EPS * squares + (PROXIMAL if pivots else UNPIVOTED))
        if bordering := self.pattern.size - self._size:
            lower = np.concatenate(
                [each.compliance[rows] for each, rows in zip(linearised, self.explicit, strict=True)]
            )
            lower[lower == 0] = self._slack
            values.append(-clipped(lower, 0.0 if pivots else UNPIVOTED, EPS**-2))
        invert = self.pattern.inverse(np.concatenate(values))

        def solve(g: Array, shifts: Array) -> tuple[Array, Array]:
            solution = invert(-np.concatenate([g, shifts]) if bordering else -g)
            return solution[: self._size], solution[self._size :]

        plain: Solver = solve
        for block, each in zip(blocks, linearised, strict=True):
            if each.direction is not None and block.function.groups is None:
                plain = _updated(plain, block.D.adjoint(np.sqrt(each.height) * each.direction), -1.0, bordering)
            if each.normal is not None:
                plain = _updated(plain, block.D.adjoint(each.normal), RHO, bordering)
        return plain


def _updated(solve: Solver, row: Array, factor: float, explicit: int) -> Solver:
    """For factor·row·rowᵀ more in the Hessian, which would fill it in (Sherman and Morrison)."""
    along, du_along = solve(row, np.zeros(explicit))
    pivot = 1 / factor - row @ along

    def updated(g: Array, shifts: Array) -> tuple[Array, Array]:
        dx, du = solve(g, shifts)
        share = (row @ dx) / pivot
        return dx + share * along, du + share * du_along

    return updated


class StackedSystem:
    """For a stack of small problems. Equalities are penalised, and the next step's residuals mend what that leaves."""

    def __init__(self, problem: Problem, explicit: list[Array]) -> None:
        self.explicit, self._size = explicit, problem.size

    def factorised(self, blocks: list[Block], linearised: list[Linearised], budget: Budget) -> Solver:
        equal = [block.D for block, rows in zip(blocks, self.explicit, strict=True) if rows.size]
        curved = [
            (block.D, Curvature(len(block.c), RHO if rows.size else each.height))
            for block, each, rows in zip(blocks, linearised, self.explicit, strict=True)
        ]
        invert = stacked_inverse(curved, blocks[0].D.copies, np.full(self._size, PROXIMAL))

        def solve(g: Array, shifts: Array) -> tuple[Array, Array]:
            if not equal:
                return invert(-g), shifts
            parts = np.split(shifts, np.cumsum([D.shape[0] for D in equal[:-1]]))
            dx = invert(-g - RHO * sum(D.adjoint(part) for D, part in zip(equal, parts, strict=True)))
            return dx, RHO * (np.concatenate([D.dot(dx) for D in equal]) + shifts)

        return solve


System: TypeAlias = DenseSystem | SparseSystem | StackedSystem
_systems: WeakKeyDictionary[Map, tuple[object, System]] = WeakKeyDictionary()


def is_condensable(block: Block) -> bool:
    """Whether it is piecewise linear-quadratic, an ∞-norm, small groups of a stencil, or a sparse 2-norm or ball."""
    if isinstance(block.function, Epigraph) and block.function.inner.norm_order == 2:
        return block.D.has_sparse_gram and bool(block.weight) and block.c[-1] < 0 == block.D.row_norms[-1]
    if block.function.norm_order == 2:
        return block.D.has_sparse_gram and bool(block.weight)
    if block.function.norm_order == np.inf:
        is_tall = block.D.shape[0] >= block.D.shape[1]  # a wide fit ties most rows, and the path stalls
        return bool(block.weight) and (is_tall if block.D.is_dense else block.D.has_sparse_gram)
    if (groups := block.function.groups) is None:
        return block.function.conjugate_parts(1.0) is not None
    return block.D.is_stencil and bool(block.weight) and groups.sizes.max() <= NARROW


def system_for(problem: Problem) -> System:
    """It lasts as long as the problem's first matrix does."""
    first, shape = problem.blocks[0].D, [(ref(block.D), type(block.function)) for block in problem.blocks]
    if _systems.get(first, (None,))[0] != shape:
        _systems[first] = shape, _new_system(problem)
    return _systems[first][1]


def _new_system(problem: Problem) -> System:
    blocks = problem.blocks
    explicit = [np.arange(len(block.c)) if isinstance(block.function, Zero) else NO_ROWS for block in blocks]
    if isinstance(blocks[0].D, Repeated):
        return StackedSystem(problem, explicit)
    if problem.has_dense_data:
        return DenseSystem(problem, explicit)
    explicit = [
        np.union1d(rows, np.flatnonzero(~short_rows(b.D.matrix))) for b, rows in zip(blocks, explicit, strict=True)
    ]
    # Condensing a high-order difference would square its condition number, which is already about n^order.
    if any(map(_is_high_order, blocks)) and max(block.D.bandwidth for block in blocks) <= NARROW:
        more = [np.arange(len(b.c)) if _is_high_order(b) else rows for b, rows in zip(blocks, explicit, strict=True)]
        if (system := SparseSystem(problem, more)).pattern.is_banded:
            return system
    return SparseSystem(problem, explicit)


def _is_high_order(block: Block) -> bool:
    D, function = block.D, block.function
    return (
        D.is_stencil
        and D.table[0].shape[1] > 2
        and function.is_polyhedral
        and function.separable
        and not block.fits_data
    )


class _Condensed:
    """The entries of one block's DᵀPD/compliance in the upper triangle."""

    def __init__(self, block: Block, explicit: Array) -> None:
        function, matrix = block.function, sparse.csr_array(block.D.matrix)
        self._entries: Matrix = None
        self._sums: Matrix = None
        kept = NO_ROWS if function.is_affine else np.delete(np.arange(len(block.c)), explicit)
        matrix = matrix if len(kept) == len(block.c) else matrix[kept]
        has_one_height = function.rotation_invariant and not (function.epigraph_rows or np.ndim(block.weight))
        if has_one_height:
            gram = sparse.triu(matrix.T @ matrix, format="coo")
            self._sources, self._products, self.rows, self.columns = kept[:1], gram.data, gram.row, gram.col
            return
        sources, first, second = _pairs(matrix := matrix.sorted_indices())
        self._sources, self._products = kept[sources], matrix.data[first] * matrix.data[second]
        self.rows, self.columns = matrix.indices[first], matrix.indices[second]
        width = int((self.columns - self.rows).max(initial=0)) + 1
        if matrix.shape[1] * width < len(sources) / 2:  # a wide band, in which many rows add to each entry
            starts = np.searchsorted(self._sources, np.arange(len(block.c) + 1))
            places, shape = self.rows * (width - 1) + self.columns, (matrix.shape[1] * width, len(block.c))
            self._sums = sparse.csc_array((self._products, places, starts), shape)
            self.rows, depths = np.divmod(np.arange(shape[0]), width)
            self.columns = np.minimum(self.rows + depths, matrix.shape[1] - 1)
        if (groups := function.groups) is not None:  # each takes away the square of one row, dᵀD
            self._entries, size = matrix.tocoo(), matrix.shape[1]
            keys, self._places = np.unique(
                groups.labels[self._entries.row] * size + self._entries.col, return_inverse=True
            )
            joined = sparse.csr_array((np.ones(len(keys)), np.divmod(keys, size)), (len(groups.sizes), size))
            _, self._first, self._second = _pairs(joined)
            self.rows = np.append(self.rows, joined.indices[self._first])
            self.columns = np.append(self.columns, joined.indices[self._second])

    def values(self, linearised: Linearised) -> Array:
        if self._sums is not None:
            values = self._sums @ linearised.height
        else:
            values = self._products * (linearised.height[self._sources] if self._sources.size else 0.0)
        if linearised.direction is None or self._entries is None:
            return padded(values, len(self.rows))
        along = (np.sqrt(linearised.height) * linearised.direction)[self._entries.row] * self._entries.data
        joined = np.bincount(self._places, along)
        return np.concatenate([values, -joined[self._first] * joined[self._second]])


def _pairs(matrix: Matrix) -> tuple[Array, Array, Array]:
    """Each pair of stored entries in one row, in rising order and with each itself: the row, and their positions."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    later = matrix.indptr[1:][rows] - np.arange(matrix.nnz)  # the entries from this one to its row's end
    first = np.repeat(np.arange(matrix.nnz), later)
    return rows[first], first, first + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
