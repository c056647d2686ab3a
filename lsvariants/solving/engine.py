"""The trip of one point: scale, carry the last solution forward or call a solver, and settle any choice of x."""

import logging
from contextlib import suppress
from math import inf
from time import perf_counter

from ..errors import InaccurateError, InfeasibleError
from ..modelling.formulation import Formulation
from ..terms.pieces import Values
from .attempts import Attempts
from .certify import may_hide_conflict
from .column_generation import ColumnGeneration
from .conic import Compiled, is_infeasible
from .continuation import Continuation, moved_names
from .effort import QUICK, conic_work
from .least_norm import LeastNorm
from .outcome import Outcome
from .problem import Block, Problem
from .reductions import outliers
from .reductions.scaling import Scaling
from .settings import Settings

SLIDER_STEP = 2  # the factor by which a parameter may move while the last point is still a good start
WIDEST_UNITS = 1e13  # the ratio of two columns' norms that a choice of units can explain

log = logging.getLogger(__name__)


class Engine:
    """What is kept between the solves of one model: the scaled data and the compiled problems."""

    def __init__(self, formulation: Formulation, reduce: bool) -> None:
        self.formulation, self.scaling, self.compiled = formulation, Scaling(formulation, reduce), Compiled()
        data = formulation.data
        self.least_norm = LeastNorm(data.n, formulation.size > data.n + data.intercept)


class Run:
    """A sweep, a solve or a slider's solves. What a point learns from the last ones lives here, and ends with it."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine, self.settings, self.continuation = engine, settings, Continuation()
        self._generation = ColumnGeneration(engine.compiled, settings, self.continuation)
        self._feasible: list[Block] = []  # the constraints that were last tested alone
        self._spared = 0.0  # entries of y up to this size have proved to be no outliers
        # We cannot tell how far an own term lets x go, so it is believed to hold the faintest columns.
        self._evenly = engine.scaling.spread > WIDEST_UNITS and not engine.scaling.is_exact

    def is_near(self, values: Values) -> bool:
        """Whether the parameters have moved since the last point, but only as a slider moves them."""
        last = self.continuation.history[-1].values
        moves = [(last[name], values[name]) for name in moved_names(last, values)]
        numbers = all(isinstance(value, float) for move in moves for value in move)
        return bool(moves) and numbers and all(a < SLIDER_STEP * b and b < SLIDER_STEP * a for a, b in moves)

    def solve(self, values: Values, carry: bool) -> Outcome:
        """With `carry`, our own method is tried first even where a conic solve would be quick."""
        start = perf_counter()
        outcome = self._scaled_and_solved(values, carry)
        while fitted := outliers.smallest_fitted(outcome):
            self._spared = outliers.OUTLYING * fitted
            outcome = self._scaled_and_solved(values, carry)
        self._require_feasible(outcome)
        outcome = outliers.with_outliers(self.engine.least_norm.of(outcome) if outcome.polished else outcome)
        self.continuation.record(outcome)
        log.debug("solved by %s to %.0e in %.2g s", outcome.solver, outcome.error, perf_counter() - start)
        return outcome

    def _require_feasible(self, outcome: Outcome) -> None:
        """A violation is measured against the size of x, so a huge x could pass off a conflict as rounding."""
        if may_hide_conflict(outcome.problem, outcome.point.x, outcome.error):
            constraints = [block for block in outcome.problem.blocks if block.function.is_constraint]
            if constraints != self._feasible and is_infeasible(outcome.problem):
                raise InfeasibleError("no x meets the constraints")
            self._feasible = constraints

    def _scaled_and_solved(self, values: Values, carry: bool) -> Outcome:
        """Whether a faint column is in a small unit or stands for nothing is a guess, so a failure tries the other."""
        scaling = self.engine.scaling
        try:
            return self._solved(scaling.problem(values, self._spared, self._evenly), values, carry)
        except InaccurateError:
            if scaling.is_uneven and self.settings.time_limit == inf:
                with suppress(InaccurateError):
                    outcome = self._solved(scaling.problem(values, self._spared, not self._evenly), values, carry)
                    self._evenly = not self._evenly
                    return outcome
            raise

    def _solved(self, problem: Problem, values: Values, carry: bool) -> Outcome:
        settings, outcome = self.settings, None
        self.continuation.aim_at(values)
        may_carry = settings.solver is None and settings.polish and problem.is_exact
        if may_carry and (carry or settings.is_default and conic_work(problem) > QUICK):
            outcome = self.continuation.carried(problem, settings.tolerance)
        if outcome is None or outcome.error > settings.tolerance:
            return Attempts(problem, values, settings, self._generation).certified()
        outcome.values = values
        return outcome
