"""Pareto curves and surfaces."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import inputs
from ..analysis import Pareto
from ..arrays import TINY, VectorLike
from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def pareto(curve: Pareto, *, at: VectorLike | None = None, ax: "Axes | None" = None) -> "Axes":
    """The least loss for each value of a penalty, with a tangent; for two penalties, a surface and a tangent plane.

    `curve` is what `ls.pareto` returns. The tangent is at the computed point whose strength is nearest to
    `at`, by default the middle one.
    For a surface `at` is a pair of strengths, or a dict of them by name, and `ax` is three-dimensional.

    >>> ls.plot.pareto(ls.pareto(ls.lasso(None, [2]), points=5), at=0).get_legend().get_texts()[-1].get_text()
    'tangent at gamma = 0'
    """
    style.of_kind(curve, Pareto, "curve", "ls.pareto")
    gammas = curve.gamma.reshape(len(curve), -1)
    if at is None:
        point = int(np.ravel_multi_index([length // 2 for length in curve.shape], curve.shape))
    else:
        if isinstance(at, Mapping) and set(at) != set(curve.names):
            raise ValueError(f"at must give a strength for {' and '.join(curve.names)}, not for {list(at)}")
        wanted = inputs.vector(at, "at", len(curve.names), curve.names, of="penalties", nonnegative=True, fill=False)
        point = int(np.abs(np.log(gammas + TINY) - np.log(wanted + TINY)).sum(axis=1).argmin())
    settings = ", ".join(f"{name} = {gamma:.3g}" for name, gamma in zip(curve.names, gammas[point], strict=True))
    return (_line if len(curve.names) == 1 else _surface)(curve, point, style.text(f"tangent at {settings}"), ax)


def _line(curve: Pareto, point: int, label: str, ax: Any) -> Any:
    ax = style.axes(ax)
    ax.plot(curve.penalty, curve.loss, color=style.BLUE, linewidth=2, label="Pareto curve")
    ax.fill_between(curve.penalty, curve.loss, curve.loss.max(), color=style.SKY, alpha=0.15, linewidth=0)
    # The tangent has the same length on the page whatever its slope, a vertical one included.
    spans = np.array([np.ptp(curve.penalty), np.ptp(curve.loss)])
    angle = np.arctan2(curve.slope[point] * spans[0], spans[1])
    reach = 0.3 * spans * [np.cos(angle), np.sin(angle)]
    tangent = [curve.penalty[point], curve.loss[point]] + np.outer([-1, 0, 1], reach)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.plot(*tangent.T, color=style.RED, linestyle="--", marker="o", markevery=[1], label=label)
    return style.finished(ax, "penalty", "loss")


def _surface(curve: Pareto, point: int, label: str, ax: Any) -> Any:
    ax = style.axes(ax, "3d")
    if ax.name != "3d":
        raise ValueError("ax must be three-dimensional for a surface: make it with add_subplot(projection='3d')")
    first, second, loss = (column.reshape(curve.shape) for column in (*curve.penalty.T, curve.loss))
    ax.computed_zorder = False  # matplotlib would sort by mean depth, and hide the point
    ax.plot_surface(first, second, loss, color=style.SKY, alpha=0.6, edgecolor=style.BLUE, linewidth=0.3, zorder=2)
    reach = 0.15 * np.minimum(np.ptp(curve.penalty, axis=0), np.ptp(loss) / (curve.gamma[point] + TINY))
    steps = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1], [0, 0]]) * reach
    plane = np.column_stack([curve.penalty[point] + steps, curve.loss[point] + steps @ curve.slope[point]])
    ax.plot(*plane[:-1].T, color=style.RED, linestyle="--", label=label, zorder=3)
    ax.plot(*plane[-1:].T, "o", color=style.RED, markeredgecolor="white", zorder=4)
    ax.view_init(elev=25, azim=-35)
    ax.locator_params(nbins=4)
    ax.set_box_aspect(None, zoom=0.88)
    ax.set_zlabel("loss")
    return style.finished(ax, f"penalty of {curve.names[0]}", f"penalty of {curve.names[1]}")
