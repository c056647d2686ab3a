"""The curvature of the L-curve, log(size of the residual) against log(size of the penalty)."""

import numpy as np

from ..arrays import Array
from ..results import Solution
from .freedom import degrees_of_freedom
from .trade_off import TradeOff

SHORTEST_ARC = 1e-9  # on log axes; rounding decides the length of a shorter one
VANISHED = 1e-24  # of its largest value, the square of rounding: an f or a g that has no logarithm
FAR_UP = 2.0  # times the least ‖w‖·‖x‖²; a corner's whole bend takes less
SHORTEST_LEG = 0.1  # a corner has a curve on both sides, along which a size changes by a tenth at least


def curvatures(trade_off: TradeOff, fits: list[Solution]) -> Array:
    """At each of these solutions, the strongest penalty first; 0 where the curve does not move."""
    kept, angle, arc, product = _curve(trade_off, fits)
    before, after = np.maximum(np.arange(len(arc)) - 1, 0), np.minimum(np.arange(len(arc)) + 1, len(arc) - 1)
    lengths, curvature = arc[after] - arc[before], np.zeros(len(fits))
    moving = lengths > SHORTEST_ARC
    curvature[kept[moving]] = (angle[before] - angle[after])[moving] / lengths[moving]
    # Far up the steep leg x is amplified noise, and a gap among the last singular values makes a false corner.
    # ‖w‖·‖x‖² falls along the flat leg and rises once the slope passes ½, so it is about least at the true corner.
    least = np.minimum.accumulate(np.where(np.maximum.accumulate(angle) > np.pi / 4, product, np.inf))
    is_past = np.zeros(len(fits), dtype=bool)
    is_past[kept] = product > least + np.log(FAR_UP)
    curvature[is_past & (curvature >= curvature[~is_past].max())] = 0.0
    return curvature


def has_corner(trade_off: TradeOff, fits: list[Solution], sharpest: Solution) -> bool:
    """A well-posed problem's curve bends most where it ends, with every direction fitted. That is no corner."""
    kept, _, arc, _ = _curve(trade_off, fits)
    at = arc[kept.tolist().index(fits.index(sharpest))]
    if at <= SHORTEST_LEG or arc[-1] - at > SHORTEST_LEG:
        return bool(at > SHORTEST_LEG)
    model = trade_off.model
    if not all(piece.function.is_exact for piece in model.formulation.pieces):
        return False
    return degrees_of_freedom(model, **sharpest.parameters) < min(model.data.m, model.data.n) - 0.5


def _curve(trade_off: TradeOff, fits: list[Solution]) -> tuple[Array, Array, Array, Array]:
    """Which solutions lie on the curve, its direction there, its length so far, and log(‖w‖·‖x‖²)."""
    gamma, f, g = np.array([trade_off.point(np.max(fit.parameters[trade_off.name]), fit)[:3] for fit in fits]).T
    kept = np.flatnonzero((f > VANISHED * f.max()) & (g > VANISHED * g.max()))
    gamma, f, g = gamma[kept], f[kept], g[kept]
    # A square is measured by its root, so that both axes are sizes.
    loss = trade_off.model.loss.piece(trade_off.model.data)
    p, q = (max(1, *(piece.function.degree for piece in of)) for of in ([loss], trade_off.pieces))
    across, up = np.log(f) / p, np.log(g) / q
    steps = np.hypot(np.diff(across, prepend=across[:1]), np.diff(up, prepend=up[:1]))
    return (
        kept,
        np.arctan2(q * gamma * g, p * f),
        np.cumsum(steps),
        across + 2 * up,
    )  # df = −γ·dg gives the angle exactly
