"""Pieces become a cvxpy.Problem here, and nowhere else."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import cvxpy as cp
import numpy as np

from .arrays import Array, Weight
from .formulation import Formulation
from .functions import Function, Nonpositive, Zero
from .terms.pieces import Affine, Derived, Ref, Values, evaluate, names_in

# Under a quadratic objective CVXPY makes a dense table of its variables against the entries of all
# Parameters. So a vector longer than this is written in as a constant, and a new one recompiles.
LONGEST_PARAMETER = 3000


def _assemble(stated: Iterable[tuple[Function, Any]], constraints: Sequence[Any] = ()) -> Any:
    summands, constraints = [], list(constraints)
    for function, expression in stated:
        if function.is_constraint:
            constraints += expression if isinstance(expression, list) else [expression]
        else:
            summands.append(expression)
    return cp.Problem(cp.Minimize(sum(summands[1:], summands[0]) if summands else 0), constraints)


class TextbookProblem:
    """The problem in the user's units, as one would write it by hand."""

    def __init__(self, formulation: Formulation, values: Values) -> None:
        self.variables = {
            name: cp.Variable(formulation.data.n if name == "x" else (), name=name) for name in formulation.variables
        }
        self.parameters = {
            name: cp.Parameter(np.shape(value), name=name, value=value, nonneg=name != "y")
            for name, value in values.items()
            if name != "y" or len(value) <= LONGEST_PARAMETER
        }
        self._constants = {"y": values["y"]} if "y" not in self.parameters else {}
        stated = []
        for piece in formulation.pieces:
            function = piece.function.settings(self._quantity)
            tails = [self._affine(tail) for tail in piece.tails]
            weight = self._quantity(piece.weight, nonneg=True)
            scalars = [tail[0] if tail.ndim else tail for tail in tails]
            stated.append((function, function.expression(weight, self._affine(piece.argument), *scalars)))
        self.problem = _assemble(stated)

    def _quantity(self, quantity: Any, nonneg: bool = False) -> Any:
        if names_in(quantity) and self._constants.keys() >= set(names_in(quantity)):
            return evaluate(quantity, self._constants)
        if isinstance(quantity, Ref):
            return self.parameters[quantity.name]
        if not isinstance(quantity, Derived):
            return quantity

        def current() -> Any:
            values = {name: self.parameters[name].value for name in names_in(quantity)}
            return None if any(value is None for value in values.values()) else evaluate(quantity, values)

        return cp.CallbackParam(current, quantity.shape, name=quantity.label, nonneg=nonneg)

    def _affine(self, affine: Affine) -> Any:
        if not affine.parts:
            return self._quantity(affine.offset.inputs[0])
        summands = [_product(part, self.variables[name]) for name, part in affine.parts.items()]
        z = sum(summands[1:], summands[0])
        if isinstance(affine.offset, Ref | Derived) or np.any(affine.offset):
            z = z - self._quantity(affine.offset)
        return z if affine.row_weights is None else cp.multiply(affine.row_weights, z)


def _product(part: Any, variable: Any) -> Any:
    if isinstance(part, float):
        return variable if part == 1 else -variable if part == -1 else part * variable
    if variable.ndim:
        return part @ variable
    column = part[:, 0]
    return variable if (column == 1).all() else column * variable


class NumericPiece(Protocol):
    """weight · function(D x − c), with numbers for everything."""

    function: Function
    D: Any
    c: Array
    weight: Weight
    has_offset: bool


class SolverProblem:
    """The problem that a solver gets: weight·φ(z) with z = Dx − c.

    The weights and the offsets c are Parameters. Their product is not DPP, but with z between them
    it is, so new strengths and a new y recompile nothing. The multiplier of z = Dx − c is the u of
    the optimality conditions.
    """

    def __init__(self, pieces: Sequence[NumericPiece], size: int) -> None:
        self.x = cp.Variable(size)
        self._parameters: list[Any] = []
        self._links, stated = [], []
        for piece in pieces:
            parameters = {
                name: cp.Parameter(np.shape(value), nonneg=name != "c") for name, value in _numbers(piece)[0].items()
            }
            self._parameters.append(parameters)
            numbers, affine = _numbers(piece)[1] | parameters, piece.D.expression(self.x)
            function = piece.function.settings(lambda _, numbers=numbers: numbers["setting"])  # type: ignore[misc]
            affine = affine - numbers["c"] if piece.has_offset else affine
            if isinstance(function, Nonpositive | Zero):
                self._links.append(function.expression(1.0, affine))
                continue
            z, rows = cp.Variable(len(piece.c)), len(piece.c) - function.tails
            if not function.is_exact:  # a typical value: after recentring, −c is z at the best point so far
                z.value = -piece.c if piece.c[:rows].any() else np.resize([1.0, -0.7, 0.4], len(piece.c))
            self._links.append(affine == z)
            weight = numbers["weight"] * numbers["profile"] if "profile" in numbers else numbers["weight"]
            tails = [z[row] for row in range(rows, len(piece.c))]
            stated.append((function, function.expression(weight, z[:rows] if tails else z, *tails)))
        self.problem = _assemble(stated, self._links)

    @staticmethod
    def signature(pieces: Sequence[NumericPiece]) -> tuple[Any, ...]:
        """Equal for two lists of pieces that one compiled problem can serve."""
        return tuple(
            (
                piece.D,
                type(piece.function),
                *((name, np.shape(value)) for name, value in varying.items()),
                *(np.asarray(value).tobytes() for value in fixed.values()),
            )
            for piece in pieces
            for varying, fixed in [_numbers(piece)]
        )

    def assign(self, pieces: Sequence[NumericPiece]) -> None:
        for piece, parameters in zip(pieces, self._parameters, strict=True):
            for name, value in _numbers(piece)[0].items():
                if not np.array_equal(parameters[name].value, value):  # CVXPY's checks are slow
                    parameters[name].value = value

    def multipliers(self) -> list[Array | None]:
        return [None if link.dual_value is None else np.ravel(link.dual_value).astype(float) for link in self._links]


def _numbers(piece: NumericPiece) -> tuple[dict[str, Any], dict[str, Any]]:
    """The numbers of a piece that become Parameters, and those that are written in."""
    varying: dict[str, Any] = {}
    fixed: dict[str, Any] = {}
    piece.function.settings(lambda setting: varying.update(setting=setting))
    if varying:  # a weight times a function of another Parameter is not DPP
        fixed["weight"] = piece.weight
    elif np.size(piece.weight) > LONGEST_PARAMETER:
        varying["weight"] = top = piece.weight.max()
        fixed["profile"] = (piece.weight / top).round(14) if top else piece.weight
    elif not isinstance(piece.function, Nonpositive | Zero):
        varying["weight"] = piece.weight
    if piece.has_offset:
        (varying if len(piece.c) <= LONGEST_PARAMETER else fixed)["c"] = piece.c
    return varying, fixed
