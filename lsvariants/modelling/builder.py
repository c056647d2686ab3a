"""Pieces become a cvxpy.Problem here."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import cvxpy as cp
import numpy as np

from ..arrays import Array, Weight, without_negative_dust
from ..functions import Function
from ..functions.base import weighted, weighted_sum

FAR = 1e5  # the largest offset or weight that a solver is shown, where a larger one changes nothing


def assembled(stated: Iterable[tuple[Function, Any]], constraints: Sequence[Any] = ()) -> Any:
    summands, constraints = [], list(constraints)
    for function, expression in stated:
        if function.is_constraint:
            constraints += expression if isinstance(expression, list) else [expression]
        else:
            summands.append(expression)
    return cp.Problem(cp.Minimize(sum(summands[1:], summands[0]) if summands else 0), constraints)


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
        piece.function.settings(lambda setting: varying.update({f"setting {len(varying)}": setting}))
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
    """The problem that a solver gets. Its weights and offsets c are Parameters, so a sweep compiles it once.

    weight·φ(Dx − c) would not be DPP, so a variable stands between the two: z = Dx − c, whose
    multiplier is the u of the KKT conditions, or the epigraph variable that CVXPY would add anyway.
    """

    def __init__(self, numbers: Numbers) -> None:
        self.x = cp.Variable(numbers.pieces[0].D.shape[1])
        self._parameters = [
            {name: cp.Parameter(np.shape(value), nonneg=name != "c", value=value) for name, value in varying.items()}
            for varying in numbers.varying
        ]
        self.is_dpp = all(piece.function.is_exact for piece in numbers.pieces)
        self._own_arguments: list[Any] = []
        self._stated: list[tuple[Function, Any]] = []
        self._links = list(map(self._add, numbers.pieces, self._parameters))
        for z in self._own_arguments:  # CVXPY would work out its own variables from these, even outside the domain
            z.value = None
        self.problem = assembled(self._stated, [link for links in self._links for _, link in links])

    def _add(self, piece: NumericPiece, numbers: dict[str, Any]) -> list[tuple[float, Any]]:
        """State the piece, and return the constraints whose duals, times these factors, sum to its u."""
        settings = iter(numbers.values())  # they come first
        function, affine = piece.function.settings(lambda _: next(settings)), piece.D.expression(self.x)
        affine, weight = affine - numbers["c"] if piece.has_offset else affine, numbers.get("weight", piece.weight)
        if function.is_linear_constraint:
            return [(1.0, function.expression(1.0, affine))]
        if function.is_quadratic and not piece.has_offset:  # DPP as it is, and u = weight·z
            self._stated.append((function, function.expression(weight, affine)))
            return []
        z, rows = cp.Variable(len(piece.c)), len(piece.c) - function.epigraph_rows
        if function.slopes and (function.separable or not piece.D.is_dense):  # it states D once for each slope
            z = z if function.separable else cp.Variable()
            self._stated.append((function, weighted_sum(weight, z)))
            return [(slope, (-affine if slope == -1 else weighted(slope, affine)) <= z) for slope in function.slopes]
        if not function.is_exact:  # a typical value: after recentring, −c is z at the best point so far
            z.value = -piece.c if piece.c[:rows].any() else np.resize([1.0, -0.7, 0.4], len(piece.c))
            self._own_arguments.append(z)
        levels = [z[row] for row in range(rows, len(piece.c))]
        self._stated.append((function, function.expression(weight, z[:rows] if levels else z, *levels)))
        return [(1.0, affine == z)]

    def assign(self, numbers: Numbers) -> None:
        for varying, parameters in zip(numbers.varying, self._parameters, strict=True):
            for name, value in varying.items():
                if not np.array_equal(parameters[name].value, value):  # CVXPY's checks are slow
                    parameters[name].value = value

    def unpacked(self, solution: Any, pieces: Sequence[NumericPiece]) -> tuple[Array, list[Array]]:
        """x and each piece's multiplier, from a solution as CVXPY's chain returns it."""
        x = np.array(solution.primal_vars[self.x.id], dtype=float).ravel()

        def multiplier(piece: NumericPiece, links: list[tuple[float, Any]]) -> Array:
            duals = (factor * np.ravel(solution.dual_vars.get(link.id, 0.0)) for factor, link in links)
            return sum(duals, np.zeros(len(piece.c))) if links else piece.weight * piece.D.dot(x)

        return x, list(map(multiplier, pieces, self._links))

    def objective_mismatch(self, solution: Any) -> float:
        """How far the solver's objective, which is that of its own extra variables, is from the true one."""
        self.problem.unpack(solution)
        if not np.isfinite(value := self.problem.value):
            for z in self._own_arguments:
                z.value = without_negative_dust(z.value)
            value = self.problem.objective.value
        return float(abs(value - solution.opt_val))
