"""Solve one point: carry the last one forward if allowed, else call a solver, polish, and try harder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any, Self

import cvxpy as cp
import numpy as np

from .. import inputs
from ..errors import InaccurateError, InfeasibleError, UnboundedError
from ..modelling.formulation import Formulation
from ..terms.pieces import Values
from .active_set.continuation import Continuation, moved_names
from .active_set.polish import Polished, polish
from .certify import certify
from .column_generation import FROM_ZERO, ColumnGeneration
from .conic import Compiled, Reply, Request, is_infeasible, known_solver
from .effort import LARGE, favours_walking, patience
from .outcome import Outcome
from .problem import Problem
from .reductions.least_norm import LeastNorm, within_domain, without_idle_entries
from .reductions.recentre import Recentring
from .reductions.scaling import Scaling

CONTINUATION = "continuation"


@dataclass(frozen=True)
class Settings:
    solver: str | None = None
    solver_options: Mapping[str, Any] = field(default_factory=dict)
    polish: bool = True
    reduce: bool = True
    tolerance: float = 1e-6

    @classmethod
    def checked(cls, solver: Any, options: Any, polish: Any = True, reduce: Any = True, tolerance: Any = 1e-6) -> Self:
        if options is not None and not isinstance(options, Mapping):
            raise TypeError(f"solver_options must be a dict, not {options!r}")
        if not (tolerance := inputs.scalar(tolerance, "tolerance")):
            raise ValueError("tolerance must be positive, not 0")
        solver = None if solver is None else known_solver(solver)
        return cls(solver, dict(options or {}), inputs.flag(polish, "polish"), inputs.flag(reduce, "reduce"), tolerance)


class Engine:
    """What is kept between the solves of one model: the scaled data and the compiled problems."""

    def __init__(self, formulation: Formulation, reduce: bool) -> None:
        self.formulation, self.scaling, self.compiled = formulation, Scaling(formulation, reduce), Compiled()
        self.least_norm = LeastNorm(formulation.data.n)


class Run:
    """A sweep, a solve or a slider's solves. What a point learns from the last ones lives here, and ends with it."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self.engine, self.settings = engine, settings
        self.history: list[Outcome] = []
        self._generation: ColumnGeneration | None = None
        self._continuation, self._warm = Continuation(), False

    def is_near(self, values: Values) -> bool:
        """Whether the parameters have moved since the last point, but only as a slider moves them."""
        last = self.history[-1].values
        moves = [(last[name], values[name]) for name in moved_names(last, values)]
        return bool(moves) and all(
            isinstance(a, float) and isinstance(b, float) and a < 2 * b < 4 * a for a, b in moves
        )

    def solve(self, values: Values, carry: bool) -> Outcome:
        problem, settings, outcome = self.engine.scaling.problem(values), self.settings, None
        # Options are meant for a solver, and reduce=False asks to see one at work.
        carry = carry or not settings.solver_options and settings.reduce and favours_walking(problem)
        if carry and settings.solver is None and settings.polish and problem.is_exact:
            outcome = _outcome(problem, values, self._continuation.carried(problem, values, self.history), CONTINUATION)
        if outcome is None or outcome.certificate.error > settings.tolerance:
            outcome = self._solved(problem, values)
        self.history = [*self.history[-1:], self._shortest(outcome) if outcome.polished else outcome]
        return self.history[-1]

    def _solved(self, problem: Problem, values: Values) -> Outcome:
        settings, attempts = self.settings, []
        best: Outcome | None = None
        # A second solve for the sake of exact zeros is worth it unless the problem is large.
        patient = settings.polish and problem.is_exact and problem.size <= LARGE
        for solver, status, candidate in self._attempts(problem, values):
            attempts.append(f"{solver}: {status}")
            if candidate is not None and (best is None or candidate.certificate.error < best.certificate.error):
                best = candidate
            if best is None:
                continue
            good = best.certificate.error <= settings.tolerance
            if not settings.polish or good and (best.polished or not patient or len(attempts) >= 3):
                break
        if best is not None:
            best.attempts = tuple(attempts)
            if best.certificate.error <= settings.tolerance or not settings.polish:
                return best
        if not problem.is_exact and "unbounded" in attempts[0] and not any(a.endswith("optimal") for a in attempts):
            raise UnboundedError("the objective has no lower bound; check your own penalties")
        reached = "no point" if best is None else f"an error of {best.certificate.error:.1e}"
        raise InaccurateError(
            f"could not certify a solution to {settings.tolerance:g}: the solvers reached {reached} "
            f"({'; '.join(dict.fromkeys(attempts))}). The best point, if any, is this error's `best`; "
            "a larger tolerance= accepts it.",
            best,
        )

    def _attempts(self, problem: Problem, values: Values) -> Iterator[tuple[str, str, Outcome | None]]:
        """Ever more determined attempts, each recentred on the best point so far: who, their status, the result."""
        settings, polishing = self.settings, self.settings.polish and problem.is_exact
        origin = problem.point(np.zeros(problem.size))
        centre, least = origin, inf
        plans = [(Request(settings.solver or "CLARABEL", settings.solver_options, polishing, warm=self._warm), 4)]
        plans += [] if settings.solver else [(Request("SCS", {}, polishing), 2)]
        for request, retries in plans:
            if request is not plans[0][0] and polishing:
                result = polish(problem, origin, patience(problem))
                yield CONTINUATION, FROM_ZERO, _outcome(problem, values, result, CONTINUATION)
            recentring = None
            for attempt in range(1 + retries):
                if attempt:
                    recentring = Recentring(
                        problem, centre, recentring.radius if recentring else 1.0, whiten=attempt in (2, 3)
                    )
                reply, candidate = (
                    (_recentred(recentring, request), None)
                    if recentring
                    else self._first_reply(problem, values, request)
                )
                self._warm = recentring is None and reply.status == cp.OPTIMAL
                if reply.point is not None:
                    candidate = candidate or self._finished(problem, values, reply, request.solver, recentring)
                    if candidate.certificate.error <= max(least, 1.0):
                        centre, least = candidate.point, candidate.certificate.error
                elif "infeasible" in reply.status and is_infeasible(problem):
                    raise InfeasibleError("no x meets the constraints")
                yield candidate.solver if candidate else request.solver, reply.status, candidate

    def _first_reply(self, problem: Problem, values: Values, request: Request) -> tuple[Reply, Outcome | None]:
        if not self.settings.reduce:
            return self.engine.compiled.solve(problem, request), None
        self._generation = self._generation or ColumnGeneration(
            problem, self.engine.compiled, self.settings.solver is not None
        )
        walk = partial(self._continuation.carried, problem, values, self.history, briefly=True)
        reply, result = self._generation.reply(problem, request, self.history[-1] if self.history else None, walk)
        return reply, _outcome(problem, values, result, CONTINUATION if reply.status == FROM_ZERO else request.solver)

    def _finished(
        self, problem: Problem, values: Values, reply: Reply, solver: str, recentring: Recentring | None
    ) -> Outcome:
        """The solver's point or its polished form, whichever certifies better."""
        assert reply.point is not None
        polished = None
        if self.settings.polish and problem.is_exact:
            start = without_idle_entries(problem, reply.point)
            result = polish(problem, start, patience(problem), recentring.rho if recentring else 1.0)
            polished = _outcome(problem, values, result, solver)
            if polished is not None and polished.polished and polished.certificate.error < 1e-12:
                return polished
        unchecked = reply.doubt * (recentring.value_unit if recentring else 1.0)
        point = within_domain(problem, reply.point)
        raw = Outcome(problem, values, point, certify(problem, point, unchecked=unchecked), solver, False)
        return polished if polished is not None and polished.certificate.error <= raw.certificate.error else raw

    def _shortest(self, outcome: Outcome) -> Outcome:
        problem = outcome.problem
        x = self.engine.least_norm.of(problem, outcome.point.x)
        if x is None:
            return outcome
        point = replace(outcome.point, x=x)
        certificate = certify(problem, point, quick=True)
        if certificate.error > 1e-12:
            result = polish(problem, point, 20)
            if result is None or not result.settled:
                return outcome
            point, certificate = result.point, result.certificate
        return replace(outcome, point=point, certificate=certificate)


def _recentred(recentring: Recentring, request: Request) -> Reply:
    reply = Compiled().solve(recentring.problem, replace(request, precise=True, warm=False))
    return reply if reply.point is None else replace(reply, point=recentring.restored(reply.point))


def _outcome(problem: Problem, values: Values, result: Polished | None, solver: str) -> Outcome | None:
    if result is None:
        return None
    return Outcome(problem, values, result.point, result.certificate, solver, result.settled)
