"""The perturbation of A that hurts a given x most."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .. import inputs
from ..arrays import Array, Matrix, VectorLike
from ..display import Displayed, Table
from ..model import Model
from ..results import Solution
from ..terms.uncertainty import RankOne
from .scoring import coefficients, uncertainty_of
from .strengths import require_model


@dataclass(frozen=True, eq=False, repr=False)
class WorstCase(Displayed):
    """`value` is the loss of `residual` = (A + perturbation)x + intercept − (y + y_perturbation).

    `nominal` is the loss under A itself. Neither includes the penalties.

    >>> worst = ls.worst_case(ls.robust_frobenius(None, [3, 4], radius=0.5), [0, 4])
    >>> worst.nominal, worst.value, worst.residual
    (3.0, 5.0, array([-5.,  0.]))
    """

    value: float
    nominal: float
    residual: Array
    y_perturbation: Array
    _make: Callable[[], Matrix]

    @cached_property
    def perturbation(self) -> Matrix:
        """U, of the shape of A. It is made on first use, since it is dense even where A is not."""
        return self._make()

    def _table(self) -> Table:
        figures = {"nominal": self.nominal, "value": self.value, "increase": self.value - self.nominal}
        rows = [[name, f"{figure:.6g}"] for name, figure in figures.items()]
        return Table("WorstCase: the loss under A, and under the worst perturbation", [], rows, len(rows))


def worst_case(
    model: Model, x: Solution | VectorLike, intercept: float | None = None, **parameters: VectorLike
) -> WorstCase:
    """The largest loss of (A + U)x + intercept − y over the model's set of U, and a U that attains it.

    `x` is any vector or `Solution`; keywords such as `radius=` hold for this call only.

    >>> ls.worst_case(ls.robust_columnwise(None, [3, 4], radius=[0.5, 0.25]), [3, 0]).perturbation
    array([[ 0.  ,  0.  ],
           [-0.5 , -0.25]])
    """
    uncertainty, values = uncertainty_of(require_model(model), parameters, x)
    data, loss = model.data, model.loss.of_residual(model.data, values)
    x, intercept = coefficients(model, x, "x", intercept)
    target = values["y"] - intercept
    w, worst = data.A @ x - target, uncertainty.worst(model.loss, data, values, x, target)
    if isinstance(worst, RankOne):
        d, v = worst
        residual = w + (v @ np.append(x, -1.0)) * d
        return WorstCase(loss(residual), loss(w), residual, d * v[-1] + 0.0, partial(_outer, d, v[:-1]))
    residual = worst @ x - target
    return WorstCase(loss(residual), loss(w), residual, np.zeros(data.m), partial(_difference, worst, data.A))


def _difference(worst: Matrix, A: Matrix) -> Matrix:
    return worst - A


def _outer(d: Array, v: Array) -> Array:
    inputs.refuse_huge(1, len(d) * len(v), "the perturbation")
    return np.outer(d, v) + 0.0
