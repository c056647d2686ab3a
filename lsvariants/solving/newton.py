"""One Newton step on the optimality conditions, with every block held to its face.

The step makes z = Dx − c and Σ Dᵀu = 0 hold to first order. Pins on single entries of x are
eliminated, and so are long chains of pins; the others become equations of the linear system.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Array, norm
from ..functions import Face
from . import linear
from .basis import BandedBasis, Basis
from .maps import Dense, Map, Selection, Stencil
from .pins import Pins, Tangent, Ties
from .problem import DUAL_ROUNDING, PRIMAL_ROUNDING, Problem

SHORTEST_CHAIN = 40  # pins; fewer are cheaper as equations
LARGEST_DENSE = 400  # unknowns and equations, for a problem with no dense matrix
LARGEST_ORTHOGONAL = 1500


@dataclass(slots=True)
class Step:
    x: Array  # where the full step ends
    dz: list[Array]
    du: list[Array]


class NewtonSystem:
    def __init__(self, problem: Problem, faces: list[Face], x: Array, careful: bool) -> None:
        self.problem, self.faces = problem, faces
        self.holds: list[tuple[int, Array, Array, Array]] = []
        self.chains: list[tuple[Pins, Array]] = []
        held = np.zeros(problem.size, dtype=bool)
        pins = [pin for k, face in enumerate(faces) for pin in self._pins(k, face, held)]
        pins = [pin for pin in (self._without_idle(pin, held, x) for pin in pins) if len(pin)]
        self.basis = Basis((~held).nonzero()[0], problem.size)
        curved = [(b.D, face.curvature) for b, face in zip(problem.blocks, faces, strict=True) if face.curvature]
        k, equations = len(self.basis.free), sum(map(len, pins))
        tallest = max([0] + [D.shape[0] for D, _ in curved if not isinstance(D, Dense | Selection)])
        small = k + equations <= (LARGEST_ORTHOGONAL if careful else LARGEST_DENSE) and tallest * k <= (
            2e7 if careful else 2e5
        )
        self.pins, self.unknowns = pins, k - equations
        if small or any(block.fits_data and isinstance(block.D, Dense) for block in problem.blocks):
            if equations >= max(SHORTEST_CHAIN, k // 3) and not (careful and small):
                self._eliminate_chains(held)
            self.solve = self._dense_solver(curved, x, careful)
        else:
            E = sparse.vstack([sparse.csr_array((0, problem.size)), *(pin.sparse() for pin in pins)], format="csr")
            self.kept = None
            # The factors of a banded or grid-like system stay sparse; those of scattered data fill in.
            scattered = any(type(D) is Map for D, _ in curved) and k > LARGEST_DENSE
            if scattered and not equations and not careful:
                self.solve = linear.iterative_solver(curved, self.basis)
            else:
                self.solve = linear.sparse_solver(curved, self.basis, E[:, self.basis.free], careful)

    @property
    def has_equalities(self) -> bool:
        """Whether a constraint is among the equations. One more step then meets it to the last digit."""
        return any(self.problem.blocks[pin.block].function.is_constraint for pin in self.pins)

    def _pins(self, k: int, face: Face, held: Array) -> list[Pins]:
        """A face's equations, less those that simply hold an entry of x, which are marked in `held`."""
        D, rows = self.problem.blocks[k].D, face.pinned
        pins: list[Pins] = []
        if face.tied is not None:
            pins.append(Ties(k, D, rows[1:], face.tied[1:], rows[:-1], face.tied[:-1]))
        elif rows.size and isinstance(D, Selection):
            columns, values = rows if D.is_diagonal else D.columns[rows], D.values[rows]
            if self.holds or D.repeats or not values.all():
                first = np.zeros(len(rows), dtype=bool)
                usable = ((values != 0) & ~held[columns]).nonzero()[0]
                first[usable[np.unique(columns[usable], return_index=True)[1]] if D.repeats else usable] = True
                pins.append(Pins(k, D, rows[~first]))
                rows, columns, values = rows[first], columns[first], values[first]
            held[columns] = True
            self.holds.append((k, rows, columns, values))
        elif rows.size:
            pins.append(Pins(k, D, rows))
        if face.normal is not None:
            pins.append(Tangent(k, D, np.array([D.shape[0] - 1]), face.normal))
        return pins

    def _held_point(self, x: Array) -> Array:
        x = x.copy()
        for k, rows, columns, values in self.holds:
            block = self.problem.blocks[k]
            x[columns] = block.c[rows] / values + 0.0 if block.has_offset else 0.0
        return x

    def _without_idle(self, pin: Pins, held: Array, x: Array) -> Pins:
        """Drop the pins that the held entries already meet. Their multipliers stay as they are."""
        if type(pin) is not Pins or not isinstance(pin.D, Stencil) or not len(pin) or not self.holds:
            return pin
        columns, values = (array[pin.rows] for array in pin.D.table)
        idle = (held[columns] | (values == 0)).all(axis=1)
        if not idle.any():
            return pin
        return pin.subset(~idle | (self.problem.blocks[pin.block].z(self._held_point(x))[pin.rows] != 0))

    def _eliminate_chains(self, held: Array) -> None:
        taken, remaining, chains, tables = held.copy(), [], [], []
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
            basis = BandedBasis(held, np.concatenate([pivots for _, pivots in chains]), columns, values)
            if basis.is_valid:
                self.basis, self.pins, self.chains = basis, remaining, chains

    def _dense_solver(self, curved: linear.Curved, x: Array, careful: bool) -> linear.Solver:
        blocks, k = self.problem.blocks, len(self.basis.free)
        self.kept, E = None, np.zeros((0, k))
        if self.pins:
            E = np.vstack([pin.dense(self.basis) for pin in self.pins])
            norms = [np.ones(len(b.c)) if b.rotated else b.D.row_norms for b in blocks]
            lengths = np.concatenate([pin.sizes(norms[pin.block]) for pin in self.pins])
            void = np.einsum("ij,ij->i", E, E) <= np.square(1e-14 * lengths)
            if void.any():
                # A pin that no step can move is either met already, or must push its multiplier until something gives.
                E[void] = 0.0
                unmet = np.abs(self._pin_residuals(self._start(x)[1])) > 4 * self._pin_noise(x)
                self.kept = ~void | unmet
                E = E[self.kept]
        if not k + len(E):
            return lambda g, e: (g, e)
        if careful and k + len(E) <= 2 * LARGEST_ORTHOGONAL:
            blur = float(np.max(self.problem.blur))
            force_noise = DUAL_ROUNDING * blur * self.problem.data_force([face.u for face in self.faces])
            return linear.orthogonal_solver(curved, self.basis, E, force_noise, 4 * norm(self._pin_noise(x)), blur)
        return linear.dense_solver(curved, self.basis, E)

    def _pin_residuals(self, residuals: list[Array]) -> Array:
        return np.concatenate([np.zeros(0), *(pin.of(residuals[pin.block]) for pin in self.pins)])

    def _pin_noise(self, x: Array) -> Array:
        sizes = [pin.sizes(self.problem.blocks[pin.block].row_sizes(x)) for pin in self.pins]
        return PRIMAL_ROUNDING * np.concatenate([np.zeros(0), *sizes])

    def _start(self, x: Array) -> tuple[Array, list[Array]]:
        """x moved onto the eliminated pins, and how far each Dx − c then is from its face's z."""
        blocks, faces, x = self.problem.blocks, self.faces, self._held_point(x)
        if isinstance(self.basis, BandedBasis):
            miss = np.zeros(len(x))
            for pin, pivots in self.chains:
                miss[pivots] = pin.of(blocks[pin.block].z(x) - faces[pin.block].z)
            x -= self.basis.solve(miss)
        return x, [block.z(x) - face.z for block, face in zip(blocks, faces, strict=True)]

    def step(self, x: Array, faces: list[Face]) -> Step:
        """The step from `faces`, which have this system's pins. `complete` adds the eliminated multipliers."""
        self.faces, blocks, basis = faces, self.problem.blocks, self.basis
        x, residuals = self._start(x)
        gradient = np.zeros(len(basis.free))
        for block, face, residual in zip(blocks, faces, residuals, strict=True):
            gradient += basis.pull(block.D, face.u + face.curvature.times(residual) if face.curvature else face.u)
        unmet = self._pin_residuals(residuals)
        if self.kept is None:
            move, multipliers = self.solve(gradient, -unmet)
        else:
            multipliers = np.zeros(len(unmet))
            move, multipliers[self.kept] = self.solve(gradient, -unmet[self.kept])
        dx = basis.expand(move)
        dz = [residual + block.D.dot(dx) for block, residual in zip(blocks, residuals, strict=True)]
        du = [
            face.curvature.times(d) if face.curvature else np.zeros(len(d)) for face, d in zip(faces, dz, strict=True)
        ]
        for pin in self.pins:
            pin.spread(multipliers[: len(pin)], du[pin.block])
            multipliers = multipliers[len(pin) :]
        return Step(x + dx, dz, du)

    def complete(self, step: Step) -> None:
        """Let the eliminated pins take up whatever force is left. It is the one product with all of A."""
        if not (self.holds or self.chains):
            return
        force = self.problem.force([face.u + du for face, du in zip(self.faces, step.du, strict=True)])
        if isinstance(self.basis, BandedBasis):
            force = self.basis.solve(force, transposed=True)
            for pin, pivots in self.chains:
                pin.spread(-force[pivots], step.du[pin.block])
        for k, rows, columns, values in self.holds:
            step.du[k][rows] -= force[columns] / values


def _widened(table: Array, width: int, filling: object) -> Array:
    missing = width - table.shape[1]
    return np.hstack([table, np.broadcast_to(filling, (len(table), missing))]) if missing else table  # type: ignore[call-overload]
