"""The stack of planes of bytes that trees ask about."""

import cv2
import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.kernels.jit import kernel


class Planes:
    """Filled in order. Smaller planes are enlarged."""

    def __init__(self, count: int, shape: tuple[int, ...]) -> None:
        self.stack = np.empty((count, *shape[:2]), np.uint8)
        self._filled = 0

    def room(self, count: int) -> Array:
        """The next planes, for a filter to write into."""
        self._filled += count
        return self.stack[self._filled - count : self._filled]

    def add(self, *planes: Array) -> None:
        for plane in planes:
            target = self.stack[self._filled]
            if len(plane) == len(target):
                target[:] = plane
            elif 2 * len(plane) == len(target):
                _double(plane, target.view(np.uint16))
            else:
                cv2.resize(plane, target.shape[::-1], target)
            self._filled += 1

    def fill(self, *values: float) -> None:
        """Planes that say the same of every pixel."""
        for value in values:
            self.room(1).fill(int(min(max(value, 0), 255)))

    def keep(self, count: int) -> None:
        self._filled = count

    @property
    def filled(self) -> Array:
        return self.stack[: self._filled]


@kernel
def _double(plane: Array, pairs: Array) -> None:
    """Linearly, and rounded as by OpenCV. An old pixel's two new ones are one word, so a row's loop vectorises."""
    height, width = plane.shape
    row, wide = np.empty(width + 2, np.uint8), np.empty((height, 2, width), np.uint16)
    for y in range(height):
        for x in range(width):
            row[x + 1] = plane[y, x]
        row[0], row[width + 1] = row[1], row[width]
        for side in range(2):
            for x in range(width):
                wide[y, side, x] = 3 * row[x + 1] + row[x + 2 * side]
    for y in range(2 * height):
        near, far = y // 2, min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)
        for x in range(width):
            left = (np.uint16(3 * wide[near, 0, x]) // 4 + wide[far, 0, x] // 4 + 2) // 4
            right = (np.uint16(3 * wide[near, 1, x]) // 4 + wide[far, 1, x] // 4 + 2) // 4
            pairs[y, x] = left | right << 8
