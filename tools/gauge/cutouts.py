"""Real leaves, cut out and given other shapes, colours and diseases."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import surfaces
from damage import dead_all_over, infect, spots
from photos import LESION, SOUND, Picture, disc, numbers_in
from textures import Random, blur, hsv, log_uniform, mix, shaded

LENGTH = 300  # pixels
SHAPES = {"own": 0.45, "oval": 0.13, "narrow": 0.08, "grass": 0.11, "lobed": 0.15, "stalked": 0.08}


@dataclass(frozen=True)
class Cutout:
    """It lies along x."""

    bgr: np.ndarray
    mask: np.ndarray  # 0 or 255
    lesions: np.ndarray
    source: str
    healthy: bool
    green: np.ndarray  # of its sound tissue
    shape: str = "own"
    damaged: bool = False
    outdoors: bool = False  # it may mirror the sky

    def warped(self, x: np.ndarray, y: np.ndarray) -> "Cutout":
        def moved(plane: np.ndarray, how: int, border: int) -> np.ndarray:
            return cv2.remap(plane, x.astype(np.float32), y.astype(np.float32), how, borderMode=border)

        mask = np.uint8(255) * (moved(self.mask, cv2.INTER_LINEAR, cv2.BORDER_CONSTANT) > 127)
        bgr = moved(self.bgr, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
        return replace(self, bgr=bgr, mask=mask, lesions=moved(self.lesions, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE))

    def trimmed(self) -> "Cutout":
        x, y, width, height = cv2.boundingRect(self.mask)
        box = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
        return replace(self, **{name: getattr(self, name)[box].copy() for name in ("bgr", "mask", "lesions")})


def cut_out(picture: Picture) -> Iterator[Cutout]:
    """The large leaves that are whole."""
    for number in numbers_in(picture.leaves):
        mask = (picture.leaves == number).view(np.uint8)
        at_edge = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).sum()
        points = cv2.findNonZero(mask).reshape(-1, 2)
        solid = picture.source in ("apple", "coffee") or len(points) > 0.9 * cv2.contourArea(cv2.convexHull(points))
        if len(points) < 9000 or at_edge > 25 or not solid or picture.worth[number] < 1:
            continue
        centre, axes = cv2.PCACompute(points[::7].astype(np.float32), None)
        local = (points[::7] - centre) @ axes.T
        low, extent = local.min(axis=0) - 8, np.ptp(local, axis=0) + 16
        step = extent[0] / LENGTH
        grid = np.dstack(np.meshgrid(*(low[axis] + np.arange(0, extent[axis], step) for axis in range(2))))
        # The rim is mixed with what lay behind it, so it is painted over from within.
        core = cv2.erode(mask, disc(2)).astype(np.float32)
        bgr = picture.bgr.astype(np.float32)
        spread = shaded(cv2.blur(shaded(bgr, core), (13, 13)), 1 / (cv2.blur(core, (13, 13)) + 1e-4))
        bgr = blur(mix(spread, bgr, core), 0.4 * step if step > 1.5 else 0).astype(np.uint8)
        sound = (core > 0) & (picture.lesions != LESION)
        green = np.median(picture.bgr[sound if sound.any() else mask > 0][::5], axis=0).astype(np.float32) + 1
        mask = 255 * cv2.morphologyEx(cv2.erode(mask, disc(1)), cv2.MORPH_OPEN, disc(1))
        cutout = Cutout(bgr, mask, picture.lesions, picture.source, picture.healthy, green)
        yield cutout.warped(*np.moveaxis(grid @ axes + centre, -1, 0)).trimmed()


def vary(leaf: Cutout, random: Random) -> Cutout:
    shape = random.choice(list(SHAPES), p=list(SHAPES.values()))
    if random.random() < 0.5:
        leaf = replace(leaf, **{name: getattr(leaf, name)[:, ::-1].copy() for name in ("bgr", "mask", "lesions")})
    if random.random() < (0.75 if leaf.healthy else 0.15):
        olive, bluish = ((55, 75), (0.2, 0.7), (0.2, 0.55)), ((140, 185), (0.2, 0.6), (0.2, 0.55))
        green = hsv(
            random, *(((60, 150), (0.15, 0.9), (0.12, 0.8)), olive, bluish)[random.choice(3, p=(0.78, 0.1, 0.12))]
        )
        green = np.minimum(green, 2.8 * leaf.green)
        leaf = replace(leaf, bgr=cv2.transform(leaf.bgr, np.diag(green / leaf.green)), green=green)
    bgr, odds = leaf.bgr.astype(np.float32), 2.4 if shape == "lobed" else 1  # each lobe has its own midrib and fold
    if random.random() < 0.25 * odds and shape != "grass":
        bgr = surfaces.veins(bgr, leaf.green, random)
    if random.random() < 0.27 * odds:
        bgr = surfaces.creases(bgr, random)
    leaf = _reshape(replace(leaf, bgr=bgr), shape, random).trimmed()
    bgr, lesions, mask = leaf.bgr, leaf.lesions, leaf.mask
    if shape == "grass":
        bgr = surfaces.parallel_veins(bgr, random)
    if damaged := random.random() < (0.58 if leaf.healthy else 0.25):
        bgr = infect(bgr, mask, lesions, leaf.green, random, cereal=shape == "grass")
    if shape not in ("grass", "narrow") and random.random() < 0.12:
        mask[spots(mask, random, random.integers(1, 6), log_uniform(random, 4, 22)) < 1] = 0
    outdoors = random.random() < 0.3
    if random.random() < (0.6 if outdoors else 0.25) * (0.4 if damaged else 1):
        bgr = surfaces.glare(bgr, random, outdoors)
    return replace(leaf, bgr=bgr.clip(0, 255).astype(np.uint8), shape=shape, damaged=damaged, outdoors=outdoors)


def kill(leaf: Cutout, random: Random) -> Cutout:
    bgr = dead_all_over(leaf.bgr.astype(np.float32), leaf.green, random)
    return replace(leaf, bgr=bgr.clip(0, 255).astype(np.uint8), lesions=np.full_like(leaf.lesions, LESION))


def _reshape(leaf: Cutout, shape: str, random: Random) -> Cutout:
    height, width = leaf.mask.shape
    if shape == "lobed":
        return _palmate(leaf, random)
    ratios = {"oval": (0.5, 1), "narrow": (0.13, 0.35), "grass": (0.04, 0.16), "stalked": (0.45, 0.85)}
    ratio = random.uniform(*ratios[shape]) if shape in ratios else height / width * random.uniform(0.8, 1.2)
    length, bend = width * (2 if shape == "grass" else 1), random.normal(0, 0.03)
    stalk = random.uniform(0.15, 0.7) if shape == "stalked" else 0
    reach = length * (ratio / 2 + abs(bend)) + 4
    along, across = np.meshgrid(np.arange(-stalk * length, length) / length, np.arange(-reach, reach))
    across -= bend * length * np.sin(np.pi * along.clip(0, 1))
    if shape != "own" and random.random() < 0.7:  # a new outline, around the middle of the old blade
        body = np.sin(np.pi * along.clip(0, 1) ** random.uniform(0.65, 1.5)).clip(0) ** random.uniform(0.3, 0.9)
        teeth = 1 + random.choice([0, 0, 0.05]) * np.sin(along * random.uniform(40, 130))
        wide = ratio * length / 2 * body * teeth
        columns = np.count_nonzero(leaf.mask, axis=0)
        blade = np.flatnonzero(columns > 0.3 * columns.max())
        x = np.interp(along, (0, 1), blade[[0, -1]]).astype(int)
        middles = np.convolve(
            np.pad(np.arange(height) @ (leaf.mask > 0) / np.maximum(columns, 1), 7, "edge"), np.ones(15) / 15, "valid"
        )
        y = middles[x] + (across / (wide + 1e-3)).clip(-1, 1) * np.minimum(0.42 * columns[x], 1.5 * wide)
        moved = replace(leaf.warped(x, y), mask=np.uint8(255) * (np.abs(across) < wide))
    else:
        moved = leaf.warped(along * width, height / 2 + across * height / (ratio * length))
    if stalk:
        petiole = (along < 0.3) & (np.abs(across) < length * random.uniform(0.012, 0.035)) & (moved.mask == 0)
        moved.mask[petiole], moved.lesions[petiole] = 255, SOUND
        moved.bgr[petiole] = np.clip(leaf.green * random.uniform(1, 1.6), 0, 255)
    return moved


def _palmate(leaf: Cutout, random: Random) -> Cutout:
    """As in cotton or a vine: the blade is repeated around its base."""
    height, width = leaf.mask.shape
    lobes, gap = random.choice([1, 2, 2]), random.uniform(0.65, 1.05)
    x, y = np.meshgrid(np.arange(-0.7, 1, 1 / 230), np.arange(-1, 1, 1 / 230))
    angle, radius = np.arctan2(y, x), np.hypot(x, y)
    lobe = np.clip(np.rint(angle / gap), -lobes, lobes)
    size = 1 - random.uniform(0.08, 0.2) * np.abs(angle / gap).clip(0, lobes)
    along, across = radius * np.cos(angle - lobe * gap) / size, radius * np.sin(angle - lobe * gap) / size
    base = random.uniform(0.15, 0.3)
    middle = np.argwhere(leaf.mask)[:, 0].mean()
    return leaf.warped(width * (base + (1 - base) * along), middle + across * height / random.uniform(0.65, 1.15))
