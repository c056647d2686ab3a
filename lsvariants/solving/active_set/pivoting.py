"""The pivot rules: which of the limits that a step crosses to act on."""

from enum import Enum

import numpy as np

from ...arrays import Array
from ...functions import Face
from ...functions.base import Crossings
from ..problem import Block

SIMULTANEOUS = 1e-9  # crossings this close, relative to the step so far, are one degenerate pivot


class PivotRule(Enum):
    BLOCK = "block pivoting"  # take the whole step and act on every crossing: a few steps, but it can cycle
    HOMOTOPY = "homotopy"  # stop at the first crossing: many steps, but sure enough for a linear program


def _only(crossings: Crossings, kept: Array) -> Crossings:
    return crossings[0][kept], crossings[1][kept]


def first(crossings: Crossings, fraction: float) -> Crossings:
    """Those reached at this fraction of the step."""
    return _only(crossings, crossings[1] <= fraction * (1 + SIMULTANEOUS)) if crossings[0].size else crossings


def earliest(crossings: Crossings, count: int) -> Crossings:
    limits, fractions = crossings
    return crossings if limits.size <= count else _only(crossings, fractions <= np.partition(fractions, count)[count])


def thinned(crossings: Crossings, seed: int) -> Crossings:
    """The earliest and a random half of the others. Acting on them all, every time, is what cycles."""
    limits, fractions = crossings
    if limits.size < 2:
        return crossings
    kept = np.random.default_rng(seed).random(limits.size) < 1 / 2
    kept[fractions.argmin()] = True
    return _only(crossings, kept)


def peaks(block: Block, face: Face, du: Array, dropping: Crossings, x_units: Array) -> Crossings:
    """The multipliers of differences vary smoothly, so a whole stretch overshoots where one kink is missing.

    Take the worst row of each sign between two kinks: a taut string is sure to bend there.
    """
    (rows, fractions), D = dropping, block.D
    if rows.size < 2 or not D.is_stencil or D.is_selection or not block.function.is_row_by_row:
        return dropping
    columns, values = (array[rows, 0] for array in D.table)
    excess = (1 - fractions) * np.abs(du[rows] * values / x_units[columns])
    stretch = 2 * (rows - face.active.searchsorted(rows) + rows * D.copies // len(du)) + (du[rows] > 0)
    worst = np.zeros(stretch.max() + 1)
    np.maximum.at(worst, stretch, excess)
    return _only(dropping, excess == worst[stretch])
