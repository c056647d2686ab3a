"""A model's LaTeX, script and summary, and a solution's conditions, say what was solved."""

import pickle
import re

import catalogue
import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lsvariants as ls
from lsvariants.functions import Absolute, GroupNorm, HalfSquare
from lsvariants.terms.penalties import Penalty
from lsvariants.terms.pieces import Affine, Derived, Piece, bounded

A, y = catalogue.data(m=16, n=6)
TERMS = catalogue.terms(A)
RAMP, WEIGHTS = np.linspace(0.2, 1, 6), np.resize([1.0, 3.0, 0.0, 2.0], 16)
EXTRAS = {"plain": {}, "weighted": {"sample_weight": WEIGHTS}, "intercept": {"intercept": True}}
EXTRAS["both"] = EXTRAS["weighted"] | EXTRAS["intercept"]
LOSSES = ["squared", "2-norm loss", "1-norm loss", "max loss", "huber", "quantile", "expectile", "deadzone"]
SETS = catalogue.TERM_NAMES[catalogue.TERM_NAMES.index("frobenius") :]
VARIANTS = {
    "least_squares": {},
    "nonnegative": {},
    "box": {"lower": np.where(RAMP < 0.5, -np.inf, -RAMP), "upper": RAMP},
    "simplex": {},
    "cone": {"G": -A[:3]},
    "norm_ball": {"radius": 1.0, "center": RAMP},
    "ridge": {"gamma": 2.0, "penalty_weights": RAMP},
    "lasso": {"gamma": 2.0, "penalty_weights": RAMP},
    "linf": {"gamma": 2.0, "penalty_weights": RAMP},
    "elastic_net": {"gamma": 2.0, "l1_ratio": 0.3, "penalty_weights": RAMP},
    "group_lasso": {"gamma": 2.0, "groups": [0, 0, 1, 1, 2, 2], "penalty_weights": RAMP[:3]},
    "fused_lasso": {"gamma_l1": 1.0, "gamma_tv": 2.0, "penalty_weights": RAMP},
    "total_variation": {"gamma": 2.0, "order": 2},
    "chebyshev": {},
    "least_absolute": {},
    "huber": {"delta": 0.2},
    "quantile": {"level": 0.3},
    "basis_pursuit": {"bound": 4.0, "penalty_weights": RAMP},
    "robust_frobenius": {"radius": 0.5},
    "robust_columnwise": {"radius": RAMP},
    "robust_chebyshev": {"radius": RAMP / 9},
    "robust_entrywise": {"radius": RAMP / 9},
    "robust_stochastic": {"P": A[:3].T @ A[:3]},
}


def arrays_of(*terms):
    """The array arguments of these terms, under their keywords."""
    found = {}
    for term in terms:
        found |= {k: v for k, v in vars(term).items() if isinstance(v, np.ndarray) or k == "matrices"}
    if "radii" in found:
        found["radius"] = found["radii"]
    return found


def assert_explains_itself(model, **names):
    script, fit = model.code(), model.solve()
    assert "lsvariants" not in script and "ls." not in script
    exec(script, names := {"A": A, "y": y} | names)
    assert names["problem"].value == pytest.approx(fit.objective, rel=1e-5), script
    intercept = names["intercept"].value if model.data.intercept else 0.0
    assert model.objective(names["x"].value, intercept) == pytest.approx(fit.objective, rel=1e-5), script
    bare = re.sub(r"\\[{}#]", "", latex := model.latex())
    assert "minimize" in latex and bare.count("{") == bare.count("}") and not re.search(r"[#@!]\d", bare)
    table = fit.conditions()
    assert table["value"].sum() == pytest.approx(fit.objective, rel=1e-6)
    assert list(table.index) == list(fit.duals)


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("name", catalogue.TERM_NAMES)
def test_the_script_of_every_term_reaches_the_optimum(name, extra):
    model = catalogue.model_with(A, y, TERMS[name], **EXTRAS[extra])
    assert_explains_itself(model, **arrays_of(TERMS[name]), sample_weight=WEIGHTS)
    assert extra != "plain" or model.summary().split()[1] in ("LP", "QP", "SOCP", "SDP")


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("name", VARIANTS)
def test_the_script_of_every_variant_reaches_the_optimum(name, extra):
    arrays = {k: v for k, v in (VARIANTS[name] | EXTRAS[extra]).items() if isinstance(v, np.ndarray)}
    assert_explains_itself(getattr(ls, name)(A, y, **VARIANTS[name], **EXTRAS[extra]), **arrays)


@pytest.mark.parametrize("extra", ["plain", "both"])
@pytest.mark.parametrize("uncertainty", SETS)
@pytest.mark.parametrize("loss", LOSSES)
def test_the_script_of_every_loss_under_every_set(loss, uncertainty, extra):
    terms = TERMS[loss], TERMS[uncertainty]
    try:
        model = catalogue.model_with(A, y, *terms, **EXTRAS[extra])
    except ValueError as error:
        assert "no exact counterpart" in str(error)
        return
    assert_explains_itself(model, **arrays_of(*terms), sample_weight=WEIGHTS)
    definition, counterpart = model.latex().split("which is the same as")
    assert r"\max_" in definition or r"\mathbb{E}" in definition
    assert r"\max_" not in counterpart


@pytest.mark.parametrize("uncertainty", SETS)
def test_the_script_of_a_bound_on_the_uncertain_fit(uncertainty):
    terms = ls.SquaredLoss(), TERMS[uncertainty]
    bound = 1.05 * np.sqrt(2 * catalogue.model_with(A, y, *terms).solve().objective)
    assert_explains_itself(catalogue.model_with(A, y, *terms, ls.FitBound(bound)), **arrays_of(*terms))


COLUMNS, ROWS = list("abcdef"), [f"r{i}" for i in range(16)]


def shuffled(value):
    if value.ndim == 2:
        return pd.DataFrame(value, columns=COLUMNS).iloc[:, ::-1]
    return pd.Series(value, ROWS if len(value) == 16 else COLUMNS).iloc[::-1]


FORMS = {
    "lists": lambda value: value.tolist(),
    "columns": lambda value: value.reshape(len(value), -1),
    "sparse": lambda value: sparse.coo_matrix(value.reshape(len(value), -1)),
    "shuffled": shuffled,
    "dicts": lambda value: shuffled(value).to_dict() if value.ndim == 1 else value,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["lasso", "cone", "norm_ball", "robust_columnwise"])
def test_the_script_takes_the_arguments_as_they_were_given(name, form):
    given = {"A": A, "y": y, "sample_weight": WEIGHTS} | VARIANTS[name]
    given = {k: FORMS[form](v) if isinstance(v, np.ndarray) else v for k, v in given.items()}
    if form in ("shuffled", "dicts"):
        given["A"] = pd.DataFrame(A, ROWS, COLUMNS)
    assert_explains_itself(getattr(ls, name)(**given), **given)


def test_the_script_is_what_a_teacher_would_write():
    script = ls.simplex(None, y, penalties=[ls.TotalVariation(1.0), ls.GroupLasso(1.0, [[0, 1]], name="g")]).code()
    for phrase in ("x - y", "x >= 0", "cp.sum(x) == 1", "cp.norm1(cp.diff(x))", "groups = [[0, 1]]"):
        assert phrase in script
    assert "constraints = [x[0] <= x[5]]" in ls.least_squares(A, y, constraints=lambda x: x[0] <= x[-1]).code()


@pytest.mark.filterwarnings("ignore:You are solving a parameterized problem that is not DPP")
def test_a_parameter_without_a_value_becomes_a_parameter():
    exec(ls.elastic_net(A, y, l1_ratio=None).code(), names := {"A": A, "y": y})
    names["gamma"].value, names["l1_ratio"].value = 2.0, 0.3
    expected = ls.elastic_net(A, y, 2.0, 0.3).solve().objective
    assert names["problem"].solve(solver="CLARABEL") == pytest.approx(expected)


def test_a_keyword_that_two_terms_use_gets_a_suffix():
    model = ls.Model(A, y, penalties=[ls.L1(1.0, weights=RAMP), ls.Ridge(1.0, weights=RAMP**2, name="ridge")])
    assert model.code().startswith("# Expects A, y, weights, weights_2.")
    assert_explains_itself(model, weights=RAMP, weights_2=RAMP**2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: cp.sum(x**4) / 3,
        lambda x: cp.norm(A[:2] @ x - 1, 3) + 2 * cp.abs(x[1] - (x[2] - x[[0, 3]][1])),
        lambda x: cp.sum(cp.huber(cp.multiply(RAMP, x), 0.5)) - RAMP @ x,
        lambda x: cp.log_sum_exp(-x[::2]) + cp.sum_largest(x, 2) + cp.sum_squares(cp.diff(x)),
        lambda x: cp.quad_form(x, np.diag(RAMP)) + cp.max(cp.cumsum(x)),
    ],
)
def test_a_function_of_ones_own_is_written_out(function):
    assert_explains_itself(ls.Model(A, y, penalties=function))


def test_a_function_that_cannot_be_written_out_is_expected_by_name():
    def nuclear(x):
        return cp.normNuc(cp.reshape(x, (2, 3), order="C"))

    assert_explains_itself(ls.Model(A, y, penalties=nuclear), nuclear=nuclear)


class Mixed(Penalty):
    def scaled_pieces(self, data, strength):
        steps = Affine.of_x(sparse.csr_array(np.diff(np.eye(data.n), axis=0)), data.n, np.full(data.n - 1, 0.1))
        weights = strength * RAMP if isinstance(strength, float) else Derived("w", np.multiply, (strength, RAMP), (6,))
        return [
            Piece(GroupNorm([2, 3]), steps, strength),
            Piece(HalfSquare(), Affine.of_x(-1.0, data.n), weights),
        ]


class OnlyFirst(ls.L1):
    def scaled_pieces(self, data, strength):
        return [Piece(Absolute(), Affine.of_x(np.eye(1, data.n), data.n), strength)]


class Small(ls.Nonnegative):
    def pieces(self, data):
        return bounded(Mixed().scaled_pieces(data, 1.0)[1:] + OnlyFirst().scaled_pieces(data, 1.0), 1.0, "small")


@pytest.mark.parametrize("term", [Mixed(2.0), OnlyFirst(2.0), ls.Budget(Mixed(), 1.0), Small()], ids=repr)
def test_a_new_term_is_written_from_its_pieces(term):
    assert_explains_itself(catalogue.model_with(A, y, term))


@pytest.mark.parametrize("name", ["a_b$", "<b>", 'it\'s "so"', "1\nimport os", "lambda", "cp", "A", r"}\input{#1"])
def test_names_stay_text(name):
    frame = pd.DataFrame(A, columns=[name, *"bcdef"])
    model = ls.Model(frame, y, penalties=ls.L1(2.0, name=name))
    assert_explains_itself(model, A=frame)
    assert not re.search(r"(?<!\\)\$|<b>|\\input", model.latex()) and "\nimport os" not in model.code()
    for shown in (model.solve(), model.sweep(points=2), model.solve().conditions()):
        assert "<b>" not in shown._repr_html_()


@pytest.mark.parametrize(("name", "kind"), [("chebyshev", "LP"), ("lasso", "QP"), ("group_lasso", "SOCP")])
def test_the_summary_names_the_class_of_problem(name, kind):
    assert getattr(ls, name)(A, y, **VARIANTS[name]).summary().split()[1] == kind


def test_the_summary_names_cones_parameters_and_reductions():
    model = ls.group_lasso(*catalogue.data(m=200), groups=np.arange(8) // 2)
    assert "4 second-order cones of size 3" in model.summary() and "gamma (no value)" in model.summary()
    assert "200×8 matrix is compressed" in model.summary() and "compressed" not in model.summary(reduce=False)
    assert "working set" in ls.lasso(*catalogue.data(m=30, n=2000), gamma=10).summary()


def test_conditions_of_soft_thresholding():
    table = ls.lasso(None, pd.Series([3, -0.5, 0.25], list("abc")), gamma=1).solve().conditions()
    assert table["value"].tolist() == pytest.approx([0.5 * (1 + 0.25 + 0.0625), 2])
    assert table.loc["l1", ["kind", "active", "at"]].tolist() == ["penalty", "2 of 3 zero", ("b", "c")]
    np.testing.assert_allclose(table.loc["l1", "multiplier"], [1, -0.5, 0.25])


@pytest.mark.parametrize("polish", [True, False])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_conditions_tell_active_from_slack(unit, polish):
    constraints = [ls.Box(upper=[np.inf, 9 * unit, unit]), ls.NormBall(10 * unit)]
    table = ls.Model(None, unit * np.array([0, 0, 4]), constraints=constraints).solve(polish=polish).conditions()
    assert table.loc["box", ["slack", "at"]].tolist() == [0, (2,)]
    assert table.loc["norm_ball", "active"] == "slack"
    assert table.loc["norm_ball", "slack"] == pytest.approx(9 * unit, rel=1e-4)


def test_conditions_name_outliers_ties_and_worst_scenarios():
    ones, values = np.ones((3, 1)), [1, 2, 90]
    assert ls.huber(ones, values, delta=2).solve().conditions().loc["loss", "at"] == (2,)
    assert ls.chebyshev(ones, values).solve().conditions().loc["loss", "at"] == (0, 2)
    model = ls.Model([[2]], [4], uncertainty=ls.Scenarios([[[1]], [[2]], [[3]]]))
    assert model.solve().conditions().loc["loss", "at"] == (0, 2)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-8, 0), (1e8, 0), (1, 1e8)])
def test_conditions_find_the_rows_that_fix_a_vertex(unit, offset):
    matrix, target = catalogue.data(m=200, n=6)
    for variant, rows in [(ls.least_absolute, 7), (ls.chebyshev, 8)]:  # as many as the LP has unknowns
        fit = variant(matrix * np.logspace(-3, 3, 6), unit * target + offset, intercept=True).solve()
        assert len(fit.conditions().loc["loss", "at"]) == rows


def test_a_pickled_solution_keeps_its_conditions_and_leaves_the_model_behind():
    big, target = catalogue.data(m=500, n=40)
    fit = ls.lasso(big, target, 9.0, constraints=lambda x: cp.norm(x) <= 1).solve()
    assert len(stored := pickle.dumps(fit)) < big.nbytes / 10
    pd.testing.assert_frame_equal(pickle.loads(stored).conditions(), fit.conditions())
