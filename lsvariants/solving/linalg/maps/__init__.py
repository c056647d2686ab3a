"""The matrices D, each stored in the form that makes its products cheap. Ask a map what it is, not its class."""

from typing import Any

import numpy as np
from scipy import sparse

from ....arrays import Matrix
from .base import ALL, Map
from .dense import Dense, WideDense
from .kronecker import Kronecker
from .repeated import Repeated
from .stencils import Difference, Selection, Stencil

__all__ = ["ALL", "Dense", "Map", "Repeated", "Selection", "as_map", "part_of"]

WIDEST_STENCIL = 5  # entries in a row: a difference of order 4, or a Laplacian on a grid
STENCIL_ROWS = 4  # per column; a taller matrix with a few columns is data, and quicker when dense
WIDE, FEWEST_PACKED = 1.5, 20_000  # columns per row, and entries, from which packing the used columns pays
FULL, EMPTY, FEWEST_SPARSE = 0.3, 0.05, 1e5  # shares of nonzeros, and entries, past which the other storage is quicker


def _is_mostly_zero(matrix: Matrix) -> bool:
    """A band may be fuller than a scattered matrix, since its factors do not fill in."""
    used = matrix[len(matrix) // 2].nonzero()[0]
    if matrix.size <= FEWEST_SPARSE or len(used) >= FULL * matrix.shape[1]:
        return False
    is_band = len(used) > WIDEST_STENCIL and np.ptp(used) < FULL / 2 * matrix.shape[1]
    return bool(np.count_nonzero(matrix) < (FULL / 2 if is_band else EMPTY) * matrix.size)


def as_map(matrix: Matrix) -> Map:
    """The cheapest form of a matrix, judged by its entries and not by how it was stored."""
    rows, size = matrix.shape
    if sparse.issparse(matrix) and min(rows, size) > 4 * WIDEST_STENCIL and matrix.nnz > FULL * rows * size:
        matrix = matrix.toarray()
    if not sparse.issparse(matrix):
        widest = max(min(WIDEST_STENCIL, size - 1), 2) if rows <= STENCIL_ROWS * size else 1
        is_stencil = np.count_nonzero(matrix[0]) <= widest and np.count_nonzero(matrix, axis=1).max() <= widest
        if not (is_stencil or _is_mostly_zero(matrix)):
            return (WideDense if size > WIDE * rows and matrix.size > FEWEST_PACKED else Dense)(matrix)
        matrix = sparse.csr_array(matrix)
    if rows and (product := Kronecker.found_in(matrix)):
        return product
    counts = np.diff(matrix.indptr)
    neighbours = rows and (counts == 2).all() and (matrix.indices == np.arange(1, 2 * rows + 1) // 2).all()
    if neighbours and matrix.data.all() and (matrix.data[::2] == -matrix.data[1::2]).all():
        return Difference(matrix)
    if counts.max(initial=0) > 1:
        return (Stencil if counts.max() <= WIDEST_STENCIL else Map)(matrix)
    columns, values = np.zeros(rows, dtype=np.intp), np.zeros(rows)
    columns[counts > 0], values[counts > 0] = matrix.indices, matrix.data
    return Selection(columns, values, size)


def part_of(D: Map, rows: Any, columns: Any) -> Map:
    return as_map(D.matrix[rows][:, columns])
