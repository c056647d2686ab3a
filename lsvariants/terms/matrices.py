"""Matrices that terms build from their arguments: differences, and the factor of a PSD matrix."""

from math import comb
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .. import entries
from ..arrays import EPS, Array, Matrix, picked
from ..data import Data
from ..labels import is_labelled, label_order, row_labels
from .pieces import selection

LARGEST_EIGENPROBLEM = 200  # for a sparse matrix; a larger one gets a sparse factor


def differences(shape: tuple[int, ...], order: int) -> Matrix:
    """The differences of this order along each axis of an array that is stored row by row."""
    cells = np.arange(np.prod(shape)).reshape(shape)
    windows = [
        np.lib.stride_tricks.sliding_window_view(cells, order + 1, axis=axis).reshape(-1, order + 1)
        for axis, length in enumerate(shape)
        if length > order
    ]
    signed = [(-1.0) ** (order - k) * comb(order, k) for k in range(order + 1)]
    return _stencil_rows(np.vstack([np.zeros((0, order + 1), dtype=int), *windows]), signed, cells.size)


def uneven_differences(gaps: Array, order: int) -> Matrix:
    """D_1 is the first difference, and D_{j+1} = D_1·diag(j/(t_{i+j} − t_i))·D_j for the `gaps` t_{i+1} − t_i."""
    result = differences((len(gaps) + 1,), 1)
    for j in range(1, min(order, len(gaps) + 1)):
        spans = np.lib.stride_tricks.sliding_window_view(gaps, j).sum(axis=1)
        result = differences((len(spans),), 1) @ sparse.diags_array(j / spans) @ result
    return sparse.csr_array(result).sorted_indices()


def gradients(shape: tuple[int, ...]) -> Matrix:
    """For each cell in turn, its forward difference along each axis; that is zero at the axis's end."""
    cells = np.arange(np.prod(shape)).reshape(shape)
    following = [cells.take(np.arange(1, length + 1), axis, mode="clip") for axis, length in enumerate(shape)]
    return picked(np.stack(following, axis=-1).ravel(), cells.size) - picked(cells.repeat(len(shape)), cells.size)


def graph_differences(edges: Array, n: int, order: int) -> Matrix:
    """The incidence matrix E for order 1, then EᵀE, E·EᵀE and so on."""
    result = incidence = _stencil_rows(edges, [-1.0, 1.0], n)
    for step in range(1, order):
        result = (incidence.T if step % 2 else incidence) @ result
    return sparse.csr_array(result)


def _stencil_rows(columns: Array, stencil: list[float], n: int) -> Matrix:
    starts = np.arange(len(columns) + 1) * len(stencil)
    return sparse.csr_array((np.tile(stencil, len(columns)), columns.flatten(), starts), shape=(len(columns), n))


def column_positions(members: Any, name: str, data: Data) -> Array:
    """Positions from a list of column positions or, for a data frame, of column names."""
    members = list(members)
    if all(isinstance(member, int | np.integer) and not isinstance(member, bool) for member in members):
        if stray := [member for member in members if not 0 <= member < data.n]:
            raise ValueError(f"{name} has index {stray[0]}, but the columns of A are 0 to {data.n - 1}")
        return np.array(members, dtype=np.intp)
    known = {label: position for position, label in enumerate(data.columns or ()) if isinstance(label, str)}
    if stray := [member for member in members if not isinstance(member, str) or member not in known]:
        raise ValueError(f"{name} has {stray[0]!r}, which is neither a column index nor a column name")
    return np.array([known[member] for member in members], dtype=np.intp)


def rounding_of(value: Any) -> float:
    return float(np.max(entries.rounding_of(value)))


def square_matrix(value: Any, name: str, data: Data) -> Matrix:
    P = data.acting_on_x(value, name)
    if P.shape[0] != data.n:
        raise ValueError(f"{name} must be {data.n}×{data.n}, not of shape {P.shape}")
    if is_labelled(value) and value.ndim == 2:
        if row_labels(value) is None:  # its rows are in the order of its own columns
            return P[label_order(value.columns, data.columns, name, "columns")]
        own = tuple(value.columns.tolist()) if set(value.index) == set(value.columns) else None
        return P[label_order(value.index, data.columns or own, name, "columns")]
    return P


def psd_factor(P: Matrix, name: str, rounding: float) -> Matrix:
    """F with FᵀF = P. Scaling P to a unit diagonal first makes the test of its sign free of units."""
    n, diagonal = P.shape[0], P.diagonal()
    tolerance, refusal = 10 * n * rounding, f"{name} must be positive semidefinite"
    if diagonal.min() < -tolerance * max(diagonal.max(), 0):
        raise ValueError(f"{refusal}, but its diagonal has {diagonal.min():g}")
    if (P != 0).sum() == np.count_nonzero(diagonal):
        return selection(np.arange(n), n, np.sqrt(np.maximum(diagonal, 0)))
    sizes = np.sqrt(np.where(diagonal > 0, diagonal, np.abs(P).max()))
    unit = sparse.diags_array(1 / sizes) @ P @ sparse.diags_array(1 / sizes)
    if abs(unit - unit.T).max() > max(tolerance, 1e-10):
        raise ValueError(f"{name} must be symmetric")
    unit = (unit + unit.T) / 2
    if sparse.issparse(unit) and n > LARGEST_EIGENPROBLEM:
        shifted = sparse.csc_array(unit + 100 * rounding * sparse.eye_array(n))
        lu = splu(shifted, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        if (pivots := lu.U.diagonal()).min() <= 0:
            raise ValueError(f"{refusal}, but has a negative eigenvalue")
        root = sparse.diags_array(pivots**-0.5) @ sparse.csc_array(lu.U)[:, lu.perm_c]
        return sparse.csr_array(root @ sparse.diags_array(sizes))
    eigenvalues, vectors = np.linalg.eigh(unit.toarray() if sparse.issparse(unit) else unit)
    if eigenvalues[0] < -max(tolerance, 1e-11) * eigenvalues[-1]:
        raise ValueError(
            f"{refusal}, but has a negative eigenvalue, {eigenvalues[0] / eigenvalues[-1]:.2g} of its largest"
        )
    kept = eigenvalues > max(n * EPS * eigenvalues[-1], -eigenvalues[0])
    return (vectors[:, kept] * np.sqrt(eigenvalues[kept])).T * sizes
