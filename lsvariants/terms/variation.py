"""The total variation of a signal, an image or a graph."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Self, TypeAlias

import numpy as np

from .. import inputs
from ..arrays import Matrix, VectorLike
from ..data import Data
from ..functions import Absolute, GroupNorm
from ..labels import as_pandas, is_dict, is_labelled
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
    With `isotropic` too, the penalty is the sum over the pixels of the 2-norm of their forward differences.
    With `edges`, a list of pairs of columns, D differences along the edges of that graph.
    With `positions`, rising numbers or dates (counted in days), the entries of x are samples at those places:
    order 2 then penalises changes of slope, and so on. Order 1 does not depend on them.

    >>> ls.Model(None, [0, 1, 5, 6], penalties=[ls.TotalVariation(2.0)]).solve().x.round(6)
    array([1.5, 1.5, 4.5, 4.5])
    """

    order: int = 1
    _: KW_ONLY
    shape: Sequence[int] | None = None
    edges: Edges | None = None
    positions: VectorLike | None = None
    isotropic: bool = False

    def check(self) -> None:
        self._set(order=inputs.count(self.order, "order"))
        if self.order > HIGHEST_ORDER:
            raise ValueError(f"order must be at most {HIGHEST_ORDER}, not {self.order}")
        if len(layouts := [name for name in ("shape", "edges", "positions") if getattr(self, name) is not None]) > 1:
            raise ValueError(f"give {layouts[0]} or {layouts[1]}, not both")
        if inputs.flag(self.isotropic, "isotropic") and (self.shape is None or self.order > 1):
            raise ValueError("isotropic=True needs the shape of an image, and order=1")
        if self.positions is not None:
            self._set(positions=inputs.kept(_as_numbers(self.positions), "positions"))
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
        if self.positions is not None:
            positions = data.per_column(self.positions, "positions", fill=False)
            if (stalls := np.flatnonzero(np.diff(positions) <= 0)).size:
                raise ValueError(f"positions must rise strictly, but do not from index {stalls[0]} to {stalls[0] + 1}")
            return self.changed(positions=positions)
        if self.edges is None:
            return self
        ends = matrices.column_positions((end for edge in self.edges for end in edge), "edges", data).reshape(-1, 2)
        return self.changed(edges=ends[ends[:, 0] != ends[:, 1]])

    def difference_matrix(self, n: int) -> Matrix:
        if self.positions is not None:
            return matrices.uneven_differences(np.diff(np.asarray(self.positions)), self.order)
        if self.edges is None:
            return matrices.differences(tuple(self.shape or [n]), self.order)
        return matrices.graph_differences(np.asarray(self.edges), n, self.order)

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        if self.isotropic and (shape := tuple(self.shape or ())):
            norms = GroupNorm(np.full(data.n, len(shape)))
            return [Piece(norms, Affine.of_x(matrices.gradients(shape), data.n), strength)]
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
        if self.isotropic:
            return [_written_isotropic(shape, page)] if len(shape) == 2 else super().written_unscaled(page)
        if self.positions is not None and order > 1:
            t = page.define("positions", f"np.array({np.asarray(self.positions).tolist()})", "t")
            return [_written_uneven(t, order, page)]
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

    def __repr__(self) -> str:
        return super().__repr__().replace(", isotropic=False", "")

    def has_rows(self) -> bool:
        return True


def _as_numbers(positions: Any) -> Any:
    """Dates and durations as days since the first. A float could not hold the gaps of dates far from their origin."""
    positions = as_pandas(positions, "positions")
    if not is_dict(positions) and np.asarray(positions).dtype.kind not in "MmO":
        return positions
    import pandas as pd

    has_labels = is_dict(positions) or is_labelled(positions)
    series = pd.Series(positions) if np.ndim(positions) < 2 and has_labels else pd.Series(np.ravel(positions))
    kind = pd.api.types.infer_dtype(series)
    if kind == "period":
        series = series.infer_objects().dt.start_time
    elif kind in ("date", "datetime", "datetime64"):
        series = pd.to_datetime(series, utc=True)
    elif kind in ("timedelta", "timedelta64"):
        series = pd.to_timedelta(series)
    else:
        return positions
    days = (series - series.min()) / pd.Timedelta(days=1)
    return days.to_dict() if is_dict(positions) else days if has_labels and np.ndim(positions) < 2 else days.to_numpy()


def _written_isotropic(shape: list[int], page: Page) -> Formula:
    (rows, columns), image = shape, f'cp.reshape(x, {tuple(shape)}, order="C")'
    page.remark(
        rf"D_1, D_2 \text{{ take forward differences down and across the }} {rows} \times {columns} "
        r"\text{ image, and are zero past its edge}"
    )
    down = f"cp.vstack([cp.diff({image}, axis=0), np.zeros((1, {columns}))])"
    across = f"cp.hstack([cp.diff({image}, axis=1), np.zeros(({rows}, 1))])"
    both = ", ".join(f'cp.vec({differences}, order="C")' for differences in (down, across))
    return Formula(f"cp.sum(cp.norm(cp.vstack([{both}]), 2, axis=0))", r"\sum_j \sqrt{(D_1 x)_j^2 + (D_2 x)_j^2}")


def _written_uneven(t: Formula, order: int, page: Page) -> Formula:
    recursion = r"D_{j+1} = D_1 \operatorname{diag}(j / ({#1}_{i+j} - {#1}_i)) \, D_j"
    page.remark(r"D_1 \text{ takes differences, and } " + fill("", recursion, t).latex)
    code = "cp.diff(x)"
    for j in range(1, order):
        code = f"cp.diff(cp.multiply({j} / ({t.code}[{j}:] - {t.code}[:-{j}]), {code}))"
    return Formula(f"cp.norm1({code})", rf"\|D_{{{order}}} x\|_1")
