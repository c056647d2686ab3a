"""Turn what users bring into float arrays, or say which argument is wrong and why."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import Array, Matrix, read_only

Labels = tuple[Any, ...] | None

MOST_ENTRIES = 2**29  # 4 GiB of floats: what one call may allocate for its results
MOST_POINTS = 10**6
LARGEST_ENTRY = 1e150  # beyond it squares overflow
_FROM_DICT = "from a dict"


def is_labelled(value: Any) -> bool:
    """Whether this is a pandas object. Asking pandas would mean importing it."""
    return hasattr(value, "iloc")


def is_dict(value: Any) -> bool:
    return isinstance(value, Mapping) and not sparse.issparse(value)  # the DOK format is a dict too


@dataclass(frozen=True, eq=False)
class Form:
    """How an argument was given, which a script that takes the same argument needs to know."""

    kind: str  # array, sparse, labelled, dict or other
    ndim: int
    entries: Any = None  # of a labelled argument that may be reordered later
    reordered: bool = False

    @classmethod
    def of(cls, value: Any, keep: bool = False) -> "Form":
        if is_dict(value):
            return cls("dict", 1, list(value.values()) if keep else None)
        if is_labelled(value):
            return cls("labelled", value.ndim, value.copy() if keep else None)
        if isinstance(value, list | tuple | range):
            return cls("other", 1 + (cls.of(value[0]).ndim if value else 0))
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


def numbers(value: Any, name: str, *, infinite: bool = False) -> Matrix:
    """`value` as a float array or CSR matrix, checked entry by entry. It may share the caller's memory."""
    if sparse.issparse(value):
        _require_real(value.dtype, name)
        if value.ndim == 1:
            return numbers(value.toarray(), name, infinite=infinite)
        matrix = sparse.csr_array(value, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        _require_finite(matrix.data, name, lambda k: np.transpose(matrix.nonzero())[k[0]])
        return matrix
    if isinstance(value, list | tuple) and value and np.ma.isMaskedArray(value[0]) and np.ndim(value[0]):
        value = np.ma.stack(value)
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has a masked entry{_where(value, np.argwhere(value.mask)[0])}")
    array = _floats(value, name)
    _require_finite(np.where(np.isinf(array), 0, array) if infinite else array, name, lambda k: k, value, infinite)
    return array


def _floats(value: Any, name: str) -> Array:
    if value is None:
        raise TypeError(f"{name} must hold numbers, not None")
    if hasattr(value, "columns") and is_labelled(value):
        for column, dtype in value.dtypes.items():
            if dtype.kind not in "biuf":
                _floats(value[column].to_numpy(na_value=np.nan), f"column {column!r} of {name}")
        return value.to_numpy(dtype=float, na_value=np.nan)
    try:
        array = np.asarray(value.to_numpy(na_value=np.nan) if is_labelled(value) and value.hasnans else value)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.dtype.kind == "O":
        for entry in array.flat:
            if entry is not None and (
                isinstance(entry, str | bytes | complex | np.complexfloating) or not hasattr(entry, "__float__")
            ):
                kind = "text" if isinstance(entry, str | bytes) else type(entry).__name__
                raise TypeError(f"{name} must hold real numbers, but has {kind}: {entry!r}")
    else:
        _require_real(array.dtype, name)
    try:
        return array.astype(float, copy=False)
    except OverflowError:
        raise ValueError(f"{name} has an integer too large for a float; rescale it") from None


def _require_real(dtype: Any, name: str) -> None:
    if dtype.kind not in "biuf":
        kind = {"c": "complex numbers", "U": "text", "S": "text", "T": "text"}.get(dtype.kind, dtype)
        raise TypeError(f"{name} must hold real numbers, not {kind}")


def _require_finite(array: Array, name: str, position: Any, source: Any = None, any_size: bool = False) -> None:
    limit = np.inf if any_size else LARGEST_ENTRY
    if array.size and not (-limit < array.min() and array.max() < limit):  # allocates nothing
        first = np.argwhere(~(np.abs(array) < limit))[0]
        entry = array[tuple(first)]
        what = "NaN (a missing value)" if np.isnan(entry) else f"{entry}"
        remedy = f"; rescale it to below {limit:g}" if np.isfinite(entry) else ""
        raise ValueError(f"{name} has {what}{_where(source, position(first))}{remedy}")


def _where(source: Any, position: Array) -> str:
    places: list[Any] = position.tolist()
    if is_labelled(source):
        places = [axis.tolist()[place] for axis, place in zip(source.axes, places, strict=True)]
    if len(places) == 2:
        return f" at row {places[0]!r}, column {places[1]!r}"
    return f" at index {', '.join(map(repr, places))}" if places else ""


def kept(value: Any, name: str, *, infinite: bool = False) -> Any:
    """A checked private copy that keeps its labels, for an argument that is aligned later."""
    if is_dict(value):
        import pandas as pd

        value = pd.Series(dict(value))
        value.attrs[_FROM_DICT] = True
    array = numbers(value, name, infinite=infinite)
    if is_labelled(value):
        return value.copy()
    if sparse.issparse(array):
        return array
    return read_only(array.copy()) if array.ndim else float(array)


def label_order(own: Any, labels: Labels, name: str, of: str) -> Any:
    """The positions that put the entries labelled `own` in the order of `labels`."""
    own = own.tolist()
    if labels is None or own == list(labels):
        return slice(None)
    positions = {label: position for position, label in enumerate(own)}
    if len(positions) < len(own) or len(set(labels)) < len(labels):
        raise ValueError(f"{name} cannot be aligned with the {of}: the labels differ and some repeat")
    if strays := set(own).symmetric_difference(labels):
        raise ValueError(
            f"the labels of {name} do not match those of the {of} (only one side has "
            f"{', '.join(sorted(map(repr, strays))[:5])}); pass {name} as an array to match by position"
        )
    return [positions[label] for label in labels]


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
) -> Array:
    """A private vector with an entry for each of the `size` rows or columns; one number fills it."""
    if is_dict(value):
        value = kept(value, name, infinite=infinite)
    if labels is None and size is not None and is_labelled(value) and value.attrs.get(_FROM_DICT):
        labels = tuple(range(size))  # the order of a dict means nothing, so its keys must be positions
    array = numbers(value, name, infinite=infinite)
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


def per_row(value: Any, name: str, matrix: Any, **checks: bool) -> Array:
    """A vector with an entry for each row of a term's matrix, as the user gave that."""
    rows = 1 if np.ndim(matrix) < 2 else matrix.shape[0]
    labels = tuple(matrix.index.tolist()) if is_labelled(matrix) and matrix.ndim == 2 else None
    return vector(value, name, rows, labels, of="rows of its matrix", **checks)


def matrix(value: Any, name: str, columns: int, labels: Labels = None, fewest_rows: int = 1) -> Matrix:
    """A matrix that acts on x; a vector is one row."""
    array = numbers(value, name)
    if array.ndim == 1:
        array = array[None]
    if array.ndim != 2 or array.shape[1] != columns or array.shape[0] < fewest_rows:
        raise ValueError(f"{name} must be a matrix with {columns} columns, as A has, not of shape {array.shape}")
    return array[:, label_order(value.axes[-1], labels, name, "columns")] if is_labelled(value) else array
