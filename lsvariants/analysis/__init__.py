"""Trade-offs, worst cases, and ways to choose a parameter."""

from .cross_validation import CrossValidation, cross_validate
from .equivalence import equivalent_model, equivalent_strength
from .forms import budget_form, fit_form
from .freedom import degrees_of_freedom
from .frontier import Pareto, pareto
from .resampling import Bootstrap, bootstrap
from .rules import Choice, aic, bic, discrepancy, gcv, l_curve
from .sampling import MonteCarlo, monte_carlo
from .uniqueness import Ranges, coefficient_ranges, is_unique
from .worst import WorstCase, worst_case

__all__ = [
    "Bootstrap",
    "Choice",
    "CrossValidation",
    "MonteCarlo",
    "Pareto",
    "Ranges",
    "WorstCase",
    "aic",
    "bic",
    "bootstrap",
    "budget_form",
    "coefficient_ranges",
    "cross_validate",
    "degrees_of_freedom",
    "discrepancy",
    "equivalent_model",
    "equivalent_strength",
    "fit_form",
    "gcv",
    "is_unique",
    "l_curve",
    "monte_carlo",
    "pareto",
    "worst_case",
]
