"""The Hessian of a function on one of its faces."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix, Weight


class Partition:
    """Consecutive groups of rows."""

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes
        self.starts = sizes.cumsum() - sizes
        self.labels = np.arange(len(sizes)).repeat(sizes)
        self._ones = np.ones(sizes[0]) if len(sizes) and not np.count_nonzero(sizes - sizes[0]) else None

    @staticmethod
    @lru_cache(maxsize=8)
    def whole(rows: int) -> "Partition":
        return Partition(np.array([rows]))

    def sums(self, rows: Array) -> Array:
        if self._ones is None or rows.ndim > 1:
            return np.add.reduceat(rows, self.starts)
        return rows.reshape(len(self.sizes), -1).dot(self._ones)  # six times as fast on an image's pairs

    def norms(self, vector: Array) -> Array:
        return np.sqrt(self.sums(vector * vector))


@dataclass(slots=True)
class Curvature:
    """H = Bᵀ·diag(height)·P·B on the first `rows` rows of z.

    P projects out `direction` within each of the `groups`: a norm is flat along its argument.
    B is the identity or, with a `fold` (s, pad), maps (w, t) to s∘w + t·pad.
    """

    rows: int
    height: Weight
    direction: Array | None = None
    groups: Partition | None = None  # None: all the rows are one group
    fold: tuple[Array, Array] | None = None

    @property
    def is_uniform(self) -> bool:
        """Whether H is a multiple of the identity, less at most one direction."""
        return self.fold is None and self.groups is None and not isinstance(self.height, np.ndarray)

    def folded(self, M: Array) -> Array:
        """B·M for a vector or a dense matrix."""
        if self.fold is None:
            return M[: self.rows]
        signs, pad = self.fold
        return (M[: self.rows].T * signs).T + np.multiply.outer(pad, M[self.rows])

    def projected(self, M: Array) -> Array:
        """P·B·M for a vector or a dense matrix."""
        M = self.folded(M)
        return M if self.direction is None else self._without(self.direction, M)

    def _without(self, direction: Array, M: Array) -> Array:
        """(I − ddᵀ)·M in each group."""
        d = direction if M.ndim == 1 else direction[:, None]
        if self.groups is None:
            return M - d * direction.dot(M)
        return M - d * self.groups.sums(d * M)[self.groups.labels]

    def root(self, M: Array) -> Array:
        """L·M, where H = LᵀL, without the rows that have no curvature."""
        return self._weighted(self.projected(M))

    def _weighted(self, M: Array) -> Array:
        if not isinstance(self.height, np.ndarray):
            return np.sqrt(self.height) * M
        curved = self.height.nonzero()[0] if np.count_nonzero(self.height) < self.rows else slice(None)
        return M[curved] * np.sqrt(self.height[curved])[:, None]

    def gram(self, M: Array) -> Array:
        """MᵀHM. With one height the direction is taken from the product, which spares three passes over M."""
        if isinstance(self.height, np.ndarray) or self.direction is None:
            L = self.root(M)
            return L.T @ L
        M = self.folded(M)
        along = self.direction.dot(M)
        return self.height * (M.T @ M - np.multiply.outer(along, along))

    def times(self, dz: Array) -> Array:
        """H·dz."""
        product = self.height * self.projected(dz)
        if len(dz) == self.rows:
            return product
        result = np.zeros(len(dz))
        if self.fold is None:
            result[: self.rows] = product
        else:
            result[: self.rows], result[self.rows] = self.fold[0] * product, self.fold[1] @ product
        return result

    def sparse_parts(self, M: Matrix) -> tuple[Matrix, Matrix]:
        """Sparse L and W with MᵀHM = LᵀL − WᵀW; the projection itself would fill in."""
        body = M[: self.rows]
        if self.fold is not None:
            signs, pad = self.fold
            body = sparse.diags_array(signs) @ body + sparse.csr_array(pad[:, None]) @ M[[self.rows]]
        L = sparse.csr_array(sparse.diags_array(np.sqrt(self.height) * np.ones(self.rows)) @ body)
        if self.direction is None:
            return L, sparse.csr_array((0, M.shape[1]))
        labels = np.zeros(self.rows, dtype=int) if self.groups is None else self.groups.labels
        return L, sparse.csr_array((self.direction, (labels, np.arange(self.rows)))) @ L


class BarrierCurvature(Curvature):
    """√height·(I − ddᵀ)·√height in each group. A barrier is nowhere flat, so its d is shorter than a unit vector."""

    def root(self, M: Array) -> Array:
        if (d := self.direction) is None:
            return self._weighted(M)
        squares = d.dot(d) if self.groups is None else self.groups.sums(d * d)[self.groups.labels]
        return self._without(d / np.sqrt(1 + np.sqrt(np.maximum(1 - squares, 0.0))), self._weighted(M))
