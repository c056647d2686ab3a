"""The equations that a face puts on dz."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...arrays import Array, Matrix
from ...functions import Face
from ..linalg.basis import Basis
from ..linalg.maps import Map

UNEVEN = 1e3  # a row this much longer than both its neighbours would make their two ties nearly one equation


@dataclass(slots=True)
class Equalities:
    """dz[rows] = 0 in block number `block`."""

    block: int
    D: Map
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def of(self, dz: Array) -> Array:
        return dz[self.rows]

    def spread(self, multipliers: Array, du: Array) -> None:
        """Add these equations' multipliers to du."""
        du[self.rows] += multipliers

    def sizes(self, row_sizes: Array) -> Array:
        return row_sizes[self.rows]

    def dense(self, basis: Basis) -> Array:
        return basis.matrix(self.D, self.rows)

    def sparse(self) -> Matrix:
        return sparse.csr_array(self.D.matrix[self.rows])

    def table(self) -> tuple[Array, Array] | None:
        """The equations' few columns and values, if D is a stencil."""
        return (self.D.table[0][self.rows], self.D.table[1][self.rows]) if self.D.is_stencil else None

    def subset(self, keep: Array) -> "Equalities":
        return Equalities(self.block, self.D, self.rows[keep])


@dataclass(slots=True)
class Ties(Equalities):
    """signs∘dz[rows] = other_signs∘dz[others]."""

    signs: Array
    others: Array
    other_signs: Array

    def of(self, dz: Array) -> Array:
        return self.signs * dz[self.rows] - self.other_signs * dz[self.others]

    def spread(self, multipliers: Array, du: Array) -> None:
        du[self.rows] += self.signs * multipliers
        du[self.others] -= self.other_signs * multipliers

    def sizes(self, row_sizes: Array) -> Array:
        return row_sizes[self.rows] + row_sizes[self.others]

    def dense(self, basis: Basis) -> Array:
        first, second = basis.matrix(self.D, self.rows), basis.matrix(self.D, self.others)
        return self.signs[:, None] * first - self.other_signs[:, None] * second

    def sparse(self) -> Matrix:
        matrix = self.D.matrix
        return sparse.csr_array(
            matrix[self.rows] * self.signs[:, None] - matrix[self.others] * self.other_signs[:, None]
        )

    def table(self) -> tuple[Array, Array] | None:
        if not self.D.is_selection:
            return None
        columns, values = (array[:, 0] for array in self.D.table)
        if not (columns[self.others] < columns[self.rows]).all():
            return None
        return (
            np.column_stack([columns[self.others], columns[self.rows]]),
            np.column_stack([-self.other_signs * values[self.others], self.signs * values[self.rows]]),
        )

    def subset(self, keep: Array) -> Equalities:
        return Ties(self.block, self.D, self.rows[keep], self.signs[keep], self.others[keep], self.other_signs[keep])


@dataclass(slots=True)
class Tangent(Equalities):
    """normalᵀdz = 0. Its `rows` are the one row of the level."""

    normal: Array

    def of(self, dz: Array) -> Array:
        return self.normal[None].dot(dz)

    def spread(self, multipliers: Array, du: Array) -> None:
        du += multipliers[0] * self.normal

    def sizes(self, row_sizes: Array) -> Array:
        return np.abs(self.normal)[None].dot(row_sizes)

    def dense(self, basis: Basis) -> Array:
        return basis.adjoint(self.D, self.normal)[None]

    def sparse(self) -> Matrix:
        return sparse.csr_array(self.D.adjoint(self.normal)[None])

    def table(self) -> None:
        return None


def equations_of(k: int, D: Map, face: Face) -> list[Equalities]:
    """All the equalities of block number k on this face."""
    rows = face.active
    equalities: list[Equalities] = []
    if face.tied is not None:
        signs, sizes = face.tied, D.row_norms[rows]
        if sizes.max() > UNEVEN * sizes.min():
            order = np.argsort(sizes, kind="stable")
            rows, signs = rows[order], signs[order]
        equalities.append(Ties(k, D, rows[1:], signs[1:], rows[:-1], signs[:-1]))
    elif rows.size:
        equalities.append(Equalities(k, D, rows))
    if face.normal is not None:
        equalities.append(Tangent(k, D, np.array([D.shape[0] - 1]), face.normal))
    return equalities
