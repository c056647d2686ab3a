"""Penalties: gamma times a convex function of x."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self, cast

import numpy as np

from .. import inputs
from ..arrays import EPS, NO_ROWS, Array, Matrix, MatrixLike, VectorLike
from ..data import Data
from ..functions import Absolute, Function, GroupNorm, HalfSquare, Maximum
from ..notation import Formula, Page, X, applied, fill, split
from ..notation.formula import HALF, ONE, ZERO
from . import matrices
from .base import ParameterSpec, Role, Term, term
from .from_pieces import written_piece
from .pieces import Affine, Derived, Piece


@term
class Penalty(Term):
    """A subclass states `scaled_pieces`: the pieces of strength·g(x)."""

    gamma: float | None = None
    weights_keyword = "weights"  # the named variants say penalty_weights
    standardizable = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "scaled_pieces" in vars(cls) and "written_unscaled" not in vars(cls):
            cls.written_unscaled = Penalty.written_unscaled  # type: ignore[method-assign]

    def specs(self) -> dict[str, ParameterSpec]:
        return {"gamma": ParameterSpec(Role.STRENGTH, self.gamma)}

    def unstandardized(self) -> Self:
        """This penalty on x itself in any model, to stand for a radius or a norm ball in the user's units."""
        return self.changed(standardizable=False)

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        raise NotImplementedError

    def excluded_rows(self) -> Array:
        """The rows of `affine_argument` that an infinite weight holds at zero. The pieces give them no weight."""
        return NO_ROWS

    def affine_argument(self, data: Data) -> Affine:
        return Affine.of_x(1.0, data.n)

    def written_argument(self, page: Page) -> Formula:
        return X

    def pieces(self, data: Data) -> list[Piece]:
        return self.scaled_pieces(data, self.parameter("gamma"))

    def written_unscaled(self, page: Page) -> list[Formula]:
        """g(x) written down: its pieces, unless a penalty says it better."""
        return [written_piece(piece, page) for piece in self.scaled_pieces(page.data, 1.0)]

    def written(self, page: Page) -> list[Formula]:
        gamma, (size, constraints) = self.symbol("gamma", page), split(self.written_unscaled(page))
        return [gamma * size, *constraints]


def times(strength: Any, weights: Any, label: str) -> Any:
    """strength·weights as one quantity."""
    if weights is None:
        return strength
    if isinstance(strength, float):
        return strength * weights
    return Derived(f"{label}_weights", np.multiply, (strength, weights), weights.shape)


@term
class WeightedPenalty(Penalty):
    """A penalty with weights. A weight of zero leaves its entry free, and an infinite one holds it at zero."""

    _: KW_ONLY
    weights: VectorLike | None = None

    def check(self) -> None:
        self._keep("weights", infinite=True)

    def finite_weights(self) -> Array | None:
        if self.weights is None:
            return None
        weights = np.asarray(self.weights)
        return inputs.numbers(np.where(np.isinf(weights), 0.0, weights), self.weights_keyword)

    def excluded_rows(self) -> Array:
        return NO_ROWS if self.weights is None else np.flatnonzero(np.isinf(np.asarray(self.weights)))

    def written_weights(self, page: Page) -> Formula:
        weights = self.symbol("weights", page, self.weights_keyword)
        if not self.excluded_rows().size:
            return weights
        return replace(weights, code=f"np.nan_to_num({weights.code}, posinf=0)") if weights.is_vector else ZERO


@term
class AffinePenalty(WeightedPenalty):
    """gamma·φ(matrix @ (x − center)), with a weight for each row."""

    _: KW_ONLY
    matrix: MatrixLike | None = None
    center: VectorLike | None = None

    def function(self) -> Function:
        raise NotImplementedError

    def check(self) -> None:
        super().check()
        self._keep("matrix", "center")

    def aligned(self, data: Data) -> Self:
        matrix = weights = center = None
        if self.matrix is not None:
            matrix = data.acting_on_x(self.matrix, "matrix")
        if self.weights is not None and matrix is None:
            weights = data.per_column(self.weights, self.weights_keyword, nonnegative=True, infinite=True)
        elif self.weights is not None:
            weights = inputs.per_row(self.weights, "weights", self.matrix, nonnegative=True, infinite=True)
        if self.center is not None:
            center = data.per_column(self.center, "center")
        return self.changed(matrix=matrix, weights=weights, center=center)

    def affine_argument(self, data: Data) -> Affine:
        matrix, center = cast(Matrix, self.matrix), cast(Array | None, self.center)
        if matrix is None:
            return Affine.of_x(1.0, data.n, 0.0 if center is None else center)
        return Affine.of_x(matrix, data.n, 0.0 if center is None else matrix @ center)

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        function, argument, weights = self.function(), self.affine_argument(data), self.finite_weights()
        if function.separable:
            return [Piece(function, argument, times(strength, weights, self.label))]
        return [Piece(function, replace(argument, row_weights=weights), strength)]

    def written_argument(self, page: Page) -> Formula:
        z = X if self.center is None else X - self.symbol("center", page)
        return z if self.matrix is None else self.symbol("matrix", page) @ z

    def written_unscaled(self, page: Page) -> list[Formula]:
        rows = page.data.n if self.matrix is None else np.shape(self.matrix)[0]
        return [applied(self.function(), self.written_argument(page), page, rows, self.written_weights(page))]

    def has_rows(self) -> bool:
        return self.matrix is not None


@term
class Ridge(AffinePenalty):
    """gamma·½ Σ weights_i·z_i² for z = matrix @ (x − center): ridge, Tikhonov, or a pull towards a prior.

    >>> ls.Model(None, [2, 4], penalties=[ls.Ridge(1.0, center=[0, 2])]).solve().x.round(6)
    array([1., 3.])
    """

    def function(self) -> Function:
        return HalfSquare()


@term
class L1(AffinePenalty):
    """gamma·Σ weights_i·|z_i| for z = matrix @ (x − center): the lasso, weighted or generalised.

    >>> ls.Model(None, [3, -1], penalties=[ls.L1(2.0)]).solve().x.round(6)
    array([1., 0.])
    """

    def function(self) -> Function:
        return Absolute()


@term
class L2(AffinePenalty):
    """gamma·‖weights∘z‖₂ for z = matrix @ (x − center). Unlike ridge it reaches zero at a finite gamma.

    >>> ls.Model(None, [3, 4], penalties=[ls.L2(2.5)]).solve().x.round(6)
    array([1.5, 2. ])
    """

    def function(self) -> Function:
        return GroupNorm()


@term
class Linf(AffinePenalty):
    """gamma·max weights_i·|z_i| for z = matrix @ (x − center), which makes the largest magnitudes equal.

    >>> ls.Model(None, [4, -3, 1], penalties=[ls.Linf(3.0)]).solve().x.round(6)
    array([ 2., -2.,  1.])
    """

    def function(self) -> Function:
        return Maximum()


@term
class ElasticNet(WeightedPenalty):
    """gamma·Σ weights_j·{(1 − l1_ratio)·½x_j² + l1_ratio·|x_j|}.

    >>> ls.Model(None, [5, 0.5], penalties=[ls.ElasticNet(2.0, 0.5)]).solve().x.round(6)
    array([2., 0.])
    """

    l1_ratio: float | None = 0.5

    def specs(self) -> dict[str, ParameterSpec]:
        return {**super().specs(), "l1_ratio": ParameterSpec(Role.RATIO, self.l1_ratio)}

    def aligned(self, data: Data) -> Self:
        if self.weights is None:
            return self
        weights = data.per_column(self.weights, self.weights_keyword, nonnegative=True, infinite=True)
        return self.changed(weights=weights)

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        factors, x = (strength, self.parameter("l1_ratio")), Affine.of_x(1.0, data.n)
        shares = {
            HalfSquare(): Derived(f"{self.label}_ridge", _complement_share, factors),
            Absolute(): Derived(f"{self.label}_l1", np.multiply, factors),
        }
        return [
            Piece(function, x, times(share, self.finite_weights(), share.label)) for function, share in shares.items()
        ]

    def written_unscaled(self, page: Page) -> list[Formula]:
        ratio, weights = self.symbol("l1_ratio", page), self.written_weights(page)
        ridge, l1 = (applied(function, X, page, page.data.n, weights) for function in (HalfSquare(), Absolute()))
        if page.values[self.parameter_name("l1_ratio")] is None:  # CVXPY cannot tell the sign of 1 − a Parameter
            return [fill("cp.pos(1 - #1)", "(1 - #1)", ratio) * ridge, ratio * l1]
        return [(ONE - ratio) * ridge, ratio * l1]


def _complement_share(strength: float, ratio: float) -> float:
    return strength * (1 - ratio)


@term
class Quadratic(Penalty):
    """gamma·½xᵀPx for a positive semidefinite P.

    >>> ls.Model(None, [2, 2], penalties=[ls.Quadratic(1.0, P=[[1, 0], [0, 3]])]).solve().x.round(6)
    array([1. , 0.5])
    """

    P: MatrixLike | None = None
    rounding = EPS

    def check(self) -> None:
        self._set(rounding=matrices.rounding_of(self.P), P=inputs.kept(self.P, "P"))

    def aligned(self, data: Data) -> Self:
        return self.changed(P=matrices.square_matrix(self.P, "P", data))

    def factor(self) -> Matrix:
        """F with FᵀF = P."""
        return matrices.psd_factor(self.P, "P", self.rounding)

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        return [Piece(HalfSquare(), Affine.of_x(self.factor(), data.n), strength)]

    def written_unscaled(self, page: Page) -> list[Formula]:
        return [half_quadratic(self.symbol("P", page))]


def half_quadratic(P: Formula) -> Formula:
    return HALF * fill("cp.quad_form(x, cp.psd_wrap(#1))", r"x^\top #1 x", P)
