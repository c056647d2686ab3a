"""Coefficients with their bootstrap intervals."""

from typing import TYPE_CHECKING

import numpy as np

from .. import inputs
from ..analysis import Bootstrap
from ..display import shortened
from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def bootstrap(result: Bootstrap, level: float = 0.95, *, most: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Each coefficient with its percentile interval, and on the right how often it was selected, if that varies.

    Of more than `most` coefficients, those that were selected most often are drawn.

    >>> ls.plot.bootstrap(ls.bootstrap(ls.lasso(A, y, 5.0), samples=20)).get_xlabel()
    'coefficient, with 95% of the resamples'
    """
    style.of_kind(result, Bootstrap, "result", "ls.bootstrap")
    shown, fit = result.leading(inputs.count(most, "most")), result.solution
    (lower, upper), selected = result.interval(level)[:, shown], result.selected[shown]
    names, places = style.column_names(fit.columns, len(fit.x)), np.arange(len(shown))

    axes = style.axes(ax)
    axes.axvline(0, color=style.GREY, linewidth=0.8)
    axes.hlines(places, lower, upper, color=style.BLUE, linewidth=2)
    axes.plot(fit.x[shown], places, "o", color=style.BLACK, markersize=4)
    axes.set_yticks(places, [style.text(shortened(names[j])) for j in shown])
    axes.set_ylim(len(shown) - 0.5, -0.5)
    if (selected < 1).any():
        shares = axes.secondary_yaxis("right")
        shares.set_yticks(places, ["" if np.isnan(share) else f"{share:.0%}" for share in selected])
        shares.set_ylabel("selected")
    part = f"{len(shown)} of {len(fit.x)} columns" if len(shown) < len(fit.x) else ""
    return style.finished(axes, f"coefficient, with {100 * level:g}% of the resamples", part)
