"""The Hessians of a stack of small problems, factorised in one call as a band that is zero between them."""

from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import lapack

from ...arrays import EPS, Array, Weight
from ...functions.curvature import Curvature
from .factors import Inverse, cholesky_inverse
from .kkt import REGULARISATION, Curved
from .maps import Map

_squares: WeakKeyDictionary[Map, Array] = WeakKeyDictionary()


@cache
def _band(size: int) -> tuple[Array, Array, Array]:
    """The row and the column of each place in LAPACK's storage of a full lower band, and whether there is one."""
    columns, depths = np.divmod(np.arange(size * size), size)
    return np.minimum(columns + depths, size - 1), columns, columns + depths < size


def _as_bands(matrices: Array) -> Array:
    rows, columns, is_inside = _band(size := matrices.shape[-1])
    return matrices.reshape(-1, size * size).take(rows * size + columns, axis=1) * is_inside


def _row_squares(D: Map) -> Array:
    if D not in _squares:
        _squares[D] = _as_bands(D.array[:, :, None] * D.array[:, None])
    return _squares[D]


def _flat_rows(D: Map, curvature: Curvature) -> Array:
    """For each problem, the rows W that take WᵀW from the Hessian: one along each group's direction."""
    assert curvature.direction is not None
    along = (np.sqrt(curvature.height) * curvature.direction).reshape(D.copies, 1, -1)
    if curvature.groups is None or len(curvature.groups.sizes) == D.copies:
        return (along[:, 0] @ D.one.array)[:, None]
    labels = curvature.groups.labels[: D.one.shape[0]]
    members = along * (labels == np.arange(labels[-1] + 1)[:, None])
    return (members.reshape(-1, len(labels)) @ D.one.array).reshape(D.copies, -1, D.one.shape[1])


def stacked_inverse(curved: Curved, copies: int, diagonal: Array) -> Inverse:
    """Of diag(diagonal) + Σ DᵀHD."""
    size, heights = len(diagonal) // copies, list[tuple[Map, Weight]]()
    for D, curvature in curved:
        if D.is_selection:
            diagonal = diagonal + np.bincount(D.columns, curvature.height * D.values**2, len(diagonal))
        else:
            heights.append((D.one, curvature.height))
    flat = [_flat_rows(D, curvature) for D, curvature in curved if curvature.direction is not None]
    diagonals = diagonal.reshape(copies, size)
    if not flat and (invert := _shared_inverse(heights, diagonals)):
        return invert
    # A singular face gets a long step. It must not stop the factorisation of the others.
    for slight in 0.0, 100 * EPS, EPS**0.5:
        bands = _bands(heights, flat, diagonals)
        if slight:
            bands[:, ::size] += REGULARISATION + slight * (bands[:, ::size] + sum((W * W).sum(axis=1) for W in flat))
        factor, failed = lapack.dpbtrf(bands.reshape(-1, size).T, lower=True, overwrite_ab=True)
        if not failed:
            break
    else:
        raise np.linalg.LinAlgError
    return lambda right: lapack.dpbtrs(factor, right, lower=True)[0]


def _bands(heights: list[tuple[Map, Weight]], flat: list[Array], diagonals: Array) -> Array:
    (copies, size), parts = diagonals.shape, []
    for D, height in heights:
        parts.append(
            height.reshape(copies, -1) @ _row_squares(D) if np.ndim(height) else _as_bands(height * D.dense_gram)
        )
    parts += [_as_bands(-W.transpose(0, 2, 1) @ W) for W in flat]
    parts.sort(key=len)
    bands = parts.pop() if parts else np.zeros((1, size * size))
    bands = bands if len(bands) == copies else bands.repeat(copies, axis=0)
    for part in parts:
        bands += part
    bands[:, ::size] += diagonals
    return bands


def _shared_inverse(heights: list[tuple[Map, Weight]], diagonals: Array) -> Inverse | None:
    """One factorisation for all, if they have one Hessian, as right-hand sides do at first."""
    each = [(D, np.reshape(height, (len(diagonals) if np.ndim(height) else 1, -1))) for D, height in heights]
    if not all((rows[-1] == rows[0]).all() and (rows == rows[0]).all() for rows in (diagonals, *(h for _, h in each))):
        return None
    H = np.diag(diagonals[0]) + sum(D.dense_gram * h[0] if h.size == 1 else D.array.T * h[0] @ D.array for D, h in each)
    invert = cholesky_inverse(H, safely=False)
    return invert and (lambda right: invert(right.reshape(len(diagonals), -1).T).T.ravel())
