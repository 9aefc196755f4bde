import cv2
import numpy as np
import pytest

from leafwatch.features import gabor_energy


def dense_magnitudes(plane):
    """The bank as the manual defines it, convolved at every pixel."""
    magnitudes = np.empty((5, 8, *plane.shape))
    for scale, radius in enumerate((6, 9, 12, 17, 24)):
        k = np.pi / 2 / np.sqrt(2) ** scale
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        envelope = np.exp(-(x * x + y * y) * (k / np.pi) ** 2 / 2)
        envelope /= envelope.sum()
        for direction in range(8):
            wave = np.exp(1j * k * (x * np.cos(direction * np.pi / 8) + y * np.sin(direction * np.pi / 8)))
            kernel = envelope * (wave - (envelope * wave).sum())
            parts = (cv2.filter2D(plane.astype(float), -1, part.copy()) for part in (kernel.real, kernel.imag))
            magnitudes[scale, direction] = np.hypot(*parts)
    return magnitudes


@pytest.mark.parametrize("crop", ["citrus", "apple", "tea", "coffee", "bean"])
def test_real_photos_are_within_the_stated_bounds_of_dense_convolution(real_photos, crop):
    for path in sorted((real_photos / crop / "train").rglob("*.jpg"))[::400][:2]:
        bgr = cv2.resize(cv2.imread(str(path)), (256, 256), interpolation=cv2.INTER_AREA)
        blue, green, red = cv2.split(bgr.astype(np.float32))
        for plane in (blue, 2 * green - red - blue):
            dense = dense_magnitudes(plane)
            for mask in (None, green > blue + 10):
                expected = dense.mean(axis=(2, 3)) if mask is None else dense[:, :, mask].mean(axis=2)
                found = gabor_energy(plane, mask)
                np.testing.assert_allclose(found, expected, rtol=0.02)
                np.testing.assert_allclose(found.mean(axis=1), expected.mean(axis=1), rtol=0.005)


@pytest.mark.parametrize(("scale", "direction"), [(0, 0), (1, 3), (2, 4), (3, 5), (4, 7)])
def test_the_matching_filter_responds_most(scale, direction):
    y, x = np.mgrid[:128, :128]
    angle, k = direction * np.pi / 8, np.pi / 2 / np.sqrt(2) ** scale
    energy = gabor_energy(np.cos(k * (x * np.cos(angle) + y * np.sin(angle))).astype(np.float32))
    assert np.unravel_index(energy.argmax(), energy.shape) == (scale, direction)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (31, 17)])
def test_small_planes_and_single_pixels_are_exact(shape):
    plane = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)
    dense, mask = dense_magnitudes(plane), np.zeros(shape, bool)
    mask[-1, 0] = True
    np.testing.assert_allclose(gabor_energy(plane), dense.mean(axis=(2, 3)), rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(gabor_energy(plane, mask), dense[:, :, -1, 0], rtol=1e-3, atol=1e-3)


def test_a_flat_plane_and_an_empty_mask_give_zeros():
    assert not gabor_energy(np.full((64, 64), 200, np.float32)).any()
    assert not gabor_energy(np.eye(64, dtype=np.float32), np.zeros((64, 64), bool)).any()


def test_a_mask_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="shape"):
        gabor_energy(np.zeros((8, 8), np.float32), np.ones((8, 9), bool))
