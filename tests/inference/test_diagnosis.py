from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafwatch.core.diagnosis import Diagnosis, severity_level
from leafwatch.gauge.measuring import Gauge, built_in_gauge
from leafwatch.imaging.photos import decode_photo
from leafwatch.inference import load_model
from leafwatch.inference.guards import Leaflike, Predictions, Unblemished
from leafwatch.inference.model_file import model_path, starter_names
from leafwatch.inference.overlay import draw_overlay
from leafwatch.inference.pipeline import Examination
from leafwatch.inference.reading import read_leaf
from tests.support.models import leaf_jpeg


@pytest.fixture(scope="module")
def model(drawn_model):
    return load_model(drawn_model)


def photo(condition, seed=0):
    return decode_photo(leaf_jpeg(seed, condition))


def test_levels_follow_the_pomelo_paper():
    assert [severity_level(percent) for percent in (0, 0.01, 4.99, 5, 10, 20, 30, 39.9, 40, 100)] == [
        0,
        1,
        1,
        2,
        3,
        4,
        5,
        5,
        6,
        6,
    ]


def test_a_diseased_and_a_healthy_leaf(model):
    rust, healthy = model.diagnose(photo("rust")), model.diagnose(photo("healthy"))
    assert (rust.status, rust.label, rust.diseased, rust.severity_level, rust.model) == (
        "ok",
        "rust",
        True,
        3,
        model.id,
    )
    assert sum(rust.scores.values()) == pytest.approx(1, abs=1e-3)
    assert rust.lesion_count > 10
    assert (healthy.label, healthy.diseased, healthy.severity_percent, healthy.severity_level) == (
        "healthy",
        False,
        0,
        0,
    )


def test_an_untaught_disease_is_unknown(model):
    for seed in range(4):
        found = model.diagnose(photo("blight", seed))
        assert (found.status, found.label, found.diseased) == ("unknown", None, None)
        assert found.reason
        assert (found.symptomatic, found.present) == (True, ())


def test_what_is_neither_familiar_nor_measured_has_no_verdict_on_symptoms(model):
    reading = read_leaf(model.examine(photo("rust")).subject, 14, model.extractor, True)
    strange = reading._replace(features=reading.features + 50)
    assert model.judge(strange).symptomatic is True
    assert model.judge(strange._replace(severity=None)).symptomatic is None
    assert model.judge(reading._replace(severity=None)).symptomatic is True


@pytest.mark.parametrize(("rival", "named"), [("leaf spot", True), ("healthy", False)])
def test_an_unsure_model_lists_a_disease_only_if_the_rival_is_one_too(model, monkeypatch, rival, named):
    shares = np.array([{"rust": 0.5, rival: 0.49}.get(name, 0.01) for name in model.classes])
    monkeypatch.setattr(type(model.calibration), "probabilities", lambda *_: shares)
    monkeypatch.setattr(type(model.symptoms), "decide", lambda *_: True)
    found = model.diagnose(photo("rust"))
    assert (found.reason, found.present) == (f"unsure between rust and {rival}", ("rust",) * named)


def test_doubt_about_symptoms_is_not_blamed_on_plain_marks(model, monkeypatch):
    monkeypatch.setattr(type(model.symptoms), "decide", lambda *_: None)
    assert model.diagnose(photo("rust")).reason == "it looks like rust, but whether it has symptoms is unclear"


def test_a_leaf_with_lesions_is_not_healthy_however_it_scores():
    scores = np.array([[1.0, 0.0]] * 3 + [[0.0, 1.0]])
    predictions = Predictions(scores, scores, np.array([np.nan, 1, 6, 6]), None, None)
    assert Unblemished(healthy=0, limit_percent=2).doubts(predictions).tolist() == [False, False, True, False]


def test_an_unusable_frame_has_no_class_and_no_severity(model):
    found = model.diagnose(photo("rust") // 30)
    assert (found.status, found.best, found.severity_percent, found.reason) == ("unusable", None, None, "too dark")


@given(seed=st.integers(0, 2**32), height=st.integers(1, 400), width=st.integers(1, 400), cells=st.integers(1, 40))
def test_no_picture_breaks_a_diagnosis_or_gets_an_answer(model, seed, height, width, cells):
    patches = np.random.default_rng(seed).integers(0, 256, (cells, cells, 3), dtype=np.uint8)
    bgr = cv2.resize(patches, (width, height), interpolation=cv2.INTER_NEAREST)
    examination = model.examine(bgr)
    assert examination.diagnosis.status in ("unknown", "unusable")
    assert draw_overlay(bgr, examination).shape[1] >= 720


def test_the_overlay_outlines_the_lesions(model):
    for condition, marked in (("rust", True), ("healthy", False)):
        overlay = draw_overlay(photo(condition), model.examine(photo(condition)))
        assert (overlay == (255, 0, 255)).all(axis=2).any() == marked


@pytest.mark.parametrize("crop", ["apple", "bean", "citrus", "coffee"])
def test_starter_models_pass_their_self_test_and_are_small(crop):
    model = load_model(f"starter:{crop}")
    model.self_test()
    assert (model.crop, model.healthy) == (crop, ("healthy",))
    assert model.credit
    assert model_path(f"starter:{crop}").stat().st_size <= 2_000_000


@pytest.mark.parametrize("crop", starter_names())
def test_starter_models_on_real_photos(real_photos, crop):
    model = load_model(f"starter:{crop}")
    paths = sorted((real_photos / crop / "test").rglob("*.jpg"))
    paths = paths[:: len(paths) // 40]
    for gains in ((1, 1, 1), (0.65, 0.73, 0.8)):
        found = [model.diagnose((cv2.imread(str(path)) * np.array(gains)).astype(np.uint8)) for path in paths]
        assert np.mean([one.best == path.parent.name for one, path in zip(found, paths, strict=True)]) > 0.85
        assert np.mean([one.status == "ok" for one in found]) > 0.7


@pytest.mark.one_pass
def test_starter_models_name_no_street_or_landscape(real_photos, monkeypatch):
    models, gauge, measure = (
        [load_model(f"starter:{crop}") for crop in starter_names()],
        built_in_gauge(),
        Gauge.measure,
    )
    assert {model.gauge.id for model in models} == {gauge.id}

    def answers(path):
        """Whether each model names it. They share the gauge's work, which is most of a diagnosis."""
        bgr = cv2.imread(str(path))
        survey = cache(lambda: measure(gauge, bgr))
        monkeypatch.setattr(Gauge, "measure", lambda *_, **__: survey())
        return [model.diagnose(bgr).status == "ok" for model in models]

    unseen = sorted((real_photos / "not-leaves" / "test").rglob("*.jpg"))[::8]
    assert np.sum([answers(path) for path in unseen], axis=0).max() <= 1
    assert [path for path in (real_photos / "not-leaves" / "train").rglob("*.jpg") if any(answers(path))] == []


def test_a_long_caption_is_not_cut_off():
    reason = "unlike the training photos: another crop, disease or setting? " + "W" * 15
    examination = Examination(Diagnosis(status="unknown", reason=reason, model="any"))
    caption = draw_overlay(np.zeros((500, 500, 3), np.uint8), examination)[720:]
    assert (caption[:, -4:] == caption[0, 0]).all()


@pytest.mark.parametrize(("knows_foliage", "symptomatic"), [(False, None), (True, True)])
def test_what_may_be_a_lawn_gets_no_name(model, knows_foliage, symptomatic):
    model = model.model_copy(update={"guards": (Leaflike(limit=9, knows_foliage=knows_foliage),)})
    leaf = model.gauge.measure(photo("rust")).subject
    leaf.leaflike = False
    naming = model.name(leaf, None)
    assert (naming.doubt, naming.present, naming.symptomatic) == (Leaflike.reason, (), symptomatic)
