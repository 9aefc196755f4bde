import numpy as np
import pytest

from leafwatch.inference.overlay import leaves_summary
from leafwatch.inference.symptoms import Familiarity, Symptoms
from leafwatch.inference.verdicts import NEW_SPOTS, Naming, as_side_leaf, judge_leaf, judge_photo, with_new_spots

HEALTHY = Naming({"healthy": 0.9, "rust": 0.1}, "healthy", False, None, False)
RUST = Naming({"healthy": 0.1, "rust": 0.9}, "rust", True, None, True, ("rust",))
MINER = Naming({"miner": 0.9, "rust": 0.1}, "miner", True, None, True, ("miner",))


def leaf(naming, percent):
    return judge_leaf(naming, percent, 1, None)


@pytest.mark.parametrize(
    ("odds", "gauge_odds", "percent", "familiarity", "symptomatic"),
    [
        pytest.param(5, -1, 0.3, Familiarity.USUAL, True, id="marks too faint for the gauge"),
        pytest.param(-5, 2, 4, Familiarity.USUAL, False, id="glare on a leaf that is plainly healthy"),
        pytest.param(0, 0, 0.5, Familiarity.USUAL, None, id="neither knows"),
        pytest.param(-8, 5, 90, Familiarity.ODD, True, id="a dead leaf that scores as healthy"),
        pytest.param(-2, 0, 0.1, Familiarity.ODD, None, id="an odd leaf that is barely healthy"),
        pytest.param(-3, -2, 0.07, Familiarity.ODD, None, id="an odd leaf with a speck"),
        pytest.param(-3, -2, 0, Familiarity.ODD, False, id="an odd leaf with none"),
        pytest.param(8, 0.5, 3, Familiarity.FOREIGN, None, id="glare on a leaf of another crop"),
        pytest.param(8, -4, 0, Familiarity.FOREIGN, None, id="a clean leaf of another crop"),
        pytest.param(-8, 4, 9, Familiarity.FOREIGN, True, id="a sick leaf of another crop"),
        pytest.param(-8, 4, None, Familiarity.FOREIGN, None, id="an unclear thing"),
    ],
)
def test_symptoms_are_judged_by_the_classifier_and_the_gauge(odds, gauge_odds, percent, familiarity, symptomatic):
    assert Symptoms(gauge_weight=0.3).decide(odds, gauge_odds, percent, familiarity) is symptomatic


@pytest.mark.parametrize(
    ("naming", "gauge_odds", "percent", "verdict"),
    [
        (RUST, 1, 2.0, ("rust", True, ("rust",))),
        (RUST, -1, 0.2, (None, None, ())),
        (RUST, 4, None, (None, None, ())),
        (RUST._replace(doubt="odd", present=()), 1, 2.0, (None, None, ())),
        (RUST._replace(doubt="odd", present=()), 3, 9.0, (None, True, ())),
        (HEALTHY, -1, 0.2, ("healthy", False, ())),
        (HEALTHY, -1, None, (None, None, ())),
    ],
)
def test_a_side_leaf_on_the_plant_is_sick_only_if_its_lesions_show_it(naming, gauge_odds, percent, verdict):
    found = leaf(as_side_leaf(naming, gauge_odds, percent), percent)
    assert (found.label, found.symptomatic, found.present) == verdict


def test_new_spots_overrule_healthy_and_leave_a_named_disease_alone():
    found = leaf(with_new_spots(HEALTHY), 0.05)
    assert (found.status, found.symptomatic, found.severity_percent, found.reason) == ("unknown", True, 0.05, NEW_SPOTS)
    assert with_new_spots(RUST) == RUST


def test_the_diseases_of_a_leaf_share_its_severity():
    both = RUST._replace(present=("rust", "miner"), proportions=np.array([0.75, 0.25]))
    assert leaf(both, 8.0).severity_by_disease == {"rust": 6.0, "miner": 2.0}
    assert leaf(both, None).severity_by_disease is None


def test_a_diseased_leaf_with_no_lesion_found_gets_no_small_number():
    found = leaf(RUST, 0.0)
    assert (found.label, found.severity_percent, found.severity_level) == ("rust", None, None)
    assert "no lesion" in found.severity_reason


def test_a_photo_has_the_verdict_of_its_first_sick_leaf_and_every_disease():
    found = judge_photo([leaf(HEALTHY, 0.0), leaf(RUST, 7.0), leaf(MINER, 9.0)], [10, 9, 8])
    assert (found.label, found.severity_percent, found.present) == ("rust", 7.0, ("rust", "miner"))


@pytest.mark.parametrize("other", [leaf(RUST, 7.0), leaf(Naming(symptomatic=True), 100.0)], ids=["named", "dead"])
@pytest.mark.parametrize("area", [1, 10])
def test_a_photo_is_never_healthy_while_a_leaf_has_symptoms(other, area):
    found = judge_photo([leaf(HEALTHY, 0.0), other], [10, area])
    assert found.symptomatic
    assert found.diseased is not False
    assert (found.label is None) == (found.status != "ok")


def test_unsure_leaves_do_not_pass_for_healthy_in_a_summary():
    leaves = [
        leaf(Naming(symptomatic=sick), percent)
        for sick, percent in ((False, 0.0), (None, 1.0), (None, None), (True, 29.0))
    ]
    assert leaves_summary(leaves) == "4 leaves, 1 with symptoms, 2 unsure; mean severity 10.0%"
