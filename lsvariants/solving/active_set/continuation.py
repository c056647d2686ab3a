"""Carry the last solution to the next values of the parameters, by the active-set method alone."""

import numpy as np

from ...arrays import Weight
from ...terms.pieces import Values
from ..effort import BOLD_STEPS, favours_walking, walking_budget
from ..outcome import Outcome
from ..problem import Point, Problem
from .pivoting import PivotRule
from .polish import Pivoted, polish

LONGEST_REST = 7  # points, so that a method which always fails is tried on one in eight
GOOD_PREDICTION = 6  # steps, within which a predicted start must settle to count as a help
FURTHEST_PREDICTION = 2  # times the last move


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
        self._carrying, self._block_pivoting, self._predicting = Backoff(), Backoff(), Backoff()
        self._was_smooth = False  # the line is no guide where the last point needed the homotopy

    def aim_at(self, values: Values) -> None:
        self._values = values

    def record(self, outcome: Outcome) -> None:
        self.history = [*self.history[-1:], outcome]

    def carried(self, problem: Problem, briefly: bool = False) -> Outcome | None:
        """The solution, from the last ones or from x = 0; None if a conic solve would be cheaper."""
        if not self._carrying.is_due():
            return None
        budget = walking_budget(problem, is_cold=not self.history, briefly=briefly)
        rules = tuple(PivotRule) if self._block_pivoting.is_due() else (PivotRule.HOMOTOPY,)
        if not self.history and (briefly or favours_walking(problem)):  # too far to go one crossing at a time
            rules = (PivotRule.BLOCK,)
        result = self._from_prediction(problem, budget) if PivotRule.BLOCK in rules else None
        result = result or _settled(polish(problem, self.last_point(problem) or problem.origin(), budget, None, rules))
        self._was_smooth = result is not None and result.rule is PivotRule.BLOCK
        if PivotRule.BLOCK in rules:
            self._block_pivoting.record(self._was_smooth)
        self._carrying.record(result is not None)
        return result

    def _from_prediction(self, problem: Problem, budget: int) -> Pivoted | None:
        if not (self._was_smooth and self._predicting.is_due()) or (start := self._predicted(problem)) is None:
            return None
        result = _settled(polish(problem, start, min(budget, BOLD_STEPS) // 2, None, (PivotRule.BLOCK,)))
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
        if not self.history:
            return None
        last = self.history[-1]
        rescaled = not last.problem.has_maps_of(problem)
        point = Point(last.point.x * last.problem.x_units / problem.x_units if rescaled else last.point.x, [], [])
        for old, new, z, u in zip(last.problem.blocks, problem.blocks, last.point.z, last.point.u, strict=True):
            if rescaled:
                z, u = z * (ratio := old.z_unit / new.z_unit), u * ratio ** (new.function.degree - 1.0)
            if new.weight is not old.weight:
                u = u.copy()
                u[: new.body] *= new.weight / (old.weight + (old.weight == 0))
            point.z.append(z)
            point.u.append(u)
        return point


def _settled(result: Pivoted | None) -> Pivoted | None:
    return result if result is not None and result.polished else None


def moved_names(old: Values, new: Values) -> list[str]:
    def differ(a: Weight, b: Weight) -> bool:
        return a != b if isinstance(a, float) and isinstance(b, float) else not np.array_equal(a, b)

    return [name for name, value in new.items() if value is not old[name] and differ(old[name], value)]
