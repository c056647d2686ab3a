"""Pieces become a cvxpy.Problem here, and nowhere else."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import cvxpy as cp
import numpy as np

from .arrays import Array, Weight
from .formulation import Formulation
from .functions import Function, HalfSquare, Nonpositive, Zero
from .terms.pieces import Affine, Derived, Ref, Values, evaluate, names_in

FAR = 1e5  # the largest offset or weight that a solver is shown, where a larger one changes nothing
LARGEST_TABLE = 10**7


def _longest_parameter(pieces: Iterable[tuple[Function, int, Any]]) -> float:
    """The longest vector that may be a Parameter, given each piece's function, rows and weight.

    Under a quadratic objective CVXPY makes a dense table of the objective's other variables against
    the entries of all Parameters. A longer vector is written in, and a new one recompiles.
    """
    objective = [(function, rows, weight) for function, rows, weight in pieces if not function.is_constraint]
    if not any(function.degree == 2 or not function.is_exact for function, _, _ in objective):
        return np.inf
    whole_squares = [isinstance(function, HalfSquare) and not np.ndim(weight) for function, _, weight in objective]
    return max(
        LARGEST_TABLE / sum(1 if whole else rows for (_, rows, _), whole in zip(objective, whole_squares, strict=True)),
        1,
    )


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
        longest = _longest_parameter((p.function, p.argument.rows, p.weight) for p in formulation.pieces)
        self.parameters = {
            name: cp.Parameter(np.shape(value), name=name, value=value, nonneg=name != "y")
            for name, value in values.items()
            if name != "y" or len(value) <= longest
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


class Numbers:
    """The numbers of some pieces, parted into those that become Parameters and those that are written in."""

    def __init__(self, pieces: Sequence[NumericPiece]) -> None:
        self.pieces = pieces
        longest = _longest_parameter((piece.function, len(piece.c), piece.weight) for piece in pieces)
        self.varying, self.fixed = zip(*(self._parted(piece, longest) for piece in pieces), strict=True)

    @staticmethod
    def _parted(piece: NumericPiece, longest: float) -> tuple[dict[str, Any], dict[str, Any]]:
        varying: dict[str, Any] = {}
        fixed: dict[str, Any] = {}
        c, weight = piece.function.tamed(piece.c, piece.weight, FAR)
        piece.function.settings(lambda setting: varying.update(setting=setting))
        if varying:  # a weight times a function of another Parameter is not DPP
            fixed["weight"] = weight
        elif np.size(weight) > longest:
            varying["weight"] = top = weight.max()
            fixed["profile"] = (weight / top).round(14) if top else weight
        elif not isinstance(piece.function, Nonpositive | Zero):
            varying["weight"] = weight
        if piece.has_offset:
            (varying if len(c) <= longest else fixed)["c"] = c
        return varying, fixed

    @property
    def signature(self) -> tuple[Any, ...]:
        """Equal where one compiled problem can serve."""
        return tuple(
            (
                piece.D,
                type(piece.function),
                *((name, np.shape(value)) for name, value in varying.items()),
                *(np.asarray(value).tobytes() for value in fixed.values()),
            )
            for piece, varying, fixed in zip(self.pieces, self.varying, self.fixed, strict=True)
        )


class SolverProblem:
    """The problem that a solver gets: weight·φ(z) with z = Dx − c.

    The weights and the offsets c are Parameters. Their product is not DPP, but with z between them
    it is, so new strengths and a new y recompile nothing. The multiplier of z = Dx − c is the u of
    the optimality conditions.
    """

    def __init__(self, numbers: Numbers) -> None:
        self.x = cp.Variable(numbers.pieces[0].D.shape[1])
        self._parameters = [
            {name: cp.Parameter(np.shape(value), nonneg=name != "c", value=value) for name, value in varying.items()}
            for varying in numbers.varying
        ]
        self._links: list[Any] = []
        self._stated: list[tuple[Function, Any]] = []
        for piece, fixed, parameters in zip(numbers.pieces, numbers.fixed, self._parameters, strict=True):
            self._add(piece, fixed | parameters)
        self.problem = _assemble(self._stated, self._links)

    def _add(self, piece: NumericPiece, numbers: dict[str, Any]) -> None:
        function, affine = piece.function.settings(lambda _: numbers["setting"]), piece.D.expression(self.x)
        affine = affine - numbers["c"] if piece.has_offset else affine
        if isinstance(function, Nonpositive | Zero):
            self._links.append(function.expression(1.0, affine))
            return
        z, rows = cp.Variable(len(piece.c)), len(piece.c) - function.tails
        if not function.is_exact:  # a typical value: after recentring, −c is z at the best point so far
            z.value = -piece.c if piece.c[:rows].any() else np.resize([1.0, -0.7, 0.4], len(piece.c))
        self._links.append(affine == z)
        weight = numbers["weight"] * numbers["profile"] if "profile" in numbers else numbers["weight"]
        tails = [z[row] for row in range(rows, len(piece.c))]
        self._stated.append((function, function.expression(weight, z[:rows] if tails else z, *tails)))

    def assign(self, numbers: Numbers) -> None:
        for varying, parameters in zip(numbers.varying, self._parameters, strict=True):
            for name, value in varying.items():
                if not np.array_equal(parameters[name].value, value):  # CVXPY's checks are slow
                    parameters[name].value = value

    def multipliers(self) -> list[Array | None]:
        return [None if link.dual_value is None else np.ravel(link.dual_value).astype(float) for link in self._links]
