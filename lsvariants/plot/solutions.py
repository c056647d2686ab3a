"""Pictures of coefficients: along a path, as stems, as a histogram and as a signal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import inputs
from ..arrays import Array
from ..entries import with_nan
from ..extras import require
from ..results import Path, Solution
from ..variants import group_lasso
from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 12  # curves in a legend
MOST_TICKS = 30  # column names on an axis


def path(
    path: Path, *, groups: Iterable[Any] | None = None, against: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Each coefficient of a `path` against the swept parameter. The twelve largest are named, and the rest are grey.

    The columns of a group share a style; `groups` is written as for `group_lasso`. A sweep of several
    parameters is drawn `against` one, by default the longest, with a curve for each value of the others.

    >>> ls.plot.path(ls.lasso(A, y).sweep()).get_xlabel()
    'gamma'
    """
    style.of_kind(path, Path, "path", "model.sweep()")
    if not len(path):
        raise ValueError("path has no points")
    against, label, at, order = style.abscissa(path.values, path.shape, against)
    X = path.x
    families = _families(path[0], groups)
    largest = sorted(families, key=lambda family: -np.abs(X[:, family[1]]).max())[:MOST_NAMED]
    shown = [family for family in families if family in largest]
    rest = np.setdiff1d(np.flatnonzero(X.any(axis=0)), [j for _, members in shown for j in members])

    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    at, X = _broken(at[order]), _broken(X[order])
    marker = "o" if order.shape[1] == 1 else None
    if rest.size:
        ax.plot(at, X[:, rest], color=style.GREY, linewidth=0.6, marker=marker)
    names = style.short_names(name for name, _ in shown)
    for k, (_, members) in enumerate(shown):
        ax.plot(at, X[:, members], marker=marker, **style.line(k))[0].set_label(style.text(names[k]))
    ax.set_xscale(**style.scale_for(at))
    if others := [name for name in path.values if name != against]:
        label += f" (a curve for each {' and '.join(others)})"
    return style.finished(ax, label, "coefficient", legend="beside")


def _broken(curves: Array) -> Array:
    """The curves end to end, with a NaN between them where matplotlib lifts the pen."""
    gaps = np.full((len(curves), 1, *curves.shape[2:]), np.nan)
    return np.concatenate([curves, gaps], axis=1).reshape(-1, *curves.shape[2:])[:-1]


def _families(fit: Solution, groups: Any) -> list[tuple[str, list[int]]]:
    """The name and the columns of each set of curves that share a style."""
    names = style.column_names(fit.columns, len(fit.x))
    if groups is None:
        return [(name, [j]) for j, name in enumerate(names)]
    template = fit.x if fit.columns is None else fit.to_pandas()
    members: Any = group_lasso(None, template, groups=groups).penalties[0].groups  # type: ignore[attr-defined]
    return [
        (", ".join(names[j] for j in group) if len(group) < 3 else f"{names[group[0]]} … {names[group[-1]]}", [*group])
        for group in members
    ]


def _vectors(fits: style.Fits) -> tuple[dict[Any, Array], inputs.Labels]:
    """The coefficients of solutions or plain vectors by name, in the order of the first labels among them."""
    given: dict[Any, Any] = {
        name: (fit.x if fit.columns is None else fit.to_pandas()) if isinstance(fit, Solution) else fit
        for name, fit in style.named(fits).items()
    }
    if any(isinstance(fit, Path) or hasattr(fit, "solve") for fit in given.values()):
        raise TypeError("fits must be a Solution, as model.solve() returns, a vector, or a dict of these by name")
    columns = next((tuple(x.index.tolist()) for x in given.values() if inputs.is_labelled(x)), None)
    n = len(inputs.vector(next(iter(given.values())), "fits", None))
    return {name: inputs.vector(x, "fits", n, columns, fill=False) for name, x in given.items()}, columns


def coefficients(fits: style.Fits, *, ax: "Axes | None" = None) -> "Axes":
    """A stem for each coefficient, with a hollow marker where it is exactly zero.

    `fits` is a solution, a vector, or a dict of them by name.

    >>> fits = {"ridge": ls.ridge(A, y, 5.0).solve(), "lasso": ls.lasso(A, y, 5.0).solve()}
    >>> ls.plot.coefficients(fits).get_ylabel()
    'coefficient'
    """
    vectors, columns = _vectors(fits)
    n, ax = len(next(iter(vectors.values()))), style.axes(ax)
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    for k, (name, x) in enumerate(vectors.items()):
        at = np.arange(n) + (k - (len(vectors) - 1) / 2) * min(0.6 / len(vectors), 0.2)
        colour, kept = style.line(k)["color"], x != 0
        look = {"color": colour, "marker": style.MARKERS[k % len(style.MARKERS)], "linestyle": ""}
        ax.vlines(at[kept], 0, x[kept], color=colour, linewidth=1)
        ax.plot(at[kept], x[kept], label=name, markersize=5 if n <= MOST_TICKS else 3.5, **look)
        if n <= 2 * MOST_TICKS:
            ax.plot(at[~kept], x[~kept], markerfacecolor="white", markersize=4, **look)
    # Where there are too many columns to name, the largest are.
    sizes = np.abs([*vectors.values()]).max(axis=0)
    largest = sizes.argsort()[::-1][: np.count_nonzero(sizes)]
    if columns is not None:
        ticks = np.arange(n) if n <= MOST_TICKS else _apart(largest[:MOST_TICKS], n / MOST_TICKS)
        names = style.short_names(columns[j] for j in ticks)
        ax.set_xticks(ticks, [*map(style.text, names)], rotation=45, ha="right", rotation_mode="anchor")
    else:
        ax.locator_params(axis="x", integer=True)
    return style.finished(ax, "column", "coefficient")


def _apart(candidates: Array, gap: float) -> list[int]:
    kept: list[int] = []
    for j in candidates:
        if all(abs(j - other) >= gap for other in kept):
            kept.append(j)
    return sorted(kept)


def histogram(fits: style.Fits, *, bins: int = 41, ax: "Axes | None" = None) -> "Axes":
    """How many coefficients have each size, on a log scale, with one bin centred on zero.

    `fits` is a solution, a vector, or a dict of them by name.

    >>> ls.plot.histogram(ls.lasso(None, [3, 1, -1], 2.0).solve()).get_legend().get_texts()[0].get_text()
    '2 of 3 exactly zero'
    """
    vectors, _ = _vectors(fits)
    reach = np.abs([*vectors.values()]).max() or 1.0
    edges = np.linspace(-reach, reach, (style.bin_count(bins) | 1) + 1)
    ax = style.axes(ax)
    for k, (name, x) in enumerate(vectors.items()):
        zeros = f"{len(x) - np.count_nonzero(x)} of {len(x)} exactly zero"
        style.shaded_steps(ax, x, edges, k, zeros if name is None else f"{name}: {zeros}")
    ax.set_yscale("log")
    ax.set_ylim(0.6, 4 * ax.get_ylim()[1])
    return style.finished(ax, "coefficient", "count")


def signal(y: ArrayLike, fits: style.Fits, *, t: ArrayLike | None = None, ax: "Axes | None" = None) -> "Axes":
    """The samples y as dots, and each fit's Ax + intercept as a curve, against `t` or y's own index.

    `fits` is a solution for this y, a vector of fitted values, or a dict of them by name.

    >>> ls.plot.signal(y, ls.total_variation(None, y, 1.0).solve()).get_xlabel()
    'sample'
    """
    samples = inputs.vector(y, "y", None, missing=True)
    samples = with_nan(samples, samples)
    index: Any = getattr(y, "index", None)
    rows = tuple(index.tolist()) if inputs.is_labelled(y) else None
    if t is None:
        t = index if rows and index.dtype.kind in "iufM" else np.arange(len(samples))
    if np.shape(t) != samples.shape:
        raise ValueError(f"t must have one entry for each of the {len(samples)} samples, not shape {np.shape(t)}")
    curves = {}
    for name, fit in style.named(fits).items():
        solved = isinstance(fit, Solution)
        curve = inputs.vector(
            fit.residual if solved else fit, "fits", len(samples), rows, of="samples", fill=False, missing=solved
        )
        curves[name or "fit"] = curve + samples if solved else curve

    ax, at = style.axes(ax), np.asarray(t)
    order = at.argsort(kind="stable")
    ax.plot(at, samples, ".", color=style.GREY, markersize=4, label="data")
    for k, (name, curve) in enumerate(curves.items()):
        ax.plot(at[order], curve[order], linewidth=1.8, label=name, **style.line(k))
    if at.dtype.kind == "M":
        dates = require("matplotlib.dates", "plot")
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    return style.finished(ax, getattr(t, "name", None) or "sample", getattr(y, "name", None) or "y", legend="beside")
