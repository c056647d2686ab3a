"""A problem with numbers for everything: minimise Σ weight·φ(Dx − c)."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import EPS, Array, Weight, at, norm, power_of_two, total
from ..functions import Function
from .linalg.factors import NARROW
from .linalg.maps import Map

# A sum of k terms errs by at most k·EPS/2 of their magnitudes, and typically by √k·EPS/2 of their 2-norm.
PRIMAL_ROUNDING = 6 * EPS  # of Dx − c: that sum, the rounding of x, and that of the solve which gave x
DUAL_ROUNDING = 40 * EPS  # of Σ Dᵀu, whose sums run over all the rows, and whose u is itself computed from Dx − c
LARGEST_X = 1e12  # past it, the rounding of Dx would excuse any residual


@dataclass(slots=True, eq=False)
class Block:
    """weight · function(D x − c). In the user's units its argument is `z_unit`∘z."""

    function: Function
    D: Map
    c: Array
    weight: Weight
    fits_data: bool = False
    has_offset: bool = True  # False promises c = 0 for every value of the parameters
    rotated: bool = False  # D is an R factor, whose rounding errors are spread over all rows
    excess: Array | None = None  # what was clipped from the outliers of c
    z_unit: Weight = 1.0
    centre: Weight = 0.0  # the size of what centring took from c, whose rounding stays behind

    @property
    def body(self) -> int:
        """The number of rows before the epigraph variables."""
        return len(self.c) - self.function.epigraph_rows

    @property
    def rounding_norms(self) -> Array:
        """What each row's rounding errors go with."""
        return np.ones(len(self.c)) if self.rotated else self.D.row_norms

    def z(self, x: Array) -> Array:
        return self.D.dot(x) - self.c if self.has_offset else self.D.dot(x)

    def row_sizes(self, x: Array) -> Array:
        """The size of the numbers that are summed in each row of z."""
        if self.fits_data and self.D.is_dense:
            size = min(norm(x), LARGEST_X)
            return (size if self.rotated else self.D.row_norms * size) + np.abs(self.c)
        sizes = self.D.magnitudes.dot(np.abs(x))
        return sizes + np.abs(self.c) if self.has_offset else sizes

    def part(self, rows: Array, D: Map) -> "Block":
        """These rows, whose matrix is D."""
        weight, z_unit = at(self.weight, rows[: len(rows) - self.function.epigraph_rows]), at(self.z_unit, rows)
        function, excess = self.function.on_rows(rows), None if self.excess is None else self.excess[rows]
        changes = {"weight": weight, "excess": excess, "z_unit": z_unit, "centre": at(self.centre, rows)}
        return replace(self, function=function, D=D, c=self.c[rows], **changes)

    def in_units(self, unit: Weight, value_unit: float, D: Map | None = None) -> "Block":
        """The block of z/unit and value/value_unit. Its matrix becomes D, which the caller has scaled."""
        function, weight = self.function.rescaled(self.weight, unit, value_unit)
        excess = None if self.excess is None else self.excess / unit
        flags = self.fits_data, self.has_offset, self.rotated
        return Block(
            function, D or self.D, self.c / unit, weight, *flags, excess, self.z_unit * unit, self.centre / unit
        )


def row_units(function: Function, D: Map) -> Any:
    """Powers of two that bring the rows to unit size, as far as the function lets rows differ."""
    body = D.shape[0] - function.epigraph_rows
    units = power_of_two(D.row_norms)
    if not function.separable:
        units[:body] = power_of_two(D.row_norms[:body].max())
    return units


@dataclass(slots=True, eq=False)
class Point:
    """x, and for each block its argument z and its multiplier u."""

    x: Array
    z: list[Array]
    u: list[Array]


@dataclass(slots=True)
class Step:
    """Where active rows overlap, their multipliers also decide which are `active` and `dropped` afterwards."""

    x: Array  # where the full step ends
    dz: list[Array]
    du: list[Array]
    active: dict[int, Array] = field(default_factory=dict)
    dropped: dict[int, Array] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Problem:
    """In the user's units x is `x_units`∘x, and the objective is `value_unit` times this one."""

    blocks: list[Block]
    x_units: Array
    value_unit: float

    @property
    def size(self) -> int:
        return len(self.x_units)

    @property
    def is_exact(self) -> bool:
        return all(block.function.is_exact for block in self.blocks)

    @property
    def is_nonnegative(self) -> bool:
        return all(block.function.is_nonnegative for block in self.blocks)

    @property
    def entries(self) -> int:
        return sum(block.D.entries for block in self.blocks)

    @property
    def has_dense_data(self) -> bool:
        """A dense matrix fits data, is as large as a quadratic form's, or has many rows and only bounds beside it."""
        general = [block for block in self.blocks if not block.D.is_selection]
        few_rows = min(self.size / 2, NARROW) if all(block.D.is_dense for block in general) else self.size / 2
        return any(block.D.is_dense and (block.fits_data or len(block.c) > few_rows) for block in general)

    @property
    def loss(self) -> int:
        """The number of the first block that fits data, or else 0."""
        return next((k for k, block in enumerate(self.blocks) if block.fits_data), 0)

    @property
    def has_grouped_tasks(self) -> bool:
        return self.blocks[0].D.tasks > 1 and any(block.function.groups for block in self.blocks)

    @property
    def data_rows(self) -> int:
        return sum(len(block.c) for block in self.blocks if block.fits_data)

    def point(self, x: Array, u: list[Array] | None = None) -> Point:
        return Point(x, [block.z(x) for block in self.blocks], u or [np.zeros(len(b.c)) for b in self.blocks])

    def origin(self) -> Point:
        return self.point(np.zeros(self.size))

    def stationarity(self, u: list[Array]) -> Array:
        """The stationarity residual Σ Dᵀu, which is zero at a solution."""
        return total([block.D.adjoint(multiplier) for block, multiplier in zip(self.blocks, u, strict=True)])

    def loss_gradient_size(self, u: list[Array]) -> float:
        """What the stationarity residual is measured against."""
        return sum(norm(multiplier) for block, multiplier in zip(self.blocks, u, strict=True) if block.fits_data)

    def stationarity_sizes(self, u: list[Array]) -> Array:
        """The size of the numbers that are summed in each entry of Σ Dᵀu."""
        sizes = np.full(self.size, self.loss_gradient_size(u), dtype=float)
        for block, multiplier in zip(self.blocks, u, strict=True):
            if not block.fits_data:
                sizes += block.D.magnitudes.adjoint(np.abs(multiplier))
        return sizes

    def has_maps_of(self, other: "Problem") -> bool:
        """Whether the columns are scaled alike."""
        return self.blocks[0].D is other.blocks[0].D

    def with_blocks(self, blocks: list[Block]) -> "Problem":
        return replace(self, blocks=blocks)
