"""What a penalty's infinite weights mean: a constraint that holds those entries at zero, at any gamma."""

from typing import Self

import numpy as np

from ..arrays import NO_ROWS, Array, at
from ..data import Data
from ..functions import Zero
from ..notation import Formula, Page, fill
from ..notation.formula import ZERO
from .base import Term, term
from .constraints import Constraint
from .penalties import Penalty
from .pieces import Affine, Piece, selection


@term
class Exclusion(Constraint):
    """z_i = 0 in the excluded rows of a penalty's argument z. Results count it as part of the term `owner`."""

    penalty: Penalty
    owner: str

    @classmethod
    def of(cls, owner: Term) -> Self | None:
        """That of a penalty, or of a term that holds one, if it has any infinite weight."""
        penalty = getattr(owner, "penalty", owner)
        if not (isinstance(penalty, Penalty) and penalty.excluded_rows().size):
            return None
        exclusion = cls(penalty, owner.label, name=f"infinite weights of {owner.label}")
        return exclusion.changed(standardizable=penalty.standardizable)

    def pieces(self, data: Data) -> list[Piece]:
        z, rows = self.penalty.affine_argument(data), self.penalty.excluded_rows()
        part = z.parts["x"]
        matrix = selection(rows, data.n, part) if isinstance(part, float) else part[rows]
        return [Piece(Zero(), Affine.of_x(matrix, data.n, at(z.offset, rows)))]

    def zero_columns(self, data: Data) -> Array:
        """The entries of x that it holds at zero outright, with no matrix or centre between."""
        z, rows = self.penalty.affine_argument(data), self.penalty.excluded_rows()
        return rows[z.offset_at({})[rows] == 0] if isinstance(z.parts["x"], float) else NO_ROWS

    def written(self, page: Page) -> list[Formula]:
        rows = page.define("excluded", repr(self.penalty.excluded_rows().tolist()), r"\mathcal{E}")
        page.remark(rf"{rows.latex} \text{{ lists the entries whose weight is infinite, which the penalty leaves out}}")
        return [fill("!1[#2]", "{!1}_{#2}", self.penalty.written_argument(page), rows).equals(ZERO)]

    def has_rows(self) -> bool:
        return self.penalty.has_rows()

    def row_dual(self, piece: Piece, multiplier: Array) -> Array:
        infinite = np.isinf(self.penalty.weights)  # type: ignore[attr-defined]
        dual = np.zeros(len(infinite))
        dual[infinite] = multiplier
        return dual
