"""Matrices with a few entries in each row."""

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ....arrays import Array, Matrix, Weight
from .base import ALL, Map


class Stencil(Map):
    """A few entries in each row, such as differences: row i has values[i] in the columns columns[i]."""

    is_stencil = True

    @cached_property
    def table(self) -> tuple[Array, Array]:  # type: ignore[override]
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

    is_difference = True

    def __init__(self, matrix: Matrix) -> None:
        super().__init__(matrix)
        self.first, self.second = matrix.data[::2].copy(), matrix.data[1::2].copy()
        self.flat = np.ones(self.shape[1])  # the units are powers of two, so it is exact
        self.flat[1 : self.shape[0] + 1] = np.cumprod(-self.first / self.second)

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

    is_selection, _gram, bandwidth, factor_work = True, None, 0, 0.0

    def __init__(self, columns: Array, values: Array, size: int) -> None:
        self.columns, self.values, self.shape = columns, values, (len(columns), size)
        self.is_diagonal = len(columns) == size and bool((columns == np.arange(size)).all())
        self.is_identity = self.is_diagonal and bool((values == 1).all())

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        starts = np.append(0, np.cumsum(self.values != 0))
        return sparse.csr_array((self.values[self.values != 0], self.columns[self.values != 0], starts), self.shape)

    @cached_property
    def table(self) -> tuple[Array, Array]:  # type: ignore[override]
        return self.columns[:, None], self.values[:, None]

    @cached_property
    def repeats(self) -> bool:  # type: ignore[override]
        return bool(np.bincount(self.columns[self.values != 0]).max(initial=0) > 1)

    @cached_property
    def is_one_to_one(self) -> bool:  # type: ignore[override]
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
    def squares(self) -> Map:
        return Selection(self.columns, self.values**2, self.shape[1])

    @cached_property
    def row_norms(self) -> Array:
        return np.abs(self.values)

    @cached_property
    def column_norms(self) -> Array:
        return np.sqrt(np.bincount(self.columns, self.values**2, self.shape[1]))

    @cached_property
    def entries(self) -> int:
        return len(self.columns)
