"""The KKT system  H·p + Eᵀλ = −g,  E·p = e  of one face, an equality-constrained least-squares problem.

H may be singular and the rows of E dependent. A slight regularisation then turns the answer into
a very long step along the direction in which the face has no optimum, which the caller cuts short
at the first kink; and where the step is merely not unique, into the shortest one.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...arrays import Array
from ...functions.curvature import Curvature
from .basis import Basis
from .maps import Map

REGULARISATION = 1e-11  # far above rounding, and so far below the pivots that one refinement removes it

Curved: TypeAlias = list[tuple[Map, Curvature]]
Solver: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]


def is_diagonal(D: Map, curvature: Curvature, basis: Basis) -> bool:
    """Whether DᵀHD is diagonal in this basis, but for one direction in each group."""
    if not D.is_selection or curvature.fold is not None:
        return False
    return basis.is_selection or basis.is_disjoint and curvature.groups is None


def diagonal_of(D: Map, curvature: Curvature, basis: Basis) -> Array:
    """Of DᵀHD for a selection D, before any direction is projected out."""
    columns, values = D.columns[: curvature.rows], D.values[: curvature.rows]
    return basis.diagonal(np.bincount(columns, curvature.height * values**2, basis.size))


def refined(apply: Callable[[Array], Array], invert: Callable[[Array], Array], right: Array, times: int = 1) -> Array:
    """Solve with a regularised inverse, and take the regularisation back out."""
    solution = invert(right)
    for _ in range(times):
        solution += invert(right - apply(solution))
    return solution


def augmented(
    apply: Callable[[Array], Array], invert: Callable[[Array], Array], k: int, size: int, refinements: int
) -> Solver:
    """A solver from a system whose unknowns are p, then λ, then any others."""

    def solve(g: Array, e: Array) -> tuple[Array, Array]:
        solution = refined(apply, invert, np.concatenate([-g, e, np.zeros(size - k - len(e))]), refinements)
        return solution[:k], solution[k : k + len(e)]

    return solve
