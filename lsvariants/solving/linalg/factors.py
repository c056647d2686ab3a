"""Factorise a symmetric matrix in the way that suits its pattern."""

from collections.abc import Callable
from enum import Enum
from functools import cached_property
from math import prod
from typing import Any, TypeAlias

import numpy as np
import qdldl
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from ...arrays import Array, Matrix, largest, least
from .work import ASSEMBLY, band_work, fill_work

SAFE_PIVOT = 1e-8  # √EPS: above this a Cholesky factor keeps half its digits, and needs no regularisation
NARROW = 24  # a band that no other order would improve by much, and in which pivoting costs little
BORDER = 10  # times the entries of a usual row
MESH = 8  # times the unknowns: the squared bandwidth up to which the fill is taken for that of a planar mesh
LONGEST_TRIAL = 1e8  # in work, should the estimate prove right
PIVOTING = 4  # the work of LU over that of a symmetric factorisation

Inverse: TypeAlias = Callable[[Array], Array]


def cholesky_inverse(matrix: Array, safely: bool = True) -> Inverse | None:
    """None unless the matrix is positive definite, and that `safely`."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
    if failed or safely and not least(np.square(factor.diagonal()) / np.maximum(matrix.diagonal(), 1.0)) > SAFE_PIVOT:
        return None
    return lambda right: lapack.dpotrs(factor, right, lower=True)[0]


def dense_inverse(matrix: Array) -> Inverse:
    """The matrix is overwritten."""
    factors, order, _ = lapack.dgetrf(matrix.T, overwrite_a=True)
    return lambda right: lapack.dgetrs(factors, order, right)[0]


class Band:
    """For the LU factors of matrices whose entries lie at these depths below the diagonal of these columns."""

    def __init__(self, depths: Array, columns: Array, size: int) -> None:
        self._widths = below, above = int(depths.max(initial=0)), -int(depths.min(initial=0))
        self._shape = size, 2 * below + above + 1
        self._places = columns * self._shape[1] + (depths + below + above)

    def factorised(self, values: Array) -> tuple[Callable[..., Array], bool]:
        """The solver, which may be told to take the transpose, and whether the matrix is singular."""
        band = np.bincount(self._places, values, prod(self._shape)).reshape(self._shape)
        factors, order, singular = lapack.dgbtrf(band.T, *self._widths, overwrite_ab=True)

        def solve(right: Array, transposed: bool = False) -> Array:
            return lapack.dgbtrs(factors, *self._widths, right, order, trans=transposed)[0]

        return solve, bool(singular)


class Definiteness(Enum):
    POSITIVE = "Cholesky"
    QUASI = "LDLᵀ in any order"  # [[H, Uᵀ], [U, −C]] with H and C positive definite
    NONE = "LU with pivoting"


def dense_from(length: int) -> float:
    """As in the minimum-degree ordering, a row counts as dense from 10√n entries."""
    return 10 * length**0.5


def narrowest_order(rows: Array, columns: Array, size: int) -> tuple[Array | None, int]:
    """Each unknown's place, or None to leave them as they are, and the bandwidth of the entries then."""
    natural = int(np.abs(rows - columns).max(initial=0))
    if natural <= NARROW:
        return None, natural
    graph = sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=(size, size))
    place = np.empty(size, dtype=np.intp)
    place[reverse_cuthill_mckee(graph)] = np.arange(size)
    reordered = int(np.abs(place[rows] - place[columns]).max())
    return (place, reordered) if reordered < natural else (None, natural)


class Pattern:
    """Where the upper triangle has entries, which may repeat. It keeps its ordering for each new set of values."""

    def __init__(self, rows: Array, columns: Array, size: int, definiteness: Definiteness, is_reused: bool) -> None:
        self.rows, self.columns, self.size, self.definiteness = (
            rows.astype(np.intp),
            columns.astype(np.intp),
            size,
            definiteness,
        )
        self._is_border = is_border = self._border()
        inner = ~(is_border[self.rows] | is_border[self.columns]) if is_border.any() else slice(None)
        self._place, self.bandwidth = narrowest_order(self.rows[inner], self.columns[inner], size)
        banded = band_work(size, self.bandwidth) * (1 if definiteness is Definiteness.POSITIVE else PIVOTING)
        scattered = fill_work(size, self.bandwidth, min(2 * len(rows) / max(size, 1), 2 * self.bandwidth))
        scattered = scattered * (PIVOTING if definiteness is Definiteness.NONE else 1) + ASSEMBLY * len(rows)
        self._factors: Any = None
        if is_reused and self.bandwidth**2 > MESH * size and min(banded, scattered) < LONGEST_TRIAL:
            scattered = self._measured_fill() + ASSEMBLY * len(rows)
        self.is_banded = isinstance(inner, slice) and (self.bandwidth <= NARROW or banded < scattered)
        self.work = (banded if self.is_banded else scattered) + ASSEMBLY / 8 * len(rows)
        if self.is_banded and self._place is not None:
            first, second = self._place[self.rows], self._place[self.columns]
            self.rows, self.columns, self._order = (
                np.minimum(first, second),
                np.maximum(first, second),
                np.argsort(self._place),
            )

    def _measured_fill(self) -> float:
        """The work of a trial factorisation. A tree has a wide band in any order, and yet no fill."""
        self._scattered_inverse(self._upper(np.where(self.rows == self.columns, float(len(self.rows)), 1.0)))
        counts = np.diff(self._factors.factors()[0].tocsc().indptr).astype(float)
        return counts @ counts

    def _upper(self, values: Array) -> Matrix:
        return sparse.csc_array((values, (self.rows, self.columns)), (self.size,) * 2)

    def _border(self) -> Array:
        """A mask of the few unknowns that touch most others, as an intercept or a total does."""
        degrees = np.bincount(self.rows, minlength=self.size) + np.bincount(self.columns, minlength=self.size)
        return degrees > max(dense_from(self.size), BORDER * len(self.rows) / max(self.size, 1))

    def inverse(self, values: Array) -> Inverse:
        """It serves until the next call."""
        if self.definiteness is Definiteness.NONE and 0 < np.count_nonzero(self._is_border) <= NARROW:
            return self._bordered_inverse(values)
        if not self.is_banded:
            return self._scattered_inverse(self._upper(values))
        invert = self._cholesky(values) if self.definiteness is Definiteness.POSITIVE else None
        invert = invert or self._band_lu(values)
        return invert if self._place is None else lambda right: invert(right[self._order])[self._place]

    def _bordered_inverse(self, values: Array) -> Inverse:
        """By the border's Schur complement. As a pivot, a dense row would fill in all the others."""
        is_border, upper = self._is_border, self._upper(values)
        inner, places = ~(is_border[self.rows] | is_border[self.columns]), np.cumsum(~is_border) - 1
        rest = Pattern(places[self.rows[inner]], places[self.columns[inner]], places[-1] + 1, self.definiteness, False)
        invert, picks = rest.inverse(values[inner]), 1.0 * (np.arange(self.size)[:, None] == is_border.nonzero()[0])
        columns = upper @ picks + upper.T @ picks - upper.diagonal()[:, None] * picks
        B = columns[~is_border]
        responses = np.column_stack(list(map(invert, B.T)))
        invert_corner = dense_inverse(columns[is_border] - B.T @ responses)

        def solve(right: Array) -> Array:
            solution, plain = np.empty(self.size), invert(right[~is_border])
            solution[is_border] = invert_corner(right[is_border] - plain @ B)
            solution[~is_border] = plain - responses @ solution[is_border]
            return solution

        return solve

    @cached_property
    def _band_places(self) -> Array:
        return self.rows * self.bandwidth + self.columns

    def _cholesky(self, values: Array) -> Inverse | None:
        band = np.bincount(self._band_places, values, self.size * (self.bandwidth + 1)).reshape(self.size, -1)
        factor, failed = lapack.dpbtrf(band.T, lower=True, overwrite_ab=True)
        return None if failed else lambda right: lapack.dpbtrs(factor, right, lower=True)[0]

    @cached_property
    def _both_triangles(self) -> tuple[Band, Array]:
        """And the stored entry that each of its entries is."""
        depths = self.columns - self.rows
        above = depths.nonzero()[0]
        band = Band(np.append(depths, -depths[above]), np.append(self.rows, self.columns[above]), self.size)
        return band, np.append(np.arange(len(depths)), above)

    def _band_lu(self, values: Array) -> Inverse:
        band, sources = self._both_triangles
        return band.factorised(values[sources])[0]

    def _scattered_inverse(self, upper: Matrix) -> Inverse:
        if self.definiteness is Definiteness.NONE:
            return splu(sparse.csc_array(upper + sparse.triu(upper, 1).T)).solve
        if self._factors is None:
            self._factors = qdldl.Solver(upper, upper=True)
        else:
            self._factors.update(upper, upper=True)
        return self._factors.solve


def pattern_of(matrix: Matrix, definiteness: Definiteness) -> tuple[Pattern, Array]:
    """Of a sparse symmetric matrix, with its values."""
    entries = matrix.tocoo()
    upper = entries.row <= entries.col
    return Pattern(entries.row[upper], entries.col[upper], matrix.shape[0], definiteness, False), entries.data[upper]


def is_definite(matrix: Matrix) -> bool:
    """Whether a Gram matrix is safely so. A sparse one is tried on a random vector, which a singular one would lose."""
    if not sparse.issparse(matrix):
        return cholesky_inverse(matrix) is not None
    probe = np.random.default_rng(0).standard_normal(matrix.shape[0])
    pattern, values = pattern_of(matrix + SAFE_PIVOT**1.5 * sparse.eye_array(len(probe)), Definiteness.POSITIVE)
    return largest(pattern.inverse(values)(matrix @ probe) - probe) < SAFE_PIVOT**0.5
