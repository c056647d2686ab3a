"""What a function φ must state, and what a face of it is.

The optimality conditions of  minimise Σ weight·φ(z), z = Dx − c  are  Σ Dᵀu = 0, u ∈ weight·∂φ(z).
The pairs (z, u) that meet the second condition fall into smooth faces. For |z| there are three:
z < 0 with u = −weight, z = 0 with u free between ±weight, and z > 0 with u = weight.
"""

from collections.abc import Callable
from math import inf
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np

from ..arrays import NO_ROWS, TINY, Array, Weight, at
from .curvature import Curvature

# Which limits of a face a step would cross, and at what fraction of the step.
Crossings: TypeAlias = tuple[Array, Array]
NO_CROSSINGS: Crossings = (NO_ROWS, np.zeros(0))


def crossings(margin: Array, rate: Array, labels: Array | None = None) -> Crossings:
    """The margins that `margin + t·rate` takes below zero before t = 1."""
    crossed = (margin + rate < 0).nonzero()[0]
    if not crossed.size:
        return NO_CROSSINGS
    start = np.maximum(margin[crossed], 0.0)
    return crossed if labels is None else labels[crossed], start / np.maximum(-rate[crossed], start + TINY)


class Face:
    """A pair (z, u) with u ∈ weight·∂φ(z), and how the two may move while they stay on one face.

    To first order  du = curvature·dz + (any multipliers on the pinned rows) + (any multiple of
    normal), where dz is zero on the pinned rows and orthogonal to the normal.
    This base class is the face of a function that is switched off: z is free and u = 0.
    """

    active: Array = NO_ROWS
    tied: Array | None = None  # if set, the pinned rows move together, with these signs
    normal: Array | None = None
    curvature: Curvature | None = None
    is_nonlinear = False  # whether the first-order description is only approximate

    def __init__(self, z: Array, u: Array) -> None:
        self.z, self.u = z, u

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        """Where z + dz runs more than `slack` past a kink or a bound."""
        return NO_CROSSINGS

    def dropping(self, du: Array, slack: Weight, growth: float = 0.0) -> Crossings:
        """Where u + du leaves the subdifferential, while the weight grows by the share `growth`."""
        return NO_CROSSINGS

    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: float = 0.0) -> "Face":
        """The face after a step, given the crossings of `hits` and `releases` to act on."""
        return Face(self.z + dz, self.u)


class Function:
    """A convex function that is least at z = 0, or the indicator of a set."""

    degree = 1  # φ(tz) = t^degree · φ(z)
    is_constraint = False
    separable = False  # a sum over the rows, each of which may have a weight and a scale of its own
    rotation_invariant = False  # depends on ‖z‖₂ only, so a tall D may be replaced by its R factor
    kinked_at_zero = False  # has a kink or a bound wherever a row is zero
    uses_few_rows = False  # only a few rows have a multiplier
    epigraph_rows = 0  # how many scalar arguments follow z, as its last rows
    is_exact = True  # has a conjugate and faces, so it can be certified and polished

    @property
    def is_row_by_row(self) -> bool:
        """Whether the rows are independent, with no scalar argument to couple them."""
        return self.separable and not self.epigraph_rows

    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        """weight·φ(z) in CVXPY: an expression, or a constraint for an indicator."""
        raise NotImplementedError

    def value(self, z: Array, weight: Weight) -> float:
        """weight·φ(z) in NumPy. An indicator counts 0 here and reports a `violation`."""
        return 0.0

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        """How far z is outside the domain, relative to the `size` of its rows."""
        return 0.0

    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        """A point near u at which the conjugate of weight·φ is finite."""
        raise NotImplementedError

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        """f(z) + f*(u) − uᵀz for f = weight·φ: zero just when u ∈ ∂f(z). This is a norm's, with f* = 0."""
        return self.value(z, weight) - float(u.dot(z))

    def dual_norm(self, u: Array, weight: Weight) -> float:
        """The least t with u ∈ t·weight·∂φ(0)."""
        return inf

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        """Radii r with ‖z / r‖₂ ≤ 1 wherever weight·φ(z) ≤ value."""
        return inf

    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        """The face nearest to (z, u), where a change of 1 in z counts as `stiffness` in u."""
        raise NotImplementedError

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple["Function", Weight]:
        """The function and weight that give this one's value/value_unit from z/unit."""
        return self, weight * ((unit if self.separable else at(unit, 0)) ** self.degree / value_unit)

    def typical(self, unit: Weight, weight: Weight, rows: int) -> float:
        """What a typical row adds to the value, where the rows are of size `unit`."""
        size = np.median(unit) if isinstance(unit, np.ndarray) else unit
        return float(size**self.degree * (weight.mean() if isinstance(weight, np.ndarray) else weight))

    def clipped(self, c: Array, weight: Weight, far: float) -> tuple[Array, Weight]:
        """An offset and a weight of moderate size that leave a moderate solution unchanged."""
        return c, weight

    def settings(self, convert: Callable[[Any], Any]) -> "Function":
        """This function with each setting of its own, such as a threshold, converted."""
        return self

    def on_rows(self, rows: Array) -> "Function":
        """This function of some of its rows, the others being zero or idle."""
        return self

    def shared(self, score: Array) -> Array:
        """A score per row that is equal for rows that only come and go together."""
        return score


def weighted(weight: Any, expression: Any) -> Any:
    """weight·expression, without printing a weight of one."""
    return expression if isinstance(weight, float) and weight == 1 else weight * expression


def weighted_sum(weight: Any, entries: Any) -> Any:
    """Σ weight_i·entries_i for one weight or one per entry."""
    return weight @ entries if getattr(weight, "ndim", 0) else weighted(weight, cp.sum(entries))
