"""Constraints on x."""

import operator
from dataclasses import KW_ONLY
from typing import Any, Self, cast

import numpy as np

from .. import inputs
from ..arrays import Array, Matrix, MatrixLike, VectorLike
from ..data import Data
from ..functions import GroupNorm, Nonpositive, Zero
from ..notation import Formula, Page, X, applied, fill, number
from ..notation.formula import COMPARISON, ONE, ZERO
from .base import ParameterSpec, Role, Term, term
from .matrices import differences
from .pieces import Affine, Piece, selection

_SUM = Formula("cp.sum(x)", r"\mathbf{1}^\top x")


@term
class Constraint(Term):
    """A set in which x must lie."""

    def has_rows(self) -> bool:
        return True


def at_most(matrix: Matrix, n: int, bound: Any = 0.0) -> Piece:
    """The piece matrix @ x ≤ bound."""
    return Piece(Nonpositive(), Affine.of_x(matrix, n, bound))


def _where_finite(left: Formula, bound: Formula, values: Any) -> tuple[Formula, Formula]:
    """The two sides of an inequality. Not every solver takes an infinite bound, so the code leaves those rows out."""
    if np.isfinite(values).all():
        return left, bound
    return fill("!1[np.isfinite(#2)]", "#1", left, bound), fill("#1[np.isfinite(#1)]", "#1", bound)


@term
class Nonnegative(Constraint):
    """x ≥ 0.

    >>> ls.Model(None, [1, -2], constraints=[ls.Nonnegative()]).solve().x
    array([1., 0.])
    """

    def pieces(self, data: Data) -> list[Piece]:
        return [at_most(-1.0, data.n)]

    def written(self, page: Page) -> list[Formula]:
        return [X >= ZERO]


@term
class Box(Constraint):
    """lower ≤ x ≤ upper. Each is one number or one per column, and may be infinite.

    A dict or a Series may name only some columns, which leaves the others unbounded.

    >>> ls.Model(None, [5, -2], constraints=[ls.Box(-1, [3, np.inf])]).solve().x
    array([ 3., -1.])
    """

    lower: VectorLike | None = -np.inf
    upper: VectorLike | None = np.inf

    def check(self) -> None:
        self._set(
            lower=-np.inf if self.lower is None else self.lower,
            upper=np.inf if self.upper is None else self.upper,
        )
        self._keep("lower", "upper", infinite=True)

    def aligned(self, data: Data) -> Self:
        lower = inputs.bounds(self.lower, "lower", data.n, data.columns, unnamed=-np.inf)
        upper = inputs.bounds(self.upper, "upper", data.n, data.columns, unnamed=np.inf)
        if (crossed := np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))).size:
            j = crossed[0]
            raise ValueError(f"the bounds are crossed at index {j}: lower is {lower[j]} and upper is {upper[j]}")
        return self.changed(lower=lower, upper=upper)

    def pieces(self, data: Data) -> list[Piece]:
        lower, upper = np.asarray(self.lower), np.asarray(self.upper)
        pieces, apart = [], lower < upper
        for function, sign, bound, used in [
            (Nonpositive(), -1.0, lower, apart),
            (Nonpositive(), 1.0, upper, apart),
            (Zero(), 1.0, upper, ~apart),
        ]:
            if (columns := np.flatnonzero(used & (np.abs(bound) < inputs.LARGEST_ENTRY))).size:
                pieces.append(
                    Piece(function, Affine.of_x(selection(columns, data.n, sign), data.n, sign * bound[columns]))
                )
        return pieces

    def written(self, page: Page) -> list[Formula]:
        return [
            compare(*_where_finite(X, self.symbol(side, page), getattr(self, side)))
            for side, compare in (("lower", operator.ge), ("upper", operator.le))
            if (np.abs(getattr(self, side)) < inputs.LARGEST_ENTRY).any()
        ]

    def has_rows(self) -> bool:
        return False


@term
class Simplex(Constraint):
    """x ≥ 0 and Σ x_j = total.

    >>> ls.Model(None, [1, 0.5, -1], constraints=[ls.Simplex()]).solve().x.round(6)
    array([0.75, 0.25, 0.  ])
    """

    total: float | None = 1.0

    def specs(self) -> dict[str, ParameterSpec]:
        return {"total": ParameterSpec(Role.LEVEL, self.total)}

    def pieces(self, data: Data) -> list[Piece]:
        total = Affine.of_x(np.ones((1, data.n)), data.n, self.parameter("total"))
        return [at_most(-1.0, data.n), Piece(Zero(), total)]

    def written(self, page: Page) -> list[Formula]:
        total = ONE if page.values[self.parameter_name("total")] == 1 else self.symbol("total", page)
        return [X >= ZERO, _SUM.equals(total)]


@term
class Monotone(Constraint):
    """x_1 ≤ x_2 ≤ …, or the reverse: isotonic regression.

    >>> ls.Model(None, [1, 3, 2], constraints=[ls.Monotone()]).solve().x.round(6)
    array([1. , 2.5, 2.5])
    """

    increasing: bool = True

    def check(self) -> None:
        inputs.flag(self.increasing, "increasing")

    def pieces(self, data: Data) -> list[Piece]:
        steps = differences((data.n,), 1)
        return [at_most(-steps if self.increasing else steps, data.n)] if data.n > 1 else []

    def written(self, page: Page) -> list[Formula]:
        code, sign = (">=", r"\le") if self.increasing else ("<=", r"\ge")
        chain = rf"x_1 {sign} \dots {sign} x_{{{page.data.n}}}"
        return [Formula(f"cp.diff(x) {code} 0", chain, COMPARISON)] if page.data.n > 1 else []


@term
class Cone(Constraint):
    """Gx ≥ 0, a polyhedral cone.

    >>> ls.Model(None, [1, 3], constraints=[ls.Cone([[1, -1]])]).solve().x.round(6)
    array([2., 2.])
    """

    G: MatrixLike

    def check(self) -> None:
        self._set(G=inputs.kept(self.G, "G"))

    def aligned(self, data: Data) -> Self:
        return self.changed(G=data.acting_on_x(self.G, "G"))

    def pieces(self, data: Data) -> list[Piece]:
        return [at_most(-cast(Matrix, self.G), data.n)]

    def written(self, page: Page) -> list[Formula]:
        return [self.symbol("G", page) @ X >= ZERO]


@term
class Equality(Constraint):
    """Cx = d.

    >>> ls.Model(None, [1, 3], constraints=[ls.Equality([1, 1], 2)]).solve().x.round(6) + 0
    array([0., 2.])
    """

    C: MatrixLike
    d: VectorLike = 0.0

    def check(self) -> None:
        self._set(C=inputs.kept(self.C, "C"), d=inputs.kept(self.d, "d"))

    def aligned(self, data: Data) -> Self:
        return self.changed(C=data.acting_on_x(self.C, "C"), d=inputs.per_row(self.d, "d", self.C))

    def pieces(self, data: Data) -> list[Piece]:
        return [Piece(Zero(), Affine.of_x(self.C, data.n, np.asarray(self.d)))]

    def written(self, page: Page) -> list[Formula]:
        return [(self.symbol("C", page) @ X).equals(self.symbol("d", page))]


@term
class Inequality(Constraint):
    """Gx ≤ h. A row with h = inf is no constraint.

    >>> ls.Model(None, [2, 4], constraints=[ls.Inequality([[1, 1]], [4])]).solve().x.round(6)
    array([1., 3.])
    """

    G: MatrixLike
    h: VectorLike = 0.0

    def check(self) -> None:
        self._set(G=inputs.kept(self.G, "G"), h=inputs.kept(self.h, "h", infinite=True))

    def aligned(self, data: Data) -> Self:
        G, h = data.acting_on_x(self.G, "G"), inputs.per_row(self.h, "h", self.G, infinite=True)
        if (h == -np.inf).any():
            raise ValueError(f"h has -inf at index {h.argmin()}, which no x can meet")
        return self.changed(G=G, h=h)

    @property
    def _finite(self) -> Array:
        return np.asarray(self.h) < inputs.LARGEST_ENTRY

    def pieces(self, data: Data) -> list[Piece]:
        rows = np.flatnonzero(self._finite)
        return [at_most(cast(Matrix, self.G)[rows], data.n, np.asarray(self.h)[rows])] if rows.size else []

    def written(self, page: Page) -> list[Formula]:
        if not self._finite.any():
            return []
        return [operator.le(*_where_finite(self.symbol("G", page) @ X, self.symbol("h", page), self.h))]

    def row_dual(self, piece: Piece, multiplier: Array) -> Array:
        dual = np.zeros(len(self._finite))
        dual[self._finite] = multiplier
        return dual


@term
class SecondOrderCone(Constraint):
    """‖Fx + g‖₂ ≤ cᵀx + d.

    >>> cone = ls.SecondOrderCone([[1, 0]], c=[0, 1])  # |x_1| ≤ x_2
    >>> ls.Model(None, [3, 1], constraints=[cone]).solve().x.round(6)
    array([2., 2.])
    """

    F: MatrixLike
    _: KW_ONLY
    g: VectorLike = 0.0
    c: VectorLike = 0.0
    d: float = 0.0

    def check(self) -> None:
        self._set(F=inputs.kept(self.F, "F"), d=inputs.scalar(self.d, "d", lowest=-np.inf))
        self._keep("g", "c")

    def aligned(self, data: Data) -> Self:
        F = data.acting_on_x(self.F, "F")
        return self.changed(F=F, g=inputs.per_row(self.g, "g", self.F), c=data.per_column(self.c, "c"))

    def pieces(self, data: Data) -> list[Piece]:
        norm = Piece(GroupNorm(), Affine.of_x(self.F, data.n, -np.asarray(self.g)))
        return [norm.at_most(Affine.of_x(np.asarray(self.c)[None], data.n, -self.d))]

    def written(self, page: Page) -> list[Formula]:
        inside, c = self.symbol("F", page) @ X + self.symbol("g", page), self.symbol("c", page)
        slope = c @ X if c.is_vector else ZERO if c == ZERO else c * _SUM
        return [applied(GroupNorm(), inside, page, np.shape(self.F)[0]) <= slope + number(self.d)]
