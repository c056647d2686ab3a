"""The level curves of a convex function in the plane, traced along rays.

Contours on a grid break up where a level set is thinner than a cell, as an ill-conditioned model's are.
"""

from collections.abc import Callable

import numpy as np

from ..arrays import Array, largest

FLATNESS = 1e-3  # the bulge, relative to its ray, below which a chord stands for its arc: 128 chords for an ellipse
FINEST = 1e-5  # the same for a ray much longer than the view
MOST_POINTS = 2000  # rounding makes a level that is barely above the least value rough at every scale


def level_curve(
    function: Callable[[Array], float], level: float, inside: Array, towards: Array, centre: Array, half: Array
) -> Array:
    """The closed boundary of {function ≤ level}, as far as it shows in the window centre ± half.

    `inside` is below the level, and the first ray runs from it `towards` another point. Each chord is
    split by the ray through its middle until it is flat. Neither step changes under a linear map, so
    a thin ellipse comes out as well as a circle.
    """
    from scipy.optimize import brentq

    box = 1.1 * np.maximum(half, np.abs(inside - centre))  # where an unbounded set is cut off, out of view

    def boundary(ray: Array, least: float) -> Array | None:
        """The step from `inside` to the boundary along a ray, or None if it is under `least` times the ray."""

        def excess(t: float) -> float:
            return min(function(inside + t * ray) - level, np.finfo(float).max)

        moving = ray != 0
        edge = ((centre + np.sign(ray) * box - inside)[moving] / ray[moving]).min()
        if least and (least >= edge or not excess(least) < 0):
            return None
        low, high = least, min(2.0, edge)
        while excess(high) < 0:
            if high == edge:
                return edge * ray
            low, high = high, min(8 * high, edge)
        return brentq(excess, low, high, xtol=1e-300, rtol=FINEST / 10, disp=False) * ray

    first = towards - inside
    across = (first / half)[::-1] * [-1, 1] * half
    steps = [step for ray in (first, across, -first, -across, first) if (step := boundary(ray, 0.0)) is not None]
    done, pending = steps[:1], steps[:0:-1]
    while pending:
        middle = (done[-1] + pending[-1]) / 2
        bulge = max(FLATNESS / max(largest(middle / half), 1.0), FINEST)
        is_split = middle.any() and len(done) + len(pending) < MOST_POINTS
        if is_split and (step := boundary(middle, 1 + bulge)) is not None:
            pending.append(step)
        else:
            done.append(pending.pop())
    return inside + np.array(done)
