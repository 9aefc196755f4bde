"""Data augmentation: the same leaf as another day, camera or card would show it."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.photos import encode_jpeg

_DETAIL = 1.4  # photo pixels kept for each pixel that is measured
_STOPS = (-1.3, 0.7)
_CAST = 0.25
_NOISE = 4.0
_GAMMA = 2.2
_NEW_CARD_SHARE = 0.3
_RAW_SHARE = 0.3  # a live camera's frames have the colour noise that JPEG smooths away


def augment(bgr: Image, leaf: Leaf, count: int, seed: int) -> Iterator[Image]:
    random = np.random.default_rng(seed)
    scale = min(1.0, _DETAIL / leaf.to_photo[0, 0])
    small = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if count and scale < 1 else bgr
    for _ in range(count):
        copy = small
        if leaf.apart and random.random() < _NEW_CARD_SHARE:
            copy = _on_new_card(copy, leaf, scale, random)
        copy = _turn(_rescale(relight(copy, random), random), random)
        if random.random() < _RAW_SHARE:
            yield _add_noise(copy, random)
        else:
            jpeg = encode_jpeg(
                _add_noise(copy, random) if random.random() < 0.5 else copy, int(random.integers(70, 98))
            )
            yield cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def relight(bgr: Image, random: np.random.Generator) -> Image:
    warmth, tint = random.uniform(-_CAST, _CAST), random.uniform(-_CAST, _CAST) / 4
    gains = 2 ** random.uniform(*_STOPS) * np.array([1 - warmth, 1 + tint, 1 + warmth])
    table = np.clip(np.arange(256)[:, None] * gains ** (1 / _GAMMA) + 0.5, 0, 255).astype(np.uint8)
    return cv2.LUT(bgr, table[None])


def _add_noise(bgr: Image, random: np.random.Generator) -> Image:
    noise = np.resize(np.roll(_noise(), random.integers(len(_noise()))), bgr.shape)
    return cv2.addWeighted(bgr, 1, noise, random.uniform(0.5, _NOISE) / 32, 0, dtype=cv2.CV_8U)


def _rescale(bgr: Image, random: np.random.Generator) -> Image:
    if random.random() < 0.4:
        return bgr
    factor = 2 ** random.uniform(-0.4, 1)
    return cv2.resize(bgr, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC if factor > 1 else cv2.INTER_AREA)


def _turn(bgr: Image, random: np.random.Generator) -> Image:
    turned = cv2.transpose(bgr) if random.random() < 0.5 else bgr
    return cv2.flip(turned, int(random.integers(-1, 2)))


def _on_new_card(bgr: Image, leaf: Leaf, scale: float, random: np.random.Generator) -> Image:
    to_copy = leaf.to_photo * scale
    to_copy[:, 2] += (scale - 1) / 2
    cover = cv2.warpAffine(leaf.mask.astype(np.float32), to_copy, bgr.shape[1::-1])
    cover = cv2.GaussianBlur(cover, (0, 0), 0.7).clip(0, 1)
    grey, blueness = random.uniform(20, 230), random.choice([0, random.uniform(0, 0.6)])
    card = np.empty_like(bgr)
    card[:] = np.clip(grey * np.array([1 + blueness, 1, 1 - blueness]), 0, 255)
    return cv2.blendLinear(bgr, card, cover, 1 - cover)


@cache
def _noise() -> Array:
    """Deviation 32."""
    return np.random.default_rng(0).normal(0, 32, 200_003).clip(-127, 127).round().astype(np.int8)
