"""The set of all solutions of a problem, from one of them."""

from functools import cached_property

import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix
from ..functions import Nonpositive, Zero
from ..functions.contact import joined
from ..modelling.formulation import Formulation
from ..solving.engine import Engine, Run, Settings
from ..solving.paths.sweep import solve_point
from ..solving.problem import Block
from ..solving.report import solutions
from ..terms.pieces import Affine, Piece, Values
from .subspaces import null_space, significant


class OptimalSet:
    """In the scaled problem: the steps dx from `solution` that meet `conditions` and keep `others` as they are.

    `others` lists, with its z and u, each block that has no linear description: a bound that has
    no multiplier, or a user's own term.
    """

    def __init__(self, engine: Engine, values: Values, solver: str | None) -> None:
        run = Run(engine, Settings.checked(solver, None))
        self.scaling, self.outcome = engine.scaling, solve_point(run, values, carry=True)
        self.solution = solutions(engine.scaling, [self.outcome])[0]
        problem, point = self.outcome.problem, self.outcome.point
        self.others: list[tuple[Block, Array, Array]] = []
        contacts, noise = [], 1e-9 if self.outcome.is_exact else 1e-5
        for block, z, u in zip(problem.blocks, point.z, point.u, strict=True):
            if not np.any(block.weight):
                continue
            if (found := block.function.contact(z, u, block.weight, noise)) is None:
                self.others.append((block, z, u))
            else:
                contacts.append(found.after(block.D.matrix))
        self.conditions = joined(contacts, problem.size)

    @classmethod
    def of(cls, formulation: Formulation, values: Values, solver: str | None) -> "OptimalSet":
        return cls(Engine(formulation, reduce=True), values, solver)

    @cached_property
    def directions(self) -> Matrix:
        """A basis of the steps that the equalities allow."""
        return null_space(self.conditions.fixed, self.outcome.problem.x_units)

    def pieces(self) -> list[Piece]:
        """The conditions as constraints in the user's units."""
        fixed, limited, room = self.conditions
        stated = [(Zero(), fixed, np.zeros(fixed.shape[0])), (Nonpositive(), limited, room)]
        return [
            Piece(function, self._in_user_units(rows[kept], slack[kept]))
            for function, rows, slack in stated
            if (kept := significant(rows)).size
        ]

    def _in_user_units(self, rows: sparse.csr_array, room: Array) -> Affine:
        variables, units = self.scaling.formulation.variables, self.outcome.problem.x_units
        rows, point = rows @ sparse.diags_array(1 / units), self.outcome.point.x * units
        parts = {name: rows[:, at].toarray() for name, at in variables.items() if name != "x" and rows[:, at].nnz}
        parts["x"] = rows[:, variables["x"]]
        if parts["x"].nnz > parts["x"].shape[0] * parts["x"].shape[1] / 4:
            parts["x"] = parts["x"].toarray()
        if "intercept" in parts:  # the scaled problem's intercept is that of centred columns
            point[variables["intercept"]] = self.solution.intercept
            if self.scaling.column_shift.any():
                parts["x"] = parts["x"] + parts["intercept"] * self.scaling.column_shift
        offset = room + sum(part @ point[variables[name]] for name, part in parts.items())
        return Affine(len(room), parts, offset)
