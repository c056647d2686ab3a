"""Choose parameters by their error on held-out rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import inputs
from ..arrays import Array
from ..errors import InfeasibleError
from ..model import Model
from ..results import Solution, brief
from ..solving.paths.parallel import Grids, in_parallel, solved_points
from ..solving.paths.sweep import point_values
from .folds import on_rows, splits
from .strengths import least, parameter_grids, point_at, simplicity

if TYPE_CHECKING:
    import pandas as pd

ERRORS: dict[str, Callable[[Array], Array]] = {"squared": np.square, "absolute": np.abs}


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Held-out errors over a grid. As in a `Path`, axis 0 counts the points, and `shape` holds the grids' lengths.

    `errors` has a column for each fold. `best` holds the parameters of least mean error, at which
    `solution` is refitted on all the rows, and `one_se` the simplest ones within a standard error of it.

    >>> ls.cross_validate(ls.lasso(A, y), folds=4, gamma=[10, 1, 0.1]).errors.shape
    (3, 4)
    """

    values: Mapping[str, Array]
    shape: tuple[int, ...]
    errors: Array
    mean_error: Array
    standard_error: Array
    best: dict[str, Any]
    one_se: dict[str, Any]
    solution: Solution

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each point: its parameters, mean error and standard error."""
        import pandas as pd

        columns = {name: list(array) for name, array in self.values.items()}
        return pd.DataFrame(columns).assign(mean_error=self.mean_error, standard_error=self.standard_error)

    def __repr__(self) -> str:
        best, one_se = (", ".join(f"{k}={brief(v)}" for k, v in point.items()) for point in (self.best, self.one_se))
        return (
            f"CrossValidation of {len(self.errors)} points on {self.errors.shape[1]} folds: mean error "
            f"{self.mean_error.min():.6g} at {best}; within one standard error, {one_se}"
        )


def cross_validate(
    model: Model,
    folds: Any = 5,
    *,
    seed: int = 0,
    groups: Any = None,
    error: str | Callable[[Array, Array], float] = "squared",
    points: int = 50,
    n_jobs: int | None = None,
    solver: str | None = None,
    solver_options: Mapping[str, Any] | None = None,
    tolerance: float = 1e-6,
    **grids: Any,
) -> CrossValidation:
    """The mean over the folds of the held-out error, for grids of one or two parameters as `sweep` takes them.

    `folds` is a number of folds shuffled by `seed`, a scikit-learn splitter (which gets `groups`),
    or a list of (train, test) row positions. `error` is the mean "squared" or "absolute" residual,
    or a function of (y, prediction). Strengths are rescaled to each fold's share of the rows, so
    the chosen values hold for the full data. A point at which a fold is infeasible has error inf.

    >>> ls.cross_validate(ls.lasso(A, y), folds=4, gamma=[10, 1, 0.1]).best
    {'gamma': 0.1}
    """
    if not (callable(error) or isinstance(error, str) and error in ERRORS):
        raise ValueError(f"error must be 'squared', 'absolute' or a function of (y, prediction), not {error!r}")
    fixed, swept = parameter_grids(model, points, grids)
    model.data.require_unchanged()
    pairs, shape = splits(model.data, folds, seed, groups), tuple(map(len, swept.values()))
    inputs.refuse_huge(prod(shape), len(pairs), "the errors of this cross-validation")
    settings: dict[str, Any] = {"solver": solver, "solver_options": solver_options, "tolerance": tolerance}
    model = model.with_values(fixed)
    calls = ((model, train, test, swept, error, settings) for train, test in pairs)
    errors = np.column_stack(in_parallel(_held_out_errors, calls, n_jobs))

    mean, spread = errors.mean(axis=1), np.full(len(errors), np.inf)
    if not (finite := np.isfinite(mean)).any():
        raise InfeasibleError(f"at every value of {', '.join(swept)}, some fold has no x that meets the constraints")
    spread[finite] = errors[finite].std(axis=1) / np.sqrt(max(len(pairs) - 1, 1))
    values = point_values(swept)
    ranks = simplicity(model, values)
    best = least(mean, ranks)
    eligible = (mean <= mean[best] + spread[best]) & (ranks >= ranks[:, [best]]).all(axis=0)
    one_se = int(np.lexsort((mean, -ranks.sum(axis=0), ~eligible))[0])
    chosen = point_at(values, best)
    alone: Grids = {name: [value] for name, value in chosen.items()}
    solution = model.sweep(**alone, progress=False, **settings)[0]
    return CrossValidation(values, shape, errors, mean, spread, chosen, point_at(values, one_se), solution)


def _held_out_errors(
    model: Model, train: Array, test: Array, grids: Grids, error: Any, settings: Mapping[str, Any]
) -> Array:
    data, (fold, factors) = model.data, on_rows(model, train)
    rescaled = {name: [factors[name] * value for value in grid] for name, grid in grids.items()}
    fits, failure = solved_points(fold, rescaled, settings)
    # Only a bound on the loss can be within reach of some rows and not of others.
    if failure is not None and not (isinstance(failure, InfeasibleError) and _fit_is_bounded(model)):
        raise failure
    X = np.reshape([fit.x for fit in fits.values()], (len(fits), data.n))
    predictions, y = (data.A[test] @ X.T + [fit.intercept for fit in fits.values()]).T, data.y[test]
    errors = np.full(prod(map(len, grids.values())), np.inf)
    if callable(error):
        errors[list(fits)] = inputs.numbers([error(y, row) for row in predictions], "the result of error")
    else:
        weights = None if data.sample_weight is None else data.sample_weight[test]
        errors[list(fits)] = np.average(ERRORS[error](predictions - y), axis=1, weights=weights)
    return errors


def _fit_is_bounded(model: Model) -> bool:
    return model.loss.label not in model.formulation.groups
