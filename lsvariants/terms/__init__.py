"""Losses, penalties, constraints and uncertainty sets.

`__all__` lists the terms. The other names are what a new term is made from.
"""

from .balls import Columnwise, Entrywise, FrobeniusBall, Rowwise, SpectralBall
from .base import ParameterSpec as ParameterSpec
from .base import Role as Role
from .base import Term as Term
from .base import term as term
from .bounds import Budget, FitBound, NormBall, Unscaled
from .constraints import Box, Cone, Equality, Inequality, Monotone, Nonnegative, SecondOrderCone, Simplex
from .constraints import Constraint as Constraint
from .custom import CustomConstraint, CustomPenalty
from .groups import GroupLasso
from .losses import Deadzone, Expectile, Huber, L1Loss, L2Loss, LinfLoss, Quantile, SquaredLoss
from .penalties import L1, L2, ElasticNet, Linf, Quadratic, Ridge
from .penalties import AffinePenalty as AffinePenalty
from .penalties import Penalty as Penalty
from .pieces import Affine as Affine
from .pieces import Derived as Derived
from .pieces import Piece as Piece
from .stochastic import GaussianNoise, Samples, Stochastic, UniformNoise
from .structured import Structured
from .uncertainty import Scenarios
from .variation import TotalVariation

__all__ = [
    "L1", "L2", "Box", "Budget", "Columnwise", "Cone", "CustomConstraint", "CustomPenalty", "Deadzone", "ElasticNet",
    "Entrywise", "Equality", "Expectile", "FitBound", "FrobeniusBall", "GaussianNoise", "GroupLasso", "Huber",
    "Inequality", "L1Loss", "L2Loss", "Linf", "LinfLoss", "Monotone", "Nonnegative", "NormBall", "Quadratic",
    "Quantile", "Ridge", "Rowwise", "Samples", "Scenarios", "SecondOrderCone", "Simplex", "SpectralBall",
    "SquaredLoss", "Stochastic", "Structured", "TotalVariation", "UniformNoise", "Unscaled",
]  # fmt: skip
