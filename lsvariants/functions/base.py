"""What a function φ must state, and what a face of it is.

The KKT conditions of  minimise Σ weight·φ(z), z = Dx − c  are  Σ Dᵀu = 0, u ∈ weight·∂φ(z).
The pairs (z, u) that meet the second condition fall into smooth faces. For |z| there are three:
z < 0 with u = −weight, z = 0 with u free between ±weight, and z > 0 with u = weight.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import inf
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np

from ..arrays import NO_ROWS, TINY, Array, Weight, at
from ..notation import Formula, Page
from .contact import Contact
from .curvature import Curvature, Partition

# Which limits of a face a step would cross, and at what fraction of the step.
Crossings: TypeAlias = tuple[Array, Array]
NO_CROSSINGS: Crossings = (NO_ROWS, np.zeros(0))
# What is special about some rows or groups at a solution, in a few words, and a mask of those.
Activity: TypeAlias = tuple[str, Array]


def crossings(margin: Array, rate: Array, labels: Array | None = None) -> Crossings:
    """The ratio test: the margins that `margin + t·rate` takes below zero before t = 1."""
    crossed = (margin + rate < 0).nonzero()[0]
    if not crossed.size:
        return NO_CROSSINGS
    start = np.maximum(margin[crossed], 0.0)
    return crossed if labels is None else labels[crossed], start / np.maximum(-rate[crossed], start + TINY)


class Face(ABC):
    """A pair (z, u) with u ∈ weight·∂φ(z), and how the two may move while they stay on one face.

    To first order  du = curvature·dz + (any multipliers on the active rows) + (any multiple of
    normal), where dz is zero on the active rows and orthogonal to the normal.
    """

    z: Array
    u: Array
    active: Array = NO_ROWS  # the rows that sit on a kink or a bound
    tied: Array | None = None  # if set, the active rows move together, with these signs
    normal: Array | None = None
    curvature: Curvature | None = None
    has_limits = True  # whether a step can leave this face, or any other of its function
    is_nonlinear = False  # whether the first-order description is only approximate

    def blocking(self, dz: Array, slack: Weight) -> Crossings:
        """Where z + dz runs more than `slack` past a kink or a bound."""
        return NO_CROSSINGS

    def dropping(self, du: Array, slack: Weight, growth: Weight = 0.0) -> Crossings:
        """Where u + du leaves the subdifferential, while the weight grows by the share `growth`."""
        return NO_CROSSINGS

    def room(self) -> Weight:
        """How far the multiplier of each active row is from its limits."""
        return 1.0

    @abstractmethod
    def moved(self, dz: Array, du: Array, blocked: Array, dropped: Array, growth: Weight = 0.0) -> "Face":
        """The face after a step, given the crossings of `blocking` and `dropping` to act on."""


class Function(ABC):
    """A convex function φ, or the indicator of a set. The class attributes are its traits."""

    degree = 1  # φ(tz) = t^degree · φ(z), if any thresholds of its own grow by t too
    norm_order: float | None = None  # p, if φ is the p-norm
    is_constraint = False
    is_linear_constraint = False  # a solver takes it as it stands, and its dual is u
    is_even = False  # depends only on the magnitudes |z_i|
    is_nonnegative = True  # φ ≥ φ(0) = 0
    is_exact = True  # has a conjugate and faces, so it can be certified and polished
    is_polyhedral = False  # has no curvature on any face
    is_affine = False  # its gradient is the weight
    is_quadratic = False  # its gradient is weight·z
    separable = False  # a sum over the rows, each of which may have a weight and a scale of its own
    rotation_invariant = False  # depends on ‖z‖₂ only, so a tall D may be replaced by its R factor
    kinked_at_zero = False  # has a kink or a bound wherever a row is zero
    uses_few_rows = False  # only a few rows have a multiplier
    groups: Partition | None = None  # if φ is the sum of the 2-norms of these
    slopes: tuple[float, ...] = ()  # if φ is the largest of slope·z_i: over all the rows, or in each if `separable`
    epigraph_rows = 0  # how many scalar arguments follow z, as its last rows

    @property
    def is_row_by_row(self) -> bool:
        """Whether the rows are independent, with no scalar argument to couple them."""
        return self.separable and not self.epigraph_rows

    @property
    def linear_beyond(self) -> float:
        """The |z_i| past which the slope in row i no longer changes."""
        return inf

    @abstractmethod
    def expression(self, weight: Any, z: Any, *epigraph_rows: Any) -> Any:
        """weight·φ(z) in CVXPY: an expression, or a constraint for an indicator."""

    @abstractmethod
    def nearest_multiplier(self, u: Array, weight: Weight) -> Array:
        """A point near u at which the conjugate of weight·φ is finite."""

    @abstractmethod
    def locate(self, z: Array, u: Array, weight: Weight, rho: float) -> Face:
        """The face of the augmented Lagrangian's proximal point: a change of 1 in z counts as ρ in u."""

    def value(self, z: Array, weight: Weight) -> float:
        """weight·φ(z) in NumPy. An indicator counts 0 here and reports a `violation`."""
        return 0.0

    def magnitude(self, z: Array, weight: Weight) -> float:
        """The size of what is summed in the value, against which its error is measured."""
        return abs(self.value(z, weight))

    def conjugate_box(self, weight: Weight) -> tuple[Weight, Weight, Weight] | None:
        """(lower, upper, κ) if weight·φ(z) = Σ max over lower ≤ u ≤ upper of u·z − ½κu²."""
        return None

    def conjugate_parts(self, weight: Weight) -> list[tuple[Weight, Weight, Weight, Weight]] | None:
        """weight·φ as a sum of such functions of z − centre, each as (lower, upper, κ, centre)."""
        box = self.conjugate_box(weight)
        return None if box is None else [(*box, 0.0)]

    def violation(self, z: Array, weight: Weight, size: Array) -> float:
        """How far z is outside the domain, relative to the `size` of its rows."""
        return 0.0

    def gap(self, z: Array, u: Array, weight: Weight) -> float:
        """The Fenchel–Young gap f(z) + f*(u) − uᵀz of f = weight·φ. This is a norm's, with f* = 0."""
        return self.value(z, weight) - float(u.dot(z))

    def dual_norm(self, u: Array, weight: Weight) -> float:
        """The least t with u ∈ t·weight·∂φ(0)."""
        return inf

    def sublevel_radius(self, value: float, weight: Weight, rows: int) -> Weight:
        """Radii r with ‖z / r‖₂ ≤ 1 wherever weight·φ(z) ≤ value."""
        return inf

    def contact(self, z: Array, u: Array, weight: Weight, noise: float) -> Contact | None:
        """Where else u is a subgradient; None if that is no known polyhedron. `noise` is the relative error of u."""
        return None

    def activity(self, z: Array, weight: Weight, small: Array) -> Activity | None:
        """For `Solution.conditions`, with entries up to `small` counted as zero; None where φ is smooth."""
        return None

    def written(self, z: Formula, weights: Formula, page: Page) -> Formula | None:
        """φ(z) for `latex` and `code`, with 1 or a vector of `weights`. With None it is read off `expression`."""
        return None

    def rescaled(self, weight: Weight, unit: Weight, value_unit: float) -> tuple["Function", Weight]:
        """The function and weight that give this one's value/value_unit from z/unit."""
        return self, weight * ((unit if self.separable else at(unit, 0)) ** self.degree / value_unit)

    def typical(self, unit: Weight, weight: Weight, rows: int) -> float:
        """What a typical row adds to the value, where the rows are of size `unit`."""
        size = np.median(unit) if isinstance(unit, np.ndarray) else unit
        return float(size**self.degree * (weight.mean() if isinstance(weight, np.ndarray) else weight))

    def clipped(self, c: Array, weight: Weight, far: float) -> tuple[Array, Weight]:
        """An offset and a weight of moderate size that leave a moderate solution unchanged.

        A distant kink only adds a constant, and a heavy norm is already an exact penalty.
        """
        if self.linear_beyond < inf:
            c = np.clip(c, -far - self.linear_beyond, far + self.linear_beyond)
        return c, np.minimum(weight, far) if self.degree == 1 and self.is_nonnegative else weight

    def settings(self, convert: Callable[[Any], Any]) -> "Function":
        """This function with each setting of its own, such as a threshold, converted."""
        return self

    def carried(self, old: Any, u: Array, weight: Weight) -> Array:
        """The multiplier on the same face as u was on under the `old` function's settings."""
        return u

    def on_rows(self, rows: Array) -> "Function":
        """This function of some of its rows, the others being zero or idle."""
        return self

    def repeated(self, copies: int, rows: int) -> "Function | None":
        """The sum of this function over `copies` consecutive sets of rows, if its faces take a weight for each row."""
        return self.on_rows(np.tile(np.arange(rows), copies)) if self.is_row_by_row and self.is_exact else None

    def shared(self, score: Array) -> Array:
        """A score per row that is equal for rows that only come and go together."""
        return score


def weighted(weight: Any, expression: Any) -> Any:
    """weight·expression, without printing a weight of one."""
    return expression if isinstance(weight, float) and weight == 1 else weight * expression


def weighted_sum(weight: Any, entries: Any) -> Any:
    """Σ weight_i·entries_i for one weight or one per entry."""
    return weight @ entries if getattr(weight, "ndim", 0) else weighted(weight, cp.sum(entries))
