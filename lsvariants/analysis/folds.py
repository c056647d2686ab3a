"""Split a model's rows, and restate the model on some of them so that its parameters mean the same."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .. import inputs
from ..arrays import Array
from ..data import Data
from ..model import Model
from ..terms import FitBound
from ..terms.base import Role
from .leaks import refuse_leaks
from .strengths import multiplied

_KINDS = "folds must be a number, a scikit-learn splitter or a list of (train, test) row positions"


class Splitter(Protocol):
    """As in scikit-learn's model_selection."""

    def get_n_splits(self) -> int: ...

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Array, Array]]: ...


Folds: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]


def splits(data: Data, folds: Any, seed: int, groups: Any) -> list[tuple[Array, Array]]:
    """The (train, test) row positions of each fold, but for those with no weight to fit or to score."""
    if hasattr(folds, "get_n_splits"):
        if groups is not None and inputs.is_labelled(groups):
            groups = groups.to_numpy()[inputs.label_order(groups.index, data.rows, "groups", "rows")]
        folds = folds.split(data.A, data.y, groups)
    elif groups is not None:
        raise ValueError("groups needs a splitter that uses them, such as folds=GroupKFold()")
    elif isinstance(folds, str) or folds is None:
        raise TypeError(f"{_KINDS}, not {folds!r}")
    elif not np.iterable(folds):
        folds = _shuffled(data, inputs.count(folds, "folds", 2), inputs.count(seed, "seed", 0))
    checked = []
    for k, fold in enumerate(folds):
        if not hasattr(fold, "__len__") or len(fold) != 2:
            raise TypeError(f"{_KINDS}; folds[{k}] is not such a pair")
        train, test = fold
        checked.append((_rows(train, data, f"folds[{k}]'s train"), _rows(test, data, f"folds[{k}]'s test")))
    if not checked:
        raise ValueError("folds is empty")
    if (weights := data.sample_weight) is not None:
        checked = [(train, test) for train, test in checked if weights[train].any() and weights[test].any()]
        if not checked:
            raise ValueError("in every fold, the train or the test set has only rows whose sample_weight is zero")
    return checked


def counted_rows(data: Data) -> Array:
    """The positions of the rows whose weight is not zero."""
    return np.arange(data.m) if data.sample_weight is None else np.flatnonzero(data.sample_weight)


def _shuffled(data: Data, count: int, seed: int) -> list[tuple[Array, Array]]:
    rows = counted_rows(data)
    if count > len(rows):
        raise ValueError(f"folds is {count}, but there are only {len(rows)} rows to share out")
    # This generator makes them the folds of KFold(count, shuffle=True, random_state=seed).
    tests = np.array_split(np.random.RandomState(seed).permutation(rows), count)
    return [(np.setdiff1d(rows, test), np.sort(test)) for test in tests]


def _rows(given: Any, data: Data, name: str) -> Array:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (data.m,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise ValueError(f"{name} set is empty")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not -data.m <= rows.min() <= rows.max() < data.m:
        raise ValueError(f"{name} set must list row positions from 0 to {data.m - 1}")
    return rows


def data_on_rows(data: Data, rows: Array) -> Data:
    return replace(
        data,
        A=data.A[rows] if sparse.issparse(data.A) else np.asfortranarray(data.A[rows]),
        y=data.y[rows],
        sample_weight=None if data.sample_weight is None else data.sample_weight[rows],
        denoising=False,
        rows=None,
        fingerprint=None,
    )


def on_rows(model: Model, rows: Array) -> tuple[Model, dict[str, float]]:
    """The model of these rows alone, and the factor by which each parameter was multiplied.

    The loss of fewer rows is smaller, and whatever is weighed against it has to shrink with it.
    """
    refuse_leaks(model)
    whole, loss, uncertainty = model.data, model.loss, model.uncertainty
    data = data_on_rows(whole, rows)
    share = data.row_count / whole.row_count
    of_loss = of_penalty = loss.fold_factor(share, whole)
    factors = {}
    for term in model.formulation.terms.values():
        if isinstance(term, FitBound):  # the loss has left the objective
            of_penalty, factors[term.level.name] = 1.0, share**0.5 if term.squared else of_loss
    factors = {name: of_penalty if spec.role is Role.STRENGTH else 1.0 for name, spec in model.specs.items()} | factors
    if uncertainty is not None:
        factors |= uncertainty.fold_factors(loss, share)
        uncertainty = uncertainty.on_rows(rows, share)
    given = model.values()
    values = {name: factor * given[name] for name, factor in factors.items() if given[name] is not None}
    fold = model.replace(
        data=data,
        penalties=[multiplied(term.given(given), of_penalty) for term in model.penalties],
        constraints=[term.given(values) for term in model.constraints],
        uncertainty=uncertainty and uncertainty.given(values),
    )
    return fold, factors
