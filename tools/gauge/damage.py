"""Drawn disease on real leaves. Each kind gives the leaf's new colours, and how opaque the damage is."""

import cv2
import numpy as np
from photos import LESION, SOUND, UNSURE
from textures import Random, hsv, log_uniform, mix, noise, shaded


def infect(
    bgr: np.ndarray, mask: np.ndarray, lesions: np.ndarray, green: np.ndarray, random: Random, cereal: bool = False
) -> np.ndarray:
    """The leaf with one or two kinds of damage, which are also marked in `lesions`."""
    for _ in range(random.choice([1, 1, 1, 2])):
        bgr, opacity = random.choice(_OF_CEREALS if cereal else _DAMAGE)(bgr, mask, green, random)
        lesions[(opacity > 0.25) & (lesions == SOUND) & (mask > 0)] = UNSURE
        lesions[(opacity > 0.5) & (mask > 0)] = LESION
    return bgr


def dead_all_over(bgr: np.ndarray, green: np.ndarray, random: Random) -> np.ndarray:
    return _tissue(bgr, green, _dead_colour(green, random, whole=True), random, random.uniform(0.03, 0.2))


def spots(mask: np.ndarray, random: Random, count: int, radius: float) -> np.ndarray:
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
    olive, grey = ((35, 55), (0.25, 0.6), (0.2, 0.45)), ((15, 45), (0.12, 0.35), (0.32, 0.6))
    kind = (brown, tan, orange, black, purple, olive, grey)[
        random.choice(2) if whole else random.choice(7, p=(0.33, 0.2, 0.07, 0.12, 0.06, 0.1, 0.12))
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
    if random.random() < 0.35:  # dry tissue crumples
        folds = np.abs(noise(random, reach.shape, log_uniform(random, 15, 70), 3)).clip(0, 1.5)
        dead = shaded(dead, np.exp(random.uniform(0.3, 0.9) * (folds - 0.7)))
    return mix(bgr, dead, opacity), np.maximum(opacity, 0.45 * (halo > 0.3))


def _spotted(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    radius = log_uniform(random, 2, 24)
    reach = spots(mask, random, 1 + int(log_uniform(random, 10, 700) / radius), radius)
    return _necrosis(bgr, green, reach, random, random.uniform(1.5, 4) / radius)


def _patches(mask: np.ndarray, random: Random) -> np.ndarray:
    """As `spots`, for one front that may cover any share of the leaf."""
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
    return _necrosis(bgr, green, reach, random, log_uniform(random, 0.02, 0.3), (reach[mask > 0] < 1).mean() > 0.65)


def _yellowed(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    reach = _patches(mask, random) if random.random() < 0.75 else spots(mask, random, random.integers(3, 30), 9)
    opacity = np.clip(0.5 + (1 - reach) / log_uniform(random, 0.03, 0.7), 0, 1)
    return mix(bgr, _tissue(bgr, green, _yellow(green, random), random, 0.04), opacity), opacity


def _mildewed(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    radius = log_uniform(random, 3, 24)
    reach = spots(mask, random, 2 + int(random.uniform(40, 800) / radius), radius)
    soft = random.uniform(0.2, 0.9)
    if random.random() < 0.4:  # the colonies have run together, and the green shows in islands
        mottle = noise(random, mask.shape, random.uniform(18, 45), 4, 0.75) + 0.6 * noise(random, mask.shape, 150)
        reach, soft = 1 + 0.4 * (mottle + random.uniform(-1.2, 0.8)), random.uniform(0.4, 1.1)
    opacity = np.clip(0.5 + (1 - reach) / soft, 0, 1)
    powder = random.uniform(0.42, 0.9) * (
        1 + random.uniform(0.03, 0.25) * noise(random, mask.shape, random.uniform(1, 4))
    )
    return mix(bgr, hsv(random, (40, 130), (0, 0.1), (0.62, 0.95)), opacity * powder), opacity


def _speckled(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    """Pustules of rust, flecks, or the first spots of anything."""
    radius = random.uniform(1.6, 4)
    opacity = np.clip(0.5 + (1 - spots(mask, random, int(log_uniform(random, 5, 350)), radius)) * radius / 1.5, 0, 1)
    orange, white = hsv(random, (18, 42), (0.6, 0.95), (0.5, 0.9)), hsv(random, (30, 130), (0, 0.22), (0.65, 0.9))
    colour = (orange, white, _yellow(green, random), _dead_colour(green, random, False))[random.integers(4)]
    return mix(bgr, colour, opacity * random.uniform(0.6, 1)), opacity


def _striped(bgr: np.ndarray, mask: np.ndarray, green: np.ndarray, random: Random) -> tuple:
    """Between the parallel veins of a cereal."""
    streaks = noise(random, (len(mask), max(int(mask.shape[1] / random.uniform(10, 40)), 4)), random.uniform(2.5, 7), 2)
    streaks = cv2.resize(streaks, mask.shape[::-1]) + 0.5 * noise(random, mask.shape, 90)
    opacity = np.clip(0.5 + (streaks - random.uniform(-0.5, 1.3)) * random.uniform(1, 3), 0, 1)
    colour = hsv(random, (32, 56), (0.3, 0.8), (0.65, 0.92)) * (green[1] / 120) ** 0.35
    return mix(bgr, _tissue(bgr, green, colour, random, 0.06), opacity), opacity


_DAMAGE = (*[_spotted] * 3, *[_blighted] * 5, _yellowed, *[_mildewed] * 4, _speckled, _speckled)
_OF_CEREALS = (_spotted, _blighted, _yellowed, _mildewed, _speckled, _speckled, *[_striped] * 4)
