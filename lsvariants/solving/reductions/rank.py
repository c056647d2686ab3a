"""Make exact the dependencies between columns that hold up to the rounding of their stored entries.

Unix time less its median is the seconds beside it plus rounding errors, which a fit would take for
a column of its own. Each column is moved by no more than its rounding, so the data stay the user's.
"""

import numpy as np

from ...arrays import EPS, TINY, Array

NOISE = 4  # units in the last place, which covers an entry that was summed from many
HARMLESS = 8 * EPS  # noise this small beside a centred column is below every later test of rank


def without_rounding_noise(columns: Array, intercept: Array, rounding: Array) -> Array:
    """`rounding` is the norm of one unit in the last place of each column. The same array if nothing changes."""
    means = intercept @ columns / (intercept @ intercept + TINY)
    centred = columns - np.outer(intercept, means)
    norms = np.linalg.norm(centred, axis=0)
    if (rounding <= HARMLESS * norms).all():
        return columns
    varying = np.flatnonzero(norms > NOISE * rounding)
    in_ulps = centred[:, varying] / rounding[varying]
    # A column that plays no part in a dependency must keep every digit, so it is left out of the second round.
    involved = np.linalg.norm(_noise_directions(in_ulps), axis=0) * (norms / (rounding + TINY))[varying] > NOISE
    if not involved.any() and len(varying) == np.count_nonzero(norms):
        return columns
    resolved, members = np.outer(intercept, means), varying[involved]
    null = _noise_directions(in_ulps[:, involved])
    resolved[:, varying] = columns[:, varying]
    resolved[:, members] -= (in_ulps[:, involved] @ null.T) @ null * rounding[members]
    return resolved


def _noise_directions(in_ulps: Array) -> Array:
    """The right singular vectors, as rows, along which the matrix is no more than rounding."""
    if in_ulps.shape[1] > 2 * len(in_ulps):  # so wide that it fits any y without its noise
        return in_ulps[:0]
    square = np.linalg.qr(in_ulps, mode="r") if len(in_ulps) > in_ulps.shape[1] else in_ulps
    _, values, Vt = np.linalg.svd(square, full_matrices=False)
    return Vt[values <= NOISE + 2 * EPS * values.max(initial=0)]
