"""What a sound leaf shows that is no lesion: veins, folds and glare. A leaf lies along x."""

import cv2
import numpy as np
from textures import Random, blur, log_uniform, mix, noise, shaded


def veins(bgr: np.ndarray, green: np.ndarray, random: Random) -> np.ndarray:
    height, width = bgr.shape[:2]
    lines, slant = np.zeros((height, width), np.uint8), random.uniform(0.2, 0.9) * height
    middle, half = height // 2, int(random.integers(1, 5))
    cv2.fillPoly(lines, [np.array([(0, middle - half), (width, middle), (0, middle + half)])], 255, cv2.LINE_AA)
    for x in range(0, width, random.integers(18, 50)):
        for y in (0, height):
            cv2.line(lines, (x, middle), (int(x + slant), y), int(random.integers(60, 190)), 1, cv2.LINE_AA)
    pale = green * random.uniform(1.1, 1.7) + np.float32([random.uniform(-10, 25), 25, 40]) * random.uniform(0, 1.6)
    return mix(bgr, pale, blur(lines / np.float32(255), 0.7) * random.uniform(0.5, 1))


def parallel_veins(bgr: np.ndarray, random: Random) -> np.ndarray:
    ribs = cv2.resize(noise(random, (len(bgr), 12), random.uniform(2, 5), 2), bgr.shape[1::-1])
    return shaded(cv2.blur(bgr, (9, 1)), np.exp(random.uniform(0.02, 0.11) * ribs))


def creases(bgr: np.ndarray, random: Random) -> np.ndarray:
    """A blade that is folded along its midrib, or puckered."""
    fold = np.tanh((np.arange(len(bgr))[:, None] - len(bgr) / 2) / 2) * random.normal(0, 0.16)
    puckers = np.abs(noise(random, bgr.shape, log_uniform(random, 15, 90), 2))
    return shaded(bgr, np.exp(fold + random.uniform(0, 0.25) * (puckers.clip(0, 1.5) - 0.7)))


def glare(bgr: np.ndarray, random: Random, outdoors: bool) -> np.ndarray:
    """It adds light wherever the relief faces a lamp or the sky, so it breaks up between the veins.

    Only the sky makes it as strong as mildew, and then it is bluish.
    """
    y, x = np.indices(bgr.shape[:2], np.float32)
    across = y - np.float32(len(bgr) / 2)
    relief = bgr[..., 1] - blur(bgr[..., 1], 5)
    relief = (relief / (relief.std() + 1)).clip(-2, 2)
    waves = (x - random.uniform(0.3, 1.2) * np.abs(across)) / random.uniform(3, 8) + noise(random, x.shape, 50)
    puckers = cv2.Sobel(blur(np.abs(noise(random, x.shape, log_uniform(random, 10, 45), 3)), 0.8), -1, 0, 1)
    rough = np.sin(waves) * random.uniform(0, 0.6) + puckers / (puckers.std() + 1e-6) * random.uniform(0, 0.45)
    rough *= random.choice([0.2, 1, 1])
    slopes = noise(random, x.shape, random.uniform(70, 220), 2) + np.tanh(across / 2) * random.normal(0, 0.5)
    slopes += rough + random.uniform(0.05, 0.3) * relief
    sheen = 1 / (
        1 + np.exp(np.clip((random.uniform(-0.3 if outdoors else 0.2, 1.3) - slopes) * random.uniform(1.5, 4), -20, 20))
    )
    sheen *= (1 + random.choice([0, 0, 0.15]) * noise(random, x.shape, 2.5)).clip(0)
    blue, strength = random.uniform((0.02, 70), (0.28, 210)) if outdoors else random.uniform((-0.02, 40), (0.14, 140))
    sky = np.float32([1 + blue, 1, 1 - blue]) * strength**2
    return np.sqrt(np.square(shaded(bgr, np.exp(0.15 * rough))) + shaded(sky, sheen))
