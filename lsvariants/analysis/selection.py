"""What the results of cross-validation and of the rules have in common."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..display import SHOWN, Displayed, Table
from ..results import brief

if TYPE_CHECKING:
    import pandas as pd


def described(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={brief(value)}" for name, value in point.items())


class Selection(Displayed):
    """A score for each point of `values`, and the `best` of them. As text it is one line; a notebook adds a table."""

    values: Mapping[str, Array]
    best: dict[str, Any]

    def _columns(self) -> dict[str, Array]:
        """What is known of each point, the score first."""
        raise NotImplementedError

    def _marks(self) -> dict[str, dict[str, Any]]:
        return {"best": self.best}

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each point: its parameters, its score, and what else is known of it."""
        import pandas as pd

        return pd.DataFrame({name: list(array) for name, array in self.values.items()} | self._columns())

    def _position(self, point: Mapping[str, Any]) -> int:
        matches = [(array == point[name]).reshape(len(array), -1).all(axis=1) for name, array in self.values.items()]
        return int(np.all(matches, axis=0).argmax())

    def _table(self) -> Table:
        columns, marks = {**self.values, **self._columns()}, {k: self._position(v) for k, v in self._marks().items()}
        total = len(next(iter(columns.values())))
        sample = np.linspace(0, total - 1, total if total <= SHOWN else SHOWN - len(marks)).round().astype(int)
        rows = [
            [*(brief(array[k]) for array in columns.values()), ", ".join(m for m, at in marks.items() if at == k)]
            for k in sorted({*sample.tolist(), *marks.values()})
        ]
        return Table(repr(self), [*columns, ""], rows, total, "a sample")
