"""Say why a solve failed."""

import numpy as np

from ..arrays import EPS
from ..errors import InfeasibleError, SolveError
from ..modelling.formulation import Formulation
from ..terms.bounds import Bound
from ..terms.constraints import Constraint
from ..terms.pieces import Values, evaluate
from .conic import is_infeasible
from .engine import Engine, Run, Settings
from .linalg.kkt import REGULARISATION
from .problem import Problem


def constraint_labels(formulation: Formulation) -> list[str]:
    return [label for label, term in formulation.terms.items() if isinstance(term, Constraint)]


def smallest_bound(formulation: Formulation, label: str, values: Values) -> float:
    """The least value of a bound's measure under the other constraints."""
    term = formulation.terms[label]
    assert isinstance(term, Bound)
    others = [other for other in constraint_labels(formulation) if other != label]
    engine = Engine(formulation.minimising(term.measure(formulation.data), others), reduce=True)
    outcome = Run(engine, Settings()).solve(values, carry=False)
    return outcome.certificate.objective * outcome.problem.value_unit


def infeasibility(formulation: Formulation, problem: Problem, values: Values) -> InfeasibleError | None:
    """An error that names constraints in conflict, found by dropping each one that the conflict survives."""
    owners = [label for label, group in formulation.groups.items() for _ in group]

    def conflict_in(labels: list[str]) -> bool:
        return is_infeasible(
            problem.with_blocks([b for b, owner in zip(problem.blocks, owners, strict=True) if owner in labels])
        )

    conflict = constraint_labels(formulation)
    certain = conflict_in(conflict)
    for label in list(conflict) if certain else []:
        if conflict_in(rest := [other for other in conflict if other != label]):
            conflict = rest
    advice = ""
    for label in conflict:
        if isinstance(term := formulation.terms[label], Bound):
            try:
                smallest = smallest_bound(formulation, label, values)
            except SolveError:
                continue
            if (level := evaluate(term.level, values)) < smallest:
                advice += f"; {term.level.name} is {level:.9g}, and the smallest that can be met is {smallest:.9g}"
    if not (certain or advice):
        return None
    which = "these constraints together" if len(conflict) > 1 else "this constraint"
    return InfeasibleError(f"no x meets {which}: {', '.join(conflict)}{advice}", tuple(conflict))


def is_singular(problem: Problem) -> bool:
    """Whether a dense data matrix has directions that are neither clearly present nor clearly absent."""
    D = problem.blocks[0].D
    if not (problem.blocks[0].fits_data and D.is_dense):
        return False
    values = np.linalg.svd(D.matrix, compute_uv=False)
    return bool(((values > 4 * EPS * values[0]) & (values < REGULARISATION * values[0])).any())
