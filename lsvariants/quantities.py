"""Numbers that depend on a model's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Values = Mapping[str, Any]  # a value for each parameter, and for "y"


@dataclass(frozen=True)
class Ref:
    """The value of the parameter with this name."""

    name: str


@dataclass(frozen=True)
class Derived:
    """A value computed from parameters. CVXPY gets it as a Parameter of its own, which keeps products DPP."""

    label: str
    compute: Callable[..., Any]
    inputs: tuple[Any, ...]
    shape: tuple[int, ...] = ()
    # For an offset made from y, of other rows than y's: (their multiplier, y) to the multiplier of y.
    adjoint: Callable[[Any, Any], Any] | None = None


def evaluate(quantity: Any, values: Values) -> Any:
    """The number or array that a constant, a `Ref` or a `Derived` stands for."""
    if isinstance(quantity, Ref):
        return values[quantity.name]
    if isinstance(quantity, Derived):
        return quantity.compute(*(evaluate(part, values) for part in quantity.inputs))
    return quantity


def names_in(quantity: Any) -> tuple[str, ...]:
    """The parameters on which a quantity depends."""
    if isinstance(quantity, Derived):
        return tuple(name for part in quantity.inputs for name in names_in(part))
    return (quantity.name,) if isinstance(quantity, Ref) else ()
