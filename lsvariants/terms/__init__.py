"""Losses, penalties, constraints and uncertainty sets."""

from .bounds import Budget, FitBound, NormBall, Unscaled
from .constraints import Box, Cone, Equality, Inequality, Monotone, Nonnegative, SecondOrderCone, Simplex
from .custom import CustomConstraint, CustomPenalty
from .groups import GroupLasso
from .losses import Huber, L1Loss, L2Loss, LinfLoss, SquaredLoss
from .penalties import L1, L2, ElasticNet, Linf, Quadratic, Ridge, TotalVariation
from .stochastic import GaussianNoise, Samples, Stochastic, UniformNoise
from .uncertainty import Columnwise, Entrywise, FrobeniusBall, Scenarios, SpectralBall

__all__ = [
    "L1", "L2", "Box", "Budget", "Columnwise", "Cone", "CustomConstraint", "CustomPenalty", "ElasticNet",
    "Entrywise", "Equality", "FitBound", "FrobeniusBall", "GaussianNoise", "GroupLasso", "Huber", "Inequality",
    "L1Loss", "L2Loss", "Linf", "LinfLoss", "Monotone", "Nonnegative", "NormBall", "Quadratic", "Ridge",
    "Samples", "Scenarios", "SecondOrderCone", "Simplex", "SpectralBall", "SquaredLoss", "Stochastic",
    "TotalVariation", "UniformNoise", "Unscaled",
]  # fmt: skip
