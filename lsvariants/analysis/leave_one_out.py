"""Leave-one-out for a quadratic model, with no refit: a row's held-out residual is its own, over 1 − its leverage."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, islice, product
from operator import itemgetter
from typing import Any, Self

import numpy as np

from .. import inputs
from ..arrays import Array, Weight
from ..data import Data
from ..model import Model
from ..progress import progress_bar
from ..solving.problem import Problem
from .folds import on_rows, splits
from .pencil import Pencil, Pencils, is_quadratic
from .search import Grids
from .smoother import Smoother, is_banded

LONG = 200  # unknowns, from which a band is cheaper than a dense decomposition
TOGETHER = 10  # points in one matrix product
LEAST_SPARE = 1e-9  # of 1 − leverage: a row that the others barely predict is left to a refit


class Singles:
    """The folds that hold out each of `rows` in turn. They are made on demand, since all would take m² numbers."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        ordered = np.sort(self.rows)
        return ((ordered[ordered != row], np.array([row])) for row in self.rows)


def folds_of(data: Data, folds: Any, seed: int, groups: Any) -> Singles | Sequence[tuple[Array, Array]]:
    """As `splits`, but leave-one-out is known for what it is."""
    rows = np.arange(data.m) if data.sample_weight is None else np.flatnonzero(data.sample_weight)
    if groups is None and len(rows) > 1:
        if isinstance(folds, int | np.integer) and folds == len(rows):
            return Singles(np.random.RandomState(inputs.count(seed, "seed", 0)).permutation(rows))
        if type(folds).__name__ == "LeaveOneOut":
            return Singles(rows)
    pairs = splits(data, folds, seed, groups)
    if len(pairs) == len(rows) > 1 and all(len(test) == 1 for _, test in pairs):
        singles = Singles(np.concatenate([test for _, test in pairs]) % data.m)
        same = (np.array_equal(np.sort(a[np.isin(a, rows)]), b) for (a, _), (b, _) in zip(pairs, singles, strict=True))
        if np.array_equal(np.sort(singles.rows), rows) and all(same):
            return singles
    return pairs


class Leverages:
    def __init__(self, model: Model, rows: Array) -> None:
        self._model, self.rows, self._pencils = model, rows, Pencils(_decomposed)
        data = model.data
        self._weights = np.ones(data.m) if data.sample_weight is None else data.sample_weight
        # A fold's penalties shrink with its share of the weight.
        counted = self._weights[rows]
        self._shares = 1 - (self._weights if np.ptp(counted) else counted[:1]) / data.row_count

    @classmethod
    def of(cls, model: Model, folds: Singles) -> Self | None:
        """None where a fold differs by more than its row: scales that are found again, or another worst case."""
        if model.data.standardize or model.uncertainty is not None or model.constraints:
            return None
        on_rows(model, next(iter(folds))[0])  # refuses what no fold may hold
        return cls(model, folds.rows)

    def residuals(self, grids: Grids, progress: bool) -> Array | None:
        """The held-out residual at each point (axis 0) of each row, or None if they must be found by refitting."""
        points = progress_bar(list(product(*grids.values())), "leave-one-out", "point", progress)
        with self._model.workspace.engine(reduce=False) as engine, suppress(np.linalg.LinAlgError):
            fixed = self._model.values()
            problems = (engine.scaling.problem(fixed | dict(zip(grids, point, strict=True))) for point in points)
            found = [
                self._held_out(decomposition, some)
                for decomposition, members in groupby(map(self._decomposed, problems), key=itemgetter(0))
                for some in iter(partial(_next_few, members), [])
            ]
            return np.concatenate(found).take(self.rows, axis=1)
        return None

    def _decomposed(self, problem: Problem) -> tuple[Pencil | Smoother, float, Weight]:
        if not is_quadratic(problem):
            raise np.linalg.LinAlgError("only a quadratic model has leverages")
        return *self._pencils.of(problem), problem.blocks[0].z_unit

    def _held_out(self, decomposition: Pencil | Smoother, points: list[Any]) -> Array:
        """Of every row, at some points that share their decomposition."""
        factors = np.array([factor for _, factor, _ in points])
        residuals, leverages = decomposition.residuals_and_leverages(factors[:, None] * self._shares)
        spare = np.subtract(1, leverages, out=leverages)
        if not spare.min() > LEAST_SPARE:  # a row of weight zero has no leverage
            raise np.linalg.LinAlgError("the other rows barely predict this one")
        residuals /= spare
        for row, (_, _, unit) in zip(residuals, points, strict=True):
            row *= unit
        return residuals / np.sqrt(np.where(self._weights > 0, self._weights, 1.0))


def _next_few(points: Iterator[Any]) -> list[Any]:
    return list(islice(points, TOGETHER))


def _decomposed(problem: Problem) -> Pencil | Smoother:
    return Smoother(problem) if problem.size > LONG and is_banded(problem) else Pencil(problem)
