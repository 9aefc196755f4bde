"""SVMs: one-vs-one, one-vs-rest, and the pomelo paper's binary tree."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC

from leafwatch.classifiers import Classifier, ClassTree
from leafwatch.core.arrays import Array, Floats
from leafwatch.training.export import Scaling, export_one_vs_rest, export_svc
from leafwatch.training.learners.tuning import choose, standard_scaling
from leafwatch.training.method import Learner

Options = dict[str, Any]

_COSTS = (1, 10, 100)
_WIDTHS = (0.2, 1, 5)  # γ times the number of features
_MOST_ITERATIONS = 2_000_000
_SMOTE_NEIGHBOURS = 5


def rbf_grid(features: int) -> list[Options]:
    """The values of C and γ for a grid search on standardised features.

    >>> rbf_grid(10)[:2]
    [{'C': 1, 'gamma': 0.02}, {'C': 1, 'gamma': 0.1}]
    """
    return [{"C": cost, "gamma": width / features} for cost in _COSTS for width in _WIDTHS]


def fit_svm(
    options: Options, rows: Floats, labels: Array, scale: Callable[[Floats], Scaling] = standard_scaling
) -> Classifier:
    """A soft-margin SVM (C-SVC) on scaled rows. `options` are those of scikit-learn's `SVC`.

    >>> svm = fit_svm({"kernel": "linear"}, np.float32([[0], [10]]), np.array([0, 1]))
    >>> svm.scores(np.array([[4.9], [5.1]])).argmax(axis=1).tolist()
    [0, 1]
    """
    scaling = scale(rows)
    return export_svc(SVC(max_iter=_MOST_ITERATIONS, **options).fit(scaling.apply(rows), labels), scaling)


def fixed_svm(scale: Callable[[Floats], Scaling] = standard_scaling, **options: Any) -> Learner:
    """A learner that calls `fit_svm` with these options, and tunes nothing."""
    return lambda rows, labels, _groups: fit_svm(options, rows, labels, scale)


def one_vs_one(rows: Floats, labels: Array, groups: Array) -> Classifier:
    """An RBF SVM for each pair of classes, with C and γ from a cross-validated grid search.

    >>> rows, labels = np.arange(24, dtype=np.float32)[:, None], np.arange(24) // 8
    >>> one_vs_one(rows, labels, np.arange(24)).scores(np.array([[3], [12], [20]])).argmax(axis=1).tolist()
    [0, 1, 2]
    """
    return fit_svm(choose(rbf_grid(rows.shape[1]), fit_svm, rows, labels, groups), rows, labels)


def one_vs_rest(rows: Floats, labels: Array, groups: Array, *, balance: bool = False) -> Classifier:
    """An RBF SVM for each class against the rest. With `balance`, SMOTE brings the class up to the size of the rest.

    >>> rows, labels = np.arange(24, dtype=np.float32)[:, None], np.arange(24) // 8
    >>> one_vs_rest(rows, labels, np.arange(24)).scores(np.array([[3], [12], [20]])).argmax(axis=1).tolist()
    [0, 1, 2]
    """

    def fit(options: Options, rows: Floats, labels: Array) -> Classifier:
        scaling, machines = standard_scaling(rows), []
        for label in range(labels.max() + 1):
            own, rest = scaling.apply(rows[labels == label]), scaling.apply(rows[labels != label])
            own = smote(own, len(rest)) if balance else own
            sides = np.repeat([1, 0], [len(own), len(rest)])
            machines.append(SVC(max_iter=_MOST_ITERATIONS, **options).fit(np.vstack([own, rest]), sides))
        return export_one_vs_rest(machines, scaling)

    return fit(choose(rbf_grid(rows.shape[1]), fit, rows, labels, groups), rows, labels)


def smote(rows: Floats, total: int) -> Floats:
    """Synthetic minority oversampling (SMOTE).

    Returns the rows, and new ones up to `total`, each on the line from a row to one of its nearest neighbours.

    >>> more = smote(np.float32([[0, 4], [4, 0]]), total=5)
    >>> more.sum(axis=1).round(4).tolist()
    [4.0, 4.0, 4.0, 4.0, 4.0]
    """
    if (wanted := total - len(rows)) <= 0 or len(rows) < 2:
        return rows
    random = np.random.default_rng(0)
    neighbours = NearestNeighbors(n_neighbors=min(_SMOTE_NEIGHBOURS, len(rows) - 1)).fit(rows).kneighbors()[1]
    starts = random.integers(len(rows), size=wanted)
    ends = neighbours[starts, random.integers(neighbours.shape[1], size=wanted)]
    return np.vstack([rows, rows[starts] + random.random((wanted, 1), np.float32) * (rows[ends] - rows[starts])])


def binary_tree(rows: Floats, labels: Array, groups: Array) -> Classifier:
    """A binary-tree SVM: K−1 RBF SVMs at the nodes of `split_classes`, each with its own C and σ.

    >>> rows, labels = np.arange(24, dtype=np.float32)[:, None], np.arange(24) // 8
    >>> tree = binary_tree(rows, labels, np.arange(24))
    >>> len(tree.members), tree.scores(np.array([[3], [12], [20]])).argmax(axis=1).tolist()
    (2, [0, 1, 2])
    """
    sides, members = split_classes(standard_scaling(rows).apply(rows), labels), []
    for node in sides:
        below = node[labels] != 0
        members.append(one_vs_one(rows[below], (node[labels[below]] > 0).astype(int), groups[below]))
    return ClassTree(members=tuple(members), sides=sides)


def split_classes(rows: Floats, labels: Array) -> Array:
    """Divisive clustering of the classes → nodes × classes: −1 for a node's first branch, 1 for its second, or 0.

    A node starts from its two most widely separated classes, and each other joins the nearer. Separation is the
    distance between two classes' centres over the sum of their mean radii.

    >>> split_classes(np.float32([[0], [1], [3], [4], [20], [21]]), np.array([0, 0, 1, 1, 2, 2])).tolist()
    [[-1, -1, 1], [-1, 1, 0]]
    """
    count = labels.max() + 1
    centres = np.array([rows[labels == label].mean(axis=0) for label in range(count)])
    radii = np.bincount(labels, np.linalg.norm(rows - centres[labels], axis=1)) / np.bincount(labels)
    apart = np.linalg.norm(centres[:, None] - centres, axis=2) / (radii[:, None] + radii + 1e-9) - np.eye(count)
    nodes, pending = [], [np.arange(count)]
    while pending:
        if len(classes := pending.pop(0)) > 1:
            among = apart[np.ix_(classes, classes)]
            first, second = np.unravel_index(among.argmax(), among.shape)
            node = np.zeros(count, np.int8)
            node[classes] = np.where(among[first] <= among[second], -1, 1)
            nodes.append(node)
            pending += [np.flatnonzero(node < 0), np.flatnonzero(node > 0)]
    return np.array(nodes)
