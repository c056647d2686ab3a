"""Summaries and pictures, on a table small enough to work out by hand."""

import sys

import numpy as np
import pandas as pd
import pytest

import lsvariants as ls

#           p1   p2   p3    p4       in ms; b misses on p3, and p4 is solved by none
TIMES = {"a": [1.0, 4.0, 3.0, 2.0], "_<b>$x^$": [2.0, 1.0, 1.0, np.nan]}
B = list(TIMES)[1]
PICTURES = ["plot_profile", "plot_work_precision", "plot_scaling"]


@pytest.fixture
def result():
    table = pd.DataFrame(
        {
            "problem": ["p1", "p2", "p3", "p4"] * 2,
            "solver": np.repeat(list(TIMES), 4),
            "status": ["optimal"] * 3 + ["solver_error"] + ["optimal"] * 3 + ["unsuitable"],
            "solved": [True, True, True, False, True, True, False, False],
            "missed": [False] * 6 + [True, False],
            "total_time": np.ravel(list(TIMES.values())) / 1e3,
            "iterations": [0, 5, 5, 5, 0, 0, 5, np.nan],
            "optimality": [1e-9, 1e-8, 1e-7, np.nan, 1e-7, 1e-7, 1e-3, np.nan],
            "m": [10, 10, 100, 100] * 2,
        }
    )
    table = table.assign(contestant=table["solver"], n=5, tolerance=np.nan, mode="cold")
    return ls.Comparison(table, table, {"sweep": False}, {}, {})


@pytest.fixture
def plt():
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def test_the_profile(result):
    # The ratios are 1, 4, 1, ∞ for a and 2, 1, ∞, ∞ for b: the fast wrong answer on p3 sets no best.
    profile = result.profile()
    assert profile.index.tolist() == [1, 2, 4]
    assert profile.to_dict("list") == {"a": [0.5, 0.5, 0.75], B: [0.25, 0.5, 0.5]}


def test_a_profile_of_iterations_survives_zeros(result):
    assert result.profile("iterations").to_dict("list") == {"a": [0.5], B: [0.5]}


def test_success_rates_and_shifted_geometric_means(result):
    summary = result.summary()
    assert summary.iloc[:, :5].to_numpy().tolist() == [[3, 0, 1, 0, 0.75], [2, 1, 0, 1, 0.5]]
    # Not solving p3 costs 30 ms and p4 20 ms; the shift is 1 ms.
    means = np.array([2 * 5 * 4 * 21, 3 * 2 * 31 * 21]) ** 0.25 - 1
    assert np.allclose(summary["geometric_mean"], means / 1e3) and np.allclose(summary["relative"], means / means[0])
    assert result.summary(shift=0)["geometric_mean"]["a"] == pytest.approx((1 * 4 * 3 * 20) ** 0.25 / 1e3)


def test_wrong_requests_are_explained(result):
    with pytest.raises(ValueError, match="measure must be one of total_time"):
        result.profile("speed")
    with pytest.raises(ValueError, match="shift"):
        result.summary(shift=-1)
    with pytest.raises(ValueError, match="sweep=True"):
        result.savings()


def test_it_prints_and_labels_stay_text(result):
    assert B in repr(result) and "75%" in repr(result)
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert "but missed" in repr(ls.compare(ls.lasso(None, [3, 1, -2], 1.5), ("SCS", {"max_iters": 99, "eps": 9})))


def test_no_table_lets_a_notebook_typeset_a_name():
    result = ls.compare({"$a$": ls.lasso(None, [3, 1])}, {"$b$": "SCS"}, sweep=True, points=2, repeats=1)
    for shown in (result, result.table, result.runs, result.summary(), result.profile(), result.savings()):
        html = shown._repr_html_()
        assert "$b$" in html and "mathjax_ignore" in html.split(">")[0]


@pytest.mark.parametrize("picture", PICTURES)
def test_a_picture_is_labelled_and_needs_no_colour(result, plt, picture):
    _, ax = plt.subplots()
    assert getattr(result, picture)(ax=ax) is ax
    ax.figure.canvas.draw()
    assert ax.get_xlabel() and ax.get_ylabel()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "\N{ZERO WIDTH SPACE}_<b>\\$x^\\$"]
    assert len({line.get_marker() for line in ax.lines}) == len({line.get_linestyle() for line in ax.lines}) == 2


def test_the_pictures_show_the_numbers(result, plt):
    ratios, shares = result.plot_profile().lines[0].get_data()
    assert np.array_equal(shares, np.where(ratios < 4, 0.5, 0.75))
    assert np.allclose(result.plot_work_precision().lines[0].get_xydata(), [[1e-8, 3e-3]], atol=0)
    assert np.allclose(result.plot_scaling().lines[0].get_xydata(), [[50, 2.5e-3], [500, 3e-3]])


def test_work_against_precision_joins_a_solvers_tolerances(plt):
    result = ls.compare(ls.problem_suite("lasso", "small", "easy"), "CLARABEL", tolerance=[1e-8, 1e-2, 1e-5], repeats=1)
    [line] = result.plot_work_precision("iterations").lines
    assert (np.diff(line.get_xdata()) > 0).all() and (np.diff(line.get_ydata()) < 0).all()


@pytest.mark.parametrize("picture", PICTURES)
def test_a_picture_of_no_success_still_draws(plt, picture):
    ax = getattr(ls.compare(ls.norm_ball(None, [3, 4], 1.0), "OSQP"), picture)()
    ax.figure.canvas.draw()
    assert not any(np.any(line.get_ydata()) for line in ax.lines)


def test_a_missing_matplotlib_names_the_extra(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        result.plot_profile()
