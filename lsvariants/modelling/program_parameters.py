"""The Parameters of a user's own cvxpy.Problem: their names, their values and their grids."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import cvxpy as cp
import numpy as np

from .. import inputs
from ..terms.base import Role
from ..terms.own import OwnSpec, plain
from .parameters import require_complete


class ProgramParameters:
    """`pinned` values stand in for those on the Parameters."""

    def __init__(self, problem: cp.Problem, pinned: Mapping[str, Any]) -> None:
        self.pinned, self.by_name = pinned, dict[str, cp.Parameter]()
        for parameter in problem.parameters():
            name = parameter.name()
            self.by_name[f"{name}_{parameter.id}" if name in self.by_name else name] = parameter
        self.names = {parameter.id: name for name, parameter in self.by_name.items()}
        self.callbacks = [name for name, parameter in self.by_name.items() if isinstance(parameter, cp.CallbackParam)]
        self.specs = {name: OwnSpec.of(parameter) for name, parameter in self.by_name.items()}
        self.roles: Mapping[str, Role] = {}
        self._last: dict[str, Any] = {}

    def keyed(self, by_parameter: Mapping[Any, Any] | None, by_name: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(by_parameter, Mapping | None):
            raise TypeError(
                f"give the Parameters by name, or in a dict keyed by the Parameter, not as {by_parameter!r}"
            )
        given = {}
        for key, value in (*(by_parameter or {}).items(), *by_name.items()):
            name = self.names.get(key.id) if isinstance(key, cp.Parameter) else key
            if name not in self.by_name:
                raise ValueError(
                    f"this problem has no Parameter {str(key)!r}; it has {', '.join(self.by_name) or 'none'}"
                )
            given[name] = value
        return given

    def values(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """An array that has not changed stays the same object, so that nothing is worked out from it again."""
        for name, parameter in self.by_name.items():
            value = self.pinned.get(name, parameter.value)
            if value is None or not (parameter.shape and np.array_equal(value, self._last.get(name))):  # type: ignore[arg-type]
                self._last[name] = plain(value)
        given = {name: self.checked(name, value) for name, value in overrides.items() if value is not None}
        return self._last | (self._called_back(given) if given and self.callbacks else {}) | given

    def complete(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        return require_complete(self.values(overrides))

    def checked(self, name: str, value: Any) -> Any:
        return self.specs[name].check(value, name)

    def _called_back(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A callback reads the Parameters themselves, so they hold the new values for that long."""
        before = {name: self.by_name[name].value for name in given if name not in self.callbacks}
        try:
            for name in before:
                self.by_name[name].value = given[name]
            return {name: plain(self.by_name[name].value) for name in self.callbacks}
        finally:
            for name, value in before.items():
                self.by_name[name].value = value

    def points_of(self, name: str, grid: Any) -> list[Any] | None:
        """The checked points of a grid, or None if it is one value."""
        grid = list(islice(grid, inputs.MOST_POINTS + 1)) if isinstance(grid, Iterator) else grid
        if np.ndim(grid) <= len(self.specs[name].shape):
            return None
        if not len(grid):
            raise ValueError(f"the grid of {name} is empty")
        inputs.refuse_huge(len(grid), 1, f"the grid of {name}")
        return [self.checked(name, value) for value in np.asarray(grid)]
