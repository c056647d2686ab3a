"""Ever more determined attempts on one problem, until a point certifies."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import inf
from time import perf_counter

from ..errors import InaccurateError, InfeasibleError, UnboundedError
from ..terms.pieces import Values
from .active_set.crossover import crossover
from .active_set.polish import polish
from .certify import certify
from .column_generation import ColumnGeneration
from .conic import Compiled, Reply, is_infeasible
from .dialects import DEFAULT, FALLBACK, Request
from .effort import FIRST_ORDER, USUAL_ITERATIONS, conic_work, patience
from .linalg.work import Budget
from .outcome import CONTINUATION, Outcome, best_of
from .problem import Problem
from .reductions.recentre import Recentring
from .settings import Settings

# For each retry of a solver, whether it is also shown orthonormal columns.
RETRIES, FALLBACK_RETRIES = (False, True, True, False), (False, True)
TRIES_FOR_ZEROS = 3  # calls that a small problem gets for the sake of a polish, once it has certified without
RETRY_WORK = 3  # times the first call's, after which a problem is given up
SMALL = 1e9  # work that any problem may have for its retries

log = logging.getLogger(__name__)


class Attempts:
    def __init__(self, problem: Problem, values: Values, settings: Settings, generation: ColumnGeneration) -> None:
        self.problem, self.values, self.settings, self.generation = problem, values, settings, generation
        self.best: Outcome | None = None
        self.statuses: list[str] = []
        self._work_left = inf

    def certified(self) -> Outcome:
        deadline = perf_counter() + self.settings.time_limit
        for solver, status, candidate in self._attempts():
            log.debug("%s: %s, error %.0e", solver, status, candidate.error if candidate else inf)
            self.statuses.append(f"{solver}: {status}")
            self.best = best_of(self.best, candidate and replace(candidate, solver=solver, values=self.values))
            if self._is_enough() or perf_counter() > deadline or self._work_left <= 0:
                break
        if self.best is not None:
            self.best.attempts = tuple(self.statuses)
            if self.best.error <= self.settings.tolerance or not self.settings.polish:
                return self.best
        raise self._failure(is_late=perf_counter() > deadline)

    def _is_enough(self) -> bool:
        if self.best is None or not self.settings.polish:
            return self.best is not None
        may_retry = (
            self.problem.is_exact and conic_work(self.problem) < SMALL / 10 and len(self.statuses) < TRIES_FOR_ZEROS
        )
        return self.best.error <= self.settings.tolerance and (self.best.polished or not may_retry)

    def _failure(self, is_late: bool) -> Exception:
        if not self.problem.is_nonnegative and "unbounded" in self.statuses[0]:
            return UnboundedError("the objective has no lower bound; check your own penalties")
        reached = "no point" if self.best is None else f"an error of {self.best.error:.1e}"
        within = f" within the time limit of {self.settings.time_limit:g} s" if is_late else ""
        return InaccurateError(
            f"could not certify a solution to {self.settings.tolerance:g}{within}: the solvers reached {reached} "
            f"({'; '.join(dict.fromkeys(self.statuses))}). The best point, if any, is this error's `best`; "
            "a larger tolerance= accepts it.",
            self.best,
        )

    def _attempts(self) -> Iterator[tuple[str, str, Outcome | None]]:
        """Who was tried, their status, and the result."""
        settings, problem = self.settings, self.problem
        polishing = settings.polish and problem.is_exact
        yield from self._calls(Request(settings.solver or DEFAULT, settings.solver_options, polishing), RETRIES)
        if settings.solver is None and settings.time_limit == inf:
            if polishing:
                yield CONTINUATION, "pivoting", self._pivoted()
            yield from self._calls(Request(FALLBACK, {}, polishing, work=self._work_left / 2), FALLBACK_RETRIES)

    def _pivoted(self) -> Outcome | None:
        """With more patience than before, from a sweep's last point or else from zero."""
        self._work_left -= patience(self.problem)
        start = self.generation.continuation.last_point(self.problem) or self.problem.origin()
        outcome = polish(self.problem, start, Budget(patience(self.problem)))
        return outcome and replace(outcome, certificate=certify(self.problem, outcome.point))

    def _allow(self, reply: Reply, solver: str) -> None:
        """Charge a call and its polish. The first shows what the problem costs, and so what its retries may."""
        iterations = reply.iterations if solver == DEFAULT else USUAL_ITERATIONS + reply.iterations / FIRST_ORDER
        work = conic_work(self.problem, iterations)
        self._work_left = (
            min(self._work_left, max(RETRY_WORK * work, SMALL)) if not self.statuses else self._work_left - work
        )
        self._work_left -= patience(self.problem) if reply.point else 0.0

    def _calls(self, request: Request, retries: tuple[bool, ...]) -> Iterator[tuple[str, str, Outcome | None]]:
        """One solver on the problem, and then on the correction to the best point so far."""
        reply, polished = self.generation.reply(self.problem, request)
        self._allow(reply, request.solver)
        yield request.solver, reply.status, polished or self._finished(reply, None)
        recentring = None
        for whiten in retries:
            centre = self.best.point if self.best and self.best.error < inf else self.problem.origin()
            recentring = Recentring(centre, recentring.radius if recentring else 1.0, whiten)
            recentring.whiten &= recentring.accepts(self.problem)
            reply = Compiled().solve(recentring.apply(self.problem), replace(request, precise=True))
            self._allow(reply, request.solver)
            if reply.point is not None:
                gap = reply.gap and reply.gap * recentring.value_unit
                reply = replace(reply, point=recentring.invert(reply.point), gap=gap)
            yield request.solver, reply.status, self._finished(reply, recentring)

    def _finished(self, reply: Reply, recentring: Recentring | None) -> Outcome | None:
        """The solver's point or its polished form, whichever is better."""
        problem = self.problem
        if reply.point is None:
            if "infeasible" in reply.status and is_infeasible(problem):
                raise InfeasibleError("no x meets the constraints")
            return None
        unchecked = 0.0 if problem.is_exact else reply.gap
        if unchecked is None:
            unchecked = max(certify(problem, reply.point).objective - self._lower_bound, 0.0)
        if self.settings.polish:
            return crossover(problem, reply.point, unchecked, recentring.rho if recentring else 1.0, self.settings)
        return Outcome(problem, reply.point, certify(problem, reply.point, unchecked=unchecked), False)

    @cached_property
    def _lower_bound(self) -> float:
        """On the optimum of a problem with a user's own term, from solvers whose settings are ours."""
        settings = Settings(tolerance=min(self.settings.tolerance, Settings().tolerance) / 10)
        reference = Attempts(self.problem, self.values, settings, self.generation.fresh(settings))
        with suppress(InaccurateError):
            reference.certified()
        return reference.best.certificate.lower_bound if reference.best else -inf
