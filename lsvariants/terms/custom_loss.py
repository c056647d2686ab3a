"""A user's own loss, written in CVXPY as a function of the residual."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.elementwise import Elementwise

from ..arrays import Array, Matrix
from ..data import Data
from ..functions import Function, Opaque
from ..notation import Formula, Page, fill
from ..notation.atoms import UnknownAtom, transcribed
from ..reading.drafts import PERTURBATION, Draft
from ..reading.forms import Form, lifted
from ..reading.operators import unpromoted
from ..reading.reader import Reader
from ..reading.rewrites import name_of
from ..reading.scope import Leaf, substituted
from ..reading.summands import summands
from .base import term
from .losses import Loss
from .own import OwnTerm, require_convex
from .pieces import Piece, Ref, Values

_ENTRYWISE = {"AddExpression", "NegExpression", "multiply", "DivExpression"}
_GROWTHS = (0.0, 0.5, 1.0)  # of a maximum or a mean, a 2-norm, and a sum, as powers of the number of rows


@term
class CustomLoss(OwnTerm, Loss):
    """The sum of function(w), a convex CVXPY expression of w = Ax + intercept − y with a value for each row, or one.

    `function` is read as a penalty's is, and a bare one as `loss=` becomes one of these. `sample_weight` multiplies
    each row's value, so a scalar must then be a sum over the rows.

    >>> lopsided = ls.CustomLoss(lambda w: cp.maximum(w, -3 * w))
    >>> ls.Model(np.ones((5, 1)), [1, 2, 3, 4, 5], loss=lopsided).solve().x
    array([4.])
    """

    formula: Callable[[cp.Expression], cp.Expression]

    def __init__(self, function: Callable[[cp.Expression], cp.Expression], *, name: str | None = None) -> None:
        if not callable(function):
            raise TypeError(f"CustomLoss needs a function of the residual, not {function!r}")
        self._set(formula=function, name=name)
        self.__post_init__()

    def built(self, data: Data) -> tuple[list[Any], list[Leaf]]:
        w = cp.Variable(data.m, name="w")
        try:
            built = self.formula(w)
        except Exception as error:
            raise ValueError(f"{self.label!r} failed on a CVXPY variable of size {data.m}: {error}") from error
        if not isinstance(built, cp.Expression) or built.size != 1 and built.shape != w.shape:
            raise TypeError(f"the loss must return a CVXPY scalar or a value for each of {data.m} rows, not {built!r}")
        require_convex("loss", self, built)
        parts = {"x": 1.0 if data.denoising else data.A, PERTURBATION: 1.0}
        if data.intercept:
            parts["intercept"] = np.ones((data.m, 1))
        return [built], [Leaf(w, Form(data.m, parts, lifted(np.negative, Ref("y"))), 1.0)]

    def pieces(self, data: Data) -> list[Piece]:
        def drafts_of(reader: Reader, trees: list[Any]) -> list[Draft]:
            if data.sample_weight is None or trees[0].size == data.m:
                total = trees[0] if data.sample_weight is None else cp.multiply(data.sample_weight, trees[0])
                return reader.whole_objective(summands(total, reader.scope))
            parts = summands(trees[0], reader.scope)
            if not all(node.is_constant() or node.shape == (data.m,) and _is_by_row(node) for node, _ in parts):
                raise ValueError(_NO_WEIGHTS)
            counts = data.sample_weight
            return reader.whole_objective([(n, w if n.size == 1 else w.each(np.multiply, counts)) for n, w in parts])

        return self.read(data, drafts_of)

    def _total(self, w: Any, weights: Array | None = None) -> Any:
        built = self.formula(w)
        known = {
            p.id: cp.Constant(self.own_specs[k].stand_in)
            for k, p in self._named([built]).items()
            if k in self.own_specs
        }
        built = substituted(built, known)
        if weights is not None and built.size != len(weights):
            raise ValueError(_NO_WEIGHTS)
        return cp.sum(built) if weights is None else weights @ built

    def function(self) -> Function:
        return Opaque(self._total, is_constraint=False)

    def piece(self, data: Data, A: Matrix = None) -> Piece:
        """Under uncertainty the loss must be one piece, and so is not read."""
        if self.own_specs:
            raise ValueError("a loss of your own cannot have Parameters in a model with uncertainty")
        function = Opaque(lambda w: self._total(w, data.sample_weight), is_constraint=False)
        return replace(super().piece(replace(data, sample_weight=None), A), function=function)

    def of_residual(self, data: Data, values: Values) -> Callable[[Array], float]:
        return lambda residual: float(self.given(values)._total(cp.Constant(residual), data.sample_weight).value)

    def fold_factor(self, share: float, data: Data) -> float:
        """Found from what the loss makes of each row twice, at residuals of several sizes."""
        rng, growths = np.random.default_rng(0), []
        residuals = [size * np.std(data.y) * rng.standard_normal(data.m) for size in (0.1, 1.0, 1e3)]
        try:
            with np.errstate(all="ignore"):
                for w in residuals:
                    once, twice = (self._total(cp.Constant(np.tile(w, k))).value for k in (1, 2))
                    growths += [np.log2(twice / once)] if once and np.isfinite(once) else []
        except (ValueError, TypeError, IndexError):  # it holds something for each row, or has variables of its own
            growths = []
        for growth in _GROWTHS:
            if share == 1 or growths and np.allclose(growths, growth, rtol=0, atol=1e-9):
                return share**growth
        raise ValueError(
            "how this loss shrinks on a part of the rows is unknown: it is not a sum, a mean, a 2-norm or a maximum "
            "of one function of each residual. Give weights for the rows as sample_weight="
        )

    def of(self, residual: Formula, page: Page) -> Formula:
        built, weights = self.formula(w := cp.Variable(page.data.m)), page.sample_weight()
        try:
            value = transcribed(built, {id(w): residual}, page)
        except UnknownAtom:
            value = fill("#1(#2)", "#1(#2)", page.expect("loss", self.formula), residual)
        if weights is None:
            return value if built.size == 1 else fill("cp.sum(#1)", r"\operatorname{sum}(#1)", value)
        if built.size != page.data.m:
            raise ValueError("to have a weighted loss written out, let it return a value for each row")
        return weights @ value if weights.is_vector else weights * fill("cp.sum(#1)", r"\operatorname{sum}(#1)", value)


_NO_WEIGHTS = "what sample_weight means for this loss is unknown; let it return a value for each row"


def _is_by_row(node: Any) -> bool:
    if unpromoted(node).is_constant() or isinstance(node, cp.Variable):
        return True
    return (isinstance(node, Elementwise) or name_of(node) in _ENTRYWISE) and all(map(_is_by_row, node.args))
