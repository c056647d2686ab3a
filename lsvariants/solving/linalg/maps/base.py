"""What every map can do and can be asked, with a general sparse matrix as the plain case."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ....arrays import Array, Matrix, Weight
from ..factors import is_definite

ALL = slice(None)


class Map:
    is_dense = False
    is_stencil = False  # a few entries in each row, which `table` lists
    is_difference = False  # row i is the difference of entries i and i + 1, and D·`flat` = 0
    is_selection = False  # at most one entry in each row, which `columns` and `values` list
    is_one_to_one = False  # a selection in which each row has an entry of its own
    is_diagonal = False
    repeats = True  # some column has entries in several rows
    flat: Array
    columns: Array
    values: Array
    table: tuple[Array, Array]

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.shape = matrix, matrix.shape
        self._gram: Matrix | None = None

    def dot(self, x: Array) -> Array:
        return self.matrix @ x

    def adjoint(self, u: Array) -> Array:
        """Dᵀu."""
        return self._transpose @ u

    def adjoint_on(self, u: Array, columns: Array) -> Array:
        return self.adjoint(u)[columns]

    def dense(self, columns: Array, rows: Any = ALL) -> Array:
        return self.matrix[rows][:, columns].toarray()

    def times(self, Z: Array, rows: Any = ALL) -> Array:
        return (self.matrix if rows is ALL else self.matrix[rows]) @ Z

    def scaled(self, rows: Weight, columns: Weight) -> "Map":
        matrix = self.matrix.copy()
        matrix.data *= np.repeat(rows * np.ones(self.shape[0]), np.diff(matrix.indptr))
        matrix.data *= (columns * np.ones(self.shape[1]))[matrix.indices]
        return type(self)(matrix)

    def part(self, rows: Any, columns: Any) -> "Map":
        from . import part_of

        return part_of(self, rows, columns)

    def gram(self, columns: Array, rows: int) -> Matrix:
        """MᵀM for these columns of the first `rows` rows, which is the same number on every call."""
        if self._gram is None:
            body = self.matrix[:rows]
            self._gram = sparse.csr_array(body.T @ body)
        return self._gram if len(columns) == self.shape[1] else self._gram[columns][:, columns]

    def has_independent_columns(self, columns: Array | None = None) -> bool:
        """True only if these columns, or all, are safely independent."""
        if columns is None:
            return self._has_full_rank
        return not len(columns) or len(columns) <= self.shape[0] and is_definite(self.gram(columns, self.shape[0]))

    @cached_property
    def _has_full_rank(self) -> bool:
        return self.has_independent_columns(np.arange(self.shape[1]))

    def expression(self, x: Any) -> Any:
        return self.matrix @ x

    @cached_property
    def _transpose(self) -> Matrix:
        return self.matrix.T

    @cached_property
    def magnitudes(self) -> "Map":
        return type(self)(abs(self.matrix))

    @cached_property
    def entries(self) -> int:
        return self.matrix.size

    @cached_property
    def is_scattered(self) -> bool:
        """Whether most entries lie far from the first of their row, unlike those of a band or a blur."""
        columns, counts = self.matrix.indices, np.diff(self.matrix.indptr)
        firsts = np.minimum.reduceat(columns, self.matrix.indptr[:-1][counts > 0])
        return bool(np.median(columns - np.repeat(firsts, counts[counts > 0])) > self.shape[1] / 8)

    @cached_property
    def row_norms(self) -> Array:
        return np.sqrt(self.matrix.power(2).sum(axis=1))

    @cached_property
    def column_norms(self) -> Array:
        return np.sqrt(self.matrix.power(2).sum(axis=0))
