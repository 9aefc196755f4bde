"""Real leaves, cut out and given other shapes, colours and diseases."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from photos import LESION, SOUND, UNSURE, Picture, disc, numbers_in
from textures import Random, blur, hsv, log_uniform, mix, noise, shaded

LENGTH = 300  # pixels
SHAPES = {"own": 0.5, "oval": 0.14, "narrow": 0.1, "grass": 0.07, "lobed": 0.11, "stalked": 0.08}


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
    leaf = replace(_reshape(leaf, shape, random).trimmed(), shape=shape)
    if random.random() < (0.75 if leaf.healthy else 0.15):
        green = hsv(random, (60, 160), (0.15, 0.85), (0.12, 0.72))
        green = np.minimum(green, 2.5 * leaf.green)
        leaf = replace(leaf, bgr=cv2.transform(leaf.bgr, np.diag(green / leaf.green)), green=green)
    bgr, lesions, mask = leaf.bgr.astype(np.float32), leaf.lesions.copy(), leaf.mask.copy()
    if random.random() < 0.2:
        bgr = _veins(bgr, leaf.green, random)
    if damaged := random.random() < (0.62 if leaf.healthy else 0.25):
        bgr = infect(bgr, mask, lesions, leaf.green, random)
    if shape not in ("grass", "narrow") and random.random() < 0.12:
        mask[_spots(mask, random, random.integers(1, 6), log_uniform(random, 4, 22)) < 1] = 0
    if random.random() < 0.25:
        bgr = _creases(bgr, random)
    if random.random() < 0.35:
        bgr = glare(bgr, random)
    return replace(leaf, bgr=bgr.clip(0, 255).astype(np.uint8), mask=mask, lesions=lesions, damaged=damaged)


def kill(leaf: Cutout, random: Random) -> Cutout:
    """Dead all over."""
    colour = _dead_colour(leaf.green, random, whole=True)
    bgr = _tissue(leaf.bgr.astype(np.float32), leaf.green, colour, random, random.uniform(0.03, 0.2))
    return replace(leaf, bgr=bgr.clip(0, 255).astype(np.uint8), lesions=np.full_like(leaf.lesions, LESION))


def infect(bgr: np.ndarray, mask: np.ndarray, lesions: np.ndarray, green: np.ndarray, random: Random) -> np.ndarray:
    """The leaf with one or two kinds of damage, which are also marked in `lesions`."""
    for _ in range(random.choice([1, 1, 1, 2])):
        bgr, opacity = random.choice(_DAMAGE)(bgr, mask, green, random)
        lesions[(opacity > 0.25) & (lesions == SOUND) & (mask > 0)] = UNSURE
        lesions[(opacity > 0.5) & (mask > 0)] = LESION
    return bgr


def _reshape(leaf: Cutout, shape: str, random: Random) -> Cutout:
    height, width = leaf.mask.shape
    if shape == "lobed":
        return _palmate(leaf, random)
    ratios = {"oval": (0.5, 1), "narrow": (0.13, 0.35), "grass": (0.03, 0.12), "stalked": (0.45, 0.85)}
    ratio = random.uniform(*ratios[shape]) if shape in ratios else height / width * random.uniform(0.8, 1.2)
    length, bend = width * (1.7 if shape == "grass" else 1), random.normal(0, 0.03)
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
    lobes, gap = random.choice([1, 2, 2]), random.uniform(0.7, 1.0)
    x, y = np.meshgrid(np.arange(-0.7, 1, 1 / 230), np.arange(-1, 1, 1 / 230))
    angle, radius = np.arctan2(y, x), np.hypot(x, y)
    lobe = np.clip(np.rint(angle / gap), -lobes, lobes)
    size = 1 - random.uniform(0.08, 0.2) * np.abs(angle / gap).clip(0, lobes)
    along, across = radius * np.cos(angle - lobe * gap) / size, radius * np.sin(angle - lobe * gap) / size
    base = random.uniform(0.15, 0.3)
    middle = np.argwhere(leaf.mask)[:, 0].mean()
    return leaf.warped(width * (base + (1 - base) * along), middle + across * height / random.uniform(0.6, 0.95))


def _veins(bgr: np.ndarray, green: np.ndarray, random: Random) -> np.ndarray:
    height, width = bgr.shape[:2]
    lines, slant = np.zeros((height, width), np.uint8), random.uniform(0.2, 0.9) * height
    cv2.line(lines, (0, height // 2), (width, height // 2), 255, int(random.integers(1, 5)), cv2.LINE_AA)
    for x in range(0, width, random.integers(18, 50)):
        for y in (0, height):
            cv2.line(lines, (x, height // 2), (int(x + slant), y), int(random.integers(60, 170)), 1, cv2.LINE_AA)
    pale = green * random.uniform(1.2, 1.7) + np.float32([10, 25, 35]) * random.uniform(0, 1.5)
    return mix(bgr, pale, blur(lines / np.float32(255), 0.7) * random.uniform(0.5, 1))


def _creases(bgr: np.ndarray, random: Random) -> np.ndarray:
    """A blade that is folded along its midrib, or puckered."""
    fold = np.tanh((np.arange(len(bgr))[:, None] - len(bgr) / 2) / 2) * random.normal(0, 0.14)
    puckers = np.abs(noise(random, bgr.shape, log_uniform(random, 15, 90), 2))
    return shaded(bgr, np.exp(fold + random.uniform(0, 0.25) * (puckers.clip(0, 1.5) - 0.7)))


def glare(bgr: np.ndarray, random: Random) -> np.ndarray:
    """The sky in a glossy blade: it adds light, and follows the relief. On a puckered one it breaks into patches."""
    relief = bgr[..., 1] - blur(bgr[..., 1], 5)
    sheen = (noise(random, bgr.shape, random.uniform(50, 160), 2) - random.uniform(-0.5, 1)).clip(0, 1.3)
    sheen *= (1 + 0.35 * relief / (relief.std() + 1)).clip(0, 2)
    if random.random() < 0.55:
        puckers = blur(np.abs(noise(random, bgr.shape, log_uniform(random, 10, 45), 3)), 0.8)
        slopes = cv2.Sobel(puckers, -1, *random.permutation(2).tolist())
        slopes /= slopes.std() + np.float32(1e-6)
        bgr = shaded(bgr, np.exp(random.uniform(0.05, 0.22) * slopes.clip(-2, 2)))
        sheen *= (slopes - random.uniform(-0.3, 0.6)).clip(0, 1.5)
    return bgr + shaded(np.float32([random.uniform(1, 1.3), 1, 0.9]) * random.uniform(15, 65), sheen)


def _spots(mask: np.ndarray, random: Random, count: int, radius: float) -> np.ndarray:
    """Under 1 within a spot, and 0 at its middle."""
    places, reach = np.argwhere(mask[::2, ::2]) * 2, np.full(mask.shape, 9, np.float32)
    stretch = random.choice([1, 1, 1, random.uniform(1, 5)])
    for y, x in random.choice(places, count):
        own = radius * log_uniform(random, 0.5, 1.4)
        down, across = (
            np.arange(max(at - int(2 * r) - 1, 0), min(at + int(2 * r) + 2, side))
            for at, r, side in zip((y, x), (own, own * stretch), mask.shape, strict=True)
        )
        box = np.ix_(down, across)
        reach[box] = np.minimum(reach[box], np.hypot((down[:, None] - y) / own, (across - x) / own / stretch))
    return reach * (1 + random.uniform(0.05, 0.22) * noise(random, mask.shape, 1.2 * radius, 3))


def _dead_colour(green: np.ndarray, random: Random, whole: bool) -> np.ndarray:
    """Beside green, olive or black is dead. A leaf that is so all over may only be dull, or badly lit."""
    brown, tan, orange = (
        ((12, 38), (0.35, 0.8), (0.25, 0.65)),
        ((25, 48), (0.15, 0.5), (0.5, 0.85)),
        ((22, 42), (0.7, 0.95), (0.6, 0.9)),
    )
    black, purple = ((0, 45), (0.05, 0.5), (0.07, 0.25)), ((325, 372), (0.3, 0.65), (0.2, 0.5))
    olive = (35, 55), (0.25, 0.6), (0.2, 0.45)
    kind = (brown, tan, orange, black, purple, olive)[
        random.choice(2) if whole else random.choice(6, p=(0.38, 0.24, 0.07, 0.13, 0.07, 0.11))
    ]
    return hsv(random, *kind) * (green[1] / 120) ** 0.5


def _yellow(green: np.ndarray, random: Random) -> np.ndarray:
    return hsv(random, (44, 58), (0.55, 0.9), (0.6, 0.88)) * (green[1] / 120) ** 0.35


def _tissue(bgr: np.ndarray, green: np.ndarray, colour: np.ndarray, random: Random, rough: float) -> np.ndarray:
    """The leaf's own relief, in another colour."""
    relief = (bgr[..., 1].clip(1) / green[1]).clip(0.3, 2) ** random.uniform(0.3, 1)
    mottle = np.exp(rough * noise(random, bgr.shape, log_uniform(random, 4, 40), 4, 0.75))
    return shaded(colour, relief * mottle) * cv2.merge([mottle**power for power in random.normal(0, 0.2, 3).tolist()])


def _necrosis(
    bgr: np.ndarray, green: np.ndarray, reach: np.ndarray, random: Random, soft: float, whole: bool = False
) -> tuple:
    opacity = np.clip(0.5 + (1 - reach) / soft, 0, 1)
    halo = np.clip((random.uniform(1.15, 1.7) - reach) * 2, 0, 1) * random.choice([0, 0, 0.4, 0.7])
    bgr = mix(bgr, _tissue(bgr, green, _yellow(green, random), random, 0.03), halo)
    dead = _tissue(bgr, green, _dead_colour(green, random, whole), random, random.uniform(0, 0.22))
    if random.random() < 0.5:
        core = _tissue(bgr, green, _dead_colour(green, random, False), random, random.uniform(0, 0.15))
        dead = mix(dead, core, (random.uniform(0.5, 0.9) - reach) * 6)
    return mix(bgr, dead, opacity), np.maximum(opacity, 0.45 * (halo > 0.3))


def _spotted(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    radius = log_uniform(random, 2, 24)
    reach = _spots(mask, random, 1 + int(log_uniform(random, 10, 700) / radius), radius)
    return _necrosis(bgr, green, reach, random, random.uniform(1.5, 4) / radius)


def _patches(mask: np.ndarray, random: Random) -> np.ndarray:
    """As `_spots`, for one front that may cover any share of the leaf."""
    y, x = np.indices(mask.shape, np.float32) / max(mask.shape)
    start = random.choice(np.argwhere(mask[::4, ::4])) * 4 / max(mask.shape)
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3) / 90
    front = (np.hypot(y - start[0], x - start[1]), x, -x, depth, 0.12 * noise(random, mask.shape, 70))[
        random.integers(5)
    ]
    front = front + random.uniform(0.01, 0.05) * noise(random, mask.shape, 40, 4)
    share = random.choice([random.uniform(0.05, 0.95), 1], p=(0.72, 0.28))
    return 1 + 6 * (front - np.quantile(front[mask > 0][::5], share)) - (share == 1)


def _blighted(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    reach = _patches(mask, random)
    return _necrosis(bgr, green, reach, random, log_uniform(random, 0.02, 0.3), (reach[mask > 0] < 1).mean() > 0.9)


def _yellowed(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    reach = _patches(mask, random) if random.random() < 0.75 else _spots(mask, random, random.integers(3, 30), 9)
    opacity = np.clip(0.5 + (1 - reach) / log_uniform(random, 0.03, 0.7), 0, 1)
    return mix(bgr, _tissue(bgr, green, _yellow(green, random), random, 0.04), opacity), opacity


def _mildewed(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    radius = log_uniform(random, 3, 24)
    reach = _spots(mask, random, 2 + int(random.uniform(40, 700) / radius), radius)
    if random.random() < 0.3:
        reach = 1 + 0.4 * (noise(random, mask.shape, 30, 4, 0.7) + random.uniform(-0.7, 1))
    opacity = np.clip(0.5 + (1 - reach) / random.uniform(0.2, 0.9), 0, 1)
    powder = random.uniform(0.42, 0.9) * (
        1 + random.uniform(0.05, 0.3) * noise(random, mask.shape, random.uniform(1, 4))
    )
    return mix(bgr, hsv(random, (40, 140), (0, 0.1), (0.62, 0.95)), opacity * powder), opacity


_DAMAGE = (_spotted, _spotted, _spotted, _blighted, _blighted, _blighted, _blighted, _yellowed, *[_mildewed] * 3)
