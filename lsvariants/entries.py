"""Read the entries of any container as floats, or say which one is no finite real number."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import EPS, Array, Matrix, Weight
from .labels import as_pandas, is_labelled

LARGEST_ENTRY = 1e150  # beyond it squares overflow
# The fill value for NaN in y. It is zero to any arithmetic, and unlike a mask it follows y through grids, folds and
# pickles, so that the residual can be NaN in the same rows.
MISSING = 1.234567890123e-300

_ENCODE = "encode it as indicator columns (get_dummies in pandas, to_dummies in polars) or drop it"
_MEASURE = "convert it to a number, such as the days since some date, or drop it"


def numbers(value: Any, name: str, *, infinite: bool = False, missing: bool = False) -> Matrix:
    """`value` as a float array or CSR matrix, checked entry by entry. It may share the caller's memory.

    With `missing`, a NaN or a masked entry becomes MISSING.
    """
    if sparse.issparse(value):
        _require_real(value.dtype, name)
        if value.ndim == 1 or infinite and 1 in value.shape:
            return numbers(value.toarray(), name, infinite=infinite, missing=missing)
        matrix = sparse.csr_array(value, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if missing:
            matrix.data[np.isnan(matrix.data)] = MISSING
        _require_finite(matrix.data, name, lambda k: np.transpose(matrix.nonzero())[k[0]])
        return matrix
    value = as_pandas(value, name)
    if isinstance(value, list | tuple) and value and np.ma.isMaskedArray(value[0]) and np.ndim(value[0]):
        value = np.ma.stack(value)
    if np.ma.isMaskedArray(value) and np.ma.is_masked(value):
        if not missing:
            raise ValueError(f"{name} has a masked entry{where(value, np.argwhere(value.mask)[0])}")
        value = np.where(value.mask, np.nan, value.data)
    array = _floats(value, name)
    if missing:
        array = np.where(np.isnan(array), MISSING, array)
    _require_finite(np.where(np.isinf(array), 0, array) if infinite else array, name, lambda k: k, value, infinite)
    return array


def with_nan(values: Array, y: Array) -> Array:
    """These values, but NaN wherever y is missing."""
    missing = y == MISSING
    return np.where(missing, np.nan, values) if missing.any() else values


def where(source: Any, position: Array) -> str:
    places: list[Any] = position.tolist()
    if is_labelled(source):
        places = [axis.tolist()[place] for axis, place in zip(source.axes, places, strict=True)]
    if len(places) == 2:
        return f" at row {places[0]!r}, column {places[1]!r}"
    return f" at index {', '.join(map(repr, places))}" if places else ""


def _floats(value: Any, name: str) -> Array:
    if value is None:
        raise TypeError(f"{name} must hold numbers, not None")
    if is_labelled(value):
        return _frame_floats(value, name) if value.ndim == 2 else _series_floats(value, name)
    try:
        array = np.asarray(value)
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


def _frame_floats(frame: Any, name: str) -> Array:
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame.to_numpy(dtype=float, na_value=np.nan)
    return np.column_stack([_series_floats(series, f"column {label!r} of {name}") for label, series in frame.items()])


def _series_floats(series: Any, name: str) -> Array:
    if series.dtype.kind in "biuf":
        return series.to_numpy(dtype=float, na_value=np.nan)
    import narwhals as nw
    from pandas.api.types import infer_dtype

    if series.dtype != object and nw.from_native(series, series_only=True).dtype in (nw.Categorical, nw.Enum):
        raise TypeError(f"{name} is categorical, and categories are like text even if they are numbered; {_ENCODE}")
    entries = series.to_numpy(dtype=object, na_value=None)
    kind = infer_dtype(entries)
    if kind == "string":
        raise TypeError(f"{name} must hold real numbers, not text; convert it if it spells numbers, else {_ENCODE}")
    if kind.startswith(("date", "time", "period")):
        raise TypeError(f"{name} must hold real numbers, not dates or times; {_MEASURE}")
    return _floats(entries, name)


def _require_real(dtype: Any, name: str) -> None:
    if dtype.kind not in "biuf":
        kind = {"c": "complex numbers", "U": "text", "S": "text", "T": "text"}.get(dtype.kind, dtype)
        raise TypeError(f"{name} must hold real numbers, not {kind}")


def _require_finite(
    array: Array, name: str, position: Callable[[Array], Array], source: Any = None, any_size: bool = False
) -> None:
    limit = np.inf if any_size else LARGEST_ENTRY
    if array.size and not (-limit < array.min() and array.max() < limit):  # allocates nothing
        first = np.argwhere(~(np.abs(array) < limit))[0]
        entry = array[tuple(first)]
        what = "NaN (a missing value)" if np.isnan(entry) else f"{entry}"
        remedy = f"; rescale it to below {limit:g}" if np.isfinite(entry) else ""
        raise ValueError(f"{name} has {what}{where(source, position(first))}{remedy}")


def rounding_of(value: Any) -> Weight:
    """The relative precision in which the caller stored a matrix, or each column of a data frame."""
    dtypes = list(value.dtypes) if is_labelled(value) and value.ndim == 2 else [getattr(value, "dtype", float)]
    each = np.array(
        [np.finfo(dtype).eps if dtype in (np.float32, np.float16) else EPS for dtype in dtypes], dtype=float
    )
    return each if np.ptp(each) else float(each[0])
