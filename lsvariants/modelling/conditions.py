"""Each term's value at a solution, and which of its kinks and bounds the solution sits on."""

from collections.abc import Mapping
from dataclasses import replace
from math import nan
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..arrays import Array, largest
from ..data import Data
from ..functions import Epigraph, Nonpositive, Opaque, Zero
from ..results import Condition, Solution
from ..terms import Unscaled
from ..terms.constraints import Constraint
from ..terms.losses import Loss
from ..terms.penalties import Penalty
from ..terms.pieces import Affine, Piece, Ref
from .formulation import Formulation

# What counts as zero, relative to the numbers that were summed: in a polished point, and in a solver's own.
EXACT, ROUGH = 1e-10, 1e-5
_KINDS = {Loss: "loss", Penalty: "penalty", Unscaled: "penalty", Constraint: "constraint", object: "uncertainty"}


def conditions(formulation: Formulation, values: Mapping[str, Any], fit: Solution) -> tuple[Condition, ...]:
    data, variables = formulation.data, formulation.completed(fit.x, fit.intercept, values)
    is_exact = fit.polished and all(piece.function.is_exact for piece in formulation.pieces)
    tolerance, found = EXACT if is_exact else ROUGH, []
    for label, group in formulation.groups.items():
        value, slacks, phrases, places, worst = 0.0, [], [], [], []
        for piece in group:
            function, z, weight = _at_residual(piece, data, fit).at(variables, values)
            value += function.value(z, weight)
            if "x" not in piece.argument.parts and not function.is_constraint:
                continue
            small = tolerance * _sizes(piece, data, fit, values)
            if isinstance(function, Epigraph):
                slack, z = z[-1] - function.inner.value(z[:-1], weight), z[:-1]
                met = slack <= max(tolerance, 1e-9) * abs(piece.epigraph_rows[-1].at(variables, values)[0]) or (
                    slack <= function.inner.value(np.resize(small, len(z)), weight)
                )
                if piece.defined_variable is None:
                    slacks.append(0.0 if met else slack)
                    phrases.append("met" if met else "slack")
                elif piece.fits_data:
                    worst.append(met)
                if piece.fits_data or not met or "x" not in piece.argument.parts:
                    continue
                function = function.inner
            elif isinstance(function, Opaque) and function.is_constraint:
                z, small = _own_rows(function, z)
                function = Nonpositive()
                piece = replace(piece, argument=Affine(len(z)))
            if function.is_linear_constraint and z.size:
                slacks.append(float(np.min(-z * (z < -small))) + 0.0)
            if isinstance(function, Zero):
                phrases.append("1 equality" if len(z) == 1 else f"{len(z)} equalities")
            elif (activity := function.activity(z[: len(small)], weight, small)) is not None:
                phrase, chosen = activity
                phrases.append(f"{chosen.sum()} of {len(chosen)} {phrase}")
                names = range(len(chosen)) if "groups" in phrase else _row_names(piece, data)
                places += [names[k] for k in np.flatnonzero(chosen).tolist()]
        if len(worst) > 1:
            phrases.append(f"{sum(worst)} of {len(worst)} scenarios worst")
            places += np.flatnonzero(worst).tolist()
        kind = next(name for base, name in _KINDS.items() if isinstance(formulation.terms.get(label), base))
        slack = min(slacks, default=nan) if kind == "constraint" else nan
        found.append(Condition(label, kind, value, slack, "; ".join(phrases), tuple(dict.fromkeys(places))))
    return tuple(found)


def _is_residual(piece: Piece, data: Data) -> bool:
    return piece.argument.parts.get("x") is data.A and piece.argument.offset == Ref("y")


def _at_residual(piece: Piece, data: Data, fit: Solution) -> Piece:
    """The piece with the residual put in, which saves a pass over A."""
    if not (piece.fits_data and _is_residual(piece, data)):
        return piece
    return replace(piece, argument=replace(piece.argument, parts={}, offset=-fit.residual))


def _sizes(piece: Piece, data: Data, fit: Solution, values: Mapping[str, Any]) -> Array:
    """The size of the numbers that are summed in each row of a piece's argument."""
    argument, part = piece.argument, piece.argument.parts.get("x", 0.0)
    sizes = np.abs(argument.offset_at(values))
    if piece.fits_data:
        # An offset in y adds only its rounding, and must not make every residual look like zero.
        sizes = np.full(argument.rows, largest(fit.residual) + 1e-3 * largest(sizes))
    else:
        # A polish leaves exact zeros, so a small coefficient is only small. A solver's errors are spread evenly.
        x = np.abs(fit.x) if fit.polished else np.full(data.n, largest(fit.x))
        sizes = sizes + (abs(part) * np.resize(x, argument.rows) if isinstance(part, float) else abs(part) @ x)
    return sizes if argument.row_weights is None else sizes * argument.row_weights


def _own_rows(function: Opaque, x: Array) -> tuple[Array, Array]:
    """A user's inequalities as z ≤ 0, and what counts as zero in each row."""
    built = [c for c in function.build(cp.Variable(len(x), value=x)) if isinstance(c, cp.constraints.Inequality)]
    rows = [(np.ravel(c.expr.value), ROUGH * max(largest(np.ravel(side.value)) for side in c.args)) for c in built]
    return np.concatenate([[], *(z for z, _ in rows)]), np.concatenate([[], *(small + 0 * z for z, small in rows)])


def _row_names(piece: Piece, data: Data) -> Any:
    """For each row of a piece: the row of the data, or the one column that it reads, or else its position."""
    rows, part = piece.argument.rows, piece.argument.parts.get("x")
    if piece.fits_data:
        return [data.rows[k % data.m] if data.rows else k % data.m for k in range(rows)]
    columns = data.columns or range(data.n)
    if isinstance(part, float):
        return columns
    if sparse.issparse(part) and (np.diff((picks := sparse.csr_array(part)).indptr) == 1).all():
        return [columns[j] for j in picks.indices.tolist()]
    return range(rows)
