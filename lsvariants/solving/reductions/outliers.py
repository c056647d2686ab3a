"""Bring in the outliers of a loss that is linear in its tails, so that a fill value sets no scale.

While a residual stays in a tail, its offset adds only a constant to the objective. A solution of
the clipped problem whose clipped rows are still in their tails therefore solves the original one.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...arrays import Array, Weight, largest
from ..outcome import Outcome

OUTLYING = 2.0**10  # times the median offset, which ordinary data rarely reach
NEAR = 2.0**-5  # of that limit is where an outlier is put: still far in the tail, but no longer most of the objective


class Offset:
    """One piece's c, of which the first `body` rows are its function's argument."""

    def __init__(self, c: Array, body: int, centre: Weight) -> None:
        self.c, self.body, self.centre = c, c[:body], centre
        self.is_nonzero = bool(c.any())
        self._clipped = np.inf, c

    @cached_property
    def _extent(self) -> tuple[float, float]:
        sizes = np.abs(self.body[self.body != 0])
        return largest(sizes), OUTLYING * float(np.median(sizes)) if sizes.size else 0.0

    def clipped(self, linear_beyond: float, spared: float) -> Array:
        """c itself if it has no outliers. An entry up to `spared` is none."""
        if linear_beyond == np.inf or self._extent[0] <= (limit := max(self._extent[1], spared) + 2 * linear_beyond):
            return self.c
        if limit != self._clipped[0]:
            near = NEAR * limit + 2 * linear_beyond
            self._clipped = (
                limit,
                np.append(
                    np.where(np.abs(self.body) > limit, np.sign(self.body) * near, self.body), self.c[len(self.body) :]
                ),
            )
        return self._clipped[1]


def smallest_fitted(outcome: Outcome) -> float:
    """The size in the user's units of the least outlier that the fit has come halfway to meet; 0 if there is none."""
    sizes = [
        np.abs((block.c + block.excess) * block.z_unit)[(block.excess != 0) & (z * block.c > -(block.c**2) / 2)]
        for block, z in zip(outcome.problem.blocks, outcome.point.z, strict=True)
        if block.excess is not None
    ]
    return min((float(each.min()) for each in sizes if each.size), default=0.0)


def with_outliers(outcome: Outcome) -> Outcome:
    """The outcome with the objective of the original problem."""
    constant = sum(
        block.function.value(z - block.excess, block.weight) - block.function.value(z, block.weight)
        for block, z in zip(outcome.problem.blocks, outcome.point.z, strict=True)
        if block.excess is not None
    )
    if not constant:
        return outcome
    return replace(
        outcome, certificate=replace(outcome.certificate, objective=outcome.certificate.objective + constant)
    )
