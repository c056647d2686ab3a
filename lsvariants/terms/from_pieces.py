"""Write down any list of pieces: what a term gets when it has no notation of its own."""

import numpy as np

from ..functions import Nonpositive, Zero
from ..notation import Formula, Page, applied, fill, number, total
from ..notation.formula import ZERO
from ..notation.functions import from_expression
from .pieces import Affine, Derived, Piece


def written_piece(piece: Piece, page: Page) -> Formula:
    argument, function = piece.argument, piece.function
    if isinstance(function, Nonpositive | Zero):
        left, right = _linear(argument, page), _offset(argument, page)
        return left.equals(right) if isinstance(function, Zero) else left <= right
    z, weight = _affine(argument, page), page.quantity(piece.weight, "weights")
    if not piece.epigraph_rows:
        return applied(function, z, page, argument.rows, weight)
    epigraph_rows = [_affine(epigraph_row, page) for epigraph_row in piece.epigraph_rows]
    return from_expression(function, weight, z, epigraph_rows, page, argument.rows)


def _linear(affine: Affine, page: Page) -> Formula:
    summands = []
    for name, part in affine.parts.items():
        variable = page.variable(name)
        if isinstance(part, float):
            summands.append(-variable if part == -1 else number(part) * variable)
        elif name == "x":
            summands.append(page.constant(part, "D") @ variable)
        else:
            summands.append(fill("#1 * #2", "#1 #2", page.constant(part[:, 0], "d"), variable))
    return total(summands)


def _offset(affine: Affine, page: Page) -> Formula:
    offset = affine.offset
    if isinstance(offset, Derived) and offset.compute is np.negative:
        return -page.quantity(offset.inputs[0], "c")
    return ZERO if isinstance(offset, np.ndarray) and not offset.any() else page.quantity(offset, "c")


def _affine(affine: Affine, page: Page) -> Formula:
    z = _linear(affine, page) - _offset(affine, page)
    return z if affine.row_weights is None else page.constant(affine.row_weights, "weights") * z
