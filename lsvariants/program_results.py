"""What a `Program` returns: a `Solution` that knows the problem's variables and constraints."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np

from .arrays import Array
from .functions.trees import value_at
from .modelling.from_problem import Layout
from .results import Solution


@dataclass(frozen=True, eq=False)
class ConstraintDuals(Mapping[str, Any]):
    """The duals by the constraints' positions, made on demand from one long vector."""

    layout: Layout
    vector: Array
    ids: Mapping[str, int]

    def of(self, key: int) -> Any:
        arrays = (place.read(self.vector) for place in self.layout.duals[key])
        parts = [array if array.ndim else array.item() for array in arrays]
        return parts[0] if len(parts) == 1 else parts

    def __getitem__(self, label: str) -> Any:
        return self.of(self.ids[label])

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False, repr=False)
class ProgramSolution(Solution):
    """`fit[variable]` and `fit[expression]` are values in their own shapes, and `fit[constraint]` is CVXPY's dual.

    `x` has the real unknowns of all the variables, one after another, and `objective` is the problem's own value.
    """

    duals: ConstraintDuals  # type: ignore[assignment]

    def __getitem__(self, item: cp.Expression | cp.Constraint) -> Any:
        layout = self.duals.layout
        if isinstance(item, cp.Constraint):
            if item.id not in layout.duals:
                raise KeyError(f"{item} is not one of this problem's constraints")
            return self.duals.of(item.id)
        if not isinstance(item, cp.Expression):
            raise TypeError(f"a fit is indexed by a CVXPY variable, expression or constraint, not by {item!r}")
        if strangers := [v.name() for v in item.variables() if v.id not in layout.variables]:
            raise KeyError(f"this problem has no variable {', '.join(strangers)}")
        leaves = {variable.id: layout.variables[variable.id].read(self.x) for variable in item.variables()}
        leaves |= {key: np.asarray(self.parameters[name]) for key, name in layout.names.items()}
        value = value_at(item, leaves)
        return value if item.ndim else np.asarray(value).item()

    def _only_of_models(self, *arguments: Any) -> NoReturn:
        raise TypeError(
            "this needs a Model's A and y; here use fit[expression] for a value and fit[constraint] for a dual"
        )

    predict = conditions = _only_of_models  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, item.name) for item in fields(self))
