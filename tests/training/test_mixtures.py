import numpy as np
import pytest

from leafwatch.inference import load_model
from leafwatch.inference.default.lesions import LESION_FEATURES, Lesions
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training.examples import Example
from leafwatch.training.measuring import memberships_of
from leafwatch.training.mixtures import fit_mixtures, learn_lesions
from leafwatch.training.symptoms import fit_symptoms


def test_a_further_disease_counts_less_than_the_main_one_unless_none_is_main():
    examples = [Example("a", "rust", others=("miner", "untaught")), Example("b", "rust", None, ("miner",), False)]
    assert memberships_of(examples, ("healthy", "miner", "rust")).tolist() == [[0, 0.7, 1], [0, 1, 1]]


def test_only_diseases_whose_lesions_differ_share_a_severity():
    random, labels = np.random.default_rng(0), np.arange(120) % 3
    looks = random.normal(size=(2, LESION_FEATURES))[[0, 1, 1]]

    def lesions(kinds, areas):
        return Lesions(np.float32(looks[kinds] + random.normal(size=(len(kinds), LESION_FEATURES))), np.float32(areas))

    leaves, memberships = [lesions([label] * 2, [0.02, 0.01]) for label in labels], np.eye(3)[labels]
    classifier = learn_lesions(leaves[:60], memberships[:60])
    held_out = [(classifier, leaf) for leaf in leaves[60:]]
    mixtures = fit_mixtures(
        classifier, held_out, memberships[60:], np.ones(60, bool), memberships[60:], np.zeros(3, bool)
    )
    assert mixtures.proportions([0, 1], lesions([1, 0, 0], [0.05, 0.02, 0.01])) == pytest.approx([3 / 8, 5 / 8])
    assert mixtures.proportions([1, 2], lesions([1, 2, 1, 2], [0.05] * 4)) is None


def test_a_model_names_both_diseases_of_a_leaf_and_their_parts(drawn_model):
    # Drawn leaves are so alike that any mixture is strange to the guards.
    model = load_model(drawn_model).model_copy(update={"guards": ()})
    rust, spotted = draw_leaf(1, "rust", 14), draw_leaf(1, "leaf spot", 14)
    left = np.indices(rust.leaf_mask.shape)[1] < rust.leaf_mask.shape[1] // 2
    found = model.diagnose(np.where(left[..., None], rust.bgr, spotted.bgr))
    drawn = {"rust": rust.lesion_mask & left, "leaf spot": spotted.lesion_mask & ~left}
    assert set(found.present) == set(drawn)
    assert sum(found.severity_by_disease.values()) == pytest.approx(found.severity_percent, abs=0.02)
    for name, lesions in drawn.items():
        assert found.severity_by_disease[name] == pytest.approx(100 * lesions.sum() / rust.leaf_mask.sum(), abs=3)
    assert model.diagnose(rust.bgr).present == ("rust",)


def test_doubt_about_symptoms_does_not_bend_the_incidence():
    random, sick = np.random.default_rng(0), np.arange(4000) % 2 == 0
    odds = np.where(sick, random.normal(4, 3, 4000), random.normal(-2, 1, 4000))
    symptoms = fit_symptoms(odds, np.zeros(4000), sick, 4000)
    joint = symptoms.classifier_weight * odds + symptoms.bias
    said = np.abs(joint) >= symptoms.threshold
    assert np.mean(joint[said] > 0) == pytest.approx(0.5, abs=0.02)
    assert np.mean((joint > 0)[said] != sick[said]) < 0.05
