"""The active equalities that need no row in the linear system, because they just remove an unknown."""

from abc import ABC, abstractmethod

import numpy as np

from ...arrays import Array
from ...functions import Face
from ..linalg.basis import BandedBasis, Basis
from ..problem import Problem, Step
from .equations import Equalities, equations_of


class Elimination(ABC):
    basis: Basis  # the directions in which the eliminated equalities let x move
    equalities: list[Equalities]  # the others

    def eliminate_chains(self) -> None:
        """Eliminate the equalities on neighbouring entries too, which pays where the system is dense."""
        return None

    @abstractmethod
    def placed(self, x: Array, faces: list[Face]) -> Array:
        """A copy of x that meets the eliminated equalities."""

    @abstractmethod
    def complete(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        """Let the eliminated equalities take up the step's stationarity residual, by the one product with all of A."""


class FixedVariables(Elimination):
    """Each entry is fixed by the first equality on it alone."""

    def __init__(self, problem: Problem, faces: list[Face], x: Array) -> None:
        self.problem, self.faces, self.fixed = problem, faces, np.zeros(problem.size, dtype=bool)
        self.fixings: list[tuple[int, Array, Array, Array]] = []
        self.chains: list[tuple[Equalities, Array]] = []
        self._banded: BandedBasis | None = None
        remaining = [
            left
            for k, face in enumerate(faces)
            if face.active.size or face.normal is not None
            for equality in equations_of(k, problem.blocks[k].D, face)
            if (left := self._without_fixings(equality))
        ]
        self.equalities = [left for equality in remaining if (left := self._without_idle(equality, x))]
        self.basis = Basis((~self.fixed).nonzero()[0], problem.size)

    def _without_fixings(self, equality: Equalities) -> Equalities | None:
        D, rows, fixed = equality.D, equality.rows, self.fixed
        if type(equality) is not Equalities or not D.is_selection:
            return equality
        columns, values, others = rows if D.is_diagonal else D.columns[rows], D.values[rows], None
        if not D.is_one_to_one or self.fixings and np.count_nonzero(fixed[columns]):
            first = np.zeros(len(rows), dtype=bool)
            usable = ((values != 0) & ~fixed[columns]).nonzero()[0]
            first[usable[np.unique(columns[usable], return_index=True)[1]] if D.repeats else usable] = True
            others, rows, columns, values = equality.subset(~first), rows[first], columns[first], values[first]
        fixed[columns] = True
        self.fixings.append((equality.block, rows, columns, values))
        return others

    def _fixed_point(self, x: Array) -> Array:
        x = x.copy()
        for k, rows, columns, values in self.fixings:
            block = self.problem.blocks[k]
            x[columns] = (self.faces[k].z + block.c)[rows] / values + 0.0
        return x

    def _without_idle(self, equality: Equalities, x: Array) -> Equalities:
        """Drop the equalities that the fixed entries already meet. Their multipliers stay as they are."""
        if type(equality) is not Equalities or not equality.D.is_stencil or not self.fixings:
            return equality
        columns, values = (array[equality.rows] for array in equality.D.table)
        idle = (self.fixed[columns] | (values == 0)).all(axis=1)
        if not idle.any():
            return equality
        return equality.subset(
            ~idle | (self.problem.blocks[equality.block].z(self._fixed_point(x))[equality.rows] != 0)
        )

    def eliminate_chains(self) -> None:
        taken, remaining, chains, tables = self.fixed.copy(), [], [], []
        for equality in self.equalities:
            if (table := equality.table()) is None:
                remaining.append(equality)
                continue
            middle, owner = table[0][:, table[0].shape[1] // 2], np.full(len(taken), -1)
            candidates = (~taken[middle] & table[1].all(axis=1)).nonzero()[0]
            owner[middle[candidates]] = candidates
            pivots = owner[middle] == np.arange(len(middle))
            taken[middle[pivots]] = True
            if pivots.any():
                chains.append((equality.subset(pivots), middle[pivots]))
                tables.append((table[0][pivots], table[1][pivots]))
            if not pivots.all():
                remaining.append(equality.subset(~pivots))
        if tables:
            width = max(columns.shape[1] for columns, _ in tables)
            columns = np.vstack([_widened(columns, width, columns[:, -1:]) for columns, _ in tables])
            values = np.vstack([_widened(values, width, 0.0) for _, values in tables])
            basis = BandedBasis(self.fixed, np.concatenate([pivots for _, pivots in chains]), columns, values)
            if basis.is_valid:
                self.basis, self._banded, self.equalities, self.chains = basis, basis, remaining, chains

    def placed(self, x: Array, faces: list[Face]) -> Array:
        x = self._fixed_point(x)
        if self._banded:
            miss = np.zeros(len(x))
            for equality, pivots in self.chains:
                miss[pivots] = equality.of(self.problem.blocks[equality.block].z(x) - faces[equality.block].z)
            x -= self._banded.solve(miss)
        return x

    def complete(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        if not (self.fixings or self.chains):
            return
        stationarity = self.problem.stationarity([face.u + du for face, du in zip(faces, step.du, strict=True)])
        if self._banded:
            stationarity = self._banded.solve(stationarity, transposed=True)
            for equality, pivots in self.chains:
                equality.spread(-stationarity[pivots], step.du[equality.block])
        for k, rows, columns, values in self.fixings:
            step.du[k][rows] -= stationarity[columns] / values


def _widened(table: Array, width: int, filling: object) -> Array:
    missing = width - table.shape[1]
    return np.hstack([table, np.broadcast_to(filling, (len(table), missing))]) if missing else table  # type: ignore[call-overload]
