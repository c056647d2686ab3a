"""Constrained, regularised and robust least squares on CVXPY."""

from importlib import import_module
from typing import Any

from . import analysis, comparison, terms, variants
from . import method as method
from .analysis import *  # noqa: F403
from .comparison import *  # noqa: F403
from .errors import InaccurateError, InfeasibleError, SolveError, UnboundedError
from .model import Model
from .program import Program, from_cvxpy
from .results import Path, Solution
from .terms import *  # noqa: F403
from .terms.custom_loss import CustomLoss
from .variants import *  # noqa: F403

__all__ = ["InaccurateError", "InfeasibleError", "Model", "Path", "Solution", "SolveError", "UnboundedError"]
__all__ += ["CustomLoss", "Program", "from_cvxpy"]
__all__ += terms.__all__
__all__ += variants.__all__
__all__ += analysis.__all__
__all__ += comparison.__all__


def __getattr__(name: str) -> Any:
    """`plot` and the regressors need extras that are slow to import, so they load on first use."""
    if name == "plot":
        return import_module(".plot", __name__)
    if name in ("Regressor", "RegressorCV"):
        return getattr(import_module(".estimator", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
