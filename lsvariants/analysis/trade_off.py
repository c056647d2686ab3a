"""A model's objective as f + γ·g for one strength γ, and its limits as γ → 0 and γ → ∞."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..model import Model
from ..results import Solution
from ..solving.diagnose import constraint_labels
from ..solving.paths.probes import direction_of
from ..terms.base import Role
from ..terms.pieces import Piece, names_in
from .forms import strengths
from .optimal_set import OptimalSet


class Point(NamedTuple):
    gamma: float
    loss: float
    penalty: float
    x: Array
    intercept: float


def tradeable(model: Model) -> dict[str, Any]:
    """The strengths that multiply a part of the objective, with their terms: the penalties', or else a radius."""
    if (found := strengths(model)) or model.uncertainty is None:
        return found
    names = [name for name, spec in model.uncertainty.parameters().items() if spec.role is Role.STRENGTH]
    return {name: model.uncertainty for name in names if _multiplied(model, name)}


def _multiplied(model: Model, name: str) -> list[Piece]:
    return [p for p in model.formulation.pieces if name in names_in(p.weight) and not p.function.is_constraint]


class TradeOff:
    """g is what the strength `name` multiplies, and f is all the rest, with the strengths in `without` at zero."""

    def __init__(self, model: Model, name: str, without: Sequence[str] = (), solver: str | None = None) -> None:
        self.direction, self.solver = direction_of(model.values()[name]), solver
        self.model, self.name, self.without = model, name, dict.fromkeys(without, 0.0)
        self.values = model.workspace.parameters.complete(self.without | {name: 0.0})
        self.pieces = _multiplied(model, name)
        self._penalty = model.formulation.minimising(self.pieces, constraint_labels(model.formulation))

    def _at(self, gamma: float) -> dict[str, Any]:
        return self.values | {self.name: gamma * self.direction}

    def loss(self, x: Array, intercept: float) -> float:
        return sum(self.model.formulation.term_values(x, intercept, self.values).values())

    def penalty(self, x: Array) -> float:
        return self._penalty.term_values(x, 0.0, self._at(1.0))[""]

    def point(self, gamma: float, fit: Solution) -> Point:
        return Point(gamma, self.loss(fit.x, fit.intercept), self.penalty(fit.x), fit.x, fit.intercept)

    def points(self, gammas: Sequence[float]) -> list[Point]:
        grids: dict[str, Any] = self.without | {self.name: [gamma * self.direction for gamma in gammas]}
        return list(map(self.point, gammas, self.model.sweep(**grids, solver=self.solver, progress=False)))

    def start(self) -> float:
        """The strength from which x has stopped changing, or nearly."""
        grids: dict[str, Any] = self.without | {self.name: None}
        return float(np.max(self.model.grids(1, **grids)[1][self.name][0]))

    def ends(self) -> tuple[Point, Point]:
        """The least f among the minimisers of g, and the least g among the minimisers of f."""
        start = self.start()
        if not all(piece.function.is_exact for piece in self.model.formulation.pieces):
            simplest, fullest = self.points([start * 1e3, start * 1e-7])  # a user's own term has no known faces
            return simplest, fullest
        with self.model.workspace.engine() as engine:
            least_loss = OptimalSet(engine, self.values, self.solver)
        fullest = self.point(0.0, self._best_in(least_loss, start))
        simplest = self.point(np.inf, self._best_in(OptimalSet.of(self._penalty, self._at(1.0), self.solver), start))
        reached = self.points([start])[0]
        if reached.penalty - simplest.penalty <= 1e-9 * (fullest.penalty - simplest.penalty):
            simplest = simplest._replace(gamma=start)
        return simplest, fullest

    def _best_in(self, optimal: OptimalSet, gamma: float) -> Solution:
        """One of f and g is constant on the set, so f + γ·g has the other's minimiser there, for any γ."""
        if not optimal.directions.shape[1]:
            return optimal.solution
        formulation = self.model.formulation
        restricted = replace(formulation, groups={**formulation.groups, " limit": optimal.pieces()})
        return OptimalSet.of(restricted, self._at(gamma), self.solver).solution
