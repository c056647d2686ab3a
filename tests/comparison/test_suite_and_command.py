"""The built-in problems and the command line."""

import inspect
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lsvariants as ls
from lsvariants import variants
from lsvariants.cli import commands as command

VARIANTS = [
    name
    for name, function in inspect.getmembers(variants, inspect.isfunction)
    if function.__module__ == variants.__name__ and name in ls.__all__
] + ["robust_structured"]
QUICK = ["compare", "--size", "small", "--conditioning", "easy", "--repeats", "1"]


def test_the_suite_has_every_variant_at_each_size_and_conditioning():
    suite = ls.problem_suite()
    assert len(VARIANTS) == 24
    assert set(suite) == {f"{v} {s} {c}" for v in VARIANTS for s in ("40x10", "120x30") for c in ("easy", "hard")}
    assert np.linalg.cond(suite["ridge 40x10 easy"].data.A) == pytest.approx(3)
    assert np.linalg.cond(suite["ridge 120x30 hard"].data.A) == pytest.approx(1e4)


def test_a_problem_depends_on_the_seed_and_not_on_its_company():
    def y(*chosen, **seed):
        return ls.problem_suite(*chosen, **seed)["lasso 120x30 hard"].data.y

    assert np.array_equal(y(), y("lasso", "medium", "hard")) and not np.allclose(y("lasso"), y("lasso", seed=1))


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_problem_is_solvable_and_its_terms_matter(variant):
    for model in ls.problem_suite(variant, ["small", "12x30"]).values():
        fit, plain = model.solve(), np.linalg.lstsq(model.data.A, model.data.y)[0]
        assert fit.x.any()
        if model.data.m > model.data.n:
            assert np.allclose(fit.x, plain, rtol=1e-3) == (variant == "least_squares")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"variants": "laso"}, "'laso'.*lasso"),
        ({"variants": []}, "variants is empty"),
        ({"sizes": "huge"}, "sizes must hold"),
        ({"sizes": "0x5"}, "sizes must hold"),
        ({"sizes": "9999999x99999"}, "limit for one call"),
        ({"conditioning": "mild"}, "conditioning has no"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_wrong_suite_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        ls.problem_suite(**keywords)


def test_the_bare_command_needs_no_extra_and_no_unicode(tmp_path):
    extras = ["matplotlib", "sklearn", "ipywidgets", "piqp", "qoco", "ecos", "daqp"]
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({extras})); runpy.run_module('lsvariants', None, '__main__')"  # noqa: E501
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONPATH": os.path.dirname(ls.__path__[0])}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path, env=environment)
    assert (done.returncode, done.stderr) == (0, b"")
    text = done.stdout.decode("ascii")
    rows = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}
    assert rows["variant"] == ["nonzero", "CLARABEL", "error", "SCS", "error"] and "gamma" in rows and "\\" not in text
    for variant in VARIANTS:
        _, clarabel, clarabel_error, scs, scs_error = map(float, rows[variant])
        assert clarabel == pytest.approx(scs, rel=1e-6) and max(clarabel_error, scs_error) <= 1e-6
    data = ls.problem_suite("least_squares", "small", "easy")["least_squares 40x10 easy"].data
    assert float(rows["least_squares"][1]) == pytest.approx(np.linalg.lstsq(data.A, data.y)[1][0] / 2)


def test_the_bare_command_reports_a_failure(monkeypatch, capsys):
    def fail(*_, **__):
        raise ls.InaccurateError("no luck")

    monkeypatch.setattr(ls.Model, "solve", fail)
    assert command.main([]) == 1
    assert "lasso by SCS: no luck" in capsys.readouterr().out


def test_help_lists_the_options(capsys):
    with pytest.raises(SystemExit, match="0"):
        command.main(["compare", "--help"])
    text = capsys.readouterr().out
    assert all(word in text for word in ("--solvers", "--variants", "--size", "--csv", "Exit codes", *VARIANTS))


def test_every_variant_runs_and_is_written_as_csv(tmp_path, capsys):
    assert command.main([*QUICK, "--solvers", "clarabel,osqp", "--csv", str(tmp_path / "table.csv")]) == 0
    table = pd.read_csv(tmp_path / "table.csv")
    assert len(table) == 48 and table.loc[table["solver"] == "CLARABEL", "solved"].all()
    assert "24 problems" in capsys.readouterr().out


def test_csv_goes_alone_to_standard_output(capsys):
    chosen = ["--variants", "ridge", "chebyshev", "--solvers", "SCS", "--tolerance", "1e-3", "1e-5", "--accuracy", ".1"]
    assert command.main([*QUICK, *chosen, "--sweep", "--csv", "-"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert set(table["problem"]) == {"ridge 40x10 easy"} and table["tolerance"].tolist() == [1e-3, 1e-3, 1e-5, 1e-5]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("--variants norm_ball --solvers OSQP", 1, "needs a cone"),
        ("--variants lasso --iteration-limit 1", 1, "iteration limit"),
        ("--variants norm_ball --solvers OSQP CLARABEL --strict", 0, ""),
        ("--variants lasso --solvers SCS CLARABEL --iteration-limit 20", 0, ""),
        ("--variants lasso --solvers SCS CLARABEL --iteration-limit 20 --strict", 1, "SCS: stopped"),
    ],
)
def test_the_exit_code_says_whether_the_problems_were_solved(arguments, code, message, capsys):
    assert command.main([*QUICK, *arguments.split()]) == code
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--solvers FASTEST", "FASTEST"),
        ("--variants laso", "laso"),
        ("--size vast", "vast"),
        ("--tolerance tight", "--tolerance"),
        ("--repeats 0", "repeats"),
        ("--variants chebyshev --sweep", "--sweep"),
        ("--csv missing/table.csv", "--csv"),
    ],
)
def test_a_wrong_argument_exits_with_2(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        command.main([*QUICK, *arguments.split()])
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_an_interrupt_exits_with_130(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "compare", interrupt)
    assert command.main(QUICK) == 130
