"""The default classifier: a least-squares SVM over a bounded set of vectors, on the main axes of the features.

Time and memory grow in step with the rows, and the model's size not at all.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.extmath import randomized_svd

from leafwatch.classifiers import Classifier, KernelExpansion
from leafwatch.core.arrays import Array, Floats
from leafwatch.inference.projection import Projection
from leafwatch.training.export import Scaling, kernel_basis
from leafwatch.training.learners.tuning import choose, standard_scaling

_AXES = 192
_AXIS_ROWS = 4000
_VECTORS = 1500
_GAMMA = 0.7  # the mean squared distance between two rows is 1
# The weight of severity, and the ridge: for classes that are diseases, and for those that are grades of severity.
_SETTINGS = ((0.01, 0.1), (6.0, 1.5))
_BATCH = 2000


def fit_projection(rows: Floats, sizes: Sequence[int], weights: Sequence[float]) -> Projection:
    """Principal component analysis of the standardised rows, by randomised SVD, with the axes quantised to int8.

    The features come in blocks of `sizes`, and each block counts by its weight, whatever its size. A projected row has
    its components, then the length of what they miss, then the last feature, severity, as it was.

    >>> rows = np.random.default_rng(0).normal(size=(8, 30)).astype(np.float32)
    >>> projected = fit_projection(rows, sizes=[29, 1], weights=[1, 0.1]).apply(rows)
    >>> projected.shape, np.array_equal(projected[:, -1], rows[:, -1])
    ((8, 6), True)
    """
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_AXIS_ROWS]]
    centre, scale = standard_scaling(rows)
    scaling = Scaling(centre, scale * np.sqrt(np.repeat(np.divide(weights, sizes) / (2 * sum(weights)), sizes)))
    axes = randomized_svd(scaling.apply(rows), min(_AXES, len(rows) // 2), n_iter=2, random_state=0)[2]
    rounded = np.rint(127 * axes / np.abs(axes).max(axis=1, keepdims=True))
    steps = 1 / np.linalg.norm(rounded, axis=1)
    return Projection(centre=centre, scale=scaling.scale, axes=rounded, steps=steps, passed=1)


def learn(rows: Floats, labels: Array, groups: Array, memberships: Array | None = None) -> Classifier:
    """A least-squares SVM: RBF kernel ridge regression on one-hot labels, with the Nyström approximation.

    It takes rows that `fit_projection` made. `memberships`, rows × classes, may take the place of the one-hot labels.

    >>> labels = np.arange(40) % 2
    >>> rows = np.float32(np.random.default_rng(0).normal(size=(40, 30)) + 3 * labels[:, None])
    >>> rows = fit_projection(rows[:30], [29, 1], [1, 0.1]).apply(rows)
    >>> learn(rows[:30], labels[:30], np.arange(30)).scores(rows[30:]).argmax(axis=1).tolist()
    [0, 1, 0, 1, 0, 1, 0, 1, 0, 1]
    """
    return _fit(choose(_SETTINGS, _fit, rows, labels, groups, lead=0.6), rows, labels, memberships)


def kernel_ridge(
    rows: Floats, targets: Array, weights: Array, chosen: Floats, scaling: Scaling, gamma: float, ridge: float
) -> Classifier:
    """Weighted RBF kernel ridge regression over the `chosen` rows, quantised to int8. `targets` is rows × classes."""
    basis, bias = kernel_basis(scaling.apply(chosen), scaling, gamma, storage="int8"), 1 / targets.shape[1]
    vectors = (basis.vectors * basis.step).astype(float)  # scikit-learn would widen float32 piece by piece, slowly
    system = ridge * (rbf_kernel(vectors, gamma=gamma) + 1e-3 * np.eye(len(vectors)))
    goal = np.zeros((len(vectors), targets.shape[1]))
    for start in range(0, len(rows), _BATCH):
        batch = slice(start, start + _BATCH)
        roots = np.sqrt(weights[batch, None], dtype=float)
        similarities = rbf_kernel(scaling.apply(rows[batch]).astype(float), vectors, gamma=gamma)
        similarities *= roots
        system += similarities.T @ similarities
        goal += similarities.T @ ((targets[batch] - bias) * roots)
    solution = cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), goal, check_finite=False)
    return KernelExpansion(basis=basis, weights=solution, bias=np.full(targets.shape[1], bias))


def _spread_over_classes(labels: Array, count: int) -> Array:
    """Up to `count` row numbers, earliest first within a class, and as many of each class as it can give."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(np.argsort(ranks, kind="stable")[:count])


def _fit(settings: tuple[float, float], rows: Floats, labels: Array, memberships: Array | None = None) -> Classifier:
    severity_weight, ridge = settings
    severity_scale = standard_scaling(rows[:, -1:]).scale * np.sqrt(severity_weight / 2)
    scaling = Scaling(rows.mean(axis=0), np.concatenate([np.ones(rows.shape[1] - 2), [0], severity_scale]))
    shuffled = np.random.default_rng(0).permutation(len(rows))
    chosen = shuffled[_spread_over_classes(labels[shuffled], _VECTORS)]
    sizes = np.bincount(labels)
    # Halfway to equal classes, so that a disease with few photos is not simply outvoted.
    weights = np.sqrt(sizes.mean() / sizes)[labels]
    targets = np.eye(len(sizes))[labels] if memberships is None else memberships
    return kernel_ridge(rows, targets, weights, rows[chosen], scaling, _GAMMA, ridge)
