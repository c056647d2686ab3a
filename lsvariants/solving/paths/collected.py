"""What a sweep has solved so far: single outcomes, and chunks of stacked points."""

from math import prod
from typing import Any

import numpy as np

from ...arrays import Array
from ...points import Points
from ...results import Solution
from ..batch.bounds import with_level
from ..batch.pivoting import Solved
from ..batch.stack import Stack
from ..batch.stacking import Stacking
from ..certify import GAP, RESOLUTION, Certificate
from ..outcome import CONTINUATION, Outcome
from ..report import coefficients, solutions


class Collected:
    def __init__(self, stacking: Stacking) -> None:
        self._stacking, self._scaling, count = stacking, stacking.scaling, prod(stacking.shape)
        self._outcomes: dict[int, Outcome] = {}
        self._chunks: list[tuple[Array, Stack, Solved]] = []
        self.is_solved, self._chunk_of = np.zeros(count, dtype=bool), np.zeros(count, dtype=np.intp)
        self._columns = {name: np.zeros(count) for name in ("intercept", "objective", "optimality")}
        self._columns |= {
            "x": np.zeros((count, self._scaling.formulation.data.n)),
            "solver": np.full(count, CONTINUATION, object),
        }

    def add(self, position: int, outcome: Outcome) -> None:
        self._outcomes[position], self.is_solved[position] = outcome, True

    def add_chunk(self, positions: Array, stack: Stack, solved: Solved) -> None:
        long, objectives = solved.x * stack.template.x_units, solved.objective * stack.template.value_unit
        self._store(positions, long, objectives, RESOLUTION, CONTINUATION)
        self._chunk_of[positions] = len(self._chunks)
        self._chunks.append((positions, stack, solved))
        self.is_solved[positions] = solved.certified

    def _store(self, positions: Array, long: Array, *others: Any) -> None:
        Y = self._stacking.right_hand_sides(positions) if self._scaling.formulation.data.intercept else None
        columns = *coefficients(self._scaling, long, Y), *others
        for name, column in zip(("x", "intercept", "objective", "optimality", "solver"), columns, strict=True):
            self._columns[name][positions] = column

    def points(self) -> Points[Solution] | tuple[Solution, ...]:
        if outcomes := list(self._outcomes.values()):
            long = np.array([outcome.point.x * outcome.problem.x_units for outcome in outcomes])
            objectives = [outcome.certificate.objective * outcome.problem.value_unit for outcome in outcomes]
            errors, solvers = [outcome.error for outcome in outcomes], [outcome.solver for outcome in outcomes]
            self._store(np.array(list(self._outcomes)), long, objectives, errors, solvers)
        kept = self.is_solved.nonzero()[0]
        if self._scaling.formulation.data.fingerprint is not None:  # a borrowed A may change before it is asked for
            return tuple(solutions(self._scaling, list(map(self.outcome, kept.tolist()))))
        columns = (
            self._columns if self.is_solved.all() else {name: array[kept] for name, array in self._columns.items()}
        )
        return Points(columns, kept, self._solution)

    def _solution(self, position: int) -> Solution:
        return solutions(self._scaling, [self.outcome(position)])[0]

    def outcome(self, position: int) -> Outcome:
        if position in self._outcomes:
            return self._outcomes[position]
        positions, stack, solved = self._chunks[self._chunk_of[position]]
        k = int(positions.searchsorted(position))
        certificate = Certificate(RESOLUTION, GAP, solved.objective[k], 0.0)
        problem, point = stack.member(k), solved.point(k)
        if stack.bound:
            with_level(point, stack.bound.block, problem.blocks[stack.bound.block])
        return Outcome(problem, point, certificate, True, values=self._stacking.values(position))
