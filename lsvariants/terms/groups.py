"""The group penalty, and the two ways to write its groups."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from .. import inputs
from ..arrays import Array
from ..data import Data
from ..functions import GroupNorm
from ..notation import Formula, Page, fill
from .base import term
from .matrices import column_positions
from .penalties import Penalty
from .pieces import Affine, Piece, selection


@term
class GroupLasso(Penalty):
    """gamma·Σ_g weights_g·‖x_g‖₂.

    `groups` is a list (or dict) of lists of columns, which may overlap and may leave columns out and
    so unpenalised, or it is one label per column. Labels are taken in sorted order; `weights` may be
    a dict by label.

    >>> ls.Model(None, [3, 4, 1], penalties=[ls.GroupLasso(2.5, [[0, 1], [2]])]).solve().x.round(6)
    array([1.5, 2. , 0. ])
    """

    groups: Any = None
    _: KW_ONLY
    weights: Any = None

    def check(self) -> None:
        groups = self.groups
        if isinstance(groups, str) or not isinstance(groups, Iterable):
            raise TypeError(f"groups must be a list of lists of columns, or one label per column, not {groups!r}")
        if isinstance(groups, Mapping):
            groups = {label: _frozen(members) for label, members in groups.items()}
        else:
            groups = self.groups.copy() if inputs.is_labelled(groups) else tuple(map(_frozen, groups))
        self._set(groups=groups)
        self._keep("weights")

    def aligned(self, data: Data) -> Self:
        groups = _members_by_label(self.groups, data)
        weights = self.weights
        if weights is not None:
            labels, first = list(groups), [members[0] for members in groups.values()]
            by_text = not isinstance(self.groups, Mapping) and isinstance(labels[0], str)
            if by_text and first != sorted(first) and np.ndim(weights) and not inputs.is_labelled(weights):
                raise ValueError(
                    f"the order of the groups' labels is ambiguous: give {self.weights_keyword} as a dict by label"
                )
            weights = inputs.vector(
                weights, self.weights_keyword, len(labels), tuple(labels), of="groups", nonnegative=True
            )
        return self.changed(groups=tuple(tuple(members.tolist()) for members in groups.values()), weights=weights)

    def scaled_pieces(self, data: Data, strength: Any) -> list[Piece]:
        sizes = [len(members) for members in self.groups]
        factors = 1.0 if self.weights is None else np.repeat(self.weights, sizes)
        picks = selection(np.concatenate(self.groups), data.n, factors)
        return [Piece(GroupNorm(sizes), Affine.of_x(picks, data.n), strength)]

    def written_unscaled(self, page: Page) -> list[Formula]:
        groups = page.define("groups", repr([list(members) for members in self.groups]), r"\mathcal{G}")
        weights, norm = self.symbol("weights", page, self.weights_keyword), r"\|x_g\|_2"
        if not weights.is_vector:
            return [weights * fill("sum(cp.norm2(x[g]) for g in #1)", rf"\sum_{{g \in #1}} {norm}", groups)]
        code = "sum(w * cp.norm2(x[g]) for w, g in zip(#2, #1))"
        return [fill(code, rf"\sum_{{g \in #1}} {{#2}}_g {norm}", groups, weights)]


def _frozen(entry: Any) -> Any:
    return tuple(entry) if isinstance(entry, Iterable) and not isinstance(entry, str) else entry


def _members_by_label(groups: Any, data: Data) -> dict[Any, Array]:
    if inputs.is_labelled(groups):
        groups = np.ravel(groups.iloc[inputs.label_order(groups.index, data.columns, "groups", "columns")]).tolist()
    entries = dict(groups) if isinstance(groups, Mapping) else dict(enumerate(groups))
    if not entries:
        raise ValueError("groups is empty")
    lists = [isinstance(entry, tuple) for entry in entries.values()]
    if all(lists):
        members = {label: column_positions(entry, "groups", data) for label, entry in entries.items()}
        for label, columns in members.items():
            if not 0 < len(set(columns.tolist())) == len(columns):
                raise ValueError(f"groups[{label!r}] {'repeats a column' if len(columns) else 'is empty'}")
        return members
    if any(lists):
        raise ValueError("groups mixes lists of columns with single labels; write a group of one as [column]")
    if len(entries) != data.n:
        raise ValueError(f"groups has {len(entries)} labels, but A has {data.n} columns")
    by_label: dict[Any, list[int]] = {}
    for column, label in zip(column_positions(entries, "groups", data).tolist(), entries.values(), strict=True):
        if label is None or label != label:
            raise ValueError(f"groups has no label for column {column}")
        by_label.setdefault(label, []).append(column)
    return {label: np.array(by_label[label]) for label in sorted(by_label, key=lambda k: (isinstance(k, str), k))}
