"""The stack of planes of bytes that trees ask about."""

import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.kernels.jit import kernel

_WORDS = {2: np.uint16, 4: np.uint32, 8: np.uint64}


class Planes:
    """Filled in order. A plane that is 2, 4 or 8 times smaller is enlarged."""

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
            else:
                _enlarge(plane, target.view(_WORDS[len(target) // len(plane)]))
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


@kernel(inline="always")
def _plus(total: int, weight: int, value: int) -> int:
    """In 16 bits. Numba's own operators would widen to 64, and fit a quarter as many in a register."""
    return np.add(np.uint16(total), np.multiply(np.uint16(weight), np.uint16(value)))


@kernel
def _enlarge(plane: Array, words: Array) -> None:
    """Linearly, as OpenCV does. The new pixels of an old one are the bytes of a word, so a row's loop vectorises."""
    height, width = plane.shape
    factor = np.iinfo(words.dtype).bits // 8
    sums = np.empty(width + 2, np.uint16)
    for y in range(height * factor):
        row, offset = y // factor, 2 * (y % factor) + 1 - factor
        other = min(max(row + (1 if offset > 0 else -1), 0), height - 1)
        for x in range(width):
            sums[x + 1] = _plus(_plus(0, 2 * factor - abs(offset), plane[row, x]), abs(offset), plane[other, x])
        sums[0], sums[width + 1] = sums[1], sums[width]
        for x in range(width):
            word = 0
            for part in range(factor):
                offset = 2 * part + 1 - factor
                total = _plus(2 * factor * factor - 1, 2 * factor - abs(offset), sums[x + 1])
                word |= _plus(total, abs(offset), sums[x + 2 * (offset > 0)]) // (4 * factor * factor) << 8 * part
            words[y, x] = word
