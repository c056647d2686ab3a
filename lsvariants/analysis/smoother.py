"""The residuals and leverages of a long banded least-squares problem, in linear time.

Cut x into blocks as wide as the band, so that each row touches two neighbouring ones. Eliminating every second
block by QR leaves a problem of the same form and half the length (odd–even reduction). No normal equations
are formed, which matters: a smoother's γ may be 1e15.
"""

import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix, row_dots
from ..solving.problem import Problem
from .pencil import penalties_of
from .subspaces import r_factor

WIDEST_BAND = 16  # entries past the first of a row; the work grows as its square


def _extents(M: Matrix) -> tuple[Array, Array]:
    """The first and the last column of each row; any column for an empty one."""
    columns, starts, is_empty = np.append(M.indices, 0), M.indptr[:-1], np.diff(M.indptr) == 0
    columns[-1] = columns[-2]
    first, last = np.minimum.reduceat(columns, starts), np.maximum.reduceat(columns, starts)
    return first, np.where(is_empty, first, last)


def is_banded(problem: Problem) -> bool:
    if any(block.D.is_dense for block in problem.blocks):
        return False
    matrices = [block.D.matrix for block in problem.blocks]
    return all(not M.nnz or np.ptp(_extents(M), axis=0).max() <= WIDEST_BAND for M in matrices)


class Smoother:
    """½‖Zx − y‖² + t·½‖Lx − c‖², as a table of segments: the rows [M | c] that touch each pair of blocks."""

    def __init__(self, problem: Problem) -> None:
        blocks = [problem.blocks[0], *penalties_of(problem)]
        roots = np.concatenate([np.sqrt(block.weight) * np.ones(len(block.c)) for block in blocks])
        M = sparse.vstack([block.D.matrix for block in blocks], format="csr")
        first, last = _extents(M)
        width, counts, rows = max(int((last - first).max()), 1), np.diff(M.indptr), len(blocks[0].c)
        segment, order = first // width, np.argsort(first // width, kind="stable")
        sizes = np.bincount(segment, minlength=(problem.size - 1) // width + 1)
        slot = np.empty(len(first), dtype=np.intp)
        slot[order] = np.arange(len(first)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        table = np.zeros((len(sizes), max(sizes.max(), 2 * width), 2 * width + 1))
        at = np.repeat(segment, counts)
        table[at, np.repeat(slot, counts), M.indices - width * at] = M.data * np.repeat(roots, counts)
        table[segment, slot, -1] = roots * np.concatenate([block.c for block in blocks])
        self._table, self._is_penalty = table, np.zeros((*table.shape[:2], 1), dtype=bool)
        self._is_penalty[segment[rows:], slot[rows:]] = True
        self._segment, self._rows, self._root = segment[:rows], table[segment[:rows], slot[:rows]], roots[:rows]
        self._beyond = np.arange(problem.size - width * (len(sizes) - 1), 2 * width)  # of the last segment's columns

    def residuals_and_leverages(self, t: Array) -> tuple[Array, Array]:
        """As a `Pencil` gives them."""
        residuals, leverages = zip(*map(self._at, t), strict=True)
        return np.array(residuals), np.array(leverages)

    def _at(self, t: Array) -> tuple[Array, Array]:
        found = np.empty((2, len(self._rows)))
        for each in np.unique(t):
            table = self._table * np.where(self._is_penalty, np.sqrt(each), 1.0)
            last = np.vstack([table[-1], np.eye(table.shape[2])[self._beyond]])  # holds what lies past x at zero
            table[-1] = np.pad(r_factor(last)[: table.shape[2] - 1], [(0, table.shape[1] - table.shape[2] + 1), (0, 0)])
            x, covariance = _solved(table)
            chosen = np.broadcast_to(t == each, len(self._rows))
            rows, segment = self._rows[chosen], self._segment[chosen]
            found[0, chosen] = row_dots(rows[:, :-1], x[segment]) - rows[:, -1]
            found[1, chosen] = np.einsum("ij,ijk,ik->i", rows[:, :-1], covariance[segment], rows[:, :-1])
        return found[0] / self._root, found[1]


def _transposed(stack: Array) -> Array:
    return stack.swapaxes(1, 2).copy()  # NumPy multiplies small matrices quickly only if they are contiguous


def _solved(table: Array) -> tuple[Array, Array]:
    """For each segment, its part of the solution and of (MᵀM)⁻¹."""
    count, rows, width = len(table), table.shape[1], table.shape[2] // 2
    if count == 1:
        R = r_factor(table)[:, : 2 * width]
        inverse = np.linalg.inv(R[..., :-1])
        return (inverse @ R[..., -1:])[..., 0], inverse @ inverse.swapaxes(1, 2)
    if count % 2:  # a further block, held at zero
        table = np.concatenate([table, np.eye(rows, 2 * width + 1, width)[None] * (np.arange(rows) < width)[:, None]])
    left, right = table[::2], table[1::2]
    pairs = np.zeros((len(left), 2 * rows, 3 * width + 1))  # the middle block, the left, the right, and c
    pairs[:, :rows, :width], pairs[:, :rows, width : 2 * width] = left[..., width:-1], left[..., :width]
    pairs[:, rows:, :width], pairs[:, rows:, 2 * width :] = right[..., :width], right[..., width:]
    pairs[:, :rows, -1] = left[..., -1]
    R = r_factor(pairs)
    ends, covariance = _solved(R[:, width : 3 * width, width:])
    # The middle block is its own part, less what the two ends pass on to it.
    own = np.linalg.inv(R[:, :width, :width])
    passed = own @ R[:, :width, width:]
    spread = np.zeros((len(left), 3 * width, 2 * width))
    spread[:, :width, :width] = spread[:, -width:, width:] = np.eye(width)
    spread[:, width:-width] = -passed[..., :-1]
    x, covariance = (spread @ ends[..., None])[..., 0], spread @ covariance @ _transposed(spread)
    x[:, width:-width] += passed[..., -1]
    covariance[:, width:-width, width:-width] += own @ _transposed(own)
    halves = slice(2 * width), slice(width, None)
    return (
        np.stack([x[:, half] for half in halves], axis=1).reshape(-1, 2 * width)[:count],
        np.stack([covariance[:, half, half] for half in halves], axis=1).reshape(-1, 2 * width, 2 * width)[:count],
    )
