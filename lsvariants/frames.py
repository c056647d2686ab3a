"""A data frame that differs from pandas' own only in how a notebook shows it."""

from typing import Any

import numpy as np
import pandas as pd

from .display import shortened, without_mathjax


class PlainFrame(pd.DataFrame):
    @property
    def _constructor(self) -> type["PlainFrame"]:
        return PlainFrame  # pandas' hook, by which a slice shows in the same way

    def _repr_html_(self) -> str:
        shown = pd.DataFrame(self).map(_cell).rename(index=_label, columns=_label)
        rows, columns = pd.get_option("display.max_rows"), pd.get_option("display.max_columns")
        return without_mathjax(shown.to_html(na_rep="", notebook=True, max_rows=rows, max_cols=columns or None))


def _label(label: Any) -> Any:
    return shortened(label) if isinstance(label, str) else label


def _cell(value: Any) -> Any:
    if isinstance(value, tuple):
        return ", ".join(shortened(str(item)) for item in value)
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=3, threshold=5, edgeitems=2)
    return np.nan if value is None else value
