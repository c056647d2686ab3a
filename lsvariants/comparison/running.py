"""One timed run of one contestant. Nothing in it is left from an earlier run."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from time import perf_counter
from typing import Any

import cvxpy as cp
import numpy as np

from .. import inputs
from ..arrays import Array
from ..errors import InfeasibleError, UnboundedError
from ..model import Model
from ..modelling.textbook import TextbookProblem
from ..program import Program
from ..results import Path
from ..solving.dialects import raise_if_interrupted
from ..terms.pieces import Values
from .compilation import ignores_dpp
from .contestants import OURS, REUSE, Contestant
from .problem_copy import ProblemCopy

UNSUITABLE, TIME_LIMIT = "unsuitable", "time_limit"
CONVERGED = (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
ANSWERED = (*CONVERGED, cp.USER_LIMIT)  # the same work would give the same answer again
COMPILER_OPTIONS = ("ignore_dpp", "enforce_dpp", "canon_backend")  # keywords of `Problem.solve` that no solver takes


@dataclass(frozen=True, eq=False)
class Job:
    """A model and the points at which to solve it: one, unless there are `grids`."""

    model: Model | Program
    fixed: Values
    grids: Mapping[str, Sequence[Any]]
    _ignores_dpp: dict[str, bool] = field(default_factory=dict)

    def points(self) -> list[Values]:
        return [{**self.fixed, **dict(zip(self.grids, each, strict=True))} for each in product(*self.grids.values())]

    def at(self, values: Values) -> Model | Program:
        """A copy of the model, with these values as its own and nothing cached."""
        return self.model.with_values(values)

    def sweep(self, model: Model | Program, **settings: Any) -> Path:
        """The path of a copy made by `at`."""
        if isinstance(model, Program):  # its Parameters may have any names
            return model.sweep({**self.grids}, progress=False, **settings)
        return model.sweep(progress=False, **{**self.grids, **settings})

    def stated(self, values: Values, varying: Collection[str]) -> TextbookProblem | ProblemCopy:
        """The problem as a user would give it to a solver, with Parameters for those `varying`."""
        if isinstance(self.model, Program):
            return ProblemCopy(self.model, values, varying)
        return TextbookProblem(self.model.workspace.suited(values), values, varying)

    def compiler_options(self, contestant: Contestant) -> dict[str, Any]:
        """The entry's own, or else the fastest. They are found once for each solver, off the clock."""
        if own := {name: contestant.options[name] for name in COMPILER_OPTIONS if name in contestant.options}:
            return own
        if contestant.mode != REUSE:
            return {"ignore_dpp": True}
        if contestant.solver not in self._ignores_dpp:
            points = self.points()
            self._ignores_dpp[contestant.solver] = ignores_dpp(
                lambda: self.stated(points[0], self.grids).problem,
                contestant.solver,
                len(points),
            )
        return {"ignore_dpp": self._ignores_dpp[contestant.solver]}


@dataclass
class Run:
    """What a contestant said and did. `answers` has x and the intercept of each point that it reached."""

    status: str = cp.OPTIMAL
    reason: str = ""
    iterations: int | None = None
    linear_solver: str | None = None
    compile_time: float = 0.0
    solve_time: float = 0.0
    answers: list[tuple[Array, float]] = field(default_factory=list)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        finally:
            setattr(self, name, getattr(self, name) + perf_counter() - start)

    def end(self, status: str, reason: str) -> None:
        self.status, self.reason = status, " ".join(reason.split())


def run_once(job: Job, contestant: Contestant) -> Run:
    run = Run()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the table says what they would
            (_run_ours if contestant.solver == OURS else _run_solver)(run, job, contestant)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a solver written in Rust is not an Exception
        statuses = {InfeasibleError: cp.INFEASIBLE, UnboundedError: cp.UNBOUNDED}
        run.end(statuses.get(type(error), cp.SOLVER_ERROR), f"{type(error).__name__}: {error}")
    return run


def _run_ours(run: Run, job: Job, contestant: Contestant) -> None:
    values = job.points()[0]
    with run.timing("compile_time"):
        model = job.at(values)
    with run.timing("solve_time"):
        fits = job.sweep(model, **contestant.options) if job.grids else [model.solve(**contestant.options)]
    run.answers = [(fit.x, fit.intercept) for fit in fits]
    _check_time(run, run.solve_time / len(fits), contestant.time_limit)


def _run_solver(run: Run, job: Job, contestant: Contestant) -> None:
    textbook, compiler = None, job.compiler_options(contestant)
    for count, values in enumerate(job.points(), 1):
        # A copy for each point, since CVXPY writes into it.
        options = {name: value for name, value in contestant.options.items() if name not in COMPILER_OPTIONS}
        warm_start, verbose = options.pop("warm_start", contestant.mode == REUSE), options.pop("verbose", False)
        with run.timing("compile_time"):
            if textbook is None or contestant.mode != REUSE:
                textbook = job.stated(values, job.grids if contestant.mode == REUSE else ())
            else:
                for name in job.grids:
                    textbook.parameters[name].value = values[name]
            problem = textbook.problem
            try:
                data, chain, inverse = problem.get_problem_data(contestant.solver, solver_opts=options, **compiler)
            except cp.SolverError as error:
                return run.end(UNSUITABLE, _why_unsuitable(problem, contestant.solver, error))
        if contestant.solver == "DAQP" and _dense_entries(data) > inputs.MOST_ENTRIES:
            return run.end(UNSUITABLE, "DAQP makes the matrices dense, and they would take more than 4 GiB")
        before = run.solve_time
        with run.timing("solve_time"):
            reply = chain.solve_via_data(problem, data, warm_start, verbose, options)
            raise_if_interrupted(contestant.solver, reply)
            problem.unpack_results(reply, chain, inverse)
        _record(run, textbook, contestant.iteration_limit)
        _check_time(run, run.solve_time - before, contestant.time_limit)
        if run.status not in CONVERGED:
            return run.end(run.status, f"{run.reason} at point {count}" if job.grids else run.reason)
    return None


def _record(run: Run, textbook: TextbookProblem | ProblemCopy, iteration_limit: float | None) -> None:
    status, stats = textbook.problem.status, textbook.problem.solver_stats
    if stats.num_iters is not None:
        run.iterations = (run.iterations or 0) + int(stats.num_iters)
    if isinstance(stats.extra_stats, dict):  # SCS's default differs by platform
        run.linear_solver = stats.extra_stats.get("info", {}).get("lin_sys_solver")
    if isinstance(textbook, ProblemCopy):
        x, intercept = textbook.unknowns(), None
    else:
        x, intercept = textbook.variables["x"].value, textbook.variables.get("intercept")
    if x is not None:
        run.answers.append((np.array(x), 0.0 if intercept is None else float(intercept.value)))
    # SCS calls whatever it has at its limit inaccurate.
    if status == cp.USER_LIMIT or status != cp.OPTIMAL and (stats.num_iters or 0) >= (iteration_limit or np.inf):
        run.end(cp.USER_LIMIT, "stopped at the iteration limit")
    elif status != cp.OPTIMAL:
        run.end(status, f"the solver reports {status.replace('_', ' ')}")


def _check_time(run: Run, seconds: float, time_limit: float | None) -> None:
    """By our clock, since some solvers have no such option and the others leave out their set-up."""
    if time_limit is not None and seconds > time_limit:
        run.end(TIME_LIMIT, f"ran past the time limit of {time_limit:g} s")


def _why_unsuitable(problem: cp.Problem, solver: str, error: Exception) -> str:
    if solver in ("OSQP", "HIGHS", "PIQP", "DAQP") and not problem.is_qp():
        return f"{solver} takes only linear and quadratic programs, and this problem needs a cone"
    return str(error)


def _dense_entries(data: Mapping[str, Any]) -> int:
    return sum(data[name].shape[0] * data[name].shape[1] for name in ("P", "A", "F"))
