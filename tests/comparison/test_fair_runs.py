"""Who enters, what each is told, and that no run gains from another."""

import pickle
from itertools import count

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scs
from cvxpy.reductions.solvers.solving_chain import SolvingChain

import lsvariants as ls
from lsvariants import progress
from lsvariants.comparison import compilation, contestants, reference, running

OPEN_SOURCE = ["CLARABEL", "SCS", "OSQP", "HIGHS", "PIQP", "QOCO", "ECOS", "DAQP"]
INSTALLED = [solver for solver in OPEN_SOURCE if solver in cp.installed_solvers()]
rng = np.random.default_rng(0)
A = rng.standard_normal((30, 8))
y = A @ [1.5, 1.5, 0, 0, -1, -1, 0, 2] + 0.3 * rng.standard_normal(30)


def compare(models=None, solvers=None, **keywords):
    return ls.compare(ls.lasso(A, y, 3.0) if models is None else models, solvers, **{"repeats": 1} | keywords)


def test_every_installed_open_source_solver_enters_by_default():
    table = compare().table
    assert table["solver"].tolist() == INSTALLED
    assert (table["status"] == "optimal").all() and (table["optimality"] < 1e-4).all()
    assert np.allclose(table["total_time"], table["compile_time"] + table["solve_time"])
    assert {"iterations", "violation", "objective_error", "x_error", "support_right", "reason"} <= set(table)


def test_without_the_extra_the_others_enter_and_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(contestants, "installed_solvers", lambda: ("SCIPY", "SCS", "CLARABEL"))
    assert compare().table["solver"].tolist() == ["CLARABEL", "SCS"]
    with pytest.raises(ValueError, match="'solvers' extra"):
        compare(solvers="piqp")


def test_a_collection_keeps_its_names_and_each_model_takes_its_own_parameters():
    models = {"sparse": ls.lasso(A, y), "plain": ls.least_squares(A, y)}
    table = compare(models, "clarabel", gamma=2.0).table
    assert table["problem"].tolist() == ["sparse", "plain"] and table["solved"].all()
    assert compare([ls.ridge(A, y, 1.0)] * 2, "SCS").table["problem"].tolist() == ["model 0", "model 1"]


def test_one_solver_enters_with_several_settings():
    entries = {method: ("CLARABEL", {"direct_solve_method": method}) for method in ("qdldl", "faer")}
    entries |= {"direct": ("SCS", {"linear_solver": "qdldl"}), "cg": ("SCS", {"linear_solver": "cpu_indirect"})}
    table = compare(solvers=entries).table.set_index("solver")
    assert table.index.tolist() == list(entries) and (table["status"] == "optimal").all()
    assert table["linear_solver"]["faer"] == "faer"
    assert "qdldl" in table["linear_solver"]["direct"] and "indirect" in table["linear_solver"]["cg"]


@pytest.mark.parametrize("solvers", [("SCS", {"eps": 0.1}), [("SCS", {"eps": 0.1})], {"SCS": {"eps": 0.1}}])
def test_options_name_an_entry_that_has_no_label(solvers):
    assert compare(solvers=solvers).table["solver"].tolist() == ["SCS(eps=0.1)"]


def test_two_comparisons_and_all_their_repeats_take_the_iterations_of_a_cold_solve():
    model = ls.lasso(A, y, 3.0)
    first, second = compare(model, repeats=2), compare(model, repeats=2)
    assert first.table["iterations"].tolist() == second.table["iterations"].tolist()
    assert (first.runs.groupby("contestant")["iterations"].nunique() == 1).all()
    for solver, iterations in zip(INSTALLED, first.table["iterations"], strict=True):
        problem = ls.lasso(A, y, 3.0).problem
        problem.solve(solver=solver)
        assert iterations == problem.solver_stats.num_iters > 0


def test_options_do_not_leak_from_one_entry_to_the_next():
    table = compare(solvers=[("CLARABEL", {"max_iter": 2}), "CLARABEL"], repeats=2).table
    assert table["status"].tolist() == ["user_limit", "optimal"]


def test_the_model_and_the_options_are_left_alone():
    model, options = ls.lasso(A, y, 3.0), {"eps": 1e-3}
    model.parameters["gamma"].value = 1e4
    table = compare(model, [("SCS", options), "CLARABEL", "lsvariants"]).table
    assert table["iterations"][1] == compare(ls.lasso(A, y, 1e4), "CLARABEL").table["iterations"][0]
    assert model.problem.status is None and model.x.value is None and options == {"eps": 1e-3}


def test_runs_are_interleaved_after_a_warm_up_that_does_not_count(monkeypatch):
    ticks = (k**2 for k in count())  # so that each run seems to take longer than the last
    monkeypatch.setattr(running, "perf_counter", lambda: next(ticks))
    result = compare(solvers=["CLARABEL", "SCS"], repeats=3, time_limit=None)
    assert result.runs["round"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert result.runs["contestant"].tolist() == ["CLARABEL", "SCS", "SCS", "CLARABEL"] * 2
    # Run k reads the clock at 4k, …, 4k + 3 and so takes 16k + 6. Clarabel's timed runs are 3, 4 and 7.
    assert result.table.loc[0, ["total_time", "time_spread"]].tolist() == [70, 64]


def test_our_own_work_does_not_grow_with_the_repeats(monkeypatch):
    calls = []
    solve, measure = ls.Model.solve, reference.ReferenceSolution.measure
    monkeypatch.setattr(ls.Model, "solve", lambda *a, **k: calls.append("certify") or solve(*a, **k))
    monkeypatch.setattr(reference.ReferenceSolution, "measure", lambda *a: calls.append("measure") or measure(*a))
    compare(solvers=["CLARABEL", "SCS"], repeats=4)
    assert calls == ["certify", "measure", "measure"]


def test_a_solver_keeps_its_default_tolerance():
    told = compare(time_limit=None).settings["contestants"]
    assert [entry["options"] for entry in told.values()] == [{}] * len(INSTALLED)


@pytest.mark.parametrize("solver", INSTALLED)
def test_a_tolerance_reaches_each_solver(solver):
    table = compare(ls.problem_suite("least_absolute", "medium", "easy"), solver, tolerance=[0.3, 1e-5]).table
    assert table["contestant"].tolist() == [f"{solver} at 0.3", f"{solver} at 1e-05"]
    assert table["accuracy"].tolist() == table["tolerance"].tolist() == [0.3, 1e-5]
    assert table["optimality"][1] < table["optimality"][0]


def test_a_very_tight_tolerance_is_refused_by_none():
    assert (compare(tolerance=1e-12).table["status"] != "solver_error").all()


def test_an_iteration_limit_reaches_each_solver():
    table = compare(iteration_limit=2).table
    assert (table["status"] == "user_limit").all() and (table["iterations"] == 2).all()
    assert table["reason"].str.contains("iteration limit").all() and not table[["solved", "missed"]].any(axis=None)


def test_running_out_of_time_is_a_row_and_stops_those_that_can_be_stopped():
    table = compare(time_limit=1e-9).table.set_index("solver")
    assert (table["status"] == "time_limit").all() and table["reason"].str.contains("time limit").all()
    assert not table["solved"].any() and (table["iterations"][["CLARABEL", "SCS", "OSQP"]] <= 1).all()


@pytest.mark.parametrize(
    "entry",
    [
        ("CLARABEL", {"time_limit": 1e-9}),
        ("SCS", {"time_limit_secs": 1e-9}),
        ("OSQP", {"time_limit": 1e-9}),
        ("HIGHS", {"time_limit": 1e-9}),
    ],
)
def test_an_entrys_own_time_limit_is_reported_as_such(entry):
    [row] = compare(solvers=entry).table.itertuples()
    assert (row.status, row.reason) == ("time_limit", "ran past the time limit of 1e-09 s")


def test_an_entrys_own_limits_replace_the_shared_ones():
    entries = [("CLARABEL", {"time_limit": 100}), ("SCS", {"time_limit_secs": 0, "max_iters": 3}), "CLARABEL"]
    assert compare(solvers=entries, time_limit=1e-9).table["status"].tolist() == ["optimal", "user_limit", "time_limit"]


@pytest.mark.parametrize("solver", INSTALLED)
def test_the_keywords_of_cvxpys_solve_serve_as_options(solver):
    options = {"verbose": True, "warm_start": False, "canon_backend": "COO"}
    table = compare(solvers=[(solver, options), solver]).table
    assert (table["status"] == "optimal").all() and table["iterations"].nunique() == 1


@pytest.mark.parametrize("sweep", [{}, {"sweep": True, "gamma": [3.0, 2.0]}])
def test_a_solver_gets_the_backend_of_a_problem_without_parameters(sweep, monkeypatch):
    backends, solve = [], SolvingChain.solve_via_data

    def watched(chain, *arguments, **keywords):
        if chain.solver.name() == "OSQP":  # and not the solver of the reference solution
            backends.extend(step.canon_backend for step in chain.reductions if hasattr(step, "canon_backend"))
        return solve(chain, *arguments, **keywords)

    monkeypatch.setattr(running, "ignores_dpp", lambda *_: True)
    monkeypatch.setattr(SolvingChain, "solve_via_data", watched)
    compare(solvers="OSQP", **sweep)
    seen = set(backends)
    backends.clear()
    cp.Problem(cp.Minimize(cp.sum_squares(A @ cp.Variable(8) - y))).solve(solver="OSQP")
    assert seen == set(backends) and len(seen) == 1


@pytest.mark.parametrize(("solves", "expected"), [(5, True), (50, False)])
def test_a_sweep_gets_the_compilation_that_is_faster_over_its_length(solves, expected, monkeypatch):
    class Problem:
        """Compiles in 10 ticks and then 1, or with ignore_dpp always in 2."""

        now, is_compiled = 0, False

        def get_problem_data(self, solver, ignore_dpp):
            Problem.now += 2 if ignore_dpp else 1 if self.is_compiled else 10
            self.is_compiled = True

    monkeypatch.setattr(compilation, "perf_counter", lambda: Problem.now)
    assert compilation.ignores_dpp(Problem, "SCS", solves) == expected


@pytest.mark.parametrize("ignore_dpp", [True, False])
def test_either_compilation_solves_each_point_of_each_variant(ignore_dpp):
    models = {name: model for name, model in ls.problem_suite(None, "small", "easy").items() if model.specs}
    table = compare(models, ("CLARABEL", {"ignore_dpp": ignore_dpp}), sweep=True, points=3, accuracy=1e-4).table
    assert table.loc[~table["solved"], ["problem", "reason"]].to_numpy().tolist() == []


def test_an_unsuitable_solver_is_a_row_and_the_rest_go_on():
    result = compare(ls.norm_ball(A, y, 1.0), ["OSQP", "SCIPY", "CLARABEL"], repeats=2)
    table = result.table
    assert table["status"].tolist() == ["unsuitable", "unsuitable", "optimal"] and "cone" in table["reason"][0]
    assert table.loc[0, ["optimality", "iterations", "total_time"]].isna().all()
    assert result.runs["contestant"].tolist().count("OSQP") == 1


def test_a_solver_that_would_make_a_huge_problem_dense_is_not_called(monkeypatch):
    pytest.importorskip("daqp")
    monkeypatch.setattr(running.inputs, "MOST_ENTRIES", 1000)
    assert "dense" in compare(solvers="DAQP").table["reason"][0]


def test_a_failure_is_a_row_with_the_reason(monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*_, **__):
        raise Panic("index out of bounds")

    monkeypatch.setattr(scs, "solve", panic)
    table = compare(solvers=["SCS", ("CLARABEL", {"misspelt": 1}), "CLARABEL"]).table
    assert table["status"].tolist() == ["solver_error", "solver_error", "optimal"]
    assert "out of bounds" in table["reason"][0] and "misspelt" in table["reason"][1]


def test_an_interrupt_that_the_solver_caught_is_not_held_against_it(monkeypatch):
    monkeypatch.setattr(scs, "solve", lambda *_, **__: {"info": {"status_val": scs.SIGINT}})
    with pytest.raises(KeyboardInterrupt):
        compare(solvers="SCS")


def test_our_default_route_is_one_more_contestant():
    table = compare(solvers=["lsvariants", "SCS"]).table
    assert table["solver"][0] == "lsvariants" and table["optimality"][0] < 1e-12 and table["support_right"][0]


def test_a_sweep_reuses_one_problem_or_rebuilds_it_for_each_point(monkeypatch):
    built, build = [], running.TextbookProblem
    monkeypatch.setattr(running, "TextbookProblem", lambda *a: built.append(1) or build(*a))
    monkeypatch.setattr(running, "ignores_dpp", lambda *_: True)
    result = compare(ls.lasso(A, y), ["SCS", "lsvariants"], sweep=True, gamma=[3.0] * 5)
    table = result.table.set_index("contestant")
    assert table["mode"].to_dict() == {"SCS": "reuse", "SCS, rebuilt": "rebuild", "lsvariants": "reuse"}
    assert len(built) == 2 * (1 + 5) and (table["points"] == 5).all()
    cold = compare(solvers="SCS").table["iterations"][0]
    assert table["iterations"]["SCS"] == cold < table["iterations"]["SCS, rebuilt"] / 3  # the rest start at the answer
    [speedup] = result.savings()["speedup"]
    assert speedup == table["total_time"]["SCS, rebuilt"] / table["total_time"]["SCS"]


@pytest.mark.parametrize(
    ("model", "grids", "points"),
    [
        (ls.lasso(A, y), {"points": 4}, 4),
        (ls.elastic_net(A, y), {"gamma": [5, 1], "l1_ratio": [0.2, 0.9]}, 4),
        (ls.robust_columnwise(A, y, np.linspace(0.1, 1, 8)), {"y": [y, -2 * y, y + 1]}, 3),
    ],
)
def test_each_point_of_a_sweep_is_judged_by_its_own_solution(model, grids, points):
    table = compare(model, ["CLARABEL", "lsvariants"], sweep=True, **grids).table
    assert table["solved"].all() and (table["points"] == points).all()


def test_a_sweep_says_at_which_point_a_solver_stopped():
    table = compare(ls.basis_pursuit(A, y), "CLARABEL", sweep=True, bound=[5, 0, 3]).table
    assert (table["status"] == "infeasible").all() and table["reason"].str.contains("at point 2").all()


def test_the_result_records_its_setting_and_pickles():
    result = pickle.loads(pickle.dumps(compare(solvers="SCS", tolerance=1e-4, iteration_limit=999, time_limit=7)))
    options = {"eps_abs": 1e-4, "eps_rel": 1e-4, "max_iters": 999, "time_limit_secs": 7}
    assert result.settings["contestants"] == {"SCS": {"solver": "SCS", "options": options}}
    assert result.versions["scs"] == scs.__version__ and result.versions["cvxpy"] == cp.__version__
    assert result.hardware["cores"] >= 1 and result.hardware["processor"] in result.environment
    assert isinstance(result.table, pd.DataFrame)


@pytest.mark.parametrize("shown", [True, False])
def test_the_progress_bar(shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    compare(solvers="SCS", repeats=4, progress=shown)
    assert ("1/5" in capsys.readouterr().err) == shown


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"models": {}}, ValueError, "models is empty"),
        ({"models": A}, TypeError, "models must be a Model"),
        ({"models": {"a": ls.lasso(A, y), "b": ls.ridge(A, y, 1)}}, ValueError, "a: no value for gamma"),
        ({"models": ls.chebyshev(A, y), "sweep": True}, ValueError, "no parameter to sweep"),
        ({"solvers": []}, ValueError, "solvers is empty"),
        ({"solvers": ["SCS", "scs"]}, ValueError, "enters twice"),
        ({"solvers": "FASTEST"}, ValueError, "FASTEST.*CLARABEL"),
        ({"solvers": 3}, TypeError, "solvers must hold"),
        ({"solvers": "SCIPY", "tolerance": 1e-3}, ValueError, "cannot be translated"),
        ({"tolerance": [1e-3, 0]}, ValueError, "tolerance must be positive"),
        ({"tolerance": []}, ValueError, "tolerance is empty"),
        ({"tolerance": "tight"}, TypeError, "tolerance"),
        ({"accuracy": np.nan}, ValueError, "accuracy"),
        ({"time_limit": -1}, ValueError, "time_limit"),
        ({"iteration_limit": 1.5}, ValueError, "iteration_limit"),
        ({"repeats": 0}, ValueError, "repeats"),
        ({"repeats": 10**9}, ValueError, "limit for one call"),
        ({"gama": 1}, ValueError, "'gama'.*gamma"),
        ({"gamma": [1, 2]}, ValueError, "gamma must be one number"),
    ],
)
def test_a_wrong_argument_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        compare(**keywords)
