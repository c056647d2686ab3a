"""The pins that need no equation, because they just remove an unknown."""

from typing import Protocol

import numpy as np

from ...arrays import Array
from ...functions import Face
from ..linalg.basis import BandedBasis, Basis
from ..linalg.maps import Selection, Stencil
from ..problem import Problem, Step
from .equations import Pins, equations_of


class Elimination(Protocol):
    basis: Basis  # the directions in which the eliminated pins let x move
    pins: list[Pins]  # the others

    def placed(self, x: Array, faces: list[Face]) -> Array:
        """A copy of x that meets the eliminated pins."""

    def balance(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        """Let the eliminated pins take up the force that the step leaves. It is the one product with all of A."""


class Holds:
    """Each entry is held by the first pin on it. On request, chains of pins on neighbouring entries go too."""

    def __init__(self, problem: Problem, faces: list[Face], x: Array) -> None:
        self.problem, self.held = problem, np.zeros(problem.size, dtype=bool)
        self.holds: list[tuple[int, Array, Array, Array]] = []
        self.chains: list[tuple[Pins, Array]] = []
        pins = [
            self._without_holds(pin)
            for k, face in enumerate(faces)
            for pin in equations_of(k, problem.blocks[k].D, face)
        ]
        self.pins = [pin for pin in (self._without_idle(pin, x) for pin in pins) if len(pin)]
        self.basis = Basis((~self.held).nonzero()[0], problem.size)

    def _without_holds(self, pin: Pins) -> Pins:
        D, rows, held = pin.D, pin.rows, self.held
        if type(pin) is not Pins or not isinstance(D, Selection):
            return pin
        columns, values, others = rows if D.is_diagonal else D.columns[rows], D.values[rows], rows[:0]
        if self.holds or D.repeats or not values.all():
            first = np.zeros(len(rows), dtype=bool)
            usable = ((values != 0) & ~held[columns]).nonzero()[0]
            first[usable[np.unique(columns[usable], return_index=True)[1]] if D.repeats else usable] = True
            others, rows, columns, values = rows[~first], rows[first], columns[first], values[first]
        held[columns] = True
        self.holds.append((pin.block, rows, columns, values))
        return Pins(pin.block, D, others)

    def _held_point(self, x: Array) -> Array:
        x = x.copy()
        for k, rows, columns, values in self.holds:
            block = self.problem.blocks[k]
            x[columns] = block.c[rows] / values + 0.0 if block.has_offset else 0.0
        return x

    def _without_idle(self, pin: Pins, x: Array) -> Pins:
        """Drop the pins that the held entries already meet. Their multipliers stay as they are."""
        if not len(pin) or type(pin) is not Pins or not isinstance(pin.D, Stencil) or not self.holds:
            return pin
        columns, values = (array[pin.rows] for array in pin.D.table)
        idle = (self.held[columns] | (values == 0)).all(axis=1)
        if not idle.any():
            return pin
        return pin.subset(~idle | (self.problem.blocks[pin.block].z(self._held_point(x))[pin.rows] != 0))

    def eliminate_chains(self) -> None:
        taken, remaining, chains, tables = self.held.copy(), [], [], []
        for pin in self.pins:
            if (table := pin.table()) is None:
                remaining.append(pin)
                continue
            middle, owner = table[0][:, table[0].shape[1] // 2], np.full(len(taken), -1)
            candidates = (~taken[middle] & table[1].all(axis=1)).nonzero()[0]
            owner[middle[candidates]] = candidates
            pivots = owner[middle] == np.arange(len(middle))
            taken[middle[pivots]] = True
            if pivots.any():
                chains.append((pin.subset(pivots), middle[pivots]))
                tables.append((table[0][pivots], table[1][pivots]))
            if not pivots.all():
                remaining.append(pin.subset(~pivots))
        if tables:
            width = max(columns.shape[1] for columns, _ in tables)
            columns = np.vstack([_widened(columns, width, columns[:, -1:]) for columns, _ in tables])
            values = np.vstack([_widened(values, width, 0.0) for _, values in tables])
            basis = BandedBasis(self.held, np.concatenate([pivots for _, pivots in chains]), columns, values)
            if basis.is_valid:
                self.basis, self.pins, self.chains = basis, remaining, chains

    def placed(self, x: Array, faces: list[Face]) -> Array:
        x = self._held_point(x)
        if isinstance(self.basis, BandedBasis):
            miss = np.zeros(len(x))
            for pin, pivots in self.chains:
                miss[pivots] = pin.of(self.problem.blocks[pin.block].z(x) - faces[pin.block].z)
            x -= self.basis.solve(miss)
        return x

    def balance(self, step: Step, faces: list[Face], noise: float, room: int) -> None:
        if not (self.holds or self.chains):
            return
        force = self.problem.force([face.u + du for face, du in zip(faces, step.du, strict=True)])
        if isinstance(self.basis, BandedBasis):
            force = self.basis.solve(force, transposed=True)
            for pin, pivots in self.chains:
                pin.spread(-force[pivots], step.du[pin.block])
        for k, rows, columns, values in self.holds:
            step.du[k][rows] -= force[columns] / values


def _widened(table: Array, width: int, filling: object) -> Array:
    missing = width - table.shape[1]
    return np.hstack([table, np.broadcast_to(filling, (len(table), missing))]) if missing else table  # type: ignore[call-overload]
