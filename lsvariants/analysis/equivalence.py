"""The ridge or lasso problem that has a robust model's solution.

‖w‖ + t(x) is stationary where w/‖w‖ balances t's gradient, and so where ½‖w‖² + ‖w‖·t(x) is.
"""

from typing import Any

import numpy as np
from scipy.linalg import norm

from ..arrays import Array
from ..model import Model
from ..modelling.parameters import Value
from ..terms import L1, Columnwise, Entrywise, FitBound, FrobeniusBall, L2Loss, Ridge, SquaredLoss
from .strengths import multiplied, require_model
from .worst import worst_case


def equivalent_strength(model: Model, *, solver: str | None = None, **parameters: Value) -> float | Array:
    """The gamma at which ridge or the lasso has this robust model's solution. Keywords are parameters.

    A Frobenius or spectral ball gives ridge at radius·‖w‖/‖x‖, and a column-wise set the lasso at
    radius·‖w‖, for each column if the radius is. A solution with w = 0 is the limit gamma → 0.

    >>> round(ls.equivalent_strength(ls.robust_columnwise([[1], [1]], [1, 3], radius=1.0)), 6)
    2.0
    """
    return _equivalent(model, solver, parameters)[1]


def equivalent_model(model: Model, *, solver: str | None = None, **parameters: Value) -> Model:
    """That ridge or lasso model, with the constraints kept and any other penalties rescaled to the squared loss.

    >>> ls.equivalent_model(ls.robust_columnwise([[1], [1]], [1, 3], radius=1.0)).solve().x.round(6)
    array([1.])
    """
    model, gamma, factor = _equivalent(model, solver, parameters)
    if not np.any(gamma) and not factor or np.isinf(gamma).any():
        raise ValueError(f"the robust solution is only the limit of ridge or the lasso as gamma → {np.max(gamma):g}")
    kind = Ridge if isinstance(model.uncertainty, FrobeniusBall) else L1
    name = "robustness" if model.penalties else None
    added = kind(1.0, weights=gamma, name=name) if np.ndim(gamma) else kind(gamma, name=name)
    penalties = [added.unstandardized(), *(multiplied(term, factor) for term in model.penalties)]
    return model.replace(loss=SquaredLoss(), uncertainty=None, penalties=penalties)


def _equivalent(model: Model, solver: str | None, parameters: dict[str, Any]) -> tuple[Model, Any, float]:
    """The model at these parameters, the strength, and the factor on its other penalties."""
    ball = require_model(model).uncertainty
    if (
        not isinstance(ball, FrobeniusBall | Columnwise)
        or isinstance(ball, Entrywise)
        or not isinstance(model.loss, L2Loss | SquaredLoss)
        or any(isinstance(term, FitBound) for term in model.constraints)
    ):
        raise ValueError(
            "model has no equivalent ridge or lasso: it must minimise the 2-norm or the squared loss under "
            "a FrobeniusBall, a SpectralBall or a Columnwise set"
        )
    values = model.workspace.parameters.complete(parameters)
    model, radius = model.with_values(values), values[ball.parameter_name("radius")]
    fit = model.solve(solver=solver)
    worst, squared = worst_case(model, fit), isinstance(model.loss, SquaredLoss)
    misfit, widened = (float(np.sqrt(2 * value)) if squared else value for value in (worst.nominal, worst.value))
    misfit = misfit if misfit > 1e-12 * widened else 0.0  # what rounding leaves of an exact fit
    factor = misfit / (widened or 1.0) if squared else misfit
    if isinstance(ball, Columnwise):
        return model, radius * misfit, factor
    size = float(np.hypot(norm(fit.x), ball.perturb_y))
    return model, radius * misfit / size if size else np.inf if radius * misfit else 0.0, factor
