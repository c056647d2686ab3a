"""Solve  f + γ·g  at single strengths γ, from 0 to ∞, to learn the extent of its path."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, nan
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Weight, largest
from ...errors import InaccurateError, UnboundedError
from ...functions import Epigraph, Function, HalfSquare, Zero
from ...terms.pieces import Values, names_in
from ..active_set.elimination import FixedVariables
from ..active_set.polish import polish
from ..conic import Compiled, Request
from ..effort import conic_work, patience
from ..engine import Engine, Run, Settings
from ..linalg.maps import ALL, as_map, part_of
from ..linalg.work import Budget
from ..outcome import Outcome
from ..problem import Block, Point, Problem, Step
from .sweep import solve_point

FEW_COORDINATES = 20  # whose dense columns cost no more than the sparse problem does


class Probe(NamedTuple):
    """f and g in the scaled problem's units, and their relative error."""

    rest: float
    penalty: float
    error: float

    @property
    def is_certified(self) -> bool:
        """Whether a sweep would accept this point."""
        return self.error <= Settings().tolerance


class Limit(NamedTuple):
    """The solution as γ → ∞. From `start` on x is there, or else f is within `creep`/γ of it."""

    probe: Probe
    start: float = inf
    creep: float = inf


def direction_of(given: Weight) -> Weight:
    """A strength for each column is swept in proportion."""
    return given / largest(given) if isinstance(given, np.ndarray) and given.any() else 1.0


class Probes:
    """g is what the strength `name` multiplies, and f all the rest. `count` is called after each solve."""

    def __init__(self, engine: Engine, name: str, values: Values, count: Callable[[], object]) -> None:
        self.name, self.values, self.direction, self._count = name, values, direction_of(values[name]), count
        self.unit = engine.scaling.problem({**values, name: self.direction})
        self.scaled = [
            k
            for k, piece in enumerate(engine.formulation.pieces)
            if name in names_in(piece.weight) and np.any(self.unit.blocks[k].weight)
        ]
        self._engine, self._known = engine, dict[float, Probe]()
        self._run = self._new_run()

    def _new_run(self) -> Run:
        return Run(self._engine, Settings(tolerance=inf))  # at the extremes, a rough answer still tells something

    def at(self, strength: float) -> Probe:
        if strength not in self._known:
            run = self._run if strength else self._new_run()  # the faces at zero are no guide to any others
            try:
                outcome = solve_point(run, {**self.values, self.name: strength * self.direction}, carry=True)
                self._known[strength] = self._measured(self._in_our_units(outcome), outcome.error)
            except (InaccurateError, UnboundedError):
                self._known[strength] = Probe(nan, nan, inf)
            self._count()
        return self._known[strength]

    def _in_our_units(self, outcome: Outcome) -> list[Array]:
        """Each block's z. The scale of a faint column moves with the strength."""
        each = zip(outcome.point.z, outcome.problem.blocks, self.unit.blocks, strict=True)
        return [z * (theirs.z_unit / ours.z_unit) for z, theirs, ours in each]

    def _measured(self, arguments: list[Array], error: float) -> Probe:
        rest = penalty = 0.0
        for k, (block, z) in enumerate(zip(self.unit.blocks, arguments, strict=True)):
            if k in self.scaled:
                function, rows = _multiplied(block)
                penalty += function.value(z[rows], block.weight)
            else:
                rest += block.function.value(z, block.weight)
        return Probe(rest, penalty, error)

    def limit(self) -> Limit | None:
        """Minimise f where g = 0, which takes no large number. None if the constraints allow no such x.

        With the multiplier u of g = 0, a norm holds x there from γ = the dual norm of u on. Under
        ½·weight·z², convexity gives  f(∞) − f(γ) ≤ Σ u²/(γ·weight).
        """
        blocks = self.unit.blocks
        if not (self.unit.is_exact and all(_multiplied(blocks[k])[0].is_even for k in self.scaled)):
            return None
        norms = [k for k in self.scaled if blocks[k].function.degree == 1]
        rows = {k: _weighted_rows(blocks[k]) for k in norms or self.scaled}
        held = [
            _held(block, rows[k]) if k in rows else replace(block, weight=0.0) if k in self.scaled else block
            for k, block in enumerate(blocks)
        ]
        problem, left = self.unit.with_blocks(held), self.unit.size - sum(map(len, rows.values()))
        is_chain = 0 < left <= FEW_COORDINATES and not any(blocks[k].D.is_selection for k in rows)
        solved = _solution_in_coordinates(problem, list(rows)) if is_chain else _solution(problem)
        self._count()
        if solved is None:
            return None
        point, error = solved
        u = {k: np.zeros(len(blocks[k].c)) for k in rows}
        for k in rows:
            u[k][rows[k]], point.z[k] = point.u[k], np.zeros(len(u[k]))
        probe = self._measured(point.z, error)
        if probe.penalty:  # a smooth part of g acts on what the norms leave free
            return None
        if norms:
            return Limit(probe, start=max(_least_strength(blocks[k], u[k]) for k in norms))
        return Limit(probe, creep=sum(np.sum((u[k] ** 2)[rows[k]] / _at_rows(blocks[k], rows[k])) for k in rows))


def _multiplied(block: Block) -> tuple[Function, slice]:
    """The function that a block's weight multiplies, and its rows."""
    return (block.function.inner, slice(-1)) if isinstance(block.function, Epigraph) else (block.function, ALL)


def _weighted_rows(block: Block) -> Array:
    """A row of weight zero is free. The level of an epigraph counts, and so falls to zero with its function."""
    counted = np.ones(len(block.c), dtype=bool)
    counted[_multiplied(block)[1]] = block.weight > 0
    return np.flatnonzero(counted)


def _at_rows(block: Block, rows: Array) -> Array:
    return np.broadcast_to(block.weight, len(block.c))[rows]


def _held(block: Block, rows: Array) -> Block:
    held = replace(block, function=Zero(), weight=1.0)
    return held if len(rows) == len(block.c) else held.part(rows, part_of(block.D, rows, ALL))


def _least_strength(block: Block, u: Array) -> float:
    function, rows = _multiplied(block)
    price = 1.0 if rows is ALL else -u[-1]  # under an epigraph, what a unit of its level costs
    return function.dual_norm(u[rows], price * block.weight) if price > 0 else inf


def _solution(problem: Problem) -> tuple[Point, float] | None:
    result = polish(problem, problem.origin(), Budget(conic_work(problem)))
    if result is None or not result.polished:
        rough = Compiled().solve(problem, Request("CLARABEL", {}, True)).point
        result = polish(problem, rough, Budget(patience(problem)), 1.0) if rough else None
    return (result.point, result.certificate.error) if result and result.polished else None


def _solution_in_coordinates(problem: Problem, held: list[int]) -> tuple[Point, float] | None:
    """Solve for the few directions that the `held` blocks leave, such as a trend's polynomials, then for their u.

    A solver cannot be given those blocks: within its tolerance, any smooth x has high differences of zero.
    """
    blocks, zero = problem.blocks, np.zeros(problem.size)
    faces = [(Zero() if k in held else HalfSquare()).locate(0 * b.c, 0 * b.c, 1.0, 1.0) for k, b in enumerate(blocks)]
    elimination = FixedVariables(problem, faces, zero)
    elimination.eliminate_chains()
    if elimination.equalities:
        return _solution(problem)
    basis, origin = elimination.basis, elimination.placed(zero, faces)
    left = {
        k: replace(block, D=as_map(basis.matrix(block.D)), c=-block.z(origin), has_offset=True)
        for k, block in enumerate(blocks)
        if k not in held
    }
    if (solved := _solution(Problem(list(left.values()), np.ones(len(basis.free)), 1.0))) is None:
        return None
    z, u = [face.z for face in faces], [np.zeros(len(block.c)) for block in blocks]
    for k, z_k, u_k in zip(left, solved[0].z, solved[0].u, strict=True):
        z[k], u[k] = z_k, u_k
    step = Step(origin + basis.expand(solved[0].x), z, u)
    elimination.complete(step, faces, 0.0, 0)
    return Point(step.x, z, step.du), solved[1]
