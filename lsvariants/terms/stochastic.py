"""Random perturbations U of A, and the expected squared loss ½E‖(A + U)x − y‖² = ½‖w‖² + ½xᵀPx."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self, cast

import numpy as np

from .. import inputs
from ..arrays import EPS, Array, Matrix, MatrixLike, VectorLike
from ..data import Data
from ..functions import GroupNorm, HalfSquare
from ..notation import Formula, Page, X, fill, number
from ..notation.formula import HALF, PRODUCT
from . import matrices
from .base import term
from .losses import Loss, SquaredLoss
from .penalties import half_quadratic
from .pieces import Affine, Derived, Piece, Values, selection
from .uncertainty import Sampled, Uncertainty, perturbed, stacked


@term
class Noise(Uncertainty):
    """A random A whose expected squared loss needs only its mean and P = E UᵀU."""

    def default_loss(self) -> Loss:
        return SquaredLoss()

    def mean(self) -> Matrix:
        """The mean matrix, or None for A itself."""
        return None

    def factor(self, data: Data) -> Matrix:
        """F with FᵀF = P."""
        raise NotImplementedError

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        if not loss.is_squared:
            raise self._refuse(loss, "only the squared loss has an expectation that the second moments fix")
        return [loss.piece(data, self.mean()), Piece(HalfSquare(), Affine.of_x(self.factor(data), data.n))]

    def norm_counterpart(self, data: Data) -> list[Piece]:
        nominal, variance = self.counterpart(SquaredLoss(), data)
        w, extra = nominal.argument, variance.argument.rows
        below = {"x": variance.argument.parts["x"], "intercept": np.zeros((extra, 1))}
        both = Affine(
            w.rows + extra,
            {name: stacked([part, below[name]], data.n) for name, part in w.parts.items()},
            Derived("y_and_zeros", np.append, (w.offset, np.zeros(extra)), (w.rows + extra,)),
            None if w.row_weights is None else np.append(w.row_weights, np.ones(extra)),
        )
        return [replace(nominal, function=GroupNorm(), argument=both)]

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        factor = self.factor(data) / np.sqrt(data.row_count)  # Gaussian rows, for which E UᵀU = P
        return lambda: rng.standard_normal((data.m, factor.shape[0])) @ factor

    def written_variance(self, page: Page) -> Formula:
        """½xᵀPx. It remarks on the page how U is distributed."""
        raise NotImplementedError

    def written_misfit(self, loss: Loss, page: Page, tractable: bool) -> Formula:
        if tractable:
            return loss.of(page.residual(), page) + self.written_variance(page)
        return fill("", r"\mathbb{E} \, #1", loss.of(perturbed(page), page))

    def written_bound(self, loss: Loss, page: Page, bound: Formula, tractable: bool) -> Formula:
        level = HALF * fill("#1**2", "{#1}^2", bound) if isinstance(loss, SquaredLoss) else bound
        return self.written_misfit(loss, page, tractable) <= level


@term
class Stochastic(Noise):
    """U has mean zero and E UᵀU = P, which adds ½xᵀPx to the squared loss.

    >>> ls.Model(None, [2, 2], uncertainty=ls.Stochastic([[1, 0], [0, 3]])).solve().x.round(6)
    array([1. , 0.5])
    """

    P: MatrixLike
    rounding = EPS

    def check(self) -> None:
        self._set(rounding=matrices.rounding_of(self.P), P=inputs.kept(self.P, "P"))

    def aligned(self, data: Data) -> Self:
        return self.changed(P=matrices.square_matrix(self.P, "P", data))

    def factor(self, data: Data) -> Matrix:
        return matrices.psd_factor(self.P, "P", self.rounding)

    def on_rows(self, rows: Array, share: float) -> Self:
        return self.changed(P=share * cast(Matrix, self.P))

    def written_variance(self, page: Page) -> Formula:
        P, weights = self.symbol("P", page), page.sample_weight()
        between = rf"\operatorname{{diag}}({weights.latex}) " if weights else ""
        page.remark(rf"\mathbb{{E}} \, U = 0 \text{{ and }} \mathbb{{E}} \, U^\top {between}U = {P.latex}")
        return half_quadratic(P)


@term
class GaussianNoise(Noise):
    """Independent U_ij with standard deviation scale_j, so that P is diagonal with P_jj = m·scale_j².

    >>> ls.Model([[1]], [4], uncertainty=ls.GaussianNoise(1.0)).solve().x.round(6)
    array([2.])
    """

    scale: VectorLike
    law, variance_ratio = r"\mathcal{N}(0, {#1}^2)", 1  # of U_ij; scale² over its variance

    def check(self) -> None:
        self._set(scale=inputs.kept(self.scale, "scale"))

    def aligned(self, data: Data) -> Self:
        return self.changed(scale=data.per_column(self.scale, "scale", nonnegative=True))

    def deviations(self) -> Array:
        return np.asarray(self.scale) / np.sqrt(self.variance_ratio)

    def factor(self, data: Data) -> Matrix:
        return selection(np.arange(data.n), data.n, np.sqrt(data.row_count) * self.deviations())

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        return lambda: np.asarray(self.scale) * rng.standard_normal((data.m, data.n))

    def written_variance(self, page: Page) -> Formula:
        scale = self.symbol("scale", page)
        law = fill("", self.law, fill("", "{#1}_j", scale) if scale.is_vector else scale)
        page.remark(rf"U_{{ij}} \sim {law.latex} \text{{, independently}}")
        factor = fill("#1 / #2", r"\tfrac{#1}{#2}", page.row_count(), number(2 * self.variance_ratio), binding=PRODUCT)
        return factor * fill("cp.sum_squares(#1)", r"\|#1\|_2^2", scale * X)


@term
class UniformNoise(GaussianNoise):
    """Independent U_ij uniform on ±scale_j, so that P is diagonal with P_jj = m·scale_j²/3.

    >>> ls.Model([[1]], [4], uncertainty=ls.UniformNoise(3.0)).solve().x.round(6)
    array([1.])
    """

    law, variance_ratio = r"\mathcal{U}[-#1, #1]", 3

    def sampler(self, loss: Loss, data: Data, values: Values, rng: np.random.Generator) -> Callable[[], Matrix]:
        return lambda: np.asarray(self.scale) * rng.uniform(-1, 1, (data.m, data.n))


@term
class Samples(Sampled, Noise):
    """A is drawn evenly from `matrices`: the loss is the mean of their squared losses.

    >>> ls.Model([[2]], [5], uncertainty=ls.Samples([[[1]], [[3]]])).solve().x.round(6)
    array([2.])
    """

    def mean(self) -> Matrix:
        return sum(self.matrices[1:], self.matrices[0]) / len(self.matrices)

    def factor(self, data: Data) -> Matrix:
        weights = np.ones(data.m) if data.sample_weight is None else data.sample_weight
        mean, roots = self.mean(), np.sqrt(weights / len(self.matrices))[:, None]
        deviations = stacked([(A - mean) * roots for A in self.matrices], data.n)
        return np.linalg.qr(deviations, mode="r") if isinstance(deviations, np.ndarray) else deviations

    def written_misfit(self, loss: Loss, page: Page, tractable: bool) -> Formula:
        losses, count = self.written_losses(loss, page), len(self.matrices)
        mean = rf"\tfrac{{1}}{{{count}}} \sum_{{k=1}}^{{{count}}}" if tractable else r"\mathbb{E}_k"
        return fill(f"sum(#1) / {count}", rf"{mean} \, #1", losses, binding=PRODUCT)
