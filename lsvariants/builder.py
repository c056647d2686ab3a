"""Pieces become a cvxpy.Problem here, and nowhere else."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import cvxpy as cp
import numpy as np

from .arrays import Array, Weight
from .formulation import Formulation
from .functions import Function, Nonpositive, Zero
from .terms.pieces import Affine, Derived, Ref, Values, evaluate, names_in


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
        }
        stated = []
        for piece in formulation.pieces:
            function = piece.function.settings(self._quantity)
            tails = [self._affine(tail) for tail in piece.tails]
            weight = self._quantity(piece.weight, nonneg=True)
            scalars = [tail[0] if tail.ndim else tail for tail in tails]
            stated.append((function, function.expression(weight, self._affine(piece.argument), *scalars)))
        self.problem = _assemble(stated)

    def _quantity(self, quantity: Any, nonneg: bool = False) -> Any:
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


def settings_of(function: Function) -> list[Any]:
    found: list[Any] = []
    function.settings(found.append)
    return found


class SolverProblem:
    """The problem that a solver gets: weight·φ(z) with z = Dx − c.

    The weights and the offsets c are Parameters. Their product is not DPP, but with z between them
    it is, so new strengths and a new y recompile nothing. The multiplier of z = Dx − c is the u of
    the optimality conditions.
    """

    def __init__(self, pieces: Sequence[NumericPiece], size: int) -> None:
        self.x = cp.Variable(size)
        self._slots: list[Mapping[str, Any]] = []
        stated, links = [], []
        for piece in pieces:
            function = piece.function.settings(lambda _: cp.Parameter(nonneg=True))
            slots: dict[str, Any] = {"settings": settings_of(function)}
            affine, weight = piece.D.expression(self.x), piece.weight
            if piece.has_offset:
                slots["c"] = cp.Parameter(len(piece.c))
                affine = affine - slots["c"]
            if isinstance(function, Nonpositive | Zero):
                slots["link"] = expression = function.expression(1.0, affine)
            else:
                if not slots["settings"]:  # a weight times a function of another Parameter is not DPP
                    weight = slots["weight"] = cp.Parameter(np.shape(weight), nonneg=True)
                z, rows = cp.Variable(len(piece.c)), len(piece.c) - function.tails
                slots["link"] = affine == z
                links.append(slots["link"])
                tails = [z[row] for row in range(rows, len(piece.c))]
                expression = function.expression(weight, z[:rows] if tails else z, *tails)
            stated.append((function, expression))
            self._slots.append(slots)
        self.problem = _assemble(stated, links)

    @staticmethod
    def signature(pieces: Sequence[NumericPiece]) -> tuple[Any, ...]:
        """Equal for two lists of pieces that one compiled problem can serve."""
        return tuple(
            (
                piece.D,
                type(piece.function),
                piece.has_offset,
                np.asarray(piece.weight).tobytes() if settings_of(piece.function) else np.shape(piece.weight),
            )
            for piece in pieces
        )

    def assign(self, pieces: Sequence[NumericPiece], far: float) -> None:
        for piece, slots in zip(pieces, self._slots, strict=True):
            for name, value in zip(("c", "weight"), piece.function.tamed(piece.c, piece.weight, far), strict=True):
                if name in slots:
                    slots[name].value = value
            for parameter, value in zip(slots["settings"], settings_of(piece.function), strict=True):
                parameter.value = value

    def multipliers(self) -> list[Array | None]:
        duals = [slots["link"].dual_value for slots in self._slots]
        return [None if dual is None else np.ravel(dual).astype(float) for dual in duals]
