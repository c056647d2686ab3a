"""Call a CVXPY solver, on a problem that is compiled once for each shape."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np

from ..arrays import largest, power_of_two
from ..functions import GroupNorm
from ..modelling.builder import Numbers, SolverProblem
from .problem import Block, Point, Problem

KEPT_PROBLEMS = 6


@cache
def installed_solvers() -> tuple[str, ...]:
    return tuple(cp.installed_solvers())


def known_solver(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"solver must be a name such as 'CLARABEL', not {name!r}")
    if name.upper() not in ("CLARABEL", "SCS") and name.upper() not in installed_solvers():
        raise ValueError(f"solver {name!r} is unknown or not installed; use one of {', '.join(installed_solvers())}")
    return name.upper()


def accepts(problem: Any, solver: str) -> bool:
    """Whether the solver can take this cvxpy.Problem's cones."""
    try:
        problem.get_problem_data(solver, solver_opts={})
    except cp.SolverError:
        return False
    return True


def _is_well_behaved(block: Block) -> bool:
    return not (block.function.epigraph_rows or block.fits_data and isinstance(block.function, GroupNorm))


def _our_options(problem: Problem, request: "Request") -> dict[str, Any]:
    rough = request.polished and not request.precise  # the solver need only find the faces
    if request.solver == "CLARABEL":
        tolerance = 1e-7 if rough else 1e-10 if request.precise else 1e-9
        # Refining each linear solve is slow, and only bounds and a 2-norm loss need it to get that far.
        refine = not (rough and all(map(_is_well_behaved, problem.blocks)))
        options: dict[str, Any] = {"direct_solve_method": "qdldl", "iterative_refinement_enable": refine}
        names = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
        if request.precise and not problem.is_exact:  # so that "inaccurate" still promises something of use
            options |= {f"reduced_{name}": 1e-7 for name in names}
        return options | dict.fromkeys(names, tolerance)
    if request.solver == "SCS":
        tolerance = 1e-4 if rough else 1e-9
        options = {"linear_solver": "qdldl", "max_iters": 20_000 if request.polished else 100_000}
        return options | {"eps_abs": tolerance, "eps_rel": tolerance}
    return {}


@dataclass(frozen=True, slots=True)
class Request:
    """Which solver to call, and how."""

    solver: str
    options: Mapping[str, Any]
    polished: bool  # the polish comes next
    precise: bool = False  # an earlier attempt fell short
    warm: bool = False  # the last solve was the previous point of this sweep


@dataclass(frozen=True, slots=True)
class Reply:
    status: str
    point: Point | None
    doubt: float = np.inf  # how far from optimal the solver's own account leaves the objective


class Compiled:
    """The compiled problems of one model."""

    def __init__(self) -> None:
        self._problems: dict[Any, SolverProblem] = {}

    def solve(self, problem: Problem, request: Request) -> Reply:
        numbers = Numbers(problem.blocks)
        key = request.solver, numbers.signature
        built = self._problems.pop(key, None) or SolverProblem(numbers)
        self._problems = dict(list(self._problems.items())[1 - KEPT_PROBLEMS :]) | {key: built}
        built.assign(numbers)
        options = _our_options(problem, request)
        if "eps" in request.options:  # SCS's older spelling of both tolerances
            options = {name: value for name, value in options.items() if not name.startswith("eps_")}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # we judge the accuracy ourselves
                # A warm Clarabel reuses no iterates, only the last call's options and scaling.
                warm = request.warm and request.solver != "CLARABEL"
                # This backend keeps Parameters symbolic; it compiles twice as fast and needs no table of them.
                compiling = {"canon_backend": "DIFFENGINE"} if problem.is_exact else {"ignore_dpp": True}
                options = compiling | {"warm_start": warm} | options | dict(request.options)
                built.problem.solve(solver=request.solver, **options)
        except cp.SolverError:
            if accepts(built.problem, request.solver):
                return Reply(cp.SOLVER_ERROR, None)
            suitable = ", ".join(solver for solver in installed_solvers() if accepts(built.problem, solver))
            raise ValueError(
                f"solver {request.solver!r} cannot solve this kind of problem; use one of {suitable}"
            ) from None
        status = built.problem.status
        if status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE, cp.USER_LIMIT) or built.x.value is None:
            return Reply(status, None)
        multipliers = built.multipliers(problem.blocks)
        if not all(np.isfinite(vector).all() for vector in (built.x.value, *multipliers)):
            return Reply(cp.SOLVER_ERROR, None)
        doubt = np.inf
        if not problem.is_exact:
            with np.errstate(all="ignore"):
                doubt = _promised_gap(status, options) + built.objective_mismatch()
        return Reply(status, problem.point(np.array(built.x.value), multipliers), doubt)


def _promised_gap(status: str, options: Mapping[str, Any]) -> float:
    def loosest(*prefixes: str, default: float) -> float:
        return max((value for name, value in options.items() if name.startswith(prefixes)), default=default)

    if status == cp.OPTIMAL:
        return loosest("tol_gap", "eps", default=1e-6)
    return loosest("reduced_tol_gap", default=np.inf) if status == cp.OPTIMAL_INACCURATE else np.inf


def is_infeasible(problem: Problem) -> bool:
    """Whether the constraints alone are found to conflict, in the data's units or in those of their own offsets."""
    blocks = [block for block in problem.blocks if block.function.is_constraint]
    units = {1.0} | {float(power_of_two(size)) for block in blocks if 0 < (size := largest(block.c)) < 1e-2}
    for unit in units if blocks else ():
        alone = problem.with_blocks([block.in_units(unit, 1.0) for block in blocks])
        if "infeasible" in Compiled().solve(alone, Request("CLARABEL", {}, False)).status:
            return True
    return False
