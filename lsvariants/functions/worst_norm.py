"""φ(w, p_1, …, p_k) = max ‖w + radius·Σ u_j p_j‖₂ over ‖u‖₂ ≤ 1.

El Ghaoui and Lebret, "Robust solutions to least-squares problems with uncertain data", 1997.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.optimize import brentq

from ..arrays import EPS, TINY, Array, Weight, largest, norm
from .base import Face, Function, weighted

BLOCK = 40  # rows in one cone; a solver's work on a cone grows with a high power of its size


@dataclass(frozen=True, eq=False)
class WorstNorm(Function):
    """max ‖w + `radius`·Σ u_j p_j‖₂ over ‖u‖₂ ≤ 1, where z is w above the `count` vectors p_j.

    Its epigraph is a semidefinite cone, of which we know no faces.
    """

    count: int
    radius: Any
    is_exact = False

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        """φ ≤ t just when [[tI, P, w], [Pᵀ, λI, 0], [wᵀ, 0, t − λ]] ⪰ 0 for some λ.

        Put λ = (t + ν)/2 and M = √2·[w P]: then t is above the eigenvalues of [[0, M], [Mᵀ, C]], C = ν·diag(1, −I).
        That arrow splits into one for each of B blocks of rows, with √B·M_b for M and any corners whose mean is C.
        """
        rows, width = z.size // (1 + self.count), 1 + self.count
        blocks = np.array_split(np.arange(rows), -(-rows // BLOCK))
        columns = np.sqrt(2 * len(blocks)) * cp.reshape(z, (rows, width), order="F")
        sides = [columns[block[0] : block[-1] + 1] for block in blocks]
        mean = cp.Variable(name="nu") * np.diag(np.append(1.0, -np.ones(self.count)))
        passed = [0, *(cp.Variable((width, width), symmetric=True) for _ in blocks[1:]), 0]
        tops = []
        for side, (taken, given) in zip(sides, pairwise(passed), strict=True):
            side = cp.hstack([side[:, :1], self.radius * side[:, 1:]])
            arrow = cp.bmat([[np.zeros((side.shape[0],) * 2), side], [side.T, mean + taken - given]])
            tops.append(cp.lambda_max(cp.symmetric_wrap(arrow)))
        return weighted(weight, cp.max(cp.hstack(tops)))

    def value(self, z: Array, weight: Weight) -> float:
        columns = z.reshape(1 + self.count, -1).T
        w, P = columns[:, 0], self.radius * columns[:, 1:]
        return weight * norm(w + P @ farthest(w, P))

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        return u

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        return 0.0  # the solver's word that u is a subgradient

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        raise TypeError("a semidefinite cone has no faces that we know")

    def settings(self, convert: Callable[[Any], Any]) -> Function:
        return replace(self, radius=convert(self.radius))


def farthest(w: Array, P: Array) -> Array:
    """The unit vector u that makes ‖w + Pu‖₂ largest: a trust-region problem.

    With PᵀP = V·diag(d)·Vᵀ and g = VᵀPᵀw, it is V·g/(max d − d + μ) for the μ ≥ 0 that gives it length 1.
    In the hard case even μ = 0 leaves it short, and the top eigenvector makes up the rest.
    """
    size = max(largest(w), largest(P.ravel()), TINY)
    w, P = w / size, P / size
    d, V = np.linalg.eigh(P.T @ P)
    g, gaps = V.T @ (P.T @ w), d[-1] - d
    lowest = EPS * max(d[-1], norm(g)) + TINY  # a smaller μ changes the value by less than its rounding
    if norm(u := g / (gaps + lowest)) <= 1:
        u[-1] = np.copysign(np.sqrt(max(1 - u[:-1] @ u[:-1], 0.0)), g[-1])
    else:  # μ may be of any size, so look for its logarithm
        ends = np.log([lowest / 2, 2 * norm(g)])
        u = g / (gaps + np.exp(brentq(lambda s: norm(g / (gaps + np.exp(s))) - 1, *ends, xtol=EPS)))
    return V @ (u / norm(u))
