"""Call the solver on a working set of columns and rows, which grows until it holds all that matters."""

from dataclasses import replace

import cvxpy as cp

from .active_set.pivoting import PivotRule
from .active_set.polish import polish
from .conic import Compiled, Reply
from .continuation import Continuation
from .dialects import DEFAULT, Request
from .effort import conic_work
from .linalg.work import Budget
from .outcome import Outcome
from .problem import Point, Problem
from .reductions.qr import Triangular
from .reductions.working_set import WorkingSet
from .settings import Settings

MOST_FAILURES = 5  # working sets on which the solver finds no point, before it gets the whole problem
FEW_PIVOTS = 40  # beyond which a larger working set is the quicker way


class ColumnGeneration:
    """A solver that the user named must itself solve with all that matters. Any other may leave some to the polish."""

    def __init__(self, compiled: Compiled, settings: Settings, continuation: Continuation) -> None:
        self.compiled, self.settings, self.continuation = compiled, settings, continuation
        self._working: WorkingSet | None = None
        self._triangular, self._warm = Triangular(), False

    def fresh(self, settings: Settings) -> "ColumnGeneration":
        return ColumnGeneration(self.compiled, settings, Continuation())

    def reply(self, problem: Problem, request: Request) -> tuple[Reply, Outcome | None]:
        """The solver's answer, and its polished form if that came on the way."""
        if not self.settings.reduce:
            return self._solved(problem, request), None
        if self._working is None or not self._working.was_made_for(problem):
            self._working = WorkingSet(problem)
        working, last = self._working, self.continuation.last_point(problem)
        forecast, misses, failures = self._forecast(problem, request), 0, 0
        while working.accepts(problem) and failures < MOST_FAILURES:
            reply = self._solved(working.apply(problem, last), request)
            if reply.point is None:  # too few columns to meet the constraints, perhaps
                point, failures = working.origin(problem), failures + 1
            else:
                point = working.invert(reply.point)
                if not working.misses_something(problem, point):
                    return replace(reply, point=point), None
                if forecast and working.contains(forecast):  # nothing is missing; the multipliers are not unique
                    return replace(reply, point=replace(point, u=forecast.u)), None
                if polished := request.polished and self._completed(problem, point):
                    if self.settings.solver is None or working.contains(polished.point):
                        return reply, polished
                    point = polished.point
            working.renew(problem, point, prune=not misses and last is not None)
            misses += 1
        return self._solved(problem, request), None

    def _forecast(self, problem: Problem, request: Request) -> Point | None:
        """For a named solver, choose the working set from a carried point, if one is cheap."""
        working = self._working
        if not (working and working.accepts(problem) and self.settings.solver and request.polished):
            return None
        carried = self.continuation.pivoted(problem, conic_work(problem) / 4)
        if carried and (not working.contains(carried.point) or working.is_roomy(carried.point)):
            working.renew(problem, carried.point, prune=True)
        return carried.point if carried else None

    def _completed(self, problem: Problem, point: Point) -> Outcome | None:
        """A few pivots often bring in what the working set missed."""
        outcome = polish(problem, point, Budget(conic_work(problem) / 4), 1.0, (PivotRule.BLOCK,), FEW_PIVOTS)
        return outcome if outcome and outcome.polished else None

    def _solved(self, problem: Problem, request: Request) -> Reply:
        rotates = self.settings.reduce and self._triangular.accepts(problem)
        reply = self.compiled.solve(
            self._triangular.apply(problem) if rotates else problem, replace(request, warm=self._warm)
        )
        self._warm = reply.status == cp.OPTIMAL
        if request.solver == DEFAULT:
            self.continuation.iterations = reply.iterations or self.continuation.iterations
        return replace(reply, point=self._triangular.invert(reply.point)) if rotates and reply.point else reply
