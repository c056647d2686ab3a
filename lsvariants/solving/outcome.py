"""One solved point, before it is mapped back to the user's units."""

from dataclasses import dataclass, field

from ..terms.pieces import Values
from .certify import Certificate
from .problem import Point, Problem

CONTINUATION = "continuation"  # what `Solution.solver` calls our own method
EXACT = 1e-9  # the largest error of a point that the active-set method settled on


@dataclass(slots=True)
class Outcome:
    problem: Problem
    point: Point
    certificate: Certificate
    polished: bool  # whether the faces were found, so that the zeros are exact
    solver: str = CONTINUATION
    attempts: tuple[str, ...] = ()
    values: Values = field(default_factory=dict)

    @property
    def is_exact(self) -> bool:
        """Whether the multipliers too are right to rounding, as they are not if the faces were only read off."""
        return self.polished and self.problem.is_exact and self.error <= EXACT

    @property
    def error(self) -> float:
        return self.certificate.error


def best_of(*outcomes: Outcome | None) -> Outcome | None:
    return min(filter(None, outcomes), key=lambda outcome: outcome.error, default=None)
