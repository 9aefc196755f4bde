import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import graycomatrix, graycoprops

from leafwatch.features import glcm_features


def reference(image, levels, mask):
    """Pixels off the mask get a level of their own, whose row and column are then cut off."""
    marked = np.where(mask, image, np.uint16(levels)).astype(np.uint16)
    counts = graycomatrix(marked, [1], np.arange(4) * np.pi / 4, levels + 1, symmetric=True)[:levels, :levels]
    shares = counts / counts.sum(axis=(0, 1))
    entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=(0, 1))
    contrast, correlation, energy, homogeneity = (
        graycoprops(shares, name) for name in ("contrast", "correlation", "ASM", "homogeneity")
    )
    return np.vstack([contrast, correlation, energy, entropy, homogeneity]).T


@given(
    st.integers(0, 2**32), st.integers(8, 70), st.integers(8, 70), st.sampled_from([2, 8, 32, 255, 256]), st.booleans()
)
def test_it_equals_scikit_image(seed, height, width, levels, masked):
    random = np.random.default_rng(seed)
    image = random.integers(0, levels, (height, width), dtype=np.uint8)
    mask = random.random(image.shape) < (0.8 if masked else 1)
    found = glcm_features(image, levels, mask if masked else None)
    np.testing.assert_allclose(found, reference(image, levels, mask), rtol=1e-9, atol=1e-6)


def test_stripes_worked_on_paper():
    across, _, down, _ = glcm_features(np.tile(np.array([0, 1], np.uint8), (4, 2)), 2)
    np.testing.assert_allclose(across, [1, -1, 0.5, np.log(2), 0.5])
    np.testing.assert_allclose(down, [0, 1, 0.5, np.log(2), 1])


def test_flat_images_and_masks_with_no_pair_have_defined_answers():
    flat, one_pixel = np.full((9, 9), 3, np.uint8), np.arange(81).reshape(9, 9) == 40
    assert glcm_features(flat, 4).tolist() == [[0, 1, 1, 0, 1]] * 4
    for mask in (one_pixel, one_pixel & False):
        assert glcm_features(flat, 4, mask).tolist() == [[0, 1, 0, 0, 0]] * 4


def test_a_level_out_of_range_never_reaches_the_kernel():
    with pytest.raises(ValueError, match="outside 0 to 7"):
        glcm_features(np.full((4, 4), 8, np.uint8), 8)
