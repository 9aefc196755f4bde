"""Fitting a lesion finder to the user's photos."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from leafwatch.classifiers import BoostedTrees
from leafwatch.core.arrays import Array, Floats, Image, Mask
from leafwatch.core.errors import DataError, PhotoError, UnusablePhoto
from leafwatch.core.workers import Progress, map_in_threads
from leafwatch.gauge.lesions import (
    SCREEN_FEATURES,
    LostGreen,
    PixelTrees,
    TaughtLesions,
    half_size_mask,
    pixel_features,
)
from leafwatch.gauge.measuring import measure_leaf
from leafwatch.imaging.photos import WORKING_SIDE, read_photo
from leafwatch.imaging.quality import passed_gate
from leafwatch.imaging.tissue import RED, tissue_of
from leafwatch.training.augmentation import relight
from leafwatch.training.export import export_boosting
from leafwatch.training.labelled import Example, MaskedPhoto

_GREEN_SAMPLE = 60  # photos
_TYPICAL_REDNESS = -0.35
_MOST_MASKS = 1000
_PIXELS, _FEWEST_PIXELS = 500_000, 100
_MISSED_BY_SCREEN = 0.02  # most of these lie beside a pixel that passes
_log = logging.getLogger(__name__)


class _Pixels(NamedTuple):
    features: Floats
    lesion: Mask


def fit_rule(examples: Sequence[Example], healthy: str | None) -> LostGreen:
    """With no masks, all that the labels teach is the colour of sound tissue."""
    sound = [example for example in examples if example.label == healthy] or examples

    def redness(example: Example) -> float | None:
        try:
            return float(tissue_of(measure_leaf(read_photo(example.path, WORKING_SIDE), None)).reference[RED])
        except (PhotoError, UnusablePhoto):
            return None

    values = [
        value for value in map_in_threads(redness, sound[:: 1 + len(sound) // _GREEN_SAMPLE]) if value is not None
    ]
    return LostGreen(usual_redness=float(np.median(values)) if values else _TYPICAL_REDNESS)


def fit_trees(masked: Sequence[MaskedPhoto], progress: Progress | None = None) -> TaughtLesions:
    masked = masked[:: 1 + (len(masked) - 1) // _MOST_MASKS]

    def sample(numbered: tuple[int, MaskedPhoto]) -> list[_Pixels]:
        number, photo = numbered
        random, count, culprit = np.random.default_rng(number), _PIXELS // (2 * len(masked)), photo.path
        try:
            bgr = passed_gate(read_photo(photo.path, WORKING_SIDE))
            culprit = photo.mask
            lesions = read_lesions(read_photo(photo.mask, WORKING_SIDE), bgr.shape[:2])
            culprit = photo.path
            return [_sample(view, lesions, count, random) for view in (bgr, relight(bgr, random))]
        except (PhotoError, UnusablePhoto) as fault:
            _log.warning("Left out %r: %s.", str(culprit), fault)
            return []

    samples = [
        one for pair in map_in_threads(sample, list(enumerate(masked)), progress, "Reading masks") for one in pair
    ]
    if (
        min(sum(int(np.count_nonzero(one.lesion == side)) for one in samples) for side in (True, False))
        < _FEWEST_PIXELS
    ):
        raise DataError("the masks teach nothing: paint lesions red and the rest green or black, or white on black")
    features, lesion = (np.concatenate(arrays) for arrays in zip(*samples, strict=True))
    rough = _boost(features[::3, :SCREEN_FEATURES], lesion[::3], trees=8, leaves=8, rate=0.4)
    scores = rough.scores(features[:, :SCREEN_FEATURES])[:, 1]
    screen = PixelTrees(trees=rough, threshold=float(np.quantile(scores[lesion], _MISSED_BY_SCREEN)) - 1e-4)
    # The judge also meets the neighbours of the pixels that pass, so it learns from some of the others.
    shown = (scores > screen.threshold) | (np.arange(len(scores)) % 10 == 0)
    trees = _boost(features[shown], lesion[shown], trees=100, leaves=24, rate=0.1)
    # The threshold at which the lesions found cover as much as those painted. Where nearly all pixels are clear
    # cases, that could be any value between them.
    threshold = np.quantile(trees.scores(features[shown])[:, 1], max(0, 1 - lesion.sum() / shown.sum()))
    return TaughtLesions(screen=screen, judge=PixelTrees(trees=trees, threshold=float(np.clip(threshold, -0.7, 0.3))))


def _boost(features: Floats, lesion: Mask, *, trees: int, leaves: int, rate: float) -> BoostedTrees:
    boost = HistGradientBoostingClassifier(
        learning_rate=rate, max_iter=trees, max_leaf_nodes=leaves, l2_regularization=10, early_stopping=False,
        max_features=0.4, random_state=0,
    )  # fmt: skip
    return export_boosting(boost.fit(features, lesion))


def read_lesions(mask: Image, shape: tuple[int, ...]) -> Floats:
    """Red marks a lesion; in a mask with no colour, white does, or 1 where nothing is brighter."""
    if abs(mask.shape[0] * shape[1] / (mask.shape[1] * shape[0]) - 1) > 0.02:
        raise PhotoError("the mask has other proportions than its photo")
    blue, green, red = cv2.split(mask.astype(np.int16))
    if np.abs(red - green).max() > 60:
        lesions = red - np.maximum(green, blue) > 60
    else:
        lesions = red > (127 if red.max() > 1 else 0)
    return cv2.resize(lesions.astype(np.float32), (shape[1], shape[0]), interpolation=cv2.INTER_AREA)


def _sample(bgr: Image, lesions: Array, count: int, random: np.random.Generator) -> _Pixels:
    leaf = measure_leaf(bgr, None)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    painted = cv2.pyrDown(cv2.warpAffine(lesions, leaf.to_photo, leaf.mask.shape[::-1], flags=flags))
    places = random.permutation(np.flatnonzero(half_size_mask(leaf)))[:count]
    return _Pixels(pixel_features(leaf, places), painted.ravel()[places] > 0.45)
