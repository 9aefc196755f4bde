import cv2

from leafwatch.inference import load_model, save_model
from tests.support.frozen import kinds_in

SEVERITY_POINTS = 3  # by which a measurement may be further from the drawn truth than the release's was


def models_of(samples):
    return {method: samples.folder / f"models/{method}.lwm" for method in samples.facts["methods"]}


def test_the_models_hold_every_kind_of_part_that_their_release_had(samples):
    assert kinds_in(models_of(samples).values()) == set(samples.facts["kinds"])


def test_each_model_keeps_its_id_its_answers_and_its_severity(samples):
    for method, path in models_of(samples).items():
        model = load_model(path)
        model.self_test()
        for name, photo in samples.facts["photos"].items():
            then = photo["diagnoses"][method]
            now = model.diagnose(cv2.imread(str(samples.folder / "photos" / name))).model_dump()
            # A model may lose a doubt about the right class, but never an answer.
            kept = ("model", "best", "status", "label", "diseased") if then["label"] else ("model", "best")
            assert [now[key] for key in kept] == [then[key] for key in kept], (method, name, now)
            assert now.keys() >= then.keys()
            error_then, error_now = (abs(one["severity_percent"] - photo["severity"]) for one in (then, now))
            assert error_now <= error_then + SEVERITY_POINTS, (method, name, now)


def test_a_model_that_is_saved_again_says_the_same(samples, tmp_path):
    bgr = cv2.imread(str(samples.folder / "photos/rust.jpg"))
    for path in models_of(samples).values():
        old = load_model(path)
        save_model(old, tmp_path / path.name)
        before, after = (
            one.diagnose(bgr).model_dump(exclude={"model"}) for one in (old, load_model(tmp_path / path.name))
        )
        assert after == before
