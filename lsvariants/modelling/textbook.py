"""The problem in the user's units, as one would write it by hand in CVXPY."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..terms.pieces import Affine, Derived, Piece, Ref, Values, evaluate, names_in
from .builder import assembled

if TYPE_CHECKING:
    from .formulation import Formulation

LARGEST_TABLE = 10**7  # entries


def _longest_parameter(formulation: "Formulation") -> float:
    """The longest y that can be a Parameter under CVXPY's default settings.

    For a quadratic objective it makes a dense table of the other variables against all Parameter entries.
    """
    objective = [piece for piece in formulation.pieces if not piece.function.is_constraint]
    if all(piece.function.degree == 1 for piece in objective):
        return np.inf
    others = [p for p in objective if not p.function.is_quadratic or len(getattr(p.weight, "shape", ()))]
    return LARGEST_TABLE / (1 + sum(piece.argument.rows for piece in others))


class TextbookProblem:
    """The problem in the user's units, as one would write it by hand. Given `varying`, only those are Parameters."""

    def __init__(self, formulation: "Formulation", values: Values, varying: Collection[str] | None = None) -> None:
        self.variables = {
            name: cp.Variable(width if name == "x" or width > 1 else (), name=name)
            for name, width in formulation.widths.items()
        }
        self.parameters = {
            name: cp.Parameter(np.shape(value), name=name, value=value, nonneg=name != "y" and _has_no_negative(value))
            for name, value in values.items()
            if varying is None or name in varying
            if name != "y" or len(value) <= _longest_parameter(formulation)
        }
        self._constants = {name: value for name, value in values.items() if name not in self.parameters}
        stated, links = [], []
        for piece in formulation.pieces:
            function = piece.function.settings(lambda setting: self._quantity(setting, nonneg=True))
            epigraph_rows = [self._affine(epigraph_row) for epigraph_row in piece.epigraph_rows]
            scalars = [row[0] if np.ndim(row) else row for row in epigraph_rows]
            z = self._affine(piece.argument)
            if (factors := _strength_and_weights(piece)) is not None:
                # As one Parameter, the weights would make a table of their number squared.
                stated.append((function, self._quantity(factors[0], nonneg=True) * function.expression(factors[1], z)))
                continue
            weight = self._quantity(piece.weight, nonneg=True)
            expression = function.expression(weight, z, *scalars)
            if piece.fits_data and not expression.is_dpp() and expression.is_dcp():
                # A setting multiplies y, which is DPP only with a variable between them.
                links.append((residual := cp.Variable(z.shape, name="residual")) == z)
                expression = function.expression(weight, residual, *scalars)
            stated.append((function, expression))
        self.problem = assembled(stated, links)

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


def _has_no_negative(value: Any) -> bool:
    return value is None or bool(np.isrealobj(value) and np.min(value) >= 0)


def best_own_variables(formulation: "Formulation", known: Mapping[str, Array], values: Values) -> dict[str, Array]:
    """The terms' own variables that minimise the objective at a given x and intercept; NaN if there are none."""
    given = {"x", "intercept"}
    pieces = [p for p in formulation.pieces if any(row.parts.keys() - given for row in (p.argument, *p.epigraph_rows))]
    textbook = TextbookProblem(replace(formulation, groups={"": pieces}), values, varying=())
    held = [variable == known[name] for name, variable in textbook.variables.items() if name in given]
    cp.Problem(textbook.problem.objective, textbook.problem.constraints + held).solve(solver=cp.CLARABEL)
    own = {name: variable for name, variable in textbook.variables.items() if name not in given}
    return {name: np.full(v.size, np.nan) if v.value is None else np.ravel(v.value) for name, v in own.items()}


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
