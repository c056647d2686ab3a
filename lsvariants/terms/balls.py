"""The norm balls of perturbations U, each with the radius t of the ball that Ux fills."""

from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from scipy import sparse

from .. import inputs
from ..arrays import Array, Weight
from ..data import Data
from ..functions import Absolute, GroupNorm
from ..notation import Formula, Page, X, applied
from ..notation.formula import ZERO
from .base import ParameterSpec, Role, term
from .pieces import Affine, Piece
from .uncertainty import Ball, perturbed, signs, unit


def _in_ball(rng: np.random.Generator, radius: Weight, gaussian: Array, norms: Weight) -> Array:
    """A Gaussian matrix, or each column of it, moved from its norm to a random one within the radius."""
    # The share of a ball's volume within r of its centre is r^dimension.
    return gaussian * (radius * rng.random(np.shape(norms)) ** (np.size(norms) / gaussian.size) / norms)


@term
class FrobeniusBall(Ball):
    """‖U‖_F ≤ radius, for which the worst ‖·‖₂ is ‖w‖₂ + radius·‖x‖₂.

    With `perturb_y`, ‖[U v]‖_F ≤ radius where y becomes y + v, and ‖x‖₂ becomes √(‖x‖² + 1).

    >>> ls.Model(None, [3, 4], uncertainty=ls.FrobeniusBall(0.5)).solve().objective
    2.5
    """

    _: KW_ONLY
    perturb_y: bool = False
    norm = "F"

    def specs(self) -> dict[str, ParameterSpec]:
        return {"radius": ParameterSpec(Role.STRENGTH, self.radius)}

    def check(self) -> None:
        inputs.flag(self.perturb_y, "perturb_y")

    def spread(self, data: Data, factor: float) -> Piece:
        argument = Affine.of_x(factor, data.n)
        if self.perturb_y:
            with_one = factor * sparse.eye_array(data.n + 1, data.n, format="csr")
            argument = Affine.of_x(with_one, data.n, np.append(np.zeros(data.n), factor))
        return Piece(GroupNorm(), argument, self.parameter("radius"))

    def worst_row(self, x: Array, radius: Weight) -> Array:
        return radius * (unit(np.append(x, -1.0)) if self.perturb_y else np.append(unit(x), 0.0))

    def draw(self, rng: np.random.Generator, radius: Weight, roots: Array, n: int) -> Array:
        G = rng.standard_normal((len(roots), n + self.perturb_y))
        return _in_ball(rng, radius, G, np.linalg.norm(roots * G, None if self.norm == "F" else 2))

    def written_spread(self, page: Page) -> Formula:
        moved = Formula("cp.hstack([x, 1])", "(x, 1)") if self.perturb_y else X
        return self.symbol("radius", page) * applied(GroupNorm(), moved, page, page.data.n)

    def written_set(self, page: Page, rows: str) -> tuple[str, Formula]:
        moved, shift = (r"[U \; v]", Formula("v", "v")) if self.perturb_y else ("U", ZERO)
        return rf"\|{rows}{moved}\|_{self.norm} \le {self.symbol('radius', page).latex}", perturbed(page) - shift


@term
class SpectralBall(FrobeniusBall):
    """‖U‖₂ ≤ radius. Its worst U has rank one, so it has the counterpart of the Frobenius ball.

    >>> ls.Model(None, [3, 4], uncertainty=ls.SpectralBall(0.5)).solve().objective
    2.5
    """

    norm = "2"


@term
class Columnwise(Ball):
    """Column j of U has 2-norm at most radius_j, for which the worst ‖·‖₂ is ‖w‖₂ + radiusᵀ|x|.

    >>> ls.Model(None, [3, 4], uncertainty=ls.Columnwise([0.5, 0.25])).solve().objective
    2.5
    """

    def specs(self) -> dict[str, ParameterSpec]:
        return {"radius": ParameterSpec(Role.STRENGTH, self.radius, per_column=True)}

    def aligned(self, data: Data) -> Self:
        if self.radius is None:
            return self
        return self.changed(radius=self.specs()["radius"].check(self.radius, self.parameter_name("radius"), data))

    def spread(self, data: Data, factor: float) -> Piece:
        return Piece(Absolute(), Affine.of_x(factor, data.n), self.parameter("radius"))

    def worst_row(self, x: Array, radius: Weight) -> Array:
        return np.append(radius * signs(x), 0.0)

    def draw(self, rng: np.random.Generator, radius: Weight, roots: Array, n: int) -> Array:
        G = rng.standard_normal((len(roots), n))
        return _in_ball(rng, radius, G, np.linalg.norm(roots * G, axis=0))

    def written_spread(self, page: Page) -> Formula:
        return applied(Absolute(), X, page, page.data.n, self.symbol("radius", page))

    def written_set(self, page: Page, rows: str) -> tuple[str, Formula]:
        radius, size = self.symbol("radius", page), rf"\|{rows}U_{{:j}}\|_2" if self.q == 2 else "|U_{ij}|"
        return rf"{size} \le {{{radius.latex}}}{'_j' if radius.is_vector else ''}", perturbed(page)


@term
class Entrywise(Columnwise):
    """|U_ij| ≤ radius_j, for which the worst loss is that of |w| + radiusᵀ|x|.

    >>> round(ls.Model([[1], [1]], [2, 2], loss=ls.LinfLoss(), uncertainty=ls.Entrywise(0.25)).solve().objective, 6)
    0.5
    """

    q = np.inf

    def draw(self, rng: np.random.Generator, radius: Weight, roots: Array, n: int) -> Array:
        return radius * rng.uniform(-1, 1, (len(roots), n))
