"""A model's checked data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from . import inputs
from .arrays import EPS, Array, Matrix, MatrixLike, VectorLike, Weight, read_only
from .entries import MISSING, rounding_of
from .labels import as_pandas, is_labelled, labels_of, row_labels
from .spread import standard_deviations

LARGEST_COPIED = 2**22  # entries; a larger dense A is borrowed, and watched for changes
_PER_ROW, _FLAGS = ("y", "sample_weight"), ("intercept", "standardize")
ARGUMENTS = ("A", *_PER_ROW, *_FLAGS)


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
    rounding: Weight = EPS  # the relative precision in which A, or each of its columns, was stored

    @classmethod
    def checked(cls, A: Any, y: Any, sample_weight: Any, intercept: Any, standardize: Any = False) -> "Data":
        data = cls._of_matrix(A, y)._observed(y, sample_weight)
        return data.changed(intercept=intercept, standardize=standardize)

    @classmethod
    def _of_matrix(cls, A: Any, y: Any) -> "Data":
        """A and its labels, with no y as yet."""
        rows = columns = fingerprint = None
        if isinstance(A, LinearOperator):
            raise TypeError(
                "A must have entries, and a LinearOperator has none. Give A @ np.eye(A.shape[1]) or a sparse matrix, "
                "or write the operator with CVXPY's atoms (cp.convolve, cp.diff, …) and use ls.from_cvxpy(problem)"
            )
        _refuse_complex(A, "A")
        _refuse_complex(y, "y")
        form = inputs.Form.of(A, name="A")
        if A is None:
            size = len(inputs.vector(y, "y", None, missing=True))
            matrix = sparse.eye_array(size, format="csr")
            if is_labelled(y) and len(y) == size:
                rows = columns = row_labels(y)
        else:
            A = as_pandas(A, "A")
            matrix = inputs.numbers(A.sparse.to_coo() if _is_sparse_frame(A) else A, "A")
            if matrix.ndim != 2:
                hint = "; for one column use A.reshape(-1, 1)" if matrix.ndim == 1 else ""
                raise ValueError(f"A must be a matrix, not of shape {matrix.shape}{hint}")
            if is_labelled(A):
                rows, columns = map(labels_of, A.axes)
            if not sparse.issparse(matrix):
                borrowed = matrix.size > LARGEST_COPIED
                matrix = read_only(matrix if borrowed else np.array(matrix, order="F"))
                fingerprint = _fingerprint(matrix) if borrowed else None
        if 0 in matrix.shape:
            raise ValueError("y is empty" if A is None else f"A is empty: its shape is {matrix.shape}")
        return cls(
            matrix, np.zeros(0), None, False, A is None, rows, columns, fingerprint, {"A": form}, False, rounding_of(A)
        )

    def _observed(self, y: Any, sample_weight: Any) -> "Data":
        rows = self.rows
        forms = {"y": _form(y, "y", rows), "sample_weight": _form(sample_weight, "sample_weight", rows)}
        if len(shape := np.shape(inputs.kept(y, "y", missing=True))) == 2 and 1 not in shape:
            raise ValueError(
                f"y must be a vector or one column, not of shape {shape}; "
                "for several right-hand sides use model.sweep(y=Y), with one in each row of Y. If they share "
                "a term, write the problem in CVXPY with a matrix variable and use ls.from_cvxpy(problem)"
            )
        if rows is None and is_labelled(sample_weight):
            rows = row_labels(y)
            forms["sample_weight"] = _form(sample_weight, "sample_weight", rows)
        if sample_weight is not None:
            sample_weight = inputs.vector(sample_weight, "sample_weight", self.m, rows, of="rows", nonnegative=True)
            if not sample_weight.any():
                raise ValueError("sample_weight is zero for every row")
        data = replace(self, rows=rows, sample_weight=sample_weight, forms={**self.forms, **forms})
        return data.with_y(data.checked_y(y))

    def changed(self, **given: Any) -> "Data":
        """This data with other ARGUMENTS, in any form that a model takes. What stays keeps its labels."""
        flags: dict[str, Any] = {name: inputs.flag(given.get(name, getattr(self, name)), name) for name in _FLAGS}
        if given.keys() <= flags.keys():
            return replace(self, **flags)
        y, sample_weight = (given[name] if name in given else self._as_given(name) for name in _PER_ROW)
        if "A" in given or self.denoising and "y" in given:
            data = self._of_matrix(given.get("A"), y)
        else:  # the rows' labels are A's, unless y lent them
            data = self if self.denoising or self._kind("A") == "labelled" else replace(self, rows=None)
        data = data._observed(y, sample_weight)
        forms = dict(data.forms)
        for name in (self.forms.keys() & _PER_ROW) - given.keys():
            moved = data.rows is not None and (forms[name].reordered or self.forms[name].reordered)
            forms[name] = replace(self.forms[name], reordered=moved)
        return replace(data, forms=forms, **flags)

    def _kind(self, name: str) -> str | None:
        return self.forms[name].kind if name in self.forms else None

    def _as_given(self, name: str) -> Any:
        """y or the weights, with the rows' labels if they were matched by them, and as one number if they were one."""
        value = getattr(self, name)
        if value is None or name in self.forms and not self.forms[name].ndim and np.ptp(value) == 0:
            return value if value is None else value[0]
        if self.rows is None or self._kind(name) not in ("labelled", "dict"):
            return value
        import pandas as pd

        return pd.Series(value, pd.Index(self.rows))

    def checked_y(self, given: Any) -> Array:
        """A right-hand side in the order of the rows. It holds MISSING for NaN, which only a weight of zero allows."""
        y = inputs.vector(given, "y", self.m, self.rows, of="rows", fill=False, missing=True)
        weights = 1.0 if self.sample_weight is None else self.sample_weight
        if (refused := np.flatnonzero((y == MISSING) & (weights > 0))).size:
            rows = self.rows or (row_labels(given) if np.shape(given)[:1] == y.shape else None) or range(self.m)
            raise ValueError(
                f"y has NaN (a missing value) at index {rows[refused[0]]!r}; "
                "NaN is accepted only in rows whose sample_weight is zero"
            )
        return y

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

    def per_column(self, value: VectorLike, name: str, **checks: bool) -> Array:
        return inputs.vector(value, name, self.n, self.columns, of="columns", **checks)

    def acting_on_x(self, value: MatrixLike, name: str) -> Matrix:
        return inputs.matrix(value, name, self.n, self.columns)

    def require_unchanged(self) -> None:
        if self.fingerprint is not None:
            change = np.abs(_fingerprint(self.A) - self.fingerprint)
            if not (change <= 1e-9 * (np.abs(self.fingerprint) + np.abs(self.A[0]))).all():
                raise ValueError("A was changed after the model was built (a large A is not copied); build it again")


def _refuse_complex(value: Any, name: str) -> None:
    if getattr(getattr(value, "dtype", None), "kind", None) == "c":
        raise TypeError(
            f"{name} must hold real numbers, not complex numbers. Write the problem in CVXPY with "
            "cp.Variable(n, complex=True) and use ls.from_cvxpy(problem)"
        )


def _form(vector: Any, name: str, rows: inputs.Labels) -> inputs.Form:
    form = inputs.Form.of(vector, name=name)
    if rows is None or form.kind not in ("labelled", "dict"):
        return form
    return replace(form, reordered=form.kind == "dict" or row_labels(vector) != rows)


def _fingerprint(A: Array) -> Array:
    return np.linspace(1, 2, len(A)) @ A


def _is_sparse_frame(A: Any) -> bool:
    return is_labelled(A) and A.ndim == 2 and {getattr(dtype, "fill_value", None) for dtype in A.dtypes} == {0}
