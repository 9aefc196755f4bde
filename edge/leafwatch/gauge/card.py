"""The outline of a leaf that lies on a plain card of any colour.

The card is learnt from the edge of each photo, so the leaf may be green, yellow, brown or dead.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Image, Mask
from leafwatch.imaging.logcolour import greenness
from leafwatch.imaging.regions import SQUARE, large_regions, middle
from leafwatch.kernels.jit import kernel

_RING = 3  # pixels of the photo's edge that the card is learnt from
_MAX_CARD_TINT_SPREAD = 0.05  # paper and cloth stay under 0.04, soil and foliage over 0.06
_STIFFNESS = np.diag(np.array([0, 0.01, 0.01, 0.01, 0.05, 0.05], np.float32))
_LEAST_GREEN = 0.08
_CARD, _LEAF = 1, 2


@dataclass(frozen=True)
class Card:
    surface: Floats  # 6×3: log colour as a quadratic in x and y, which takes in uneven light and vignetting
    tint_spread: float
    light_spread: float

    @property
    def plain(self) -> bool:
        return self.tint_spread < _MAX_CARD_TINT_SPREAD

    @property
    def leaf_coloured(self) -> bool:
        """A leaf that fills the frame has a plain edge too."""
        _, red, yellow = self.surface[0]
        return bool(red < -0.1 and yellow > 0.1)


def fit_card(colour: Floats) -> Card:
    """Fit the edge of a photo in log colour, leaving out where the leaf or its shadow reaches it."""
    terms, ring = _surface_terms(*colour.shape[:2])
    edge, edge_terms = colour.reshape(-1, 3)[ring], terms[ring]
    misfit: Array = edge - np.median(edge, axis=0)
    for _ in range(2):
        light, tint = np.abs(misfit[:, 0]), np.hypot(misfit[:, 1], misfit[:, 2])
        plain = (tint <= max(2.5 * middle(tint), 0.04)) & (light <= max(3 * middle(light), 0.15))
        kept = edge_terms[plain]
        surface = np.linalg.solve(kept.T @ kept + _STIFFNESS * len(kept), kept.T @ edge[plain])
        misfit = edge - edge_terms @ surface
    return Card(surface, middle(np.hypot(misfit[:, 1], misfit[:, 2])), middle(np.abs(misfit[:, 0])))


def outline_on_card(view: Image, colour: Floats, card: Card) -> Mask:
    """The largest thing on the card, and any other leaves or leaflets. Empty where there is none.

    Judging only the largest would call a photo healthy with a diseased leaf in plain view.
    """
    markers = cv2.copyMakeBorder(_sure_pixels(colour, card), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    # Shadows and dark lesions look alike, but only the leaf ends in a sharp edge.
    cv2.watershed(cv2.copyMakeBorder(view, 1, 1, 1, 1, cv2.BORDER_REPLICATE), markers)
    things = cv2.morphologyEx((markers[1:-1, 1:-1] == _LEAF).view(np.uint8), cv2.MORPH_OPEN, SQUARE)

    def is_green(region: Mask) -> bool:  # unlike a label, a coin or a hand
        _, red, yellow = np.median(colour[region], axis=0)
        return bool(greenness(red, yellow) > _LEAST_GREEN)

    return large_regions(things, is_green)


def _sure_pixels(colour: Floats, card: Card) -> Array:
    terms, _ = _surface_terms(*colour.shape[:2])
    against_card = cv2.blur(colour - (terms @ card.surface).reshape(colour.shape), (3, 3)).reshape(-1, 3)
    tint = np.empty(len(against_card), np.float32)
    _measure_tint(against_card, bool(card.surface[0, 2] < 0.3), tint)
    floor, sample = max(0.07, 4 * card.tint_spread), tint.reshape(colour.shape[:2])[::2, ::2]
    typical = middle(tinted) if len(tinted := sample[sample > floor]) else floor
    marks = np.empty((3, len(tint)), np.bool_)
    _mark(against_card, tint, floor, typical, max(0.3, 4 * card.light_spread), marks)
    leaf, lit, shade = marks.reshape(3, *colour.shape[:2])
    sure_card = cv2.erode(lit.view(np.uint8), SQUARE) | cv2.erode(shade.view(np.uint8), SQUARE, iterations=2)
    return (_CARD * sure_card + _LEAF * cv2.erode(leaf.view(np.uint8), SQUARE)).astype(np.int32)


@kernel
def _measure_tint(against_card: Floats, shade_is_purple: bool, tint: Floats) -> None:
    """On all but a yellow or brown card, darker and more purple means shade."""
    for at in range(len(tint)):
        light, red, yellow = against_card[at, 0], against_card[at, 1], against_card[at, 2]
        if shade_is_purple and light < -0.15:
            red, yellow = min(red, 0.3 * red), max(yellow, 0.3 * yellow)
        tint[at] = max(np.sqrt(2.25 * red * red + yellow * yellow), 0.5 * (light - 0.3))


@kernel
def _mark(against_card: Floats, tint: Floats, floor: float, typical: float, darkest: float, marks: Mask) -> None:
    """What is surely leaf, surely lit card, and surely card in shade."""
    for at in range(len(tint)):
        light, red, own = against_card[at, 0], against_card[at, 1], tint[at]
        marks[0, at] = (own > max(floor, 0.55 * typical)) & ((abs(light) > 0.25) | (own > 0.3) | (red < -0.1))
        marks[1, at] = (own < max(0.6 * floor, 0.25 * typical)) & (light > -darkest)
        marks[2, at] = (own < 0.2 * typical) & (red < 0.03)


@lru_cache(maxsize=8)
def _surface_terms(height: int, width: int) -> tuple[Floats, Array]:
    """Each pixel's terms of the quadratic, and the numbers of some pixels of the edge."""
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], axis=-1).reshape(-1, 6).astype(np.float32)
    ring = np.ones((height, width), bool)
    ring[_RING:-_RING, _RING:-_RING] = False
    return terms, np.flatnonzero(ring)[::3]
