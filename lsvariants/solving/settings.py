"""How the user wants a problem solved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, Self

from .. import inputs
from .dialects import known_solver

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Settings:
    solver: str | None = None
    solver_options: Mapping[str, Any] = field(default_factory=dict)
    polish: bool = True
    reduce: bool = True
    tolerance: float = TOLERANCE

    @classmethod
    def checked(
        cls, solver: Any, options: Any, polish: Any = True, reduce: Any = True, tolerance: Any = TOLERANCE
    ) -> Self:
        if options is not None and not isinstance(options, Mapping):
            raise TypeError(f"solver_options must be a dict, not {options!r}")
        if not (tolerance := inputs.scalar(tolerance, "tolerance")):
            raise ValueError("tolerance must be positive, not 0")
        solver = None if solver is None else known_solver(solver)
        return cls(solver, dict(options or {}), inputs.flag(polish, "polish"), inputs.flag(reduce, "reduce"), tolerance)

    @property
    def is_default(self) -> bool:
        """Whether the choice of method is ours. Options are meant for a solver, and reduce=False asks to see one."""
        return self.solver is None and not self.solver_options and self.polish and self.reduce

    @property
    def time_limit(self) -> float:
        """In seconds. Every solver's option for it starts alike, and for some 0 means none."""
        return next((limit for name, limit in self.solver_options.items() if name.startswith("time_limit")), inf) or inf
