"""The figures show the right numbers, in the right places, under the user's own names."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import catalogue
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import lsvariants as ls
from lsvariants.plot import widgets

A, y = catalogue.data()
A2, y2 = catalogue.data(12, 2)
NAMES = ["a_b$", "$x^$", "<b>", 'it\'s "q"', "_hidden", r"\frac{", r"a\$b", "50% & #1"]
FRAME = pd.DataFrame(A, columns=NAMES)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def drawn(ax, label):
    (artist,) = [artist for artist in [*ax.lines, *ax.patches] if artist.get_label().startswith(label)]
    return artist.get_xydata() if artist in ax.lines else artist.get_xy()


def area(points):
    first, second = points.T
    return abs(first @ np.roll(second, 1) - second @ np.roll(first, 1)) / 2


def rendered_text(ax):
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    texts = ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
    return " | ".join("".join(text.itertext()) for text in texts)


def robust(name=None):
    return ls.Model(A, y, uncertainty=ls.FrobeniusBall(0.5, name=name))


def fits():
    return {name: ls.lasso(A, y, gamma).solve() for gamma, name in enumerate(NAMES, 1)}


def named_penalties(*names):
    return ls.Model(A, y, penalties=[kind(1.0, name=n) for kind, n in zip([ls.L1, ls.Ridge], names, strict=False)])


# Each figure, and the awkward names that it must show.
FIGURES = {
    "bootstrap": (lambda **k: ls.plot.bootstrap(ls.bootstrap(ls.lasso(FRAME, y, 1), samples=5), **k), NAMES),
    "path": (lambda **k: ls.plot.path(ls.lasso(FRAME, y).sweep(points=5), **k), NAMES),
    "coefficients": (lambda **k: ls.plot.coefficients(ls.lasso(FRAME, y, 1).solve(), **k), NAMES),
    "histogram": (lambda **k: ls.plot.histogram(fits(), **k), NAMES),
    "signal": (lambda **k: ls.plot.signal(pd.Series(y, name="$y$"), fits(), **k), [*NAMES, "$y$"]),
    "image": (lambda **k: ls.plot.image(ls.total_variation(None, np.eye(3)), {NAMES[0]: np.ones(9)}, **k), NAMES[:1]),
    "geometry": (lambda **k: ls.plot.geometry(ls.lasso(FRAME.iloc[:, :2], y, 5), **k), NAMES[:2]),
    "worst_case": (lambda **k: ls.plot.worst_case(robust("$e$"), fits(), **k), [*NAMES, "$e$"]),
    "errors": (lambda **k: ls.plot.errors(ls.monte_carlo(robust(), fits(), 20), **k), NAMES),
    "pareto": (lambda **k: ls.plot.pareto(ls.pareto(named_penalties("$g$"), points=5), **k), ["$g$"]),
    "pareto surface": (
        lambda **k: ls.plot.pareto(ls.pareto(named_penalties(*NAMES[:2]), points=3), **k),
        NAMES[:2],
    ),
    "cross_validation": (
        lambda **k: ls.plot.cross_validation(ls.cross_validate(named_penalties("$g$"), points=4), **k),
        ["$g$"],
    ),
}


def test_no_figure_is_missed():
    assert {name.split()[0] for name in FIGURES} == set(ls.plot.__all__) - {"sliders"}


@pytest.mark.parametrize("name", FIGURES)
def test_names_come_out_as_text_on_labelled_axes(name):
    draw, names = FIGURES[name]
    ax = draw()
    assert ax.get_xlabel() and (ax.get_ylabel() or name == "bootstrap") or name == "image"  # their ticks are names
    text = rendered_text(ax)
    assert [name for name in names if name not in text] == []


@pytest.mark.parametrize("name", FIGURES)
def test_the_given_axes_are_used_and_no_figure_is_opened(name):
    ax = Figure().add_subplot(projection="3d" if "surface" in name else None)
    assert FIGURES[name][0](ax=ax) is ax
    assert ax.has_data() and not plt.get_fignums()


def test_importing_the_package_loads_no_plotting_library():
    script = (
        "import sys, lsvariants; print('lsvariants.plot' in sys.modules); "
        "lsvariants.plot; print({'matplotlib', 'ipywidgets'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "set()"]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        ls.plot.coefficients([1, 2])
    with pytest.raises(ImportError, match="'notebooks' extra"):
        ls.plot.sliders(ls.lasso(A, y))


def test_a_path_is_drawn_in_order_whatever_the_order_of_the_grid():
    ax = ls.plot.path(ls.lasso(None, [3, -1]).sweep(gamma=[2, 0, 0.5]))
    np.testing.assert_allclose(drawn(ax, "x[0]"), [[0, 3], [0.5, 2.5], [2, 1]])
    np.testing.assert_allclose(drawn(ax, "x[1]"), [[0, -1], [0.5, -0.5], [2, 0]])


@pytest.mark.parametrize(
    "grid, scale",
    [(np.geomspace(0.01, 10, 9), "log"), (np.linspace(0.01, 10, 9), "linear"), ([0, 0.01, 0.1, 1, 10], "symlog")],
)
def test_the_axis_suits_the_grid(grid, scale):
    assert ls.plot.path(ls.ridge(A, y).sweep(gamma=grid)).get_xscale() == scale


def test_groups_share_a_style_and_differ_in_more_than_colour():
    groups = [NAMES[:3], NAMES[3:6], NAMES[6:]]
    curves = ls.plot.path(ls.group_lasso(FRAME, y, groups=groups).sweep(points=4), groups=groups).lines[1:]
    colours = [curve.get_color() for curve in curves]
    assert [colours.index(colour) for colour in colours] == [0, 0, 0, 3, 3, 3, 6, 6]
    assert curves[0].get_linestyle() != curves[3].get_linestyle()


def test_a_product_sweep_has_a_curve_for_each_value_of_the_other_parameter():
    path = ls.fused_lasso(None, [4, 0]).sweep(gamma_tv=[0, 1, 2], gamma_l1=[0, 1])
    np.testing.assert_allclose(drawn(ls.plot.path(path), "x[0]")[:, 1], [4, 3, 2, np.nan, 3, 2, 1])
    across = ls.plot.path(path, against="gamma_l1")
    np.testing.assert_allclose(drawn(across, "x[0]")[:, 1], [4, 3, np.nan, 3, 2, np.nan, 2, 1])


def test_vector_parameters_and_right_hand_sides_get_an_axis():
    assert ls.plot.path(ls.ridge(A, y, 1).sweep(y=[y, 2 * y])).get_xlabel() == "right-hand side"
    path = ls.robust_columnwise(A, y, np.arange(1, 9)).sweep(points=3)
    assert ls.plot.path(path).get_xlabel() == "largest radius"


def test_only_the_largest_of_many_coefficients_are_named():
    legend = ls.plot.path(ls.ridge(None, np.arange(40)).sweep(gamma=[1, 2])).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [f"x[{j}]" for j in range(28, 40)]


def test_stems_are_matched_by_column_name():
    ax = ls.plot.coefficients({"one": pd.Series({"a": 1, "b": 2}), "two": pd.Series({"b": 4, "a": 3})})
    assert drawn(ax, "two")[:, 1].tolist() == [3, 4]


def test_a_histogram_counts_every_coefficient_with_zero_in_the_middle():
    counts = ls.plot.histogram([-3, 0, 0, 0.1, 2], bins=3).patches[-1].get_data().values
    assert counts.tolist() == [1, 3, 1]


def test_a_signal_shows_the_predictions_against_the_index():
    series = pd.Series(y, index=pd.Index(np.arange(30.0)[::-1], name="time"))
    fit = ls.ridge(A, series, 1, intercept=True).solve()
    ax = ls.plot.signal(series, fit)
    np.testing.assert_allclose(drawn(ax, "fit"), np.c_[np.arange(30), fit.predict(A)[::-1]])
    assert ax.get_xlabel() == "time"


def test_the_tangent_touches_the_pareto_curve_from_below():
    curve = ls.pareto(ls.ridge(A, y))
    gamma = curve.gamma[20]
    tangent = drawn(ls.plot.pareto(curve, at=1.001 * gamma), "tangent")
    x = np.linalg.solve(A.T @ A + gamma * np.eye(8), A.T @ y)
    np.testing.assert_allclose(tangent[1], [x @ x / 2, np.sum((A @ x - y) ** 2) / 2])
    np.testing.assert_allclose(tangent @ [gamma, 1], (curve.loss + gamma * curve.penalty).min())


def test_the_tangent_plane_touches_the_surface_from_below():
    surface = ls.pareto(named_penalties("one", "two"), points=4)
    one, two = surface.gamma[6]
    plane = np.transpose(ls.plot.pareto(surface, at={"two": two, "one": one}).lines[0].get_data_3d())
    np.testing.assert_allclose(plane @ [one, two, 1], (surface.loss + surface.penalty @ [one, two]).min())
    with pytest.raises(ValueError, match="three-dimensional"):
        ls.plot.pareto(surface, ax=Figure().add_subplot())


def test_worst_case_lines_follow_the_formula():
    a, X = np.linspace(0.1, 0.8, 8), np.random.default_rng(0).standard_normal((3, 8))
    ax = ls.plot.worst_case(ls.robust_columnwise(A, y, a), {"one": X[0], "several": X}, radii=[0, 1.6])
    nominal = np.linalg.norm(A @ X[0] - y)
    np.testing.assert_allclose(drawn(ax, "one"), [[0, nominal], [1.6, nominal + 2 * a @ np.abs(X[0])]])
    assert len(ax.lines) == 1 + 3 + 1


@pytest.mark.parametrize("ratios", [0.5, [0.2, 1.0], np.linspace(0.1, 1, 7)])
def test_cross_validation_marks_its_choices(ratios):
    result = ls.cross_validate(ls.elastic_net(A, y), gamma=np.geomspace(0.01, 30, 8), l1_ratio=ratios)
    ax = ls.plot.cross_validation(result)
    np.testing.assert_allclose(drawn(ax, "best"), [[result.best["gamma"], result.mean_error.min()]])
    assert drawn(ax, "one_se")[0, 0] == result.one_se["gamma"]


@pytest.mark.parametrize(
    "constraint, expected",
    [
        (ls.Box([-1, 0], [0.5, 1]), 1.5),
        (ls.NormBall(1.0, p=1), 2.0),
        (ls.NormBall(1.0), np.pi),
        (ls.Budget(ls.Linf(), 0.5), 1.0),
        (lambda x: cp.sum_squares(cp.multiply([1, 2], x)) <= 1, np.pi / 2),
    ],
)
def test_the_feasible_set_has_its_true_area(constraint, expected):
    ax = ls.plot.geometry(ls.Model(A2, y2, constraints=[constraint]), path=False)
    assert area(drawn(ax, "feasible set")) == pytest.approx(expected, rel=5e-3)


def test_a_simplex_is_a_segment():
    points = drawn(ls.plot.geometry(ls.simplex(A2, y2, total=2)), "feasible set")
    np.testing.assert_allclose(points.sum(axis=1), 2)
    np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], [[0, 0], [2, 2]], atol=1e-9)


@pytest.mark.parametrize("units", [[1, 1], [1e-9, 1e-9], [1e6, 1e-3]])
@pytest.mark.parametrize("matrix", [np.array, sparse.csr_array])
def test_the_ball_and_the_level_set_pass_through_the_solution(units, matrix):
    weights = np.arange(1.0, 13)
    model = ls.lasso(matrix((A2 + 1) * units), y2, penalty_weights=units, intercept=True, sample_weight=weights)
    ax, fit = ls.plot.geometry(model, gamma=30), model.solve(gamma=30)
    np.testing.assert_allclose(drawn(ax, "solution"), [fit.x])
    np.testing.assert_allclose(np.abs(drawn(ax, "penalty's ball")) @ units, np.abs(fit.x) @ units, rtol=1e-6)
    residuals = drawn(ax, "_level set") @ ((A2 + 1) * units).T - y2
    residuals -= np.average(residuals, axis=1, weights=weights)[:, None]  # the best intercept
    np.testing.assert_allclose(residuals**2 @ weights, fit.residual**2 @ weights, rtol=1e-4)


@pytest.mark.parametrize("tilt", [0.15, 1e-3, 1e-5])
def test_the_level_set_of_an_ill_conditioned_model_is_its_whole_ellipse(tilt):
    A = np.array([[1, 1], [1, 1 + tilt]])
    model = ls.ridge(A, A @ [2.2, -1], tilt**2)
    curve, fit = drawn(ls.plot.geometry(model, path=False, limits=[(-9, 9), (-9, 9)]), "_level set"), model.solve()
    radius = np.linalg.norm(fit.residual)
    np.testing.assert_allclose(np.linalg.norm((curve - [2.2, -1]) @ A.T, axis=1), radius, rtol=1e-4)
    np.testing.assert_allclose(curve[[0, -1]], [fit.x, fit.x], rtol=1e-4)
    assert area(curve) == pytest.approx(np.pi * radius**2 / tilt, rel=2e-3)


def test_the_level_set_of_a_singular_model_is_two_lines_across_the_window():
    ax = ls.plot.geometry(ls.ridge([[1, 2]], [4], 3), limits=[(-2, 2), (-2, 3)])
    curve = drawn(ax, "_level set")
    in_view = (np.abs(curve[:, 0]) <= 2) & (np.abs(curve[:, 1] - 0.5) <= 2.5)
    np.testing.assert_allclose(np.abs(curve[in_view] @ [1, 2] - 4), 1.5, rtol=1e-4)
    assert curve[:, 0].min() < -2 and curve[:, 0].max() > 2


def test_the_level_set_of_a_one_norm_has_its_corners():
    ax = ls.plot.geometry(ls.Model(None, [3, 2], loss=ls.L1Loss(), constraints=[ls.Box(-1, 1)]), limits=[(-9, 9)] * 2)
    assert area(drawn(ax, "_level set")) == pytest.approx(2 * 3**2, rel=2e-3)


LONG = [f"average monthly household spending in region {j} on heating, in constant euros" for j in range(8)]
WIDE = pd.DataFrame(A, columns=LONG)


def long_fits():
    return dict(zip(LONG[:3], fits().values(), strict=False))


WITH_LONG_NAMES = {
    "path": lambda: ls.plot.path(ls.lasso(WIDE, y).sweep(points=5)),
    "groups": lambda: ls.plot.path(ls.ridge(WIDE, y).sweep(points=5), groups=np.arange(8) // 2),
    "coefficients": lambda: ls.plot.coefficients(ls.lasso(WIDE, y, 1).solve()),
    "histogram": lambda: ls.plot.histogram(long_fits()),
    "signal": lambda: ls.plot.signal(pd.Series(y, name=LONG[0]), long_fits()),
    "geometry": lambda: ls.plot.geometry(ls.lasso(WIDE.iloc[:, :2], y, 5)),
    "worst_case": lambda: ls.plot.worst_case(robust(LONG[0]), long_fits()),
    "errors": lambda: ls.plot.errors(ls.monte_carlo(robust(), long_fits(), 20)),
    "pareto": lambda: ls.plot.pareto(ls.pareto(named_penalties(LONG[0]), points=5)),
    "cross_validation": lambda: ls.plot.cross_validation(ls.cross_validate(named_penalties(LONG[0]), points=4)),
    "profile": lambda: ls.compare(ls.ridge(A, y, 1), dict.fromkeys(LONG[:2], "SCS"), repeats=1).plot_profile(),
}


@pytest.mark.parametrize("name", WITH_LONG_NAMES)
def test_long_names_leave_room_for_the_picture_and_stay_distinct(name):
    ax = WITH_LONG_NAMES[name]()
    ax.figure.draw_without_rendering()
    page, whole = ax.figure.bbox.padded(2), ax.get_tightbbox()
    assert page.contains(*whole.min) and page.contains(*whole.max)
    assert min(ax.get_position().size) > 0.45
    labels = [label.get_text() for label in (ax.get_legend().get_texts() if ax.get_legend() else ax.get_xticklabels())]
    assert len(set(labels)) == len(labels)


def test_the_drawn_path_is_the_ridge_path():
    points = drawn(ls.plot.geometry(ls.ridge(A2, y2, 1)), "path over gamma")
    gradients = (points @ A2.T - y2) @ A2  # which is −γx
    np.testing.assert_allclose(gradients[:, 0] / points[:, 0], gradients[:, 1] / points[:, 1])


def two_variable_terms():
    # Three examples need a third column.
    examples = catalogue.terms(A2)
    return {
        name: term
        for name, term in examples.items()
        if name not in ("overlapping groups", "graph", "trend", "uneven trend")
    } | {
        "own affine constraint": ls.CustomConstraint(lambda x: [x[0] <= x[1], cp.sum(x) == 1]),
        "inequality": ls.Inequality([[1, 1]], 1),
        "second-order cone": ls.SecondOrderCone([[1, 0]], c=[0, 0.5]),
    }


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("name", two_variable_terms())
def test_every_term_has_a_geometry_with_its_solution_in_view(name, intercept):
    model = catalogue.model_with(A2, y2, two_variable_terms()[name], intercept=intercept)
    ax = ls.plot.geometry(model, path=not intercept, ax=Figure().add_subplot())
    ((first, second),) = drawn(ax, "solution")
    assert ax.get_xlim()[0] < first < ax.get_xlim()[1] and ax.get_ylim()[0] < second < ax.get_ylim()[1]
    assert any(len(line.get_xdata()) > 4 for line in ax.lines if line.get_zorder() == 1)
    assert ax.patches or not model.constraints


def test_sliders_start_at_the_models_values_and_solve_again():
    model = ls.Model(A, y, loss=ls.Huber(0.3), penalties=[ls.ElasticNet(2.0, 0.7), ls.TotalVariation(name="<b>")])
    box = ls.plot.sliders(model)
    assert list(box.sliders) == ["delta", "gamma", "l1_ratio", "<b>"]
    assert [box.fit.parameters[name] for name in ("delta", "gamma", "l1_ratio")] == [0.3, 2.0, 0.7]
    assert box.children[3].children[0].value == "&lt;b&gt;"
    before = bytes(box.children[-1].value)
    box.sliders["gamma"].index = len(box.sliders["gamma"].options) - 1
    assert not box.fit.x.any() and bytes(box.children[-1].value) != before
    assert model.values()["gamma"] == 2.0 and not plt.get_fignums()


def test_sliders_take_grids_fixed_values_and_a_picture():
    seen = []
    model = ls.fused_lasso(None, [9, 9])
    box = ls.plot.sliders(model, lambda fit, ax: seen.append(fit.x), gamma_tv=[0, 1], gamma_l1=1, y=[4, 0])
    box.sliders["gamma_tv"].index = 0
    np.testing.assert_allclose(seen, [[2, 0], [3, 0]], atol=1e-9)
    assert list(box.sliders) == ["gamma_tv"]


def test_a_radius_per_column_slides_in_proportion():
    box = ls.plot.sliders(ls.robust_columnwise(A2, y2, [0.1, 0.3]))
    box.sliders["radius"].index = 0
    radius = box.fit.parameters["radius"]
    assert radius[1] == pytest.approx(3 * radius[0]) and radius[1] < 0.3


def test_the_solution_stays_in_the_picture_under_a_slider(monkeypatch):
    seen = []
    monkeypatch.setattr(widgets, "geometry", lambda *a, **k: seen.append(ls.plot.geometry(*a, **k)))
    slider = ls.plot.sliders(ls.simplex(A2, y2, 1.0), total=[1, 1.01, 50]).sliders["total"]
    for stop in (1, 2, 0):
        slider.index = stop
    windows = np.array([[ax.get_xlim(), ax.get_ylim()] for ax in seen])
    solutions = np.vstack([drawn(ax, "solution") for ax in seen])
    assert len(seen) == 4 and (windows[..., 0] < solutions).all() and (solutions < windows[..., 1]).all()
    np.testing.assert_allclose(windows[0], windows[1])  # and the axes move only when they must


def test_a_picture_that_fails_gives_way_to_its_error():
    def draw(fit, ax):
        ax.plot(fit.x)
        ax.set_title(str(fit.support[0]))

    box = ls.plot.sliders(ls.lasso(None, [3, 1], 1.0), draw, gamma=[1.0, 5.0])
    status, picture = box.children[-2:]
    box.sliders["gamma"].index = 1
    assert "IndexError" in status.value and np.ptp(plt.imread(io.BytesIO(picture.value))) == 0
    box.sliders["gamma"].index = 0
    assert "objective" in status.value and np.ptp(plt.imread(io.BytesIO(picture.value))) > 0
    with pytest.raises(IndexError):
        ls.plot.sliders(ls.lasso(None, [3, 1], 5.0), draw, gamma=[1.0, 5.0])


def test_an_infeasible_stop_is_reported_and_the_sliders_go_on():
    box = ls.plot.sliders(ls.basis_pursuit(A, y, 5.0), bound=[0.0, 5.0])
    box.sliders["bound"].index = 0
    assert box.fit is None and "objective" not in box.children[-2].value
    box.sliders["bound"].index = 1
    assert np.linalg.norm(box.fit.residual) == pytest.approx(5)


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: ls.plot.path(ls.lasso(A, y, 1).solve()), TypeError, "path must be a Path"),
        (lambda: ls.plot.path(ls.lasso(A, y).sweep(points=2), against="k"), ValueError, "against"),
        (lambda: ls.plot.path(ls.lasso(A, y).sweep(points=2), groups=[0, 1]), ValueError, "groups"),
        (lambda: ls.plot.coefficients(ls.lasso(A, y, 1)), TypeError, "fits must be a Solution"),
        (lambda: ls.plot.coefficients({"a": [1], "b": [1, 2]}), ValueError, "fits has 2 entries"),
        (lambda: ls.plot.coefficients([1], ax=[]), TypeError, "ax must"),
        (lambda: ls.plot.histogram({}), ValueError, "empty"),
        (lambda: ls.plot.histogram([1], bins=10**10), ValueError, "bins"),
        (lambda: ls.plot.signal(y, y, t=[1, 2]), ValueError, "t must"),
        (lambda: ls.plot.geometry(ls.lasso(A, y, 1)), ValueError, "two variables"),
        (lambda: ls.plot.geometry(ls.lasso(A2, y2)), ValueError, "no value for gamma"),
        (lambda: ls.plot.geometry(ls.lasso(A2, y2, 1), limits=[1, 2]), ValueError, "limits"),
        (lambda: ls.plot.worst_case(ls.lasso(A, y, 1), np.zeros(8)), ValueError, "uncertainty"),
        (lambda: ls.plot.worst_case(ls.robust_frobenius(A, y), np.zeros(8)), ValueError, "radii"),
        (lambda: ls.plot.sliders(ls.nonnegative(A, y)), ValueError, "no parameter"),
        (lambda: ls.plot.sliders(ls.lasso(A, y), gama=[1, 2]), ValueError, "gama"),
    ],
)
def test_a_bad_call_says_why_and_opens_no_figure(call, error, words):
    with pytest.raises(error, match=words):
        call()
    assert not plt.get_fignums()
