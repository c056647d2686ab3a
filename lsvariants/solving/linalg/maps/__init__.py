"""The matrices D, each stored in the form that makes its products cheap. Ask a map what it is, not its class."""

from typing import Any

import numpy as np
from scipy import sparse

from ....arrays import Matrix
from .base import ALL, Map
from .dense import Dense, WideDense
from .stencils import Difference, Selection, Stencil

__all__ = ["ALL", "Dense", "Map", "Selection", "as_map", "part_of"]

WIDEST_STENCIL = 5  # entries in a row: a difference of order 4, or a Laplacian on a grid
STENCIL_ROWS = 4  # per column; a taller matrix with a few columns is data, and quicker when dense
WIDE, FEWEST_PACKED = 1.5, 20_000  # columns per row, and entries, from which packing the used columns pays


def as_map(matrix: Matrix) -> Map:
    """The cheapest form of a matrix, judged by its entries and not by how it was stored."""
    rows, size = matrix.shape
    if not sparse.issparse(matrix):
        widest = max(min(WIDEST_STENCIL, size - 1), 2) if rows <= STENCIL_ROWS * size else 1
        if np.count_nonzero(matrix[0]) > widest or np.count_nonzero(matrix, axis=1).max() > widest:
            return (WideDense if size > WIDE * rows and matrix.size > FEWEST_PACKED else Dense)(matrix)
        matrix = sparse.csr_array(matrix)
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
