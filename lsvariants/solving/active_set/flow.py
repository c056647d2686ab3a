"""Share the gradients on a line of entries between their own active rows and the links that join them.

Entry i needs the gradient need[i]. Its own rows can give some of it, and the link to the next entry can pass some on:

    flow[i] = flow[i − 1] + need[i] − given[i].

The limits `at_entries` and `links` have two rows: how much can be taken upwards, and how much downwards.
The last link has no capacity. Either a flow exists, or some stretches need more than their own rows and
the two links at their ends can take, and must move (the theorem of maximum flow and minimum cut).
"""

import numpy as np

from ...arrays import Array, clipped

BOTH_WAYS = np.array([[1.0], [-1.0]])


def _running_sums(terms: Array, low: Array, high: Array) -> Array:
    """s[i] = clip(s[i − 1] + terms[i], low[i], high[i]) along each row, starting from zero.

    Two such maps in a row are a third, so each round doubles the stretch that a map covers.
    A map whose limits have met no longer depends on what came before.
    """
    terms, limits, span = terms.copy(), np.array([low, high]), 1
    limits[:, :, 0] = clipped(terms[:, 0], low[:, 0], high[:, 0])
    while span < terms.shape[1] and (limits[0] != limits[1]).any():
        later = limits[:, :, span:]
        later[:] = clipped(limits[:, :, :-span] + terms[:, span:], later[0], later[1])
        terms[:, span:] = terms[:, span:] + terms[:, :-span]
        span *= 2
    return limits[0]


class Line:
    def __init__(self, need: Array, at_entries: Array, links: Array) -> None:
        self._left_over, self._low, self._high = BOTH_WAYS * need - at_entries, -links[::-1], links
        # The least that each link must pass on, and that arrives at it, if all entries before it give their utmost.
        self._least = _running_sums(self._left_over, self._low, self._high)
        self._arriving = self._left_over.copy()
        self._arriving[:, 1:] += self._least[:, :-1]
        self._excess = np.maximum(self._arriving - links, 0.0)
        self.is_overloaded = bool(self._excess.any())

    def flow(self) -> Array:
        """Midway between the least and the greatest flow, so that it has room to change."""
        # Read from the other end, the same sums bound the flow from the other side.
        flow, before = np.zeros(self._least.shape[1]), np.s_[:, -2::-1]
        if len(flow) > 1:
            back = _running_sums(self._left_over[::-1, :0:-1], self._low[before], self._high[before])
            least = np.maximum(self._least[:, :-1], back[:, ::-1])
            flow[:-1] = (least[0] - least[1]) / 2
        return flow

    def directions(self, most: int) -> Array:
        """1 or −1 on the `most` stretches that are most overloaded, else 0.

        Such a stretch starts after a link that is saturated backwards, and ends where the flow last overflows.
        """
        count, overflows = self._least.shape[1], self._excess > 0
        events = np.where(overflows | (self._arriving <= self._low), np.arange(count), count)
        next_event = np.minimum.accumulate(events[:, ::-1], axis=1)[:, ::-1]
        up, down = (row[positions] for row, positions in zip(overflows, next_event, strict=True))
        directions = 1.0 * up - down
        if np.count_nonzero(overflows) > most:
            ends = (directions[1:] != directions[:-1]) | ~self._high[:, :-1].any(axis=0)
            stretch = np.append(0, np.cumsum(ends))
            excess = np.bincount(stretch, self._excess.sum(axis=0))
            directions *= excess[stretch] >= np.sort(excess)[-most:][0]
        return directions
