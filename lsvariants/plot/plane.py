"""The geometry of a model with two variables."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import inputs
from ..arrays import Array, VectorLike, largest
from ..model import Model
from ..results import Path
from ..terms.base import Role
from ..terms.pieces import bounded
from . import style
from .level_sets import level_curve
from .slices import Plane, height, outline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MESH = 20  # points along each side of the grid of losses from which the levels are chosen
LEVELS = 7
SPECK = 1e-6  # a level set this small a share of the window is hidden by the solution's marker
LOOKS: dict[str, dict[str, Any]] = {
    "feasible set": {"edgecolor": style.BLUE, "facecolor": (style.SKY, 0.3), "linewidth": 2},
    "penalty's ball": {"edgecolor": style.RED, "facecolor": (style.ORANGE, 0.22), "linewidth": 1.5, "linestyle": "--"},
}


def geometry(
    model: Model,
    *,
    path: Path | bool = True,
    limits: ArrayLike | None = None,
    ax: "Axes | None" = None,
    **parameters: VectorLike,
) -> "Axes":
    """The loss's level sets, the feasible set, the penalty's ball, the solution and its path.

    The ball is {x : penalties(x) ≤ their value at the solution}. A robust model's loss is its worst case.
    `path` is a sweep to draw, or True to sweep the first strength or bound. `limits` is
    ((left, right), (bottom, top)). Other keywords set parameters, as in `solve`.

    >>> ax = ls.plot.geometry(ls.lasso(A[:, :2], y), gamma=20)
    >>> [label.get_text() for label in ax.get_legend().get_texts()]
    ['level sets of the loss', "penalty's ball", 'path over gamma', 'least loss', 'solution']
    """
    style.of_kind(model, Model, "model", "ls.lasso(A, y)")
    if model.data.n != 2:
        raise ValueError(f"model must have two variables to be drawn in the plane, but A has {model.data.n} columns")
    values = model.workspace.parameters.complete(parameters)
    plane = Plane(model, values, model.solve(**values))
    route = path if isinstance(path, Path) else _route(model, values) if inputs.flag(path, "path") else None
    if route is not None and route.x.shape[1:] != (2,):
        raise ValueError(f"path must hold solutions with two variables, but its x has shape {route.x.shape}")
    alone = model.replace(penalties=[], constraints=[])
    best = alone.solve(**{name: values[name] for name in [*alone.specs, "y"]}).x

    beyond = best + (best - plane.fit.x) / 2  # room for the level sets to close
    seen = np.vstack([plane.fit.x, beyond, *([] if route is None else route.x)])
    centre, half = _window(np.vstack([seen, np.zeros(2)])) if limits is None else _checked(limits)
    regions = _regions(plane, centre, 4 * half)
    if limits is None:
        whole = [points for points in regions.values() if (np.abs(points - centre) < 3.99 * half).all()]
        # The origin is the landmark for a set that runs off the page.
        centre, half = _window(np.vstack([seen, *(whole or [np.zeros(2)])]))
        if len(whole) < len(regions):
            regions = _regions(plane, centre, 1.5 * half)

    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    ax.axvline(0, color=style.GREY, linewidth=0.6)
    _level_sets(ax, plane, best, centre, half)
    for name, points in regions.items():
        ax.fill(*points.T, label=name, zorder=2, **LOOKS[name])
    if route is not None:
        label = style.text(f"path over {' and '.join(route.values)}")
        ax.plot(*route.x.T, color=style.GREEN, linewidth=2.2, linestyle=(0, (1, 0.8)), label=label, zorder=3)
    ax.plot(*best, "+", color=style.BLACK, markersize=9, markeredgewidth=1.5, label="least loss", zorder=4)
    ax.plot(*plane.fit.x, "o", color=style.BLACK, markeredgecolor="white", markersize=8, label="solution", zorder=5)
    ax.set(xlim=centre[0] + half[0] * np.array([-1, 1]), ylim=centre[1] + half[1] * np.array([-1, 1]))
    if _comparable(half):
        ax.set_aspect("equal")
    first, second = style.column_names(model.data.columns, 2)
    return style.finished(ax, first, second, legend="beside")


def _route(model: Model, values: dict[str, Any]) -> Path | None:
    swept = [name for name, spec in model.specs.items() if spec.role in (Role.STRENGTH, Role.BOUND, Role.FIT_BOUND)]
    if not swept:
        return None
    grid: dict[str, Any] = {swept[0]: None}
    return model.with_values(values).sweep(points=120, progress=False, **grid)


def _comparable(half: Array) -> bool:
    """Whether the two variables can share a scale, so that right angles look right."""
    return bool(half.max() <= 8 * half.min())


def _window(points: Array) -> tuple[Array, Array]:
    """The centre and the half-widths of a view of these points."""
    low, high = points.min(axis=0), points.max(axis=0)
    half = 0.68 * (high - low)
    if not (half > 1e-9 * np.abs(points).max(axis=0)).all() or _comparable(half):
        half = np.full(2, half.max() or np.abs(points).max() or 1.0)
    return (low + high) / 2, half


def _checked(limits: ArrayLike) -> tuple[Array, Array]:
    sides = inputs.numbers(limits, "limits")
    if sides.shape != (2, 2) or (sides[:, 0] >= sides[:, 1]).any():
        raise ValueError(f"limits must be ((left, right), (bottom, top)) in increasing order, not {limits!r}")
    return sides.mean(axis=1), np.ptp(sides, axis=1) / 2


def _regions(plane: Plane, centre: Array, half: Array) -> dict[str, Array]:
    sets = {"feasible set": plane.pieces(plane.model.constraints)}
    penalty = plane.pieces(plane.model.penalties)
    if level := height(penalty)(plane.fit.x):
        sets["penalty's ball"] = bounded(penalty, level, "ball")
    # Each set holds the solution, so a window that does too meets them all.
    half = np.maximum(half, 1.1 * np.abs(plane.fit.x - centre))
    return {name: outline(pieces, centre, half) for name, pieces in sets.items() if pieces}


def _level_sets(ax: "Axes", plane: Plane, best: Array, centre: Array, half: Array) -> None:
    loss, solution = height(plane.loss()), plane.fit.x
    mesh = np.stack(np.meshgrid(*np.linspace(centre - half, centre + half, MESH).T), axis=-1).reshape(-1, 2)
    points = np.vstack([best, mesh])  # `best` is the lowest, unless an intercept takes it off the plane
    losses, reached = np.array([*map(loss, points)]), loss(solution)
    lowest, least = points[losses.argmin()], losses.min()
    # Areas that grow as squares make rings that are evenly spaced, whatever the loss.
    levels = np.unique(np.quantile(losses, np.linspace(0, 1, LEVELS + 2)[1:-1] ** 2))
    if reached > least and largest((solution - lowest) / half) > SPECK:
        curve = level_curve(loss, reached, lowest, solution, centre, half)
        ax.plot(*curve.T, color=style.BLACK, linewidth=1.2, zorder=2.5, label="_level set of the solution")
        levels = np.delete(levels, np.abs(levels - reached).argmin())  # it would crowd the solution's own
    for level in levels[levels > least]:
        curve = level_curve(loss, level, lowest, lowest + half, centre, half)
        ax.plot(*curve.T, color=style.GREY, linewidth=0.6, zorder=1)
    ax.plot([], [], color=style.GREY, linewidth=1, label="level sets of the loss")
