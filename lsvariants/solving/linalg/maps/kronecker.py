"""A dense matrix times a matrix variable, whose columns are the tasks."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ....arrays import Array, Matrix, Weight
from .base import FEW_COLUMNS, Map
from .dense import Dense

FEWEST_COLUMNS = 8  # of the dense factor; a narrower one is as quick in sparse form


class TaskOrder(NamedTuple):
    """How a matrix with a column for each task lies in a vector: row by row if they `interleave`, else task by task."""

    tasks: int
    interleave: bool

    def split(self, array: Array) -> Array:
        """Axis 0 as two, of which the second counts the tasks."""
        tasks, rest = self.tasks, array.shape[1:]
        return array.reshape(-1, tasks, *rest) if self.interleave else array.reshape(tasks, -1, *rest).swapaxes(0, 1)

    def flattened(self, matrix: Array) -> Array:
        return matrix.ravel("C" if self.interleave else "F")

    def repeated(self, vector: Array) -> Array:
        return self.flattened(vector[:, None].repeat(self.tasks, axis=1))


class Kronecker(Map):
    """one ⊗ I, but for the orders of x and of z, which depend on how the product was spelled."""

    def __init__(self, one: Map, of_x: TaskOrder, of_z: TaskOrder) -> None:
        self.one, self.tasks, self.of_x, self.of_z, self._gram = one, (tasks := of_x.tasks), of_x, of_z, None
        self.shape, self.entries = (tasks * one.shape[0], tasks * one.shape[1]), tasks * one.entries
        self.bandwidth, self.factor_work, self.has_sparse_gram = one.bandwidth, tasks * one.factor_work, True

    @classmethod
    def found_in(cls, matrix: Matrix) -> "Kronecker | None":
        (rows, size), columns = matrix.shape, int(matrix.indptr[1])
        if columns < FEWEST_COLUMNS or matrix.nnz != rows * columns or size % columns or size == columns:
            return None
        if rows % (tasks := size // columns) or (np.diff(matrix.indptr) != columns).any():
            return None
        matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        of_x = TaskOrder(tasks, bool(matrix.indices[1] > 1))
        of_z = TaskOrder(tasks, bool(matrix.indices[columns] != matrix.indices[0]))
        data, indices = (of_z.split(each.reshape(rows, columns)) for each in (matrix.data, matrix.indices))
        is_product = (data == data[:, :1]).all() and (indices == of_x.split(np.arange(size)).T).all()
        return cls(Dense(data[:, 0]), of_x, of_z) if is_product else None

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        rows, columns = (order.flattened(np.arange(size).reshape(-1, self.tasks)) for order, size in self._sides)
        return sparse.csr_array(sparse.kron(self.one.matrix, sparse.eye_array(self.tasks), "csr"))[rows][:, columns]

    @property
    def _sides(self) -> list[tuple[TaskOrder, int]]:
        return [(self.of_z, self.shape[0]), (self.of_x, self.shape[1])]

    def dot(self, x: Array) -> Array:
        A, X = self.one.matrix, self.of_x.split(x)
        used = np.abs(X).dot(np.ones(self.tasks)).nonzero()[0]
        return self.of_z.flattened(A[:, used] @ X[used] if FEW_COLUMNS * len(used) < len(X) else A @ X)

    def adjoint_on(self, u: Array, columns: Array) -> Array:
        if not self.of_x.interleave or FEW_COLUMNS * len(columns) > self.shape[1]:
            return self.adjoint(u)[columns]
        rows, tasks = np.divmod(columns, self.tasks)
        is_first = np.ones(len(rows), dtype=bool)
        is_first[1:] = rows[1:] != rows[:-1]
        return (self.one.matrix[:, rows[is_first]].T @ self.of_z.split(u))[is_first.cumsum() - 1, tasks]

    def adjoint(self, u: Array) -> Array:
        return self.of_x.flattened(self.one.matrix.T @ self.of_z.split(u))

    def scaled(self, rows: Weight, columns: Weight) -> Map:
        each = zip((rows, columns), self._sides, strict=True)
        factors = [order.split(factor + np.zeros(size)) for factor, (order, size) in each]
        if not all((factor == factor[:, :1]).all() for factor in factors):
            return Map(self.matrix).scaled(rows, columns)
        return Kronecker(self.one.scaled(factors[0][:, 0], factors[1][:, 0]), self.of_x, self.of_z)

    def has_independent_columns(self, columns: Array | None = None) -> bool:
        return self.one.has_independent_columns() or columns is not None and super().has_independent_columns(columns)

    @cached_property
    def magnitudes(self) -> Map:
        return Kronecker(self.one.magnitudes, self.of_x, self.of_z)

    @cached_property
    def row_norms(self) -> Array:
        return self.of_z.repeated(self.one.row_norms)

    @cached_property
    def column_norms(self) -> Array:
        return self.of_x.repeated(self.one.column_norms)
