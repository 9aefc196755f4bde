"""Statistics of grey-level co-occurrence matrices."""

import math

import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.features.planes import bounding_box, checked_mask
from leafwatch.kernels.jit import kernel

STATISTICS = ("contrast", "correlation", "energy", "entropy", "homogeneity")
ANGLES = (0, 45, 90, 135)


def glcm_features(levels_image: Array, levels: int, mask: Array | None = None, distance: int = 1) -> Array:
    """Haralick's texture statistics of the symmetric grey-level co-occurrence matrix.

    uint8 H×W below `levels` → 4×5: the `STATISTICS` in each of the `ANGLES`. Energy is the sum of squares, and entropy
    is in nats. Offsets are scikit-image's: right, down and right, down, down and left. Pairs that leave the mask do not
    count. Correlation is 1 where nothing varies; with no pair at all, the other statistics are 0.

    Upright stripes, three levels apart, have a contrast of 3² in every direction but their own:

    >>> stripes = np.tile(np.uint8([0, 3]), (4, 2))
    >>> glcm_features(stripes, levels=4)[:, STATISTICS.index("contrast")].round(6).tolist()
    [9.0, 9.0, 0.0, 9.0]
    """
    mask = checked_mask(levels_image, mask)
    if levels_image.dtype.kind not in "ui" or not 1 <= levels <= 256 or distance < 1:
        raise ValueError("expected an image of whole numbers, 1 to 256 levels and a positive distance")
    box = bounding_box(mask)
    image, mask = levels_image[box], mask[box]
    if image.size and (image.max() >= levels or image.min() < 0):
        inside = image[mask]
        if inside.max() >= levels or inside.min() < 0:
            raise ValueError(f"the image has values outside 0 to {levels - 1}")

    # Pixels off the mask, and a border, get a level of their own, so that counting needs no test.
    height, width = image.shape
    padded = np.full((height + distance + 1, width + distance), levels, np.uint16)
    np.copyto(padded[:height, :width], image, casting="unsafe", where=mask)
    diagonal, pitch = round(distance * math.sqrt(0.5)), padded.shape[1]
    offsets = distance, diagonal * (pitch + 1), distance * pitch, diagonal * (pitch - 1)
    counts = np.zeros((levels + 1, levels + 1, len(ANGLES)), np.uint32)
    flat = padded.ravel()
    right, down_right, down, down_left = (flat[offset:] for offset in offsets)
    _count_pairs(flat[: height * pitch], right, down_right, down, down_left, counts)
    statistics = np.zeros((len(ANGLES), len(STATISTICS)))
    _summarise(counts, statistics)
    return statistics


@kernel
def _count_pairs(pixels: Array, right: Array, down_right: Array, down: Array, down_left: Array, counts: Array) -> None:
    for at in range(len(pixels)):
        row = counts[pixels[at]]
        row[right[at], 0] += 1
        row[down_right[at], 1] += 1
        row[down[at], 2] += 1
        row[down_left[at], 3] += 1


@kernel
def _summarise(counts: Array, statistics: Array) -> None:
    levels = len(counts) - 1
    for angle in range(len(statistics)):
        total = level_sum = 0.0
        for i in range(levels):
            for j in range(levels):
                total += 2.0 * counts[i, j, angle]
                level_sum += float(i + j) * counts[i, j, angle]
        mean = level_sum / total
        contrast = variance = energy = entropy = homogeneity = 0.0
        for i in range(levels):
            for j in range(i + 1):
                count = counts[i, j, angle] + counts[j, i, angle]
                if count:
                    cell = count / total
                    share = cell if i == j else 2 * cell  # with its mirror image
                    contrast += share * (i - j) * (i - j)
                    variance += share * ((i - mean) * (i - mean) + (j - mean) * (j - mean)) / 2
                    energy += share * cell
                    entropy -= share * math.log(cell)
                    homogeneity += share / (1 + (i - j) * (i - j))
        statistics[angle, 0] = contrast
        statistics[angle, 1] = 1 - contrast / (2 * variance) if variance > 0 else 1.0
        statistics[angle, 2] = energy
        statistics[angle, 3] = entropy
        statistics[angle, 4] = homogeneity
