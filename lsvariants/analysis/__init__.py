"""Trade-offs, worst cases, and ways to choose a parameter."""

from .cross_validation import CrossValidation, cross_validate
from .sampling import MonteCarlo, monte_carlo
from .worst import WorstCase, worst_case

__all__ = ["CrossValidation", "MonteCarlo", "WorstCase", "cross_validate", "monte_carlo", "worst_case"]
