"""Every function φ keeps what it states: its conjugate, its CVXPY form, its faces, its scaling and its traits."""

import importlib
import inspect
import pkgutil

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lsvariants import functions as f
from lsvariants.arrays import NO_ROWS

ROWS = 8
PAD = np.array([1, 0.5, 0, 2, 1, 1, 0.2])
EXAMPLES = {
    "1-norm": f.Absolute(),
    "deadzone": f.DeadzoneSum(0.6),
    "deadzone of no width": f.DeadzoneSum(0.0),
    "bounded 1-norm": f.Epigraph(f.Absolute()),
    "bounded 2-norm": f.Epigraph(f.GroupNorm()),
    "bounded deadzone": f.Epigraph(f.DeadzoneSum(0.3)),
    "bounded pinball": f.Epigraph(f.Pinball(0.3)),
    "bounded expectile": f.Epigraph(f.ExpectileSum(0.3, 0.7)),
    "envelope of a deadzone": f.Envelope(f.DeadzoneSum(0.6), 0.7),
    "envelope of a maximum": f.Envelope(f.Maximum(), 0.7),
    "envelope of a pinball": f.Envelope(f.Pinball(0.2), 0.7),
    "envelope of an expectile": f.Envelope(f.ExpectileSum(0.2, 0.8), 0.7),
    "envelope of a square": f.SmoothEnvelope(f.HalfSquare(), 0.7),
    "envelope of a 2-norm": f.SmoothEnvelope(f.GroupNorm(), 0.7),
    "envelope of huber": f.SmoothEnvelope(f.HuberSum(0.8), 0.7),
    "expectile": f.ExpectileSum(0.2, 0.8),
    "squared hinge": f.ExpectileSum(0.0, 1.0),
    "2-norm": f.GroupNorm(),
    "groups": f.GroupNorm([1, 3, 2, 2]),
    "square": f.HalfSquare(),
    "huber": f.HuberSum(0.8),
    "linear": f.Linear(),
    "maximum": f.Maximum(),
    "nonpositive": f.Nonpositive(),
    "opaque": f.Opaque(lambda z: cp.sum(cp.logistic(z)), is_constraint=False),
    "padded square": f.Padded(f.HalfSquare(), PAD),
    "padded 2-norm": f.Padded(f.GroupNorm(), PAD),
    "padded huber": f.Padded(f.HuberSum(0.8), PAD),
    "pinball": f.Pinball(0.2),
    "hinge": f.Pinball(0.0),
    "worst norm": f.WorstNorm(3, 0.7),
    "zero": f.Zero(),
}
every = pytest.mark.parametrize("name", EXAMPLES)
exact = pytest.mark.parametrize("name", [name for name, function in EXAMPLES.items() if function.is_exact])


def point(function, rng):
    """A z of the kind that the function is given: how far a residual may move is never negative."""
    z = rng.standard_normal(ROWS)
    spreads = ROWS // 2 if isinstance(function, f.Envelope) else function.epigraph_rows
    z[ROWS - spreads :] = 0.1 + np.abs(z[ROWS - spreads :])
    return z


def draws(function, count=30):
    """(rng, weight): one weight, and where the function takes them, one for each row with a zero among them."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        weight = 1.0 if function.is_linear_constraint else float(rng.uniform(0.5, 2))
        if seed % 2 and function.is_row_by_row and function.is_exact and not function.is_constraint:
            weight = rng.uniform(0.5, 2, ROWS) * (np.arange(ROWS) != 2)
        yield rng, weight


def faces(function, count=30):
    for rng, weight in draws(function, count):
        z, u = point(function, rng), function.nearest_multiplier(rng.standard_normal(ROWS), weight)
        face = function.locate(z, u, weight, rng.uniform(0.3, 3))
        yield rng, weight, face


def distance(function, z, u, weight):
    """Zero just when u is a subgradient at z."""
    nearest = function.nearest_multiplier(u, weight)
    return (
        abs(function.gap(z, nearest, weight)) + np.abs(nearest - u).max() + function.violation(z, weight, np.ones(ROWS))
    )


def in_cvxpy(function, weight, z):
    body = ROWS - function.epigraph_rows
    return function.expression(weight, z[:body], *(z[row] for row in range(body, ROWS)))


def test_every_function_has_an_example():
    modules = [importlib.import_module(f"{f.__name__}.{module.name}") for module in pkgutil.iter_modules(f.__path__)]
    classes = {cls for module in modules for name, cls in inspect.getmembers(module, inspect.isclass) if name[0] != "_"}
    concrete = {cls for cls in classes if issubclass(cls, f.Function) and not inspect.isabstract(cls)}
    assert concrete == set(map(type, EXAMPLES.values()))


@every
def test_its_value_is_that_of_its_cvxpy_expression(name):
    function = EXAMPLES[name]
    for rng, weight in draws(function, 4):
        for z in (
            point(function, rng),
            function.locate(*rng.standard_normal((2, ROWS)), 1.0, 1.0).z
            if function.is_constraint
            else 2 * point(function, rng),
        ):
            stated = in_cvxpy(function, weight, variable := cp.Variable(ROWS, value=z))
            assert stated.is_dcp()
            if function.is_constraint:
                assert (np.max(stated.violation()) > 1e-12) == (function.violation(z, weight, np.ones(ROWS)) > 1e-12)
                continue
            if len(stated.variables()) > 1:  # it is a minimum over variables of its own
                cp.Problem(cp.Minimize(stated), [variable == z]).solve(solver="CLARABEL")
            tolerance = 1e-6 if len(stated.variables()) > 1 else 1e-12
            assert function.value(z, weight) == pytest.approx(stated.value, rel=tolerance)


@exact
def test_fenchel_young(name):
    """The gap is f(z) + f*(u) − uᵀz: never negative, zero on a face, and with a conjugate that is free of z."""
    function = EXAMPLES[name]
    for rng, weight, face in faces(function):
        assert distance(function, face.z, face.u, weight) < 1e-12
        u = function.nearest_multiplier(2 * rng.standard_normal(ROWS), weight)
        assert function.gap(face.z, u, weight) > -1e-12
        z = function.locate(point(function, rng), np.zeros(ROWS), weight, 1.0).z  # in the domain
        rise = function.value(z, weight) - function.value(face.z, weight) - face.u @ (z - face.z)
        assert rise > -1e-12 and function.gap(z, face.u, weight) == pytest.approx(rise, abs=1e-11)


def tangent(face, rng, size):
    """A random step (dz, du) of the kind that the face allows."""
    dz, du = size * rng.standard_normal(ROWS), np.zeros(ROWS)
    du[face.active], dz[face.active] = dz[face.active], 0.0
    if face.tied is not None:
        dz[face.active] = size * rng.standard_normal() * face.tied
        du[face.active] -= face.tied * (face.tied @ du[face.active]) / len(face.tied)
    if face.normal is not None:
        dz[-1] += face.normal @ dz
        du += 0.2 * size * rng.uniform(-1, 1) * face.u
    return dz, du if face.curvature is None else du + face.curvature.times(dz)


def first_crossing(face, dz, du):
    crossed = face.blocking(dz, 0.0), face.dropping(du, 0.0)
    fraction = min(np.min(fractions, initial=np.inf) for _, fractions in crossed)
    return fraction, *(limits[fractions <= fraction * (1 + 1e-9)] for limits, fractions in crossed)


@exact
def test_a_short_step_follows_the_curvature(name):
    function, tried = EXAMPLES[name], 0
    for rng, weight, face in faces(function, 200):
        dz, du = tangent(face, rng, 1e-6)
        if all(first_crossing(face, far * dz, far * du)[0] > 1 for far in (1e3, -1e3)) and np.abs(du).max() < 1e-4:
            moved, tried = face.moved(dz, du, NO_ROWS, NO_ROWS), tried + 1
            assert_allclose([moved.z, moved.u], [face.z + dz, face.u + du], rtol=0, atol=1e-9)
            assert distance(function, moved.z, moved.u, weight) < 1e-12
    assert tried >= 10


@exact
def test_a_linear_face_ends_where_it_says(name):
    function = EXAMPLES[name]
    for rng, weight, face in faces(function):
        dz, du = tangent(face, rng, 2.0)
        fraction, blocked, dropped = first_crossing(face, dz, du)
        t = min(fraction, 1.0)
        moved = face.moved(t * dz, t * du, blocked, dropped)
        if face.is_nonlinear or moved.is_nonlinear or isinstance(function, f.Epigraph) and face.normal is None:
            continue  # these limits are only estimates
        assert distance(function, face.z + t * dz, face.u + t * du, weight) < 1e-11
        assert_allclose([moved.z, moved.u], [face.z + t * dz, face.u + t * du], rtol=0, atol=1e-11)
        if fraction < 0.9:
            assert distance(function, face.z + (t + 0.1) * dz, face.u + (t + 0.1) * du, weight) > 1e-11


@exact
def test_a_face_follows_a_growing_weight(name):
    function = EXAMPLES[name]
    for _, _, face in faces(function, 6) if not function.is_constraint else ():
        assert not face.dropping(0.5 * face.u, 1e-12, growth=0.5)[0].size
        moved = face.moved(np.zeros(ROWS), 0.5 * face.u, NO_ROWS, NO_ROWS, growth=0.5)
        assert_allclose([moved.z, moved.u], [face.z, 1.5 * face.u], atol=1e-12)


@every
def test_rescaling_changes_only_the_units(name):
    function = EXAMPLES[name]
    for rng, weight in draws(function, 4):
        z, unit = point(function, rng), 2.0 ** rng.integers(-9, 9, ROWS)
        if not function.separable:
            unit[: ROWS - function.epigraph_rows] = unit[0]
        scaled, new_weight = function.rescaled(weight, unit, 32.0)
        assert 32 * scaled.value(z / unit, new_weight) == pytest.approx(function.value(z, weight), rel=1e-12)
        assert (scaled.violation(z / unit, new_weight, 1 / unit) > 0) == (function.violation(z, weight, unit) > 0)
        if function.is_exact:
            face = function.locate(z, np.zeros(ROWS), weight, 1.0)
            assert distance(scaled, face.z / unit, face.u * unit / 32, new_weight) < 1e-9


def from_parts(parts, z):
    """Σ max over lower ≤ u ≤ upper of u·(z − shift) − ½κu²."""
    total = 0.0
    for lower, upper, kappa, shift in parts:
        u = np.clip((z - shift) / (kappa + 1e-100), lower, upper)
        total += np.sum(u * (z - shift) - kappa * u * u / 2)
    return total


@pytest.mark.parametrize("name", [name for name, function in EXAMPLES.items() if not function.is_constraint])
def test_its_traits_hold(name):
    function = EXAMPLES[name]
    for rng, weight in draws(function, 6):
        z, odd = point(function, rng), np.arange(ROWS) % 2
        value = function.value(z, weight)

        def at(z, weight=weight):
            return pytest.approx(function.value(z, weight), rel=1e-12, abs=1e-12)

        if function.is_nonnegative:
            assert value >= 0 and at(0 * z) == 0
            with np.errstate(divide="ignore", invalid="ignore"):
                radii = function.sublevel_radius(value, np.float64(1) * weight, ROWS)
            assert not np.linalg.norm(z / radii) > 1 + 1e-12
        if function.degree and function.linear_beyond in (0, np.inf):
            assert at(3 * z) == 3**function.degree * value
        if function.norm_order:
            assert at(z, 1.0) == np.linalg.norm(z, function.norm_order)
        if function.is_even:
            assert at(z * rng.choice([-1, 1], ROWS)) == value
        if function.rotation_invariant:
            assert at(np.linalg.qr(rng.standard_normal((ROWS, ROWS)))[0] @ z, 1.0) == function.value(z, 1.0)
        if function.is_row_by_row and function.is_exact:
            assert at(z * odd) == value - function.value(z * (1 - odd), weight)
        if function.is_quadratic:
            assert distance(function, z, weight * z, weight) < 1e-12
        if function.linear_beyond < np.inf:
            far = [function.value(z + np.eye(ROWS)[0] * k * 100, weight) for k in (1, 2, 3)]
            assert far[0] + far[2] == pytest.approx(2 * far[1], rel=1e-12)
        if parts := function.conjugate_parts(weight):
            assert from_parts(parts, z) == pytest.approx(value, rel=1e-12)


@exact
def test_the_traits_of_its_faces_hold(name):
    function = EXAMPLES[name]
    assert function.is_polyhedral == all(face.curvature is None for _, _, face in faces(function))
    assert all(np.all((face.room() + np.zeros(ROWS))[face.active] > -1e-12) for _, _, face in faces(function))
    if function.kinked_at_zero and not function.is_constraint:
        inside = np.mean([face.u / weight for _, weight, face in faces(function) if not np.ndim(weight)], axis=0)
        assert len(function.locate(np.zeros(ROWS), inside, 1.0, 1.0).active) == ROWS
    if function.uses_few_rows:
        assert np.count_nonzero(function.locate(np.arange(1.0, ROWS + 1), np.zeros(ROWS), 1.0, 9.0).u) == 1
