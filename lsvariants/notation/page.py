"""The names that a problem uses as it is written down, and the lines that define them."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from keyword import kwlist
from typing import Any

import numpy as np
from scipy import sparse

from ..data import Data
from ..entries import MISSING
from ..inputs import Form
from ..quantities import Ref, evaluate, names_in
from .formula import Formula, X, number, upright

_TAKEN = {"A", "y", "x", "cp", "np", "sparse", "sum", "zip", "len", "objective", "constraints", "problem", *kwlist}
_SYMBOLS = {
    "gamma": r"\gamma", "gamma_l1": r"\gamma_1", "gamma_tv": r"\gamma_2", "l1_ratio": r"\alpha", "delta": r"\delta",
    "radius": r"\rho", "total": r"\tau", "budget": "t", "bound": r"\varepsilon", "intercept": "b",
    "weights": r"\omega", "penalty_weights": r"\omega", "sample_weight": "s", "scale": r"\sigma",
    "lower": r"\ell", "upper": "u", "center": r"\bar{x}", "matrix": "L", "level": r"\tau", "width": r"\epsilon",
}  # fmt: skip


class Page:
    """`values` has the value of each parameter, or None."""

    def __init__(self, data: Data, values: Mapping[str, Any]) -> None:
        self.data, self.values = data, values
        self.expected: list[str] = []  # what the script takes from its caller
        self.conversions: list[str] = []
        self.definitions: list[str] = []
        self.variables = [X]
        self.constraints: list[Formula] = []  # that tie down the variables of a counterpart
        self.remarks: list[str] = []  # in LaTeX
        self._names: dict[Any, Formula] = {}
        self._codes, self._symbols = set(_TAKEN), {"A", "y", "x", "U"}
        for name in ("A", "y")[data.denoising :]:
            self._take(name, data.forms.get(name), is_vector=name == "y")
        if (values["y"] == MISSING).any():
            self.conversions.append("y = np.nan_to_num(y)  # it is missing only where the weight is zero")

    def _name(self, key: Any, wanted: str, symbol: str | None = None, is_vector: bool = False) -> Formula:
        """A name and a symbol that nothing else on the page has."""
        stem = re.sub(r"\W", "_", unicodedata.normalize("NFKD", wanted), flags=re.ASCII)
        code = stem = stem if stem[0].isalpha() else f"term_{stem}"
        count = 1
        while code in self._codes:
            code = f"{stem}_{(count := count + 1)}"
        symbol = symbol or _SYMBOLS.get(wanted) or (wanted if re.fullmatch("[a-zA-Z]", wanted) else upright(wanted))
        while symbol in self._symbols:
            symbol += "'"
        self._codes.add(code)
        self._symbols.add(symbol)
        return self._names.setdefault(key, Formula(code, symbol, is_vector=is_vector))

    def remark(self, latex: str) -> None:
        if latex not in self.remarks:
            self.remarks.append(latex)

    def define(self, name: str, code: str, symbol: str | None = None, is_vector: bool = False) -> Formula:
        """A name that the script gives to this code."""
        if (key := (name, code)) not in self._names:
            self.definitions.append(f"{self._name(key, name, symbol, is_vector).code} = {code}")
        return self._names[key]

    def variable(self, name: str, symbol: str | None = None) -> Formula:
        """x, the intercept, or a scalar of a term's own."""
        formula = X if name == "x" else self.define(name, "cp.Variable()", symbol)
        if formula not in self.variables:
            self.variables.append(formula)
        return formula

    def parameter(self, name: str, keyword: str | None = None, form: Form | None = None) -> Formula:
        value = self.values[name]
        if np.ndim(value):
            return self.argument(keyword or name, value, form if form and form.ndim else None)
        if value is None:
            return self.define(name, "cp.Parameter(nonneg=True)")
        formula = self.define(name, number(value).code)
        self.remark(f"{formula.latex} = {number(value).latex}")
        return formula

    def quantity(self, quantity: Any, name: str) -> Formula:
        """A piece's weight, offset or setting: a constant, a parameter, or something computed from parameters."""
        if isinstance(quantity, Ref):
            return Formula("y", "y") if quantity.name == "y" else self.parameter(quantity.name)
        if missing := [name for name in names_in(quantity) if self.values[name] is None]:
            raise ValueError(f"give {', '.join(missing)} a value to have this term written out")
        return self.constant(evaluate(quantity, self.values), name)

    def constant(self, value: Any, name: str) -> Formula:
        """A number or an array, written in."""
        if not np.ndim(value):
            return number(value)
        if sparse.issparse(value):
            entries = sparse.coo_array(value)
            places = entries.row.tolist(), entries.col.tolist()
            return self.define(name, f"sparse.csr_array({(entries.data.tolist(), places)}, shape={entries.shape})")
        listed = str(np.asarray(value).tolist()).replace("inf", "np.inf")
        return self.define(name, f"np.array({listed})", is_vector=np.ndim(value) == 1)

    def argument(self, keyword: str, value: Any, form: Form | None) -> Formula:
        """An aligned argument, which the user gave in this form: one number is written in, an array is expected."""
        if (
            not np.ndim(value)
            or form is not None
            and form.ndim == 0
            and np.ndim(value) == 1
            and (value == value[0]).all()
        ):
            return number(np.ravel(value)[0])
        if form is not None and not form.lists(value):  # matched by label, so the aligned entries are written in
            return self.constant(value, keyword)
        return self.expect(keyword, value, form, is_vector=np.ndim(value) == 1)

    def expect(self, keyword: str, value: Any, form: Form | None = None, is_vector: bool = False) -> Formula:
        """Something that the script takes from its caller. A keyword's second use gets the suffix _2."""
        content = value.tobytes() if isinstance(value, np.ndarray) else id(value)
        if (key := (keyword, content)) not in self._names:
            self._take(self._name(key, keyword, is_vector=is_vector).code, form, is_vector)
        return self._names[key]

    def _take(self, name: str, form: Form | None, is_vector: bool) -> None:
        self.expected.append(name)
        if form is None or (converted := self.converted(name, form, is_vector)) == name:
            return
        # Later lines come first, since they may need the labels that A and y are about to lose.
        self.conversions.insert(0, f"{name} = {converted}")

    def converted(self, code: str, form: Form, is_vector: bool) -> str:
        """Code that turns an argument of this form into a vector or a matrix that CVXPY takes."""
        if form.kind == "sparse":
            return f"{code}.toarray().ravel()" if is_vector else code if form.ndim == 2 else f"{code}.reshape(1, -1)"
        if form.kind == "array" and form.ndim == (1 if is_vector else 2):
            return code
        if form.reordered:
            labels = "A.index" if getattr(self.data.forms.get("A"), "kind", "") == "labelled" else "y.index"
            code = f"[{code}[row] for row in {labels}]" if form.kind == "dict" else f"{code}.loc[{labels}]"
        code = f"np.asarray({code}, dtype=float)"
        return code if form.ndim == (1 if is_vector else 2) else code + (".ravel()" if is_vector else ".reshape(1, -1)")

    def sample_weight(self) -> Formula | None:
        form = self.data.forms.get("sample_weight")
        if self.data.sample_weight is None:
            return None
        if form is not None and form.ndim == 0:
            return self.define("sample_weight", f"np.full({self.data.m}, {self.data.sample_weight[0]})", is_vector=True)
        return self.expect("sample_weight", self.data.sample_weight, form, is_vector=True)

    def row_count(self) -> Formula:
        """m, with each row counted as often as its weight says."""
        weights = self.sample_weight()
        if weights is None:
            return self.define("m", "len(y)")
        return self.define("m", f"{weights.code}.sum()", rf"(\mathbf{{1}}^\top {weights.latex})")

    def standardized_x(self) -> Formula:
        """s∘x, for s the standard deviations of the columns."""
        data, weights = self.data, self.sample_weight()
        if sparse.issparse(data.A):  # a short formula would make it dense or lose digits
            code = f"np.array({data.column_scales.tolist()})"
        else:
            code = "A.std(axis=0)"
            if weights is not None:
                mean = self.define("column_mean", f"np.average(A, axis=0, weights={weights.code})")
                code = f"np.average((A - {mean.code}) ** 2, axis=0, weights={weights.code}) ** 0.5"
            if constant := np.flatnonzero(data.deviations == 0).tolist():
                code = f"np.where(np.isin(range({data.n}), {constant}), 1, {code})"
        scales = self.define("column_std", code, r"\hat{\sigma}", is_vector=True)
        meaning = rf"{scales.latex} \text{{ the standard deviations of the columns}}"
        self.remark(rf"\tilde{{x}} = {(scales * X).latex}, \text{{ with }} {meaning}")
        return Formula((scales * X).code, r"\tilde{x}")

    def residual(self, matrix: Formula | None = None) -> Formula:
        """Ax + intercept − y, or the same under another matrix."""
        fitted = matrix @ X if matrix else X if self.data.denoising else Formula("A", "A") @ X
        if self.data.intercept:
            intercept = self.variable("intercept")
            fitted += replace(intercept, latex=rf"{intercept.latex} \mathbf{{1}}")
        return fitted - Formula("y", "y")
