"""Solve the problem of one face by singular values, where its condition is too poor for a factorisation."""

import numpy as np

from ...arrays import EPS, Array, largest, norm
from .basis import Basis
from .kkt import Curved, Solver

RAY = 1e8  # the length of a step that has no end
RANK_TOLERANCE = 8 * EPS  # times √columns and the largest singular value
PROJECTION_ROUNDING = 100 * EPS  # what is left of a vector after projecting out a subspace that holds it


def split_range(matrix: Array, margin: float, full: bool = False) -> tuple[Array, Array, Array, Array]:
    """U, the singular values that rounding cannot explain, Vᵀ, and the remaining rows of Vᵀ."""
    U, values, Vt = np.linalg.svd(matrix, full_matrices=full and len(matrix) < matrix.shape[1])
    rank = np.count_nonzero(values > RANK_TOLERANCE * margin * np.sqrt(matrix.shape[1]) * values.max(initial=0))
    return U[:, :rank], values[:rank], Vt[:rank], Vt[rank:]


def orthogonal_solver(
    curved: Curved, basis: Basis, E: Array, g_noise: float, e_noise: float, forgiving: bool
) -> Solver:
    """H = LᵀL is never formed, so its condition is not squared.

    A `forgiving` one ignores the gradients that rounding explains, for which a nearly singular face would move far.
    """
    k = len(basis.free)
    L = np.vstack([np.zeros((0, k)), *(curvature.root(basis.matrix(D)) for D, curvature in curved)])
    units = 1 / np.maximum(np.linalg.norm(L, axis=0), 1.0)
    L, E = L * units, E * units
    lengths = np.where(E.any(axis=1), np.linalg.norm(E, axis=1), 1.0)
    left, equality_values, constrained, loose = split_range(E / lengths[:, None], 1, full=True)
    _, values, bent, _ = split_range(L @ loose.T, 1 / np.sqrt(max(k, 1)) if forgiving else 1)

    def solve(g: Array, e: Array) -> tuple[Array, Array]:
        g, e = g * units, e / lengths
        p = (e @ left / equality_values) @ constrained
        slope = loose @ (g + (L @ p) @ L)
        along = bent @ slope
        p -= ((along * (np.abs(along) >= forgiving * g_noise / 4) / values**2) @ bent) @ loose
        multipliers = -left @ (constrained @ (g + (L @ p) @ L) / equality_values)
        flat, unmet = slope - along @ bent, e - left @ (e @ left)
        if (largest(flat @ loose) if forgiving else norm(flat)) > g_noise + PROJECTION_ROUNDING * norm(slope):
            p -= RAY * (flat - (bent @ flat) @ bent) @ loose / norm(flat)
        if norm(unmet * lengths) > e_noise + PROJECTION_ROUNDING * norm(e):
            multipliers -= RAY * (unmet - left @ (unmet @ left)) / norm(unmet)
        return p * units, multipliers / lengths

    return solve
