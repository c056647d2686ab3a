"""Compare solvers on the same problems."""

from .benchmark import compare
from .result import Comparison
from .suite import problem_suite

__all__ = ["Comparison", "compare", "problem_suite"]
