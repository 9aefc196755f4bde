import cv2
import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from leafwatch.gauge.measuring import built_in_gauge
from leafwatch.imaging.mixture import fit_mixture
from leafwatch.imaging.quality import find_fault
from leafwatch.imaging.tissue import tissue_of
from leafwatch.inference.default.framing import LeafCrop
from leafwatch.inference.published.framings import LesionPatch, MixtureLeaf, OtsuLeaf
from leafwatch.simulation.leaves import draw_leaf
from tests.support.scenes import overlap


def measured(bgr):
    return built_in_gauge().measure(bgr).subject


@pytest.mark.parametrize("framing", [LeafCrop(), OtsuLeaf(), MixtureLeaf()], ids=lambda framing: framing.kind)
def test_masks_overlap_those_of_the_coffee_set_s_authors(real_photos, framing):
    rows = [line.split(",") for line in (real_photos / "coffee-masks/train.csv").read_text().split()[1::25]]
    pairs = [[cv2.imread(str(real_photos / "coffee-masks" / name)) for name in row[:2]] for row in rows]
    assert np.median([overlap(framing.frame(bgr, measured(bgr)), painted.any(axis=2)) for bgr, painted in pairs]) > 0.9


def test_tissue_colour_hardly_changes_with_the_light():
    leaf = measured(draw_leaf(2, "rust").bgr)
    before = tissue_of(leaf)
    leaf.bgr = (leaf.bgr * np.array([0.6, 0.7, 0.75])).round().astype(np.uint8)
    after = tissue_of(leaf)
    assert np.abs(after.colours[1] - before.colours[1])[:, before.masks[1]].mean() < 0.015


def test_the_tea_patch_lies_on_the_largest_lesion():
    drawn = draw_leaf(8, "blight", 12)
    patch = LesionPatch().frame(drawn.bgr, measured(drawn.bgr))
    x, y = (patch.to_photo @ [45, 45, 1]).astype(int)
    assert patch.bgr.shape == (90, 90, 3)
    assert drawn.lesion_mask[y, x]


def test_em_reaches_scikit_learn_s_mixture():
    random = np.random.default_rng(0)
    pixels = np.vstack([random.normal((60, 130, 70), (8, 20, 10), (700, 3)), random.normal(150, 18, (300, 3))])
    guess = pixels[:, 1] > 140
    found = fit_mixture(pixels, np.array([~guess, guess], float))
    expected = GaussianMixture(2, reg_covar=4, means_init=found.means, tol=1e-6).fit(pixels)
    np.testing.assert_allclose(found.means, expected.means_, atol=0.3)
    np.testing.assert_allclose(found.shares, [0.7, 0.3], atol=0.01)


@pytest.mark.parametrize(
    ("ruin", "reason"),
    [
        (lambda bgr: bgr // 20, "too dark"),
        (lambda bgr: cv2.add(bgr, np.full_like(bgr, 170)), "overexposed"),
        (lambda bgr: cv2.GaussianBlur(bgr, (0, 0), 15), "out of focus"),
        (lambda bgr: bgr // 12 + 150, "no contrast"),
        (lambda bgr: bgr[:20], "too small"),
    ],
)
def test_the_gate_names_the_fault(ruin, reason):
    bgr = draw_leaf(1).bgr
    assert find_fault(bgr) is None
    assert find_fault(ruin(bgr)).startswith(reason)
