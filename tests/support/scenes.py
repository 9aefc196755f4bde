"""Drawn leaves laid out with other things, for tests of the gauge. They prove plumbing, never accuracy."""

from functools import cache

import cv2
import numpy as np

from leafwatch.simulation.leaves import draw_card, draw_leaf, lay_out

CELL = (320, 240)


@cache
def _cell(leaf, size):
    return draw_card(size) if leaf is None else cv2.resize(draw_leaf(*leaf).bgr, size, interpolation=cv2.INTER_AREA)


def tray(*leaves, cell=CELL):
    """Each leaf is a seed, a condition and a severity; or None for an empty place."""
    return lay_out([_cell(leaf, cell) for leaf in leaves])


def by_place(leaves, columns, cell=CELL):
    """A tray's leaves by their place along its rows. No place may have two."""
    middles = [np.reshape(leaf.box, (2, 2)).mean(axis=0) // cell for leaf in leaves]
    places = {int(y * columns + x): leaf for (x, y), leaf in zip(middles, leaves, strict=True)}
    assert len(places) == len(leaves)
    return places


def overlap(leaf, truth):
    window, covered = leaf.in_photo(leaf.mask, truth.shape)
    found = np.zeros_like(truth)
    found[window] = covered
    return (found & truth).sum() / (found | truth).sum()


def relit(bgr, gains):
    return np.clip(bgr * np.array(gains), 0, 255).astype(np.uint8)


def with_mud(bgr, at=(320, 240), radius=22):
    cover = cv2.GaussianBlur(cv2.circle(np.zeros(bgr.shape[:2], np.float32), at, radius, 1, -1), (0, 0), 3)
    return cv2.blendLinear(np.full_like(bgr, (40, 65, 100)), bgr, cover, 1 - cover)
