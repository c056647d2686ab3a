"""The points of a path as arrays, from which a `Solution` is made only when it is asked for."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, overload

import numpy as np

from .arrays import Array, read_only

Record = TypeVar("Record")


class Points(Sequence[Record]):
    """`columns` holds some attributes of all the points, and `make` the whole record at one of `positions`."""

    def __init__(self, columns: Mapping[str, Array], positions: Array, make: Callable[[int], Record]) -> None:
        self.columns = {name: read_only(array) for name, array in columns.items()}
        self._positions, self._make = positions, cache(make)

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice | Array) -> "Points[Record]": ...
    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice) and not np.ndim(index):
            return self._make(int(self._positions[index]))
        return Points({name: array[index] for name, array in self.columns.items()}, self._positions[index], self._make)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)  # which holds neither the model nor its data
