"""Measure a solver's raw answer against a reference solution, in terms that are free of units.

The certificate puts the optimum within `uncertainty` of the certified objective. So the distance of
any other objective from that one, plus the uncertainty, bounds its distance from the optimum.
"""

from contextlib import suppress
from dataclasses import replace
from math import inf, nan
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import norm as sparse_norm

from ..arrays import EPS, TINY, Array, largest, norm
from ..data import Data
from ..errors import InaccurateError, SolveError
from ..functions import Epigraph
from ..inputs import LARGEST_ENTRY
from ..modelling.formulation import Formulation
from ..results import Solution
from ..terms.pieces import Affine, Piece, Values
from .running import Job

ERRORS = ("optimality", "violation", "objective_error", "x_error")
NEGLIGIBLE = 1e-6  # a coefficient whose effect is below this share of the largest counts as zero


def reference_solutions(job: Job, tolerance: float) -> list["ReferenceSolution"]:
    """One for each point of the job."""
    points, workspace = job.points(), job.model.workspace
    fits: Any = None
    if job.grids:
        with suppress(SolveError):  # then each point fails or succeeds alone
            fits = job.sweep(job.at(points[0]), tolerance=tolerance)
    fits = fits or [_certified(job, values, tolerance) for values in points]
    norms = _column_norms(workspace.formulation.data)
    return [
        ReferenceSolution(workspace.suited(values), values, fit, norms)
        for values, fit in zip(points, fits, strict=True)
    ]


def _certified(job: Job, values: Values, tolerance: float) -> Solution | SolveError:
    try:
        return job.at(values).solve(tolerance=tolerance)
    except InaccurateError as error:
        return error.best if error.best is not None and error.best.optimality < 1 else error
    except SolveError as error:
        return error


def _column_norms(data: Data) -> Array:
    if not data.m:  # a whole CVXPY problem
        return np.ones(data.n)
    if sparse.issparse(data.A):
        norms = sparse_norm(data.A, axis=0)
    else:
        norms = np.linalg.norm(data.A - data.A[0] if data.intercept else data.A, axis=0)
    return np.where(norms > 0, norms, np.median(norms[norms > 0]) if norms.any() else 1.0)


class ReferenceSolution:
    """Our certified solution of one problem. Where there is none, it can measure only the violation."""

    def __init__(self, formulation: Formulation, values: Values, fit: Solution | SolveError, norms: Array) -> None:
        self.formulation, self.values, self.norms = formulation, values, norms
        self.fit = fit if isinstance(fit, Solution) else None
        self.failure = fit if isinstance(fit, SolveError) else None
        self.uncertainty = inf if self.fit is None else self.fit.optimality
        y = values["y"] if formulation.data.m else np.ones(1)
        self.level = float(np.mean(y)) * formulation.data.intercept
        self.y_size = norm(y - self.level) or 1.0
        self.constraints = [piece for piece in formulation.pieces if piece.function.is_constraint]
        if self.fit is not None:
            terms = self._terms(self.fit.x, self.fit.intercept)
            self.optimum, self.unit = terms.sum(), self._objective_unit(np.abs(terms).sum())

    def measure(self, x: Array, intercept: float) -> dict[str, Any]:
        """`least_error` is the part of `optimality` that our own uncertainty cannot explain."""
        if not largest(np.append(x, intercept)) < LARGEST_ENTRY:  # NaN, or too large to square
            return dict.fromkeys((*ERRORS, "least_error"), inf) | {"support_right": False}
        violation = self._violation(x, intercept)
        error = x_error = nan
        support = None
        if self.fit is not None:
            error = np.nan_to_num(abs(self._terms(x, intercept).sum() - self.optimum) / self.unit, nan=inf, posinf=inf)
            x_error = norm(x - self.fit.x) / (norm(self.fit.x) or norm(self.y_size / self.norms))
            cut = NEGLIGIBLE * self._typical(self.fit.x)
            support = np.array_equal(np.abs(x) > cut, np.abs(self.fit.x) > cut)
        return {
            "optimality": np.maximum(error + self.uncertainty, violation),
            "violation": violation,
            "objective_error": error,
            "x_error": x_error,
            "support_right": support,
            "least_error": np.fmax(error - self.uncertainty, violation),
        }

    def _terms(self, x: Array, intercept: float) -> Array:
        with np.errstate(all="ignore"):  # x may be outside the domain of a user's own penalty
            return np.array(list(self.formulation.term_values(x, intercept, self.values).values()))

    def _objective_unit(self, size: float) -> float:
        """The optimum. Where that is zero, the objective of fitting nothing, or else of a typical x."""
        for x in (np.zeros(len(self.norms)), self.y_size / self.norms):
            idle = np.abs(self._terms(x, self.level)).sum()
            if 0 < idle < inf:
                return size if size > 16 * EPS * idle else idle
        return size or 1.0

    def _typical(self, x: Array) -> Array:
        """How large each coefficient would be if it had the effect on Ax of the one that has most."""
        effect = largest(x * self.norms)
        return (effect if effect > 1e-9 * self.y_size else self.y_size) / self.norms

    def _violation(self, x: Array, intercept: float) -> float:
        if not self.constraints:
            return 0.0
        variables = self.formulation.completed(x, intercept, self.values)
        own = {name: np.abs(value) for name, value in variables.items()}
        typical = own | {"x": self._typical(x if self.fit is None else self.fit.x)}
        return max(self._violation_of(piece, variables, own, typical) for piece in self.constraints)

    def _violation_of(self, piece: Piece, variables: Values, own: Values, typical: Values) -> float:
        function, z, weight = piece.at(variables, self.values)
        sizes = np.concatenate([self._row_sizes(row, own, typical) for row in (piece.argument, *piece.epigraph_rows)])
        if isinstance(function, Epigraph) and not sizes[-1]:  # a bound of zero takes the size of what it bounds
            return function.inner.value(z[:-1], weight) / (function.inner.value(sizes[:-1], weight) + TINY)
        with np.errstate(all="ignore"):
            return function.violation(z, weight, sizes + TINY)

    def _row_sizes(self, row: Affine, own: Values, typical: Values) -> Array:
        """|D||x| + |c|. A row with no offset, such as x_j ≥ 0, has no size of its own and takes a typical x."""
        offset = np.abs(row.offset_at(self.values))
        sizes = replace(row, parts={name: abs(part) for name, part in row.parts.items()}, offset=-offset)
        return np.where(offset > 0, sizes.at(own, self.values), sizes.at(typical, self.values))
