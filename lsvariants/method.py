"""`problem.solve(method="lsvariants")`. Importing the package registers it with CVXPY."""

from time import perf_counter
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
from cvxpy.error import ParameterError
from cvxpy.reductions.solution import Solution as Unpacked
from scipy import sparse

from .errors import InaccurateError, InfeasibleError, UnboundedError
from .program import Program
from .program_results import ProgramSolution
from .solving.engine import Settings

METHOD = "lsvariants"
USABLE = 1e-3  # the certified error up to which a point is returned as "optimal_inaccurate"
_OTHER_KINDS = ("gp", "qcp", "nlp", "requires_grad")
_IDLE = ("bibtex", "enforce_dpp", "ignore_dpp", "canon_backend")  # these concern CVXPY's own compilation

_programs: WeakKeyDictionary[cp.Problem, Program] = WeakKeyDictionary()


def solve(
    problem: cp.Problem,
    solver: str | None = None,
    warm_start: bool = True,
    verbose: bool = False,
    *,
    polish: bool = True,
    reduce: bool = True,
    tolerance: float = 1e-6,
    **options: Any,
) -> Any:
    """Takes the keywords of CVXPY's `solve`; any that it does not know go to the conic solver."""
    start = perf_counter()
    if refused := [name for name in _OTHER_KINDS if options.pop(name, False)]:
        raise ValueError(f"method={METHOD!r} solves only DCP problems, and cannot take {refused[0]}=True")
    options = {name: value for name, value in options.items() if name not in _IDLE}
    settings = Settings.checked(solver, options | ({"verbose": True} if verbose else {}), polish, reduce, tolerance)
    if problem not in _programs:
        _programs[problem] = Program(problem)
    program = _programs[problem]
    values = program.values()
    if unset := [name for name, value in values.items() if value is None]:
        raise ParameterError(f"Parameter {unset[0]} has no value")
    worst = -np.inf if isinstance(problem.objective, cp.Maximize) else np.inf
    fit, value = None, None
    try:
        fit, status = program._solved(values, settings, in_a_loop=warm_start), cp.OPTIMAL
    except InfeasibleError:
        status, value = cp.INFEASIBLE, worst
    except UnboundedError:
        status, value = cp.UNBOUNDED, -worst
    except InaccurateError as error:
        if error.best is None or not error.best.optimality <= USABLE:
            raise cp.SolverError(str(error)) from error
        fit, status = error.best, cp.OPTIMAL_INACCURATE
    primal = {} if fit is None else {v.id: _value_of(v, fit) for v in problem.variables()}
    statistics = {"solve_time": perf_counter() - start, "solver_specific_stats": fit}
    reply = Unpacked(status, value if fit is None else fit.objective, primal, {}, statistics)
    problem.unpack_results(reply, _CHAIN, None)  # type: ignore[arg-type]
    if fit is not None:
        for variable, place in program._dual_places:
            variable.save_value(place.read(fit.duals.vector)[()])
    return problem.value


# What `unpack_results` asks of a solving chain. Unlike `unpack`, it sets `solver_stats` and warns of inaccuracy.
_CHAIN = SimpleNamespace(invert=lambda reply, _: reply, solver=SimpleNamespace(name=lambda: METHOD))


def _value_of(variable: cp.Variable, fit: ProgramSolution) -> Any:
    value, has = fit.duals.layout.variables[variable.id].read(fit.x), variable.attributes
    if has["diag"]:
        return sparse.diags_array(np.diag(value), format="csc")
    return np.maximum(value, 0.0) if has["nonneg"] else np.minimum(value, 0.0) if has["nonpos"] else value


cp.Problem.register_solve(METHOD, solve)
