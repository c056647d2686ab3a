"""The perturbation of A that hurts a given x most.

For a ball it has rank one, U = d·vᵀ: v makes t = vᵀx as large as the set allows, and d is the
unit vector along which the loss of w + t·d grows most.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import norm

from .. import inputs
from ..arrays import Array, Matrix
from ..model import Model
from ..terms import FrobeniusBall, L1Loss, LinfLoss
from ..terms.uncertainty import Ball, Sampled
from .scoring import coefficients, loss_function, uncertain_values
from .strengths import require_model


@dataclass(frozen=True, eq=False)
class WorstCase:
    """`value` is the loss of `residual` = (A + perturbation)x + intercept − (y + y_perturbation).

    `nominal` is the loss under A itself. Neither includes the penalties.

    >>> worst = ls.worst_case(ls.robust_frobenius(None, [3, 4], radius=0.5), [0, 4])
    >>> worst.nominal, worst.value, worst.residual
    (3.0, 5.0, array([-5.,  0.]))
    """

    value: float
    nominal: float
    residual: Array = field(repr=False)
    y_perturbation: Array = field(repr=False)
    _make: Callable[[], Matrix] = field(repr=False)

    @cached_property
    def perturbation(self) -> Matrix:
        """U, of the shape of A. It is made on first use, since it is dense even where A is not."""
        return self._make()


def worst_case(model: Model, x: Any, intercept: float | None = None, **parameters: Any) -> WorstCase:
    """The largest loss of (A + U)x + intercept − y over the model's set of U, and a U that attains it.

    `x` is any vector or `Solution`; keywords such as `radius=` hold for this call only.

    >>> ls.worst_case(ls.robust_columnwise(None, [3, 4], radius=[0.5, 0.25]), [3, 0]).perturbation
    array([[ 0.  ,  0.  ],
           [-0.5 , -0.25]])
    """
    values = uncertain_values(require_model(model), parameters, x)
    data, uncertainty, loss = model.data, model.uncertainty, loss_function(model, values)
    x, intercept = coefficients(model, x, "x", intercept)
    target = values["y"] - intercept
    w = data.A @ x - target
    if isinstance(uncertainty, Sampled):
        worst = max(uncertainty.matrices, key=lambda A: loss(A @ x - target))
        residual = worst @ x - target
        return WorstCase(loss(residual), loss(w), residual, np.zeros(data.m), partial(_difference, worst, data.A))
    if not isinstance(uncertainty, Ball):
        raise ValueError(
            f"model's uncertainty {type(uncertainty).__name__} is a distribution, not a set, and has no worst case; "
            "use ls.monte_carlo, or score x against a set such as ls.Entrywise"
        )
    v = _worst_row(uncertainty, x, values[uncertainty.parameter_name("radius")])
    t = float(v @ np.append(x, -1.0))
    d = _worst_direction(model, uncertainty, w, t)
    residual = w + t * d
    return WorstCase(loss(residual), loss(w), residual, d * v[-1] + 0.0, partial(_outer, d, v[:-1]))


def _signs(vector: Array) -> Array:
    return np.where(vector < 0, -1.0, 1.0)


def _unit(vector: Array, roots: Any = 1.0) -> Array:
    """The vector's direction, with ‖roots∘direction‖₂ = 1. Any direction stands for that of zero."""
    vector = vector if (roots * vector).any() else np.ones(len(vector))
    return vector / norm(roots * vector)


def _worst_row(ball: Ball, x: Array, radius: Any) -> Array:
    """v, with one more entry for y."""
    if not isinstance(ball, FrobeniusBall):
        return np.append(radius * _signs(x), 0.0)
    return radius * (_unit(np.append(x, -1.0)) if ball.perturb_y else np.append(_unit(x), 0.0))


def _worst_direction(model: Model, ball: Ball, w: Array, t: float) -> Array:
    weights = np.ones(len(w)) if model.data.sample_weight is None else model.data.sample_weight
    if isinstance(model.loss, LinfLoss):
        return _signs(w) * (np.arange(len(w)) == np.argmax(weights * (np.abs(w) + t)))
    if ball.q == np.inf:
        return _signs(w)
    # A row counts in the size of U as often as its weight says.
    return _unit(_signs(w) if isinstance(model.loss, L1Loss) else w, np.sqrt(weights)) * (weights > 0)


def _difference(worst: Matrix, A: Matrix) -> Matrix:
    return worst - A


def _outer(d: Array, v: Array) -> Array:
    inputs.refuse_huge(1, len(d) * len(v), "the perturbation")
    return np.outer(d, v) + 0.0
