"""Cutting the leaf out at one size, so that distance, resolution and framing drop out."""

import math

import cv2
import numpy as np

from leafwatch.core.arrays import Floats, Image, Mask
from leafwatch.core.errors import UnusablePhoto
from leafwatch.gauge.card import fit_card, outline_on_card
from leafwatch.gauge.foliage import find_foliage
from leafwatch.gauge.shadows import without_shadow
from leafwatch.imaging.leaf import SIDE_STEP, Leaf
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.regions import SQUARE, edge_share
from leafwatch.imaging.scaling import fit_side, rescale

VIEW_SIDE = 160

_MIN_LEAF_SHARE = 0.01  # of the photo
_MIN_LEAF_PIXELS = 900
_MAX_EDGE_SHARE = 0.25  # of the photo's edge; a leaf that covers more is cut off by it
_MAX_BOX_PER_AREA = 2.75
_MARGIN = 2


def find_leaf(view: Image, colour: Floats) -> tuple[Mask, bool]:
    """The leaf in a small view of a photo, and whether it lies on a card."""
    card = fit_card(colour)
    if card.plain and not card.leaf_coloured:
        return outline_on_card(view, colour, card), True
    return find_foliage(colour), False


def crop_leaf(bgr: Image, area: int) -> Leaf:
    """The leaf, scaled to cover about `area` pixels."""
    view = fit_side(bgr, VIEW_SIDE)
    rough, on_card = find_leaf(view, log_colour(view))
    share = np.count_nonzero(rough) / rough.size
    if share < _MIN_LEAF_SHARE or share * bgr.shape[0] * bgr.shape[1] < _MIN_LEAF_PIXELS:
        raise UnusablePhoto("no leaf in view, or too small a one")
    leaf = _cut_out(bgr, rough, area)
    if on_card:
        leaf.mask = without_shadow(leaf.bgr, _snap_to_edge(leaf.bgr, leaf.mask))
        leaf.outlined = edge_share(rough) <= _MAX_EDGE_SHARE
    if np.count_nonzero(leaf.mask) < _MIN_LEAF_PIXELS:
        raise UnusablePhoto("no leaf in view, or too thin a one")
    return leaf


def _cut_out(bgr: Image, rough: Mask, area: int) -> Leaf:
    zoom = np.divide(bgr.shape[1::-1], rough.shape[::-1])  # x and y, as all pairs here
    box = np.array(cv2.boundingRect(rough.view(np.uint8)))
    start = np.maximum((box[:2] - _MARGIN) * zoom, 0).astype(int)
    end = np.minimum((box[:2] + box[2:] + _MARGIN) * zoom, bgr.shape[1::-1]).astype(int)
    extent = end - start
    scale = math.sqrt(area / max(np.count_nonzero(rough) * zoom.prod(), extent.prod() / _MAX_BOX_PER_AREA))
    size = np.maximum(np.rint(extent * scale / SIDE_STEP), 2).astype(int) * SIDE_STEP
    step = extent / size
    to_photo = np.column_stack([np.diag(step), start + (step - 1) / 2])
    to_view = np.column_stack([np.diag(step / zoom), (start + step / 2) / zoom - 0.5])
    width, height = map(int, size)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cover = cv2.warpAffine(rough.view(np.uint8) * 255, to_view, (width, height), None, flags, cv2.BORDER_REPLICATE)
    return Leaf(rescale(bgr[start[1] : end[1], start[0] : end[0]], width, height), cover > 127, to_photo)


def _snap_to_edge(bgr: Image, mask: Mask) -> Mask:
    """The outline was found on a small view; move it to the leaf's edge at this size."""
    inside = cv2.erode(mask.view(np.uint8), SQUARE, iterations=3)
    outside = 1 - cv2.dilate(mask.view(np.uint8), SQUARE, iterations=2)
    return cv2.watershed(bgr, (outside + 2 * inside).astype(np.int32)) == 2
