"""Fitted scikit-learn estimators as the classifiers that a model file holds.

Each must have been fitted on finite float32 rows, with the class numbers 0…K−1.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from leafwatch.classifiers import BoostedTrees, Forest, KernelBasis, KernelExpansion, OneVsOneSvm, Trees
from leafwatch.classifiers.basis import KernelName
from leafwatch.core.arrays import Array

Storage = Literal["float32", "float16", "int8"]


class Scaling(NamedTuple):
    """scaled = (row − centre) × scale"""

    centre: Array
    scale: Array

    def apply(self, rows: Array) -> Array:
        return (rows.astype(np.float32) - self.centre.astype(np.float32)) * self.scale.astype(np.float32)


def kernel_basis(
    vectors: Array,
    scaling: Scaling | None,
    gamma: float,
    function: KernelName = "rbf",
    storage: Storage = "float32",
    **shape: Any,
) -> KernelBasis:
    """A basis of vectors that are already scaled. `shape` may give the kernel's `degree` and `offset`.

    The smaller storages round the vectors. Weights fitted on the basis's own `similarities` make up for that.
    """
    features = vectors.shape[1]
    centre, scale = scaling or (np.zeros(features), np.ones(features))
    step = np.ones(features)
    if storage == "int8":
        step = np.maximum(np.abs(vectors).max(axis=0), 1e-20) / 127
        vectors = np.round(vectors / step)
    stored = vectors.astype(storage)
    return KernelBasis(function=function, gamma=gamma, centre=centre, scale=scale, vectors=stored, step=step, **shape)


def export_svc(svc: Any, scaling: Scaling | None = None, storage: Storage = "float32") -> OneVsOneSvm:
    """An `SVC` that was fitted on scaled rows, as a classifier of raw ones."""
    sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn flips LIBSVM's signs for two classes
    return OneVsOneSvm(
        basis=_basis_like(svc, svc.support_vectors_, scaling, storage),
        counts=svc.n_support_,
        weights=sign * svc.dual_coef_,
        bias=sign * svc.intercept_,
    )


def export_one_vs_rest(svcs: list[Any], scaling: Scaling | None = None) -> KernelExpansion:
    """Two-class `SVC`s with one kernel and one γ, each of which tells its class (1) from the rest (0)."""
    vectors, places = np.unique(np.concatenate([svc.support_vectors_ for svc in svcs]), axis=0, return_inverse=True)
    owners = np.repeat(np.arange(len(svcs)), [len(svc.support_vectors_) for svc in svcs])
    weights = np.zeros((len(vectors), len(svcs)))
    np.add.at(weights, (places.ravel(), owners), np.concatenate([svc.dual_coef_[0] for svc in svcs]))
    bias = np.concatenate([svc.intercept_ for svc in svcs])
    return KernelExpansion(basis=_basis_like(svcs[0], vectors, scaling, "float32"), weights=weights, bias=bias)


def export_forest(forest: Any) -> Forest:
    """A `RandomForestClassifier` or `ExtraTreesClassifier`. A score is the class's share of the votes."""
    votes = [tree.tree_.value[:, 0] for tree in forest.estimators_]
    return _forest(forest, votes)


def export_adaboost(boost: Any) -> Forest:
    """An `AdaBoostClassifier` over decision trees. A score is the class's share of the weighted votes."""
    ballots = np.eye(boost.n_classes_) * len(boost.estimators_) / boost.estimator_weights_.sum()
    weighted = zip(boost.estimators_, boost.estimator_weights_, strict=False)  # boosting may have stopped early
    return _forest(boost, [weight * ballots[tree.tree_.value[:, 0].argmax(axis=1)] for tree, weight in weighted])


def export_boosting(boost: Any) -> BoostedTrees:
    """A `HistGradientBoostingClassifier`. Scores are its `decision_function`; of two classes, the first scores 0."""
    predictors = [predictor.nodes for iteration in boost._predictors for predictor in iteration]
    tables = [
        _Nodes(nodes["is_leaf"] > 0, nodes["feature_idx"], nodes["num_threshold"], nodes["left"], nodes["right"])
        for nodes in predictors
    ]
    values = np.concatenate([nodes["value"][nodes["is_leaf"] > 0] for nodes in predictors])
    bias = boost._baseline_prediction.ravel()
    owners = np.arange(len(predictors)) % len(bias)
    if len(bias) == 1:
        owners, bias = owners + 1, np.array([0, bias[0]])
    trees = _join(tables, np.arange(len(values)), boost.n_features_in_)
    return BoostedTrees(trees=trees, owners=owners, values=values, bias=bias)


class _Nodes(NamedTuple):
    """One tree as scikit-learn keeps it: splits and leaves together, parents before children."""

    is_leaf: Array
    features: Array
    thresholds: Array
    left: Array
    right: Array


def _basis_like(svc: Any, vectors: Array, scaling: Scaling | None, storage: Storage) -> KernelBasis:
    return kernel_basis(vectors, scaling, float(svc._gamma), svc.kernel, storage, degree=svc.degree, offset=svc.coef0)


def _forest(ensemble: Any, node_votes: list[Array]) -> Forest:
    tables = [
        _Nodes(tree.children_left < 0, tree.feature, tree.threshold, tree.children_left, tree.children_right)
        for tree in (estimator.tree_ for estimator in ensemble.estimators_)
    ]
    leaf_votes = np.concatenate([votes[table.is_leaf] for votes, table in zip(node_votes, tables, strict=True)])
    votes, leaves = np.unique(leaf_votes, axis=0, return_inverse=True)
    return Forest(trees=_join(tables, leaves.ravel(), ensemble.n_features_in_), votes=votes / len(tables))


def _join(tables: list[_Nodes], leaves: Array, feature_count: int) -> Trees:
    """`leaves` numbers the leaves of all trees, in their order."""
    starts, leaves_used, splits = [0], 0, []
    for table in tables:
        is_split = ~table.is_leaf
        codes = starts[-1] + np.cumsum(is_split) - 1
        codes[table.is_leaf] = -1 - leaves[leaves_used : leaves_used + table.is_leaf.sum()]
        leaves_used += table.is_leaf.sum()
        if is_split.any():
            children = np.stack([codes[table.left[is_split]], codes[table.right[is_split]]], axis=1)
            splits.append((table.features[is_split], table.thresholds[is_split], children))
        else:  # a lone leaf becomes a split that changes nothing
            splits.append((np.zeros(1, int), np.zeros(1), np.full((1, 2), codes[0])))
        starts.append(starts[-1] + len(splits[-1][0]))
    features, thresholds, children = (np.concatenate(arrays) for arrays in zip(*splits, strict=True))
    return Trees(
        feature_count=feature_count,
        starts=np.array(starts),
        features=features,
        thresholds=_round_down(thresholds),
        children=children,
    )


def _round_down(thresholds: Array) -> Array:
    """To float32, such that `x <= threshold` stays the same for every float32 x."""
    nearest = np.minimum(thresholds, np.finfo(np.float32).max).astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
