"""Constraints that bound a penalty or the loss: the other two forms of a trade-off."""

from typing import Any, Literal, Self, cast

import numpy as np

from .. import inputs
from ..arrays import VectorLike
from ..data import Data
from ..functions import Absolute, GroupNorm, Maximum
from ..notation import Formula, Page, X, applied, split
from .base import ParameterSpec, Role, Term, term
from .constraints import Constraint, at_most
from .penalties import Penalty
from .pieces import Affine, Derived, Piece, Values, bounded


@term
class Bound(Constraint):
    """measure(x) ≤ its first parameter."""

    def measure(self, data: Data) -> list[Piece]:
        """The bounded function, as the pieces of an objective."""
        raise NotImplementedError

    @property
    def level(self) -> Any:
        return self.parameter(next(iter(self.specs())))

    def pieces(self, data: Data) -> list[Piece]:
        return bounded(self.measure(data), self.level, self.label)

    def equivalent_strength(self, multiplier: float, level: float) -> float:
        """The gamma at which the penalised form has the same solution."""
        return multiplier


@term
class NormBall(Bound):
    """‖x − center‖_p ≤ radius, for p = 1, 2 or inf.

    >>> ls.Model(None, [3, 4], constraints=[ls.NormBall(1.0)]).solve().x.round(6)
    array([0.6, 0.8])
    """

    radius: float | None = None
    center: VectorLike = 0.0
    p: float | Literal["inf"] = 2

    def specs(self) -> dict[str, ParameterSpec]:
        return {"radius": ParameterSpec(Role.BOUND, self.radius)}

    def check(self) -> None:
        if np.ndim(self.p) or self.p not in (1, 2, np.inf, "inf"):
            raise ValueError(f"p must be 1, 2 or inf, not {self.p!r}")
        self._set(p=float(self.p), center=inputs.kept(self.center, "center"))

    def aligned(self, data: Data) -> Self:
        return self.changed(center=data.per_column(self.center, "center"))

    def measure(self, data: Data) -> list[Piece]:
        norm = Absolute() if self.p == 1 else GroupNorm() if self.p == 2 else Maximum()
        return [Piece(norm, Affine.of_x(1.0, data.n, np.asarray(self.center)))]

    def pieces(self, data: Data) -> list[Piece]:
        if self.p != np.inf:
            return super().pieces(data)
        # As a box, whose active bounds are met exactly.
        return [
            at_most(
                sign,
                data.n,
                Derived(f"{self.label}_{side}", np.add, (sign * np.asarray(self.center), self.level), (data.n,)),
            )
            for side, sign in (("lower", -1.0), ("upper", 1.0))
        ]

    def written(self, page: Page) -> list[Formula]:
        distance = applied(self.measure(page.data)[0].function, X - self.symbol("center", page), page, page.data.n)
        return [distance <= self.symbol("radius", page)]


@term
class _WithoutStrength(Term):
    """A term made from a penalty's g(x) alone. The penalty's other parameters stay parameters."""

    penalty: Penalty

    def check(self) -> None:
        if not isinstance(self.penalty, Penalty):
            raise TypeError(f"penalty must be a penalty such as ls.L1(), not {self.penalty!r}")

    def aligned(self, data: Data) -> Self:
        return self.changed(penalty=self.penalty.placed(data), standardizable=self.penalty.standardizable)

    def parameters(self) -> dict[str, ParameterSpec]:
        return {**super().parameters(), **dict(list(self.penalty.parameters().items())[1:])}

    def watched(self, data: Data) -> dict[str, Any]:
        return self.penalty.watched(data)

    def given(self, values: Values) -> Self:
        return super().given(values).changed(penalty=self.penalty.given(values))


@term
class Unscaled(_WithoutStrength):
    """A penalty with strength 1 and no gamma, as the objective of a model with a `FitBound`.

    >>> ls.Model(None, [3], penalties=[ls.Unscaled(ls.L1())]).solve().x.round(6)
    array([2.])
    """

    @property
    def label(self) -> str:
        return self.name or self.penalty.label

    def pieces(self, data: Data) -> list[Piece]:
        return self.penalty.scaled_pieces(data, 1.0)

    def written(self, page: Page) -> list[Formula]:
        return self.penalty.written_unscaled(page)

    def has_rows(self) -> bool:
        return self.penalty.has_rows()


@term
class Budget(_WithoutStrength, Bound):
    """g(x) ≤ budget, where g is a penalty without its gamma.

    >>> ls.Model(None, [0, 4], constraints=[ls.Budget(ls.TotalVariation(), 1.0)]).solve().x.round(6)
    array([1.5, 2.5])
    """

    budget: float | None = None

    def specs(self) -> dict[str, ParameterSpec]:
        return {"budget": ParameterSpec(Role.BOUND, self.budget)}

    def measure(self, data: Data) -> list[Piece]:
        return self.standardized(self.penalty.scaled_pieces(data, 1.0), data)

    def pieces(self, data: Data) -> list[Piece]:
        return bounded(self.penalty.scaled_pieces(data, 1.0), self.level, self.label)

    def written(self, page: Page) -> list[Formula]:
        size, constraints = split(self.penalty.written_unscaled(page))
        return [size <= self.symbol("budget", page), *constraints]


@term
class FitBound(Bound):
    """Moves the model's loss out of the objective, to loss ≤ bound; for the squared loss, ‖w‖₂ ≤ bound.

    >>> ls.Model(None, [3], penalties=[ls.Unscaled(ls.L1())], constraints=[ls.FitBound(1)]).solve().x.round(6)
    array([2.])
    """

    bound: float | None = None
    # The model fills these in, since only it knows its loss and uncertainty.
    misfit = cast(tuple[Piece, ...], ())
    squared = False

    def specs(self) -> dict[str, ParameterSpec]:
        return {"bound": ParameterSpec(Role.FIT_BOUND, self.bound)}

    def measure(self, data: Data) -> list[Piece]:
        return list(self.misfit)

    def equivalent_strength(self, multiplier: float, level: float) -> float:
        # g + μ‖w‖ is stationary where ½‖w‖² + (‖w‖/μ)·g is.
        return (level if self.squared else 1.0) / multiplier if multiplier else np.inf
