"""One solved point, before it is mapped back to the user's units."""

from dataclasses import dataclass

from ..terms.pieces import Values
from .certify import Certificate
from .problem import Point, Problem


@dataclass(slots=True)
class Outcome:
    problem: Problem
    values: Values
    point: Point
    certificate: Certificate
    solver: str
    polished: bool
    attempts: tuple[str, ...] = ()
