"""Whatever users bring is either read rightly or refused by name."""

import copy
import pickle
from decimal import Decimal
from fractions import Fraction

import catalogue
import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lsvariants as ls
from lsvariants import inputs
from lsvariants.functions import Absolute
from lsvariants.terms import Affine, Penalty, Piece

RNG = np.random.default_rng(0)
A, y = RNG.integers(0, 9, (12, 4)).astype(float), RNG.integers(0, 9, 12).astype(float)
COLUMNS, ROWS = list("abcd"), [f"r{i}" for i in range(12)]
FRAME, SERIES = pd.DataFrame(A, ROWS, COLUMNS), pd.Series(y, ROWS)
RAMP, P = np.array([0.1, 0.2, 0.4, 0.8]), A[:5].T @ A[:5]
RIDGE = np.linalg.solve(A.T @ A + np.eye(4), A.T @ y)
FORMATS = [
    getattr(sparse, f"{f}_{k}") for f in ("csr", "csc", "coo", "bsr", "dia", "dok", "lil") for k in ("array", "matrix")
]
DTYPES = ["f2", "f4", ">f8", np.longdouble, "i1", "u1", "u8", "i8", object]


def spoilt(array, value, dtype=float):
    array = np.array(array, dtype=dtype)
    array[(3, 1)[: array.ndim]] = value
    return array


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda a: tuple(map(tuple, a.reshape(12, -1))),
        lambda a: np.asmatrix(a.reshape(12, -1)),
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=0)[::2],
        np.ma.masked_invalid,
        np.vectorize(Fraction, otypes=[object]),
        np.vectorize(Decimal, otypes=[object]),
        pd.DataFrame,
        *(lambda a, t=t: pd.DataFrame(a).astype(t) for t in ("Int64", "Float32", object, pd.SparseDtype(float, 0))),
        *(lambda a, t=t: a.astype(t) for t in DTYPES),
        *(lambda a, f=f: f(a.reshape(12, -1)) for f in FORMATS),
    ],
)
def test_every_container_gives_the_closed_form(convert):
    np.testing.assert_allclose(ls.ridge(convert(A), convert(y), 1).solve().x, RIDGE, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.asmatrix, pd.DataFrame, np.int8, *FORMATS])
def test_a_piece_takes_a_matrix_in_any_form(convert):
    class Own(Penalty):
        def scaled_pieces(self, data, strength):
            return [Piece(Absolute(), Affine.of_x(convert(A[:3]), data.n, [[1], [2], [3]]), strength)]

    model, center = ls.Model(A, y, penalties=Own(2.0), intercept=True), np.linalg.lstsq(A[:3], [1, 2, 3])[0]
    expected = ls.Model(A, y, penalties=ls.L1(2.0, matrix=A[:3], center=center), intercept=True).solve()
    np.testing.assert_allclose(model.solve().x, expected.x, atol=1e-9)
    exec(model.code(), names := {"A": A, "y": y})
    assert names["problem"].value == pytest.approx(expected.objective)


def test_booleans_are_numbers():
    np.testing.assert_allclose(ls.least_squares(A > 4, y > 4).solve().x, np.linalg.lstsq(1.0 * (A > 4), y > 4)[0])


def test_a_sparse_matrix_is_never_made_dense():
    n = 200_000  # dense, it would take 320 GB
    model = ls.lasso(2 * sparse.eye_array(n, format="dia"), np.arange(n) == 7, gamma=1)
    fit = model.solve()
    assert sparse.issparse(model.data.A) and fit.support.tolist() == [7] and fit.x[7] == pytest.approx(0.25)


def test_no_matrix_is_the_identity():
    np.testing.assert_allclose(ls.box(None, y[:, None], lower=np.full((12, 1), 2), upper=5).solve().x, y.clip(2, 5))


def by_column(values):
    return pd.Series(values, COLUMNS)


def acting_on_x(values, index=("u", "v")):
    return pd.DataFrame(values, list(index), COLUMNS)


def by_row(values):
    return pd.Series(values, ["u", "v"])


# Each takes a function that it applies to every pandas argument but A.
LABELLED = {
    "y": lambda f: ls.ridge(FRAME, f(SERIES), 1),
    "y as a frame": lambda f: ls.ridge(FRAME, f(SERIES).to_frame(), 1),
    "sample_weight": lambda f: ls.ridge(FRAME, y, 1, sample_weight=f(SERIES)),
    "sample_weight by y": lambda f: ls.ridge(A, SERIES, 1, sample_weight=f(SERIES)),
    "denoising": lambda f: ls.box(None, SERIES, upper=f(SERIES / 2)),
    "bounds": lambda f: ls.box(FRAME, y, f(by_column(RAMP / 2)), f(by_column(RAMP))),
    "center": lambda f: ls.norm_ball(FRAME, y, 0.1, f(by_column(RAMP))),
    "penalty_weights": lambda f: ls.lasso(FRAME, y, 20, penalty_weights=f(by_column(RAMP))),
    "elastic net": lambda f: ls.elastic_net(FRAME, y, 20, penalty_weights=f(by_column(RAMP))),
    "groups": lambda f: ls.group_lasso(FRAME, y, 20, f(by_column(list("pqqq")))),
    "group weights": lambda f: ls.group_lasso(FRAME, y, 9, list("uvvv"), penalty_weights=f(by_row([1, 5]))),
    "radius": lambda f: ls.robust_columnwise(FRAME, y, f(by_column(5 * RAMP))),
    "G": lambda f: ls.cone(FRAME, y, f(acting_on_x([[1, -9, 0, 0], [0, 0, -1, 0]]))),
    "P": lambda f: ls.robust_stochastic(FRAME, y, f(acting_on_x(P, COLUMNS))),
    "P with a plain A": lambda f: ls.robust_stochastic(A, y, f(acting_on_x(P, COLUMNS))[COLUMNS]),
    "d": lambda f: ls.Model(FRAME, y, constraints=ls.Equality(acting_on_x(A[:2]), f(by_row([1, 2])))),
    "h": lambda f: ls.Model(FRAME, y, constraints=ls.Inequality(f(acting_on_x(A[:2])), by_row([1, 2]))),
    "c": lambda f: ls.Model(FRAME, y, constraints=ls.SecondOrderCone(A[:2], c=f(by_column(RAMP)))),
    "row weights": lambda f: ls.Model(
        FRAME, y, penalties=ls.L1(9, matrix=acting_on_x(A[:2]), weights=f(by_row([0, 5])))
    ),
    "scale": lambda f: ls.Model(FRAME, y, uncertainty=ls.UniformNoise(f(by_column(9 * RAMP)))),
    "matrices": lambda f: ls.Model(FRAME, y, uncertainty=ls.Samples([f(FRAME), f(FRAME**2)])),
}


def backwards(labelled):
    return labelled.iloc[::-1] if labelled.ndim == 1 else labelled.iloc[::-1, ::-1]


@pytest.mark.parametrize("name", LABELLED)
def test_pandas_objects_are_aligned_by_label_and_only_once(name):
    expected, model = LABELLED[name](lambda same: same).solve().x, LABELLED[name](backwards)
    for twin in (model, model.replace(), pickle.loads(pickle.dumps(model)).replace()):
        np.testing.assert_allclose(twin.solve().x, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("name", [name for name in LABELLED if name != "P with a plain A"])
def test_labels_that_do_not_match_are_refused(name):
    with pytest.raises(ValueError, match="labels"):
        LABELLED[name](lambda labelled: labelled.rename(str.upper, axis=labelled.ndim - 1))


def test_values_given_later_are_aligned_too():
    model, radius = ls.robust_columnwise(FRAME, y), by_column(5 * RAMP)
    expected = model.solve(radius=5 * RAMP, y=y).x
    np.testing.assert_allclose(model.solve(radius=backwards(radius), y=backwards(SERIES)).x, expected)
    np.testing.assert_allclose(model.solve(radius=backwards(radius).to_dict()).x, expected)
    path = model.sweep(radius=[backwards(radius)], y=backwards(SERIES.to_frame().T))
    np.testing.assert_allclose(path.x, [expected], atol=1e-10)
    np.testing.assert_allclose(model.sweep(radius=[radius], y=backwards(SERIES).to_dict()).x, [expected], atol=1e-10)


def test_the_keys_of_a_dict_are_positions_if_the_columns_have_no_names():
    np.testing.assert_array_equal(ls.box(None, [9, 9], upper={1: 5, 0: 2}).solve().x, [2, 5])
    with pytest.raises(ValueError, match="labels of upper"):
        ls.box(None, [9, 9], upper={"b": 5, "a": 2})


@pytest.mark.parametrize("name", [name for name in catalogue.TERM_NAMES if not name.startswith("own")])
def test_a_copied_or_rebuilt_model_is_the_same_model(name):
    matrix, target = catalogue.data(m=12, n=6)
    model = catalogue.model_with(pd.DataFrame(matrix, columns=list("fedcba")), target, catalogue.terms(matrix)[name])
    for twin in (model.replace().replace(), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert (repr(twin), twin.code()) == (repr(model), model.code())
        np.testing.assert_allclose(twin.solve().x, model.solve().x, atol=1e-12)


def test_the_callers_arrays_are_neither_changed_nor_followed():
    given = {"A": A.copy(), "y": y.copy(), "lower": RAMP / 2, "sample_weight": y + 1}
    before, model = copy.deepcopy(given), ls.box(**given, intercept=True)
    expected = model.solve().x
    for name, array in given.items():
        np.testing.assert_array_equal(array, before[name])
        array[...] = 7  # and so it is still writeable
    np.testing.assert_array_equal(model.replace().solve().x, expected)


def solved(**keywords):
    return ls.lasso(A, y, 1).solve(**keywords)


REFUSALS = [
    (lambda: ls.lasso(spoilt(A, np.nan), y), "A has NaN.* row 3, column 1"),
    (lambda: ls.lasso(spoilt(A, None, object), y), "A has NaN.* row 3, column 1"),
    (lambda: ls.lasso(sparse.csc_array(spoilt(A, np.inf)), y), "A has inf at row 3, column 1"),
    (lambda: ls.lasso(sparse.csc_array(spoilt(A, np.nan)), y), "A has NaN.* row 3, column 1"),
    (lambda: ls.lasso(pd.DataFrame(spoilt(A, np.nan), ROWS, COLUMNS).astype("Int64"), y), "row 'r3', column 'b'"),
    (lambda: ls.lasso(np.ma.masked_invalid(spoilt(A, np.nan)), y), "A has a masked entry at row 3, column 1"),
    (lambda: ls.lasso(list(np.ma.masked_equal(spoilt(A, -1), -1)), y), "A has a masked entry at row 3, column 1"),
    (lambda: ls.lasso(A, spoilt(y, -np.inf)), "y has -inf at index 3"),
    (lambda: ls.lasso(A, pd.Series(spoilt(y, np.nan), ROWS, dtype="Float64")), "y has NaN.* 'r3'"),
    (lambda: ls.lasso(A, spoilt(y, 10**400, object)), "y has"),
    (lambda: ls.lasso(A * 1e200, y), "A has .* rescale"),
    (lambda: ls.lasso(A + 0j, y), "A must hold real numbers, not complex"),
    (lambda: ls.lasso(sparse.csr_array(A + 1j), y), "A must hold real numbers, not complex"),
    (lambda: ls.lasso(spoilt(A, np.complex64(1j), object), y), "A must hold real numbers"),
    (lambda: ls.lasso(A, y.astype(str)), "y must hold real numbers, not text"),
    (lambda: ls.lasso(FRAME.assign(b="1"), y), "column 'b' of A .* text"),
    (lambda: ls.lasso(FRAME.assign(b=pd.Categorical(ROWS)), y), "column 'b' of A .* text"),
    (lambda: ls.lasso(FRAME.assign(b=pd.Timestamp("2020")), y), "column 'b' of A"),
    (lambda: ls.lasso(FRAME.assign(b="1").set_axis(list("abbc"), axis=1), y), "column 'b' of A .* text"),
    (lambda: ls.lasso([[1, 2], [3]], [1, 2]), "A has rows of different lengths"),
    (lambda: ls.lasso(A[:0], y[:0]), "A is empty"),
    (lambda: ls.lasso(A[:, :0], y), "A is empty"),
    (lambda: ls.lasso(None, []), "y is empty"),
    (lambda: ls.lasso(A, None), "y must hold numbers"),
    (lambda: ls.lasso(y, y), "A must be a matrix"),
    (lambda: ls.lasso(A, y[1:]), "y has 11 entries, but there are 12 rows"),
    (lambda: ls.lasso(A, 3), "y has 1 entr"),
    (lambda: ls.lasso(A, A), "y must be a vector.*sweep"),
    (lambda: ls.lasso(A, y, -1), "gamma must be nonnegative"),
    (lambda: ls.lasso(A, y, np.nan), "gamma has NaN"),
    (lambda: ls.lasso(A, y, "1"), "gamma must hold real numbers"),
    (lambda: ls.lasso(A, y, [1, 2]), "gamma must be one number.*sweep"),
    (lambda: ls.lasso(A, y).solve(), "no value for gamma"),
    (lambda: ls.fused_lasso(A, y, 1, -1), "gamma_tv must be nonnegative"),
    (lambda: ls.elastic_net(A, y, 1, 1.5), "l1_ratio must be between 0 and 1"),
    (lambda: ls.huber(A, y, 0), "delta must be positive"),
    (lambda: ls.robust_columnwise(A, y, -RAMP), "radius must be nonnegative"),
    (lambda: ls.robust_frobenius(A, y, RAMP), "radius must be one number"),
    (lambda: ls.lasso(A, y, penalty_weights=[1, 2]), "penalty_weights has 2 entries"),
    (lambda: ls.lasso(A, y, penalty_weights=spoilt(RAMP, np.nan)), "penalty_weights has NaN"),
    (lambda: ls.Model(A, y, penalties=ls.L1(weights=-RAMP)), "^weights must be nonnegative"),
    (lambda: ls.lasso(A, y, sample_weight=-y), "sample_weight must be nonnegative"),
    (lambda: ls.lasso(A, y, sample_weight=0 * y), "sample_weight is zero"),
    (lambda: ls.lasso(A, y, intercept="no"), "intercept must be True or False"),
    (lambda: ls.box(A, y, RAMP, 0.3), "crossed at index 2"),
    (lambda: ls.box(A, y, np.nan), "lower has NaN"),
    (lambda: ls.norm_ball(A, y, 1, p=3), "p must be 1, 2 or inf"),
    (lambda: ls.cone(A, y, A.T), "G must be a matrix with 4 columns"),
    (lambda: ls.cone(A, y, 1.0), "G must be a matrix with 4 columns"),
    (lambda: ls.group_lasso(A, y, 1), "groups must be"),
    (lambda: ls.group_lasso(A, y, 1, []), "groups is empty"),
    (lambda: ls.group_lasso(A, y, 1, [[0], []]), r"groups\[1\] is empty"),
    (lambda: ls.group_lasso(A, y, 1, [[0, 0]]), "groups.* repeats"),
    (lambda: ls.group_lasso(A, y, 1, [[0, 4]]), "groups has index 4"),
    (lambda: ls.group_lasso(A, y, 1, [[0, -1]]), "groups has index -1"),
    (lambda: ls.group_lasso(A, y, 1, [[0.5]]), "groups has 0.5"),
    (lambda: ls.group_lasso(A, y, 1, [[0, 1], 2]), "groups mixes"),
    (lambda: ls.group_lasso(A, y, 1, [0, 1]), "groups has 2 labels"),
    (lambda: ls.group_lasso(A, y, 1, [0, 1, np.nan, 1]), "groups has no label for column 2"),
    (lambda: ls.group_lasso(A, y, 1, pd.Series([0, 1, None, 1], dtype="Int64")), "groups has no label for column 2"),
    (lambda: ls.group_lasso(FRAME, y, 1, [["a", "z"]]), "groups has 'z'"),
    (lambda: ls.total_variation(A, y, 1, 10**6), "order must be at most 56"),
    (lambda: ls.total_variation(A, y, 1, 0), "order must be"),
    (lambda: ls.total_variation(A, y, 1, shape=(3, 3)), r"shape \(3, 3\) has 9 cells"),
    (lambda: ls.total_variation(A, y, 1, edges=[(0, 9)]), "edges has index 9"),
    (lambda: ls.total_variation(A, y, 1, edges=3), "edges must be"),
    (lambda: ls.robust_stochastic(A, y, -P), "P must be positive semidefinite"),
    (lambda: ls.robust_stochastic(A, y, np.ones((4, 4)) - 1e-6 * np.eye(4)), "P must be positive semidefinite"),
    (lambda: ls.robust_stochastic(A, y, np.triu(P)), "P must be symmetric"),
    (lambda: ls.robust_stochastic(A, y, P[:3]), "P must be 4×4"),
    (lambda: ls.Model(A, y, uncertainty=ls.Scenarios([A[1:]])), r"matrices\[0\] has shape"),
    (lambda: ls.Model(A, y, uncertainty=ls.Stochastic(P), loss=ls.L1Loss()), "no exact counterpart"),
    (lambda: ls.Model(A, y, penalties=ls.L1), "penalties takes terms"),
    (lambda: ls.Model(A, y, penalties=ls.Nonnegative()), "penalties takes terms"),
    (lambda: ls.Model(A, y, loss="huber"), "loss takes terms"),
    (lambda: ls.Model(A, y, penalties=[ls.L1(), ls.Ridge()]), "'gamma'.*name="),
    (lambda: ls.Model(A, y, penalties=ls.L1(name="solver")), "'solver' is taken"),
    (lambda: ls.Model(A, y, penalties=ls.CustomPenalty(1, lambda x: -cp.norm(x), name="mine")), "'mine' is not convex"),
    (lambda: ls.Model(A, y, constraints=lambda x: cp.norm(x) >= 1), "'custom_constraint' is not convex"),
    (lambda: ls.lasso(A, y, gama=1), "'gama'.*gamma"),
    (lambda: solved(gama=1), "no parameter 'gama'; it has gamma, y"),
    (lambda: solved(gama=None), "no parameter 'gama'"),
    (lambda: solved(gamma=-1), "gamma must be nonnegative"),
    (lambda: solved(y=y[1:]), "y has 11 entries"),
    (lambda: solved(solver="nope"), "'nope' is unknown.*CLARABEL"),
    (lambda: solved(solver_options=3), "solver_options must be a dict"),
    (lambda: solved(tolerance=0), "tolerance must be positive"),
    (lambda: ls.robust_frobenius(A, y, 1).solve(solver="OSQP"), "'OSQP' cannot solve.*CLARABEL"),
    (lambda: ls.lasso(A, y).sweep(gama=[1]), "no parameter 'gama'"),
    (lambda: ls.lasso(A, y).sweep(gamma=[]), "grid of gamma is empty"),
    (lambda: ls.lasso(A, y).sweep(gamma=[1, -1]), "gamma must be nonnegative"),
    (lambda: ls.lasso(A, y, 1).sweep(y=A), "transpose"),
    (lambda: ls.lasso(A, y).sweep(points=0), "points must be"),
    (lambda: ls.lasso(A, y).sweep(points=10**12), "limit"),
    (lambda: ls.lasso(A, y).sweep(gamma=range(10**12)), "limit"),
    (lambda: ls.fused_lasso(A, y).sweep(gamma_l1=range(10**4), gamma_tv=range(10**4)), "limit"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_an_endless_grid_is_refused(monkeypatch):
    monkeypatch.setattr(inputs, "MOST_POINTS", 100)
    with pytest.raises(ValueError, match="limit"):
        ls.lasso(A, y).sweep(gamma=iter(lambda: 1.0, None))


@pytest.mark.parametrize("dtype", [float, np.float32])
def test_a_matrix_that_is_semidefinite_up_to_rounding_is_taken(dtype):
    singular = (A[:2].T @ A[:2] / 7).astype(dtype)
    expected = np.linalg.solve(A.T @ A + singular, A.T @ y)
    np.testing.assert_allclose(ls.robust_stochastic(A, y, singular).solve().x, expected, rtol=1e-5)


def test_an_infeasible_model_names_the_constraints_in_conflict():
    with pytest.raises(ls.InfeasibleError) as caught:
        ls.Model(A, y, constraints=[ls.Monotone(), ls.Simplex(), ls.Box(upper=0.1, name="cap")]).solve()
    assert pickle.loads(pickle.dumps(caught.value)).conflict == ("simplex", "cap")


def test_a_penalty_with_no_effect_is_reported_at_the_callers_line():
    with pytest.warns(UserWarning, match="constant on the simplex") as caught:
        ls.simplex(A, y, penalties=ls.L1(1.0))
    assert caught[0].filename == __file__
