"""A saved classifier gives its fitted original's decisions."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from leafwatch.classifiers import OneVsOne
from leafwatch.inference.container import pack, unpack
from leafwatch.training import export


@pytest.fixture(params=[2, 3, 5])
def data(request):
    rows, labels = make_classification(700, 11, n_informative=6, n_classes=request.param, flip_y=0.1, random_state=0)
    rows = rows.astype(np.float32)
    return rows[:300], labels[:300], rows[300:]


def decisions(classifier, rows):
    return unpack(pack(classifier))[0].scores(rows).argmax(axis=1)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_svm(data, kernel):
    rows, labels, new = data
    scaling = export.Scaling(rows.mean(axis=0), 1 / rows.std(axis=0))
    svc = SVC(kernel=kernel, C=3, coef0=1, gamma=0.1).fit(scaling.apply(rows), labels)
    np.testing.assert_array_equal(decisions(export.export_svc(svc, scaling), new), svc.predict(scaling.apply(new)))


def test_one_vs_rest(data):
    rows, labels, new = data
    machines = [SVC(gamma=0.05).fit(rows, labels == label) for label in range(labels.max() + 1)]
    original = OneVsRestClassifier(SVC(gamma=0.05)).fit(rows, labels)
    np.testing.assert_array_equal(decisions(export.export_one_vs_rest(machines), new), original.predict(new))


def test_a_vote_of_pairs_equals_libsvm_s(data):
    rows, labels, new = data
    pairs = [(a, b) for a in range(labels.max() + 1) for b in range(a + 1, labels.max() + 1)]
    duels = [(rows[np.isin(labels, pair)], labels[np.isin(labels, pair)] == pair[1]) for pair in pairs]
    vote = OneVsOne(
        members=[export.export_svc(SVC(gamma=0.05, tol=1e-7).fit(*duel)) for duel in duels], classes=labels.max() + 1
    )
    np.testing.assert_array_equal(decisions(vote, new), SVC(gamma=0.05, tol=1e-7).fit(rows, labels).predict(new))


@pytest.mark.parametrize("leaf", [1, 5, 1000])
def test_forest(data, leaf):
    rows, labels, new = data
    forest = RandomForestClassifier(50, min_samples_leaf=leaf, random_state=0).fit(rows, labels)
    saved = export.export_forest(forest)
    np.testing.assert_allclose(saved.scores(new), forest.predict_proba(new), atol=1e-12)
    np.testing.assert_array_equal(decisions(saved, new), forest.predict(new))


def test_adaboost(data):
    rows, labels, new = data
    boost = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=30, random_state=0).fit(rows, labels)
    np.testing.assert_array_equal(decisions(export.export_adaboost(boost), new), boost.predict(new))


def test_gradient_boosting(data):
    rows, labels, new = data
    boost = HistGradientBoostingClassifier(max_iter=15, random_state=0).fit(rows, labels)
    np.testing.assert_array_equal(decisions(export.export_boosting(boost), new), boost.predict(new))
