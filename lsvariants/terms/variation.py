"""The total variation of a signal, an image or a graph."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self, TypeAlias

import numpy as np

from .. import inputs
from ..arrays import Matrix
from ..data import Data
from ..functions import Absolute
from ..labels import as_pandas, is_labelled
from ..notation import Formula, Page, fill
from . import matrices
from .base import term
from .penalties import Penalty
from .pieces import Affine, Piece

Edges: TypeAlias = Iterable[Sequence[int | str]]  # pairs of columns
HIGHEST_ORDER = 56  # past it a float cannot hold the differences' binomial coefficients


@term
class TotalVariation(Penalty):
    """gamma·‖Dx‖₁, with D the differences of this `order`; order 2 gives piecewise-linear trends.

    With `shape`, x is an image stored row by row, and D differences along each axis.
    With `edges`, a list of pairs of columns, D differences along the edges of that graph.

    >>> ls.Model(None, [0, 1, 5, 6], penalties=[ls.TotalVariation(2.0)]).solve().x.round(6)
    array([1.5, 1.5, 4.5, 4.5])
    """

    order: int = 1
    _: KW_ONLY
    shape: Sequence[int] | None = None
    edges: Edges | None = None

    def check(self) -> None:
        self._set(order=inputs.count(self.order, "order"))
        if self.order > HIGHEST_ORDER:
            raise ValueError(f"order must be at most {HIGHEST_ORDER}, not {self.order}")
        if self.shape is not None and self.edges is not None:
            raise ValueError("give shape or edges, not both")
        if self.shape is not None:
            self._set(shape=tuple(inputs.count(length, "each length in shape") for length in np.ravel(self.shape)))
        if self.edges is not None:
            edges = as_pandas(self.edges, "edges")
            edges = edges.to_numpy() if is_labelled(edges) else edges
            pairs = list(edges) if np.iterable(edges) else [edges]
            if not all(np.shape(pair) == (2,) for pair in pairs):
                raise ValueError("edges must be a list of pairs of columns")
            self._set(edges=tuple(map(tuple, pairs)))

    def aligned(self, data: Data) -> Self:
        if self.shape is not None and np.prod(self.shape) != data.n:
            raise ValueError(f"shape {self.shape} has {np.prod(self.shape)} cells, but x has {data.n} entries")
        if self.edges is None:
            return self
        ends = matrices.column_positions((end for edge in self.edges for end in edge), "edges", data).reshape(-1, 2)
        return self.changed(edges=ends[ends[:, 0] != ends[:, 1]])

    def difference_matrix(self, n: int) -> Matrix:
        if self.edges is None:
            return matrices.differences(tuple(self.shape or [n]), self.order)
        return matrices.graph_differences(np.asarray(self.edges), n, self.order)

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        D = self.difference_matrix(data.n)
        # With too few entries to difference the penalty is zero, and keeps its parameter.
        return [Piece(Absolute(), Affine.of_x(D if D.shape[0] else np.zeros((1, data.n)), data.n), strength)]

    def written_unscaled(self, page: Page) -> list[Formula]:
        shape, order = list(self.shape or [page.data.n]), self.order
        if self.edges is not None and order == 1 and len(pairs := np.asarray(self.edges)):
            edges = page.define("edges", f"np.array({pairs.tolist()})", "E")
            latex = r"\sum_{(i, j) \in #1} |x_j - x_i|"
            return [fill("cp.norm1(x[#1[:, 1]] - x[#1[:, 0]])", latex, edges)]
        if self.edges is not None or len(shape) > 2 or min(shape) <= order:
            return super().written_unscaled(page)
        k, power = (f", {order}", f"^{{{order}}}") if order > 1 else ("", "")
        if len(shape) == 1:
            page.remark(r"D \text{ takes differences: } (Dx)_j = x_{j+1} - x_j")
            return [Formula(f"cp.norm1(cp.diff(x{k}))", rf"\|D{power} x\|_1")]
        page.remark(
            rf"D_1, D_2 \text{{ take differences down and across the }} {shape[0]} \times {shape[1]} \text{{ image}}"
        )
        image = f'cp.reshape(x, {self.shape}, order="C")'
        return [
            Formula(f"cp.sum(cp.abs(cp.diff({image}{k}, axis={axis})))", rf"\|D_{axis + 1}{power} x\|_1")
            for axis in range(2)
        ]

    def has_rows(self) -> bool:
        return True
