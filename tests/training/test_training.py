import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from leafwatch.cli.preparing import prepare
from leafwatch.core.errors import DataError
from leafwatch.gauge.measuring import gauge_with, measure_severity
from leafwatch.imaging.photos import decode_photo, read_photo
from leafwatch.inference import load_model
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training.examples import Example, MaskedPhoto
from leafwatch.training.fitting import train_model
from leafwatch.training.labelled import read_labelled, read_set
from leafwatch.training.lesions import adapt_gauge
from leafwatch.training.methods import METHODS
from leafwatch.training.pages import write_page
from leafwatch.training.paints import Legend
from tests.support.models import leaf_jpeg

PUBLISHED = {"pomelo-gabor": 10, "apple-wavelet": 684, "cotton-mite": 14, "tea-glcm": 5, "wheat-forest": 19}


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_published_method_makes_a_model_that_a_station_can_run(published_model, name):
    model = load_model(published_model(name))
    model.self_test()
    assert (model.method, model.extractor.size) == (name, PUBLISHED[name])
    assert float(published_model(name).with_suffix(".accuracy").read_text()) > 0.6
    found = model.diagnose(decode_photo(leaf_jpeg(0, "rust", 14)))
    assert found.best != "healthy"
    assert found.severity_percent == pytest.approx(14, abs=4)


def test_the_cotton_method_ends_with_the_paper_s_eleven_features():
    rows, labels = np.random.default_rng(0).normal(size=(30, 14)).astype(np.float32), np.arange(30) % 2
    assert METHODS["cotton-mite"].learn(rows, labels, np.arange(30)).classifier.feature_count == 11


def test_the_report_finds_what_is_wrong_with_the_photos(drawn_set, tmp_path):
    folder = shutil.copytree(drawn_set, tmp_path / "set")
    (folder / "leaf spot").rename(folder / "<b>叶斑")
    for path in (folder / "<b>叶斑").iterdir():
        bgr = cv2.imread(str(path))
        cv2.imwrite(str(path), (bgr * np.array([1, 0.9, 0.8])).astype(np.uint8))
    (folder / "healthy/wrong.jpg").write_bytes(leaf_jpeg(50, "rust"))
    (folder / "rust/cut.jpg").write_bytes(leaf_jpeg(2)[:3000])
    cv2.imwrite(str(folder / "rust/turned.png"), np.rot90(cv2.imread(str(folder / "rust/rust-003.jpg"))))

    prepared = prepare(read_set(folder), (), None, ())
    training = train_model(prepared.screened.examples)
    measured = training.measured
    assert [(one.example.path.name, one.likely) for one in training.suspects] == [("wrong.jpg", "rust")]
    assert [(Path(what).name, cause[:9]) for what, cause in prepared.left_out] == [("cut.jpg", "truncated")]
    first, second = (n for n, one in enumerate(measured.examples) if one.path.name in ("rust-003.jpg", "turned.png"))
    assert measured.example_groups[first] == measured.example_groups[second]
    assert len(measured.rows) > 5 * len(measured.examples)
    assert "backdrop alone" in training.findings[0]
    write_page(
        tmp_path / "report.html",
        "training.html",
        training=training,
        prepared=prepared,
        scores={},
        findings=[],
        name="m",
    )
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;叶斑 (12), healthy (13), rust (13)" in page
    assert "38 usable photos in 37 groups" in page
    assert page.count("data:image/jpeg") == 3


def test_masks_teach_where_lesions_are(tmp_path, monkeypatch):
    monkeypatch.setattr("leafwatch.training.lesions._PIXELS", 30_000)
    monkeypatch.setattr("leafwatch.training.lesions._TREES", 40)
    masked = []
    for seed in range(6):
        drawn = draw_leaf(seed, "leaf spot")
        masked.append(MaskedPhoto(tmp_path / f"{seed}.jpg", tmp_path / f"{seed}.png", Legend(((0, 0, 0),), ())))
        cv2.imwrite(str(masked[-1].path), drawn.bgr)
        cv2.imwrite(str(masked[-1].mask), 255 * (~drawn.lesion_mask).astype(np.uint8))
    lesions, agreement = adapt_gauge(masked)
    leaf = gauge_with(lesions).measure(decode_photo(leaf_jpeg(50, "leaf spot", 14))).subject
    assert measure_severity(leaf)[0] == pytest.approx(14, abs=1)
    assert agreement.error(agreement.taught) < 1


def test_train_says_what_to_add(drawn_set):
    examples = read_labelled(drawn_set)
    healthy, rust = ([one for one in examples if one.label == label] for label in ("healthy", "rust"))
    one_leaf = [Example(one.path, one.label, "plant 1") for one in rust[:5]]
    for given, advice in (
        (rust, "only one class"),
        (healthy + rust[:2], "add 3 more of rust"),
        (healthy[:5] + one_leaf, "other leaves"),
    ):
        with pytest.raises(DataError, match=advice):
            train_model(given, METHODS["tea-glcm"])


def test_several_classes_are_healthy(drawn_set):
    examples = [replace(one, healthy=one.label != "rust") for one in read_labelled(drawn_set)]
    model = train_model(examples, METHODS["tea-glcm"]).model
    assert model.healthy == ("healthy", "leaf spot")
    leaves = [model.gauge.measure(read_photo(one.path)).subject for one in examples[::3]]
    named = {(one.best, one.diseased) for one in (model.name(leaf, 0) for leaf in leaves)}
    assert named == {("healthy", False), ("leaf spot", False), ("rust", True)}
