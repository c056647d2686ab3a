"""Dense matrices, which keep their Gram matrices."""

from functools import cached_property
from typing import Any

import numpy as np

from ....arrays import Array, Weight, least, row_dots
from .base import ALL, Map


class Dense(Map):
    is_dense = True

    def __init__(self, matrix: Array) -> None:
        super().__init__(np.asfortranarray(matrix))

    def dot(self, x: Array) -> Array:
        return self.matrix.dot(x)  # half the overhead of @

    def adjoint(self, u: Array) -> Array:
        return u.dot(self.matrix)

    def dense(self, columns: Array, rows: Any = ALL) -> Array:
        chosen = self.matrix[rows]
        is_whole = len(columns) == self.shape[1] and (columns[1:] > columns[:-1]).all()
        return chosen if is_whole else chosen[:, columns]

    def gram(self, columns: Array, rows: int) -> Array:
        if self._gram is None:
            self._gram = self.matrix[:rows].T @ self.matrix[:rows]
        return self._gram.take(columns, axis=0).take(columns, axis=1)

    def scaled(self, rows: Weight, columns: Weight) -> Map:
        scaled = self.matrix * columns
        scaled *= np.reshape(rows, (-1, 1))
        return type(self)(scaled)

    @cached_property
    def bandwidth(self) -> int:
        return self.shape[1] - 1

    @cached_property
    def factor_work(self) -> float:
        return self.entries * min(self.shape) + min(self.shape) ** 3 / 3

    @cached_property
    def row_norms(self) -> Array:
        return np.sqrt(row_dots(self.matrix, self.matrix))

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
            return self.matrix.dot(x)
        return self._packed[:, : len(used)].dot(used)

    def adjoint_on(self, u: Array, columns: Array) -> Array:
        slots = self._slots[columns]
        if least(slots) < 0:
            return self.adjoint(u)[columns]
        return u.dot(self._packed[:, : len(self._used)])[slots]
