"""Compare solutions under perturbations of A that are drawn at random."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import inputs
from ..arrays import Array, VectorLike
from ..display import SHOWN, Displayed, Table
from ..model import Model
from ..results import Solution
from .scoring import coefficients, uncertainty_of
from .strengths import require_model

if TYPE_CHECKING:
    import pandas as pd

Fit: TypeAlias = Solution | VectorLike


@dataclass(frozen=True, eq=False, repr=False)
class MonteCarlo(Displayed):
    """`losses` has a row for each drawn perturbation and a column for each of `names`; `nominal` has none drawn.

    >>> model = ls.robust_frobenius(A, y, radius=0.5)
    >>> ls.monte_carlo(model, {"robust": model.solve(), "zero": np.zeros(5)}, samples=10).losses.shape
    (10, 2)
    """

    names: tuple[Hashable, ...]
    losses: Array
    nominal: Array

    @property
    def mean(self) -> Array:
        return self.losses.mean(axis=0)

    @property
    def std(self) -> Array:
        return self.losses.std(axis=0)

    @property
    def worst(self) -> Array:
        """The largest loss that was drawn, which `worst_case` bounds."""
        return self.losses.max(axis=0)

    @property
    def wins(self) -> Array:
        """The share of the draws in which each solution had the least loss."""
        return (self.losses == self.losses.min(axis=1, keepdims=True)).mean(axis=0)

    def to_pandas(self) -> "pd.DataFrame":
        """A row of summary figures for each solution."""
        import pandas as pd

        figures = {name: getattr(self, name) for name in ("nominal", "mean", "std", "worst", "wins")}
        return pd.DataFrame(figures, index=list(self.names))

    def _table(self) -> Table:
        figures = self.to_pandas()
        rows = zip(self.names[:SHOWN], figures.to_numpy(), strict=False)
        cells = [[str(name), *(f"{value:.6g}" for value in row)] for name, row in rows]
        return Table(f"MonteCarlo of {len(self.losses)} draws", ["", *figures.columns], cells, len(self.names))


def monte_carlo(
    model: Model,
    solutions: Fit | Iterable[Fit] | Mapping[Any, Fit],
    samples: int = 1000,
    *,
    seed: int = 0,
    scale: float = 1.0,
    **parameters: VectorLike,
) -> MonteCarlo:
    """The loss of (A + scale·U)x + intercept − y for each solution, under the same random draws of U.

    `solutions` is a dict or a list of vectors or `Solution`s. U follows the model's distribution, or
    is spread over its set.

    >>> model = ls.robust_entrywise(A, y, radius=0.3)
    >>> draws = ls.monte_carlo(model, {"robust": model.solve(), "zero": np.zeros(5)}, samples=100)
    >>> draws.wins
    array([1., 0.])
    """
    uncertainty, values = uncertainty_of(require_model(model), parameters)
    data, named = model.data, _named(solutions)
    samples, scale = inputs.count(samples, "samples"), inputs.scalar(scale, "scale")
    inputs.refuse_huge(samples, len(named), "samples")
    fits = [coefficients(model, x, f"solutions[{name!r}]") for name, x in named.items()]
    X = np.column_stack([np.append(x, -1.0) for x, _ in fits])  # y is one more column of A
    nominal = data.A @ X[:-1] + [intercept for _, intercept in fits] - values["y"][:, None]
    if uncertainty.draws_are_dense:
        inputs.refuse_huge(1, data.m * data.n, "each perturbation")
    draw = uncertainty.sampler(model.loss, data, values, np.random.default_rng(inputs.count(seed, "seed", 0)))
    loss, losses = model.loss.of_residual(data, values), np.empty((samples, len(named)))
    for row in losses:
        U = draw()
        row[:] = [loss(residual) for residual in (nominal + scale * (U @ X[: U.shape[1]])).T]
    return MonteCarlo(tuple(named), losses, np.array([loss(residual) for residual in nominal.T]))


def _named(solutions: Any) -> dict[Any, Any]:
    if isinstance(solutions, Mapping):
        named = dict(solutions)
    elif inputs.is_labelled(solutions) and solutions.ndim == 2:
        named = dict(solutions.iterrows())
    elif not np.iterable(solutions) or inputs.is_labelled(solutions):
        named = {0: solutions}
    else:
        listed = list(solutions)
        several = not listed or isinstance(listed[0], Solution) or np.ndim(listed[0])
        named = dict(enumerate(listed)) if several else {0: listed}
    if not named:
        raise ValueError("solutions is empty")
    return named
