"""One solved point, before it is mapped back to the user's units."""

from dataclasses import dataclass, field

from ..terms.pieces import Values
from .certify import Certificate
from .problem import Point, Problem

CONTINUATION = "continuation"  # what `Solution.solver` calls our own method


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
        """Whether x and the multipliers are right to rounding, which they are not beside a user's own term."""
        return self.polished and self.problem.is_exact

    @property
    def error(self) -> float:
        return self.certificate.error


def best_of(*outcomes: Outcome | None) -> Outcome | None:
    return min(filter(None, outcomes), key=lambda outcome: outcome.error, default=None)
