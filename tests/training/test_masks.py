"""Masks as paint programs save them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from leafwatch.core.errors import PhotoError
from leafwatch.inference.overlay import draw_mask
from leafwatch.inference.pipeline import examine
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training.examples import MaskedPhoto
from leafwatch.training.findings import masks_finding
from leafwatch.training.lesions import Agreement, adapt_gauge, read_mask
from tests.support.scenes import tray

DRAWN = draw_leaf(1, "blight", severity=15)


def painting(backdrop, leaf, lesion):
    picture = Image.new("RGBA", DRAWN.leaf_mask.shape[::-1], backdrop)
    for colour, mask in ((leaf, DRAWN.leaf_mask), (lesion, DRAWN.lesion_mask)):
        picture.paste(colour, mask=Image.fromarray(mask))
    return picture


@pytest.mark.parametrize(
    "colours",
    [
        ("black", "lime", "red"),
        ("white", "#22b14c", "#ed1c24"),
        ("white", "white", "red"),
        ("black", "black", "white"),
        ("#0000", "lime", "red"),
        ("#0000", "#0000", "red"),
        ("#0000", "#0000", "white"),
    ],
    ids="-".join,
)
@pytest.mark.parametrize("form", ["plain", "palette", "soft", "jpeg"])
def test_the_lesions_are_those_painted(tmp_path, colours, form):
    picture, path = painting(*colours), tmp_path / "mask.png"
    if form == "jpeg":
        picture.convert("RGB").save(path := tmp_path / "mask.jpg", quality=60)
    else:
        {"plain": picture, "palette": picture.quantize(), "soft": picture.reduce(2).resize(picture.size)}[form].save(
            path
        )
    wrong = (read_mask(path, DRAWN.lesion_mask.shape)[0] > 127) ^ DRAWN.lesion_mask
    assert wrong.sum() < 0.05 * DRAWN.lesion_mask.sum()


def test_an_empty_layer_has_no_lesions(tmp_path):
    painting("#0000", "#0000", "#0000").save(tmp_path / "mask.png")
    assert not read_mask(tmp_path / "mask.png", DRAWN.lesion_mask.shape)[0].any()


@pytest.mark.parametrize(
    ("colours", "cause"),
    [
        (("white", "white", "black"), "backdrop is white"),
        *((("black", "lime", lesion), "neither red nor green") for lesion in ("white", "magenta", "yellow", "olive")),
        (("black", "black", "blue"), "neither red nor green"),
    ],
)
def test_other_colours_are_refused_and_not_misread(tmp_path, colours, cause):
    painting(*colours).save(tmp_path / "mask.png")
    with pytest.raises(PhotoError, match=cause):
        read_mask(tmp_path / "mask.png", DRAWN.lesion_mask.shape)


def test_every_leaf_of_a_saved_mask_is_learnt_from_unless_it_was_blacked_out(tmp_path, monkeypatch):
    monkeypatch.setattr("leafwatch.training.lesions._TREES", 2)
    bgr = tray(*[(seed, "blight" if seed % 2 else "healthy", 10 * (seed % 2)) for seed in range(16)], cell=(320, 240))
    examination = examine(bgr, None)
    mask, (left, top, right, bottom) = draw_mask(bgr, examination), examination.diagnosis.leaves[0].box
    mask[top:bottom, left:right] = 0
    masked = MaskedPhoto(tmp_path / "photo.png", tmp_path / "mask.png")
    cv2.imwrite(str(masked.path), bgr)
    cv2.imwrite(str(masked.mask), mask)
    rest = [leaf.severity_percent for leaf in examination.diagnosis.leaves[1:]]
    np.testing.assert_allclose(np.sort(adapt_gauge([masked])[1].painted), sorted(rest), atol=1.5)


def test_masks_that_make_the_gauge_worse_get_a_warning():
    painted = np.array([0.0, 10, 20, 30])
    assert "without --masks" in masks_finding(Agreement(painted, built_in=painted, taught=painted / 2, examples=[]))
    assert not masks_finding(Agreement(painted, built_in=painted / 2, taught=painted, examples=[]))
