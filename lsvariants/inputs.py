"""Turn what users bring into float arrays, or say which argument is wrong and why."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import Array, Matrix, read_only
from .entries import LARGEST_ENTRY, numbers
from .labels import Labels, as_pandas, is_dict, is_labelled, label_order, places_among, row_labels

MOST_ENTRIES = 2**29  # 4 GiB of floats: what one call may allocate for its results
MOST_POINTS = 10**6
_FROM_DICT = "from a dict"


@dataclass(frozen=True, eq=False)
class Form:
    """How an argument was given, which a script that takes the same argument needs to know."""

    kind: str  # array, sparse, labelled, table (whose rows have no labels), dict or other
    ndim: int
    entries: Any = None  # of a labelled argument that may be reordered later
    reordered: bool = False

    @classmethod
    def of(cls, value: Any, keep: bool = False, name: str = "an argument") -> "Form":
        if is_dict(value):
            return cls("dict", 1, list(value.values()) if keep else None)
        if is_labelled(frame := as_pandas(value, name)):
            return cls("labelled" if frame is value else "table", frame.ndim, frame.copy() if keep else None)
        if isinstance(value, list | tuple | range):
            return cls("other", 1 + (cls.of(value[0], name=name).ndim if value else 0))
        plain = type(value) is np.ndarray and value.dtype in (np.float64, np.int64)
        return cls("sparse" if sparse.issparse(value) else "array" if plain else "other", getattr(value, "ndim", 0))

    def lists(self, aligned: Any) -> bool:
        """Whether the argument, read by position, has these entries."""
        if self.entries is None:
            return True
        return self.kind != "dict" and np.array_equal(np.ravel(self.entries), np.ravel(aligned))


def refuse_huge(points: int, entries_each: int, what: str) -> None:
    if points > MOST_POINTS or points * entries_each > MOST_ENTRIES:
        raise ValueError(
            f"{what} would hold {points:,} points of {entries_each:,} numbers each; the limit for one call "
            f"is {MOST_POINTS:,} points and {MOST_ENTRIES:,} numbers (4 GiB). Split it into several calls."
        )


def kept(value: Any, name: str, *, infinite: bool = False, missing: bool = False) -> Any:
    """A checked private copy that keeps its labels, for an argument that is aligned later."""
    value = _with_labels(value, name)
    array = numbers(value, name, infinite=infinite, missing=missing)
    if is_labelled(value):
        return value.copy()
    if sparse.issparse(array):
        return array
    return read_only(array.copy()) if array.ndim else float(array)


def _with_labels(value: Any, name: str) -> Any:
    """A pandas object for anything that has labels."""
    if not is_dict(value):
        return as_pandas(value, name)
    import pandas as pd

    series = pd.Series(dict(value))
    series.attrs[_FROM_DICT] = True
    return series


def scalar(value: Any, name: str, *, lowest: float = 0.0, highest: float = np.inf) -> float:
    """One finite number within the limits."""
    if not (isinstance(value, float) and abs(value) < LARGEST_ENTRY):
        array = numbers(value, name)
        if array.size != 1:
            raise ValueError(f"{name} must be one number, not an array of shape {array.shape}; sweep takes several")
        value = array.item()
    if not lowest <= value <= highest:
        limits = "nonnegative" if highest == np.inf else f"between {lowest:g} and {highest:g}"
        raise ValueError(f"{name} must be {limits}, not {value:g}")
    return float(value)


def count(value: Any, name: str, lowest: int = 1) -> int:
    """One whole number."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < lowest:
        raise ValueError(f"{name} must be a whole number of at least {lowest}, not {value!r}")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def vector(
    value: Any,
    name: str,
    size: int | None,
    labels: Labels = None,
    *,
    of: str = "columns",
    infinite: bool = False,
    nonnegative: bool = False,
    fill: bool = True,
    missing: bool = False,
) -> Array:
    """A private vector with an entry for each of the `size` rows or columns; one number fills it."""
    value = _with_labels(value, name)
    if labels is None and size is not None and is_labelled(value) and value.attrs.get(_FROM_DICT):
        labels = tuple(range(size))  # the order of a dict means nothing, so its keys must be positions
    array = numbers(value, name, infinite=infinite, missing=missing)
    if array.ndim > 2 or (array.ndim == 2 and 1 not in array.shape):
        raise ValueError(f"{name} must be a vector or one column, not of shape {array.shape}")
    if array.ndim == 0 and size is not None and fill:
        array = np.full(size, array)
    array = np.array(array.toarray() if sparse.issparse(array) else array).ravel()
    if size is not None and len(array) != size:
        raise ValueError(f"{name} has {len(array)} entries, but there are {size} {of}")
    if is_labelled(value):
        array = array[label_order(value.index if len(value) == size else value.axes[-1], labels, name, of)]
    if nonnegative and (array < 0).any():
        raise ValueError(f"{name} must be nonnegative, but has {array.min():g} at index {array.argmin()}")
    return read_only(array)


def bounds(value: Any, name: str, size: int, labels: Labels, unnamed: float) -> Array:
    """A vector of bounds on the columns. Those that a dict or a Series leaves out get the bound `unnamed`."""
    value = _with_labels(value, name)
    named = row_labels(value) if np.ndim(value) == 1 else None
    if named is None or len(named) == size:
        return vector(value, name, size, labels, infinite=True)
    if labels is None and named and named == tuple(range(len(named))) and not value.attrs.get(_FROM_DICT):
        return vector(value, name, size, labels, infinite=True)  # a Series' default index names nothing
    array = np.full(size, unnamed)
    array[places_among(named, labels or tuple(range(size)), name, "columns")] = numbers(value, name, infinite=True)
    return read_only(array)


def per_row(value: Any, name: str, matrix: Any, **checks: bool) -> Array:
    """A vector with an entry for each row of a term's matrix, as the user gave that."""
    rows = 1 if np.ndim(matrix) < 2 else matrix.shape[0]
    labels = row_labels(matrix) if np.ndim(matrix) == 2 else None
    return vector(value, name, rows, labels, of="rows of its matrix", **checks)


def matrix(value: Any, name: str, columns: int, labels: Labels = None, fewest_rows: int = 1) -> Matrix:
    """A matrix that acts on x; a vector is one row."""
    array = numbers(value := as_pandas(value, name), name)
    if array.ndim == 1:
        array = array[None]
    if array.ndim != 2 or array.shape[1] != columns or array.shape[0] < fewest_rows:
        raise ValueError(f"{name} must be a matrix with {columns} columns, as A has, not of shape {array.shape}")
    return array[:, label_order(value.axes[-1], labels, name, "columns")] if is_labelled(value) else array
