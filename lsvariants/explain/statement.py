"""A model as a textbook sets it, and as a CVXPY script."""

import re
from collections.abc import Mapping
from typing import Any

from ..modelling.formulation import Formulation
from ..notation import Formula, Page, split
from ..terms.bounds import FitBound
from ..terms.losses import Loss
from ..terms.uncertainty import Certainty, Uncertainty

WIDTH = 100  # of a line of the script


class Text(str):
    """A string that a notebook shows as it would be printed."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self)


def _problem(formulation: Formulation, page: Page, tractable: bool = True) -> list[Formula]:
    """The summands and the constraints; unless `tractable`, with the worst or expected loss as it is defined."""
    terms = list(formulation.terms.values())
    loss = next(term for term in terms if isinstance(term, Loss))
    uncertainty = next((term for term in terms if isinstance(term, Uncertainty)), Certainty())
    formulas = []
    if not any(isinstance(term, FitBound) for term in terms):
        formulas.append(uncertainty.written_misfit(loss, page, tractable))
    for term in terms:
        if isinstance(term, FitBound):
            formulas.append(uncertainty.written_bound(loss, page, term.symbol("bound", page), tractable))
        elif term is not loss and term is not uncertainty:
            written = term.written(page)
            if page.data.standardize and term.standardizable:
                written = [formula.at(page.standardized_x()) for formula in written]
            formulas += written
    return page.constraints + formulas


def latex(formulation: Formulation, values: Mapping[str, Any]) -> str:
    page = Page(formulation.data, values)
    rows: list[str] = []
    uncertain = any(isinstance(term, Uncertainty) for term in formulation.terms.values())
    for tractable in (False, True) if uncertain else (True,):
        objective, constraints = split(_problem(formulation, page, tractable))
        variables = ", ".join(variable.latex for variable in page.variables)
        if rows:
            rows.append(r"\text{which is the same as} &")
        rows.append(rf"\underset{{{variables}}}{{\text{{minimize}}}} \quad & {objective.latex}")
        rows += _headed("subject to", [constraint.latex for constraint in constraints])
    numbers = [remark for remark in page.remarks if r"\text" not in remark]
    sentences = [remark for remark in page.remarks if remark not in numbers]
    rows += _headed("where", [r", \quad ".join(numbers), *sentences] if numbers else sentences)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _headed(heading: str, rows: list[str]) -> list[str]:
    return [(rf"\text{{{heading}}} \quad " if k == 0 else "") + f"& {row}" for k, row in enumerate(rows)]


def code(formulation: Formulation, values: Mapping[str, Any]) -> Text:
    page = Page(formulation.data, values)
    objective, constraints = split(formulas := _problem(formulation, page))
    problem = [f"x = cp.Variable({page.data.n})", *(line for line in page.definitions if "cp.Variable()" in line)]
    settings = [line for line in page.definitions if line not in problem]
    if len(line := f"objective = {objective.code}") > WIDTH:
        line = "objective = (\n    " + "\n    + ".join(f.code for f in formulas if f not in constraints) + "\n)"
    problem.append(line)
    if constraints:
        listed = f"constraints = [{', '.join(constraint.code for constraint in constraints)}]"
        stacked = "".join(["constraints = [\n", *(f"    {constraint.code},\n" for constraint in constraints), "]"])
        problem.append(listed if len(listed) <= WIDTH else stacked)
    problem.append(f"problem = cp.Problem(cp.Minimize(objective){', constraints' if constraints else ''})")
    unset = [line.split(" = ")[0] for line in settings if "cp.Parameter(" in line]
    solve = "problem.solve(solver=cp.CLARABEL)"
    problem.append(f"# Set {', '.join(f'{name}.value' for name in unset)}, then call {solve}." if unset else solve)
    body = "\n\n".join("\n".join(lines) for lines in (page.conversions + settings, problem) if lines)
    imports = {"cp": "import cvxpy as cp", "np": "import numpy as np", "sparse": "from scipy import sparse"}
    used = [line for module, line in imports.items() if re.search(rf"\b{module}\.", body)]
    return Text("\n".join([f"# Expects {', '.join(page.expected)}.", *used, "", body, ""]))
