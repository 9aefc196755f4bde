import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.datasets import make_blobs
from sklearn.metrics import precision_recall_fscore_support

from leafwatch.classifiers import Forest, OneVsOneSvm
from leafwatch.inference.calibration import softmax
from leafwatch.inference.container import pack, unpack
from leafwatch.reporting.proportions import wilson_interval
from leafwatch.training import doubt
from leafwatch.training.evaluation import confusion_matrix, sign_test
from leafwatch.training.folds import grouped_folds
from leafwatch.training.learners import ensembles, least_squares, svms
from leafwatch.training.learners.network import network
from leafwatch.training.learners.tuning import selecting


def blobs(centres, count=240, spread=0.3):
    rows, labels = make_blobs(count, centers=centres, cluster_std=spread, random_state=0)
    return rows.astype(np.float32), labels, np.arange(count)


def test_the_tree_splits_four_clusters_where_they_are_farthest_apart():
    rows, labels, _ = blobs([(0, 0), (20, 0), (2, 0), (22, 0)])
    root, *below = svms.split_classes(rows, labels)
    assert root[0] == root[2] == -root[1] == -root[3]
    assert sorted(np.flatnonzero(node).tolist() for node in below) == [[0, 2], [1, 3]]


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize(
    "learn", [svms.binary_tree, svms.one_vs_one, svms.one_vs_rest, ensembles.hybrid, ensembles.forest(50)]
)
def test_learners_tell_planted_classes_apart_also_when_saved(learn, classes):
    rows, labels, groups = blobs([(3 * np.cos(k), 3 * np.sin(k)) for k in range(classes)], 40 * classes)
    classifier = learn(rows[::2], labels[::2], groups[::2])
    np.testing.assert_array_equal(unpack(pack(classifier))[0].scores(rows), classifier.scores(rows))
    assert np.mean(classifier.scores(rows[1::2]).argmax(axis=1) == labels[1::2]) > 0.95


def test_the_network_is_a_baseline_that_no_model_can_hold():
    rows, corners, groups = blobs([(0, 0), (3, 0), (3, 3), (0, 3)])
    labels = corners % 2  # exclusive or, which takes a hidden layer
    classifier = network(rows[::2], labels[::2], groups[::2])
    assert np.mean(classifier.scores(rows[1::2]).argmax(axis=1) == labels[1::2]) > 0.95
    with pytest.raises(TypeError, match="a model cannot hold a _Network"):
        pack(classifier)


def test_the_hybrid_takes_adaboost_only_for_pairs_that_svms_fail_on():
    rows = np.random.default_rng(0).normal(size=(240, 12)).astype(np.float32)
    labels = np.arange(240) % 3
    rows[labels == 0, 1:] += 4
    rows[:, 0] = np.where(labels == 1, 0, rows[:, 0] + 0.1 * np.sign(rows[:, 0]))  # a narrow band, lost among noise
    rows[:3, 0] = 300
    easy, _, hard = ensembles.hybrid(rows, labels, np.arange(240)).members
    assert (type(easy), type(hard)) == (OneVsOneSvm, Forest)


def test_smote_adds_rows_between_neighbours():
    line = np.linspace((0, 0), (1, 2), 6, dtype=np.float32)
    more = svms.smote(line, 50)
    assert len(np.unique(more, axis=0)) == 50
    np.testing.assert_allclose(more[:, 1], 2 * more[:, 0].clip(0, 1), atol=1e-6)


def test_selection_keeps_the_telling_features_and_those_outside_its_reach():
    rows, labels = np.random.default_rng(0).normal(size=(100, 6)).astype(np.float32), np.arange(100) % 2
    rows[:, [1, 3]] += 3 * labels[:, None]
    assert selecting(ensembles.forest(3), 2, among=5)(rows, labels, np.arange(100)).columns.tolist() == [1, 3, 5]


def test_the_projection_keeps_distances():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(300, 10)) @ random.normal(size=(10, 400)) + random.normal(size=(300, 400))).astype(
        np.float32
    )
    projection = least_squares.fit_projection(rows[:200], [398, 2], [1, 0.1])
    reduced = projection.apply(rows[200:])
    whole = np.linalg.norm((rows[200:] - projection.centre) * projection.scale, axis=1)
    np.testing.assert_allclose(np.linalg.norm(reduced[:, :-1], axis=1), whole, rtol=1e-3)
    np.testing.assert_array_equal(reduced[:, -1], rows[200:, -1])
    np.testing.assert_allclose(projection.apply(rows[200:201])[0], reduced[0], atol=1e-4)


def test_calibration_recovers_a_planted_gain():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4000, 3))
    labels = (softmax(2.5 * scores).cumsum(axis=1) < random.random((4000, 1))).sum(axis=1)
    gain = doubt.fit_gain(scores, labels, 4000)
    right = scores.argmax(axis=1) == labels
    answered = softmax(gain * scores).max(axis=1) >= doubt.fit_calibration(gain, scores, right, 4000).threshold
    assert gain == pytest.approx(2.5, rel=0.08)
    assert 0.015 < np.mean(~right[answered]) < 0.045


@pytest.mark.parametrize("coin_tosses", [0, 200])
def test_no_answer_is_under_75_percent_sure_however_many_others_are_right(coin_tosses):
    """Among 1,000 sure photos, a budget of 3% wrong answers would pay for some 50 coin tosses."""
    confidence = np.concatenate([np.full(1000, 0.999), np.linspace(0.6, 0.51, coin_tosses)])
    labels = np.concatenate([np.zeros(1000, int), np.arange(coin_tosses) % 2])
    calibration = doubt.fit_calibration(1.0, np.log(np.column_stack([confidence, 1 - confidence])), labels == 0, 1000)
    assert calibration.doubts(np.array([[0.749, 0.251], [0.751, 0.249]])).tolist() == [True, False]


def test_no_group_crosses_a_fold():
    labels, groups = np.arange(90) % 3, np.arange(90) // 7
    folds = grouped_folds(labels, groups)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(90))
    assert not any(set(groups[train]) & set(groups[held]) for train, held in folds)


def test_scores_equal_scikit_learn_s_and_scipy_s():
    truth, said = np.random.default_rng(0).choice(list("abc"), (2, 200)).tolist()
    scores = confusion_matrix(truth, said).scores
    found = [[getattr(score, name) for score in scores] for name in ("precision", "recall", "f1", "photos")]
    np.testing.assert_allclose(found, precision_recall_fscore_support(truth, said, average=None))
    assert wilson_interval(114, 120) == pytest.approx(tuple(binomtest(114, 120).proportion_ci(method="wilson")))
    assert sign_test(3, 12) == pytest.approx(binomtest(3, 15).pvalue)
