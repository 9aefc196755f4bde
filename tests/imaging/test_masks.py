import cv2
import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from leafwatch.core.errors import UnusablePhoto
from leafwatch.gauge.lesions import LostGreen
from leafwatch.gauge.measuring import measure_leaf, measure_severity
from leafwatch.imaging.mixture import fit_mixture
from leafwatch.imaging.quality import find_fault
from leafwatch.imaging.tissue import tissue_of
from leafwatch.inference.default.framing import LeafCrop
from leafwatch.inference.published.framings import LesionPatch, MixtureLeaf, OtsuLeaf
from leafwatch.simulation.leaves import draw_card, draw_leaf


def measured(bgr):
    return measure_leaf(bgr, LostGreen(usual_redness=-0.8))


def overlap(leaf, truth):
    found = leaf.in_photo(leaf.mask, truth.shape)
    return (found & truth).sum() / (found | truth).sum()


@pytest.mark.parametrize("card", [(235, 235, 235), (170, 110, 50), (25, 25, 25), (128, 128, 128), (150, 120, 220)])
@pytest.mark.parametrize("condition", ["healthy", "blight"])
def test_the_leaf_is_found_on_any_card_with_its_dead_parts(card, condition):
    drawn = draw_leaf(3, condition, 35)
    leaf = measured(np.where(drawn.leaf_mask[..., None], drawn.bgr, np.array(card, np.uint8)))
    assert leaf.outlined
    assert overlap(leaf, drawn.leaf_mask) > 0.95


@pytest.mark.parametrize("framing", [LeafCrop(), OtsuLeaf(), MixtureLeaf()], ids=lambda framing: framing.kind)
def test_masks_overlap_those_of_the_coffee_set_s_authors(real_photos, framing):
    rows = [line.split(",") for line in (real_photos / "coffee-masks/train.csv").read_text().split()[1::25]]
    pairs = [[cv2.imread(str(real_photos / "coffee-masks" / name)) for name in row[:2]] for row in rows]
    assert np.median([overlap(framing.frame(bgr, measured(bgr)), painted.any(axis=2)) for bgr, painted in pairs]) > 0.9


@pytest.mark.parametrize(("card", "shadow"), [((215, 218, 220), (108, 122, 134)), ((130, 122, 126), (26, 26, 36))])
def test_a_hard_shadow_is_neither_leaf_nor_lesion(card, shadow):
    drawn = draw_leaf(3, "healthy")
    backdrop = np.where(np.roll(drawn.leaf_mask, (36, 14), axis=(0, 1))[..., None], shadow, card).astype(np.uint8)
    leaf = measured(np.where(drawn.leaf_mask[..., None], drawn.bgr, backdrop))
    assert overlap(leaf, drawn.leaf_mask) > 0.94
    assert measure_severity(leaf)[0] < 0.5


def test_a_second_leaf_is_measured_too_but_a_label_is_not():
    healthy, rusty = draw_leaf(1, size=(480, 360)), draw_leaf(2, "rust", 20, size=(400, 300))
    bgr = np.hstack([healthy.bgr, cv2.copyMakeBorder(rusty.bgr, 30, 30, 0, 0, cv2.BORDER_REPLICATE)])
    share = rusty.lesion_mask.sum() / (healthy.leaf_mask.sum() + rusty.leaf_mask.sum())
    assert measure_severity(measured(bgr))[0] == pytest.approx(100 * share, rel=0.35)
    bgr[:, 480:] = healthy.bgr[0, 0]
    bgr[100:240, 600:750] = (60, 70, 200)
    assert measure_severity(measured(bgr))[0] < 0.5


def test_an_empty_card_has_no_leaf():
    with pytest.raises(UnusablePhoto, match="nothing in view"):
        measured(draw_card())


@pytest.mark.parametrize("percent", [5, 20, 45])
def test_severity_is_the_share_that_was_drawn(percent):
    assert measure_severity(measured(draw_leaf(5, "blight", percent).bgr))[0] == pytest.approx(percent, rel=0.3)


def test_a_leaf_cut_off_by_the_frame_has_no_severity():
    assert measure_severity(measured(draw_leaf(5, "rust").bgr[170:310, 220:420].copy())) == (None, None)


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
