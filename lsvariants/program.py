"""Any convex CVXPY problem, with the solves and sweeps of a `Model`."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np
from cvxpy.error import DCPError

from . import inputs
from .errors import InaccurateError
from .explain.summary import summary
from .modelling.formulation import Formulation
from .modelling.from_problem import Layout, read_problem
from .modelling.parameters import Grid, Value, require_complete
from .modelling.program_parameters import ProgramParameters
from .program_results import ConstraintDuals, ProgramSolution
from .reading.drafts import PERTURBATION
from .results import Path, Solution
from .solving.engine import Settings
from .solving.paths.grid import default_grid
from .solving.paths.parallel import checked_jobs, sweep_in_parallel
from .solving.workspace import Workspace
from .terms.base import Role

Key: TypeAlias = cp.Parameter | str
_WITH_DEFAULT_GRID = (Role.STRENGTH, Role.BOUND, Role.FIT_BOUND)
MOST_LABELS = 10_000  # unknowns, beyond which their names would cost more than they tell


class NotConvexError(DCPError, ValueError):
    """What CVXPY raises for such a problem, and what a `Model` does."""


class Program:
    """What `from_cvxpy` returns. Parameters that a call does not name have the values that they hold at that time.

    `pinned` has values by name that are used instead of those.

    >>> x, floor = cp.Variable(2), cp.Parameter(name="floor", value=0.0)
    >>> above = x >= floor
    >>> program = ls.from_cvxpy(cp.Problem(cp.Minimize(cp.sum_squares(x - np.array([3, -1]))), [above]))
    >>> fit = program.solve()
    >>> fit[x], fit[above], fit.objective
    (array([3., 0.]), array([0., 2.]), 1.0)
    """

    def __init__(self, problem: cp.Problem, pinned: Mapping[str, Any] | None = None) -> None:
        if not isinstance(problem, cp.Problem):
            raise TypeError(f"problem must be a cvxpy.Problem, not {type(problem).__name__}")
        if not problem.is_dcp():
            faulty = next(part for part in (problem.objective, *problem.constraints) if not part.is_dcp())
            raise NotConvexError(f"the problem is not convex by CVXPY's rules (DCP), because of: {faulty}")
        if problem.is_mixed_integer() or any(isinstance(c, cp.FiniteSet) for c in problem.constraints):
            raise NotConvexError("the problem has integer or boolean variables, so it is not convex")
        # A twin, which shares no cache with the user's problem and does not keep it alive.
        self.problem = cp.Problem(problem.objective, problem.constraints)
        self._parameters = ProgramParameters(self.problem, pinned or {})
        self.layout = Layout.of(self.problem, self._parameters.names)
        self._sign = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
        self._constraint_ids = {f"constraints[{k}]": c.id for k, c in enumerate(problem.constraints)}
        self._dual_places = [
            pair for c in problem.constraints for pair in zip(c.dual_variables, self.layout.duals[c.id], strict=False)
        ]
        self._columns = _labels(self.problem, self.layout) if self.layout.size <= MOST_LABELS else None
        self.partial_path: Path | None = None
        self.workspace = Workspace(self._read(self.values()), self._parameters, self._read)  # type: ignore[arg-type]

    def _read(self, values: Mapping[str, Any]) -> Formulation:
        self._reading = read_problem(self.problem, self.layout, self._or_stand_ins(values))
        self._parameters.roles = self._reading.roles
        return self._reading.formulation

    def _or_stand_ins(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.specs[name].stand_in if value is None else value for name, value in values.items()}

    @property
    def parameters(self) -> dict[str, cp.Parameter]:
        """The problem's Parameters, under the names that `solve` and `sweep` take."""
        return dict(self._parameters.by_name)

    @property
    def formulation(self) -> Formulation:
        return self.workspace.formulation

    @property
    def specs(self) -> Mapping[str, Any]:
        return self._parameters.specs

    @property
    def tunable(self) -> list[str]:
        """The Parameters that have a default grid: each only multiplies terms of the objective, or only bounds one."""
        roles = self._parameters.roles
        return [] if self._parameters.callbacks else [name for name in roles if roles[name] in _WITH_DEFAULT_GRID]

    def values(self, /, **overrides: Value) -> dict[str, Any]:
        """The checked value of each Parameter (None if it has none yet), after these overrides."""
        return self._parameters.values(self._parameters.keyed(None, overrides))

    def with_values(self, values: Mapping[str, Value]) -> "Program":
        """A program of its own whose Parameters have these `values`, whatever they hold."""
        return Program(self.problem, dict(values))

    def replace(self) -> "Program":
        """A twin that shares no workspace with this one."""
        return self.with_values(self.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.problem, self._parameters.pinned)

    def solve(
        self,
        values: Mapping[Key, Value] | None = None,
        /,
        *,
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        polish: bool = True,
        reduce: bool = True,
        tolerance: float = 1e-6,
        **parameters: Value,
    ) -> ProgramSolution:
        """As `Model.solve`. Parameters go by name, or in the dict `values` keyed by the Parameter."""
        settings = Settings.checked(solver, solver_options, polish, reduce, tolerance)
        return self._solved(self._parameters.complete(self._parameters.keyed(values, parameters)), settings)

    def _solved(self, values: Mapping[str, Any], settings: Settings, in_a_loop: bool = False) -> ProgramSolution:
        try:
            return self._finished(self.workspace.solve(values, settings, in_a_loop))
        except InaccurateError as error:
            error.best = error.best and self._finished(error.best)
            raise

    def _finished(self, fit: Solution) -> ProgramSolution:
        """In the terms of the user's problem."""
        if isinstance(fit, ProgramSolution):
            return fit
        slopes = fit.duals[PERTURBATION] + np.zeros(self.layout.dual_size)
        duals = ConstraintDuals(self.layout, 0.0 - slopes, self._constraint_ids)
        objective = self._sign * (fit.objective + fit.duals["constant"]) + 0.0
        changes: dict[str, Any] = {"objective": objective, "duals": duals, "columns": self._columns}
        return ProgramSolution(**vars(fit) | changes)

    def sweep(
        self,
        grids: Mapping[Key, Grid] | None = None,
        /,
        *,
        solver: str | None = None,
        solver_options: Mapping[str, Any] | None = None,
        polish: bool = True,
        reduce: bool = True,
        tolerance: float = 1e-6,
        points: int = 50,
        progress: bool = True,
        n_jobs: int | None = None,
        **named: Grid,
    ) -> Path:
        """As `Model.sweep`. A grid has its points on axis 0, and so has `path[variable]`."""
        settings = Settings.checked(solver, solver_options, polish, reduce, tolerance)
        fixed, swept = self.grids(points, **self._parameters.keyed(grids, named))
        self.partial_path = None
        try:
            if checked_jobs(n_jobs) not in (None, 1):
                return sweep_in_parallel(self.with_values(fixed), swept, n_jobs, vars(settings))  # type: ignore[arg-type]
            if self._parameters.callbacks:
                stated = {name: value for name, value in fixed.items() if name not in self._parameters.callbacks}
                path = self.workspace.one_by_one(
                    lambda at: self._parameters.complete(stated | at), swept, settings, progress
                )
            else:
                path = self.workspace.sweep(fixed, swept, settings, progress)
        except BaseException as error:
            if isinstance(solved := getattr(error, "path", None), Path):
                self.partial_path = error.path = replace(solved, solutions=tuple(map(self._finished, solved)))  # type: ignore[attr-defined]
            if isinstance(error, InaccurateError):
                error.best = error.best and self._finished(error.best)
            raise
        return replace(path, solutions=tuple(map(self._finished, path)))

    def grids(self, points: int = 50, /, **grids: Grid) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """What `sweep` makes of its keywords: the fixed values, and the list of values for each swept name."""
        self._parameters.keyed(None, grids)
        listed = {name: None if g is None else self._parameters.points_of(name, g) for name, g in grids.items()}
        wanted = {name: each for name, each in listed.items() if each or grids[name] is None}
        given = {name: grid for name, grid in grids.items() if name not in wanted}
        fixed = self._parameters.values(given)
        if not wanted:
            free = [name for name in self.specs if name not in grids]
            unset, tunable = [k for k in free if fixed[k] is None], [k for k in free if k in self.tunable]
            if not (wanted := dict.fromkeys(unset or tunable[:1])):
                raise ValueError(
                    f"sweep needs a list of values for a Parameter; there are: {', '.join(self.specs) or 'none'}"
                )
        if lacking := [name for name, each in wanted.items() if each is None and name not in self.tunable]:
            raise ValueError(
                f"{lacking[0]} has no default grid, since it is neither a strength nor a bound; give it one"
            )
        total = prod(inputs.count(points, "points") if each is None else len(each) for each in wanted.values())
        inputs.refuse_huge(total, 3 * self.layout.size, f"a sweep over {', '.join(wanted)}")
        # Each default grid is made with the other swept Parameters at their weakest.
        roles, swept = self._parameters.roles, {name: each for name, each in wanted.items() if each}
        weakest = {name: 0.0 if roles[name] is Role.STRENGTH else 1e100 for name in wanted if name not in swept}
        for name, each in swept.items():
            weakest[name] = (min if roles[name] is Role.STRENGTH else max)(each) if name in self.tunable else each[0]
        values = require_complete(self._parameters.values(given | weakest))
        for name in wanted.keys() - swept.keys():
            with self.workspace.engine(values=values) as engine:
                swept[name] = default_grid(engine, name, roles[name], [values], points, lambda: None).tolist()
        return fixed, {name: swept[name] for name in wanted}

    def summary(self, values: Mapping[Key, Value] | None = None, /, *, reduce: bool = True, **parameters: Value) -> str:
        """Which atoms were recognised and which were not, and what the conic solver receives at these `values`."""
        given = self._parameters.values(self._parameters.keyed(values, parameters))
        with self.workspace.engine(inputs.flag(reduce, "reduce"), complete := self._or_stand_ins(given)) as engine:
            return summary(engine, given, complete, reduce, self._reading.atoms)

    def __repr__(self) -> str:
        variables = ", ".join(f"{v.name()}{list(v.shape) or ''}" for v in self.problem.variables())
        return f"Program(variables: {variables}; parameters: {', '.join(self.specs) or 'none'})"


def _labels(problem: cp.Problem, layout: Layout) -> tuple[str, ...] | None:
    """A name for each entry of x. The unknowns of a complex or a symmetric variable are only numbered."""
    labels = []
    for variable in problem.variables():
        name, (start, stop, expansion, shape) = variable.name(), layout.variables[variable.id]
        if len(shape) < 2 or not isinstance(expansion, float):
            labels += [f"{name}[{k}]" for k in range(stop - start)] if shape or stop - start > 1 else [name]
        else:
            labels += [f"{name}{list(index)}" for index in np.ndindex(shape)]
    return tuple(labels) or None


def from_cvxpy(problem: cp.Problem) -> Program:
    """Any convex CVXPY problem, with exact zeros, a certificate and fast sweeps. The problem is left untouched.

    >>> x, gamma = cp.Variable(2), cp.Parameter(nonneg=True, name="gamma")
    >>> problem = cp.Problem(cp.Minimize(cp.sum_squares(x - np.array([3, -1])) / 2 + gamma * cp.norm1(x)))
    >>> ls.from_cvxpy(problem).sweep(gamma=[2, 0.5])[x]
    array([[ 1. ,  0. ],
           [ 2.5, -0.5]])
    """
    return Program(problem)
