"""One decomposition for every point of a quadratic model's path: ½‖Zx − y‖² + t·½‖Lx − c‖², for any t."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from scipy import linalg

from .. import inputs
from ..arrays import EPS, Array, power_of_two, row_dots
from ..solving.problem import Block, Problem
from .subspaces import r_factor

Decomposition = TypeVar("Decomposition")


def is_wide(columns: int, rows: int) -> bool:
    """Whether it pays to work in the span of the rows."""
    return columns > 2 * rows + 50


def seen_directions(U: Array, diagonal: Array) -> Array:
    """A basis of all that x can do under the rows U and a diagonal curvature Λ: Λ⁻¹Uᵀ, and the entries with no Λ."""
    on, off = np.flatnonzero(diagonal), np.flatnonzero(diagonal == 0)
    root = np.sqrt(diagonal[on, None])
    curved = np.linalg.qr(U[:, on].T / root)[0] / root
    flat = np.linalg.qr(U[:, off].T)[0]
    N = np.zeros((len(diagonal), curved.shape[1] + flat.shape[1]))
    N[on, : curved.shape[1]], N[off, curved.shape[1] :] = curved / np.linalg.norm(curved, axis=0), flat
    return N


def penalties_of(problem: Problem) -> list[Block]:
    return [block for block in problem.blocks[1:] if np.any(block.weight)]


class Pencil:
    """The generalised SVD: an X for which ZX and LX have orthogonal columns, of squared norms `fit` and `cost`."""

    def __init__(self, problem: Problem) -> None:
        self._loss, self._penalties = problem.blocks[0], penalties_of(problem)
        rows = sum(len(b.c) for b in problem.blocks if b is self._loss or not b.D.is_selection)
        inputs.refuse_huge(
            1, 8 * problem.size * (rows if is_wide(problem.size, rows) else problem.size), "this analysis"
        )
        every = np.arange(problem.size)
        self._root, Z = np.sqrt(self._loss.weight), self._loss.D.dense(every)  # the rows hold their own weights
        Z = self._root * (r_factor(Z) if len(Z) > problem.size + 1 else Z)
        diagonal, L = np.zeros(problem.size), np.zeros((0, problem.size))
        for block in self._penalties:
            if (D := block.D).is_selection:
                diagonal += np.bincount(D.columns, block.weight * D.values**2, problem.size)
            else:
                L = np.vstack([L, (D.dense(every).T * np.sqrt(block.weight)).T])
        on, N = np.flatnonzero(diagonal), None
        if is_wide(problem.size, len(Z) + len(L)):
            N = seen_directions(np.vstack([Z, L]), diagonal)
            Z, L = Z @ N, r_factor(np.vstack([L @ N, np.sqrt(diagonal[on, None]) * N[on]]))
        else:
            L = np.vstack([L, np.diag(np.sqrt(diagonal))[on]])
        of_fit, of_cost = np.linalg.norm(Z, axis=0), np.linalg.norm(L, axis=0)
        both = (of_fit > 0) & (of_cost > 0)
        balance = np.median(of_fit[both] / of_cost[both]) if both.any() else 1.0  # so that neither drowns the other
        Q, inverse = _orthonormalised(np.vstack([Z, balance * L]))
        _, cosines, Vt = np.linalg.svd(Q[: len(Z)], full_matrices=False)
        V = Vt.T
        self.fit, self.cost = cosines**2, np.square(Q[len(Z) :] @ V).sum(axis=0) / balance**2
        self.fit[cosines < len(Q) * EPS] = 0.0
        self._X = inverse @ V if N is None else N @ (inverse @ V)

    def _gains(self, t: Array | float) -> Array:
        total = self.fit + np.multiply.outer(t, self.cost)
        return np.divide(1, total, out=np.zeros_like(total), where=total > 0)

    def trace(self, t: float) -> float:
        return float(self.fit @ self._gains(t))

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array, Array]:
        """ZX, its squares, and the gradients of y and of c on each direction."""
        B = self._loss.D.times(self._X * (self._root * (self.fit > 0)))
        gradient = sum((block.D.adjoint(block.weight * block.c) for block in self._penalties), np.zeros(len(self._X)))
        return B, B * B, (self._root * self._loss.c) @ B, gradient @ self._X

    def residuals_and_leverages(self, t: Array) -> tuple[Array, Array]:
        """For each row of t and each row of the loss: under that row's own t or, if t is a column, one for all."""
        B, squares, of_y, of_c = self._by_row
        if t.shape[1] == 1:
            gains = self._gains(t[:, 0])
            return (gains * (of_y + t * of_c) / self._root) @ B.T - self._loss.c, gains @ squares.T
        found = np.empty((2, *t.shape))
        for k, own in enumerate(t):
            gains = self._gains(own)
            moves = gains * (of_y + np.multiply.outer(own, of_c))
            found[:, k] = row_dots(B, moves), row_dots(squares, gains)
        return found[0] / self._root - self._loss.c, found[1]


def _orthonormalised(M: Array) -> tuple[Array, Array]:
    """Q with orthonormal columns that span M's, and T with MT = Q."""
    units = power_of_two(np.linalg.norm(M, axis=0))[:, None]
    Q, R = np.linalg.qr(M / units.T)
    if len(R) == M.shape[1] and linalg.lapack.dtrcon(R)[0] > np.sqrt(EPS):
        return Q, linalg.lapack.dtrtri(R)[0] / units
    U, values, Vt = np.linalg.svd(R, full_matrices=False)
    rank = np.count_nonzero(values > len(M) * EPS * values[0])
    return Q @ U[:, :rank], Vt[:rank].T / values[:rank] / units


class Pencils(Generic[Decomposition]):
    """Keeps the last decomposition for as long as the penalties stay in proportion."""

    def __init__(self, decompose: Callable[[Problem], Decomposition]) -> None:
        self._decompose, self._weights = decompose, np.zeros(0)
        self._last: Decomposition | None = None

    def _factor(self, weights: Array) -> float | None:
        if self._weights.shape != weights.shape or not self._weights.any():
            return None
        factor = weights.sum() / self._weights.sum()
        return factor if (np.abs(weights - factor * self._weights) <= 100 * EPS * weights).all() else None

    def of(self, problem: Problem) -> tuple[Decomposition, float]:
        """A decomposition, and the t at which it is this problem."""
        weights = _all_weights(problem)
        if self._last is None or (factor := self._factor(weights)) is None:
            self._last, self._weights, factor = self._decompose(problem), weights, 1.0
        return self._last, factor

    def shared(self, problem: Problem) -> tuple[Decomposition, float] | None:
        """The same, but only once a second point shows that it will serve many, and only if all is quadratic."""
        if not is_quadratic(problem):
            return None
        if self._factor(weights := _all_weights(problem)) is None:
            self._last, self._weights = None, weights
            return None
        return self.of(problem) if weights.any() else None


def is_quadratic(problem: Problem) -> bool:
    loss = problem.blocks[0]
    return loss.fits_data and all(block.function.is_quadratic for block in [loss, *penalties_of(problem)])


def _all_weights(problem: Problem) -> Array:
    return np.concatenate([[], *(np.ravel(block.weight) for block in problem.blocks[1:])])
