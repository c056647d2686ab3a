"""K problems that differ only in their offsets, weights and settings. Axis 0 of each array counts them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Array, row_dots
from ...functions import Function
from ..linalg.maps import Repeated
from ..problem import PRIMAL_ROUNDING, Block, Problem
from .bounds import Bound


def pivots_well(problem: Problem) -> bool:
    """From x = 0, block pivoting needs a loss that is curved everywhere, and multipliers that are unique."""
    kinked = [block.D for block in problem.blocks if block.function.is_row_by_row and block.function.kinked_at_zero]
    widths = {min(D.table[0].shape[1], 2) for D in kinked if D.is_stencil and D.shape[0] > 1}
    on_entries_and_differences = len(widths) > 1
    return problem.blocks[problem.loss].function.linear_beyond == np.inf and not on_entries_and_differences


def _on_rows(count: int, rows: int, values: Any) -> Any:
    """A number stays one. A value for each row, for each problem or for both becomes one for each row of the stack."""
    if np.ndim(values) < 2:
        return values[None].repeat(count, axis=0).ravel() if np.ndim(values) else values
    return values.repeat(rows // values.shape[1])


def _converted(function: Function, convert: Callable[[Array], Any]) -> Function:
    return function.settings(lambda setting: convert(setting) if np.ndim(setting) == 2 else setting)


@dataclass(slots=True)
class Stack:
    """`template` has the units and the matrices. A weight or a setting that varies has a row for each problem."""

    template: Problem
    functions: list[Function]
    offsets: list[Array]
    weights: list[Any]
    penalised: Problem  # the template, but with its bound as a penalty
    bound: Bound | None = None

    def __len__(self) -> int:
        return len(self.offsets[0])

    def taking(self, kept: Array) -> "Stack":
        functions = [_converted(function, lambda column: column[kept]) for function in self.functions]
        weights = [weight[kept] if np.ndim(weight) == 2 else weight for weight in self.weights]
        offsets, bound = [c[kept] for c in self.offsets], self.bound and self.bound.taking(kept)
        return replace(self, functions=functions, offsets=offsets, weights=weights, bound=bound)

    def _parts(self) -> Iterator[tuple[Block, Function, Array, Any]]:
        return zip(self.penalised.blocks, self.functions, self.offsets, self.weights, strict=True)

    def problem(self) -> Problem:
        """All of them as one separable problem."""
        count, blocks = len(self), []
        for one, function, c, weight in self._parts():
            on_rows, flags = partial(_on_rows, count, c.shape[1]), (one.fits_data, one.has_offset)
            repeated = _converted(function.repeated(*c.shape) or function, on_rows)
            blocks.append(Block(repeated, Repeated(one.D, count), c.ravel(), on_rows(weight), *flags))
        if self.bound:
            bounded = blocks[self.bound.block]
            bounded.weight = bounded.weight * self.bound.multipliers.repeat(len(bounded.c) // count)
        return Problem(blocks, _on_rows(count, 0, self.template.x_units), self.template.value_unit)

    def member(self, k: int) -> Problem:
        blocks = []
        for one, function, c, weight in self._parts():
            if np.ndim(weight) == 2:
                weight = weight[k] if np.ndim(one.weight) else weight.item(k)
            own = _converted(function, lambda column: column.item(k))
            blocks.append(replace(one, function=own, c=c[k], weight=weight))
        if self.bound:
            whole, body = self.template.blocks[self.bound.block], blocks[self.bound.block]
            blocks[self.bound.block] = replace(whole, c=np.append(body.c, -self.bound.levels[k]), weight=body.weight)
        return self.template.with_blocks(blocks)

    def objectives(self, X: Array, z: list[Array], u: list[Array]) -> Array:
        """On a face, a function of degree d with no threshold has the value uᵀz/d. A fit within rounding is exact."""
        values = [np.zeros(len(X))] * len(z)
        for k, block in enumerate(self.template.blocks):
            if block.function.is_constraint:
                continue
            if np.ndim(beyond := self.functions[k].linear_beyond) or 0 < beyond < np.inf:
                own = (self.member(point).blocks[k] for point in range(len(X)))
                values[k] = np.array([b.function.value(each, b.weight) for b, each in zip(own, z[k], strict=True)])
            else:
                values[k] = row_dots(z[k], u[k]) / block.function.degree
        loss = self.template.loss
        rounding = PRIMAL_ROUNDING**2 * (row_dots(X, X) + row_dots(self.offsets[loss], self.offsets[loss]))
        values[loss] = values[loss] * (row_dots(z[loss], z[loss]) > rounding)
        return np.sum(values, axis=0)
