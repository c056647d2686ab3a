"""Smaller or better-scaled problems that have the same solution."""

from typing import Protocol, TypeVar

Source = TypeVar("Source", contravariant=True)
Reduced = TypeVar("Reduced", covariant=True)
Answer = TypeVar("Answer")


class Reduction(Protocol[Source, Reduced, Answer]):
    """The protocol of CVXPY's reductions. `invert` undoes the last `apply`."""

    def accepts(self, source: Source, /) -> bool:
        """Whether there is anything to gain."""

    def apply(self, source: Source, /) -> Reduced: ...

    def invert(self, answer: Answer, /) -> Answer:
        """The source's answer, from that of the reduced problem."""
