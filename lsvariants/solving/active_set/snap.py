"""Make equal what a face says is equal, to the last bit."""

import numpy as np

from ...arrays import Array
from ...functions import Face
from ..problem import Problem
from .regions import links_of, regions_of


def snapped(problem: Problem, faces: list[Face], x: Array, fixed_exactly: bool) -> Array:
    """x with fixed entries on their kinks, tied entries at their common magnitude, and fused entries at one value."""
    x, anchors, links = x.copy(), [], []
    active = [(block, face) for block, face in zip(problem.blocks, faces, strict=True) if face.active.size]
    for block, face in sorted(active, key=lambda pair: pair[1].tied is None):  # a bound outranks a tie
        D, rows = block.D, face.active
        if D.is_selection:
            if face.tied is not None or len(active) > 1 or not fixed_exactly:
                rows = rows[D.values[rows] != 0]
                x[D.columns[rows]] = (face.z[rows] + block.c[rows]) / D.values[rows] + 0.0
                anchors.append(D.columns[rows])
        elif len(pairs := links_of(problem, block, face)[1]):
            links.append(pairs)
    if not links:
        return x
    (first, second), own = np.vstack(links).T, x * problem.x_units
    if (own[first] == own[second]).all():
        return x
    count, run = regions_of(len(x), links)
    common = np.empty(count)
    for members in (slice(None), *anchors):
        common[run[members]] = own[members]
    return common[run] / problem.x_units
