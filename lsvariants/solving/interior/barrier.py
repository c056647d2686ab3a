"""The condition u ∈ weight·∂φ(z), smoothed by a barrier on the limits of u."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ...arrays import Array, norm, total

LEAST_SPREAD, MOST_SPREAD = 0.02, 0.3  # of a scaled problem's z or u, in setting how far to move a neighbour's inside


class Sides(NamedTuple):
    """A number for the primal part of a step, in x and z, and one for the dual part, in u. Each has its own length."""

    primal: float
    dual: float


def furthest(reaches: list[Sides]) -> Sides:
    return Sides(*map(max, zip(*reaches, strict=True)))


def spread(vector: Array) -> float:
    """About how much a neighbouring solution's entries may have to move."""
    return min(norm(vector) / len(vector) ** 0.5 + LEAST_SPREAD, MOST_SPREAD)


class Barrier(ABC):
    """To first order  du = P·(dz + shift) / compliance,  where P = I − ddᵀ in each group, for d the `direction`."""

    u: Array
    compliance: Array
    direction: Array | None = None
    normal: Array | None = None  # or P adds its square, as `Linearised` has it
    count: int  # of complementary pairs

    @abstractmethod
    def start(self, z: Array, u: Array | None, margin: float) -> None:
        """Near the multiplier u, but `margin` of the way from there to the middle of its limits."""

    @abstractmethod
    def linearise(self, z: Array) -> None:
        """Set the compliance and the direction."""

    @abstractmethod
    def shift(self, target: float | None) -> Array:
        """Towards pairs whose product is `target`, with Mehrotra's correction by the last step; with None, zero."""

    def response(self, dz: Array | None, shift: Array) -> Array:
        """compliance·du, where None stands for dz = 0."""
        return shift if dz is None else dz + shift

    @abstractmethod
    def aim(self, dz: Array, du: Array) -> Sides:
        """Take this as the step, and return the reciprocal of how much of it stays within the limits."""

    @abstractmethod
    def gap(self, length: Sides | None = None) -> float:
        """The sum of the complementary products, after this much of the step."""

    @abstractmethod
    def move(self, length: Sides) -> None: ...

    @abstractmethod
    def rounded(self, z: Array) -> tuple[Array, Array]:
        """z and u on the face that the last step pointed to: of each pair, the one that fell faster is zero."""


class Sum(Barrier):
    """Of barriers on the same rows, none of which has a direction. Their multipliers add up."""

    def __init__(self, parts: list[Barrier]) -> None:
        self._parts, self.count = parts, sum(part.count for part in parts)

    @property
    def u(self) -> Array:  # type: ignore[override]
        return total([part.u for part in self._parts])

    def start(self, z: Array, u: Array | None, margin: float) -> None:
        for part in self._parts:
            part.start(z, u, margin)

    def linearise(self, z: Array) -> None:
        for part in self._parts:
            part.linearise(z)
        self.compliance = 1 / total([1 / part.compliance for part in self._parts])

    def shift(self, target: float | None) -> Array:
        self._shifts = [(part, part.shift(target)) for part in self._parts]
        return self.compliance * total([shift / part.compliance for part, shift in self._shifts])

    def aim(self, dz: Array, du: Array) -> Sides:
        return furthest([part.aim(dz, (dz + shift) / part.compliance) for part, shift in self._shifts])

    def gap(self, length: Sides | None = None) -> float:
        return sum(part.gap(length) for part in self._parts)

    def move(self, length: Sides) -> None:
        for part in self._parts:
            part.move(length)

    def rounded(self, z: Array) -> tuple[Array, Array]:
        multipliers = []
        for part in self._parts:
            z, u = part.rounded(z)
            multipliers.append(u)
        return z, total(multipliers)
