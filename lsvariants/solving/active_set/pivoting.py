"""Which of the limits that a step crosses to act on."""

import numpy as np

from ...arrays import Array
from ...functions import Face
from ...functions.base import Crossings
from ..linalg.maps import Selection, Stencil
from ..problem import Block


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


def peaks(block: Block, face: Face, du: Array, dropping: Crossings, x_units: Array) -> Crossings:
    """The multipliers of differences vary smoothly, so a whole stretch overshoots where one kink is missing.

    Take the worst row of each sign between two kinks: a taut string is sure to bend there.
    """
    (rows, fractions), D = dropping, block.D
    if rows.size < 2 or not isinstance(D, Stencil) or isinstance(D, Selection) or not block.function.is_row_by_row:
        return dropping
    columns, values = (array[rows, 0] for array in D.table)
    excess = (1 - fractions) * np.abs(du[rows] * values / x_units[columns])
    stretch = 2 * (rows - np.searchsorted(face.active, rows)) + (du[rows] > 0)
    worst = np.zeros(stretch.max() + 1)
    np.maximum.at(worst, stretch, excess)
    return _only(dropping, excess == worst[stretch])
