"""The standard deviations of a matrix's columns, by which `standardize=True` scales them."""

from functools import partial

import numpy as np
from scipy import sparse

from .arrays import EPS, Array, Matrix

ROUNDING = 32 * EPS  # of a column's mean; a total of some thousands of shares varies by less
CHUNK_ENTRIES = 2**18  # so that a large A is never copied whole


def standard_deviations(A: Matrix, sample_weight: Array | None) -> Array:
    """√(Σ_i p_i·(A_ij − mean_j)²) for p the rows' shares of the weight, and 0 for a column constant up to rounding."""
    weights = np.ones(A.shape[0]) if sample_weight is None else sample_weight
    shares = weights / weights.sum()
    moment = partial(_sparse_moment if sparse.issparse(A) else _dense_moment, A, shares)
    mean = shares @ A
    mean = mean + moment(mean, 1)  # takes out the rounding of the first sum
    deviations = np.sqrt(moment(mean, 2))
    return np.where(deviations > ROUNDING * np.abs(mean), deviations, 0.0)


def _dense_moment(A: Array, shares: Array, center: Array, power: int) -> Array:
    step = max(CHUNK_ENTRIES // A.shape[1], 1)
    chunks = (slice(start, start + step) for start in range(0, len(A), step))
    return sum((shares[rows] @ (A[rows] - center) ** power for rows in chunks), np.zeros(A.shape[1]))


def _sparse_moment(A: Matrix, shares: Array, center: Array, power: int) -> Array:
    entries = sparse.coo_array(A)
    per_column, of_entry = partial(np.bincount, entries.col, minlength=A.shape[1]), shares[entries.row]
    # Counted, because in a full column 1 − Σp is rounding, which a large mean would magnify.
    has_zeros = per_column(of_entry > 0) < np.count_nonzero(shares)
    of_zeros = np.where(has_zeros, np.maximum(1 - per_column(of_entry), 0.0), 0.0)
    return per_column(of_entry * (entries.data - center[entries.col]) ** power) + of_zeros * (-center) ** power
