"""The updater's rules, one to a test. P is the settings' model; A, B and C come over the air."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafwatch.protocol.release import ModelFile, Release
from leafwatch.protocol.update import Trial
from leafwatch.station.updates import states
from leafwatch.station.updates.states import Step, UpdateRecord, next_step

P, A, B, C = (letter * 16 for letter in "0abc")
FILE = ModelFile.of(b"a model")
PHOTOS = 2
NEW = UpdateRecord()


def in_use(record):
    return record.active or P


def told(record, model, file=FILE, **options):
    release = Release(number=record.highest_number + 1, stations=("n",), model=model, file=file, **options)
    return states.admitted(record, release, "fingerprint", in_use(record))


def step(record):
    return next_step(record, in_use(record))


def taken(record, model):
    return states.switched(told(record, model), model, in_use(record), PHOTOS)


def proven(record):
    while record.probation:
        record = states.passed_leaf(record)
    return record


def rolled_back_by_order(record):
    return states.returned(told(record, record.previous, None))


def trial(before=0, answered=0):
    return Trial(photos=30, answered_before=before, answered=answered, agreed=0)


def test_with_no_release_or_a_finished_one_there_is_nothing_to_do():
    finished = [taken(NEW, A), states.refused(told(NEW, A), "no"), states.tried(told(NEW, A, trial=True), None)]
    assert {step(record) for record in [NEW, *finished]} == {Step.NOTHING}


def test_a_new_release_is_fetched_and_forgets_how_the_last_one_went():
    record = told(states.refused(states.tested(told(NEW, A), trial()), "no"), B)
    assert (step(record), record.state, record.reason, record.trial) == (Step.FETCH, "downloading", None, None)


def test_the_model_in_use_is_adopted_without_probation_but_a_trial_of_it_is_run():
    assert (step(told(NEW, P)), step(told(NEW, P, trial=True))) == (Step.ADOPT, Step.FETCH)
    assert states.adopted(told(NEW, P), P).state == "active"


def test_releasing_a_model_again_does_not_end_its_probation():
    record = states.adopted(told(taken(NEW, A), A), A)
    assert (record.state, record.probation, record.previous) == ("probation", PHOTOS, P)


def test_a_trial_switches_nothing_and_says_what_would_be_refused():
    record = states.tried(states.tested(told(NEW, A, trial=True), trial()), "it is for tea")
    assert (record.state, record.active, record.last_release) == ("tried", None, None)
    assert record.reason.endswith("It would be refused: it is for tea")


def test_a_model_is_given_up_after_three_tests_that_never_finished():
    record, steps = told(NEW, A), []
    for _ in range(3):
        record = states.began_testing(record)
        steps.append(step(record))
    assert steps == [Step.FETCH, Step.FETCH, Step.REFUSE_AS_CRASHING]
    assert step(states.tested(record, trial())) is Step.FETCH


@pytest.mark.parametrize(
    ("candidate", "watched", "objects"),
    [("tea", "coffee", True), ("Coffee", "coffee", False), (None, "coffee", False), ("tea", None, False)],
)
def test_a_model_for_another_crop_is_objected_to(candidate, watched, objects):
    assert bool(states.objection(candidate, watched, trial())) == objects


@pytest.mark.parametrize(
    ("before", "answered", "objects"), [(30, 9, True), (30, 10, False), (3, 0, True), (2, 0, False)]
)
def test_answers_that_fall_below_a_third_of_three_or_more_are_objected_to(before, answered, objects):
    assert bool(states.objection(None, None, trial(before, answered))) == objects


def test_probation_ends_after_its_number_of_leaves():
    first = states.passed_leaf(taken(NEW, A))
    assert (first.state, states.passed_leaf(first).state) == ("probation", "active")


def test_the_end_of_probation_does_not_finish_a_newer_release():
    assert proven(told(taken(NEW, A), B)).state == "downloading"


def test_three_photos_that_were_never_finished_strike_a_model_out():
    record = states.survived_photo(states.began_photo(taken(NEW, A)))
    verdicts = [(record := states.began_photo(record)).struck_out for _ in range(3)]
    assert verdicts == [False, False, True]
    assert not proven(record).struck_out


def test_a_model_that_fails_is_rolled_back_and_taken_again_only_by_force():
    record = states.failed_probation(taken(NEW, A), "it raised")
    assert (record.state, record.reason, record.active, record.probation) == ("rolled_back", "it raised", P, 0)
    assert (step(told(record, A)), step(told(record, A, force=True))) == (Step.REFUSE_AS_FAILED, Step.FETCH)


def test_a_failure_does_not_stop_a_newer_release_that_is_on_its_way():
    record = states.failed_probation(told(taken(NEW, A), B), "it raised")
    assert (record.active, step(record)) == (P, Step.FETCH)


def test_the_proven_model_outlasts_any_number_of_unproven_ones():
    assert taken(taken(taken(NEW, A), B), C).kept_models == {P, B, C}


def test_an_unproven_model_returns_on_probation_with_the_proven_one_behind_it():
    record = states.failed_probation(taken(states.passed_leaf(taken(NEW, A)), B), "it raised")
    assert (record.active, record.probation, record.previous) == (A, PHOTOS - 1, P)
    assert states.failed_probation(record, "it raised too").active == P


def test_a_model_that_is_proven_lets_the_one_before_the_last_go():
    assert taken(proven(taken(NEW, A)), B).kept_models == {A, B}


def test_a_rollback_goes_only_to_the_previous_model():
    record = proven(taken(proven(taken(NEW, A)), B))
    assert (step(told(record, A, None)), step(told(record, P, None))) == (Step.RETURN, Step.REFUSE_AS_ABSENT)


def test_a_rollback_keeps_the_model_that_it_undoes_and_names_it():
    record = rolled_back_by_order(proven(taken(NEW, A)))
    assert (record.state, record.active, record.previous, record.kept_models) == ("active", P, None, {P, A})
    assert (record.last_release.model, record.last_release.rollback) == (A, True)


def test_a_rollback_of_a_release_on_its_way_keeps_both_models_and_names_that_release():
    record = told(told(proven(taken(NEW, A)), B), A, None)
    assert (step(record), record.previous, record.last_release.model) == (Step.ADOPT, P, B)


def test_a_damaged_model_is_fetched_again_only_while_the_release_names_it():
    record = proven(taken(NEW, A))
    assert (step(states.lost_active(record)), states.lost_active(record).active) == (Step.FETCH, P)
    assert step(states.lost_active(states.refused(told(record, B), "no"))) is Step.NOTHING


@given(st.lists(st.sampled_from(["release", "release", "leaf", "prove", "fail", "rollback"]), max_size=25))
def test_whatever_happens_failures_lead_back_to_a_proven_model_and_an_unproven_one_is_on_probation(events):
    record, passed = NEW, {P}
    for number, event in enumerate(events, 1):
        if event == "release":
            record = taken(record, f"{number:016}")
        elif event in ("leaf", "prove"):
            left = 0 if event == "prove" else record.probation - 1
            passed |= {record.active} if record.probation and not left else set()
            record = proven(record) if event == "prove" else states.passed_leaf(record)
        elif event == "fail" and record.probation:
            record = states.failed_probation(record, "it raised")
        elif event == "rollback" and record.previous:
            record = rolled_back_by_order(record)
        assert (in_use(record) in passed) == (not record.probation)
        worst = record
        while worst.probation:
            worst = states.failed_probation(worst, "it raised")
        assert not record.active or worst.active in passed & record.kept_models
