"""Where a function touches its tangent: the z for which a given u is a subgradient of weight·φ.

All solutions of a convex problem share any one solution's multipliers, so the optimal set is
where every piece stays in contact. For each φ of ours that is a polyhedron, even if φ is curved.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import NO_ROWS, Array, Matrix, Weight, picked, stacked_rows


class Contact(NamedTuple):
    """The steps dz from the solution's z with  fixed @ dz = 0  and  limited @ dz ≤ room."""

    fixed: Matrix
    limited: Matrix
    room: Array

    def after(self, matrix: Matrix) -> "Contact":
        """The same conditions on dv, where dz = matrix @ dv."""
        return Contact(sparse.csr_array(self.fixed @ matrix), sparse.csr_array(self.limited @ matrix), self.room)


def joined(contacts: list[Contact], size: int) -> Contact:
    return Contact(
        stacked_rows([part.fixed for part in contacts], size),
        stacked_rows([part.limited for part in contacts], size),
        np.maximum(np.concatenate([[], *(part.room for part in contacts)]), 0.0),
    )


def fixing(rows: Matrix) -> Contact:
    return Contact(rows, picked(NO_ROWS, rows.shape[1]), np.zeros(0))


def by_row(z: Array, fixed: Array, signs: Array, edge: Weight = 0.0) -> Contact:
    """The `fixed` rows stay, and each other row with a sign keeps sign·z ≥ edge."""
    sided = np.flatnonzero(~fixed & (signs != 0))
    return Contact(
        picked(np.flatnonzero(fixed), len(z)), picked(sided, len(z), -signs[sided]), (signs * z - edge)[sided]
    )
