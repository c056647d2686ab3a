"""The curvature of the L-curve, log(size of the residual) against log(size of the penalty)."""

import numpy as np

from ..arrays import Array
from ..results import Solution
from .trade_off import TradeOff

SHORTEST_ARC = 1e-9  # on log axes; rounding decides the length of a shorter one
VANISHED = 1e-24  # of its largest value, the square of rounding: an f or a g that has no logarithm
SHORTEST_LEG = 0.1  # a corner has a curve on both sides, along which a size changes by a tenth at least


def curvatures(trade_off: TradeOff, fits: list[Solution]) -> Array:
    """At each of these solutions, the strongest penalty first; 0 where the curve does not move."""
    kept, angle, arc = _curve(trade_off, fits)
    before, after = np.maximum(np.arange(len(arc)) - 1, 0), np.minimum(np.arange(len(arc)) + 1, len(arc) - 1)
    lengths, curvature = arc[after] - arc[before], np.zeros(len(fits))
    moving = lengths > SHORTEST_ARC
    curvature[kept[moving]] = (angle[before] - angle[after])[moving] / lengths[moving]
    return curvature


def has_corner(trade_off: TradeOff, fits: list[Solution], sharpest: Solution) -> bool:
    """Whether the curve goes on from there. That of a well-posed problem bends most where it ends."""
    kept, _, arc = _curve(trade_off, fits)
    at = arc[kept.tolist().index(fits.index(sharpest))]
    return bool(min(at, arc[-1] - at) > SHORTEST_LEG)


def _curve(trade_off: TradeOff, fits: list[Solution]) -> tuple[Array, Array, Array]:
    """Which solutions lie on the curve, its direction there, and its length so far."""
    gamma, f, g = np.array([trade_off.point(np.max(fit.parameters[trade_off.name]), fit)[:3] for fit in fits]).T
    kept = np.flatnonzero((f > VANISHED * f.max()) & (g > VANISHED * g.max()))
    gamma, f, g = gamma[kept], f[kept], g[kept]
    # A square is measured by its root, so that both axes are sizes.
    loss = trade_off.model.loss.piece(trade_off.model.data)
    p, q = (max(1, *(piece.function.degree for piece in of)) for of in ([loss], trade_off.pieces))
    steps = np.hypot(*(np.diff(size, prepend=size[:1]) for size in (np.log(f) / p, np.log(g) / q)))
    return kept, np.arctan2(q * gamma * g, p * f), np.cumsum(steps)  # the angle is exact, since df = −γ·dg
