"""Uncertainty with structure: U = Σ u_k A_k for a few unknown numbers u, as in a filter with uncertain taps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from ..arrays import EPS, Array, Matrix, norm
from ..data import Data
from ..functions import HalfSquare, WorstNorm
from ..functions.worst_norm import farthest
from ..notation import Formula, Page, X, fill
from ..notation.formula import COMPARISON, HALF
from .base import ParameterSpec, Role, term
from .losses import Loss
from .pieces import Affine, Derived, Piece, Ref, Values, nested
from .uncertainty import Listed, row_counts, size_beside_A

_INEQUALITY = (
    "cp.bmat([[#1 * np.eye({m}), cp.vstack(#3).T, cp.vstack([#4]).T], [cp.vstack(#3), #2 * np.eye({p}), "
    "np.zeros(({p}, 1))], [cp.vstack([#4]), np.zeros((1, {p})), (#1 - #2) * np.eye(1)]]) >> 0"
)
_MATRIX = r"\begin{bmatrix} #1 I & P & w \\ P^\top & #2 I & 0 \\ w^\top & 0 & #1 - #2 \end{bmatrix} \succeq 0"


@term
class Structured(Listed):
    """U = Σ u_k·matrices[k] with ‖u‖₂ ≤ radius, where each of the `matrices` has the shape of A.

    The worst ‖·‖₂ is max ‖w + Pu‖₂ over ‖u‖₂ ≤ 1, for P = radius·[A_1 x … A_p x]. Its least value is a
    semidefinite program, whose solution is certified but not polished.

    >>> ls.Model([[2]], [4], uncertainty=ls.Structured([[[1]]], radius=1.0)).solve().x.round(4)
    array([2.])
    """

    radius: float | None = None

    def specs(self) -> dict[str, ParameterSpec]:
        return {"radius": ParameterSpec(Role.STRENGTH, self.radius)}

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        if loss.is_squared:
            constraints, worst_norm = nested(self.norm_counterpart(data), self.label)
            return [*constraints, Piece(HalfSquare(), worst_norm)]
        if loss.function().norm_order != 2:
            raise self._refuse(
                loss, "only the 2-norm's worst case is a semidefinite program; use L2Loss or SquaredLoss"
            )
        size, count = size_beside_A(self.matrices, data), len(self.matrices)
        matrices, ones = [data.A, *(A / size for A in self.matrices)], np.ones((data.m, 1))
        span = _Span.of([*matrices, ones] if data.intercept else matrices, np.sqrt(row_counts(data)), count)
        rows = (1 + count) * span.rows
        parts = {"x": np.vstack([span.coordinates(A) for A in matrices])}
        if data.intercept:
            parts["intercept"] = np.pad(span.coordinates(ones), [(0, rows - span.rows), (0, 0)])
        offset = Derived("y_in_span", span.offset, (Ref("y"),), (rows,), span.offset_adjoint)
        radius = Derived(f"{self.label}_radius", np.multiply, (self.parameter("radius"), size))
        return [Piece(WorstNorm(count, radius), Affine(rows, parts, offset))]

    def _perturbation(self, u: Array, values: Values) -> Matrix:
        first, *others = (
            A * share for A, share in zip(self.matrices, values[self.parameter_name("radius")] * u, strict=True)
        )
        return sum(others, first)

    def worst(self, loss: Loss, data: Data, values: Values, x: Array, target: Array) -> Matrix:
        roots = np.sqrt(row_counts(data))
        P = values[self.parameter_name("radius")] * np.column_stack([roots * (A @ x) for A in self.matrices])
        return data.A + self._perturbation(farthest(roots * (data.A @ x - target), P), values)

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        def draw() -> Matrix:
            # A point on a sphere of two more dimensions is uniform in the ball once those two are dropped.
            gaussian = rng.standard_normal(len(self.matrices) + 2)
            return self._perturbation(gaussian[2:] / norm(gaussian), values)

        return draw

    def written_misfit(self, loss: Loss, page: Page, tractable: bool) -> Formula:
        radius, count = self.symbol("radius", page), len(self.matrices)
        if not tractable:
            moved = Formula("", rf"({'I' if page.data.denoising else 'A'} + \sum_{{k=1}}^{{{count}}} u_k A_k)")
            return Formula("", rf"\max_{{\|u\|_2 \le {radius.latex}}} {loss.of(page.residual(moved), page).latex}")
        roots = page.sample_weight()
        roots = roots and Formula(f"np.sqrt({roots.code})", rf"\sqrt{{{roots.latex}}}", is_vector=True)
        w = roots * page.residual() if roots else page.residual()
        P = self.written_each(lambda A: radius * (roots * (A @ X) if roots else A @ X), page)
        t, multiplier = page.variable("worst", "t"), page.variable("multiplier", r"\lambda")
        page.remark(rf"w = {w.latex} \text{{, and column }} k \text{{ of }} P \text{{ is }} {P.latex}")
        code = _INEQUALITY.format(m=page.data.m, p=count)
        page.constraints.append(fill(code, _MATRIX, t, multiplier, P, w, binding=COMPARISON))
        return HALF * fill("cp.square(#1)", "{#1}^2", t) if loss.is_squared else t


@dataclass(frozen=True, eq=False)
class _Span:
    """An orthonormal basis Q of all the weighted columns. Only y has a part outside it, which one more row holds.

    The cone then has at most (p + 1)n + 2 rows of data, however tall A is. With few rows, Q is the identity.
    """

    roots: Array
    Q: Array | None
    count: int  # of the vectors below w, which have no offset

    @classmethod
    def of(cls, matrices: list[Matrix], roots: Array, count: int) -> "_Span":
        used = [A[:, np.flatnonzero(roots @ abs(A))] for A in matrices]
        columns = roots[:, None] * np.hstack([_dense(A) for A in used])
        Q, R, _ = linalg.qr(columns / np.abs(columns).max(axis=0), mode="economic", pivoting=True)
        pivots = np.abs(R.diagonal())
        rank = np.count_nonzero(pivots > np.sqrt(len(roots)) * EPS * pivots.max(initial=0.0))
        return cls(roots, Q[:, :rank] if rank + 1 < len(roots) else None, count)

    @property
    def rows(self) -> int:
        return len(self.roots) if self.Q is None else self.Q.shape[1] + 1

    def coordinates(self, matrix: Matrix) -> Array:
        weighted = self.roots[:, None] * _dense(matrix)
        return weighted if self.Q is None else np.pad(self.Q.T @ weighted, [(0, 1), (0, 0)])

    def _outside(self, y: Array) -> Array:
        return self.roots * y - self.Q @ (self.roots * y @ self.Q)

    def offset(self, y: Array) -> Array:
        c = self.roots * y if self.Q is None else np.append(self.roots * y @ self.Q, linalg.norm(self._outside(y)))
        return np.pad(c, (0, self.count * self.rows))

    def offset_adjoint(self, u: Array, y: Array) -> Array:
        if self.Q is None:
            return self.roots * u[: self.rows]
        outside = self._outside(y)
        return self.roots * (self.Q @ u[: self.rows - 1] + u[self.rows - 1] * outside / (linalg.norm(outside) or 1.0))


def _dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
