"""Sets of perturbations U of A, and the exact worst loss of (A + U)x − y over each.

For the balls, Ux fills a q-norm ball whose radius t is a norm of x. The worst p-norm of the
residual is then ‖w‖_p + t if p = q or p = ∞, ‖w‖₁ + t·m^(1−1/q) if p = 1, and ‖|w| + t‖_p if q = ∞.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse
from scipy.linalg import norm

from .. import inputs
from ..arrays import Array, Matrix, VectorLike, Weight
from ..data import Data
from ..functions import Absolute, HalfSquare, Padded
from ..notation import Formula, Page, fill
from ..notation.formula import COMPARISON, HALF, SUM
from .base import Term, term
from .losses import L2Loss, Loss, SquaredLoss
from .pieces import Affine, Derived, Piece, Values, nested


class RankOne(NamedTuple):
    """[U v] = direction·rowᵀ, where A becomes A + U and y becomes y + v."""

    direction: Array
    row: Array


@term
class Uncertainty(Term):
    """What is unknown about A. It never touches the intercept."""

    draws_are_dense = True

    def default_loss(self) -> Loss:
        return L2Loss()

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        """The pieces whose sum is the worst, or the expected, loss."""
        raise NotImplementedError

    def norm_counterpart(self, data: Data) -> list[Piece]:
        """The pieces of √(2·counterpart) under the squared loss."""
        return self.counterpart(L2Loss(), data)

    def worst(self, loss: Loss, data: Data, values: Values, x: Array, target: Array) -> RankOne | Matrix:
        """The A + U under which the loss of (A + U)x − target is largest, or U itself if it has rank one."""
        raise ValueError(
            f"model's uncertainty {type(self).__name__} is a distribution, not a set, and has no worst case; "
            "use ls.monte_carlo, or score x against a set such as ls.Entrywise"
        )

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        """A function that draws U, with one more column if y moves too."""
        raise NotImplementedError

    def on_rows(self, rows: Array, share: float) -> Self:
        """The uncertainty of these rows, which are this share of all, but for its parameters."""
        return self

    def fold_factors(self, loss: Loss, share: float) -> dict[str, float]:
        """What multiplies each parameter on this share of the rows."""
        return dict.fromkeys(self.parameters(), 1.0)

    def written_misfit(self, loss: Loss, page: Page, tractable: bool) -> Formula:
        """The worst or expected loss: its counterpart if `tractable`, else its definition."""
        raise NotImplementedError

    def written_bound(self, loss: Loss, page: Page, bound: Formula, tractable: bool) -> Formula:
        """The constraint that a `FitBound` makes."""
        return self.written_misfit(L2Loss() if isinstance(loss, SquaredLoss) else loss, page, tractable) <= bound

    def _refuse(self, loss: Loss, reason: str) -> ValueError:
        return ValueError(f"loss {type(loss).__name__} has no exact counterpart under {type(self).__name__}: {reason}")


@term
class Certainty(Uncertainty):
    """A is known."""

    def written_misfit(self, loss: Loss, page: Page, tractable: bool) -> Formula:
        return loss.of(page.residual(), page)


def perturbed(page: Page) -> Formula:
    """The residual under A + U."""
    return page.residual(Formula("", "(I + U)" if page.data.denoising else "(A + U)"))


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

    def _adds_to(self, loss: Loss, data: Data) -> bool:
        """Whether the worst loss is the loss plus t."""
        return data.sample_weight is None if loss.is_maximum else loss.function().norm_order == self.q

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        nominal, function = loss.piece(data), loss.function()
        if function.norm_order == 1:
            return [nominal, self.spread(data, data.row_count ** (1 - 1 / self.q))]
        if self._adds_to(loss, data):
            return [nominal, self.spread(data, 1.0)]
        if loss.is_maximum or self.q == np.inf:
            if not (function.is_even or function.rotation_invariant or loss.is_maximum):
                raise self._refuse(loss, "its function does not state is_even, so |w| + t may not be its worst case")
            constraints, t = nested([self.spread(data, 1.0)], self.label)
            return [*constraints, _widened(nominal, t) if loss.is_maximum else _padded(nominal, t)]
        if loss.is_squared:
            constraints, worst_norm = nested(self.norm_counterpart(data), self.label)
            return [*constraints, Piece(HalfSquare(), worst_norm)]
        remedy = "use a norm as the loss, or an Entrywise set or Scenarios"
        raise self._refuse(loss, f"its worst case over a 2-norm ball has no closed form; {remedy}")

    def worst(self, loss: Loss, data: Data, values: Values, x: Array, target: Array) -> RankOne:
        """The row makes t as large as the set allows, and the loss of w + t·direction grows most."""
        row, w = self.worst_row(x, values[self.parameter_name("radius")]), data.A @ x - target
        weights = _row_counts(data)
        if loss.is_maximum:
            worst = np.argmax(weights * (np.abs(w) + row @ np.append(x, -1.0)))
            return RankOne(signs(w) * (np.arange(data.m) == worst), row)
        if self.q == np.inf:
            return RankOne(signs(w), row)
        gradient = signs(w) if loss.function().norm_order == 1 else w
        return RankOne(unit(gradient, np.sqrt(weights)) * (weights > 0), row)

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        roots = np.ones(data.m) if loss.is_maximum else np.sqrt(_row_counts(data))
        return lambda: self.draw(rng, values[self.parameter_name("radius")], roots[:, None], data.n)

    def fold_factors(self, loss: Loss, share: float) -> dict[str, float]:
        return {self.parameter_name("radius"): 1.0 if loss.is_maximum else share ** (1 / self.q)}

    def written_spread(self, page: Page) -> Formula:
        """t."""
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
        if loss.function().norm_order == 1:
            m = page.row_count()
            return loss.of(w, page) + (fill("np.sqrt(#1)", r"\sqrt{#1}", m) if self.q == 2 else m) * t
        if self._adds_to(loss, page.data):
            return loss.of(w, page) + t
        if loss.is_maximum or self.q == np.inf:
            return loss.of(fill("cp.abs(#1) + #2", r"\, |#1| + (#2) \, \mathbf{1}", w, t, binding=SUM), page)
        return HALF * fill("cp.square(#1)", "(#1)^2", self.written_misfit(L2Loss(), page, tractable))


def _row_counts(data: Data) -> Array:
    """A row counts in the size of U as often as its weight says."""
    return np.ones(data.m) if data.sample_weight is None else data.sample_weight


def signs(vector: Array) -> Array:
    return np.where(vector < 0, -1.0, 1.0)


def unit(vector: Array, roots: Weight = 1.0) -> Array:
    """The vector's direction, with ‖roots∘direction‖₂ = 1. Any direction stands for that of zero."""
    vector = vector if (roots * vector).any() else np.ones(len(vector))
    return vector / norm(roots * vector)


def _padded(nominal: Piece, t: Affine) -> Piece:
    weights = nominal.argument.row_weights
    pad = np.ones(nominal.argument.rows) if weights is None else weights
    return replace(nominal, function=Padded(nominal.function, pad), epigraph_rows=(t,))


def _widened(nominal: Piece, t: Affine) -> Piece:
    """max s_i·(|w_i| + t), as the weighted ∞-norm of w + t stacked on w − t."""
    w = nominal.argument
    parts = {name: stacked([part, part], w.rows) for name, part in w.parts.items()}
    parts |= dict.fromkeys(t.parts, np.repeat([[1.0], [-1.0]], w.rows, axis=0))
    offset = Derived("y_twice", np.tile, (w.offset, 2), (2 * w.rows,))
    return replace(nominal, argument=Affine(2 * w.rows, parts, offset, np.tile(np.asarray(w.row_weights), 2)))


def stacked(parts: list[Any], size: int) -> Matrix:
    """Parts one above the other; a float is that multiple of the identity of this size."""
    parts = [part * sparse.eye_array(size) if isinstance(part, float) else part for part in parts]
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.vstack(parts)


@term
class Sampled(Uncertainty):
    """Uncertainty that lists whole matrices, each to be used in place of A."""

    matrices: Sequence[Matrix]
    each_form = cast(tuple[inputs.Form, ...], ())
    draws_are_dense = False

    def check(self) -> None:
        if inputs.is_labelled(self.matrices) or not np.iterable(self.matrices):
            raise TypeError("matrices must be a list of matrices")
        given = list(self.matrices)
        self._set(matrices=tuple(inputs.kept(A, f"matrices[{k}]") for k, A in enumerate(given)))
        self._set(each_form=tuple(inputs.Form.of(A, keep=True) for A in given))
        if not self.matrices:
            raise ValueError("matrices is empty")

    def aligned(self, data: Data) -> Self:
        matrices = []
        for k, given in enumerate(self.matrices):
            if np.shape(given) != data.A.shape:
                raise ValueError(f"matrices[{k}] has shape {np.shape(given)}, but A has shape {data.A.shape}")
            A = data.acting_on_x(given, f"matrices[{k}]")
            if inputs.is_labelled(given):
                A = A[inputs.label_order(given.index, data.rows, f"matrices[{k}]", "rows")]
            matrices.append(A)
        return self.changed(matrices=tuple(matrices))

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        return lambda: self.matrices[int(rng.integers(len(self.matrices)))] - data.A

    def on_rows(self, rows: Array, share: float) -> Self:
        return self.changed(matrices=tuple(A[rows] for A in self.matrices))

    def worst(self, loss: Loss, data: Data, values: Values, x: Array, target: Array) -> Matrix:
        of_residual = loss.of_residual(data, values)
        return max(self.matrices, key=lambda A: of_residual(A @ x - target))

    def written_losses(self, loss: Loss, page: Page) -> Formula:
        """In the code, the list of the losses under each matrix; in LaTeX, the loss under A_k."""
        forms = self.each_form
        if all(form.lists(A) for form, A in zip(forms, self.matrices, strict=False)):
            listed = page.expect("matrices", self.matrices).code
        else:
            listed = f"[{', '.join(page.constant(A, 'matrix').code for A in self.matrices)}]"
        plain = all(page.converted("A_k", form, is_vector=False) == "A_k" for form in forms)
        each = loss.of(page.residual(Formula("A_k" if plain else "sparse.csr_array(A_k)", "A_k")), page)
        return replace(each, code=f"[{each.code} for A_k in {listed}]")


@term
class Scenarios(Sampled):
    """A is one of `matrices`, and the loss is the largest of theirs. List A itself if it is one of them.

    >>> ls.Model([[2]], [4], uncertainty=ls.Scenarios([[[1]], [[3]]])).solve().x.round(6)
    array([2.])
    """

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        worst = Affine.total(f"{self.label}_worst")
        return [*(loss.piece(data, A).at_most(worst) for A in self.matrices), Piece(Absolute(), worst)]

    def written_misfit(self, loss: Loss, page: Page, tractable: bool) -> Formula:
        losses, count = self.written_losses(loss, page), len(self.matrices)
        if not tractable:
            return fill("", rf"\max_{{k = 1, \dots, {count}}} #1", losses)
        worst = page.variable("worst", "t")
        each = fill(
            "cp.hstack(#1) <= #2", rf"#1 \le #2, \quad k = 1, \dots, {count}", losses, worst, binding=COMPARISON
        )
        page.constraints.append(each)
        return worst
