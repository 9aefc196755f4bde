"""Colour planes, and a leaf's dominant colours."""

from typing import Literal, get_args

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Image

Plane = Literal["R", "G", "B", "Y", "2G-R-B", "2R-G-B", "2B-G-R", "G-B", "R-B", "(R+G+B)/3", "H", "S", "Q", "V"]
SCREENED_PLANES: tuple[Plane, ...] = get_args(Plane)[:13]  # those of the pomelo paper

_MIXES = {  # of B, G and R
    "R": (0, 0, 1),
    "G": (0, 1, 0),
    "B": (1, 0, 0),
    "Y": (0.114, 0.587, 0.299),
    "2G-R-B": (-1, 2, -1),
    "2R-G-B": (-1, -1, 2),
    "2B-G-R": (2, -1, -1),
    "G-B": (-1, 1, 0),
    "R-B": (-1, 0, 1),
    "(R+G+B)/3": (1 / 3, 1 / 3, 1 / 3),
    "Q": (0.311, -0.523, 0.212),
}
_ROUNDS = 15


def colour_plane(bgr: Image, name: Plane) -> Floats:
    """uint8 H×W×3 in B, G, R → one plane: a channel, a colour index such as excess green, or one of HSV or YIQ.

    On the scale of 0 to 255; differences can leave it.

    >>> colour_plane(np.array([[[20, 100, 50]]], np.uint8), "2G-R-B").item()
    130.0
    """
    if name in _MIXES:
        return cv2.transform(bgr.astype(np.float32), np.array([_MIXES[name]], np.float32))
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV_FULL)[..., "HSV".index(name)].astype(np.float32)


def dominant_colours(pixels: Array, count: int) -> Array:
    """Dominant colours, by k-means in HSV.

    N×3 in B, G, R → count×4: hue, saturation, value and share of each cluster, 0 to 1, in order of hue.

    >>> three_green_one_red = np.array([[0, 255, 0]] * 3 + [[0, 0, 255]], np.uint8)
    >>> dominant_colours(three_green_one_red, 2)[:, 3].tolist()
    [0.25, 0.75]
    """
    if not len(pixels):
        return np.zeros((count, 4))
    hsv = cv2.cvtColor(pixels[None], cv2.COLOR_BGR2HSV_FULL)[0] / 255
    hsv[:, 0] = (hsv[:, 0] + 0.25) % 1  # the hue circle is cut at violet, so that reds stay together
    # A fixed start, so that a photo always gives the same answer: evenly along the main axis of the colours.
    centred = hsv - hsv.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order = np.argsort(centred @ axis * np.sign(axis[np.abs(axis).argmax()]), kind="stable")
    centres = hsv[order[((np.arange(count) + 0.5) * len(hsv) / count).astype(int)]]
    for _ in range(_ROUNDS):
        members = np.eye(count)[(hsv @ centres.T - 0.5 * np.square(centres).sum(axis=1)).argmax(axis=1)]
        sizes = members.sum(axis=0)[:, None]
        centres = np.where(sizes > 0, members.T @ hsv / np.maximum(sizes, 1), centres)
    return np.hstack([centres, sizes / len(hsv)])[np.argsort(centres[:, 0], kind="stable")]
