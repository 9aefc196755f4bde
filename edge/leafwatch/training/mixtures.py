"""Teaching a model to find several diseases on a leaf. Lesions take the label of a leaf that has only one."""

from collections.abc import Sequence

import numpy as np

from leafwatch.classifiers import Classifier
from leafwatch.core.arrays import Array, Mask
from leafwatch.inference.default.lesions import Lesions
from leafwatch.inference.mixtures import Mixtures
from leafwatch.training.export import Scaling
from leafwatch.training.learners.least_squares import kernel_ridge
from leafwatch.training.learners.tuning import standard_scaling

_MOST_LESIONS, _FEWEST_LESIONS, _VECTORS = 8000, 10, 400
_GAMMA, _RIDGE = 1.0, 0.3
# The share of diseased leaves that may be given a disease which their label lacks. Where no label has two, nothing
# shows what that buys.
_FALSE_NAMES, _FALSE_NAMES_UNTAUGHT = 0.035, 0.01
_LEAST_EVIDENCE = 0.55
_DISTINCT = 0.85  # of two classes' lesion area, given to the right one


def learn_lesions(lesions: Sequence[Lesions], memberships: Array) -> Classifier | None:
    """`memberships` is leaves × classes. A leaf counts once however many lesions it has, and large ones count more."""
    leaves = [at for at in np.flatnonzero(np.count_nonzero(memberships, axis=1) == 1) if len(lesions[at].areas)]
    if len(leaves) < _FEWEST_LESIONS:
        return None
    owners = np.repeat(leaves, [len(lesions[at].areas) for at in leaves])
    weights = np.sqrt(np.concatenate([lesions[at].areas for at in leaves]))
    weights /= np.bincount(owners, weights)[owners]
    labels = memberships[owners].argmax(axis=1)
    weights *= np.sqrt(
        weights.sum() / len(set(labels)) / np.bincount(labels, weights)[labels]
    )  # halfway to equal classes
    # Weighted sampling without replacement (Efraimidis and Spirakis), so that the first are fit to be the vectors.
    order = np.argsort(np.random.default_rng(0).exponential(size=len(weights)) / weights)[:_MOST_LESIONS]
    rows = np.vstack([lesions[at].rows for at in leaves])[order]
    centre, scale = standard_scaling(rows)
    scaling = Scaling(centre, scale / np.sqrt(2 * rows.shape[1]))
    return kernel_ridge(rows, memberships[owners[order]], weights[order], rows[:_VECTORS], scaling, _GAMMA, _RIDGE)


def fit_mixtures(
    whole: Classifier,
    held_out: Sequence[tuple[Classifier, Lesions]],
    scores: Array,
    named: Mask,
    memberships: Array,
    healthy: Mask,
) -> Mixtures:
    """The others have a row for each held-out leaf, with a classifier of lesions that has not seen it."""
    count = len(healthy)
    wins, totals, false = np.zeros((count, count)), np.zeros((count, 1)), []
    for (classifier, lesions), score, sure, membership in zip(held_out, scores, named, memberships, strict=True):
        label, there = int(membership.argmax()), membership > 0
        if healthy[label] or not len(lesions.areas):
            continue
        evidence = Mixtures.model_construct(classifier=classifier).evidence(score, lesions)  # type: ignore[call-arg]
        there[score.argmax()] |= sure  # a wrong label is the classifier's mistake, and has its own threshold
        false.append(evidence[~(there | healthy)].max(initial=0))
        if np.count_nonzero(membership) == 1:
            each = classifier.scores(lesions.rows)
            wins[label] += lesions.areas @ (each[:, [label]] >= each) / lesions.areas.sum()
            totals[label] += 1
    told = wins / np.maximum(totals, 1)
    taught = (np.count_nonzero(memberships, axis=1) > 1).any()
    threshold = max(np.quantile(false or [0], 1 - (_FALSE_NAMES if taught else _FALSE_NAMES_UNTAUGHT)), _LEAST_EVIDENCE)
    return Mixtures(classifier=whole, distinct=(told + told.T) / 2 >= _DISTINCT, threshold=threshold)
