"""Losses: functions of the residual w = Ax + intercept − y."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array, Matrix
from ..data import Data
from ..functions import Absolute, DeadzoneSum, ExpectileSum, Function, GroupNorm, HalfSquare, HuberSum, Maximum, Pinball
from ..notation import Formula, Page, applied
from ..notation.formula import ONE
from .base import ParameterSpec, Role, Term, term
from .pieces import Affine, Derived, Piece, Ref, Values, evaluate


@term
class Loss(Term):
    """A subclass states its `function`, from whose traits follow its weights, its folds and its worst cases."""

    scores_itself = False  # it aims at something other than the mean, so the squared error would misjudge it

    @property
    def label(self) -> str:
        return self.name or "loss"

    def function(self) -> Function:
        raise NotImplementedError

    @property
    def is_squared(self) -> bool:
        return isinstance(self.function(), HalfSquare)

    @property
    def is_maximum(self) -> bool:
        """Whether the worst row alone counts, so that repeating a row changes nothing."""
        return self.function().norm_order == np.inf

    def weighting(self, sample_weight: Array) -> tuple[Array | None, Array | float]:
        """The factors on the residuals, and the weight on the function."""
        if self.function().rotation_invariant:
            return np.sqrt(sample_weight), 1.0  # Σ s_i·w_i² = ‖√s∘w‖²
        if self.is_maximum:
            return sample_weight, 1.0
        self._require_sum(len(sample_weight), "what sample_weight means for it")
        return None, sample_weight

    def fold_factor(self, share: float, data: Data) -> float:
        """The loss of this share f of the rows over that of all: f for a sum, √f for a 2-norm, 1 for a maximum."""
        function = self.function()
        if function.rotation_invariant:
            return share ** (function.degree / 2)
        if self.is_maximum or share == 1:
            return 1.0
        self._require_sum(data.m, "how it shrinks on a part of the rows")
        return share

    def _require_sum(self, rows: int, unknown: str) -> None:
        """No trait says that φ is a sum over the rows, but then φ(a + b) + φ(0) = φ(a) + φ(b) for disjoint a, b."""
        function, odd = self.function().settings(lambda _: 0.5), np.arange(rows) % 2.0
        both, neither, a, b = (function.value(z, 1.0) for z in (np.ones(rows), np.zeros(rows), odd, 1 - odd))
        if not np.isclose(both + neither, a + b, rtol=1e-9, atol=0):
            raise ValueError(
                f"loss {type(self).__name__} is not a sum over the rows, a 2-norm or a maximum, so {unknown} is unknown"
            )

    def of_residual(self, data: Data, values: Values) -> Callable[[Array], float]:
        """This loss, with the sample weights, as a function of the residual."""
        piece = self.piece(data)
        function = piece.function.settings(lambda setting: evaluate(setting, values))
        weights = 1.0 if piece.argument.row_weights is None else piece.argument.row_weights
        return lambda residual: float(function.value(weights * residual, piece.weight))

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
        if weights is not None and function.rotation_invariant and not function.separable:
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


@term
class SquaredLoss(Loss):
    """½‖w‖², the default loss.

    >>> ls.Model([[1], [1]], [1, 3], loss=ls.SquaredLoss()).solve().x.round(6)
    array([2.])
    """

    def function(self) -> Function:
        return HalfSquare()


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


@term
class Quantile(Loss):
    """Σ max(τr_i, (τ − 1)r_i) for r = −w, which fits the quantile of y at τ = `level`, strictly between 0 and 1.

    >>> ls.Model(np.ones((5, 1)), [1, 2, 3, 4, 90], loss=ls.Quantile(0.7)).solve().x.round(6)
    array([4.])
    """

    level: float | None = 0.5
    scores_itself = True

    def specs(self) -> dict[str, ParameterSpec]:
        return {"level": ParameterSpec(Role.QUANTILE, self.level)}

    def function(self) -> Function:
        return Pinball(self.parameter("level"))


@term
class Expectile(Loss):
    """Σ τr_i² where r_i = −w_i ≥ 0, and (1 − τ)r_i² elsewhere, for τ = `level`. At ½ it is the squared loss.

    >>> ls.Model([[1], [1]], [0, 10], loss=ls.Expectile(0.9)).solve().x.round(6)
    array([9.])
    """

    level: float | None = 0.5
    scores_itself = True

    def specs(self) -> dict[str, ParameterSpec]:
        return {"level": ParameterSpec(Role.QUANTILE, self.level)}

    def function(self) -> Function:
        level = self.parameter("level")
        return ExpectileSum(level, Derived(f"{self.label}_complement", np.subtract, (1.0, level)))


@term
class Deadzone(Loss):
    """Σ max(|w_i| − width, 0): a residual within `width` costs nothing. With ridge it is support vector regression.

    >>> ls.Model(None, [5, 0.5], loss=ls.Deadzone(1.0), penalties=[ls.Ridge(0.1)]).solve().x.round(6)
    array([4., 0.])
    """

    width: float | None = None

    def specs(self) -> dict[str, ParameterSpec]:
        return {"width": ParameterSpec(Role.WIDTH, self.width)}

    def function(self) -> Function:
        return DeadzoneSum(self.parameter("width"))
