"""The promises that every term keeps."""

import inspect
import pickle

import cvxpy as cp
import numpy as np
import pytest
from catalogue import TERM_NAMES, data, model_with, terms
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone

import lsvariants as ls
from lsvariants.terms.base import Term

A, y = data()
TERMS = terms(A)
OWN = {"own penalty", "own convex constraint", "structured"}  # solved and checked, but not polished
every_term = pytest.mark.parametrize("name", TERM_NAMES)


def violation(model, fit):
    """The largest violation of the textbook problem's constraints, as CVXPY evaluates it."""
    variables = model.formulation.completed(fit.x, fit.intercept, model.values())
    named = {variable.name(): variable for variable in model.problem.variables()}
    for name in model.formulation.widths:
        named.pop(name).value = np.reshape(variables[name], named[name].shape)
    for link in model.problem.constraints:  # a variable that keeps a setting apart from y
        if link.args[0] is named.get("residual"):
            named.pop("residual").value = link.args[1].value
    if named:  # a multiplier inside a semidefinite cone
        held = [variable == variable.value for variable in model.problem.variables() if variable.name() not in named]
        cp.Problem(model.problem.objective, held).solve(solver="CLARABEL")
    return max([0.0, *(np.max(constraint.violation()) for constraint in model.problem.constraints)])


def test_the_catalogue_misses_no_term():
    public = {cls for cls in map(ls.__dict__.get, ls.__all__) if inspect.isclass(cls) and issubclass(cls, Term)}
    concrete = {cls for cls in public if cls.__name__ not in ("Penalty", "AffinePenalty", "Constraint", "Loss", "Term")}
    assert concrete - {ls.CustomLoss} <= {type(term) for term in TERMS.values()}  # that has tests of its own


@every_term
@pytest.mark.parametrize("extras", [{}, {"intercept": True, "sample_weight": np.arange(30) % 3}], ids=["", "weighted"])
def test_the_textbook_problem_is_dpp_and_has_our_value_and_optimum(name, extras):
    model = model_with(A, y, TERMS[name], **extras)
    assert model.problem.is_dpp()
    fit = model.solve()
    assert violation(model, fit) <= 1e-7
    exactly = 1e-7 if name == "structured" else 1e-12  # a solver found its multiplier
    assert model.problem.objective.value == pytest.approx(model.objective(fit.x, fit.intercept), rel=exactly)
    assert model.problem.objective.value == pytest.approx(fit.objective, rel=1e-7)
    assert model.problem.solve(solver="CLARABEL") == pytest.approx(fit.objective, rel=1e-6)
    assert fit.polished == (name not in OWN)
    assert fit.optimality <= (1e-6 if name in OWN else 1e-12)


@every_term
@pytest.mark.parametrize("polish", [True, False])
def test_both_solvers_agree(name, polish):
    model = model_with(A, y, TERMS[name])
    clarabel, scs = (model.solve(solver=solver, polish=polish) for solver in ("CLARABEL", "SCS"))
    assert (clarabel.solver, scs.solver) == ("CLARABEL", "SCS")
    assert scs.objective == pytest.approx(clarabel.objective, rel=1e-6)
    assert max(violation(model, scs), violation(model, clarabel)) <= 1e-7
    if polish and name not in OWN:
        assert scs.optimality <= 1e-12
        np.testing.assert_allclose(scs.x, clarabel.x, rtol=1e-7, atol=0)


@every_term
@pytest.mark.parametrize("factors", [[1.1, 0.9, 1.3, 1.0, 1.2], [30, 0.7, 3]], ids=["shuffled", "coarse"])
def test_a_sweep_equals_fresh_solves(name, factors):
    model = model_with(A, y, TERMS[name])
    for parameter, value in model.values().items():
        grid = [
            np.minimum(value * factor, {"l1_ratio": 1, "level": 0.99, "width": 0.3}.get(parameter, np.inf))
            for factor in factors
        ]
        if parameter == "y":
            grid = [y + 0.05 * np.sin(factor * np.arange(len(y))) for factor in factors]
        for point, swept in zip(grid, model.sweep(**{parameter: grid}), strict=True):
            fresh = model_with(A, y, TERMS[name]).solve(solver="CLARABEL", **{parameter: point})
            assert swept.objective == pytest.approx(fresh.objective, rel=1e-6 if name in OWN else 1e-10, abs=1e-13)
            np.testing.assert_allclose(swept.x, fresh.x, rtol=1e-7, atol=1e-3 if name in OWN else 0)


@every_term
@pytest.mark.parametrize("solver", ["CLARABEL", "SCS"])
def test_a_named_solver_compiles_once_for_a_whole_sweep(name, solver, monkeypatch):
    model, compilations, canonicalise = model_with(A, y, TERMS[name]), [], Dcp2Cone.apply
    monkeypatch.setattr(Dcp2Cone, "apply", lambda self, p: compilations.append(p) or canonicalise(self, p))
    grids = {key: [value, 1.25 * value] for key, value in model.values().items()}
    path = model.sweep(solver=solver, reduce=False, **grids)
    model.solve(solver=solver, reduce=False, y=y + 0.01 * A[:, 0])
    assert len(path) == 2 ** len(grids) and set(path.solver) == {solver}
    assert len(compilations) == 1


@pytest.mark.parametrize("name", [name for name in TERM_NAMES if not name.startswith("own")])
def test_a_solved_model_pickles(name):
    model = model_with(A, y, TERMS[name])
    fit = model.solve()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).solve().x, fit.x, rtol=1e-10)
