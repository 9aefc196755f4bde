import pickle
from dataclasses import fields, replace

import cv2
import numpy as np
import pytest

from leafwatch.core.errors import DataError
from leafwatch.gauge.lesions import LesionTrees
from leafwatch.gauge.measuring import Gauge, built_in_gauge, gauge_with
from leafwatch.reporting.proportions import Proportion
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training.evaluation import clustered, confusion_matrix
from leafwatch.training.examples import Example
from leafwatch.training.findings import answering_finding
from leafwatch.training.labelled import read_labelled
from leafwatch.training.measuring import measure_examples
from leafwatch.training.methods import DEFAULT
from leafwatch.training.screening import group_photos, screen
from leafwatch.training.subjects import KeptSubject, Subject


@pytest.fixture
def five(drawn_set):
    """Five photos of each class."""
    examples = read_labelled(drawn_set)
    return {name: [one for one in examples if one.label == name][:5] for name in ("healthy", "rust", "leaf spot")}


def copies_of(example, folder):
    bgr = cv2.imread(str(example.path))
    height, width = bgr.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 25, 0.9)
    turned = cv2.warpAffine(bgr, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)
    changed = [turned, turned[::-1], bgr[: 3 * height // 4, width // 3 :], bgr * np.array([0.9, 0.7, 0.8])]
    paths = [folder / f"{example.path.stem}-{number}.jpg" for number in range(len(changed))]
    for path, pixels in zip(paths, changed, strict=True):
        cv2.imwrite(str(path), pixels.astype(np.uint8))
    return [replace(example, path=path) for path in paths]


def groups(examples):
    names = [one.group for one in group_photos(examples, (), None).examples]
    return [list(dict.fromkeys(names)).index(name) for name in names]


def test_turned_mirrored_cropped_and_recoloured_copies_share_a_group(five, tmp_path):
    first, second, *rest = five["rust"]
    assert groups([first, *copies_of(first, tmp_path), second, *copies_of(second, tmp_path), *rest]) == [
        *[0] * 5,
        *[1] * 5,
        *(2, 3, 4),
    ]


def test_many_exact_copies_do_not_hide_a_turned_one(five, tmp_path):
    first = five["rust"][0]
    assert groups([first] * 7 + copies_of(first, tmp_path)[:1] * 7) == [0] * 14


def test_named_groups_and_an_export_s_names_join_photos_that_look_different(five, tmp_path):
    names = [f"{stem}_jpg.rf.{number:032x}.jpg" for number, stem in enumerate("aabc")]
    for name, example in zip(names, five["rust"], strict=False):
        (tmp_path / name).symlink_to(example.path)
    named = (None, "plant", "plant", None)
    assert groups([Example(tmp_path / name, "rust", group) for name, group in zip(names, named, strict=True)]) == [
        0,
        0,
        0,
        1,
    ]


def test_a_test_photo_of_a_leaf_that_is_trained_on_is_left_out(five, tmp_path):
    trained, new = five["rust"][:2]
    copy = copies_of(trained, tmp_path)[1]
    found = group_photos([trained], [copy, new], None)
    assert (found.seen, found.test) == ([copy], [new])


def test_a_class_with_too_few_photos_is_left_out_if_a_model_can_do_without(five, tmp_path):
    (tmp_path / "empty.jpg").touch()
    spots = [*five["leaf spot"][:4], Example(tmp_path / "empty.jpg", "leaf spot")]
    screened = screen([*five["healthy"], *five["rust"], *spots])
    assert {one.label for one in screened.examples} == {"healthy", "rust"}
    assert str(screened.left_out[-1]) == "Left out the class leaf spot: it has 4 usable photo(s); add 1 more."
    with pytest.raises(DataError, match="add 3 more of healthy"):
        screen([*five["healthy"][:2], *five["rust"], *five["leaf spot"]])
    with pytest.raises(DataError, match="add 3 more of rust"):
        screen([*five["healthy"], *five["rust"][:2]])


def test_copies_do_not_narrow_a_score_s_interval():
    tripled = clustered(Proportion(87, 96), np.arange(96) // 3)
    assert (tripled.hits, tripled.interval) == (87, Proportion(29, 32).interval)
    assert str(clustered(Proportion(29, 32), np.arange(40))) == str(Proportion(29, 32))


def test_a_model_that_will_hardly_answer_names_the_classes_that_it_confuses():
    confusion = confusion_matrix([*"aaaabbbbcccc"], [*"aabbabbbcccc"])
    finding = answering_finding(Proportion(1, 12), confusion)
    assert "will hardly answer" in finding
    assert "confuses a with b (3 of their 8 photos). " in finding
    assert answering_finding(Proportion(9, 12), confusion) is None


def test_training_does_not_look_again_at_a_photo_that_was_screened(five, monkeypatch):
    given, gauge = five["rust"][:2] + five["healthy"][:1], built_in_gauge()
    screened, fresh = group_photos(given, (), None).examples, measure_examples(given, DEFAULT.extractor, gauge)
    monkeypatch.setattr(Gauge, "measure", None)
    assert np.array_equal(measure_examples(screened, DEFAULT.extractor, gauge).rows, fresh.rows)


@pytest.mark.parametrize("scene", ["card", "plant"])
def test_a_kept_subject_is_just_what_the_gauge_finds_unless_photo_or_gauge_has_changed(scene):
    bgr, gauge = draw_leaf(3, "rust").bgr, built_in_gauge()
    survey = gauge.measure(bgr, most=1)
    found = Subject(survey.subject, survey.foliage() if scene == "plant" else None)
    kept = KeptSubject.of(found, bgr, gauge)
    assert len(pickle.dumps(kept)) < 10_000
    again = kept.recall(bgr, gauge)
    assert (again.foliage is not None) == (scene == "plant")
    for one, other in zip(filter(None, found), filter(None, again), strict=True):
        for name in (field.name for field in fields(one) if field.repr):
            assert np.array_equal(getattr(one, name), getattr(other, name)), name
    assert kept.recall(bgr[::-1], gauge) is None
    assert kept.recall(bgr, gauge_with(LesionTrees(stages=gauge.lesions.stages[:1]))) is None
