"""What the conic solver receives for a model."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import cvxpy as cp

from ..modelling.builder import Numbers, SolverProblem
from ..modelling.formulation import Formulation
from ..results import brief
from ..solving.conic import compiled_data
from ..solving.engine import Engine
from ..solving.problem import Problem
from ..solving.reductions.qr import Triangular
from ..solving.reductions.working_set import WorkingSet
from .statement import Text

Atoms = Mapping[str, tuple[list[str], list[str]]]  # by label: those that were recognised, and those that were not


def summary(
    engine: Engine, values: Mapping[str, Any], complete: Mapping[str, Any], reduce: bool, atoms: Atoms | None = None
) -> Text:
    """`complete` has a stand-in for each of the `values` that is None."""
    problem = engine.scaling.problem(complete)
    reductions = ["the columns and y are scaled to unit size", *_compressions(engine)]
    if reduce and (working := WorkingSet(problem)).accepts(problem):
        part = working.apply(problem)
        reductions.append(
            f"a working set starts with {part.size} of {problem.size} unknowns and {_rows(part)} of "
            f"{_rows(problem)} rows, and grows until the rest are seen not to matter"
        )
        problem = part
    if reduce and (triangular := Triangular()).accepts(problem):
        reductions.append("the loss's dense matrix is rotated to triangular form")
        problem = triangular.apply(problem)
    conic = compiled_data(SolverProblem(Numbers(problem.blocks)), cp.CLARABEL, {})[0]
    rows, columns = conic["A"].shape
    shown = [
        f"{name} = {brief(value)}" if value is not None else f"{name} (no value)" for name, value in values.items()
    ]
    sections = {
        "Problem": [f"{_kind(conic)} with {columns} variables, {rows} constraint rows and {conic['A'].nnz} nonzeros"],
        "Cones": _cones(conic["dims"]) or ["none"],
        "Parameters": [", ".join(shown) or "none"],
        "Reductions": reductions,
        **_exactness(engine.formulation, atoms),
    }
    lines = [f"{'' if k else title:<12}{line}" for title, part in sections.items() for k, line in enumerate(part)]
    return Text("\n".join(lines))


def _exactness(formulation: Formulation, atoms: Atoms | None) -> dict[str, list[str]]:
    def counted(names: list[str]) -> str:
        return ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in Counter(names).items())

    if atoms is None:
        is_exact = {label: all(p.function.is_exact for p in group) for label, group in formulation.groups.items()}
        exact, inexact = ([label for label in is_exact if is_exact[label] == wanted] for wanted in (True, False))
        exact, inexact = [", ".join(exact) or "nothing"], [f"{label}: it has an atom with no rule" for label in inexact]
    else:
        exact = [
            f"{label}: {counted(known) or 'affine'}" for label, (known, left) in atoms.items() if known or not left
        ]
        inexact = [f"{label}: {counted(left)}" for label, (_, left) in atoms.items() if left]
    read_again = [f"when {', '.join(formulation.frozen)} changes"] if formulation.frozen else []
    return {"Recognised": exact, "No rule": inexact, "Read again": read_again}


def _rows(problem: Problem) -> int:
    return sum(len(block.c) for block in problem.blocks)


def _compressions(engine: Engine) -> list[str]:
    shapes = Counter(c.shape for c in engine.scaling.assembly.rotations if c is not None)
    return [
        f"{'a' if count == 1 else f'each of {count}'} {m}×{n} matri{'x' if count == 1 else 'ces'} is compressed "
        f"to its {n}×{n} R factor"
        for (m, n), count in shapes.items()
    ]


def _kind(conic: Mapping[str, Any]) -> str:
    dims = conic["dims"]
    if dims.psd or dims.exp or dims.p3d:
        return "SDP" if dims.psd else "cone program"
    return "SOCP" if dims.soc else "QP" if "P" in conic and conic["P"].count_nonzero() else "LP"


def _cones(dims: Any) -> list[str]:
    flat = {"zero cone (equalities)": dims.zero, "nonnegative cone (inequalities)": dims.nonneg}
    curved = {"second-order": dims.soc, "semidefinite": dims.psd, "exponential": [3] * dims.exp}
    curved["power"] = [3] * len(dims.p3d)
    return [f"{name} of size {size}" for name, size in flat.items() if size] + [
        f"{count} {name} cone{'s' * (count > 1)} of size {size}"
        for name, sizes in curved.items()
        for size, count in sorted(Counter(sizes).items())
    ]
