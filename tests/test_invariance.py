"""Random mixes of terms give the same answer in other units, in another order, and with rows repeated."""

import numpy as np
import pytest
from catalogue import data
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import lsvariants as ls

M, N = 24, 6
seeded = settings(phases=[Phase.generate], max_examples=60, derandomize=True, deadline=None, database=None)
# Each loss, and the power of y's unit in its value.
LOSSES = {"squared": (ls.SquaredLoss, 2), "2": (ls.L2Loss, 1), "1": (ls.L1Loss, 1), "max": (ls.LinfLoss, 1)}
mixes = st.tuples(
    st.sampled_from([*LOSSES, "huber"]),
    st.sets(st.sampled_from(["l1", "ridge", "linf", "l2", "groups", "tv"]), max_size=3),
    st.sets(st.sampled_from(["box", "ball", "sum", "cone"]), max_size=2),
    st.sampled_from([None, None, "frobenius", "columnwise", "entrywise"]),
    st.booleans(),
)
seeds, units = st.integers(0, 10**6), st.floats(-8, 8).map(lambda power: 10.0**power)


def solve(mix, A, y, a=1.0, b=1.0, order=None, sample_weight=None):
    """The mix for a·A and b·y with the columns in this order; x and the objective are mapped back."""
    loss, penalties, constraints, uncertainty, intercept = mix
    order = np.arange(N) if order is None else np.array(order)
    place, unit, ramp = np.argsort(order), b / a, np.linspace(0.5, 1.5, N)[order]
    term, power = (ls.Huber(0.3 * b), 2) if loss == "huber" else (LOSSES[loss][0](), LOSSES[loss][1])
    strength = (0.1 if loss == "max" else 0.7) * b**power / unit
    terms = {
        "l1": ls.L1(strength, weights=ramp, name="l1"),
        "ridge": ls.Ridge(strength / unit, center=ramp * unit, name="ridge"),
        "linf": ls.Linf(strength, name="linf"),
        "l2": ls.L2(strength, name="l2"),
        "groups": ls.GroupLasso(strength, [place[:3], place[2:]], name="groups"),
        "tv": ls.TotalVariation(strength, edges=np.column_stack([place[:-1], place[1:]]), name="tv"),
        "box": ls.Box(-0.4 * unit, ramp * unit),
        "ball": ls.NormBall(2.5 * unit, p=1, name="ball"),
        "sum": ls.Equality(ramp, unit),
        "cone": ls.Cone(1 - ramp),
        "frobenius": ls.FrobeniusBall(0.2 * a),
        "columnwise": ls.Columnwise(0.2 * a * ramp),
        "entrywise": ls.Entrywise(0.05 * a * ramp),
    }
    fit = ls.Model(
        a * A[:, order],
        b * y,
        loss=term,
        penalties=[terms[name] for name in sorted(penalties)],
        constraints=[terms[name] for name in sorted(constraints)],
        uncertainty=terms.get("entrywise" if uncertainty and loss == "huber" else uncertainty),
        intercept=intercept,
        sample_weight=sample_weight,
    ).solve()
    return fit.x[place] / unit, fit.objective / b**power


def assert_same(mix, first, second):
    assert first[1] == pytest.approx(second[1], rel=1e-10)
    if mix[0] in ("squared", "2"):  # the other losses can leave x undetermined
        np.testing.assert_allclose(first[0], second[0], rtol=1e-7, atol=0)


@seeded
@given(mixes, seeds, units, units)
def test_units_do_not_matter(mix, seed, a, b):
    A, y = data(M, N, seed)
    assert_same(mix, solve(mix, A, y), solve(mix, A, y, a, b))


@seeded
@given(mixes, seeds, st.permutations(range(M)), st.permutations(range(N)))
def test_order_does_not_matter(mix, seed, rows, columns):
    A, y = data(M, N, seed)
    assert_same(mix, solve(mix, A, y), solve(mix, A[rows], y[rows], order=columns))


@seeded
@given(mixes.filter(lambda mix: mix[0] != "max"), seeds)
def test_an_integer_weight_is_a_repeated_row(mix, seed):
    (A, y), counts = data(M, N, seed), np.random.default_rng(seed).permutation(np.arange(M) % 4)
    repeated = solve(mix, np.repeat(A, counts, axis=0), np.repeat(y, counts))
    assert_same(mix, solve(mix, A, y, sample_weight=counts), repeated)


@pytest.mark.parametrize("loss", [*(kind() for kind, _ in LOSSES.values()), ls.Huber(0.3)], ids=repr)
def test_an_offset_in_y_only_moves_the_intercept(loss):
    A, y = data(M + 1, N)
    y = (y + 1e9) - 1e9  # as the offset rounds it
    plain, moved = (ls.Model(A, z, loss=loss, penalties=[ls.L1(0.3)], intercept=True).solve() for z in (y, y + 1e9))
    np.testing.assert_allclose(moved.x, plain.x, rtol=1e-9, atol=0)
    assert moved.intercept - 1e9 == pytest.approx(plain.intercept, abs=1e-6)
