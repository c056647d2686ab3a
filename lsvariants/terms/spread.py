"""Sets of perturbations U for which Ux fills a q-norm ball, whose radius t is a norm of x.

The worst p-norm of the residual is then ‖w‖_p + t if p = q or p = ∞, ‖w‖₁ + t·m^(1−1/q) if p = 1,
and ‖|w| + t‖_p if q = ∞.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import norm

from ..arrays import Array, Matrix, VectorLike, Weight
from ..data import Data
from ..functions import HalfSquare, Uneven
from ..notation import Formula, Page, fill
from ..notation.formula import HALF, PRODUCT
from .base import term
from .intervals import signs, with_common_spread, worse_ends, written_widened
from .losses import L2Loss, Loss
from .pieces import Piece, Values, nested
from .uncertainty import RankOne, Uncertainty, row_counts


@term
class Ball(Uncertainty):
    """A set for which Ux fills a q-norm ball."""

    radius: VectorLike | None = None
    q = 2.0

    def spread(self, data: Data, factor: float) -> Piece:
        """factor·t, where t is the radius of the ball that Ux fills."""
        raise NotImplementedError

    def worst_row(self, x: Array, radius: Weight) -> Array:
        """The row v of the set, with one more entry for y, that makes t = vᵀ(x, −1) largest."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, radius: Weight, roots: Array, n: int) -> Array:
        """A random U with n columns for A, such that roots∘U is in the set."""
        raise NotImplementedError

    def row_shares(self) -> Array | None:
        """For q = ∞, the share of t by which each row can move, if they differ."""
        return None

    def _adds_to(self, loss: Loss, data: Data) -> bool:
        """Whether the worst loss is the loss plus t."""
        if loss.is_maximum:
            return data.sample_weight is None and self.row_shares() is None
        return loss.function().norm_order == self.q

    def _require_worst_ends(self, loss: Loss) -> None:
        """Each row can move within an interval, and we must know which end is worse."""
        function = loss.function()
        if not (function.is_even or function.rotation_invariant or loss.is_maximum or isinstance(function, Uneven)):
            raise self._refuse(loss, "its function does not state is_even, so |w| + t may not be its worst case")

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        nominal, shares = loss.piece(data), self.row_shares()
        if nominal.function.norm_order == 1:
            rows = data.row_count ** (1 - 1 / self.q) if shares is None else float(row_counts(data) @ shares)
            return [nominal, self.spread(data, rows)]
        if self._adds_to(loss, data):
            return [nominal, self.spread(data, 1.0)]
        if loss.is_maximum or self.q == np.inf:
            self._require_worst_ends(loss)
            constraints, t = nested([self.spread(data, 1.0)], self.label)
            return [*constraints, with_common_spread(nominal, t, np.ones(data.m) if shares is None else shares)]
        if loss.is_squared:
            constraints, worst_norm = nested(self.norm_counterpart(data), self.label)
            return [*constraints, Piece(HalfSquare(), worst_norm)]
        remedy = "use a norm as the loss, or an Entrywise set or Scenarios"
        raise self._refuse(loss, f"its worst case over a 2-norm ball has no closed form; {remedy}")

    def worst(self, loss: Loss, data: Data, values: Values, x: Array, target: Array) -> RankOne | Matrix:
        """The row makes t as large as the set allows, and the loss of w + t·direction grows most."""
        row, w = self.worst_row(x, values[self.parameter_name("radius")]), data.A @ x - target
        weights, shares = row_counts(data), self.row_shares()
        shares = np.ones(data.m) if shares is None else shares
        t = shares * (row @ np.append(x, -1.0))
        if loss.is_maximum:
            return RankOne(shares * signs(w) * (np.arange(data.m) == np.argmax(weights * (np.abs(w) + t))), row)
        if self.q == np.inf:
            return RankOne(shares * worse_ends(loss, values, w, t), row)
        gradient = signs(w) if loss.function().norm_order == 1 else w
        return RankOne(unit(gradient, np.sqrt(weights)) * (weights > 0), row)

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        roots = np.ones(data.m) if loss.is_maximum else np.sqrt(row_counts(data))
        return lambda: self.draw(rng, values[self.parameter_name("radius")], roots[:, None], data.n)

    def fold_factors(self, loss: Loss, share: float) -> dict[str, float]:
        return {self.parameter_name("radius"): 1.0 if loss.is_maximum else share ** (1 / self.q)}

    def written_spread(self, page: Page) -> Formula:
        """t, marked `is_vector` if each row has its own."""
        raise NotImplementedError

    def written_set(self, page: Page, rows: str) -> tuple[str, Formula]:
        """The condition on U in LaTeX, with `rows` as the factor on its rows, and the perturbed residual."""
        raise NotImplementedError

    def written_misfit(self, loss: Loss, page: Page, tractable: bool) -> Formula:
        if not tractable:
            weights = None if loss.is_maximum else page.sample_weight()
            condition, residual = self.written_set(page, rf"\sqrt{{{weights.latex}}} \circ " if weights else "")
            return Formula("", rf"\max_{{{condition}}} {loss.of(residual, page).latex}")
        w, t = page.residual(), self.written_spread(page)
        if t.is_vector:
            return written_widened(loss, w, replace(t, is_vector=False), page)
        if loss.function().norm_order == 1:
            m = page.row_count()
            return loss.of(w, page) + (fill("np.sqrt(#1)", r"\sqrt{#1}", m) if self.q == 2 else m) * t
        if self._adds_to(loss, page.data):
            return loss.of(w, page) + t
        if loss.is_maximum or self.q == np.inf:
            return written_widened(loss, w, fill("@1", r"(#1) \, \mathbf{1}", t, binding=PRODUCT), page)
        return HALF * fill("cp.square(#1)", "(#1)^2", self.written_misfit(L2Loss(), page, tractable))


def unit(vector: Array, roots: Weight = 1.0) -> Array:
    """The vector's direction, with ‖roots∘direction‖₂ = 1. Any direction stands for that of zero."""
    vector = vector if (roots * vector).any() else np.ones(len(vector))
    return vector / norm(roots * vector)
