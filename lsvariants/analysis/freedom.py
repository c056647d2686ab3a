"""Degrees of freedom: Σ ∂ŷ_i/∂y_i, from the faces on which a solution lies.

While the faces stay the same, a change dy moves x by the dx that keeps the pinned rows pinned and
minimises Σ ½dzᵀ·curvature·dz. That is linear, dx = K·dy, and the answer is trace(AK) = trace(KA).
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..arrays import Array, Matrix
from ..functions import Face
from ..model import Model
from ..results import Solution
from ..solving.engine import Outcome, Run, Settings
from ..solving.paths.sweep import solve_point
from ..solving.problem import Block
from ..solving.report import solutions
from ..terms.pieces import Values
from .strengths import require_model
from .subspaces import NEGLIGIBLE, dense, dense_null_space, null_space, picked, stacked_rows

Faces = list[tuple[Block, Face]]


def degrees_of_freedom(model: Model, **parameters: Any) -> float:
    """Σ ∂ŷ_i/∂y_i at the solution, the intercept included. Keywords are parameters, as in `solve`.

    For the lasso it counts the nonzeros, for total variation the runs, and for ridge it is Σ σ²/(σ² + γ).

    >>> ls.degrees_of_freedom(ls.total_variation(None, [0, 1, 5, 6], gamma=2))
    2.0
    """
    return next(with_freedom(model, [require_model(model).workspace.parameters.complete(parameters)]))[1]


def with_freedom(model: Model, points: Iterable[Values]) -> Iterator[tuple[Solution, float]]:
    """The solution and its degrees of freedom at each point."""
    pieces = model.formulation.pieces
    if not all(piece.function.is_exact for piece in pieces):
        raise ValueError("model has a term of your own that is not affine, so its degrees of freedom are not known")
    if sum(piece.fits_data for piece in pieces) != 1:
        raise ValueError("model fits y under several matrices, so it has no one fit whose degrees of freedom to count")
    with model.workspace.engine() as engine:
        run = Run(engine, Settings())
        outcomes = [solve_point(run, values, carry=True) for values in points]
        fits = solutions(engine.scaling, outcomes)
        return zip(fits, [_freedom(outcome, model.data.n + model.data.intercept) for outcome in outcomes], strict=True)


def _freedom(outcome: Outcome, coefficients: int) -> float:
    problem, point = outcome.problem, outcome.point
    # A multiplier just inside its limit keeps a row that is about to move among the pinned ones.
    faces = [
        (block, block.function.locate(z, u * (1 - 1e-10), block.weight, 1.0))
        for block, z, u in zip(problem.blocks, point.z, point.u, strict=True)
        if np.any(block.weight)
    ]
    faces.sort(key=lambda pair: not pair[0].fits_data)
    equalities = [_equalities(face) @ block.D.matrix for block, face in faces[1:]]
    N = null_space(stacked_rows(equalities, problem.size), problem.x_units)
    if not N.shape[1]:
        return 0.0
    separate = _separate_directions(faces, N)
    return _trace(faces, N, coefficients) if separate is None else separate


def _equalities(face: Face) -> Matrix:
    """The rows that dz must be orthogonal to."""
    rows = picked(face.active, len(face.z), 1.0 if face.tied is None else face.tied)
    if face.tied is not None:
        rows = rows[1:] - rows[:-1]
    return stacked_rows([rows] if face.normal is None else [rows, face.normal[None]], len(face.z))


def _separate_directions(faces: Faces, N: Matrix) -> float | None:
    """If no two directions share a curved row, as in denoising, each counts the loss's share of its curvature."""
    if not sparse.issparse(N) or faces[0][1].curvature is None or _equalities(faces[0][1]).nnz:
        return None
    diagonals = []
    for block, face in faces:
        if face.curvature is not None:
            if face.is_nonlinear or not sparse.issparse(block.D.matrix):
                return None
            Z = sparse.csr_array(block.D.matrix @ N)
            if np.diff(Z.indptr).max() > 1:
                return None
            diagonals.append(Z.power(2).T @ (face.curvature.height * np.ones(Z.shape[0])))
    total = np.sum(diagonals, axis=0)
    return float(np.sum(diagonals[0][total > 0] / total[total > 0]))


def _trace(faces: Faces, N: Matrix, coefficients: int) -> float:
    """trace(KA) in the coordinates of N, which the pins of all but the loss leave free."""
    loss, face = faces[0]
    # How z moves with x, and how its offset moves with y = Ax: a term's own scalars are no part of A.
    Z, Y = dense(loss.D.matrix @ N), dense(loss.D.matrix[:, :coefficients] @ N[:coefficients])
    roots = [f.curvature.root(dense(block.D.matrix @ N)) for block, f in faces if f.curvature is not None]
    L = np.vstack([np.zeros((0, N.shape[1])), *roots])
    target = np.zeros_like(L)
    if face.curvature is not None:
        target[: len(roots[0])] = face.curvature.root(Y)
    if not (equalities := _equalities(face)).nnz:
        return float(np.sum(_inverse(L).T * target))
    forced, free = _inverse(equalities @ Z) @ (equalities @ Y), dense_null_space(equalities @ Z)
    return float(np.trace(forced + free @ _inverse(L @ free) @ (target - L @ forced)))


def _inverse(M: Array) -> Array:
    return linalg.pinv(M, atol=NEGLIGIBLE, rtol=1e-13)
