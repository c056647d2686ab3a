"""Choose parameters by their error on held-out rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from math import prod
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import inputs
from ..arrays import Array
from ..errors import SolveError
from ..model import Model
from ..modelling.parameters import Grid
from ..progress import progress_bar
from ..quantities import evaluate
from ..results import Solution
from ..solving.engine import Settings
from ..solving.paths.parallel import checked_jobs, in_parallel, solved_points
from .folds import on_rows
from .leave_one_out import Leverages, Singles, folds_of
from .scoring import mean_loss
from .search import Grids, Search
from .selection import Selection, described
from .strengths import point_at, require_model, simplicity

ErrorFunction: TypeAlias = Callable[..., float]
ERRORS: dict[str, Callable[[Array], Array]] = {"squared": np.square, "absolute": np.abs}
PRECISION = 0.25  # of the best value; other folds would move it further, and each refinement sets up every fold anew
NEGLIGIBLE = 1e-11  # of the largest error; without noise it would fall for as long as the folds can be solved


class Splitter(Protocol):
    """A splitter of scikit-learn's."""

    def get_n_splits(self, X: Any, y: Any, groups: Any) -> int: ...

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Array, Array]]: ...


Folds: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Selection):
    """Held-out errors over a grid. As in a `Path`, axis 0 counts the points, and `shape` holds the grids' lengths.

    `errors` has a column for each fold. `best` holds the parameters of least mean error, at which
    `solution` is refitted on all the rows, and `one_se` the simplest ones within a standard error of it.
    It also has the `rule` and the `score` of a `Choice`.

    >>> ls.cross_validate(ls.lasso(A, y), folds=4, gamma=[10, 1, 0.1, 0]).errors.shape
    (4, 4)
    """

    values: Mapping[str, Array]
    shape: tuple[int, ...]
    errors: Array
    mean_error: Array
    standard_error: Array
    best: dict[str, Any]
    one_se: dict[str, Any]
    solution: Solution

    rule = "cross-validation"
    degrees_of_freedom = None

    @property
    def score(self) -> Array:
        """The mean error."""
        return self.mean_error

    def _columns(self) -> dict[str, Array]:
        return {"mean_error": self.mean_error, "standard_error": self.standard_error}

    def _marks(self) -> dict[str, dict[str, Any]]:
        return {"best": self.best, "one_se": self.one_se} if self.values else {}

    def __repr__(self) -> str:
        outcome = f"on {self.errors.shape[1]} folds: mean error {self.mean_error.min():.6g}"
        if not self.values:
            return f"CrossValidation {outcome}, with a standard error of {self.standard_error[0]:.2g}"
        return (
            f"CrossValidation of {len(self.errors)} points {outcome} at {described(self.best)}; "
            f"within one standard error, {described(self.one_se)}"
        )


def cross_validate(
    model: Model,
    folds: Folds = 5,
    *,
    seed: int = 0,
    groups: ArrayLike | None = None,
    error: str | ErrorFunction | None = None,
    points: int = 50,
    progress: bool = True,
    n_jobs: int | None = None,
    solver: str | None = None,
    solver_options: Mapping[str, Any] | None = None,
    tolerance: float = 1e-6,
    **grids: Grid,
) -> CrossValidation:
    """The mean over the folds of the held-out error, for grids of up to two parameters as `sweep` takes them.

    `folds` is a number of folds shuffled by `seed`, a scikit-learn splitter (which gets `groups`),
    or a list of (train, test) row positions. `error` is the mean "squared" or "absolute" residual, or a
    function of (y, prediction). The default is "squared", but a quantile's or an expectile's own mean loss.
    With sample weights, each fold counts by its weight
    and a function gets `sample_weight=`. Strengths are rescaled to each fold's share of the rows, so
    the chosen values hold for the full data. A point at which a fold is infeasible has error inf.
    A grid that is not given is searched until the best value is inside it or the path has ended.

    >>> ls.cross_validate(ls.lasso(A, y), folds=4, gamma=[10, 1, 0.1, 0]).best
    {'gamma': 0.1}
    """
    settings: dict[str, Any] = {"solver": solver, "solver_options": solver_options, "tolerance": tolerance}
    Settings.checked(solver, solver_options, tolerance=tolerance)
    checked_jobs(n_jobs)
    scores_itself = error is None and require_model(model).loss.scores_itself
    search: Search[Array] = Search(model, points, (_levels(model, grids) if scores_itself else {}) | grids, progress)
    model.data.require_unchanged()
    if search.fixed.keys() & grids.keys() - search.grids.keys():
        model = model.with_values(search.fixed)
    held_out = _HeldOut(model, folds, seed, groups, _checked_error(error, model), settings, n_jobs, progress)
    inputs.refuse_huge(prod(search.shape), len(held_out.shares), "the errors of this cross-validation")
    try:
        search.run(held_out.errors, lambda rows: np.array(rows) @ held_out.shares, PRECISION, NEGLIGIBLE)
        values, mean, best, count = search.values, search.scores, search.best, len(held_out.shares)
        chosen = simplest = point_at(values, best)
        fits, failure = _solved(model, {name: [value] for name, value in chosen.items()}, settings)
        if failure is not None:
            raise failure
    except (KeyboardInterrupt, SolveError) as stop:
        # What a fold's sweep had solved is of other rows, and no part of this model's path.
        vars(stop).update(path=None, __notes__=[n for n in vars(stop).get("__notes__", []) if "`path`" not in n])
        raise

    errors = np.array([np.full(count, np.inf) if row is None else row for row in search.records])
    spread, finite = np.full(len(mean), np.inf), np.isfinite(mean)
    spread[finite] = np.sqrt(np.square(errors[finite] - mean[finite, None]) @ held_out.shares / max(count - 1, 1))
    if values:
        ranks = simplicity(model, values)
        eligible = (mean <= mean[best] + spread[best]) & (ranks >= ranks[:, [best]]).all(axis=0)
        simplest = point_at(values, int(np.lexsort((mean, -ranks.sum(axis=0), ~eligible))[0]))
    return CrossValidation(values, search.shape, errors, mean, spread, chosen, simplest, fits[0])


def _levels(model: Model, grids: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the loss's parameters. By its own loss the most extreme level would always win."""
    levels = {name: grids.get(name, model.values()[name]) for name in model.loss.parameters()}
    for name, level in levels.items():
        if not np.isscalar(level):
            raise ValueError(f"{name} says what is estimated, so its own loss cannot choose it; give one, or an error=")
    return levels


def _checked_error(error: str | ErrorFunction | None, model: Model) -> str | ErrorFunction:
    if error is None and model.loss.scores_itself:
        return partial(mean_loss, model.loss.function().settings(partial(evaluate, values=model.values())))
    if error is None:
        return "squared"
    if not (callable(error) or isinstance(error, str) and error in ERRORS):
        raise ValueError(f"error must be 'squared', 'absolute' or a function of (y, prediction), not {error!r}")
    if callable(error) and model.data.sample_weight is not None:
        try:
            signature(error).bind_partial(sample_weight=None)
        except TypeError:
            raise TypeError(
                "the model has sample weights, so error must take them: error(y, prediction, sample_weight)"
            ) from None
    return error


class _HeldOut:
    """The folds of one cross-validation, and the `shares` by which their errors are pooled."""

    def __init__(
        self,
        model: Model,
        folds: Folds,
        seed: int,
        groups: ArrayLike | None,
        error: str | ErrorFunction,
        settings: Mapping[str, Any],
        n_jobs: int | None,
        progress: bool,
    ) -> None:
        self._model, self._error, self._settings, self._n_jobs, self._progress = (
            model,
            error,
            settings,
            n_jobs,
            progress,
        )
        self._pairs, self._leverages = folds_of(model.data, folds, seed, groups), None
        if isinstance(self._pairs, Singles) and not (settings["solver"] or settings["solver_options"]):
            self._leverages = Leverages.of(model, self._pairs)
        if (weights := model.data.sample_weight) is None or not np.ptp(weights):
            totals = np.ones(len(self._pairs))  # as in scikit-learn, though the folds may differ in length
        elif isinstance(self._pairs, Singles):
            totals = weights[self._pairs.rows]
        else:
            totals = np.array([weights[test].sum() for _, test in self._pairs])
        self.shares = totals / totals.sum()

    def errors(self, grids: Grids) -> list[Array | SolveError]:
        """For each point, the error on each fold."""
        data, error = self._model.data, self._error
        if self._leverages and (residuals := self._leverages.residuals(grids, self._progress)) is not None:
            if not callable(error):
                return list(ERRORS[error](residuals))
            each = zip(self._leverages.rows[:, None], residuals.T[:, :, None], strict=True)
            return list(np.column_stack([_errors(self._model, row, data.y[row] + miss, error) for row, miss in each]))
        pairs = progress_bar(self._pairs, "cross-validation", "fold", self._progress)
        calls = ((self._model, train, test, grids, error, self._settings) for train, test in pairs)
        with pairs:
            columns, failures = zip(*in_parallel(_held_out_errors, calls, self._n_jobs), strict=True)
        table = np.column_stack(columns)
        return [failures[np.isnan(row).argmax()] if np.isnan(row).any() else row for row in table]


def _held_out_errors(
    model: Model, train: Array, test: Array, grids: Grids, error: str | ErrorFunction, settings: Mapping[str, Any]
) -> tuple[Array, SolveError | None]:
    """The error at each point, NaN where it has no solution, and why not."""
    data, (fold, factors) = model.data, on_rows(model, train)
    fits, failure = _solved(fold, {name: [factors[name] * v for v in grid] for name, grid in grids.items()}, settings)
    if data.sample_weight is not None:
        test = test[data.sample_weight[test] > 0]
    errors = np.full(prod(map(len, grids.values())), np.nan)
    if fits:
        X, intercepts = np.array([fit.x for fit in fits.values()]), [fit.intercept for fit in fits.values()]
        errors[list(fits)] = _errors(model, test, (data.A[test] @ X.T + intercepts).T, error)
    return errors, failure


def _solved(model: Model, grids: Grids, settings: Mapping[str, Any]) -> tuple[dict[int, Solution], SolveError | None]:
    return solved_points(model, grids, settings) if grids else ({0: model.solve(**settings)}, None)


def _errors(model: Model, rows: Array, predictions: Array, error: str | ErrorFunction) -> Array:
    """The error of each row of predictions for these rows of the data."""
    y, weights = model.data.y[rows], None if model.data.sample_weight is None else model.data.sample_weight[rows]
    if not callable(error):
        return np.average(ERRORS[error](predictions - y), axis=1, weights=weights)
    keywords = {} if weights is None else {"sample_weight": weights}
    return inputs.numbers([error(y, row, **keywords) for row in predictions], "the result of error")
