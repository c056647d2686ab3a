"""Which solution to return where the problem leaves a choice."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, lsmr

from ...arrays import EPS, Array, without_negative_dust
from ..linalg.maps import Dense, Selection
from ..linalg.svd import split_range
from ..problem import Point, Problem

LARGEST_DENSE = 2e6  # entries


def without_idle_entries(problem: Problem, point: Point) -> Point:
    """Start from zero the entries that only their own bounds and penalties see, as under a zero column of A."""
    idle = np.ones(problem.size, dtype=bool)
    for block in problem.blocks:
        if block.fits_data or block.function.epigraph_rows or not isinstance(block.D, Selection):
            idle &= block.D.column_norms == 0
    if not idle.any():
        return point
    multipliers = [
        u * (block.D.magnitudes.dot(1.0 * idle) == 0) for block, u in zip(problem.blocks, point.u, strict=True)
    ]
    return problem.point(np.where(idle, 0.0, point.x), multipliers)


def within_domain(problem: Problem, point: Point) -> Point:
    """The point or, if a user's own term has no value there, the same without its negative dust."""
    with np.errstate(all="ignore"):
        values = [
            block.function.value(z, block.weight) + block.function.violation(z, block.weight, np.ones(len(z)))
            for block, z in zip(problem.blocks, point.z, strict=True)
            if not block.function.is_exact
        ]
    return point if np.isfinite(values).all() else problem.point(without_negative_dust(point.x), point.u)


class LeastNorm:
    """If the loss is alone and has many minimisers, the one whose n coefficients are least in the user's units."""

    def __init__(self, n: int) -> None:
        self.n = n
        self._shorten: Callable[[Array], Array | None] | None = None  # it depends on no parameter

    def of(self, problem: Problem, x: Array) -> Array | None:
        first, *others = problem.blocks
        if first.function.is_constraint or any(b.function.is_constraint or np.any(b.weight) for b in others):
            return None
        if isinstance(first.D, Selection) or problem.size > self.n + 1:
            return None
        if self._shorten is None:
            units, D = problem.x_units[: self.n], first.D
            counted = np.reshape(np.asarray(first.weight) > 0, (-1, 1))
            if not isinstance(D, Dense) and D.shape[0] * D.shape[1] > LARGEST_DENSE:
                self._shorten = partial(_iterated, sparse.csc_array(D.matrix * counted), units)
            else:
                self._shorten = _factored(
                    D.dense(np.arange(problem.size)) * counted, units, float(np.max(problem.amplification))
                )
        return self._shorten(x)


def _factored(D: Array, units: Array, amplification: float) -> Callable[[Array], Array | None]:
    n = len(units)
    share = np.linalg.lstsq(D[:, n:], D[:, :n])[0]  # the intercept takes what it can of each column, at no cost
    M = D[:, :n] - D[:, n:] @ share
    M[:, np.linalg.norm(M, axis=0) < 100 * EPS] = 0.0
    # Columns in no dependency keep their entries, or mixed units would turn rounding into a direction.
    dependent = (1 - np.square(split_range(M, 2 * amplification)[2]).sum(axis=0) > 1e-13).nonzero()[0]
    if not dependent.size:
        return lambda x: None
    dependent = dependent[np.argsort(units[dependent], kind="stable")]
    rows = split_range(M[:, dependent], 2 * amplification)[2]
    Q, R, order = linalg.qr((rows / units[dependent]).T, mode="economic", pivoting=True)

    def shorten(x: Array) -> Array:
        shortest = x.copy()
        shortest[dependent] = Q @ linalg.solve_triangular(R, (rows @ x[dependent])[order], trans="T") / units[dependent]
        shortest[n:] += share @ (x - shortest)[:n]
        return shortest

    return shorten


def _iterated(D: sparse.csc_array, units: Array, x: Array) -> Array | None:
    """The same for a large sparse matrix: LSMR from zero stays in the row space."""
    n = len(units)
    M, extra = D[:, :n] @ sparse.diags_array(1 / units), D[:, n:].toarray()
    inverse = np.linalg.pinv(extra)

    def centred(v: Array) -> Array:
        return v - extra @ (inverse @ v)

    operator = LinearOperator(M.shape, lambda v: centred(M @ v), lambda v: M.T @ centred(v), dtype=float)
    own = x[:n] * units
    shortest, stop = lsmr(operator, operator @ own, atol=1e-15, btol=1e-15, conlim=0, maxiter=max(10 * n, 1000))[:2]
    if stop == 7 or np.linalg.norm(shortest) >= np.linalg.norm(own) * (1 - 1e-13):
        return None
    return np.append(shortest / units, x[n:] + inverse @ (M @ (own - shortest)))
