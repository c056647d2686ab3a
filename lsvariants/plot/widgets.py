"""Sliders for a model's parameters, in Jupyter."""

from collections.abc import Callable
from contextlib import suppress
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, VectorLike
from ..errors import SolveError
from ..extras import require
from ..model import Model
from ..program import Program
from ..results import Solution
from . import style
from .plane import geometry
from .solutions import coefficients, signal

if TYPE_CHECKING:
    from ipywidgets import VBox
    from matplotlib.axes import Axes

Draw = Callable[[Solution, "Axes"], object]
STOPS = 41
MARGIN = 0.05  # the share of the window that is kept between the solution and an edge


def sliders(model: Model | Program, draw: Draw | None = None, **grids: VectorLike | None) -> "VBox":
    """An ipywidgets box with a slider for each parameter, above a figure that follows them.

    `draw(fit, ax)` makes the figure: by default the geometry of two variables, the signal when A is None,
    or else the coefficients. A keyword gives a slider's values, or with one number fixes that parameter.
    A `Program` gets sliders for the Parameters that have a default grid or are given one.
    The box holds its `sliders` by name, and the current solution as `fit` (None where there is none).
    Where the solve or `draw` fails, the error takes the figure's place.

    >>> box = ls.plot.sliders(ls.lasso(None, [3, -1, 0]), gamma=[0.5, 2])
    >>> box.sliders["gamma"].index = 0
    >>> box.fit.x
    array([ 2.5, -0.5,  0. ])
    """
    widgets = require("ipywidgets", "notebooks")
    if not isinstance(model, Program):
        style.of_kind(model, Model, "model", "ls.lasso(A, y)")
    if draw is not None and not callable(draw):
        raise TypeError(f"draw must be a function of (fit, ax), not {draw!r}")
    fixed, stops = _stops(model, dict.fromkeys(model.tunable if isinstance(model, Program) else model.specs) | grids)
    draw = draw or _default_picture(model)
    picture, status = widgets.Image(format="png", layout={"max_width": "640px"}), widgets.HTML()
    controls = {name: _slider(widgets, name, values, fixed[name]) for name, values in stops.items()}
    # A slider's own description would be typeset as mathematics; an HTML widget is not.
    rows = [
        widgets.HBox([widgets.HTML(escape(name), layout={"min_width": "7em"}), control])
        for name, control in zip(style.short_names(controls), controls.values(), strict=True)
    ]
    box = widgets.VBox([*rows, status, picture])
    box.sliders = controls

    def redraw() -> None:
        """Whatever fails, nothing of the last stop stays on show."""
        figure = require("matplotlib.figure", "plot").Figure(figsize=style.SIZE, layout="constrained")
        box.fit, png = None, BytesIO()
        try:
            values = fixed | {name: stops[name][slider.index] for name, slider in controls.items()}
            box.fit = fit = model.solve({**values}) if isinstance(model, Program) else model.solve(**values)
            draw(fit, figure.add_subplot())
            figure.savefig(png, format="png", dpi=100)
            status.value = f"objective {fit.objective:.6g}; {len(fit.support)} of {len(fit.x)} nonzero"
        except BaseException as error:
            status.value = escape(f"{type(error).__name__}: {error}")
            figure.clear()
            figure.savefig(png, format="png", dpi=100)
            raise
        finally:
            picture.value = png.getvalue()

    def follow(_change: Any) -> None:
        with suppress(Exception):  # it is on show, whereas a notebook hides what a widget's callback raises
            redraw()

    for control in controls.values():
        control.observe(follow, "index")
    with suppress(SolveError):  # another stop may have a solution
        redraw()
    return box


def _stops(model: Model | Program, wanted: dict[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The fixed values, and each slider's values. A default grid gains the model's own value."""
    # The grids are made one at a time, since their product is never solved and may be too large to allow.
    given = {name: grid for name, grid in wanted.items() if np.isscalar(grid) or name == "y" and np.ndim(grid) == 1}
    fixed = model.values(**given)
    if not (moving := [name for name in wanted if name not in given]):
        raise ValueError("this model has no parameter left to put on a slider")
    if unset := {name: wanted[name] for name in moving if name in fixed and fixed[name] is None}:
        given |= {name: grid[-1] for name, grid in model.grids(2, **given, **unset)[1].items()}
    stops = {name: model.grids(STOPS, **given | {name: wanted[name]})[1][name] for name in moving}
    for name in [name for name in moving if wanted[name] is None]:
        own = [] if fixed[name] is None else [fixed[name]]
        stops[name] = sorted({float(np.max(value)): value for value in stops[name] + own}.values(), key=np.max)
    return fixed, stops


def _slider(widgets: Any, name: str, values: list[Any], own: Any) -> Any:
    start = next((k for k, value in enumerate(values) if np.array_equal(value, own)), len(values) // 2)
    labels = [f"{at:.3g}" for at in style.positions(name, np.array(values))[1]]
    options = list(zip(labels, range(len(values)), strict=True))
    return widgets.SelectionSlider(options=options, index=start, continuous_update=False, layout={"width": "30em"})


def _widened(limits: Array, x: Array) -> Array:
    """Limits that leave a margin round x."""
    low, high = limits.T
    room = MARGIN * (np.maximum(high, x) - np.minimum(low, x))
    # Twice the margin is added, so that the same x never widens them again.
    return np.column_stack([np.where(x - room < low, x - 2 * room, low), np.where(x + room > high, x + 2 * room, high)])


def _default_picture(model: Any) -> Draw:
    """A picture whose axes hold still, or only grow, as the sliders move."""
    held: dict[str, Any] = {}

    def plane(fit: Solution, ax: Any) -> None:
        limits = _widened(held["limits"], fit.x) if held else None
        geometry(model, ax=ax, limits=limits, **fit.parameters)
        held["limits"] = np.array([ax.get_xlim(), ax.get_ylim()])

    def stems(fit: Solution, ax: Any) -> None:
        ends = [*coefficients(fit, ax=ax).get_ylim(), *held.get("ends", ())]
        held["ends"] = ax.set_ylim(min(ends), max(ends))

    def curve(fit: Solution, ax: Any) -> None:
        signal(fit.x + fit.intercept - fit.residual, fit, ax=ax)

    if isinstance(model, Program):
        return stems
    return plane if model.data.n == 2 else curve if model.data.denoising else stems
