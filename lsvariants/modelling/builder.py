"""Pieces become a cvxpy.Problem here, and nowhere else."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol

import cvxpy as cp
import numpy as np

from ..arrays import Array, Weight, without_negative_dust
from ..functions import Function
from ..terms.pieces import Affine, Derived, Piece, Ref, Values, evaluate, names_in
from .formulation import Formulation

FAR = 1e5  # the largest offset or weight that a solver is shown, where a larger one changes nothing
LARGEST_TABLE = 10**7


def _longest_parameter(formulation: Formulation) -> float:
    """The longest y that can be a Parameter under CVXPY's default settings.

    For a quadratic objective it makes a dense table of the other variables against all Parameter entries.
    """
    objective = [piece for piece in formulation.pieces if not piece.function.is_constraint]
    if all(piece.function.degree == 1 for piece in objective):
        return np.inf
    others = [p for p in objective if not p.function.is_quadratic or len(getattr(p.weight, "shape", ()))]
    return LARGEST_TABLE / (1 + sum(piece.argument.rows for piece in others))


def _assemble(stated: Iterable[tuple[Function, Any]], constraints: Sequence[Any] = ()) -> Any:
    summands, constraints = [], list(constraints)
    for function, expression in stated:
        if function.is_constraint:
            constraints += expression if isinstance(expression, list) else [expression]
        else:
            summands.append(expression)
    return cp.Problem(cp.Minimize(sum(summands[1:], summands[0]) if summands else 0), constraints)


class TextbookProblem:
    """The problem in the user's units, as one would write it by hand. Given `varying`, only those are Parameters."""

    def __init__(self, formulation: Formulation, values: Values, varying: Collection[str] | None = None) -> None:
        self.variables = {
            name: cp.Variable(formulation.data.n if name == "x" else (), name=name) for name in formulation.variables
        }
        self.parameters = {
            name: cp.Parameter(np.shape(value), name=name, value=value, nonneg=name != "y")
            for name, value in values.items()
            if varying is None or name in varying
            if name != "y" or len(value) <= _longest_parameter(formulation)
        }
        self._constants = {name: value for name, value in values.items() if name not in self.parameters}
        stated = []
        for piece in formulation.pieces:
            function = piece.function.settings(self._quantity)
            epigraph_rows = [self._affine(epigraph_row) for epigraph_row in piece.epigraph_rows]
            scalars = [row[0] if np.ndim(row) else row for row in epigraph_rows]
            z = self._affine(piece.argument)
            if (factors := _strength_and_weights(piece)) is not None:
                # As one Parameter, the weights would make a table of their number squared.
                stated.append((function, self._quantity(factors[0], nonneg=True) * function.expression(factors[1], z)))
            else:
                stated.append((function, function.expression(self._quantity(piece.weight, nonneg=True), z, *scalars)))
        self.problem = _assemble(stated)

    def _quantity(self, quantity: Any, nonneg: bool = False) -> Any:
        if names_in(quantity) and self._constants.keys() >= set(names_in(quantity)):
            return evaluate(quantity, self._constants)
        if isinstance(quantity, Ref):
            return self.parameters[quantity.name]
        if not isinstance(quantity, Derived):
            return quantity

        def current() -> Any:
            values = {
                name: self._constants[name] if name in self._constants else self.parameters[name].value
                for name in names_in(quantity)
            }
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


def _strength_and_weights(piece: Piece) -> tuple[Any, ...] | None:
    """The two factors of a penalty's weight, if it is one number times a constant vector."""
    weight = piece.weight
    is_product = isinstance(weight, Derived) and weight.compute is np.multiply and not piece.epigraph_rows
    return weight.inputs if is_product and isinstance(weight.inputs[1], np.ndarray) else None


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
    z_unit: Weight


class Numbers:
    """The numbers of some pieces that become Parameters."""

    def __init__(self, pieces: Sequence[NumericPiece]) -> None:
        self.pieces, self.varying = pieces, [self._varying(piece) for piece in pieces]

    @staticmethod
    def _varying(piece: NumericPiece) -> dict[str, Any]:
        varying: dict[str, Any] = {}
        c, weight = piece.function.clipped(piece.c, piece.weight, FAR)
        piece.function.settings(lambda setting: varying.update(setting=setting))
        if not (varying or piece.function.is_linear_constraint):
            varying["weight"] = weight  # but a weight times a function of another Parameter is not DPP
        return varying | ({"c": c} if piece.has_offset else {})

    @property
    def signature(self) -> tuple[Any, ...]:
        """Equal where one compiled problem can serve."""
        return tuple(
            (
                piece.D,
                type(piece.function),
                piece.function.is_exact or np.asarray(piece.z_unit).tobytes(),  # an own term holds its units
                np.shape(piece.weight) if "weight" in varying else np.asarray(piece.weight).tobytes(),
            )
            for piece, varying in zip(self.pieces, self.varying, strict=True)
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
        self.is_dpp = all(piece.function.is_exact for piece in numbers.pieces)
        self._links: list[Any] = []
        self._own_arguments: list[Any] = []
        self._stated: list[tuple[Function, Any]] = []
        for piece, parameters in zip(numbers.pieces, self._parameters, strict=True):
            self._add(piece, parameters)
        for z in self._own_arguments:  # CVXPY would work out its own variables from these, even outside the domain
            z.value = None
        self.problem = _assemble(self._stated, [link for link in self._links if link is not None])

    def _add(self, piece: NumericPiece, numbers: dict[str, Any]) -> None:
        function, affine = piece.function.settings(lambda _: numbers["setting"]), piece.D.expression(self.x)
        affine = affine - numbers["c"] if piece.has_offset else affine
        if function.is_linear_constraint:
            self._links.append(function.expression(1.0, affine))
            return
        if function.is_quadratic and not piece.has_offset:  # DPP as it is, and u = weight·z
            self._links.append(None)
            self._stated.append((function, function.expression(numbers["weight"], affine)))
            return
        z, rows = cp.Variable(len(piece.c)), len(piece.c) - function.epigraph_rows
        if not function.is_exact:  # a typical value: after recentring, −c is z at the best point so far
            z.value = -piece.c if piece.c[:rows].any() else np.resize([1.0, -0.7, 0.4], len(piece.c))
            self._own_arguments.append(z)
        self._links.append(affine == z)
        weight = numbers.get("weight", piece.weight)
        epigraph_rows = [z[row] for row in range(rows, len(piece.c))]
        self._stated.append((function, function.expression(weight, z[:rows] if epigraph_rows else z, *epigraph_rows)))

    def assign(self, numbers: Numbers) -> None:
        for varying, parameters in zip(numbers.varying, self._parameters, strict=True):
            for name, value in varying.items():
                if not np.array_equal(parameters[name].value, value):  # CVXPY's checks are slow
                    parameters[name].value = value

    def unpacked(self, solution: Any, pieces: Sequence[NumericPiece]) -> tuple[Array, list[Array]]:
        """x and each piece's multiplier, from a solution as CVXPY's chain returns it."""
        x = np.array(solution.primal_vars[self.x.id], dtype=float).ravel()

        def multiplier(piece: NumericPiece, link: Any) -> Array:
            if link is None:
                return piece.weight * piece.D.dot(x)
            dual = solution.dual_vars.get(link.id)
            return np.zeros(len(piece.c)) if dual is None else np.ravel(dual).astype(float)

        return x, list(map(multiplier, pieces, self._links))

    def objective_mismatch(self, solution: Any) -> float:
        """How far the solver's objective, which is that of its own extra variables, is from the true one."""
        self.problem.unpack(solution)
        if not np.isfinite(self.problem.value):
            for z in self._own_arguments:
                z.value = without_negative_dust(z.value)
        return float(abs(self.problem.objective.value - solution.opt_val))
