import pytest

from leafwatch.inference.overlay import leaves_summary
from leafwatch.inference.verdicts import Naming, judge_leaf, judge_photo

HEALTHY = Naming({"healthy": 0.9, "rust": 0.1}, "healthy", False, None)
RUST = Naming({"healthy": 0.1, "rust": 0.9}, "rust", True, None)
MINER = Naming({"miner": 0.9, "rust": 0.1}, "miner", True, None)


def leaf(naming, percent):
    return judge_leaf(naming, percent, 1, None)


@pytest.mark.parametrize(("percent", "symptomatic"), [(0.0, False), (1.0, None), (30.0, True), (None, None)])
def test_with_no_model_the_lesions_decide(percent, symptomatic):
    found = leaf(Naming(), percent)
    assert (found.status, found.label, found.diseased, found.symptomatic) == ("unknown", None, None, symptomatic)


def test_a_speck_on_a_leaf_that_the_model_doubts_is_no_all_clear():
    doubted = HEALTHY._replace(doubt="unlike the training photos")
    assert judge_leaf(doubted, 0.03, 1, None).symptomatic is None
    assert judge_leaf(doubted, 0.0, 0, None).symptomatic is False


def test_a_diseased_leaf_with_no_lesion_found_gets_no_small_number():
    found = leaf(RUST, 0.0)
    assert (found.label, found.severity_percent, found.severity_level) == ("rust", None, None)
    assert "no lesion" in found.severity_reason


def test_a_photo_has_the_verdict_of_its_first_sick_leaf_and_every_disease():
    found = judge_photo([leaf(HEALTHY, 0.0), leaf(RUST, 7.0), leaf(MINER, 9.0)], [10, 9, 8])
    assert (found.label, found.severity_percent, found.present) == ("rust", 7.0, ("rust", "miner"))


@pytest.mark.parametrize("other", [leaf(RUST, 7.0), leaf(Naming(), 100.0)], ids=["named", "dead"])
@pytest.mark.parametrize("area", [1, 10])
def test_a_photo_is_never_healthy_while_a_leaf_has_symptoms(other, area):
    found = judge_photo([leaf(HEALTHY, 0.0), other], [10, area])
    assert found.symptomatic
    assert found.diseased is not False
    assert (found.label is None) == (found.status != "ok")


def test_unsure_leaves_do_not_pass_for_healthy_in_a_summary():
    leaves = [leaf(Naming(), percent) for percent in (0.0, 1.0, None, 29.0)]
    assert leaves_summary(leaves) == "4 leaves, 1 with symptoms, 2 unsure; mean severity 10.0%"
