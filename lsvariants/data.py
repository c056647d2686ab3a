"""A model's checked data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from . import inputs
from .arrays import Array, Matrix, read_only
from .spread import standard_deviations

LARGEST_COPIED = 2**22  # entries; a larger dense A is borrowed, and watched for changes


@dataclass(frozen=True, eq=False)
class Data:
    A: Matrix
    y: Array
    sample_weight: Array | None
    intercept: bool
    denoising: bool  # A was None, and is now the sparse identity
    rows: inputs.Labels
    columns: inputs.Labels
    fingerprint: Array | None = None
    forms: Mapping[str, inputs.Form] = field(default_factory=dict)
    standardize: bool = False

    @classmethod
    def checked(cls, A: Any, y: Any, sample_weight: Any, intercept: Any, standardize: Any = False) -> "Data":
        rows = columns = fingerprint = None
        if A is None:
            size = len(inputs.vector(y, "y", None))
            matrix = sparse.eye_array(size, format="csr")
            if inputs.is_labelled(y) and len(y) == size:
                rows = columns = tuple(y.index.tolist())
        else:
            all_sparse = inputs.is_labelled(A) and hasattr(A, "sparse") and A.ndim == 2
            matrix = inputs.numbers(_from_sparse_frame(A) if all_sparse else A, "A")
            if matrix.ndim != 2:
                hint = "; for one column use A.reshape(-1, 1)" if matrix.ndim == 1 else ""
                raise ValueError(f"A must be a matrix, not of shape {matrix.shape}{hint}")
            if inputs.is_labelled(A):
                rows, columns = tuple(A.index.tolist()), tuple(A.columns.tolist())
            if not sparse.issparse(matrix):
                borrowed = matrix.size > LARGEST_COPIED
                matrix = read_only(matrix if borrowed else np.array(matrix, order="F"))
                fingerprint = _fingerprint(matrix) if borrowed else None
        if 0 in matrix.shape:
            raise ValueError("y is empty" if A is None else f"A is empty: its shape is {matrix.shape}")
        m = matrix.shape[0]
        forms = {"A": inputs.Form.of(A), "y": _form(y, rows), "sample_weight": _form(sample_weight, rows)}
        if np.ndim(checked_y := inputs.kept(y, "y")) == 2 and 1 not in checked_y.shape:
            raise ValueError(
                f"y must be a vector or one column, not of shape {checked_y.shape}; "
                "for several right-hand sides use model.sweep(y=Y), with one in each row of Y"
            )
        if rows is None and inputs.is_labelled(y) and inputs.is_labelled(sample_weight):
            rows = tuple(y.index.tolist())
        y = inputs.vector(y, "y", m, rows, of="rows", fill=False)
        if sample_weight is not None:
            sample_weight = inputs.vector(sample_weight, "sample_weight", m, rows, of="rows", nonnegative=True)
            if not sample_weight.any():
                raise ValueError("sample_weight is zero for every row")
        return cls(
            matrix,
            y,
            sample_weight,
            inputs.flag(intercept, "intercept"),
            A is None,
            rows,
            columns,
            fingerprint,
            forms,
            inputs.flag(standardize, "standardize"),
        )

    @property
    def m(self) -> int:
        return self.A.shape[0]

    @property
    def n(self) -> int:
        return self.A.shape[1]

    @cached_property
    def row_count(self) -> float:
        """The number of rows, each counted as often as its weight says."""
        return float(self.m if self.sample_weight is None else self.sample_weight.sum())

    @cached_property
    def deviations(self) -> Array:
        """The weighted standard deviation of each column in these rows; 0 for a constant one."""
        return read_only(standard_deviations(self.A, self.sample_weight))

    @property
    def column_scales(self) -> Array:
        """The s for which penalties act on s∘x."""
        return np.where(self.deviations > 0, self.deviations, 1.0) if self.standardize else np.ones(self.n)

    def with_y(self, y: Array) -> "Data":
        return self if y is self.y else replace(self, y=y)

    def per_column(self, value: Any, name: str, **checks: bool) -> Array:
        return inputs.vector(value, name, self.n, self.columns, of="columns", **checks)

    def acting_on_x(self, value: Any, name: str) -> Matrix:
        return inputs.matrix(value, name, self.n, self.columns)

    def require_unchanged(self) -> None:
        if self.fingerprint is not None:
            change = np.abs(_fingerprint(self.A) - self.fingerprint)
            if not (change <= 1e-9 * (np.abs(self.fingerprint) + np.abs(self.A[0]))).all():
                raise ValueError("A was changed after the model was built (a large A is not copied); build it again")


def _form(vector: Any, rows: inputs.Labels) -> inputs.Form:
    form = inputs.Form.of(vector)
    if rows is None or form.kind not in ("labelled", "dict"):
        return form
    return replace(form, reordered=form.kind == "dict" or tuple(vector.index.tolist()) != rows)


def _fingerprint(A: Array) -> Array:
    return np.linspace(1, 2, len(A)) @ A


def _from_sparse_frame(frame: Any) -> Any:
    return frame.sparse.to_coo() if all(dtype.fill_value == 0 for dtype in frame.dtypes) else frame
