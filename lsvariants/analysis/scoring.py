"""What it takes to score any x, given as a vector or as a Solution, under a model's loss and uncertainty."""

from typing import Any

import numpy as np

from .. import inputs
from ..arrays import Array, VectorLike
from ..functions import Function
from ..model import Model
from ..results import Solution
from ..terms.pieces import Values
from ..terms.uncertainty import Uncertainty


def coefficients(
    model: Model, x: Solution | VectorLike, name: str, intercept: float | None = None
) -> tuple[Array, float]:
    """x in the order of the model's columns, and its intercept."""
    if isinstance(x, Solution):
        intercept = x.intercept if intercept is None else intercept
        x = x.x if x.columns in (None, model.data.columns) else x.to_pandas()
    intercept = 0.0 if intercept is None else inputs.scalar(intercept, "intercept", lowest=-float("inf"))
    return model.data.per_column(x, name, fill=False), intercept


def mean_loss(function: Function, y: Array, prediction: Array, sample_weight: Array | None = None) -> float:
    """The held-out error of a loss that scores itself."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    return function.value(prediction - y, weights / weights.sum())


def uncertainty_of(model: Model, parameters: Values, x: object = None) -> tuple[Uncertainty, dict[str, Any]]:
    """The uncertainty, and the values that it and the loss need. One that the model lacks may come from a Solution."""
    if model.uncertainty is None:
        raise ValueError(
            "model has no uncertainty; give it one, as in model.replace(uncertainty=ls.FrobeniusBall(0.1))"
        )
    values = model.values(**parameters)
    for name in (*model.loss.parameters(), *model.uncertainty.parameters()):
        if values[name] is None and isinstance(x, Solution):
            values[name] = x.parameters.get(name)
        if values[name] is None:
            raise ValueError(f"no value for {name}: give it to the model or to this call, as {name}=…")
    return model.uncertainty, values
