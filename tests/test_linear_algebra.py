"""Every map against its dense matrix, and every linear solver against its equations.

Both are found by introspection, so a new one fails here until it has an example.
"""

import inspect

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from lsvariants.functions.curvature import BarrierCurvature, Curvature, Partition
from lsvariants.solving.linalg import dense_kkt, sparse_kkt, svd
from lsvariants.solving.linalg.basis import Basis
from lsvariants.solving.linalg.factors import Definiteness, pattern_of
from lsvariants.solving.linalg.maps import Map, Repeated, as_map
from lsvariants.solving.linalg.stacked_kkt import stacked_inverse
from lsvariants.solving.linalg.work import Budget, OverBudget
from lsvariants.solving.reductions.qr import Rotation
from lsvariants.terms.matrices import differences

rng = np.random.default_rng(0)
MATRICES = [
    sparse.random_array((60, 50), density=0.15, rng=rng, format="csr"),
    differences((5, 6), 2),
    differences((30,), 1),
    sparse.csr_array(np.eye(9)[[3, 3, 0, 7]] * [[2], [-1], [0], [5]]),
    rng.standard_normal((12, 7)),
    rng.standard_normal((60, 400)),
    sparse.csr_array(sparse.kron(rng.standard_normal((12, 9)), sparse.eye_array(5), "csr")),
]
MAPS = {type(D): D for D in map(as_map, MATRICES)}


def family(cls):
    return [cls, *(member for child in cls.__subclasses__() for member in family(child))]


@pytest.mark.parametrize("kind", [kind for kind in family(Map) if kind is not Repeated], ids=lambda kind: kind.__name__)
def test_a_map_acts_as_its_matrix(kind):
    (m, n), rng = MAPS[kind].shape, np.random.default_rng(1)
    rows, columns = np.exp2(rng.integers(-3, 3, m)), np.exp2(rng.integers(-3, 3, n))
    tasks = MAPS[kind].tasks
    rows, columns = rows[::tasks].repeat(tasks), columns[::tasks].repeat(tasks)
    D, M = MAPS[kind].scaled(rows, columns), rows[:, None] * sparse.csr_array(MAPS[kind].matrix).toarray() * columns
    x, u, some = rng.standard_normal(n), rng.standard_normal(m), np.arange(0, n, 2)
    assert type(D) is kind
    assert_allclose(sparse.csr_array(D.gram(some, m)).toarray(), M[:, some].T @ M[:, some], atol=1e-10)
    assert_allclose(D.dot(x), M @ x)
    assert_allclose(D.adjoint(u) @ x, u @ D.dot(x))
    assert_allclose(D.adjoint_on(u, some), (u @ M)[some], atol=1e-12)
    assert_allclose(D.dense(some), M[:, some])
    assert_allclose(D.times(np.eye(n)), M)
    assert_allclose(D.expression(cp.Constant(x)).value, M @ x)
    assert_allclose([D.magnitudes.dot(x), D.squares.dot(x)], [np.abs(M) @ x, M**2 @ x])
    assert_allclose(D.row_norms, np.linalg.norm(M, axis=1))
    assert_allclose(D.column_norms, np.linalg.norm(M, axis=0))
    assert D.has_independent_columns() == (np.linalg.matrix_rank(M) == n)


@pytest.mark.parametrize("kind", MAPS, ids=lambda kind: kind.__name__)
def test_a_stack_of_a_map_and_its_hessians(kind):
    D, rng = Repeated(MAPS[kind], 3), np.random.default_rng(1)
    M = np.kron(np.eye(3), sparse.csr_array(MAPS[kind].matrix).toarray())
    x, u, heights = rng.standard_normal(M.shape[1]), rng.standard_normal(len(M)), rng.random(len(M))
    assert_allclose(D.dot(x), M @ x)
    assert_allclose(D.adjoint(u), u @ M, atol=1e-12)
    if M.shape[1] < 1000:
        invert = stacked_inverse([(D, Curvature(len(M), heights))], 3, np.ones(len(x)))
        assert_allclose(invert(x + (heights * (M @ x)) @ M), x)


def test_a_map_knows_its_band_in_any_order():
    grid = differences((30, 30), 1)
    assert as_map(grid).bandwidth == 30 and as_map(differences((900,), 3)).bandwidth == 3
    shuffled = as_map(grid[:, np.random.default_rng(0).permutation(900)])
    assert shuffled.bandwidth <= 60 and shuffled.factor_work < as_map(np.ones((900, 900))).factor_work / 500


# What each solver takes after the curvature and the basis, and how many equalities it is tried with.
SOLVERS = {
    "dense_solver": (lambda E: (E,), 5),
    "compressed_solver": (lambda E: (E,), 150),
    "low_rank_solver": (lambda E: (E,), 5),
    "orthogonal_solver": (lambda E: (E, 1e-12, 1e-12, False), 5),
    "sparse_solver": (lambda E: (sparse.csr_array(E), False, Budget(np.inf)), 5),
    "iterative_solver": (lambda E: (Budget(np.inf),), 0),
}
FOUND = {
    name: function
    for module in (dense_kkt, sparse_kkt, svd)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if name.endswith("_solver")
}


@pytest.mark.parametrize("name", FOUND)
@pytest.mark.parametrize("is_norm", [False, True])
def test_a_linear_solver_meets_its_equations(name, is_norm):
    (arguments, count), rng, free = SOLVERS[name], np.random.default_rng(2), np.arange(5, 45)
    direction = np.ones(60) / np.sqrt(60) if is_norm else None
    curved = [
        (as_map(MATRICES[0]), Curvature(60, 2.0, direction)),
        (as_map(np.eye(50)), Curvature(50, 1 + rng.random(50))),
    ]
    roots = np.vstack([curvature.root(D.dense(free)) for D, curvature in curved])
    E, g = rng.standard_normal((count, 40)), rng.standard_normal(40)
    e = E @ rng.standard_normal(40)
    p, multipliers = FOUND[name](curved, Basis(free, 50), *arguments(E))(g, e)
    assert_allclose(roots.T @ (roots @ p) + multipliers @ E, -g, atol=1e-7)
    assert_allclose(E @ p, e, atol=1e-9)


@pytest.mark.parametrize("definiteness", Definiteness)
@pytest.mark.parametrize("shape", [(400,), (12, 12), (150, 150)])
def test_a_pattern_serves_for_new_values(definiteness, shape):
    D, rng = differences(shape, 1), np.random.default_rng(3)
    K = D.T @ D + sparse.eye_array(D.shape[1])
    if definiteness is not Definiteness.POSITIVE:
        K = sparse.block_array([[K, D[::7].T], [D[::7], -sparse.eye_array(D[::7].shape[0])]])
    pattern, values = pattern_of(K, definiteness)
    right = rng.standard_normal(K.shape[0])
    for factor in 1.0, 3.0:
        assert_allclose(factor * K @ pattern.inverse(factor * values)(right), right, atol=1e-10)


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (7, 7), (90_000, 6)])
def test_a_rotation_keeps_norms_and_gradients(shape):
    rng = np.random.default_rng(4)
    A, c, x = rng.standard_normal(shape), rng.standard_normal(shape[0]), rng.standard_normal(shape[1])
    rotation = Rotation(A.__getitem__, shape, c, is_dense=True)
    assert_allclose(rotation.invert(rotation.R @ x - rotation.apply(c), c), A @ x - c, atol=1e-10)


def test_a_budget_refuses_work_before_it_is_done():
    budget = Budget(10)
    budget.spend(6)
    with pytest.raises(OverBudget):
        budget.spend(6)
    assert budget.spent == 6


@pytest.mark.parametrize("is_singular", [False, True])
def test_the_rank_of_a_scattered_matrix_needs_no_factorisation(is_singular, monkeypatch):
    monkeypatch.setattr("lsvariants.solving.linalg.maps.base.is_definite", None)
    M = sparse.random_array((6000, 1200), density=5e-3, rng=np.random.default_rng(2), format="csc")
    D = as_map(sparse.hstack([M, M[:, :1] + M[:, 1:2]] if is_singular else [M], format="csr"))
    assert D.has_independent_columns() is not is_singular


@pytest.mark.parametrize("swap_rows", [False, True])
@pytest.mark.parametrize("swap_columns", [False, True])
def test_a_kronecker_product_is_found_in_any_order(swap_rows, swap_columns):
    M = np.kron(np.random.default_rng(1).standard_normal((12, 9)), np.eye(5))
    M = M[np.arange(60).reshape(12, 5).T.ravel()] if swap_rows else M
    M = M[:, np.arange(45).reshape(9, 5).T.ravel()] if swap_columns else M
    D, x, u = as_map(sparse.csr_array(M)), np.cos(np.arange(45)), np.cos(np.arange(60))
    assert D.tasks == 5
    assert_allclose(D.matrix.toarray(), M)
    assert_allclose(D.dot(x), M @ x, atol=1e-12)
    assert_allclose(D.adjoint_on(u, np.arange(5, 15)), (u @ M)[5:15], atol=1e-12)
    assert_allclose(D.row_norms, np.linalg.norm(M, axis=1))


@pytest.mark.parametrize("sizes", [None, [2, 2, 2], [1, 5]])
def test_a_barriers_curvature_is_its_formula(sizes):
    rng, groups = np.random.default_rng(1), sizes and Partition(np.array(sizes))
    height, direction, M = rng.random(6), rng.uniform(-0.4, 0.4, 6), rng.standard_normal((6, 4))
    same_group = np.equal.outer(groups.labels, groups.labels) if groups else 1
    L = np.sqrt(height)[:, None] * M
    expected = L.T @ (np.eye(6) - same_group * np.outer(direction, direction)) @ L
    assert_allclose(BarrierCurvature(6, height, direction, groups).gram(M), expected)


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_equalities_are_met_under_an_ill_conditioned_hessian(count):
    rng = np.random.default_rng(1)
    M, E = np.vander(np.linspace(0, 1, 30), 6), rng.standard_normal((count, 6))
    g, e, H = rng.standard_normal(6), rng.standard_normal(count), M.T @ M
    found = dense_kkt.dense_solver([(as_map(M), Curvature(30, 1.0))], Basis(np.arange(6), 6), E)(g, e)
    expected = np.linalg.solve(np.block([[H, E.T], [E, np.zeros((count, count))]]), np.append(-g, e))
    assert_allclose(np.concatenate(found), expected, rtol=1e-7)
