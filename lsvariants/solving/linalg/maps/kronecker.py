"""A dense matrix times a matrix variable, whose columns are the tasks."""

from functools import cached_property

import numpy as np
from scipy import sparse

from ....arrays import Array, Matrix, Weight
from .base import Map
from .dense import Dense

FEWEST_COLUMNS = 8  # of the dense factor; a narrower one is as quick in sparse form
FEW = 3  # times fewer columns than all, whose copy then costs less than it saves


class Kronecker(Map):
    """one ⊗ I if the tasks `interleave`, as the entries of a matrix variable do, and otherwise I ⊗ one."""

    def __init__(self, one: Map, tasks: int, interleave: bool) -> None:
        self.one, self.tasks, self.interleave, self._gram = one, tasks, interleave, None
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
        interleave = bool(matrix.indices[1] > 1)
        data, indices = (
            _by_task(each.reshape(rows, columns), tasks, interleave) for each in (matrix.data, matrix.indices)
        )
        places = _by_task(np.arange(size), tasks, interleave).T
        is_product = (data == data[:, :1]).all() and (indices == places).all()
        return cls(Dense(data[:, 0]), tasks, interleave) if is_product else None

    def by_task(self, vector: Array) -> Array:
        """As a matrix with a column for each task."""
        return _by_task(vector, self.tasks, self.interleave)

    def flattened(self, matrix: Array) -> Array:
        return matrix.ravel("C" if self.interleave else "F")

    def _for_each_task(self, vector: Array) -> Array:
        return self.flattened(vector[:, None].repeat(self.tasks, axis=1))

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        factors = self.one.matrix, sparse.eye_array(self.tasks)
        return sparse.csr_array(sparse.kron(*(factors if self.interleave else factors[::-1]), "csr"))

    def dot(self, x: Array) -> Array:
        X = self.by_task(x)
        used = (np.abs(X) @ np.ones(self.tasks)).nonzero()[0]
        return self.flattened(self.one.matrix[:, used] @ X[used] if FEW * len(used) < len(X) else self.one.matrix @ X)

    def adjoint_on(self, u: Array, columns: Array) -> Array:
        if not self.interleave or FEW * len(columns) > self.shape[1]:
            return self.adjoint(u)[columns]
        rows, tasks = np.divmod(columns, self.tasks)
        is_first = np.diff(rows, prepend=-1) != 0
        return (self.one.matrix[:, rows[is_first]].T @ self.by_task(u))[is_first.cumsum() - 1, tasks]

    def adjoint(self, u: Array) -> Array:
        return self.flattened(self.one.matrix.T @ self.by_task(u))

    def scaled(self, rows: Weight, columns: Weight) -> Map:
        factors = [self.by_task(each + np.zeros(size)) for each, size in zip((rows, columns), self.shape, strict=True)]
        if not all((each == each[:, :1]).all() for each in factors):
            return Map(self.matrix).scaled(rows, columns)
        return Kronecker(self.one.scaled(factors[0][:, 0], factors[1][:, 0]), self.tasks, self.interleave)

    def has_independent_columns(self, columns: Array | None = None) -> bool:
        return self.one.has_independent_columns() or columns is not None and super().has_independent_columns(columns)

    @cached_property
    def magnitudes(self) -> Map:
        return Kronecker(self.one.magnitudes, self.tasks, self.interleave)

    @cached_property
    def row_norms(self) -> Array:
        return self._for_each_task(self.one.row_norms)

    @cached_property
    def column_norms(self) -> Array:
        return self._for_each_task(self.one.column_norms)


def _by_task(array: Array, tasks: int, interleave: bool) -> Array:
    """Split axis 0 in two, of which the second counts the tasks."""
    rest = array.shape[1:]
    return array.reshape(-1, tasks, *rest) if interleave else array.reshape(tasks, -1, *rest).swapaxes(0, 1)
