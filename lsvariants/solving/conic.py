"""Call a CVXPY solver, on a problem that is compiled once for each shape."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import largest, power_of_two
from ..functions import HalfSquare
from ..modelling.builder import Numbers, SolverProblem
from .dialects import DEFAULT, Request, installed_solvers, options_for, raise_if_interrupted, reported_gap
from .linalg.maps import Selection
from .problem import Block, Point, Problem

KEPT_PROBLEMS = 6  # compiled ones: a few working sets under one or two solvers
FAINT_OFFSET = 1e-2  # in the data's units; a smaller constraint is also tested in its own
_COMPILING = ("canon_backend", "ignore_dpp", "enforce_dpp")  # the options of `solve` that are not the solver's


@dataclass(frozen=True, slots=True)
class Reply:
    status: str
    point: Point | None
    gap: float | None = None  # what the solver measured, for the terms whose gap we cannot compute
    iterations: int = 0


def compiled_data(built: SolverProblem, solver: str, options: dict[str, Any]) -> tuple[Any, Any, Any]:
    """CVXPY's problem data, chain and inverse data. The options for compiling are taken out of `options`."""
    # This backend keeps Parameters symbolic; it compiles twice as fast and needs no table of them.
    compiling = {"canon_backend": "DIFFENGINE"} if built.is_dpp else {"ignore_dpp": True}
    compiling |= {name: options.pop(name) for name in _COMPILING if name in options}
    return built.problem.get_problem_data(solver, solver_opts=options, **compiling)


def _accepts(built: SolverProblem, solver: str) -> bool:
    try:
        compiled_data(built, solver, {})
    except cp.SolverError:
        return False
    return True


class Compiled:
    """The compiled problems of one model."""

    def __init__(self) -> None:
        self._problems: dict[Any, SolverProblem] = {}

    def _built(self, problem: Problem, solver: str) -> SolverProblem:
        numbers = Numbers(problem.blocks)
        key = solver, numbers.signature
        built = self._problems.pop(key, None) or SolverProblem(numbers)
        self._problems = dict(list(self._problems.items())[1 - KEPT_PROBLEMS :]) | {key: built}
        built.assign(numbers)
        return built

    def solve(self, problem: Problem, request: Request) -> Reply:
        """In CVXPY's three steps, since `Problem.solve` would warn of an accuracy that we judge ourselves."""
        built, options, solver = self._built(problem, request.solver), options_for(problem, request), request.solver
        # A warm Clarabel reuses no iterates, only the last call's options and scaling.
        warm, verbose = options.pop("warm_start", request.warm and solver != DEFAULT), options.pop("verbose", False)
        try:
            data, chain, inverse = compiled_data(built, solver, options)
        except cp.SolverError:
            suitable = ", ".join(other for other in installed_solvers() if _accepts(built, other))
            raise ValueError(f"solver {solver!r} cannot solve this kind of problem; use one of {suitable}") from None
        try:
            raw = chain.solve_via_data(built.problem, data, warm, verbose, options)
        except (cp.SolverError, TypeError, ValueError, AttributeError) as error:
            if request.options:
                raise ValueError(f"{solver} refused solver_options={dict(request.options)}: {error}") from error
            if not isinstance(error, cp.SolverError):
                raise
            return Reply(cp.SOLVER_ERROR, None)
        raise_if_interrupted(solver, raw)
        solution = chain.invert(raw, inverse)
        status, iterations = solution.status, solution.attr.get("num_iters") or 0
        if status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE, cp.USER_LIMIT) or not solution.primal_vars:
            return Reply(status, None, None, iterations)
        with np.errstate(all="ignore"):
            x, multipliers = built.unpacked(solution, problem.blocks)
            if not all(np.isfinite(vector).all() for vector in (x, *multipliers)):
                return Reply(cp.SOLVER_ERROR, None, None, iterations)
            gap = None if problem.is_exact else reported_gap(request, raw)
            gap = gap and gap + built.objective_mismatch(solution)
        return Reply(status, problem.point(x, multipliers), gap, iterations)


def is_infeasible(problem: Problem) -> bool:
    """Whether the constraints alone are found to conflict, in the data's units or in those of their own offsets."""
    blocks = [block for block in problem.blocks if block.function.is_constraint]
    units = {1.0} | {float(power_of_two(size)) for block in blocks if 0 < (size := largest(block.c)) < FAINT_OFFSET}
    identity = Selection(np.arange(problem.size), np.ones(problem.size), problem.size)
    for unit in units if blocks else ():
        alone = [block.in_units(unit, 1.0) for block in blocks]
        # With no objective, dependent equalities can leave the solver undecided. The shortest x is well posed.
        for objective in [], [Block(HalfSquare(), identity, np.zeros(problem.size), 1.0, has_offset=False)]:
            status = Compiled().solve(problem.with_blocks(objective + alone), Request(DEFAULT, {}, False)).status
            if "infeasible" in status:
                return True
            if status == cp.OPTIMAL:
                break
    return False
