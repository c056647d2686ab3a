"""The norm balls of perturbations U, each with the radius t of the ball that Ux fills."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .. import inputs
from ..arrays import Array, Matrix, MatrixLike, VectorLike, Weight, picked
from ..data import Data
from ..functions import Absolute, GroupNorm
from ..notation import Formula, Page, X, applied, fill
from ..notation.formula import PRODUCT, ZERO
from .base import ParameterSpec, Role, term
from .intervals import signs, with_row_spreads, worse_ends
from .losses import Loss
from .pieces import Affine, Derived, Piece, Values
from .radii import Radii
from .spread import Ball, unit
from .uncertainty import RankOne, like_A, perturbed, row_counts, size_beside_A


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
class Rowwise(Radii, Ball):
    """Row i of U has 2-norm at most radius_i, for which the worst loss is that of |w| + radius·‖x‖₂.

    `radius` is one number or one for each row. Then the parameter is the largest, and the others keep in proportion.

    >>> ls.Model([[1], [1]], [2, 2], loss=ls.L1Loss(), uncertainty=ls.Rowwise([0.5, 0.25])).solve().objective
    1.5
    """

    q = np.inf

    def specs(self) -> dict[str, ParameterSpec]:
        return {"radius": self.largest_radius()}

    def has_many(self, radius: Any) -> bool:
        return np.ndim(radius) > 0

    def aligned_radii(self, radii: Any, name: str, data: Data) -> Array:
        return inputs.vector(radii, name, data.m, data.rows, of="rows")

    def row_shares(self) -> Array | None:
        return None if self.radii is None else self.shares()

    def spread(self, data: Data, factor: float) -> Piece:
        return Piece(GroupNorm(), Affine.of_x(factor, data.n), self.parameter("radius"))

    def worst_row(self, x: Array, radius: Weight) -> Array:
        return np.append(radius * unit(x), 0.0)

    def draw(self, rng: np.random.Generator, radius: Weight, roots: Array, n: int) -> Array:
        G = rng.standard_normal((n, len(roots)))
        return _in_ball(rng, radius if self.radii is None else radius * self.shares(), G, np.linalg.norm(G, axis=0)).T

    def written_spread(self, page: Page) -> Formula:
        size = applied(GroupNorm(), X, page, page.data.n)
        if self.radii is None:
            return self.symbol("radius", page) * size
        return replace(size * self.written_radii(page), is_vector=True)

    def written_set(self, page: Page, rows: str) -> tuple[str, Formula]:
        radius = self.symbol("radius", page).latex if self.radii is None else f"{{{self.written_radii(page).latex}}}_i"
        return rf"\|U_{{i:}}\|_2 \le {radius}", perturbed(page)


@term
class Entrywise(Radii, Columnwise):
    """|U_ij| ≤ radius_j, for which the worst loss is that of |w| + radiusᵀ|x|.

    `radius` may also be a matrix R of the shape of A, such as 0.05·|A|: then |U_ij| ≤ R_ij, and the worst loss is that
    of |w| + R|x|. The parameter is then the largest entry of R, and the others keep in proportion.

    >>> round(ls.Model([[1], [1]], [2, 2], loss=ls.LinfLoss(), uncertainty=ls.Entrywise(0.25)).solve().objective, 6)
    0.5
    """

    radius: VectorLike | MatrixLike | None = None
    q = np.inf

    def specs(self) -> dict[str, ParameterSpec]:
        is_per_column = self.radii is None and not self.has_many(self.radius)
        return Columnwise.specs(self) if is_per_column else {"radius": self.largest_radius()}

    def has_many(self, radius: Any) -> bool:
        return len(shape := np.shape(radius)) > 1 and 1 not in shape

    def aligned(self, data: Data) -> Self:
        if self.radii is None and data.m > 1 and getattr(self.radius, "shape", ()) == data.A.shape:  # A has one column
            return self.changed(**self.split(self.radius)).aligned(data)
        return Columnwise.aligned(self, data) if self.radii is None else super().aligned(data)

    def aligned_radii(self, radii: Any, name: str, data: Data) -> Matrix:
        return like_A(radii, name, data)

    def counterpart(self, loss: Loss, data: Data) -> list[Piece]:
        if self.radii is None:
            return super().counterpart(loss, data)
        nominal, shares, radius = loss.piece(data), self.shares(), self.parameter("radius")
        if nominal.function.norm_order == 1:
            totals = picked(np.arange(data.n), data.n, row_counts(data) @ shares)
            return [nominal, Piece(Absolute(), Affine.of_x(totals, data.n), radius)]
        self._require_worst_ends(loss)
        size = size_beside_A([shares], data)
        scaled_radius = Derived(f"{self.label}_radius", np.multiply, (radius, size))
        return with_row_spreads(nominal, shares / size, scaled_radius, f"{self.label}_positive_part")

    def worst(self, loss: Loss, data: Data, values: Values, x: Array, target: Array) -> RankOne | Matrix:
        if self.radii is None:
            return super().worst(loss, data, values, x, target)
        R = values[self.parameter_name("radius")] * self.shares()
        ends = worse_ends(loss, values, data.A @ x - target, R @ np.abs(x))
        return data.A + sparse.diags_array(ends) @ R @ sparse.diags_array(signs(x))

    def draw(self, rng: np.random.Generator, radius: Weight, roots: Array, n: int) -> Array:
        return (radius if self.radii is None else radius * self.shares()) * rng.uniform(-1, 1, (len(roots), n))

    def written_spread(self, page: Page) -> Formula:
        if self.radii is None:
            return super().written_spread(page)
        return replace(fill("@1 @ cp.abs(x)", "@1 |x|", self.written_radii(page), binding=PRODUCT), is_vector=True)

    def written_set(self, page: Page, rows: str) -> tuple[str, Formula]:
        if self.radii is None:
            return super().written_set(page, rows)
        return rf"|U_{{ij}}| \le {{{self.written_radii(page).latex}}}_{{ij}}", perturbed(page)
