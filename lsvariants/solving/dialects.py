"""What differs between the conic solvers: their names, our options for them, and how they report an interrupt."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any

import cvxpy as cp

from .effort import FIRST_ORDER, conic_iteration_work
from .problem import Block, Problem

DEFAULT, FALLBACK = "CLARABEL", "SCS"
# Before a polish a solver need only find the faces. Below 1e-10, Clarabel calls many right answers inaccurate.
ROUGH = {DEFAULT: 1e-7, FALLBACK: 1e-4}
USUAL, PRECISE = 1e-9, 1e-10
REDUCED = 1e-7  # what Clarabel's "inaccurate" must still promise where nothing can be polished
SCS_ITERATIONS = 20_000  # before a polish; without one it gets five times as many

_OTHER_SPELLINGS = {"eps": ("eps_abs", "eps_rel"), "use_indirect": ("linear_solver",)}  # of SCS's options

# These solvers catch Ctrl-C themselves, and CVXPY would report it as a failure.
_INTERRUPTED: dict[str, Callable[[Any], bool]] = {
    "SCS": lambda raw: raw["info"]["status_val"] == -5,
    "OSQP": lambda raw: raw.info.status == "interrupted",
    "ECOS": lambda raw: raw["info"]["exitFlag"] == -4,
}


@dataclass(frozen=True, slots=True)
class Request:
    """Which solver to call, and how."""

    solver: str
    options: Mapping[str, Any]  # the user's
    polished: bool  # the polish comes next
    precise: bool = False  # an earlier attempt fell short
    warm: bool = False  # the last solve was the previous point of this sweep
    work: float = inf  # that a solver which we chose may spend on its iterations


@cache
def installed_solvers() -> tuple[str, ...]:
    return tuple(cp.installed_solvers())


def known_solver(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"solver must be a name such as 'CLARABEL', not {name!r}")
    if name.upper() not in (DEFAULT, FALLBACK) and name.upper() not in installed_solvers():
        raise ValueError(f"solver {name!r} is unknown or not installed; use one of {', '.join(installed_solvers())}")
    return name.upper()


def raise_if_interrupted(solver: str, raw_result: Any) -> None:
    if solver in _INTERRUPTED and _INTERRUPTED[solver](raw_result):
        raise KeyboardInterrupt


def options_for(problem: Problem, request: Request) -> dict[str, Any]:
    """Ours, overruled by the user's."""
    overruled = {name for given in request.options for name in _OTHER_SPELLINGS.get(given, ())}
    return {k: v for k, v in _our_options(problem, request).items() if k not in overruled} | dict(request.options)


def _tolerance(request: Request) -> float:
    if request.precise:
        return PRECISE if request.solver == DEFAULT else USUAL
    return ROUGH[request.solver] if request.polished else USUAL


def _needs_refinement(block: Block) -> bool:
    """Refining each linear solve is slow, and only bounds and a 2-norm loss need it to find the faces."""
    return (
        bool(block.function.epigraph_rows)
        or block.fits_data
        and block.function.degree == 1
        and not block.function.is_polyhedral
    )


def _our_options(problem: Problem, request: Request) -> dict[str, Any]:
    if request.solver == DEFAULT:
        names = "tol_gap_abs", "tol_gap_rel", "tol_feas"
        options: dict[str, Any] = dict.fromkeys(names, _tolerance(request)) | {"direct_solve_method": "qdldl"}
        if not problem.is_exact:
            options |= {f"reduced_{name}": REDUCED for name in names} | {"accept_unknown": True}
        is_last_word = request.precise or problem.is_exact and not request.polished
        return options | {"iterative_refinement_enable": is_last_word or any(map(_needs_refinement, problem.blocks))}
    if request.solver == FALLBACK:
        affordable = FIRST_ORDER * request.work / conic_iteration_work(problem)
        options = {
            "linear_solver": "qdldl",
            "max_iters": 1 + int(min(SCS_ITERATIONS * (1 if request.polished else 5), affordable)),
        }
        return options | dict.fromkeys(("eps_abs", "eps_rel"), _tolerance(request))
    return {}


def reported_gap(request: Request, raw_result: Any) -> float | None:
    """The conic duality gap and residuals that the solver measured; None unless it ran under our options alone."""
    if request.options or request.solver not in (DEFAULT, FALLBACK):
        return None
    if request.solver == DEFAULT:
        primal, dual, residuals = raw_result.obj_val, raw_result.obj_val_dual, (raw_result.r_prim, raw_result.r_dual)
    else:
        info = raw_result["info"]
        primal, dual, residuals = info["pobj"], info["dobj"], (info["res_pri"], info["res_dual"])
    return abs(primal - dual) + max(residuals) * max(abs(primal), 1.0)
