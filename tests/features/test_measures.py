import colorsys

import cv2
import numpy as np
import pytest
import pywt
from scipy.linalg import logm

from leafwatch.features.colour import SCREENED_PLANES, colour_plane, dominant_colours
from leafwatch.features.edges import edge_shares
from leafwatch.features.logarithms import matrix_logarithms
from leafwatch.features.moments import BATCH, WEIGHTINGS, weighted_covariances
from leafwatch.features.tamura import tamura_features
from leafwatch.features.wavelets import STATISTIC_COUNT, wavelet_statistics


def blocks(side):
    return np.kron(np.random.default_rng(0).integers(0, 256, (128 // side,) * 2), np.ones((side, side))).astype(
        np.uint8
    )


def test_the_thirteen_planes_of_one_pixel():
    r, g, b = 200, 120, 40
    hue, saturation, _ = colorsys.rgb_to_hsv(r, g, b)
    y, _, q = colorsys.rgb_to_yiq(r, g, b)
    found = [colour_plane(np.full((2, 2, 3), (b, g, r), np.uint8), name)[0, 0] for name in SCREENED_PLANES]
    np.testing.assert_allclose(
        found, [r, g, b, y, 0, 240, -240, 80, 160, 120, 256 * hue, 255 * saturation, q], atol=0.8
    )


def test_dominant_colours_are_those_that_were_planted():
    pixels = np.repeat(np.array([[0, 200, 0], [0, 0, 100]], np.uint8), [70, 30], axis=0)
    red, green = dominant_colours(pixels, 2)
    np.testing.assert_allclose(red, [0.25, 1, 100 / 255, 0.3], atol=0.01)
    np.testing.assert_allclose(green, [0.25 + 1 / 3, 1, 200 / 255, 0.7], atol=0.01)
    assert np.isfinite(dominant_colours(pixels[:1], 4)).all()


def test_a_step_marks_one_or_two_columns_and_only_inside_the_mask():
    step = np.repeat(np.array([[50, 150]], np.uint8), 50, axis=1).repeat(20, axis=0)
    np.testing.assert_allclose(edge_shares(step), [0.02, 0.02, 0.01, 0.01])
    assert not edge_shares(step, np.broadcast_to(np.arange(100) < 40, step.shape)).any()


def test_coarser_texture_has_greater_coarseness():
    fine, middle, coarse = (tamura_features(blocks(side))[0] for side in (2, 8, 32))
    assert fine < middle < coarse


def test_tamura_contrast_of_black_and_white_is_one():
    stripes = np.tile(np.array([0, 255], np.uint8), (16, 8))
    assert tamura_features(stripes)[1] == pytest.approx(1)
    assert tamura_features(stripes // 2)[1] == pytest.approx(0.5, abs=0.01)
    assert tamura_features(stripes * 0)[1:].tolist() == [0, 0]


@pytest.mark.parametrize("angle", [0, 0.6, np.pi / 2])
def test_stripes_are_more_directional_than_noise(angle):
    y, x = np.mgrid[:128, :128]
    stripes = 128 + 100 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 2)
    assert tamura_features(stripes)[2] > 0.9
    assert tamura_features(cv2.blur(blocks(1), (2, 2)))[2] < 0.2


def test_wavelet_statistics_agree_with_the_plain_transform():
    plane = blocks(2).astype(float) + blocks(1)
    approximation, second, first = pywt.wavedec2(plane, "db2", level=2)
    found = wavelet_statistics(plane)
    assert len(found) == STATISTIC_COUNT
    np.testing.assert_allclose(found[:3], [approximation.mean(), approximation.std(), approximation.var()])
    np.testing.assert_allclose(found[3:9], [np.mean(band**2) for band in (*first, *second)])
    # A flat plane has all its energy, evenly spread, in the first packet.
    np.testing.assert_allclose(
        wavelet_statistics(np.full((61, 61), 10.0))[9:15], [1600, np.log(17 * 17), 0, 0, 0, 0], atol=1e-6
    )


def test_weighted_covariances_and_their_logarithms_equal_numpy_and_scipy():
    random = np.random.default_rng(0)
    samples, weights = (
        random.normal(size=(3, 6, BATCH)).astype(np.float32),
        random.random((3, WEIGHTINGS, BATCH), np.float32),
    )
    samples[:, -1] = 1
    means, covariances = weighted_covariances(samples, weights)
    values = np.hstack(samples)[:-1]
    for mean, covariance, weight in zip(means, covariances, np.hstack(weights), strict=True):
        np.testing.assert_allclose(mean, np.average(values, axis=1, weights=weight), atol=1e-5)
        np.testing.assert_allclose(covariance, np.cov(values, aweights=weight, bias=True), atol=1e-5)


@pytest.mark.parametrize("size", [1, 5, 32])
def test_matrix_logarithms_match_scipys_from_no_variance_to_the_largest(size):
    axes = np.linalg.qr(np.random.default_rng(size).normal(size=(3, size, size)))[0]
    variances = np.array([np.zeros(size), np.geomspace(10, 1e-5, size), np.geomspace(99, 0.1, size)])
    covariances = axes * variances[:, None] @ axes.transpose(0, 2, 1)
    expected = [logm(one + 0.01 * np.eye(size)) for one in covariances]
    np.testing.assert_allclose(matrix_logarithms(covariances, 0.01), expected, atol=5e-4)
