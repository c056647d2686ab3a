"""The names of rows and columns: reading them from data frames, and matching one set to another."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

Labels = tuple[Any, ...] | None

_BY_POSITION = "(no labels)"  # names the index of a frame or a series that came without one


def is_labelled(value: Any) -> bool:
    """Whether this is a pandas frame or series. None exists before pandas, which is slow to import, has been."""
    pandas = sys.modules.get("pandas")
    return hasattr(type(value), "iloc") and pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def is_dict(value: Any) -> bool:
    return isinstance(value, Mapping) and not sparse.issparse(value)  # the DOK format is a dict too


def as_pandas(value: Any, name: str) -> Any:
    """A polars or Arrow frame or series as a pandas one whose rows have no labels, and anything else as it is."""
    if hasattr(type(value), "xindexes"):
        if not value.xindexes:
            return value
        raise TypeError(
            f"{name} is an xarray object with coordinates; pass {name}.to_pandas() to match it by them, "
            "or its .values to match by position"
        )
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(value, pyarrow.Array):
        value = pyarrow.chunked_array([value])  # narwhals' only kind of Arrow series
    if is_labelled(value) or not hasattr(type(value), "__arrow_c_stream__"):
        return value
    import narwhals as nw
    import pandas as pd

    def entries(series: Any) -> Any:
        if series.dtype in (nw.Categorical, nw.Enum):
            return pd.Categorical(series.to_list())
        if series.dtype.is_nested() or series.dtype in (nw.Int128, nw.UInt128):  # NumPy has no such types
            return pd.Series(series.to_list(), dtype=object)
        return series.to_numpy()

    read = nw.from_native(value, allow_series=True, pass_through=True)
    if isinstance(read, nw.Series):
        return pd.Series(entries(read), name=read.name).rename_axis(_BY_POSITION)
    if not isinstance(read, nw.DataFrame):  # such as a record batch or a query, which only offers Arrow's stream
        read = nw.from_arrow(value, backend="pyarrow")
    return pd.DataFrame({series.name: entries(series) for series in read.iter_columns()}).rename_axis(_BY_POSITION)


def labels_of(axis: Any) -> Labels:
    """The labels along an axis of what `as_pandas` returned."""
    return None if axis.name == _BY_POSITION else tuple(axis.tolist())


def row_labels(value: Any) -> Labels:
    return labels_of(value.index) if is_labelled(value) else None


def label_order(axis: Any, labels: Labels, name: str, of: str) -> Any:
    """The positions that put the entries along this axis in the order of `labels`."""
    own = None if labels is None else labels_of(axis)
    if own is None or labels is None or own == labels:
        return slice(None)
    positions = _positions(own, labels, name, of)
    if strays := set(own).symmetric_difference(labels):
        raise _mismatch(strays, name, of)
    return [positions[label] for label in labels]


def places_among(own: tuple[Any, ...], labels: tuple[Any, ...], name: str, of: str) -> list[int]:
    """Where each of these stands among `labels`, of which they may be only some."""
    positions = _positions(labels, own, name, of)
    if strays := set(own).difference(labels):
        raise _mismatch(strays, name, of)
    return [positions[label] for label in own]


def named_columns(A: Any, columns: Labels) -> Any:
    """Those columns of a frame, or entries of a series, that a model was fitted to."""
    A = as_pandas(A, "A")
    if columns is None or not is_labelled(A) or (own := labels_of(A.axes[-1])) is None:
        return A
    present, wanted = set(own), set(columns)
    if missing := [label for label in columns if label not in present]:
        raise ValueError(
            f"A lacks columns that the model has: {_some(missing)}; "
            "they are matched by their labels, so pass A as an array to match by position"
        )
    return A.take(np.flatnonzero([label in wanted for label in own]), axis=A.ndim - 1)


def _positions(labels: tuple[Any, ...], others: tuple[Any, ...], name: str, of: str) -> dict[Any, int]:
    positions = {label: position for position, label in enumerate(labels)}
    if len(positions) < len(labels) or len(set(others)) < len(others):
        raise ValueError(f"{name} cannot be aligned with the {of}: the labels differ and some repeat")
    return positions


def _mismatch(strays: set[Any], name: str, of: str) -> ValueError:
    return ValueError(
        f"the labels of {name} do not match those of the {of} (only one side has "
        f"{_some(sorted(strays, key=repr))}); pass {name} as an array to match by position"
    )


def _some(labels: Iterable[Any], most: int = 10) -> str:
    shown = list(map(repr, labels))
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
