"""A mask's colours, and its pixels by what those colours mean."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image
from leafwatch.core.errors import PhotoError
from leafwatch.imaging.photos import WORKING_SIDE, read_photo
from leafwatch.imaging.regions import SQUARE

Colour = tuple[int, ...]  # red, green and blue

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
UNPAINTED = -1

_MOST_EXACT = 16  # colours of a mask that no soft brush or JPEG has blurred
_FLAT, _ALIKE = 24, 48  # levels: among neighbours of one paint; between two shades of one
_FEWEST_PIXELS = 12


class Legend(NamedTuple):
    """What each colour of a set's masks stands for."""

    lesion: tuple[Colour, ...]
    sound: tuple[Colour, ...]
    backdrop: tuple[Colour, ...] = ()

    def __str__(self) -> str:
        roles = zip(("lesions", "sound tissue", "backdrop"), self, strict=True)
        return "; ".join(f"{role} {', '.join(map(colour_name, colours))}" for role, colours in roles if colours)


RED_ON_GREEN = Legend(lesion=((255, 0, 0), WHITE), sound=((0, 176, 0),))


def colour_name(colour: Colour) -> str:
    """A grey's level, which in many tools' masks is a class's number, or else #rrggbb."""
    return str(colour[0]) if len(set(colour)) == 1 else f"#{bytes(colour).hex()}"


def difference(one: Colour, other: Colour) -> int:
    return int(np.abs(np.subtract(one, other)).max())


def open_mask(path: Path) -> Image:
    """In R, G, B order. A transparent layer is unpainted. Raises `PhotoError`."""
    return cv2.cvtColor(read_photo(path, WORKING_SIDE, paper="black"), cv2.COLOR_BGR2RGB)


def find_colours(masks: Iterable[Image]) -> list[Colour]:
    """The colours that the masks are painted in, without the fringes that a soft brush or JPEG leaves."""
    colours: list[Colour] = []
    for mask in masks:
        found, counts, _ = _distinct(mask)
        tolerance = 0
        if len(found) > _MOST_EXACT:
            flat = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, SQUARE).max(axis=2) < _FLAT
            (found, counts, _), tolerance = _distinct(mask[flat]), _ALIKE
        for number in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _FEWEST_PIXELS)]:
            colour = tuple(found[number].tolist())
            if all(difference(colour, other) > tolerance for other in colours):
                colours.append(colour)
    return colours


def number_pixels(mask: Image, colours: Sequence[Colour], shape: tuple[int, ...]) -> Array:
    """Each pixel's nearest colour, by its number. The mask's paper, black or white, is `UNPAINTED`.

    Raises `PhotoError` unless it has the proportions of `shape`.
    """
    if abs(mask.shape[0] * shape[1] / (mask.shape[1] * shape[0]) - 1) > 0.02:
        raise PhotoError("the mask has other proportions than its photo")
    border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    paper = WHITE if np.mean(border.min(axis=1) > 255 - _FLAT) > 0.5 else BLACK
    found, _, places = _distinct(mask)
    distances = [np.square(found - colour).sum(axis=1) for colour in (paper, *colours)]
    return (np.argmin(distances, axis=0) + UNPAINTED).astype(np.int16)[places].reshape(mask.shape[:2])


def coverage(chosen: Array, shape: tuple[int, ...]) -> Array:
    """A mask's chosen pixels at a photo's size, from 0 to 255."""
    return cv2.resize(chosen * np.uint8(255), shape[1::-1], interpolation=cv2.INTER_AREA)


def read_mask(path: Path, shape: tuple[int, ...], legend: Legend) -> tuple[Array, Array]:
    """The lesions and the sound tissue, each from 0 to 255. Raises `PhotoError`."""
    numbers = number_pixels(open_mask(path), [*legend.lesion, *legend.sound, *legend.backdrop], shape)
    lesions = (numbers != UNPAINTED) & (numbers < len(legend.lesion))
    sound = (numbers >= len(legend.lesion)) & (numbers < len(legend.lesion) + len(legend.sound))
    return coverage(lesions, shape), coverage(sound, shape)


def _distinct(pixels: Array) -> tuple[Array, Array, Array]:
    """The colours, how many pixels have each, and which each pixel has."""
    codes = pixels.reshape(-1, 3).astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    found, counts = np.unique(codes, return_counts=True)
    return np.column_stack([found >> 16, found >> 8 & 255, found & 255]), counts, np.searchsorted(found, codes)
