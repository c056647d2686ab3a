"""A user's CVXPY problem with variables and Parameters of its own, which a solver may write to."""

from collections.abc import Collection

import cvxpy as cp
import numpy as np

from ..arrays import Array
from ..program import Program
from ..quantities import Values
from ..reading.forms import flat
from ..reading.scope import substituted


class ProblemCopy:
    """The Parameters that are not `varying` become constants."""

    def __init__(self, program: Program, values: Values, varying: Collection[str]) -> None:
        self._layout, original = program.layout, program.problem
        self.parameters = {
            name: cp.Parameter(spec.shape, value=values[name], **spec.attributes)
            for name, spec in program.specs.items()
            if name in varying
        }
        leaves = {k: self.parameters.get(name, cp.Constant(values[name])) for k, name in self._layout.names.items()}
        self._variables = {}
        for variable in original.variables():
            attributes = dict(variable.attributes)
            if attributes["bounds"] is not None:
                sides = variable.bounds
                attributes["bounds"] = [substituted(b, leaves) if isinstance(b, cp.Expression) else b for b in sides]
            self._variables[variable.id] = cp.Variable(variable.shape, **attributes)
        objective, *constraints = (
            substituted(part, leaves | self._variables) for part in (original.objective, *original.constraints)
        )
        self.problem = cp.Problem(objective, constraints)

    def unknowns(self) -> Array | None:
        """The solver's answer, as the program's x."""
        x = np.zeros(self._layout.size)
        for key, (start, stop, expansion, _) in self._layout.variables.items():
            if (value := self._variables[key].value) is None:
                return None
            if isinstance(expansion, float):
                x[start:stop] = flat(value)
            else:  # its columns are orthogonal
                x[start:stop] = (expansion.conj().T @ flat(value)).real / abs(expansion).sum(axis=0)
        return x
