"""What every kind of uncertainty in A states, and the kinds that list whole matrices."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from .. import inputs
from ..arrays import Array, Matrix, power_of_two
from ..data import Data
from ..functions import Absolute
from ..notation import Formula, Page, fill
from ..notation.formula import COMPARISON
from .base import Term, term
from .losses import L2Loss, Loss, SquaredLoss
from .pieces import Affine, Piece, Values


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


def row_counts(data: Data) -> Array:
    """A row counts in the size of U as often as its weight says."""
    return np.ones(data.m) if data.sample_weight is None else data.sample_weight


def like_A(given: Any, name: str, data: Data) -> Matrix:
    """A matrix with an entry for each entry of A, in the order of A's rows and columns."""
    if np.shape(given) != data.A.shape:
        raise ValueError(f"{name} has shape {np.shape(given)}, but A has shape {data.A.shape}")
    matrix = data.acting_on_x(given, name)
    return matrix[inputs.label_order(given.index, data.rows, name, "rows")] if inputs.is_labelled(given) else matrix


def size_beside_A(matrices: Sequence[Matrix], data: Data) -> float:
    """A power of two by which to divide them, so that their columns are at most about as large as A's."""
    own, sizes = abs(data.A).sum(axis=0), np.max([abs(matrix).sum(axis=0) for matrix in matrices], axis=0)
    return float(power_of_two(np.max(sizes[own > 0] / own[own > 0], initial=0.0)))


def stacked(parts: list[Any], size: int) -> Matrix:
    """Parts one above the other; a float is that multiple of the identity of this size."""
    parts = [part * sparse.eye_array(size) if isinstance(part, float) else part for part in parts]
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.vstack(parts)


@term
class Listed(Uncertainty):
    """Uncertainty that lists matrices of the shape of A."""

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
        return self.changed(matrices=tuple(like_A(A, f"matrices[{k}]", data) for k, A in enumerate(self.matrices)))

    def on_rows(self, rows: Array, share: float) -> Self:
        return self.changed(matrices=tuple(A[rows] for A in self.matrices))

    def written_each(self, of_matrix: Callable[[Formula], Formula], page: Page) -> Formula:
        """In the code, the list of what is made of each matrix; in LaTeX, what is made of A_k."""
        forms = self.each_form
        if all(form.lists(A) for form, A in zip(forms, self.matrices, strict=False)):
            listed = page.expect("matrices", self.matrices).code
        else:
            listed = f"[{', '.join(page.constant(A, 'matrix').code for A in self.matrices)}]"
        plain = all(page.converted("A_k", form, is_vector=False) == "A_k" for form in forms)
        each = of_matrix(Formula("A_k" if plain else "sparse.csr_array(A_k)", "A_k"))
        return replace(each, code=f"[{each.code} for A_k in {listed}]")


@term
class Sampled(Listed):
    """Each matrix is to be used in place of A."""

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        return lambda: self.matrices[int(rng.integers(len(self.matrices)))] - data.A

    def worst(self, loss: Loss, data: Data, values: Values, x: Array, target: Array) -> Matrix:
        of_residual = loss.of_residual(data, values)
        return max(self.matrices, key=lambda A: of_residual(A @ x - target))

    def written_losses(self, loss: Loss, page: Page) -> Formula:
        return self.written_each(lambda A: loss.of(page.residual(A), page), page)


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
