"""What every map can do and can be asked, with a general sparse matrix as the plain case."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr

from ....arrays import Array, Matrix, Weight, largest
from ..factors import SAFE_PIVOT, dense_from, is_definite, narrowest_order
from ..work import PASS, fill_work

ALL = slice(None)
PROBING_STEPS = 300  # of an iterative test of rank, where a factorisation would cost more
FEW_COLUMNS = 3  # times fewer than all of a wide matrix's, whose copy then costs less than it saves


def short_rows(matrix: Matrix) -> Array:
    """A mask of the rows whose squares leave DᵀD sparse. If there are more long ones than columns, all count."""
    is_short = np.diff(sparse.csr_array(matrix).indptr) <= min(dense_from(matrix.shape[1]), matrix.shape[1] / 2 + 2)
    return is_short if np.count_nonzero(~is_short) < matrix.shape[1] else np.ones(len(is_short), dtype=bool)


class Map:
    is_dense = False
    is_stencil = False  # a few entries in each row, which `table` lists
    is_difference = False  # row i is the difference of entries i and i + 1, and D·`flat` = 0
    is_selection = False  # at most one entry in each row, which `columns` and `values` list
    is_one_to_one = False  # a selection in which each row has an entry of its own
    is_diagonal = False
    repeats = True  # some column has entries in several rows
    copies = 1  # of the map `one`, each of which acts on a part of x of its own
    tasks = 1  # likewise, for the columns of a matrix variable under one dense matrix
    one: "Map"
    first: Array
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

    def gram(self, columns: Array, rows: int) -> Matrix:
        """MᵀM for these columns of the first `rows` rows, which is the same number on every call."""
        if self._gram is None and FEW_COLUMNS * len(columns) < self.shape[1] > rows:  # all of it could be far larger
            body = self._by_column[:, columns][:rows]
            return sparse.csr_array(body.T @ body)
        if self._gram is None:
            body = self.matrix[:rows]
            self._gram = sparse.csr_array(body.T @ body)
        return self._gram if len(columns) == self.shape[1] else self._gram[columns][:, columns]

    @cached_property
    def array(self) -> Array:
        return self.dense(np.arange(self.shape[1]))

    @cached_property
    def dense_gram(self) -> Array:
        gram = self.matrix.T @ self.matrix
        return gram if self.is_dense else gram.toarray()

    def has_independent_columns(self, columns: Array | None = None) -> bool:
        """True only if these columns, or all, are safely independent."""
        if columns is None:
            return self._has_full_rank
        if not 0 < len(columns) <= self.shape[0]:
            return not len(columns)
        fills_in = not self.is_dense and self.factor_work > 4 * PASS * PROBING_STEPS * self.entries
        verdict = self._recovers_a_probe(columns) if fills_in else None
        return is_definite(self.gram(columns, self.shape[0])) if verdict is None else verdict

    def _recovers_a_probe(self, columns: Array) -> bool | None:
        """LSMR from zero loses what a random vector has in the null space. None if it does not converge."""
        M, probe = self._by_column[:, columns], np.random.default_rng(0).standard_normal(len(columns))
        found, stop = lsmr(M, M @ probe, atol=SAFE_PIVOT, btol=SAFE_PIVOT, maxiter=PROBING_STEPS)[:2]
        return largest(found - probe) < SAFE_PIVOT**0.5 if stop == 1 else None

    @cached_property
    def _has_full_rank(self) -> bool:
        return self.has_independent_columns(np.arange(self.shape[1]))

    def expression(self, x: Any) -> Any:
        return self.matrix @ x

    @cached_property
    def _by_column(self) -> Matrix:
        return sparse.csc_array(self.matrix)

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
    def squares(self) -> "Map":
        return Map(self.matrix * self.matrix)

    @cached_property
    def has_sparse_gram(self) -> bool:
        return not self.is_dense and bool(short_rows(self.matrix).all())

    @cached_property
    def bandwidth(self) -> int:
        """Of DᵀD in a good order, without the few long rows and columns, which a factorisation leaves to the end."""
        matrix = self.matrix if self.has_sparse_gram else self.matrix[short_rows(self.matrix)]
        counts = np.bincount(matrix.indices, minlength=self.shape[1])
        if (is_long := counts > dense_from(self.shape[0]) * max(1, self.shape[0] / self.shape[1])).any():
            matrix = matrix[:, ~is_long]
        starts = matrix.indptr[:-1][np.diff(matrix.indptr) > 0]
        firsts = (
            np.repeat(np.minimum.reduceat(matrix.indices, starts), np.diff(starts, append=matrix.nnz))
            if matrix.nnz
            else starts
        )
        if (natural := int((matrix.indices - firsts).max(initial=0))) ** 2 <= matrix.nnz:  # as good as a grid's
            return natural
        return narrowest_order(firsts, matrix.indices, matrix.shape[1])[1]

    @cached_property
    def factor_work(self) -> float:
        """The multiply-adds that form and factorise DᵀD or DDᵀ, whichever is smaller."""
        counts, size = np.diff(self.matrix.indptr).astype(float), min(self.shape)
        is_short = short_rows(self.matrix)
        products, bandwidth = counts[is_short] @ counts[is_short], min(self.bandwidth, size)
        long = np.count_nonzero(~is_short)
        border = self.shape[1] * long * (min(long, self.shape[1]) + bandwidth)
        return products / 2 + fill_work(size, bandwidth, min(products / self.shape[1], 2 * bandwidth)) + border

    @cached_property
    def row_norms(self) -> Array:
        return np.sqrt(self.matrix.power(2).sum(axis=1))

    @cached_property
    def column_norms(self) -> Array:
        return np.sqrt(self.matrix.power(2).sum(axis=0))
