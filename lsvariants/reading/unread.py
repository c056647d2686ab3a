"""What has no rule becomes an `Opaque` function of the variables in it, for the conic solver."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from ..functions import Opaque
from ..functions.trees import substituted
from .drafts import Draft
from .forms import Form, stacked
from .operators import is_affine_atom
from .rewrites import name_of
from .scope import Leaf, Scope
from .summands import Summand, Weights


def names(node: Any) -> list[str]:
    """Of the nonlinear atoms in a tree or a constraint."""
    if isinstance(node, cp.Expression) and (node.is_constant() or not node.args):
        return []
    below = [name for arg in node.args for name in names(arg)]
    is_plain = is_affine_atom(node) if isinstance(node, cp.Expression) else name_of(node) == "Inequality"
    return below if is_plain and below else [] if is_plain else [name_of(node), *below]


def summands(parts: Sequence[Summand], scope: Scope) -> list[Draft]:
    """One draft for those that share a strength."""
    sums: dict[Any, list[Any]] = defaultdict(list)
    for node, given in parts:
        entries, factors, _ = given.with_fixed_entries(scope)
        node, is_even = scope.frozen_copy(node), (entries == entries[0]).all()
        sums[factors].append(entries[0] * cp.sum(node) if is_even else entries @ cp.vec(node, order="C"))
    found = []
    for factors, (first, *others) in sums.items():
        build, z = _of_unknowns(sum(others, first), scope)
        found.append(Draft(Opaque(build, is_constraint=False), z, Weights(np.ones(1), factors)))
    return found


def constraint(whole: Any, perturbations: Sequence[Form], scope: Scope) -> Draft:
    """With `perturbations`, the rows that they loosen come last, and their multipliers are the duals."""
    whole = scope.frozen_copy(whole)
    if not perturbations:
        build, z = _of_unknowns(whole, scope)
        return Draft(Opaque(lambda z: [build(z)], is_constraint=True), z)
    name = name_of(whole)
    is_comparison = name in ("Inequality", "NonPos", "Equality", "Zero")
    build, z = _of_unknowns(whole, scope)
    loosened = [whole.expr] if is_comparison else whole.args
    rows = [each.in_pairs() if arg.is_complex() else each for arg, each in zip(loosened, perturbations, strict=True)]

    def built(v: Any) -> list[Any]:
        copy, slacks = build(v[: z.rows]), _shaped(loosened, v[z.rows :])
        if not is_comparison:
            return [copy.copy([arg + slack for arg, slack in zip(copy.args, slacks, strict=True)])]
        if name == "Inequality":
            return [copy.args[0] <= copy.args[1] + slacks[0]]
        return [copy.expr <= slacks[0] if name == "NonPos" else copy.expr == slacks[0]]

    return Draft(Opaque(built, is_constraint=True), stacked([z, *rows]))


def cone(whole: Any, arguments: Form, scope: Scope) -> Draft:
    """A cone, such as the semidefinite one, on the forms of its arguments."""
    return Draft(Opaque(lambda z: [whole.copy(_shaped(whole.args, z))], is_constraint=True), arguments)


def _shaped(likes: Sequence[Any], z: Any) -> list[Any]:
    """Consecutive parts of a real vector, in the shapes of these expressions."""
    found, start = [], 0
    for like in likes:
        stop = start + like.size * (1 + like.is_complex())
        entries = z[start:stop:2] + 1j * z[start + 1 : stop : 2] if like.is_complex() else z[start:stop]
        found.append(cp.reshape(entries, like.shape, order="C"))
        start = stop
    return found


def _of_unknowns(tree: Any, scope: Scope) -> tuple[Callable[[Any], Any], Form]:
    leaves = [scope.leaves[variable.id] for variable in tree.variables()]
    return partial(_built, tree, leaves), stacked([leaf.unknowns for leaf in leaves])


def _built(tree: Any, leaves: Sequence[Leaf], z: Any) -> Any:
    ends = np.cumsum([leaf.unknowns.rows for leaf in leaves]).tolist()
    parts = [z] if len(leaves) == 1 else [z[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return substituted(
        tree, {leaf.variable.id: leaf.expression(part) for leaf, part in zip(leaves, parts, strict=True)}
    )
