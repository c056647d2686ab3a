"""Array types and the few numerical helpers that every layer uses."""

from collections.abc import Mapping
from functools import reduce
from math import sqrt
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a dense array or a SciPy sparse array
Weight: TypeAlias = Any  # a float, or an array with one entry per row

# What users may bring. A data frame or a Series is an ArrayLike; a dict gives entries by label.
MatrixLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
VectorLike: TypeAlias = ArrayLike | Mapping[Any, float]

EPS = float(np.finfo(float).eps)
TINY = 1e-300
NO_ROWS = np.zeros(0, dtype=np.intp)


def norm(vector: Array) -> float:
    """The 2-norm, without the dispatch cost of `np.linalg.norm`."""
    return sqrt(vector.dot(vector))


def largest(vector: Array) -> float:
    """The largest magnitude, and 0 for an empty vector."""
    sizes = np.abs(vector)
    return float(sizes.item(sizes.argmax())) if sizes.size else 0.0  # a third of the cost of calling `max`


def least(array: Array) -> float:
    return array.item(array.argmin()) if array.size else np.inf


def clipped(array: Array, lower: Weight, upper: Weight) -> Array:
    """`np.clip`, without its dispatch cost."""
    return np.minimum(np.maximum(array, lower), upper)


def joined(vectors: list[Array]) -> Array:
    """End to end; there may be none."""
    return np.concatenate(vectors) if vectors else np.zeros(0)


def padded(vector: Array, length: int) -> Array:
    """With zeros at its end."""
    return np.concatenate([vector, np.zeros(length - len(vector))]) if len(vector) < length else vector


def total(arrays: list[Array]) -> Array:
    """Their sum, which for one is that array itself."""
    return reduce(np.add, arrays)


def at(value: Weight, rows: Any) -> Weight:
    """Index something that is either one number for all rows or one per row."""
    return value[rows] if isinstance(value, np.ndarray) else value


def power_of_two(size: Weight) -> Weight:
    """The nearest power of two, and 1 for 0. Scaling by it is exact, so ties and bounds survive."""
    return np.exp2(np.rint(np.log2(np.where(size > 0, size, 1.0))))


def without_negative_dust(vector: Array) -> Array:
    """Zero for the entries that a solver left just below it, where an entropy or a root has no value."""
    return np.where((vector < 0) & (vector > -1e-7 * max(largest(vector), 1e-2)), 0.0, vector)


def read_only(array: Array) -> Array:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def stacked_rows(parts: list[Matrix], size: int) -> sparse.csr_array:
    parts = [part if type(part) is sparse.csr_array else sparse.csr_array(part) for part in parts]
    return sparse.vstack(parts, format="csr") if parts else sparse.csr_array((0, size))


def picked(entries: Array, size: int, coefficients: Array | float = 1.0) -> sparse.csr_array:
    """The matrix that takes these entries of a vector and multiplies them."""
    values = coefficients * np.ones(len(entries))
    return sparse.csr_array((values, entries, np.arange(len(entries) + 1)), (len(entries), size))


def row_dots(A: Array, B: Array) -> Array:
    return np.einsum("ij,ij->i", A, B)
