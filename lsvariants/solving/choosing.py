"""Which of the limits that a step crosses to act on."""

import numpy as np

from ..arrays import Array
from ..functions import Face
from ..functions.base import Crossings
from .maps import Difference, Stencil
from .problem import Block


def _only(crossings: Crossings, kept: Array) -> Crossings:
    return crossings[0][kept], crossings[1][kept]


def first(crossings: Crossings, fraction: float) -> Crossings:
    """Those reached at this fraction of the step."""
    return _only(crossings, crossings[1] <= fraction * (1 + 1e-9)) if crossings[0].size else crossings


def earliest(crossings: Crossings, count: int) -> Crossings:
    limits, fractions = crossings
    return crossings if limits.size <= count else _only(crossings, fractions <= np.partition(fractions, count)[count])


def thinned(crossings: Crossings, seed: int) -> Crossings:
    """The earliest and about half of the others. Pinning them all, every time, is what goes in circles."""
    limits, fractions = crossings
    if limits.size < 2:
        return crossings
    kept = np.random.default_rng(seed).random(limits.size) < 0.5
    kept[fractions.argmin()] = True
    return _only(crossings, kept)


def peaks(block: Block, face: Face, du: Array, releases: Crossings) -> Crossings:
    """The multipliers of differences vary smoothly, so a whole stretch overshoots where one kink is missing."""
    rows, fractions = releases
    is_smooth = type(block.D) in (Stencil, Difference) and block.function.separable and not block.function.tails
    if rows.size < 2 or not is_smooth:
        return releases
    excess, apart = (1 - fractions) * np.abs(du[rows] / (face.u[rows] + du[rows])), np.diff(rows) > 1
    rising = np.diff(excess) > 0
    return _only(releases, np.append(True, apart | rising) & np.append(apart | ~rising, True))
