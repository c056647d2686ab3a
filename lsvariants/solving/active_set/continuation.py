"""Carry the last solution to the next values of the parameters, by the polish alone."""

import numpy as np

from ...arrays import Weight
from ...terms.pieces import Values
from ..effort import BOLD_STEPS, favours_walking, walking_budget
from ..outcome import Outcome
from ..problem import Point, Problem
from .polish import Polished, polish


class _Backoff:
    """Rest a method that keeps failing, for longer each time, so that its failures cost little."""

    def __init__(self) -> None:
        self._failures = self._rest = 0

    def is_due(self) -> bool:
        self._rest -= 1
        return self._rest < 0

    def record(self, worked: bool) -> None:
        self._failures = 0 if worked else self._failures + 1
        self._rest = min(2**self._failures // 2 - 1, 7)


class Continuation:
    def __init__(self) -> None:
        self._carrying, self._bold, self._guessing = _Backoff(), _Backoff(), _Backoff()
        self._was_bold = False  # a line through the last points is no guide where they needed the steady gait

    def carried(
        self, problem: Problem, values: Values, history: list[Outcome], briefly: bool = False
    ) -> Polished | None:
        """The solution, from the last ones in `history` or from x = 0; None if a conic solve would be cheaper."""
        if not self._carrying.is_due():
            return None
        budget, result = walking_budget(problem, is_cold=not history, briefly=briefly), None
        bold = self._bold.is_due()
        if (
            bold
            and self._was_bold
            and self._guessing.is_due()
            and (guess := _extrapolated(values, history)) is not None
        ):
            result = polish(problem, guess, min(budget, BOLD_STEPS) // 2, gaits=(False,))
            self._guessing.record(result is not None and result.settled and result.steps <= 6)
        if result is None or not result.settled:
            start = reweighted(history[-1], problem) if history else problem.point(np.zeros(problem.size))
            gaits: tuple[bool, ...] = (False, True) if bold else (True,)
            if not history and (briefly or favours_walking(problem)):  # too far to go one crossing at a time
                gaits = (False,)
            result = polish(problem, start, budget, gaits=gaits)
        settled = result is not None and result.settled
        self._was_bold = result is not None and result.settled and not result.steady
        if bold:
            self._bold.record(self._was_bold)
        self._carrying.record(settled)
        return result if settled else None


def reweighted(last: Outcome, problem: Problem) -> Point:
    """The last point with each multiplier scaled as its weight was, so that it lies on the same faces."""
    multipliers = []
    for old, new, u in zip(last.problem.blocks, problem.blocks, last.point.u, strict=True):
        if new.weight is not old.weight:
            u = u.copy()
            u[: len(u) - new.function.epigraph_rows] *= new.weight / (old.weight + (old.weight == 0))
        multipliers.append(u)
    return Point(last.point.x, last.point.z, multipliers)


def moved_names(old: Values, new: Values) -> list[str]:
    def differ(a: Weight, b: Weight) -> bool:
        return a != b if isinstance(a, float) and isinstance(b, float) else not np.array_equal(a, b)

    return [name for name, value in new.items() if value is not old[name] and differ(old[name], value)]


def _extrapolated(values: Values, history: list[Outcome]) -> Point | None:
    """The line through the last two points, where one number has moved evenly. It foresees most changes of face."""
    # On that line an entry can overtake the ties of an ∞-norm, which would dissolve them all.
    if len(history) < 2 or any(block.function.uses_few_rows for block in history[-1].problem.blocks):
        return None
    before, last = history[-2:]
    moved = moved_names(last.values, values)
    if len(moved) != 1 or moved != moved_names(before.values, last.values):
        return None
    new, old, older = (each[moved[0]] for each in (values, last.values, before.values))
    if not all(isinstance(value, float) for value in (new, old, older)):
        return None
    if not -2 < (t := (new - old) / (old - older)) < 2 or before.problem.x_units[0] != last.problem.x_units[0]:
        return None
    a, b = before.point, last.point
    z, u = ([q + t * (q - p) for p, q in zip(*pair, strict=True)] for pair in ((a.z, b.z), (a.u, b.u)))
    return Point(b.x + t * (b.x - a.x), z, u)
