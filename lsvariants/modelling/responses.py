"""The right-hand sides of `sweep(y=...)`: their missing values on the way in, and their names on the way out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..entries import numbers, with_nan
from ..labels import Labels, as_pandas, is_dict, is_labelled, row_labels
from ..results import Path


def filled(Y: Any) -> Any:
    """One right-hand side or several, with their labels, and with MISSING in the place of NaN."""
    if isinstance(Y, Iterator):
        return map(filled, Y)
    if is_dict(Y):
        return dict(zip(Y, numbers(list(Y.values()), "y", missing=True), strict=True))
    if isinstance(Y, list | tuple) and any(is_dict(y) or is_labelled(y) for y in Y):
        return list(map(filled, Y))
    array = numbers(Y := as_pandas(Y, "y"), "y", missing=True)
    return type(Y)(array, *Y.axes) if is_labelled(Y) else array


def series_names(Y: Any) -> Labels:
    """The labels of a frame's rows, or the names of a list of Series."""
    if isinstance(Y, list | tuple):
        names = tuple(y.name if is_labelled(y) and y.ndim == 1 else None for y in Y)
        return None if None in names else names
    return row_labels(Y) if is_labelled(Y) and Y.ndim == 2 else None


def as_given(path: Path, swept: Mapping[str, Sequence[Any]], names: Labels) -> Path:
    """The path with the name of each point's right-hand side, and with NaN where that is missing."""
    if "y" not in swept or not path:
        return path
    Y, series = path.values["y"], None
    if names and path.shape == tuple(map(len, swept.values())):
        series = tuple(names[k] for k in np.indices(path.shape)[list(swept).index("y")].flat)
    elif names:  # some points failed, so positions say nothing
        name_of = {y.tobytes(): name for y, name in zip(swept["y"], names, strict=True)}
        series = tuple(name_of[y.tobytes()] for y in Y)
    return replace(path, values={**path.values, "y": with_nan(Y, Y)}, series=series)
