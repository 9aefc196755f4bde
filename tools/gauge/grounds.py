"""What leaves lie on, or grow from."""

from collections.abc import Iterator

import cv2
import numpy as np
from photos import BACKGROUND, Picture
from textures import Random, blur, hsv, log_uniform, mix, noise, shaded

_LEAST_PATCH = 36  # pixels from its middle to its side


def card(random: Random, shape: tuple[int, int]) -> np.ndarray:
    white, grey = ((0, 360), (0, 0.08), (0.7, 1.15)), ((0, 360), (0, 0.18), (0.3, 0.8))
    black, blue = ((0, 360), (0, 0.3), (0.02, 0.2)), ((190, 260), (0.2, 1), (0.4, 1))
    brown, red = ((20, 45), (0.15, 0.55), (0.4, 0.9)), ((280, 375), (0.15, 0.9), (0.4, 1))
    kind = (white, grey, black, blue, brown, red)[random.choice(6, p=(0.42, 0.17, 0.1, 0.17, 0.08, 0.06))]
    light = 1 + random.uniform(0, 0.08) * noise(random, shape, max(shape) * random.uniform(0.3, 1))
    light += random.choice([0, 0.01, 0.05]) * noise(random, shape, log_uniform(random, 1, 10), 2)
    drift = shaded(random.normal(0, 3, 3), noise(random, shape, max(shape) / 3, 2))
    return shaded(hsv(random, *kind), light) + drift


def rough_ground(random: Random, shape: tuple[int, int]) -> np.ndarray:
    """Soil, wood, stone, cloth or mesh."""
    stretch = random.choice([1, 1, random.uniform(4, 30)])
    grain = noise(random, (shape[0], max(int(shape[1] / stretch), 4)), log_uniform(random, 3, 50), 5, 0.8)
    grain = cv2.resize(grain, shape[::-1])
    if random.random() < 0.2:
        period = random.uniform(3, 30)
        grain = 0.3 * grain + np.add.outer(
            *(np.sin(np.arange(side) * 6.3 / period) ** 8 for side in shape)
        ) * random.choice([-2, 2])
    one, other = (hsv(random, (5, 45), (0, 0.65), (0.12, 0.8)) for _ in range(2))
    colours = mix(shaded(one, np.ones(shape)), other, 0.25 + 0.2 * noise(random, shape, 40, 3))
    return shaded(colours, np.exp(random.uniform(0.04, 0.35) * grain))


def bare_patches(photo: Picture) -> Iterator[np.ndarray]:
    """The largest squares of a field photo that show no leaf: soil, straw, mulch and hands."""
    room = cv2.distanceTransform(np.pad(photo.leaves == BACKGROUND, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    _, reach, _, (x, y) = cv2.minMaxLoc(room)
    if (reach := int(reach) - 1) >= _LEAST_PATCH:
        yield photo.bgr[y - reach : y + reach, x - reach : x + reach]


def quilt(random: Random, shape: tuple[int, int], patch: np.ndarray) -> np.ndarray:
    """A patch of real ground, repeated at random angles, and mostly in another colour."""

    def layer() -> np.ndarray:
        turn = cv2.getRotationMatrix2D(random.uniform(0, 200, 2).tolist(), random.uniform(0, 360), scale)
        return cv2.warpAffine(patch, turn, shape[::-1], borderMode=cv2.BORDER_REFLECT).astype(np.float32)

    scale = log_uniform(random, 0.6, 1.8)
    gains = hsv(random, (15, 50), (0.05, 0.55), (0.3, 0.8)) / (patch.mean(axis=(0, 1)) + 10)
    ground = mix(layer(), layer(), 0.5 + 4 * noise(random, shape, len(patch) * scale, 3))
    return ground * gains ** np.float32(random.choice([0, 1, 1]))


def littered(random: Random, ground: np.ndarray) -> np.ndarray:
    """With cracks, the hard shadows of clods, straw or grass."""
    shape, side = ground.shape[:2], np.sqrt(ground[..., 0].size)
    if random.random() < 0.4:
        cracks = np.abs(noise(random, shape, side * random.uniform(0.1, 0.4), 4)) / random.uniform(0.04, 0.2)
        ground = shaded(ground, np.clip(0.2 + cracks, 0, 1))
    if random.random() < 0.4:
        shade = 6 * (noise(random, shape, side * random.uniform(0.05, 0.3), 4, 0.7) - random.uniform(0, 1))
        ground = shaded(ground * random.uniform(1, 1.7), 1 - random.uniform(0.5, 0.9) * shade.clip(0, 1))
    bgr, grassy = ground.clip(0, 255).astype(np.uint8), random.choice([0, 0, 0.3, 0.9])
    for _ in range(random.choice([0, int(log_uniform(random, 10, 200))])):
        start, width = random.uniform(0, 1, 2) * shape[::-1], int(side * log_uniform(random, 0.003, 0.014)) + 1
        ends = np.int32([start, start + random.normal(0, 0.13 * side, 2)])
        colour = hsv(random, (65, 105) if random.random() < grassy else (25, 50), (0.2, 0.65), (0.25, 0.9))
        cv2.line(bgr, *(ends + width).tolist(), (0.25 * colour).tolist(), width, cv2.LINE_AA)
        cv2.line(bgr, *ends.tolist(), colour.tolist(), width, cv2.LINE_AA)
    return blur(bgr.astype(np.float32), random.choice([0.5, random.uniform(0.5, 4)]))
