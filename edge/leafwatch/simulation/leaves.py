"""Drawn leaves on a plain card, with exact masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image, Mask

Colour = tuple[int, int, int]  # B, G, R


@dataclass(frozen=True)
class Disease:
    spots: tuple[int, int]  # fewest and most
    halo: Colour
    rim: Colour
    core: Colour
    rings: float = 0.0  # strength of the concentric bands
    powder: float = 0.0  # strength of the grain


DISEASES = {
    "rust": Disease(spots=(22, 36), halo=(45, 185, 205), rim=(25, 150, 235), core=(20, 95, 205), powder=0.12),
    "leaf spot": Disease(spots=(7, 12), halo=(50, 150, 150), rim=(35, 42, 78), core=(170, 190, 205), powder=0.03),
    "blight": Disease(spots=(1, 3), halo=(50, 140, 150), rim=(28, 45, 66), core=(45, 76, 112), rings=0.18),
}
CONDITIONS = ("healthy", *DISEASES)
CARD: Colour = (226, 230, 232)
SIZE = (640, 480)


@dataclass(frozen=True)
class DrawnLeaf:
    bgr: Image
    leaf_mask: Mask
    lesion_mask: Mask


def draw_leaf(
    seed: int, condition: str = "healthy", severity: float | None = None, size: tuple[int, int] = SIZE
) -> DrawnLeaf:
    """One leaf, with lesions on `severity` percent of it (4 to 25 if not given). `size` is width and height.

    The seed fixes the leaf and where its lesions start, so a higher severity shows the same leaf some days later.
    """
    if condition not in CONDITIONS:
        raise ValueError(f"no drawing of {condition!r}; there are {', '.join(CONDITIONS)}")
    random = np.random.default_rng(seed)
    blade = _Blade(random, size)
    cover = blade.cover()
    leaf_mask = cover > 0.5
    grain = _noise(random, size, 240)
    tissue = _paint_tissue(random, blade, grain)

    percent = random.uniform(4, 25) if severity is None else severity
    lesion_mask = np.zeros_like(leaf_mask)
    if condition in DISEASES and percent > 0:
        reach = _lesion_reach(random, blade, DISEASES[condition])
        reach /= np.percentile(reach[leaf_mask], min(percent, 100))
        lesion_mask = leaf_mask & (reach <= 1)
        _paint_lesions(tissue, reach, cover > 0, grain, DISEASES[condition])

    card = draw_card(size).astype(np.float32)
    offset = max(1, size[0] // 160)
    shadow = cv2.blur(np.roll(cover, (offset, offset), axis=(0, 1)), (3 * offset, 3 * offset))
    card *= (1 - 0.14 * shadow)[..., None]
    photo = cv2.blendLinear(tissue, card, cover, 1 - cover)
    return DrawnLeaf(np.clip(photo, 0, 255).astype(np.uint8), leaf_mask, lesion_mask)


def lay_out(leaves: Sequence[Image]) -> Image:
    """Drawings of one size side by side on a tray, row by row. The tray has the proportions of one of them."""
    columns = math.ceil(math.sqrt(len(leaves)))
    cells = [*leaves, *[draw_card((leaves[0].shape[1], leaves[0].shape[0]))] * (columns**2 - len(leaves))]
    return np.vstack([np.hstack(cells[first : first + columns]) for first in range(0, len(cells), columns)])


def draw_card(size: tuple[int, int] = SIZE) -> Image:
    """The backing card with no leaf on it."""
    fibres = np.random.default_rng(0).integers(0, 4, size[::-1], dtype=np.uint8)
    return cv2.merge([fibres + np.uint8(level) for level in CARD])


def write_drawn_set(folder: Path, per_class: int, conditions: tuple[str, ...] = CONDITIONS, seed: int = 0) -> Path:
    """A labelled set of JPEG files, one sub-folder a class. Sets of different seeds share no leaf."""
    for condition in conditions:
        (folder / condition).mkdir(parents=True, exist_ok=True)
        for number in range(per_class):
            leaf = draw_leaf((seed << 32) + (CONDITIONS.index(condition) << 24) + number, condition)
            name = f"{condition.replace(' ', '-')}-{number:03}.jpg"
            (folder / condition / name).write_bytes(cv2.imencode(".jpg", leaf.bgr)[1].tobytes())
    return folder


class _Blade:
    """A leaf's shape. `along` runs from 0 at the stalk to 1 at the tip, `across` from −1 to 1 between the edges."""

    def __init__(self, random: np.random.Generator, size: tuple[int, int]) -> None:
        self.size = size
        self.length = min(size[0], 1.35 * size[1]) * random.uniform(0.68, 0.8)
        self._half_width = random.uniform(0.19, 0.26)
        self._bend = random.uniform(-0.05, 0.05)
        self._widest = random.uniform(0.75, 0.95)
        self._waves = random.uniform(30, 46)
        angle = random.uniform(-0.4, 0.4) + np.pi * random.integers(2)
        self._axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        self._centre = np.array(size) * random.uniform(0.47, 0.53, 2)

    def points(self, along: Array, across: Array | float) -> Array:
        body = np.sin(np.pi * np.clip(along, 0, 1) ** self._widest).clip(0) ** 0.85
        half_width = self._half_width * body * (1 - 0.4 * along**5) * (1 + 0.014 * np.sin(self._waves * along))
        local = np.stack([along - 0.47, self._bend * np.sin(np.pi * along) + across * half_width], axis=-1)
        return self._centre + self.length * local @ self._axes

    def cover(self) -> Array:
        """The share of each pixel that the blade and its stalk cover."""
        canvas = np.zeros(self.size[::-1], np.uint8)
        along = np.linspace(0, 1, 120)
        outline = np.concatenate([self.points(along, 1.0), self.points(along[::-1], -1.0)])
        cv2.fillPoly(canvas, [_sixteenths(outline)], 255, cv2.LINE_AA, shift=4)
        self._stroke(canvas, np.linspace(-0.07, 0.03, 6), 0.0, 255, 0.014)
        return canvas.astype(np.float32) / 255

    def veins(self, random: np.random.Generator) -> Array:
        canvas = np.zeros(self.size[::-1], np.uint8)
        outward = np.linspace(0, 1, 10)
        for side in (-1, 1):
            for start in np.linspace(0.04, 0.8, 9) + random.uniform(-0.015, 0.015, 9):
                along = start + 0.08 * outward + 0.07 * outward**3
                for fork in range(2, 9):
                    twig = along[fork] + np.linspace(0, random.uniform(0.04, 0.08), 3)
                    self._stroke(canvas, twig, side * (outward[fork] + random.uniform(-0.07, 0, 3)), 45, 0)
                self._stroke(canvas, along, 0.93 * side * outward, 150, 0.002)
        for end, width in ((0.99, 0.002), (0.7, 0.005), (0.35, 0.009), (0.01, 0.014)):
            self._stroke(canvas, np.linspace(-0.07, end, 30), 0.0, 255, width)
        return canvas.astype(np.float32) / 255

    def _stroke(self, canvas: Array, along: Array, across: Array | float, level: int, width: float) -> None:
        line = _sixteenths(self.points(along, across))
        cv2.polylines(canvas, [line], False, level, max(1, round(width * self.length)), cv2.LINE_AA, shift=4)


def _sixteenths(points: Array) -> Array:
    return np.round(points * 16).astype(np.int32)


def _noise(random: np.random.Generator, size: tuple[int, int], cells: int) -> Array:
    """Smooth noise of about unit strength, with `cells` bumps across, whatever the size."""
    coarse = random.standard_normal((cells * 3 // 4, cells), dtype=np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def _paint_tissue(random: np.random.Generator, blade: _Blade, grain: Array) -> Array:
    green = np.array([48, 122, 62]) * random.uniform(0.88, 1.12) + random.uniform(-7, 7, 3)
    veins = blade.veins(random)
    swell = max(3, round(blade.length / 36))
    valleys = cv2.blur(cv2.blur(veins, (swell, swell)), (swell, swell))
    relief = valleys - np.roll(valleys, (swell // 3, swell // 3), axis=(0, 1))
    light = 1 + 0.06 * _noise(random, blade.size, 6) + 0.015 * _noise(random, blade.size, 60) + 0.028 * grain
    light += 0.9 * relief - 0.35 * valleys
    tint = (44, 56, 74)
    return cv2.merge([light * float(level) + veins * paler for level, paler in zip(green, tint, strict=True)])


def _lesion_reach(random: np.random.Generator, blade: _Blade, disease: Disease) -> Array:
    """For each pixel, how far the disease must have grown to reach it."""
    count = int(random.integers(disease.spots[0], disease.spots[1] + 1))
    centres = blade.points(random.uniform(0.15, 0.88, count), random.uniform(-0.8, 0.8, count))
    columns, rows = (np.arange(extent, dtype=np.float32) for extent in blade.size)
    nearest = np.full(blade.size[::-1], np.inf, np.float32)
    for (x, y), vigour in zip(centres.tolist(), map(float, random.uniform(0.5, 1, count)), strict=True):
        np.minimum(nearest, ((columns - x) / vigour) ** 2 + ((rows[:, None] - y) / vigour) ** 2, out=nearest)
    ragged = 1 + 0.08 * _noise(random, blade.size, 28) + 0.035 * _noise(random, blade.size, 110)
    return np.sqrt(nearest + 0.1) * ragged


def _paint_lesions(tissue: Array, reach: Array, on_leaf: Mask, grain: Array, disease: Disease) -> None:
    near = on_leaf & (reach < 1.2)
    depth = reach[near]
    shades = np.array([disease.core, disease.core, disease.rim, disease.rim, disease.halo])
    colour = np.stack([np.interp(depth, (0, 0.45, 0.68, 0.88, 1), channel) for channel in shades.T], axis=-1)
    colour *= (1 + disease.rings * np.sin(30 * depth) * (depth < 0.9) + (0.03 + disease.powder) * grain[near])[:, None]
    opacity = np.interp(depth, (0.97, 1.03, 1.2), (1, 0.3, 0))[:, None]
    tissue[near] += opacity * (colour - tissue[near])
