"""An image beside its fits."""

from typing import TYPE_CHECKING

import numpy as np

from ..analysis.scoring import coefficients
from ..entries import with_nan
from ..model import Model
from ..terms import TotalVariation
from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GUTTER = 0.05  # of an image's width


def image(model: Model, fits: style.Fits, *, cmap: str = "gray", ax: "Axes | None" = None) -> "Axes":
    """The image y and then each fit, side by side in one scale of the colour map `cmap`.

    `model` has a `TotalVariation` with the image's shape, and `fits` is a solution, a vector, or a dict of them
    by name. Pixels of weight zero are left blank. Where y is no image, as under a blur that crops, only the fits show.

    >>> model = ls.total_variation(None, np.eye(4), gamma=0.1, isotropic=True)
    >>> [label.get_text() for label in ls.plot.image(model, model.solve()).get_xticklabels()]
    ['y', 'fit']
    """
    style.of_kind(model, Model, "model", "ls.total_variation(None, image)")
    data, terms = model.data, [getattr(term, "penalty", term) for term in (*model.penalties, *model.constraints)]
    shapes = [tuple(term.shape or ()) for term in terms if isinstance(term, TotalVariation)]
    shape = next((shape for shape in shapes if len(shape) == 2), None)
    if shape is None:
        raise ValueError("model has no image: give total_variation a 2-D y, or a shape of two lengths")
    panels = []
    if data.m == data.n:
        y = model.values()["y"]
        panels.append(("y", with_nan(y, y) if data.sample_weight is None else np.where(data.sample_weight, y, np.nan)))
    for name, fit in style.named(fits).items():
        x, intercept = coefficients(model, fit, "fits")
        panels.append(("fit" if name is None else name, x + intercept if data.denoising else x))
    names, pixels = zip(*panels, strict=True)
    (height, width), ax = shape, style.axes(ax)
    lefts, scale = np.arange(len(panels)) * width * (1 + GUTTER), {"vmin": np.nanmin(pixels), "vmax": np.nanmax(pixels)}
    for left, values in zip(lefts, pixels, strict=True):
        shown = ax.imshow(values.reshape(shape), cmap=cmap, extent=(left, left + width, height, 0), **scale)
    ax.set(xlim=(0, lefts[-1] + width), yticks=[], frame_on=False)
    ax.set_xticks(lefts + width / 2, names)
    ax.tick_params(length=0)
    ax.figure.colorbar(shown, cax=ax.inset_axes((1.02, 0, 0.025, 1)))
    return ax
