"""What terms write themselves with: formulas that are both CVXPY code and LaTeX, on a page that names things."""

from .formula import Formula, X, fill, number, split, total
from .functions import applied
from .page import Page

__all__ = ["Formula", "Page", "X", "applied", "fill", "number", "split", "total"]
