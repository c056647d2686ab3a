"""Affine functions of real unknowns, with their entries in one flat vector in NumPy's order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix, stacked_rows
from ..quantities import Derived, Ref, Values, evaluate

DENSE_SHARE = 0.4  # of a matrix's entries, from which its products are quicker when it is stored dense


class NoRule(Exception):
    """An expression cannot be read as exact pieces, and so goes to the conic solver as it stands."""


def varies(quantity: Any) -> bool:
    return isinstance(quantity, Ref | Derived)


def lifted(compute: Callable[..., Any], *inputs: Any, shape: tuple[int, ...] = ()) -> Any:
    """compute(*inputs): now, or for each value of the parameters if an input depends on them."""
    return Derived("derived", compute, inputs, shape) if any(map(varies, inputs)) else compute(*inputs)


def flat(value: Any) -> Array:
    array = np.ravel(value.toarray() if sparse.issparse(value) else value)
    return array if array.dtype.kind == "c" else array.astype(float, copy=False)


def picking(columns: Array, width: int, values: Any = 1.0) -> Matrix:
    """Row i takes values[i] times the entry columns[i], or nothing where that is negative."""
    if len(columns) == width and isinstance(values, float) and (columns == np.arange(width)).all():
        return values
    kept, starts = columns >= 0, np.zeros(len(columns) + 1, dtype=np.intp)
    starts[1:] = kept.cumsum()
    return sparse.csr_array(((values * np.ones(len(columns)))[kept], columns[kept], starts), (len(columns), width))


def diagonal(factors: Array) -> Matrix:
    if factors.dtype.kind != "c" and (factors == factors[0]).all():
        return float(factors[0])
    return picking(np.arange(len(factors)), len(factors), factors)


def as_matrix(part: Matrix, rows: int) -> Matrix:
    return picking(np.arange(rows), rows, np.full(rows, part)) if isinstance(part, float) else part


def product(left: Matrix, right: Matrix) -> Matrix:
    """A dense matrix of a few of the unknowns becomes sparse, so that its cost does not grow with the others."""
    if isinstance(left, float):
        return right if left == 1 else left * right
    if isinstance(right, float):
        return left if right == 1 else left * right
    if sparse.issparse(right) and not sparse.issparse(left) and right.nnz < DENSE_SHARE * right.shape[1]:
        left = sparse.csr_array(left)
    return left @ right


def transposed(part: Matrix) -> Matrix:
    return part if isinstance(part, float) else part.T


def _sum(a: Matrix, b: Matrix, rows: int) -> Matrix:
    return a + b if isinstance(a, float) and isinstance(b, float) else as_matrix(a, rows) + as_matrix(b, rows)


@dataclass(frozen=True, eq=False)
class Form:
    """Σ parts[v] @ v + constant. It may be complex, and its constant may depend on parameters."""

    rows: int
    parts: Mapping[str, Matrix]
    constant: Any

    @classmethod
    def of(cls, name: str, part: Matrix, rows: int) -> "Form":
        return cls(rows, {name: part}, np.zeros(rows))

    def mapped(self, matrix: Matrix) -> "Form":
        if isinstance(matrix, float) and matrix == 1:
            return self
        rows = self.rows if isinstance(matrix, float) else matrix.shape[0]
        parts = {name: product(matrix, part) for name, part in self.parts.items()}
        return Form(rows, parts, lifted(product, matrix, self.constant) if self.has_constant else np.zeros(rows))

    def picked(self, rows: Array) -> "Form":
        return self.mapped(picking(rows, self.rows))

    def entrywise(self, function: Callable[[Any], Any]) -> "Form":
        """For a function that is linear over the reals, such as the real part."""
        parts = {name: function(as_matrix(part, self.rows)).copy() for name, part in self.parts.items()}
        return Form(self.rows, parts, lifted(function, self.constant))

    def in_pairs(self) -> "Form":
        """The real and the imaginary part of each entry in turn."""
        both = stacked([self.entrywise(np.real), self.entrywise(np.imag)])
        return both.picked(np.arange(both.rows).reshape(2, -1).T.ravel())

    @property
    def has_constant(self) -> bool:
        return varies(self.constant) or bool(self.constant.any())

    def __neg__(self) -> "Form":
        return self.mapped(-1.0)

    def __add__(self, other: "Form") -> "Form":
        if not (other.parts or other.has_constant):
            return self
        parts = dict(self.parts)
        for name, part in other.parts.items():
            parts[name] = _sum(parts[name], part, self.rows) if name in parts else part
        return Form(self.rows, parts, lifted(np.add, self.constant, other.constant))

    def __sub__(self, other: "Form") -> "Form":
        return self + -other

    def at(self, unknowns: Mapping[str, Array], values: Values) -> Array:
        return sum((product(p, unknowns[name]) for name, p in self.parts.items()), evaluate(self.constant, values))

    def equals(self, other: "Form") -> bool:
        if self is other:
            return True
        if self.parts.keys() != other.parts.keys() or varies(self.constant) or varies(other.constant):
            return False
        pairs = ((as_matrix(p, self.rows), as_matrix(other.parts[name], other.rows)) for name, p in self.parts.items())
        return np.array_equal(self.constant, other.constant) and not any((a != b).sum() for a, b in pairs)


def stacked(forms: Sequence[Form]) -> Form:
    if len(forms) == 1:
        return forms[0]
    widths = {
        name: form.rows if isinstance(p, float) else p.shape[1] for form in forms for name, p in form.parts.items()
    }
    parts = {}
    for name, width in widths.items():
        blocks = [
            as_matrix(f.parts[name], f.rows) if name in f.parts else sparse.csr_array((f.rows, width)) for f in forms
        ]
        is_dense = not any(map(sparse.issparse, blocks))
        parts[name] = np.vstack(blocks) if is_dense else stacked_rows(blocks, width)
    return Form(sum(form.rows for form in forms), parts, joined([form.constant for form in forms]))


def joined(vectors: Sequence[Any]) -> Any:
    return lifted(lambda *each: np.concatenate(each), *vectors)
