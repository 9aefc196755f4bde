import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafwatch.gauge.contrast import against, against_nearby
from leafwatch.gauge.lines import lines
from leafwatch.gauge.planes import Planes

SEEDS, SIDES = st.integers(0, 2**32), st.integers(1, 30)


@pytest.mark.parametrize("factor", [1, 2, 4])
@given(seed=SEEDS, height=SIDES, width=SIDES)
def test_small_planes_are_enlarged_as_by_opencv(factor, seed, height, width):
    plane = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    planes = Planes(2, (factor * height, factor * width))
    planes.add(plane)
    np.testing.assert_allclose(planes.filled[0], cv2.resize(1.0 * plane, None, fx=factor, fy=factor), atol=1)


@given(seed=SEEDS, height=SIDES, width=st.sampled_from([1, 7, 200, 2500]))
def test_lines_are_means_along_eight_directions(seed, height, width):
    plane = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    padded, halves = np.pad(plane, 5, "edge"), np.zeros((8, 2, height, width))
    for angle, side, step in np.ndindex(8, 2, 5):
        way = np.pi * (angle / 8 + side)
        y, x = 5 + np.rint((step + 1) * np.array([np.sin(way), np.cos(way)])).astype(int)
        halves[angle, side] += padded[y : y + height, x : x + width] / 5
    means = halves.mean(axis=1)
    lost = np.array([means.max(axis=0), means.min(axis=0), halves.min(axis=1).max(axis=0)]) - lines(plane)
    assert -1e-9 <= lost.min() <= lost.max() <= 2.5  # it rounds down


@given(seed=SEEDS, height=SIDES, width=SIDES)
def test_contrasts_are_taken_against_a_colour_or_a_weighted_local_mean(seed, height, width):
    random, gains = np.random.default_rng(seed), np.array([90, 300, 120])
    colour = random.normal(0, 0.3, (3, 4 * height, 4 * width)).astype(np.float32)
    weights = random.integers(0, 256, colour.shape[1:], np.uint8)

    def nearby(plane):
        blocks = cv2.resize(plane * (weights / 255) ** 2, (width, height), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(blocks, (9, 9), 0) + 0.03 * blocks.mean()

    contrasts = np.array([plane - cv2.resize(nearby(plane) / nearby(1), weights.shape[::-1]) for plane in colour])
    distance = 150 * np.sqrt(np.linalg.norm(contrasts.T * (1, 3, 1.5), axis=2).T)
    expected = np.clip([*(128 + contrasts.T * gains).T, distance], 0, 255)
    np.testing.assert_allclose(against_nearby(colour, weights, gains), expected, atol=0.6)
    plain = against(colour, (0.1, 0, -0.2), gains, np.empty(colour.shape, np.uint8))
    np.testing.assert_allclose(plain, np.clip(128 + (colour.T - (0.1, 0, -0.2)) * gains, 0, 255).T, atol=0.6)
