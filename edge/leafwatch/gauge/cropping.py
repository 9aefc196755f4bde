"""Cutting a leaf out at one size, so that distance, resolution and framing drop out."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image
from leafwatch.gauge.finding import Region
from leafwatch.imaging.leaf import SIDE_STEP
from leafwatch.imaging.scaling import rescale

LEAF_AREA = 40_000  # pixels

_MAX_BOX_PER_AREA = 2.75
_MARGIN = 2.5  # pixels of the view


class Crop(NamedTuple):
    bgr: Image
    cover: Array  # at half size: how much of each pixel the rough outline covers, from 0 to 255
    to_photo: Array  # 2×3 affine map from the pixels of `bgr`
    coarseness: float  # how many pixels of `cover` the rough outline may be off


def crop_region(bgr: Image, region: Region) -> Crop:
    zoom = region.zoom
    start = np.maximum(region.corner - _MARGIN * zoom, 0).astype(int)
    end = np.minimum(region.corner + region.extent + _MARGIN * zoom, bgr.shape[1::-1]).astype(int)
    extent = end - start
    scale = math.sqrt(LEAF_AREA / max(region.area, extent.prod() / _MAX_BOX_PER_AREA))
    size = np.maximum(np.rint(extent * scale / SIDE_STEP), 2).astype(int) * SIDE_STEP
    step = extent / size
    to_photo = np.column_stack([np.diag(step), start + (step - 1) / 2])
    to_mask = np.column_stack([np.diag(2 * step / zoom), (start + step - region.corner) / zoom - 0.5])
    width, height = size.tolist()
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cover = cv2.warpAffine(region.mask.view(np.uint8) * np.uint8(255), to_mask, (width // 2, height // 2), None, flags)
    cut = rescale(bgr[start[1] : end[1], start[0] : end[0]], width, height)
    return Crop(cut, cover, to_photo, float((zoom / step).mean() / 2))
