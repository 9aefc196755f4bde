"""Noise and colour, for all that is drawn."""

import cv2
import numpy as np

Random = np.random.Generator


def noise(random: Random, shape: tuple[int, ...], size: float, octaves: int = 1, decay: float = 0.55) -> np.ndarray:
    """Of about unit strength, with bumps `size` pixels across and finer ones on them."""
    total = np.zeros(shape[:2], np.float32)
    for octave in range(octaves):
        cells = np.maximum(np.divide(shape[:2], max(size / 2**octave, 1)), 2).astype(int) + 1
        bumps = random.standard_normal(cells, np.float32)
        total += decay**octave * cv2.resize(bumps, shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return total / (total[::3, ::3].std() + np.float32(1e-6))


def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    if sigma > 3:
        small = cv2.resize(plane, np.maximum(np.divide(plane.shape[1::-1], sigma / 1.5), 2).astype(int).tolist())
        return cv2.resize(cv2.GaussianBlur(small, (0, 0), 1.5), plane.shape[1::-1])
    return cv2.GaussianBlur(plane, (0, 0), sigma) if sigma > 0.3 else plane


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def hsv(random: Random, hues: tuple, saturations: tuple, values: tuple) -> np.ndarray:
    """B, G, R from ranges of hue in degrees, and of saturation and value from 0 to 1."""
    colour = np.float32([[[random.uniform(*hues) % 360, random.uniform(*saturations), random.uniform(*values)]]])
    return 255 * cv2.cvtColor(colour, cv2.COLOR_HSV2BGR)[0, 0]


def any_colour(random: Random) -> np.ndarray:
    return hsv(random, (0, 360), (0, random.choice([0.15, 0.6, 1])), (0.1, 1))


def shaded(colour: np.ndarray, light: np.ndarray) -> np.ndarray:
    """A flat colour, or a picture, times a plane."""
    if colour.ndim == 1:
        return cv2.merge([light.astype(np.float32) * float(level) for level in colour])
    return colour * cv2.merge([light.astype(np.float32)] * 3)


def mix(under: np.ndarray, over: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    opacity = np.clip(opacity, 0, 1).astype(np.float32)
    over = shaded(over, np.ones_like(opacity)) if over.ndim == 1 else over
    return cv2.blendLinear(np.ascontiguousarray(under), over.astype(np.float32), 1 - opacity, opacity)
