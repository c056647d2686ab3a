"""Carry the last solution to the next values of the parameters, where that costs less than a conic solve."""

from contextlib import suppress
from math import inf
from typing import NamedTuple

import numpy as np

from ..arrays import Weight
from ..terms.pieces import Values
from . import effort
from .active_set.crossover import read_off, without_idle_entries
from .active_set.pivoting import PivotRule
from .active_set.polish import Pivoted, faces_near, polish
from .interior.central_path import CentralPath, has_central_path
from .linalg.maps import Map
from .linalg.work import Budget
from .outcome import Outcome, best_of
from .problem import Point, Problem

# What pivoting may spend, as shares of the other way's work:
COLD_SHARE = 0.3  # from x = 0, where it often fails
FIRST_SHARE = 0.8  # from the first solution
ALLOWANCE = 0.1  # for each later point, over its failures in a row, which is all that it costs if it always fails
MOST_SHARE = 1.1  # on any one point
MOST_SAVINGS = 3.0  # that it keeps, so that one hard point does not end a good run, but three do
FAIR_SHARE, FAIR_STEPS = 0.6, 20  # it waits until it can afford one of these
COLD_STEPS, CROSSOVER_STEPS = 25, 30  # on a problem of moderate size it settles within these, or hardly ever
DEAR, DEAR_STEPS = 3e8, 200  # from this work on it gets more, since a large support takes them to grow
INTERIOR_SHARE = 10  # usual conic solves that the central path may cost; what is hard for it is hard for a solver too
LONGEST_REST = 15  # points, so that a method which always fails costs a sixteenth more
GOOD_PREDICTION = 6  # steps, within which a predicted start must settle to count as a help
FURTHEST_PREDICTION = 2  # times the last move


class _Costs(NamedTuple):
    D: Map
    step: float
    interior: float
    conic: float
    conic_iteration: float


class Backoff:
    """Rest a method that keeps failing, for longer each time, so that its failures cost little."""

    def __init__(self) -> None:
        self._failures = self._rest = 0

    def is_due(self) -> bool:
        self._rest -= 1
        return self._rest < 0

    def record(self, worked: bool) -> None:
        self._failures = 0 if worked else self._failures + 1
        self._rest = min(2**self._failures // 2 - 1, LONGEST_REST)


class Continuation:
    """A predictor, the line through the last two solutions, and the active-set method as its corrector."""

    def __init__(self) -> None:
        self.history: list[Outcome] = []
        self._values: Values = {}
        self._savings, self._failures = FIRST_SHARE, 0
        self._block_pivoting, self._predicting = Backoff(), Backoff()
        self._interior, self._crossing = Backoff(), Backoff()
        self.iterations = effort.USUAL_ITERATIONS  # of the conic solver, the last time that it was called
        self._costs: _Costs | None = None
        self._interior_work: float | None = None
        self._was_smooth = False  # the line is no guide where the last point needed the homotopy

    def aim_at(self, values: Values) -> None:
        self._values = values

    def record(self, outcome: Outcome) -> None:
        self.history = [*self.history[-1:], outcome]

    def _costs_of(self, problem: Problem) -> _Costs:
        """They change only with the matrices."""
        if self._costs is None or self._costs.D is not problem.blocks[0].D:
            interior = effort.interior_work(problem) if has_central_path(problem) else inf
            conic = effort.conic_work(problem), effort.conic_iteration_work(problem)
            self._costs = _Costs(problem.blocks[0].D, effort.step_work(problem), interior, *conic)
        return self._costs

    def carried(self, problem: Problem, tolerance: float) -> Outcome | None:
        """The solution, from the last ones or from x = 0; None if a conic solve would be cheaper."""
        costs = self._costs_of(problem)
        conic = costs.conic + (self.iterations - effort.USUAL_ITERATIONS) * costs.conic_iteration
        is_quicker = costs.interior < costs.conic + effort.COMPILING
        alternative = self._interior_work or costs.interior if is_quicker else conic + effort.POLISH_STEPS * costs.step
        if not (is_quicker or self.history):
            alternative += effort.COMPILING
        outcome: Outcome | None = self.pivoted(problem, alternative)
        if outcome is None and is_quicker and has_central_path(problem) and self._interior.is_due():
            outcome = self._along_central_path(problem, Budget(INTERIOR_SHARE * max(conic, alternative)), tolerance)
            self._interior.record(outcome is not None)
        return outcome

    def pivoted(self, problem: Problem, alternative: float) -> Pivoted | None:
        """By the active-set method alone, for as long as that has cost less than the `alternative` would have."""
        fair = min(FAIR_SHARE, FAIR_STEPS * self._costs_of(problem).step / alternative)
        if not self.history:
            budget = Budget(max(COLD_SHARE, fair) * alternative)
            steps = DEAR_STEPS if alternative > DEAR else COLD_STEPS
            return _settled(polish(problem, problem.origin(), budget, None, (PivotRule.BLOCK,), steps))
        self._savings = min(self._savings + ALLOWANCE / max(self._failures, 1), MOST_SAVINGS)
        if self._savings < fair:
            return None
        budget = Budget(min(self._savings, MOST_SHARE) * alternative)
        result = self._warm(problem, budget)
        self._failures = 0 if result else self._failures + 1
        self._savings += (result is not None) - budget.spent / alternative
        return result

    def _warm(self, problem: Problem, budget: Budget) -> Pivoted | None:
        rules = tuple(PivotRule) if self._block_pivoting.is_due() else (PivotRule.HOMOTOPY,)
        result = self._from_prediction(problem, budget) if PivotRule.BLOCK in rules else None
        result = result or _settled(polish(problem, self.last_point(problem) or problem.origin(), budget, None, rules))
        self._was_smooth = result is not None and result.rule is PivotRule.BLOCK
        if result is not None and PivotRule.BLOCK in rules:
            self._block_pivoting.record(self._was_smooth)
        return result

    def _along_central_path(self, problem: Problem, budget: Budget, tolerance: float) -> Outcome | None:
        """Cross over to the exact faces or, if that fails or has been failing, read them off."""
        best, may_cross = None, self._crossing.is_due()
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, RuntimeError):
            for point, rounded in CentralPath().points(problem, self.last_point(problem), budget):
                self._interior_work, start = budget.spent, without_idle_entries(problem, rounded)
                crossing = Budget(max(budget.spent, CROSSOVER_STEPS * effort.step_work(problem)))
                if may_cross and (result := _settled(polish(problem, start, crossing))):
                    self._interior_work += crossing.spent
                    self._crossing.record(True)
                    return result
                best = best_of(best, read_off(problem, point, faces_near(problem, rounded, None)))
                if best and best.error <= tolerance and any(block.function.groups for block in problem.blocks):
                    break  # a cone's faces get no clearer
        if may_cross:
            self._crossing.record(False)
        return best if best and best.error <= tolerance else None

    def _from_prediction(self, problem: Problem, budget: Budget) -> Pivoted | None:
        if not (self._was_smooth and self._predicting.is_due()) or (start := self._predicted(problem)) is None:
            return None
        result = _settled(polish(problem, start, budget, None, (PivotRule.BLOCK,), 2 * GOOD_PREDICTION))
        self._predicting.record(result is not None and result.steps <= GOOD_PREDICTION)
        return result

    def _predicted(self, problem: Problem) -> Point | None:
        """The line through the last two points, where one number has moved evenly. It foresees most changes of face."""
        # On that line an entry can overtake the ties of an ∞-norm, which would dissolve them all.
        if len(self.history) < 2 or any(block.function.uses_few_rows for block in problem.blocks):
            return None
        before, last = self.history
        moved = moved_names(last.values, self._values)
        if len(moved) != 1 or moved != moved_names(before.values, last.values):
            return None
        new, old, older = (each[moved[0]] for each in (self._values, last.values, before.values))
        if not all(isinstance(value, float) for value in (new, old, older)):
            return None
        same_units = before.problem.x_units[0] == last.problem.x_units[0] and before.problem.has_maps_of(problem)
        if abs(t := (new - old) / (old - older)) >= FURTHEST_PREDICTION or not same_units:
            return None
        a, b = before.point, last.point
        z, u = ([q + t * (q - p) for p, q in zip(*pair, strict=True)] for pair in ((a.z, b.z), (a.u, b.u)))
        return Point(b.x + t * (b.x - a.x), z, u)

    def last_point(self, problem: Problem) -> Point | None:
        """The last point on the same faces of this problem: each multiplier is scaled as its weight was."""
        if not self.history or problem.blocks[0].fits_data and not problem.blocks[0].c.any():
            return None  # for y = 0, steps from elsewhere would only shrink x towards zero
        last = self.history[-1]
        rescaled = not last.problem.has_maps_of(problem)
        point = Point(last.point.x * last.problem.x_units / problem.x_units if rescaled else last.point.x, [], [])
        for old, new, z, u in zip(last.problem.blocks, problem.blocks, last.point.z, last.point.u, strict=True):
            if rescaled:
                z, u = z * (ratio := old.z_unit / new.z_unit), u * ratio ** (new.function.degree - 1.0)
            if new.weight is not old.weight and new.body == old.body:  # a bound of zero has become an equality
                u = u.copy()
                u[: new.body] *= new.weight / (old.weight + (old.weight == 0))
            point.z.append(z)
            point.u.append(
                new.function.carried(old.function, u, new.weight) if type(new.function) is type(old.function) else u
            )
        return point


def _settled(result: Pivoted | None) -> Pivoted | None:
    return result if result is not None and result.polished else None


def moved_names(old: Values, new: Values) -> list[str]:
    def differ(a: Weight, b: Weight) -> bool:
        return a != b if isinstance(a, float) and isinstance(b, float) else not np.array_equal(a, b)

    return [name for name, value in new.items() if value is not old[name] and differ(old[name], value)]
