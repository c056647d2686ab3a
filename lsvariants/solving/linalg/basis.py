"""The face's own coordinates: the directions in which x can move while simple equalities hold (the null-space method).

An equality on one entry removes that entry, and a fused run moves as one. Others on a few neighbouring
entries (a linear stretch, a tie) each remove their middle entry, which makes a banded system. For second
differences the entries that remain are then the knots, and the directions are hat functions.
"""

import numpy as np
from scipy import sparse

from ...arrays import Array, Matrix
from ...functions.curvature import Partition
from .factors import Band
from .maps import ALL, Map

SMALL_PRODUCT = 1e5  # entries, below which making a matrix dense is quicker than a sparse product


class Basis:
    """The coordinates are the `free` entries of x."""

    is_selection = True  # each direction moves one entry
    is_disjoint = True  # no two directions move the same entry

    def __init__(self, free: Array, size: int) -> None:
        self.free, self.size = free, size

    def expand(self, step: Array) -> Array:
        dx = np.zeros(self.size)
        dx[self.free] = step
        return dx

    def adjoint(self, D: Map, u: Array) -> Array:
        """Dᵀu in these coordinates."""
        return D.adjoint_on(u, self.free)

    def matrix(self, D: Map, rows: object = ALL) -> Array:
        """D in these coordinates, dense."""
        return D.dense(self.free, rows)

    def sparse(self, matrix: Matrix) -> Matrix:
        """A matrix in these coordinates, sparse."""
        return sparse.csr_array(matrix)[:, self.free]

    def diagonal(self, entries: Array) -> Array:
        """The diagonal of a diagonal Hessian in these coordinates."""
        return entries[self.free]


class RunBasis(Basis):
    """Each run of the `members` moves along `flat`, by steps of unit length."""

    is_selection = False

    def __init__(self, members: Array, is_first: Array, flat: Array) -> None:
        starts = np.concatenate([is_first, [True]]).nonzero()[0]
        self._members, self._runs = members, Partition(starts[1:] - starts[:-1])
        super().__init__(members[self._runs.starts], len(flat))
        along = flat[members]
        self._shares = along / self._runs.norms(along)[self._runs.labels]

    def expand(self, step: Array) -> Array:
        dx = np.zeros(self.size)
        dx[self._members] = self._shares * step[self._runs.labels]
        return dx

    def adjoint(self, D: Map, u: Array) -> Array:
        return self._runs.sums(self._shares * D.adjoint(u)[self._members])

    def matrix(self, D: Map, rows: object = ALL) -> Array:
        if D.is_dense or D.shape[0] * len(self._members) < SMALL_PRODUCT:
            return self._runs.sums((D.dense(self._members, rows) * self._shares).T).T
        return self.sparse(D.matrix[rows]).toarray()

    def sparse(self, matrix: Matrix) -> Matrix:
        directions = sparse.csr_array((self._shares, (self._members, self._runs.labels)), (self.size, len(self.free)))
        return sparse.csr_array(matrix) @ directions

    def diagonal(self, entries: Array) -> Array:
        return self._runs.sums(self._shares**2 * entries[self._members])

    def flow(self, need: Array) -> Array:
        """What each entry passes on to the next of its run. A run's total is rounding, which its entries share."""
        own, flow = need[self._members], np.zeros(self.size)
        own -= self._runs.sums(own)[self._runs.labels] * self._shares**2
        sums = np.concatenate([[0.0], own.cumsum()])
        flow[self._members] = sums[1:] - sums[self._runs.starts][self._runs.labels]
        flow[self._members[self._runs.starts - 1]] = 0.0
        return flow


class BandedBasis(Basis):
    """B is the identity, with row pivots[i] replaced by the equality Σ_k values[i, k]·x[columns[i, k]].

    The coordinates are the columns of B⁻¹ that belong to the entries which are neither fixed nor pivots.
    """

    is_selection = is_disjoint = False

    def __init__(self, fixed: Array, pivots: Array, columns: Array, values: Array) -> None:
        taken = fixed.copy()
        taken[pivots] = True
        super().__init__((~taken).nonzero()[0], len(fixed))
        used, is_plain = values != 0, np.ones(self.size, dtype=bool)
        is_plain[pivots] = False
        plain = is_plain.nonzero()[0]
        depths, at = np.append((pivots[:, None] - columns)[used], 0 * plain), np.append(columns[used], plain)
        self.solve, is_singular = Band(depths, at, self.size).factorised(np.append(values[used], np.ones(len(plain))))
        self.is_valid = not is_singular
        self.Z = np.zeros((self.size, len(self.free)), order="F")
        count = len(self.free)
        if not (count and self.is_valid):
            return
        if columns.shape[1] == 2:
            # Each entry follows just one free entry. One solve gives the factors, and a second tells which.
            marks = np.zeros((self.size, 2), order="F")
            marks[self.free, 0], marks[self.free, 1] = 1.0, np.arange(count)
            factors, marked = self.solve(marks).T
            rows = factors.nonzero()[0]
            factors, leaders = factors[rows], np.rint(marked[rows] / factors[rows]).astype(np.intp)
            self.Z[rows, leaders] = factors / np.sqrt(np.bincount(leaders, factors * factors))[leaders]
        else:
            self.Z[self.free, np.arange(count)] = 1.0
            self.Z = self.solve(self.Z)
            self.Z /= np.sqrt(np.einsum("ij,ij->j", self.Z, self.Z))

    def expand(self, step: Array) -> Array:
        return self.Z @ step

    def adjoint(self, D: Map, u: Array) -> Array:
        return D.adjoint(u) @ self.Z

    def matrix(self, D: Map, rows: object = ALL) -> Array:
        return D.times(self.Z, rows)
