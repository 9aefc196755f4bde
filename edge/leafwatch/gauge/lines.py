"""Oriented energy: how a plane of bytes reads along short lines through each pixel, in eight directions."""

import cv2
import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.kernels.jit import kernel

_REACH = 5  # of a line, to each side
_ANGLES = np.arange(8)[:, None] * np.pi / 8
_DOWN, _ACROSS = np.rint(np.arange(1, _REACH + 1) * np.array([np.sin(_ANGLES), np.cos(_ANGLES)])).astype(np.intp)
_FIFTH, _SHIFT = np.uint16(51), np.uint16(8)  # a fifth, in 256ths
_CHUNK = 2048  # pixels, whose sums stay in the first-level cache


def lines(plane: Array) -> Array:
    """The mean along the best line, along the worst, and the best line's weaker half."""
    padded = cv2.copyMakeBorder(plane, *[_REACH] * 4, cv2.BORDER_REPLICATE)
    planes = np.empty((3, *plane.shape), np.uint8)
    _follow(padded, planes)
    return planes


@kernel(inline="always")
def _half_line(fifths: Array, start: int, angle: int, pitch: int, sign: int, means: Array) -> None:
    """Numba's own `+` would widen to 64 bits, and fit a quarter as many in a register."""
    a = np.uint64(start + sign * (_DOWN[angle, 0] * pitch + _ACROSS[angle, 0]))
    b = np.uint64(start + sign * (_DOWN[angle, 1] * pitch + _ACROSS[angle, 1]))
    c = np.uint64(start + sign * (_DOWN[angle, 2] * pitch + _ACROSS[angle, 2]))
    d = np.uint64(start + sign * (_DOWN[angle, 3] * pitch + _ACROSS[angle, 3]))
    e = np.uint64(start + sign * (_DOWN[angle, 4] * pitch + _ACROSS[angle, 4]))
    for pixel in range(len(means)):
        at = np.uint64(pixel)
        four = np.add(np.add(fifths[a + at], fifths[b + at]), np.add(fifths[c + at], fifths[d + at]))
        means[at] = np.right_shift(np.add(four, fifths[e + at]), _SHIFT)


@kernel
def _follow(padded: Array, planes: Array) -> None:
    (height, width), pitch = planes.shape[1:], padded.shape[1]
    fifths, rows = padded.ravel() * _FIFTH, max(_CHUNK // pitch, 1)
    room = np.empty((5, rows * pitch), np.uint8)
    for top in range(0, height, rows):
        count = (min(rows, height - top) - 1) * pitch + width
        ahead, behind, best, worst, bridge = room[0, :count], room[1, :count], room[2], room[3], room[4]
        best[:], worst[:], bridge[:] = 0, 255, 0
        for angle in range(len(_DOWN)):
            _half_line(fifths, (top + _REACH) * pitch + _REACH, angle, pitch, 1, ahead)
            _half_line(fifths, (top + _REACH) * pitch + _REACH, angle, pitch, -1, behind)
            for at in range(count):
                mean = np.uint8((ahead[at] + behind[at]) >> 1)
                best[at], worst[at] = max(best[at], mean), min(worst[at], mean)
                bridge[at] = max(bridge[at], min(ahead[at], behind[at]))
        for plane in range(3):
            for y in range(top, min(top + rows, height)):
                for x in range(width):
                    planes[plane, y, x] = room[2 + plane, np.uint64((y - top) * pitch + x)]
