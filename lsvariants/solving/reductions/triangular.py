"""Show the solver a dense 2-norm loss in triangular form, which halves the entries that it must factorise.

With D = QR,  ‖Dx − c‖ = ‖(Rx − Qᵀc, ‖c − QQᵀc‖)‖.  It serves wide matrices and working sets of columns,
which the compression of a tall A does not reach.
"""

from dataclasses import replace

import numpy as np

from ...arrays import TINY, Array, norm
from ..linalg.maps import Dense
from ..problem import Point, Problem


class Triangular:
    def __init__(self, original: Problem) -> None:
        self.original, blocks = original, list(original.blocks)
        self.rotations: dict[int, tuple[Array, Array | None]] = {}  # Q, and the direction of what Q misses of c
        for k, block in enumerate(blocks):
            body = len(block.c) - block.function.epigraph_rows
            is_round = block.fits_data and block.function.rotation_invariant and not np.ndim(block.weight)
            if is_round and isinstance(block.D, Dense) and (factors := block.D.triangular(body)) is not None:
                (Q, R), direction = factors, None
                head = block.c[:body] @ Q
                if Q.shape[1] < body:
                    missed = block.c[:body] - Q @ head
                    head, direction = np.append(head, norm(missed)), missed / (norm(missed) + TINY)
                blocks[k], self.rotations[k] = replace(block, D=R, c=np.append(head, block.c[body:])), (Q, direction)
        self.problem = original.with_blocks(blocks)

    def restored(self, point: Point) -> Point:
        if not self.rotations:
            return point
        multipliers = list(point.u)
        for k, (Q, direction) in self.rotations.items():
            head, rest = np.split(point.u[k], [Q.shape[1]])
            if direction is None:
                multipliers[k] = np.append(Q @ head, rest)
            else:
                multipliers[k] = np.append(Q @ head + rest[0] * direction, rest[1:])
        return self.original.point(point.x, multipliers)
