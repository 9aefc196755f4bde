"""Each step of a diagnosis is broken in turn, as a wrong build of a library would break it."""

import numpy as np
import pytest

from leafwatch.core.errors import ModelError
from leafwatch.gauge.lesions import LesionTrees
from leafwatch.inference import load_model
from leafwatch.training.methods import METHODS

pytestmark = pytest.mark.one_pass  # that sound models pass is proved by the starters and the frozen ones

BLOCKS = {(name, type(block)) for name, method in METHODS.items() for block in method.extractor.blocks}


@pytest.fixture(scope="module")
def model_of(drawn_model, published_model):
    return lambda method: load_model(drawn_model if method == "default" else published_model(method))


@pytest.mark.parametrize(("method", "block"), sorted(BLOCKS, key=str), ids=lambda one: getattr(one, "kind", one))
@pytest.mark.parametrize("spoil", [np.zeros_like, lambda values: 1.5 * values], ids=["zeroed", "scaled"])
def test_a_broken_block_is_named(model_of, monkeypatch, method, block, spoil):
    model, measure = model_of(method), block.measure
    model.self_test()
    monkeypatch.setattr(block, "measure", lambda self, leaf: spoil(measure(self, leaf)))
    with pytest.raises(ModelError, match=f"features of {block.kind} differ"):
        model.self_test()


@pytest.mark.parametrize("method", ["default", "wheat-forest"])
def test_a_blind_lesion_finder_is_noticed(model_of, monkeypatch, method):
    model = model_of(method)
    segment = LesionTrees.segment

    def blind(*arguments):
        marking = segment(*arguments)
        return marking._replace(lesions=marking.lesions & False)

    monkeypatch.setattr(LesionTrees, "segment", blind)
    with pytest.raises(ModelError, match=r"severity is 0\.0"):
        model.self_test()


def test_a_broken_classifier_is_noticed(model_of, monkeypatch):
    model = model_of("default")
    scores = type(model.classifier).scores
    monkeypatch.setattr(type(model.classifier), "scores", lambda self, rows: np.roll(scores(self, rows), 1, axis=1))
    with pytest.raises(ModelError, match="probabilities differ"):
        model.self_test()


def test_small_drifts_that_add_up_to_another_answer_are_noticed(model_of):
    model = model_of("default")
    spot, rust = model.probes
    lenient = rust.model_copy(update={"bgr": spot.bgr, "drawing": spot.drawing, "spreads": 1e6 * rust.spreads})
    with pytest.raises(ModelError, match="the answer is not rust"):
        model.model_copy(update={"probes": (lenient,)}).self_test()


def test_a_wrong_outline_is_noticed(model_of):
    model = model_of("default")
    probe = model.probes[0]
    moved = probe.model_copy(update={"bgr": np.roll(probe.bgr, 25, axis=0)})
    with pytest.raises(ModelError, match="outline differs"):
        model.model_copy(update={"probes": (moved,)}).self_test()
