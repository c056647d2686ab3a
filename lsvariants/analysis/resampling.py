"""The bootstrap: how much x varies when the model is fitted to rows drawn with replacement."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import inputs
from ..arrays import Array, VectorLike, read_only
from ..data import Data
from ..display import SHOWN, Displayed, Table
from ..errors import InfeasibleError, SolveError, warn_caller
from ..model import Model
from ..progress import progress_bar
from ..results import Solution
from ..solving.paths.parallel import checked_jobs, in_parallel
from .estimability import Estimability
from .folds import counted_rows, data_on_rows
from .leaks import refuse_leaks
from .strengths import require_model

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Displayed):
    """`x` has a row for each resample and `intercept` an entry; `solution` is the fit to all the rows.

    An entry is NaN where its resample does not determine it, and is left out of the summaries.
    `infeasible` counts the resamples that had no solution, and have no row.

    >>> result = ls.bootstrap(ls.lasso(A, y, 5.0), samples=20)
    >>> result.x.shape, result.standard_error.shape, result.interval(0.9).shape
    ((20, 5), (5,), (2, 5))
    """

    x: Array
    intercept: Array
    solution: Solution
    infeasible: int

    def _frame(self) -> "pd.DataFrame":
        import pandas as pd  # whose summaries skip NaN

        return pd.DataFrame(self.x)

    @property
    def standard_error(self) -> Array:
        """Each coefficient's standard deviation over the resamples."""
        return self._frame().std().to_numpy(copy=True)

    @property
    def selected(self) -> Array:
        """The share of the resamples in which each coefficient is not zero."""
        return np.sign(self._frame().abs()).mean().to_numpy(copy=True)

    def interval(self, level: float = 0.95) -> Array:
        """The lower ends (row 0) and upper ends of the percentile intervals that hold this share of the resamples."""
        tail = (1 - inputs.scalar(level, "level", highest=1.0)) / 2
        return self._frame().quantile([tail, 1 - tail]).to_numpy(copy=True)

    def to_pandas(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each column of A: its coefficient, standard error, interval and share selected."""
        lower, upper = self.interval(level)
        figures = {"standard_error": self.standard_error, "lower": lower, "upper": upper, "selected": self.selected}
        return self.solution.to_pandas().to_frame().assign(**figures)

    def leading(self, count: int) -> Array:
        """The positions, in order, of so many coefficients: the most often selected, then the farthest from zero."""
        in_standard_errors = np.abs(self.solution.x) / np.fmax(self.standard_error, np.finfo(float).tiny ** 0.5)
        return np.sort(np.lexsort((-in_standard_errors, -self.selected))[:count])

    def _table(self) -> Table:
        shown = self.to_pandas().iloc[self.leading(SHOWN)]
        rows = [[str(name), *(f"{value:.4g}" for value in row)] for name, *row in shown.itertuples(name=None)]
        title = f"Bootstrap of {len(self.x)} resamples"
        title += f", without {self.infeasible} that were infeasible" if self.infeasible else ""
        header = ["", "x", "standard error", "2.5%", "97.5%", "selected"]
        return Table(title, header, rows, self.x.shape[1], f"the {SHOWN} most often selected")


def bootstrap(
    model: Model,
    samples: int = 200,
    *,
    seed: int = 0,
    counts: bool = False,
    solver: str | None = None,
    solver_options: Mapping[str, Any] | None = None,
    tolerance: float = 1e-6,
    n_jobs: int | None = None,
    progress: bool = True,
    **parameters: VectorLike,
) -> Bootstrap:
    """Fit the model again to `samples` sets of rows drawn with replacement, at the same values of its parameters.

    A row keeps its `sample_weight`, as a precision. With `counts`, it stands for that many observations,
    and those are drawn. The spread is that of this estimator: it leaves out the bias of a penalty or of
    an active constraint, so the intervals are then not confidence intervals for the true coefficients.

    >>> ls.bootstrap(ls.lasso(A, y), samples=20, gamma=5.0).selected[[0, 4]]
    array([1. , 0.7])
    """
    model = require_model(model).with_values(model.values(**parameters))
    samples, rng = inputs.count(samples, "samples", 2), np.random.default_rng(inputs.count(seed, "seed", 0))
    inputs.refuse_huge(samples, model.data.n, "samples")
    counts = inputs.flag(counts, "counts") and model.data.sample_weight is not None
    checked_jobs(n_jobs)
    _require_resamples(model, counts)
    settings: dict[str, Any] = {"solver": solver, "solver_options": solver_options, "tolerance": tolerance}
    solution, estimability = model.solve(**settings), Estimability(model)

    draws = progress_bar(_draws(model.data, samples, counts, rng), "bootstrap", "resample", progress, samples)
    fits = in_parallel(_refitted, ((model, *draw, estimability, settings) for draw in draws), n_jobs)
    table = np.array([fit for fit in fits if fit is not None])
    if len(table) < 2:
        raise InfeasibleError(f"only {len(table)} of {samples} resamples have an x that meets the constraints")
    if infeasible := samples - len(table):
        warn_caller(f"{infeasible} of {samples} resamples are infeasible; without them the spread may be too small")
    _report_gaps(np.isnan(table[:, :-1]), model.data)
    return Bootstrap(read_only(table[:, :-1]), read_only(table[:, -1]), solution, infeasible)


def _require_resamples(model: Model, counts: bool) -> None:
    data = model.data
    data.require_unchanged()
    if data.denoising:
        raise ValueError(
            "with A=None each row is the only observation of its coefficient, so the rows cannot be resampled; "
            "for error bars, add simulated noise to the fit and use model.sweep(y=Y)"
        )
    if counts and model.loss.is_maximum:
        raise ValueError("counts=True needs weights that repeat a row, but under a maximum they multiply its residual")
    if counts and np.any(np.asarray(data.sample_weight) % 1):
        raise ValueError("counts=True needs whole numbers in sample_weight; leave it out if they are precisions")
    if (data.row_count if counts else len(counted_rows(data))) < 2:
        raise ValueError("the bootstrap needs at least two observations")
    refuse_leaks(model)


def _draws(data: Data, samples: int, counts: bool, rng: np.random.Generator) -> Iterator[tuple[Array, Array | None]]:
    """The rows of each resample, and their new counts if their weights are counts."""
    rows = counted_rows(data)
    for _ in range(samples):
        if counts:
            drawn = rng.multinomial(round(data.row_count), np.asarray(data.sample_weight)[rows] / data.row_count)
            yield rows[drawn > 0], drawn[drawn > 0].astype(float)
        else:
            yield rows[rng.integers(len(rows), size=len(rows))], None


def _refitted(
    model: Model, rows: Array, counts: Array | None, estimability: Estimability, settings: Mapping[str, Any]
) -> Array | None:
    """x and then the intercept, if there are any. A resample is as large as the data, so nothing is rescaled."""
    data = data_on_rows(model.data, rows)
    resample = model.replace(
        data=data if counts is None else replace(data, sample_weight=counts),
        uncertainty=model.uncertainty and model.uncertainty.on_rows(rows, 1.0),
    )
    try:
        fit = resample.solve(**settings)
    except InfeasibleError:
        return None
    except SolveError as error:
        error.add_note("This was a resample of the bootstrap; the model itself was solved.")
        raise
    return np.where(estimability.lost(rows), np.nan, np.append(fit.x, fit.intercept))


def _report_gaps(missing: Array, data: Data) -> None:
    if ((~missing).sum(axis=0) < 2).all():
        raise ValueError("the resamples have too few distinct rows to determine x; add a penalty, or use fewer columns")
    if missing.any():
        gaps = missing.sum(axis=0)
        column = int(gaps.argmax())
        warn_caller(
            f"some resamples lack the rows that determine {np.count_nonzero(gaps)} of the coefficients, which are NaN "
            f"there; column {data.columns[column] if data.columns else column!r} is in {gaps[column]} of {len(missing)}"
        )
