"""A problem's named parameters and y: their present values, and the checks on new ones."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ..arrays import MatrixLike, VectorLike
from ..data import Data
from ..terms.base import ParameterSpec
from ..terms.own import plain

Value: TypeAlias = VectorLike | None  # of a parameter or of y; None keeps the model's
Grid: TypeAlias = Value | MatrixLike | Iterable[VectorLike]  # None asks for a default one


class Parameters:
    def __init__(self, specs: Mapping[str, ParameterSpec], data: Data, watched: Mapping[str, Any]) -> None:
        self._watched = {name: (parameter, plain(parameter.value)) for name, parameter in watched.items()}
        self.specs, self.data = specs, data
        self.roles = {name: spec.role for name, spec in specs.items()}
        self.linked: Mapping[str, Any] = {}  # cvxpy.Parameters, on which a user may have set other values

    def values(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """The checked value of y and of each parameter (None if it has none yet), after these overrides."""
        for name in overrides:
            self.require_known(name)
        values = {name: spec.value for name, spec in self.specs.items()} | {"y": self.data.y}
        changed = {name: p.value for name, p in self.linked.items() if not np.array_equal(p.value, values[name])}
        changed |= {name: p.value for name, (p, first) in self._watched.items() if not np.array_equal(p.value, first)}
        return values | {name: self.checked(name, v) for name, v in {**changed, **overrides}.items() if v is not None}

    def complete(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """As `values`, but every parameter must have one."""
        return require_complete(self.values(overrides))

    def checked(self, name: str, value: Any) -> Any:
        if name == "y":
            return self.data.checked_y(value)
        return self.specs[name].check(value, name, self.data)

    def require_known(self, name: str) -> None:
        if name != "y" and name not in self.specs:
            raise ValueError(f"this model has no parameter {name!r}; it has {', '.join([*self.specs, 'y'])}")


def require_complete(values: dict[str, Any]) -> dict[str, Any]:
    if missing := [name for name, value in values.items() if value is None]:
        raise ValueError(f"no value for {', '.join(missing)}: give it to the model or to this call, as {missing[0]}=…")
    return values
