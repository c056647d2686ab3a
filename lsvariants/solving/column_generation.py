"""Call the solver on a working set, which grows until it holds all that matters."""

from collections.abc import Callable
from dataclasses import replace

from .active_set.continuation import reweighted
from .active_set.polish import Polished, polish
from .conic import Compiled, Reply, Request
from .effort import BOLD_STEPS, favours_walking
from .outcome import Outcome
from .problem import Problem
from .reductions.triangular import Triangular
from .reductions.working_set import WorkingSet

FROM_ZERO = "from zero"  # the status of a point that a walk found without the solver
MOST_FAILURES = 5


class ColumnGeneration:
    """A solver that the user named must itself solve with all that matters. Any other may leave some to the polish."""

    def __init__(self, problem: Problem, compiled: Compiled, is_named: bool) -> None:
        self.working, self.compiled, self.is_named = WorkingSet(problem), compiled, is_named

    def reply(
        self, problem: Problem, request: Request, last: Outcome | None, continued: Callable[[], Polished | None]
    ) -> tuple[Reply, Polished | None]:
        """The solver's answer, and its polished form if that came on the way. `walk` is a short try at the solution."""
        working, misses, failures = self.working, 0, 0
        forecast = continued() if working.is_useful and self.is_named and request.polished else None
        if forecast and (not working.contains(forecast.point) or working.is_roomy(forecast.point)):
            working.renew(problem, forecast.point, prune=True)
        while working.is_useful:
            reply = self._solved(working.restricted(problem), request)
            if reply.point is None:  # too few columns to meet the constraints, perhaps
                point, failures = working.origin(problem), failures + 1
            else:
                point = working.extended(problem, reply.point, reweighted(last, problem) if last else None)
                reply = replace(reply, point=point)
                if not working.misses_something(problem, point):
                    return reply, None
                if forecast and working.contains(forecast.point):  # nothing is missing; the multipliers are not unique
                    return replace(reply, point=replace(point, u=forecast.point.u)), None
                result = polish(problem, point, BOLD_STEPS // 2, 1.0, gaits=(False,)) if request.polished else None
                if result is not None and result.settled:
                    if not self.is_named or working.contains(result.point):
                        return reply, result
                    point = result.point
            # A first set that was far too small is a worse start than none. A problem that favours it has had its walk.
            if (
                not (misses or last or self.is_named or favours_walking(problem))
                and request.polished
                and (result := continued())
            ):
                return Reply(FROM_ZERO, result.point), result
            working.renew(problem, point, prune=not misses and last is not None)
            working.is_useful &= failures < MOST_FAILURES
            misses += 1
        return self._solved(problem, request), None

    def _solved(self, problem: Problem, request: Request) -> Reply:
        triangular = Triangular(problem)
        reply = self.compiled.solve(triangular.problem, request)
        return reply if reply.point is None else replace(reply, point=triangular.restored(reply.point))
