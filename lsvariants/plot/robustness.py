"""Pictures of what a perturbation of A does to the error."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import analysis, inputs
from ..model import Model
from ..results import Path, Solution
from ..terms import Structured
from ..terms.spread import Ball
from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def worst_case(
    model: Model, fits: style.Fits | Iterable[style.Fit], radii: ArrayLike | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The worst loss of each x over the model's set of perturbations, as the set's radius grows.

    `fits` is a solution, a vector, or a dict of them by name; a list or a matrix of several is drawn in
    grey under one name. `radii` run by default from 0 to twice the model's, which is marked. Radii per
    column grow in proportion.

    >>> robust = ls.robust_frobenius(A, y, radius=0.5)
    >>> ls.plot.worst_case(robust, {"robust": robust.solve(), "plain": ls.least_squares(A, y).solve()}).get_xlabel()
    'radius'
    """
    style.of_kind(model, Model, "model", "ls.robust_frobenius(A, y, radius)")
    if not isinstance(model.uncertainty, Ball | Structured):
        raise ValueError("model must have an uncertainty set with a radius, such as ls.FrobeniusBall(0.1)")
    name = model.uncertainty.parameter_name("radius")
    own = model.values()[name]
    size = 0.0 if own is None else float(np.max(own))
    if radii is None and not size:
        raise ValueError(f"give radii, since the model has no positive {name} to take them from")
    radii = np.sort(inputs.vector(np.linspace(0, 2 * size, 41) if radii is None else radii, "radii", None))
    direction = own / size if size else 1.0

    def curve(x: Any) -> list[float]:
        return [analysis.worst_case(model, x, **{name: radius * direction}).value for radius in radii]

    curves = {label: [*map(curve, _several(given))] for label, given in style.named(fits).items()}
    ax = style.axes(ax)
    for k, (label, family) in enumerate(curves.items()):
        look = style.line(k) if len(family) == 1 else {"color": style.GREY, "linewidth": 0.7, "zorder": 1}
        ax.plot(radii, np.transpose(family), **look)[0].set_label(label)
    if size:
        ax.axvline(size, color=style.BLACK, linewidth=0.8, label=style.text(f"the model's {name}"))
    return style.finished(ax, f"largest {name}" if np.ndim(own) else name, "worst-case loss")


def _several(given: Any) -> list[Any]:
    listed = isinstance(given, Path | list | tuple | np.ndarray) and len(given)
    return list(given) if listed and (isinstance(given[0], Solution) or np.ndim(given[0])) else [given]


def errors(draws: analysis.MonteCarlo, *, bins: int = 40, ax: "Axes | None" = None) -> "Axes":
    """The distribution of each solution's loss under the `draws` that `monte_carlo` made.

    >>> robust = ls.robust_entrywise(A, y, radius=0.2)
    >>> ls.plot.errors(ls.monte_carlo(robust, {"robust": robust.solve()}, samples=100)).get_ylabel()
    'draws'
    """
    style.of_kind(draws, analysis.MonteCarlo, "draws", "ls.monte_carlo")
    edges = np.histogram_bin_edges(draws.losses, style.bin_count(bins))
    ax = style.axes(ax)
    for k, (name, losses) in enumerate(zip(style.short_names(draws.names), draws.losses.T, strict=True)):
        style.shaded_steps(ax, losses, edges, k, style.text(f"{name}: mean {losses.mean():.3g}"))
    ax.set_ymargin(0.3)  # room for the legend
    return style.finished(ax, "loss under a random perturbation", "draws")
