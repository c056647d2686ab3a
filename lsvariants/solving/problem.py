"""A problem with numbers for everything: minimise Σ weight·φ(Dx − c)."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import EPS, Array, Weight, norm, power_of_two
from ..functions import Function
from .linalg.maps import Dense, Map

PRIMAL_ROUNDING = 6 * EPS  # of Dx − c, relative to the size of what is summed
DUAL_ROUNDING = 40 * EPS  # of Σ Dᵀu, likewise


@dataclass(slots=True, eq=False)
class Block:
    """weight · function(D x − c)."""

    function: Function
    D: Map
    c: Array
    weight: Weight
    fits_data: bool = False
    has_offset: bool = True  # False promises c = 0 for every value of the parameters
    rotated: bool = False  # D is an R factor, whose rounding errors are spread over all rows

    def z(self, x: Array) -> Array:
        return self.D.dot(x) - self.c if self.has_offset else self.D.dot(x)

    def row_sizes(self, x: Array) -> Array:
        """The size of the numbers that are summed in each row of z."""
        if self.fits_data and isinstance(self.D, Dense):
            # No x that means anything is larger; past it, rounding would excuse any residual.
            size = min(norm(x), 1e12)
            return (size if self.rotated else self.D.row_norms * size) + np.abs(self.c)
        sizes = self.D.magnitudes.dot(np.abs(x))
        return sizes + np.abs(self.c) if self.has_offset else sizes

    def in_units(self, unit: Weight, value_unit: float) -> "Block":
        """The block of z/unit and value/value_unit. The caller sees to D."""
        function, weight = self.function.rescaled(self.weight, unit, value_unit)
        return Block(function, self.D, self.c / unit, weight, self.fits_data, self.has_offset, self.rotated)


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
    """Where pins overlap, their multipliers also decide which rows of a block are `pinned` and `freed` afterwards."""

    x: Array  # where the full step ends
    dz: list[Array]
    du: list[Array]
    active: dict[int, Array] = field(default_factory=dict)
    dropped: dict[int, Array] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Problem:
    """In the user's units x is `x_units`∘x, and the objective is `value_unit` times this one.

    Centring a column leaves the rounding errors of its offset behind, which makes them `blur` times larger.
    """

    blocks: list[Block]
    x_units: Array
    value_unit: float
    amplification: Weight = 1.0

    @property
    def size(self) -> int:
        return len(self.x_units)

    @property
    def is_exact(self) -> bool:
        return all(block.function.is_exact for block in self.blocks)

    @property
    def entries(self) -> int:
        return sum(block.D.entries for block in self.blocks)

    def point(self, x: Array, u: list[Array] | None = None) -> Point:
        return Point(x, [block.z(x) for block in self.blocks], u or [np.zeros(len(b.c)) for b in self.blocks])

    def stationarity(self, u: list[Array]) -> Array:
        """Σ Dᵀu, which is zero at a solution."""
        gradients = [block.D.adjoint(multiplier) for block, multiplier in zip(self.blocks, u, strict=True)]
        return sum(gradients[1:], gradients[0])

    def loss_gradient_size(self, u: list[Array]) -> float:
        """The size of the loss's gradient, against which all forces are measured."""
        return sum(norm(multiplier) for block, multiplier in zip(self.blocks, u, strict=True) if block.fits_data)

    def stationarity_sizes(self, u: list[Array]) -> Array:
        """The size of the numbers that are summed in each entry of Σ Dᵀu."""
        sizes = self.loss_gradient_size(u) * self.amplification * np.ones(self.size)
        for block, multiplier in zip(self.blocks, u, strict=True):
            if not block.fits_data:
                sizes += block.D.magnitudes.adjoint(np.abs(multiplier))
        return sizes

    def with_blocks(self, blocks: list[Block]) -> "Problem":
        return replace(self, blocks=blocks)
