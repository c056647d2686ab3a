"""What the rules judge: a model's fits along a grid, and the rows against which they are counted."""

from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from .. import inputs
from ..arrays import Array
from ..errors import SolveError
from ..model import Model
from ..progress import progress_bar
from ..results import Solution
from ..solving.engine import Run, Settings
from ..solving.paths.sweep import solve_point, visiting_order
from ..solving.report import solutions
from ..terms import L2Loss, SquaredLoss
from .freedom import Freedom
from .search import Grids, Search
from .strengths import require_model

CROWDED = 0.5  # of the rows: with fewer degrees of freedom to spare, GCV's own scatter begins to decide
PICKED = 0.25  # of the rows: with fewer to spare, each counts for less
CHANCE = 1e-3  # for each score, of which a grid has dozens
FEWEST = 0.1  # degrees of freedom to spare, below which the quantile of χ² is as good as zero


class Rows(NamedTuple):
    m: float
    log_precision: float  # Σ log(weight), by which the likelihood of relative precisions ignores their unit
    can_be_interpolated: bool

    @classmethod
    def of(cls, model: Model, counts: bool, rule: str) -> Self:
        if not isinstance(require_model(model).loss, SquaredLoss | L2Loss):
            raise ValueError(
                f"{rule} judges a fit by its squared residuals, which the loss {type(model.loss).__name__} does not; "
                "use ls.cross_validate"
            )
        data = model.data
        weights = np.ones(data.m) if data.sample_weight is None else data.sample_weight[data.sample_weight > 0]
        is_wide = len(weights) <= data.n + data.intercept
        if inputs.flag(counts, "counts"):
            return cls(data.row_count, 0.0, is_wide)
        return cls(len(weights), np.log(weights).sum(), is_wide)


def trusted(scores: Array, spare: Array, rows: float) -> Array:
    """Which of these GCV scores may win, given the degrees of freedom that each fit has to `spare`.

    A score scatters as χ²/spare does, so near interpolation some fall to nothing by chance. The best fit is the
    one whose score is least even if chance has lowered it, or the last of a smooth fall in score from that one on.
    """
    order = np.argsort(-spare, kind="stable")
    is_smooth = not np.allclose(spare, spare.round())  # where df is a count, the score is a saw that falls by chance
    scores, spare = scores[order], spare[order]

    def least_despite_chance(freedom: Array) -> int:
        freedom = np.clip(freedom, FEWEST, CROWDED * rows)
        return int(np.argmin(scores * freedom / chdtri(freedom, 1 - CHANCE)))

    # The last columns were picked to fit what is left. Doubt them more, unless the data do call for a crowded fit.
    best = least_despite_chance(np.minimum(spare, spare**2 / (PICKED * rows)))
    if spare[best] < CROWDED * rows:
        best = least_despite_chance(spare)
    while is_smooth and best + 1 < len(scores) and scores[best + 1] <= scores[best]:
        best += 1
    return (scores >= scores[best])[np.argsort(order)]


class Fit(NamedTuple):
    solution: Solution
    squares: float  # Σ weight·residual²
    freedom: float


class Fits:
    """Solves the points of a search, each from the last."""

    def __init__(self, search: Search[Fit], rule: str, solver: str | None, with_freedom: bool = False) -> None:
        if not search.grids:
            raise ValueError(
                f"{rule} needs a list of values for {' or '.join(search.model.specs)}, or None to search"
                if search.model.specs
                else "this model has no parameter to choose; add a penalty or a bound"
            )
        self._search, self._rule, self._settings = search, rule, Settings.checked(solver, None)
        self._freedom = Freedom(search.model) if with_freedom else None
        self._run: Run | None = None

    def along(self, grids: Grids) -> list[Fit | SolveError]:
        search, workspace = self._search, self._search.model.workspace
        points = [search.fixed | dict(zip(grids, values, strict=True)) for values in product(*grids.values())]
        outcomes, freedom, found = {}, {}, dict[int, Any]()
        with workspace.engine() as engine:
            run = self._run = self._run or Run(engine, self._settings)
            order = visiting_order(grids, workspace.parameters.roles).tolist()
            for k in progress_bar(order, self._rule, "point", search.progress):
                try:
                    outcomes[k] = solve_point(run, points[k], carry=True, explain=not found)
                except SolveError as failure:
                    found[k] = failure
                    continue
                freedom[k] = self._freedom.at(outcomes[k]) if self._freedom else np.nan
            for k, fit in zip(outcomes, solutions(engine.scaling, list(outcomes.values())), strict=True):
                found[k] = Fit(fit, self._squares(fit.residual), freedom[k])
        return [found[k] for k in range(len(points))]

    def _squares(self, residual: Array) -> float:
        if (weights := self._search.model.data.sample_weight) is None:
            return float(residual @ residual)
        return float(weights[weights > 0] @ residual[weights > 0] ** 2)
