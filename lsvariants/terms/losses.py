"""Losses: functions of the residual w = Ax + intercept − y."""

import numpy as np

from ..arrays import Array, Matrix
from ..data import Data
from ..functions import Absolute, Function, GroupNorm, HalfSquare, HuberSum, Maximum
from ..notation import Formula, Page, applied
from ..notation.formula import ONE
from .base import ParameterSpec, Role, Term, term
from .pieces import Affine, Piece, Ref


@term
class Loss(Term):
    """Σ s_i·|w_i|^p is a power of the p-norm of s^(1/p)∘w, which is how a loss takes its row weights s."""

    @property
    def label(self) -> str:
        return self.name or "loss"

    def function(self) -> Function:
        raise NotImplementedError

    def weighting(self, sample_weight: Array) -> tuple[Array | None, Array | float]:
        """The factors on the residuals, and the weight on the function."""
        return None, sample_weight

    def piece(self, data: Data, A: Matrix = None) -> Piece:
        """This loss of the model's residual, or of the residual under another matrix."""
        parts = {"x": (1.0 if data.denoising else data.A) if A is None else A}
        if data.intercept:
            parts["intercept"] = np.ones((data.m, 1))
        row_weights, weight = (None, 1.0) if data.sample_weight is None else self.weighting(data.sample_weight)
        return Piece(self.function(), Affine(data.m, parts, Ref("y"), row_weights), weight)

    def pieces(self, data: Data) -> list[Piece]:
        return [self.piece(data)]

    def of(self, residual: Formula, page: Page) -> Formula:
        """This loss of a residual, written down."""
        function, weights = self.function(), page.sample_weight()
        if weights is not None and isinstance(function, GroupNorm):
            weights = Formula(f"np.sqrt({weights.code})", rf"\sqrt{{{weights.latex}}}", is_vector=True)
        return applied(function, residual, page, page.data.m, weights or ONE)


@term
class L2Loss(Loss):
    """‖w‖₂, the default loss of a robust model. With an ℓ1 penalty it is the square-root lasso.

    >>> ls.Model(None, [3, 4], loss=ls.L2Loss(), constraints=[ls.Box(upper=0)]).solve().objective
    5.0
    """

    def function(self) -> Function:
        return GroupNorm()

    def weighting(self, sample_weight: Array) -> tuple[Array | None, Array | float]:
        return np.sqrt(sample_weight), 1.0


@term
class SquaredLoss(Loss):
    """½‖w‖², the default loss.

    >>> ls.Model([[1], [1]], [1, 3], loss=ls.SquaredLoss()).solve().x.round(6)
    array([2.])
    """

    def function(self) -> Function:
        return HalfSquare()

    def weighting(self, sample_weight: Array) -> tuple[Array | None, Array | float]:
        return np.sqrt(sample_weight), 1.0


@term
class L1Loss(Loss):
    """‖w‖₁, which fits a median.

    >>> ls.Model([[1], [1], [1]], [1, 2, 90], loss=ls.L1Loss()).solve().x.round(6)
    array([2.])
    """

    def function(self) -> Function:
        return Absolute()


@term
class LinfLoss(Loss):
    """‖w‖∞, which fits a midrange. With sample weights s it is max s_i·|w_i|.

    >>> ls.Model([[1], [1], [1]], [1, 2, 9], loss=ls.LinfLoss()).solve().x.round(6)
    array([5.])
    """

    def function(self) -> Function:
        return Maximum()

    def weighting(self, sample_weight: Array) -> tuple[Array | None, Array | float]:
        return sample_weight, 1.0


@term
class Huber(Loss):
    """Σ h(w_i), with h(t) = ½t² up to |t| = delta and delta·(|t| − delta/2) beyond.

    >>> ls.Model([[1], [1], [1]], [1, 2, 90], loss=ls.Huber(1.0)).solve().x.round(6)
    array([2.])
    """

    delta: float | None = None

    def specs(self) -> dict[str, ParameterSpec]:
        return {"delta": ParameterSpec(Role.THRESHOLD, self.delta)}

    def function(self) -> Function:
        return HuberSum(self.parameter("delta"))
