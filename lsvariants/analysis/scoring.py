"""The loss of any x, given as a vector or as a Solution."""

from collections.abc import Callable
from typing import Any

from .. import inputs
from ..arrays import Array
from ..model import Model
from ..results import Solution
from ..terms.pieces import Values, evaluate


def coefficients(model: Model, x: Any, name: str, intercept: Any = None) -> tuple[Array, float]:
    """x in the order of the model's columns, and its intercept."""
    if isinstance(x, Solution):
        intercept = x.intercept if intercept is None else intercept
        x = x.x if x.columns in (None, model.data.columns) else x.to_pandas()
    intercept = 0.0 if intercept is None else inputs.scalar(intercept, "intercept", lowest=-float("inf"))
    return model.data.per_column(x, name, fill=False), intercept


def loss_function(model: Model, values: Values) -> Callable[[Array], float]:
    """The model's loss, with its sample weights, as a function of the residual."""
    piece = model.loss.piece(model.data)
    function = piece.function.settings(lambda setting: evaluate(setting, values))
    weights = 1.0 if piece.argument.row_weights is None else piece.argument.row_weights
    return lambda residual: float(function.value(weights * residual, piece.weight))


def uncertain_values(model: Model, parameters: Values, x: Any = None) -> dict[str, Any]:
    """The values that the loss and the uncertainty need. One that the model lacks may come from a Solution."""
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
    return values
