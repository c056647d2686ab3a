"""A sum over the rows of a function that treats z_i and −z_i differently."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ..arrays import Array, Weight
from ..notation import Formula, Page, fill
from ..notation.formula import PRODUCT
from ..quantities import names_in
from .base import Function, weighted_sum


class Uneven(Function):
    """Σ f(z_i), for an f that is least at zero. It states f row by row, since either side of a row may be worse."""

    separable = True

    @abstractmethod
    def row_values(self, z: Array) -> Array:
        """f(z_i) in NumPy."""

    @abstractmethod
    def row_expressions(self, z: Any) -> Any:
        """f(z_i) in CVXPY."""

    @abstractmethod
    def written_sides(self, up: Formula, down: Formula, page: Page) -> Formula:
        """The larger of f(up_i) and f(−down_i), where each counts only if it is positive.

        In the code it is the vector of all of them, and in LaTeX its entry i.
        """

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        return weighted_sum(weight, self.row_expressions(z))

    def value(self, z: Array, weight: Weight) -> float:
        return float(np.add.reduce(weight * self.row_values(z)))

    def written(self, z: Formula, weights: Formula, page: Page) -> Formula:
        return written_sum(self.written_sides(z, -z, page), weights)


def written_sum(rows: Formula, weights: Formula) -> Formula:
    if weights.is_vector:
        return fill("#2 @ (#1)", r"\sum_i {#2}_i \, #1", rows, weights, binding=PRODUCT)
    return fill("cp.sum(#1)", r"\sum_i #1", rows, binding=PRODUCT)


def written_shares(level: Any, page: Page) -> tuple[Formula, Formula]:
    """1 − τ and τ."""
    share = page.quantity(level, "level")
    is_unset = any(page.values[name] is None for name in names_in(level))  # CVXPY cannot tell the sign of 1 − it
    return fill("cp.pos(1 - #1)" if is_unset else "(1 - #1)", "(1 - #1)", share), share
