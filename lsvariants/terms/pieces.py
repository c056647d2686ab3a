"""The one form that every term takes: a list of pieces weight · φ(Dx − c)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .. import inputs
from ..arrays import Array, Matrix, MatrixLike
from ..functions import Absolute, Epigraph, Function
from ..quantities import Derived, Ref, Values, evaluate, names_in

__all__ = ["Affine", "Derived", "Piece", "Ref", "Values", "bounded", "evaluate", "names_in", "nested", "selection"]

Quantity: TypeAlias = ArrayLike | Ref | Derived


def _as_part(matrix: Any) -> Matrix:
    """One of the three forms that the solving code knows: a float, a float matrix or a CSR array."""
    if type(matrix) is float or type(matrix) in (np.ndarray, sparse.csr_array) and _has_floats(matrix, ndim=2):
        return matrix
    array = inputs.numbers(matrix, "a piece's matrix")
    return float(array) if not array.ndim else array[None] if array.ndim == 1 else array


def _as_quantity(value: Any, name: str) -> Any:
    if isinstance(value, float | Ref | Derived) or type(value) is np.ndarray and _has_floats(value, ndim=1):
        return value
    return inputs.vector(value, name, None) if np.ndim(value) else float(value)


def _has_floats(array: Matrix, ndim: int) -> bool:
    return array.dtype == float and array.ndim == ndim


@dataclass(frozen=True, eq=False)
class Affine:
    """row_weights ∘ (Σ parts[v] @ v − offset).

    The variables v are "x", "intercept" and any that a term names for itself.
    A part that is a float stands for that multiple of the identity.
    """

    rows: int
    parts: Mapping[str, Any] = field(default_factory=dict)
    offset: Any = 0.0
    row_weights: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", {name: _as_part(part) for name, part in self.parts.items()})
        object.__setattr__(self, "offset", _as_quantity(self.offset, "a piece's offset"))

    @classmethod
    def of_x(cls, matrix: MatrixLike, n: int, offset: Quantity = 0.0) -> "Affine":
        """matrix @ x − offset, for an x of n entries."""
        part = _as_part(matrix)
        if not isinstance(part, float) and part.shape[1] != n:
            raise ValueError(f"a piece's matrix must have {n} columns, as A has, not shape {part.shape}")
        return cls(n if isinstance(part, float) else part.shape[0], {"x": part}, offset)

    @classmethod
    def total(cls, *variables: str) -> "Affine":
        return cls(1, dict.fromkeys(variables, 1.0))

    @classmethod
    def constant(cls, quantity: Any) -> "Affine":
        return cls(1, {}, Derived("constant", np.negative, (quantity,)))

    def of_scaled_x(self, scales: Array) -> "Affine":
        """The same map of scales∘x."""
        if (part := self.parts.get("x")) is None:
            return self
        diagonal = sparse.diags_array(scales, format="csr")
        scaled = part * diagonal if isinstance(part, float) else part @ diagonal
        return replace(self, parts={**self.parts, "x": scaled})

    def offset_at(self, values: Values) -> Array:
        return evaluate(self.offset, values) + np.zeros(self.rows)

    def at(self, variables: Mapping[str, Array], values: Values) -> Array:
        z = -self.offset_at(values)
        for name, part in self.parts.items():
            z = z + (part * variables[name] if isinstance(part, float) else part @ variables[name])
        return z if self.row_weights is None else self.row_weights * z


@dataclass(frozen=True, eq=False)
class Piece:
    """weight · function(argument, *epigraph_rows), each of those being one more row.

    A term with variables of its own states `least`, which maps the other variables and the parameters' values to
    the best values of its own. `objective` and `conditions` need that; without it they call a solver.
    """

    function: Function
    argument: Affine
    weight: Any = 1.0
    epigraph_rows: tuple[Affine, ...] = ()
    least: Callable[[Mapping[str, Array], Values], Mapping[str, Array]] | None = None
    # From its multiplier to the optimum's slope in some numbers that stay zero, which is a dual.
    perturbation: Matrix | None = None
    is_fit: bool | None = None  # whether it fits data; by default, if its offset holds y
    frozen: Values = field(default_factory=dict)  # the values of parameters that are built into its term

    def __post_init__(self) -> None:
        object.__setattr__(self, "weight", _as_quantity(self.weight, "a piece's weight"))

    @property
    def fits_data(self) -> bool:
        return "y" in names_in(self.argument.offset) if self.is_fit is None else self.is_fit

    @property
    def names(self) -> set[str]:
        """Of the parameters that it depends on."""
        quantities = [self.weight, *(row.offset for row in (self.argument, *self.epigraph_rows))]
        self.function.settings(lambda setting: quantities.append(setting) or setting)  # type: ignore[func-returns-value]
        return {name for quantity in quantities for name in names_in(quantity)}

    @cached_property
    def level_perturbation(self) -> Matrix | None:
        """The last column of `perturbation`, if it has no other: a bound's dual needs only the level's multiplier."""
        if not (self.epigraph_rows and sparse.issparse(self.perturbation)):
            return None
        columns = sparse.csc_array(self.perturbation)
        return None if columns.indptr[-2] else columns[:, [-1]]

    @property
    def defined_variable(self) -> str | None:
        """The scalar t of a term's own, if this piece is  weight·φ ≤ t."""
        if not isinstance(self.function, Epigraph):
            return None
        parts = self.epigraph_rows[-1].parts
        return next((name for name, part in parts.items() if name != "x" and isinstance(part, float)), None)

    def of_scaled_x(self, scales: Array) -> "Piece":
        """The same function of scales∘x."""
        argument, *epigraph_rows = (row.of_scaled_x(scales) for row in (self.argument, *self.epigraph_rows))
        least = self.least and partial(_of_scaled_x, self.least, scales)
        return replace(self, argument=argument, epigraph_rows=tuple(epigraph_rows), least=least)

    def at_most(self, level: Affine) -> "Piece":
        rows = (*self.epigraph_rows, level)
        return replace(self, function=Epigraph(self.function), epigraph_rows=rows, perturbation=None)

    def at(self, variables: Mapping[str, Array], values: Values) -> tuple[Function, Array, Any]:
        """The function, its argument and its weight at a point."""
        z = np.concatenate([row.at(variables, values) for row in (self.argument, *self.epigraph_rows)])
        return (
            self.function.settings(lambda setting: evaluate(setting, values)),
            z,
            evaluate(self.weight, values),
        )


def _of_scaled_x(least: Callable[..., Any], scales: Array, variables: Mapping[str, Array], values: Values) -> Any:
    return least({**variables, "x": scales * variables["x"]}, values)


def nested(pieces: list[Piece], prefix: str) -> tuple[list[Piece], Affine]:
    """Constraints that put a new variable above each piece of an objective, and those variables' sum."""
    constraints = [piece for piece in pieces if piece.function.is_constraint]
    summands = [piece for piece in pieces if not piece.function.is_constraint]
    names = [f"{prefix}_{index + 1}" for index in range(len(summands))]
    constraints += [piece.at_most(Affine.total(name)) for piece, name in zip(summands, names, strict=True)]
    return constraints, Affine.total(*names)


def bounded(pieces: list[Piece], level: Any, prefix: str) -> list[Piece]:
    """Constraints that keep the sum of an objective's pieces at most `level`. The last one holds the level."""
    summands = [piece for piece in pieces if not piece.function.is_constraint]
    if len(summands) == 1:
        constraints, total = [piece for piece in pieces if piece is not summands[0]], summands[0]
    else:
        constraints, variables = nested(pieces, prefix)
        total = Piece(Absolute(), variables)
    return [*constraints, total.at_most(Affine.constant(level))]


def selection(columns: Array, n: int, coefficients: Any = 1.0) -> Matrix:
    """The matrix that picks these entries of x and multiplies them."""
    if len(columns) == n and np.ndim(coefficients) == 0 and (columns == np.arange(n)).all():
        return float(coefficients)
    entries = coefficients * np.ones(len(columns))
    return sparse.csr_array((entries, columns, np.arange(len(columns) + 1)), shape=(len(columns), n))
