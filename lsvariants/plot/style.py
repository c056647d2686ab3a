"""What all the figures share: axes, line styles, and text that stays text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os.path import commonprefix
from textwrap import wrap
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import inputs
from ..arrays import Array, VectorLike
from ..extras import require
from ..results import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, less yellow. Dashes and markers change with them, so none is told by hue alone.
COLOURS = BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#222222",
)
GREY = "#9A9A9A"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)))
MARKERS = "osD^vPX"
SIZE = (6.4, 3.8)  # inches
LONGEST_NAME = 24  # characters; a legend or slanted ticks then leave the axes two thirds of the figure
LONGEST_LINE, MOST_LINES = 40, 3  # of a label, which must fit along the shorter side

Fit: TypeAlias = Solution | VectorLike
Fits: TypeAlias = Fit | Mapping[Any, Fit]


def axes(ax: "Axes | None", projection: str | None = None) -> Any:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        return (
            require("matplotlib.pyplot", "plot")
            .figure(figsize=SIZE, layout="constrained")
            .add_subplot(projection=projection)
        )
    if not isinstance(ax, require("matplotlib.axes", "plot").Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def finished(ax: Any, xlabel: str, ylabel: str, legend: str | None = "inside") -> Any:
    """Label the axes, and put a legend "inside" or "beside" them if anything is named."""
    ax.set(xlabel=text(xlabel), ylabel=text(ylabel))
    ax.spines[["top", "right"]].set_visible(False)
    if legend and ax.get_legend_handles_labels()[0]:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if legend == "beside" else {}
        ax.legend(fontsize="small", handlelength=2.8, frameon=legend == "inside", edgecolor="none", **place)
    return ax


def line(k: int) -> dict[str, Any]:
    """The style of the k-th curve."""
    return {"color": COLOURS[k % len(COLOURS)], "linestyle": DASHES[k % len(DASHES)]}


def bin_count(bins: Any) -> int:
    inputs.refuse_huge(inputs.count(bins, "bins"), 1, "bins")
    return int(bins)


def shaded_steps(ax: Any, sample: Array, edges: Array, k: int, label: str | None) -> None:
    """A histogram through which others can be seen."""
    counts = np.histogram(sample, edges)[0]
    ax.stairs(counts, edges, fill=True, alpha=0.15, color=line(k)["color"])
    ax.stairs(counts, edges, label=label, linewidth=1.5, **line(k))


def text(name: Any, width: int = LONGEST_LINE) -> str:
    """A user's name as matplotlib must get it: it reads $…$ as mathematics, and keeps _name out of legends."""
    lines = wrap(" ".join(str(name).split()), width, max_lines=MOST_LINES, placeholder="…")
    escaped = "\n".join(lines).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{escaped}" if escaped.startswith("_") else escaped


def short_names(names: Iterable[Any]) -> list[str]:
    """Names for a legend or for ticks. A long one loses its middle, unless that is what tells it from another."""
    whole, third = [str(name) for name in names], LONGEST_NAME // 3
    alike = defaultdict(list)
    for name in whole:
        alike[_elided(name)].append(name)
    shared = {short: len(commonprefix(group)) for short, group in alike.items() if len(set(group)) > 1}

    def shown(name: str) -> str:
        if (short := _elided(name)) not in shared:
            return short
        start = max(shared[short] - third // 2, third)
        rest = name[start:]
        return f"{name[:third]}…{rest}" if len(rest) < 2 * third else f"{name[:third]}…{rest[: 2 * third - 2]}…"

    short = [*map(shown, whole)]
    counts = Counter(dict(zip(whole, short, strict=True)).values())
    return [f"{name} [{j}]" if counts[name] > 1 else name for j, name in enumerate(short)]


def _elided(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def column_names(columns: inputs.Labels, n: int) -> list[str]:
    return [f"x[{j}]" for j in range(n)] if columns is None else [str(column) for column in columns]


def positions(name: str, values: Array) -> tuple[str, Array]:
    """An axis label and a number for each value of a parameter, which may be a vector."""
    if values.ndim == 1:
        return name, values
    return ("right-hand side", np.arange(len(values))) if name == "y" else (f"largest {name}", values.max(axis=1))


def abscissa(values: Mapping[str, Array], shape: tuple[int, ...], against: str | None) -> tuple[str, str, Array, Array]:
    """The parameter to draw against, its label and positions, and the points of each curve in order."""
    names = list(values)
    if against is None:
        against = max(names, key=lambda name: len(np.unique(values[name], axis=0)))
    elif against not in names:
        raise ValueError(f"against must be a swept parameter ({', '.join(names)}), not {against!r}")
    label, at = positions(against, values[against])
    if len(shape) == len(names):
        axis = names.index(against)
        curves = np.moveaxis(np.arange(len(at)).reshape(shape), axis, -1).reshape(-1, shape[axis])
    else:  # a slice of a product has lost its shape
        curves = np.arange(len(at))[None]
    return against, label, at, np.take_along_axis(curves, at[curves].argsort(axis=1), axis=1)


def scale_for(values: Array) -> dict[str, Any]:
    """Arguments of `set_xscale`: logarithmic where a linear axis would crowd the values at one end."""
    values = np.unique(values[np.isfinite(values)])
    positive = values[values > 0]
    if len(positive) < 2 or positive[-1] < 20 * positive[0] or np.median(positive) > 0.3 * positive[-1]:
        return {"value": "linear"}
    return {"value": "log"} if values[0] > 0 else {"value": "symlog", "linthresh": positive[0]}


def named(things: Any) -> dict[Any, Any]:
    """Several things by name, or one with no name."""
    if isinstance(things, Mapping) and not things:
        raise ValueError("there is nothing to draw: the dict is empty")
    if not isinstance(things, Mapping):
        return {None: things}
    return dict(zip(map(text, short_names(things)), things.values(), strict=True))


def of_kind(value: Any, kind: type, name: str, source: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, as {source} returns, not {type(value).__name__}")
