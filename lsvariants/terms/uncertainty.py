"""Sets of perturbations U of A, and the exact worst loss of (A + U)x − y over each.

For the balls, Ux fills a q-norm ball whose radius t is a norm of x. The worst p-norm of the
residual is then ‖w‖_p + t if p = q or p = ∞, ‖w‖₁ + t·m^(1−1/q) if p = 1, and ‖|w| + t‖_p if q = ∞.
"""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .. import inputs
from ..arrays import Matrix
from ..data import Data
from ..functions import Absolute, GroupNorm, HalfSquare, Padded
from .base import Knob, Role, Term, term
from .losses import Huber, L1Loss, L2Loss, LinfLoss, Loss, SquaredLoss
from .pieces import Affine, Derived, Piece, nested


@term
class Uncertainty(Term):
    """What is unknown about A. It never touches the intercept."""

    def default_loss(self) -> Loss:
        return L2Loss()

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        """The pieces whose sum is the worst, or the expected, loss."""
        raise NotImplementedError

    def norm_counterpart(self, data: Data) -> list[Piece]:
        """The pieces of √(2·counterpart) under the squared loss."""
        return self.counterpart(L2Loss(), data)

    def _refuse(self, loss: Loss, reason: str) -> ValueError:
        return ValueError(f"loss {type(loss).__name__} has no exact counterpart under {type(self).__name__}: {reason}")


@term
class Ball(Uncertainty):
    """A set for which Ux fills a q-norm ball."""

    radius: Any = None
    q = 2.0

    def spread(self, data: Data, factor: float) -> Piece:
        """factor·t, where t is the radius of the ball that Ux fills."""
        raise NotImplementedError

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        nominal, weights = loss.piece(data), data.sample_weight
        if isinstance(loss, L1Loss):
            return [nominal, self.spread(data, data.row_count ** (1 - 1 / self.q))]
        if isinstance(loss, LinfLoss) and weights is None or isinstance(loss, L2Loss) and self.q == 2:
            return [nominal, self.spread(data, 1.0)]
        if isinstance(loss, LinfLoss) or self.q == np.inf:
            constraints, t = nested([self.spread(data, 1.0)], self.label)
            return [*constraints, _widened(nominal, t) if isinstance(loss, LinfLoss) else _padded(nominal, t)]
        if isinstance(loss, SquaredLoss):
            constraints, worst_norm = nested(self.norm_counterpart(data), self.label)
            return [*constraints, Piece(HalfSquare(), worst_norm)]
        reason = "its worst case over a 2-norm ball has no closed form" if isinstance(loss, Huber) else "none is known"
        raise self._refuse(loss, f"{reason}; use a norm as the loss, or an Entrywise set or Scenarios")


def _padded(nominal: Piece, t: Affine) -> Piece:
    weights = nominal.argument.row_weights
    pad = np.ones(nominal.argument.rows) if weights is None else weights
    return replace(nominal, function=Padded(nominal.function, pad), tails=(t,))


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
class FrobeniusBall(Ball):
    """‖U‖_F ≤ radius, for which the worst ‖·‖₂ is ‖w‖₂ + radius·‖x‖₂.

    With `perturb_y`, ‖[U v]‖_F ≤ radius where y becomes y + v, and ‖x‖₂ becomes √(‖x‖² + 1).

    >>> ls.Model(None, [3, 4], uncertainty=ls.FrobeniusBall(0.5)).solve().objective
    2.5
    """

    _: KW_ONLY
    perturb_y: bool = False

    def knobs(self) -> dict[str, Knob]:
        return {"radius": Knob(Role.STRENGTH, self.radius)}

    def check(self) -> None:
        inputs.flag(self.perturb_y, "perturb_y")

    def spread(self, data: Data, factor: float) -> Piece:
        argument = Affine.of_x(factor, data.n)
        if self.perturb_y:
            with_one = factor * sparse.eye_array(data.n + 1, data.n, format="csr")
            argument = Affine.of_x(with_one, data.n, np.append(np.zeros(data.n), factor))
        return Piece(GroupNorm(), argument, self.parameter("radius"))


@term
class SpectralBall(FrobeniusBall):
    """‖U‖₂ ≤ radius. Its worst U has rank one, so it has the counterpart of the Frobenius ball.

    >>> ls.Model(None, [3, 4], uncertainty=ls.SpectralBall(0.5)).solve().objective
    2.5
    """


@term
class Columnwise(Ball):
    """Column j of U has 2-norm at most radius_j, for which the worst ‖·‖₂ is ‖w‖₂ + radiusᵀ|x|.

    >>> ls.Model(None, [3, 4], uncertainty=ls.Columnwise([0.5, 0.25])).solve().objective
    2.5
    """

    def knobs(self) -> dict[str, Knob]:
        return {"radius": Knob(Role.STRENGTH, self.radius, per_column=True)}

    def aligned(self, data: Data) -> Self:
        if self.radius is None:
            return self
        return self.changed(radius=self.knobs()["radius"].check(self.radius, self.parameter_name("radius"), data))

    def spread(self, data: Data, factor: float) -> Piece:
        return Piece(Absolute(), Affine.of_x(factor, data.n), self.parameter("radius"))


@term
class Entrywise(Columnwise):
    """|U_ij| ≤ radius_j, for which the worst loss is that of |w| + radiusᵀ|x|.

    >>> round(ls.Model([[1], [1]], [2, 2], loss=ls.LinfLoss(), uncertainty=ls.Entrywise(0.25)).solve().objective, 6)
    0.5
    """

    q = np.inf


@term
class Sampled(Uncertainty):
    """Uncertainty that lists whole matrices, each to be used in place of A."""

    matrices: Any

    def check(self) -> None:
        if inputs.is_labelled(self.matrices) or not np.iterable(self.matrices):
            raise TypeError("matrices must be a list of matrices")
        self._set(matrices=tuple(inputs.kept(A, f"matrices[{k}]") for k, A in enumerate(self.matrices)))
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


@term
class Scenarios(Sampled):
    """A is one of `matrices`, and the loss is the largest of theirs. List A itself if it is one of them.

    >>> ls.Model([[2]], [4], uncertainty=ls.Scenarios([[[1]], [[3]]])).solve().x.round(6)
    array([2.])
    """

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        worst = Affine.total(f"{self.label}_worst")
        return [*(loss.piece(data, A).at_most(worst) for A in self.matrices), Piece(Absolute(), worst)]
