"""Whether a solution is the only one, and how far each coefficient can move if it is not."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from ..arrays import Array, largest, stacked_rows
from ..display import SHOWN, Displayed, Table
from ..errors import InaccurateError
from ..model import Model
from ..modelling.parameters import Value
from ..results import Solution, brief
from .optimal_set import OptimalSet
from .strengths import require_model
from .subspaces import NEGLIGIBLE, dense, significant

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Ranges(Displayed):
    """The least and the greatest value of each coefficient over all solutions, and one `solution`.

    `intercept` is the intercept's (least, greatest). A coefficient with no limit has ±inf.

    >>> ls.coefficient_ranges(ls.least_squares([[1, 0]], [2])).upper
    array([ 2., inf])
    """

    lower: Array
    upper: Array
    intercept: tuple[float, float]
    solution: Solution

    @property
    def unique(self) -> bool:
        return bool((self.lower == self.upper).all()) and self.intercept[0] == self.intercept[1]

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each coefficient: its lower limit, its value in `solution`, and its upper limit."""
        return self.solution.to_pandas().to_frame().assign(lower=self.lower, upper=self.upper)[["lower", "x", "upper"]]

    def _table(self) -> Table:
        fit, free = self.solution, self.lower < self.upper
        rows = [
            [str(fit.columns[j]) if fit.columns else f"x[{j}]", *map(brief, (self.lower[j], fit.x[j], self.upper[j]))]
            for j in np.sort(np.argsort(self.lower - self.upper, kind="stable")[:SHOWN])
        ]
        if any(self.intercept):
            rows.append(["intercept", *map(brief, (self.intercept[0], fit.intercept, self.intercept[1]))])
        verdict = "the solution is unique" if self.unique else f"{free.sum()} of {len(free)} coefficients can move"
        return Table(f"Ranges: {verdict}", ["", "lower", "x", "upper"], rows, len(free), f"the {SHOWN} freest")


def is_unique(model: Model, *, solver: str | None = None, **parameters: Value) -> bool:
    """Whether only one x, and one intercept, is optimal. Keywords are parameters, as in `solve`.

    >>> ls.is_unique(ls.lasso([[1, 1]], [1], gamma=0.25)), ls.is_unique(ls.ridge([[1, 1]], [1], gamma=0.25))
    (False, True)
    """
    return not any(down or up for _, down, up in _movements(_optimal_set(model, solver, parameters)))


def coefficient_ranges(model: Model, *, solver: str | None = None, **parameters: Value) -> Ranges:
    """The minimum and the maximum of each x_j over the optimal set. Keywords are parameters, as in `solve`.

    >>> ranges = ls.coefficient_ranges(ls.lasso([[1, 1]], [1], gamma=0.25))
    >>> ranges.lower, ranges.upper
    (array([0., 0.]), array([0.75, 0.75]))
    """
    optimal = _optimal_set(model, solver, parameters)
    point = np.append(optimal.solution.x, optimal.solution.intercept)
    limits = np.array([point, point])
    for j, down, up in _movements(optimal):
        limits[:, j] += -down, up
    limits[np.abs(limits) < NEGLIGIBLE * np.abs(point)] = 0.0  # what is left of moving back to zero
    return Ranges(limits[0, :-1], limits[1, :-1], (float(limits[0, -1]), float(limits[1, -1])), optimal.solution)


def _optimal_set(model: Model, solver: str | None, parameters: dict[str, Any]) -> OptimalSet:
    with require_model(model).workspace.engine() as engine:
        return OptimalSet(engine, model.workspace.parameters.complete(parameters), solver)


def _movements(optimal: OptimalSet) -> Iterator[tuple[int, float, float]]:
    """For each coefficient that the equalities leave free, how far down and up it can go, in the user's units."""
    N, problem, data = dense(optimal.directions), optimal.outcome.problem, optimal.scaling.formulation.data
    if not N.size:
        return
    units, rates = problem.x_units, N[: data.n + data.intercept].copy()
    if data.intercept:  # the scaled problem's intercept is that of centred columns
        rates[-1] -= (optimal.scaling.column_shift * units[: data.n] / units[data.n]) @ N[: data.n]
    step, direction = cp.Variable(N.shape[1], value=np.zeros(N.shape[1])), cp.Parameter(N.shape[1])
    constraints = _limits(optimal, N, step)
    search = cp.Problem(cp.Maximize(direction @ step), constraints)
    resolution = (1e-8 if optimal.outcome.is_exact else 1e-3) * (largest(optimal.outcome.point.x) or 1.0)

    def furthest(rate: Array) -> float:
        if not constraints:
            return np.inf
        direction.value = rate
        # The simplex method ends exactly on a vertex. Presolve may call an unbounded problem infeasible.
        search.solve(**({"solver": "CLARABEL"} if optimal.others else {"solver": "HIGHS", "presolve": "off"}))
        if search.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE, cp.UNBOUNDED, cp.UNBOUNDED_INACCURATE):
            raise InaccurateError(f"could not search the optimal set: the solver ended with {search.status}")
        return search.value if search.value > resolution else 0.0

    for j, rate in enumerate(rates):
        if (size := largest(rate)) > 100 * NEGLIGIBLE:
            yield j, *(units[j] * size * furthest(sign * rate / size) for sign in (-1, 1))  # type: ignore[misc]


def _limits(optimal: OptimalSet, N: Array, step: Any) -> list[Any]:
    _, limited, room = optimal.conditions
    rows = stacked_rows([limited @ N], N.shape[1])
    constraints = [rows[kept] @ step <= room[kept]] if (kept := significant(rows)).size else []
    for block, z, u in optimal.others:
        function, dz = block.function, (block.D.matrix @ N) @ step
        body, moved = len(z) - function.epigraph_rows, z + dz
        stated = function.expression(block.weight, moved[:body], *(moved[row] for row in range(body, len(z))))
        if not function.is_constraint:  # in contact with its tangent, as far as u is known
            stated = stated <= function.value(z, block.weight) + u @ dz + 1e-9
        elif not function.is_exact and largest(u) > 1e-5:  # with a multiplier it stays active
            constraints.append(u @ dz >= -1e-9)
        constraints += stated if isinstance(stated, list) else [stated]
    return constraints
