"""The face's own coordinates: the directions in which x can move while simple pins hold.

A pin on one entry removes that entry. Pins on a few neighbouring entries (a fused run, a linear
stretch, a tie) each remove their last entry, which makes a banded triangular system.
"""

import numpy as np
from scipy.linalg import lapack

from ..arrays import Array
from .maps import ALL, Map


class Basis:
    """The coordinates are the `free` entries of x."""

    def __init__(self, free: Array, size: int) -> None:
        self.free, self.size = free, size

    def expand(self, step: Array) -> Array:
        dx = np.zeros(self.size)
        dx[self.free] = step
        return dx

    def pull(self, D: Map, u: Array) -> Array:
        """Dᵀu in these coordinates."""
        return D.pull_on(u, self.free)

    def matrix(self, D: Map, rows: object = ALL) -> Array:
        """D in these coordinates, dense."""
        return D.dense(self.free, rows)


class BandedBasis(Basis):
    """B is the identity, with row pivots[i] replaced by the pin Σ_k values[i, k]·x[columns[i, k]].

    The coordinates are the columns of B⁻¹ that belong to the entries which are neither held nor pivots.
    """

    def __init__(self, held: Array, pivots: Array, columns: Array, values: Array) -> None:
        taken = held.copy()
        taken[pivots] = True
        super().__init__((~taken).nonzero()[0], len(held))
        depths = pivots[:, None] - columns
        self.pivots, self._band = pivots, np.zeros((depths.max() + 1, self.size), order="F")
        self._band[0] = 1.0
        used = values != 0
        self._band[depths[used], columns[used]] = values[used]
        Z = np.zeros((self.size, len(self.free)), order="F")
        if len(self.free):
            Z[self.free, np.arange(len(self.free))] = 1.0
            Z = self.solve(Z)
            # Runs do not overlap, but the ramps of higher differences are nearly dependent.
            Z = (
                np.linalg.qr(Z)[0] * ~held[:, None]
                if columns.shape[1] > 2
                else Z / np.sqrt(np.einsum("ij,ij->j", Z, Z))
            )
        self.Z = Z

    def solve(self, right: Array, transposed: bool = False) -> Array:
        return lapack.dtbtrs(self._band, right, uplo="L", trans="T" if transposed else "N")[0]

    def expand(self, step: Array) -> Array:
        return self.Z @ step

    def pull(self, D: Map, u: Array) -> Array:
        return D.pull(u) @ self.Z

    def matrix(self, D: Map, rows: object = ALL) -> Array:
        return D.times(self.Z, rows)
