"""A two-variable model's terms as functions and sets in the plane."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..data import Data
from ..model import Model
from ..modelling.formulation import Formulation, misfit_pieces
from ..results import Solution
from ..terms import Box
from ..terms.base import Term, term
from ..terms.constraints import Constraint
from ..terms.pieces import Affine, Piece, Values, evaluate

DIRECTIONS = 120


@dataclass(frozen=True)
class Plane:
    """The model at these values, on a plane through its solution.

    An intercept moves with x so that the mean residual stays as it is at the solution.
    For a squared or 2-norm loss that is the best intercept for every x.
    """

    model: Model
    values: Values
    fit: Solution

    def loss(self) -> list[Piece]:
        return self._frozen(misfit_pieces(self.model.data, self.model.loss, self.model.uncertainty))

    def pieces(self, terms: Sequence[Term]) -> list[Piece]:
        return self._frozen([piece for own in terms for piece in self.model.formulation.groups[own.label]])

    def _frozen(self, pieces: list[Piece]) -> list[Piece]:
        """The pieces with numbers in place of parameters, and no intercept."""
        return [
            Piece(
                piece.function.settings(lambda setting: evaluate(setting, self.values)),
                self._on_plane(piece.argument),
                evaluate(piece.weight, self.values),
                tuple(map(self._on_plane, piece.epigraph_rows)),
            )
            for piece in pieces
        ]

    def _on_plane(self, row: Affine) -> Affine:
        parts, offset = dict(row.parts), row.offset_at(self.values)
        if "intercept" in parts:
            data, ones = self.model.data, parts.pop("intercept")
            means = np.average(data.A @ np.eye(2), axis=0, weights=data.sample_weight)
            parts["x"] = np.dot(parts["x"], np.eye(2)) if isinstance(parts["x"], float) else parts["x"] @ np.eye(2)
            parts["x"] = parts["x"] - ones * means
            offset = offset - ones[:, 0] * (self.fit.intercept + means @ self.fit.x)
        return replace(row, parts=parts, offset=offset)


def height(pieces: list[Piece]) -> Callable[[Array], float]:
    """The sum of these pieces, as a function of a point in the plane."""
    total = Formulation(Data.checked(None, np.zeros(2), None, False), {"": pieces}, {})
    return lambda x: float(total.term_values(x, 0.0, {})[""])


@term
class _Region(Constraint):
    members: list[Piece]

    def pieces(self, data: Data) -> list[Piece]:
        return self.members


def outline(constraints: list[Piece], centre: Array, half: Array) -> Array:
    """The boundary of a convex set within the window centre ± half, as points in order.

    They are the projections on the set of a circle round the window. A whole arc of it lands on each corner,
    so corners are sharp, and a set without interior, such as a simplex, needs no special case.
    """
    angles = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False)
    circle = centre / half + 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    window = Box(centre - half, centre + half)
    projection = Model(np.diag(1 / half), circle[0], constraints=[_Region(constraints), window])
    return projection.sweep(y=circle, tolerance=1e-4, progress=False).x
