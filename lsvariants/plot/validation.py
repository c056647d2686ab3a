"""The cross-validation curve."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis import CrossValidation
from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def cross_validation(result: CrossValidation, *, ax: "Axes | None" = None) -> "Axes":
    """The mean held-out error within a band of one standard error, with `best` and `one_se` marked.

    `result` is what `ls.cross_validate` returns. Two parameters give a curve against the one with more
    values, for each value of the other.

    >>> ls.plot.cross_validation(ls.cross_validate(ls.lasso(A, y), points=10)).get_ylabel()
    'held-out error'
    """
    style.of_kind(result, CrossValidation, "result", "ls.cross_validate")
    against, label, at, curves = style.abscissa(result.values, result.shape, None)
    others = [style.positions(name, values) for name, values in result.values.items() if name != against]
    mean, spread = (np.where(np.isfinite(a), a, np.nan) for a in (result.mean_error, result.standard_error))
    best, one_se = (_position(result, chosen) for chosen in (result.best, result.one_se))

    ax = style.axes(ax)
    for k, points in enumerate(curves):
        has_best = best in points
        setting = ", ".join(f"{name} = {values[points[0]]:.3g}" for name, values in others)
        if has_best or len(curves) <= len(style.DASHES):
            look = style.line(k) | {"label": style.text(setting or "mean ± standard error")}
        else:
            look = {"color": style.GREY, "linewidth": 0.6}
        ax.plot(at[points], mean[points], **look)
        if has_best:
            band = (mean - spread)[points], (mean + spread)[points]
            ax.fill_between(at[points], *band, color=look["color"], alpha=0.18, linewidth=0)
    ax.axhline(mean[best] + spread[best], color=style.GREY, linewidth=0.6)
    for name, point, marker, fill in [("best", best, "o", style.BLACK), ("one_se", one_se, "s", "white")]:
        caption = style.text(f"{name}: {label} = {at[point]:.4g}")
        ax.plot(at[point], mean[point], marker, color=style.BLACK, markerfacecolor=fill, label=caption)
    ax.set_xscale(**style.scale_for(at))
    if np.nanmax(mean) > 10 * np.nanmin(mean) > 0:
        ax.set_yscale("log")
    return style.finished(ax, label, "held-out error")


def _position(result: CrossValidation, chosen: dict[str, Any]) -> int:
    matches = [(values == chosen[name]).reshape(len(values), -1).all(axis=1) for name, values in result.values.items()]
    return int(np.all(matches, axis=0).argmax())
