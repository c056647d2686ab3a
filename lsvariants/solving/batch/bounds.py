"""A bound weight·φ(z) ≤ level in a stack: a penalty μ·weight·φ(z), whose μ each Newton step also solves for."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import EPS, TINY, Array, row_dots
from ...functions import Epigraph
from ...functions.epigraph import STEEPEST_FALL
from ..linalg.maps import ALL, part_of
from ..problem import Block, Point

STEEPEST_RISE = 20.0  # of μ in one step
BLIND_FACTOR = 3.0  # by which it moves where x is all fixed, and so does not answer to it
LEVEL_ROUNDING = 10 * EPS  # of uᵀz, whose terms all have one sign
SLACK = 1e-18  # a multiplier that has fallen this far is zero


def is_bound(block: Block) -> bool:
    """Of a norm, by a constant."""
    function = block.function
    is_norm = (
        isinstance(function, Epigraph) and function.epigraph_rows == function.degree == 1 and function.inner.is_even
    )
    return is_norm and not (block.D.row_norms[-1] or 0 < block.function.inner.linear_beyond < np.inf)  # type: ignore[attr-defined]


def as_penalty(block: Block) -> Block:
    body = part_of(block.D, np.arange(block.body), ALL)
    return replace(block, function=block.function.inner, D=body, c=block.c[:-1])  # type: ignore[attr-defined]


@dataclass(frozen=True, slots=True)
class Bound:
    """Block number `block`, with a level and a multiplier for each problem."""

    block: int
    levels: Array
    multipliers: Array

    def taking(self, kept: Array) -> "Bound":
        return Bound(self.block, self.levels[kept], self.multipliers[kept])

    def grown(self, growth: Array) -> "Bound":
        return replace(self, multipliers=self.multipliers * (1 + growth))

    def excess(self, z: Array, u: Array) -> Array:
        """μ·(weight·φ(z) − level), since on a face of a norm uᵀz is the penalty's value."""
        count = len(self.levels)
        return row_dots(z.reshape(count, -1), u.reshape(count, -1)) - self.multipliers * self.levels

    def is_met(self, z: Array, u: Array) -> Array:
        excess, rounding = self.excess(z, u), LEVEL_ROUNDING * self.multipliers * self.levels
        return (excess <= rounding) & ((excess >= -rounding) | (self.multipliers < SLACK))

    @staticmethod
    def growth(excess: Array, response: Array) -> Array:
        """The share by which μ must grow, if a share of 1 lowers the excess by `response`."""
        newton = np.clip(excess / (np.abs(response) + TINY), STEEPEST_FALL - 1, STEEPEST_RISE)
        return np.where(response > 0, newton, BLIND_FACTOR ** np.sign(excess) - 1)


def with_level(point: Point, k: int, block: Block) -> None:
    """Give one problem's z and u of block number k their last row."""
    multiplier = block.function.inner.dual_norm(point.u[k], block.weight)  # type: ignore[attr-defined]
    point.z[k], point.u[k] = (
        np.append(point.z[k], -block.c[-1]),
        np.append(point.u[k], -multiplier) * (multiplier >= SLACK),
    )
