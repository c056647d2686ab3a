"""The matrices D, each stored in the form that makes its products cheap."""

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ...arrays import Array, Matrix, Weight

WIDEST_STENCIL = 5
ALL = slice(None)


class Map:
    """A matrix, dense or sparse."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.shape = matrix, matrix.shape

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
        return as_map(self.matrix[rows][:, columns])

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


class Stencil(Map):
    """A few entries in each row, such as differences: row i has values[i] in the columns columns[i]."""

    @cached_property
    def table(self) -> tuple[Array, Array]:
        """The columns, in rising order, and the values. A short row repeats its last column with value 0."""
        matrix = self.matrix.sorted_indices()
        counts = np.diff(matrix.indptr)[:, None]
        offsets = np.arange(counts.max())
        positions = np.maximum(matrix.indptr[:-1, None] + np.minimum(offsets, counts - 1), 0)
        return matrix.indices[positions].astype(np.intp), matrix.data[positions] * (offsets < counts)

    def dense(self, columns: Array, rows: Any = ALL) -> Array:
        at, values = (array[rows] for array in self.table)
        position = np.full(self.shape[1], len(columns))
        position[columns] = np.arange(len(columns))
        result = np.zeros((len(at), len(columns) + 1))
        result[np.arange(len(at))[:, None], np.where(values != 0, position[at], len(columns))] = values
        return result[:, :-1]

    def times(self, Z: Array, rows: Any = ALL) -> Array:
        if rows is ALL:
            return self.matrix @ Z
        columns, values = self.table
        return np.einsum("ik,ikj->ij", values[rows], Z[columns[rows]])


class Difference(Stencil):
    """Row i is first[i]·x[i] + second[i]·x[i + 1]: the difference of two neighbours, each in its own unit."""

    def __init__(self, matrix: Matrix) -> None:
        super().__init__(matrix)
        self.first, self.second = matrix.data[::2].copy(), matrix.data[1::2].copy()

    @cached_property
    def flat(self) -> Array:
        """An x with Dx = 0. The units are powers of two, so it is exact."""
        flat = np.ones(self.shape[1])
        flat[1 : self.shape[0] + 1] = np.cumprod(-self.first / self.second)
        return flat

    def dot(self, x: Array) -> Array:
        rows = self.shape[0]
        return self.first * x[:rows] + self.second * x[1 : rows + 1]

    def adjoint(self, u: Array) -> Array:
        product = np.zeros(self.shape[1])
        product[: len(u)] = self.first * u
        product[1 : len(u) + 1] += self.second * u
        return product


class Selection(Stencil):
    """One entry in each row, or none: row i is values[i]·x[columns[i]]."""

    def __init__(self, columns: Array, values: Array, size: int) -> None:
        self.columns, self.values, self.shape = columns, values, (len(columns), size)
        self.is_diagonal = len(columns) == size and bool((columns == np.arange(size)).all())
        self.is_identity = self.is_diagonal and bool((values == 1).all())

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        starts = np.append(0, np.cumsum(self.values != 0))
        return sparse.csr_array((self.values[self.values != 0], self.columns[self.values != 0], starts), self.shape)

    @cached_property
    def table(self) -> tuple[Array, Array]:
        return self.columns[:, None], self.values[:, None]

    @cached_property
    def repeats(self) -> bool:
        return bool(np.bincount(self.columns[self.values != 0]).max(initial=0) > 1)

    @cached_property
    def is_one_to_one(self) -> bool:
        """Whether each row has an entry of its own."""
        return bool(self.values.all()) and not self.repeats

    def dot(self, x: Array) -> Array:
        return x if self.is_identity else self.values * (x if self.is_diagonal else x[self.columns])

    def adjoint(self, u: Array) -> Array:
        if self.is_diagonal:
            return u if self.is_identity else self.values * u
        return np.bincount(self.columns, self.values * u, self.shape[1])

    def times(self, Z: Array, rows: Any = ALL) -> Array:
        return self.values[rows, None] * Z[self.columns[rows]]

    def scaled(self, rows: Weight, columns: Weight) -> Map:
        factors = columns[self.columns] if isinstance(columns, np.ndarray) else columns
        return Selection(self.columns, self.values * rows * factors, self.shape[1])

    def expression(self, x: Any) -> Any:
        if self.is_diagonal:
            return x if self.is_identity else cp.multiply(self.values, x)
        return self.matrix @ x

    @cached_property
    def magnitudes(self) -> Map:
        return Selection(self.columns, np.abs(self.values), self.shape[1])

    @cached_property
    def row_norms(self) -> Array:
        return np.abs(self.values)

    @cached_property
    def column_norms(self) -> Array:
        return np.sqrt(np.bincount(self.columns, self.values**2, self.shape[1]))

    @cached_property
    def entries(self) -> int:
        return len(self.columns)


class Dense(Map):
    def __init__(self, matrix: Array) -> None:
        super().__init__(np.asfortranarray(matrix))
        self._gram: Array | None = None
        self._triangular: dict[int, tuple[Array, Dense] | None] = {}

    def dense(self, columns: Array, rows: Any = ALL) -> Array:
        chosen = self.matrix[rows]
        return chosen if len(columns) == self.shape[1] else chosen[:, columns]

    def gram(self, columns: Array, rows: int) -> Array:
        """MᵀM for these columns of the first `rows` rows, which is the same number on every call."""
        if self._gram is None:
            self._gram = self.matrix[:rows].T @ self.matrix[:rows]
        return self._gram.take(columns, axis=0).take(columns, axis=1)

    def triangular(self, rows: int) -> "tuple[Array, Dense] | None":
        """Q of the first `rows` rows, and this matrix with R in their place; None if they are triangular already.

        Where R has fewer rows, one row of zeros follows it.
        """
        if rows not in self._triangular:
            self._triangular[rows] = None
            if np.tril(self.matrix[:rows], -1).any():
                Q, R = np.linalg.qr(self.matrix[:rows])
                zeros = np.zeros((int(len(R) < rows), self.shape[1]))
                self._triangular[rows] = Q, Dense(np.vstack([R, zeros, self.matrix[rows:]]))
        return self._triangular[rows]

    def scaled(self, rows: Weight, columns: Weight) -> Map:
        scaled = self.matrix * columns
        scaled *= np.reshape(rows, (-1, 1))
        return type(self)(scaled)

    @cached_property
    def row_norms(self) -> Array:
        return np.sqrt(np.einsum("ij,ij->i", self.matrix, self.matrix))

    @cached_property
    def column_norms(self) -> Array:
        return np.sqrt(np.einsum("ij,ij->j", self.matrix, self.matrix))


class WideDense(Dense):
    """A sparse solution uses few columns. Those met so far are packed together, with their Gram matrix."""

    def __init__(self, matrix: Array) -> None:
        super().__init__(matrix)
        self._slots = np.full(self.shape[1], -1)
        self._used = np.zeros(0, dtype=np.intp)
        self._packed, self._products = np.zeros((self.shape[0], 0), order="F"), np.zeros((0, 0))

    def _pack(self, new: Array, rows: int) -> None:
        start, stop = len(self._used), len(self._used) + len(new)
        if stop > len(self._products):
            packed, products = np.empty((self.shape[0], 2 * stop), order="F"), np.empty((2 * stop, 2 * stop))
            packed[:, :start], products[:start, :start] = (
                self._packed[:, :start],
                self._products[:start, :start],
            )
            self._packed, self._products = packed, products
        self._packed[:, start:stop] = self.matrix[:, new]
        block = self._packed[:rows, start:stop].T @ self._packed[:rows, :stop]
        self._products[start:stop, :stop], self._products[:stop, start:stop] = block, block.T
        self._used = np.append(self._used, new)
        self._slots[new] = np.arange(start, stop)

    def gram(self, columns: Array, rows: int) -> Array:
        if (new := columns[self._slots[columns] < 0]).size:
            if len(self._used) > 4 * self.shape[0] + len(columns):  # many right-hand sides would pack them all
                self._slots[:], self._used, new = -1, self._used[:0], columns
            self._pack(new, rows)
        slots = self._slots[columns]
        return self._products[slots, : len(self._used)].take(slots, axis=1)

    def dot(self, x: Array) -> Array:
        used = x[self._used]
        if np.count_nonzero(used) < np.count_nonzero(x):
            return self.matrix @ x
        return self._packed[:, : len(used)] @ used

    def adjoint_on(self, u: Array, columns: Array) -> Array:
        slots = self._slots[columns]
        if slots.min(initial=0) < 0:
            return self.adjoint(u)[columns]
        return (u @ self._packed[:, : len(self._used)])[slots]


def as_map(matrix: Matrix) -> Map:
    """The cheapest form of a matrix, judged by its entries and not by how it was stored."""
    rows, size = matrix.shape
    if not sparse.issparse(matrix):
        widest = max(min(WIDEST_STENCIL, size - 1), 2) if rows <= 4 * size else 1
        if np.count_nonzero(matrix[0]) > widest or np.count_nonzero(matrix, axis=1).max() > widest:
            return (WideDense if size > 1.5 * rows and matrix.size > 20_000 else Dense)(matrix)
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
