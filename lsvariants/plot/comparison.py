"""The pictures of a comparison. Curves differ in marker and dashes as well as in colour.

A table has the label of each row's `curve`, and its `cost` if the run gave an answer.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from .style import MARKERS, axes, line, text

if TYPE_CHECKING:
    import pandas as pd

LEGEND_WIDTH = 30  # characters; labels are wrapped, not cut, since every option in one matters


def profile(shares: "pd.DataFrame", measure: str, ax: Any) -> Any:
    ax = axes(ax)
    end = max(2.0, 1.2 * shares.index[-1])
    curves = []
    for k, (label, share) in enumerate(shares.items()):
        # Markers at even distances, staggered so that those of coinciding curves all show.
        marked = end ** ((np.arange(6) + (k + 0.5) / shares.shape[1]) / 6)
        ratios = np.unique([*shares.index, *marked, end])
        heights = share.reindex(ratios, method="ffill")
        marks = np.searchsorted(ratios, marked).tolist()
        curves.append((label, ax.step(ratios, heights, where="post", markevery=marks, **_style(k))[0]))
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlim=(1, end), ylim=(-0.03, 1.03), ylabel="share of problems solved", title="Performance profile")
    ax.set_xlabel(
        f"within this factor of the least {measure.replace('_', ' ').replace('iterations', 'iteration count')}"
    )
    return _finished(ax, curves)


def work_precision(table: "pd.DataFrame", measure: str, ax: Any) -> Any:
    ax, curves = axes(ax), []
    for style, label, rows in _answered(table):
        medians = rows.groupby("tolerance", dropna=False)[["optimality", "cost"]].median()
        curves.append((label, ax.plot(medians["optimality"], medians["cost"], **style)[0]))
    ax.set(xscale="log", yscale="log", ylabel=_axis_label(measure), title="Work against precision")
    ax.set_xlabel("optimality (relative error, as we measure it)")
    return _finished(ax, curves)


def scaling(table: "pd.DataFrame", measure: str, ax: Any) -> Any:
    ax, curves = axes(ax), []
    for style, label, rows in _answered(table):
        medians = rows["cost"].groupby(rows["m"] * rows["n"]).median()
        curves.append((label, ax.plot(medians.index, medians, **style)[0]))
    ax.set(xscale="log", yscale="log", xlabel="size of A (rows × columns)", ylabel=_axis_label(measure))
    ax.set_title("Work against size")
    return _finished(ax, curves)


def _answered(table: "pd.DataFrame") -> list[tuple[dict[str, Any], str, "pd.DataFrame"]]:
    """The style, label and finished runs of each curve. One with none is left out, and the others keep their styles."""
    groups = table.groupby("curve", sort=False)
    curves = [(_style(k), label, rows.dropna(subset="cost")) for k, (label, rows) in enumerate(groups)]
    return [curve for curve in curves if len(curve[2])]


def _style(k: int) -> dict[str, Any]:
    return line(k) | {"marker": MARKERS[k % len(MARKERS)]}


def _axis_label(measure: str) -> str:
    return measure.replace("_time", " time (s)")


def _finished(ax: Any, curves: list[tuple[str, Any]]) -> Any:
    ax.grid(alpha=0.25)
    if curves:
        for label, curve in curves:
            curve.set_label(text(label, LEGEND_WIDTH))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return ax
