"""What the last photo of a series says of this one. A dead leaf is still a leaf, however little it looks it."""

from dataclasses import replace

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image
from leafwatch.gauge.finding import Region
from leafwatch.gauge.tracking import Sighting, Tracks
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.regions import SQUARE
from leafwatch.imaging.scaling import rescale

_SURE = 0.6  # the score of a region that stands, whatever was there before
_LEAST_CONTRAST, _LEAST_SHARE = 0.12, 0.75  # in log colour; of the pixels on each side of an outline


def recall(tracks: Tracks, bgr: Image, regions: list[Region]) -> list[Region]:
    """Regions where a leaf was are `known`. A leaf that was missed keeps its outline, if that still shows."""
    size, regions, recalled = np.array(bgr.shape[1::-1]), list(regions), []
    middles = np.reshape([region.corner + region.extent / 2 for region in regions], (-1, 2)) / size
    for last in (track.last for track in tracks.tracks if not track.missed):
        offsets = (np.abs(last.box[:2] + last.box[2:] - 2 * middles) / (last.box[2:] - last.box[:2])).max(axis=1)
        inside = list(map(int, np.flatnonzero(offsets < 0.7)))
        same = [at for at in inside if offsets[at] < 0.3 and 0.7 < regions[at].area / size.prod() / last.area < 1.5]
        if same:
            regions[same[0]] = replace(regions[same[0]], known=True)
        elif not any(regions[at].score >= _SURE for at in inside) and (region := _still_there(bgr, last, size)):
            regions = [one for at, one in enumerate(regions) if at not in inside]
            middles = np.delete(middles, inside, axis=0)
            recalled.append(region)
    return regions + [one for one in recalled if not any(_covers(other, one) for other in regions)]


def _covers(region: Region, other: Region) -> bool:
    x, y = ((other.corner + other.extent / 2 - region.corner) // region.zoom).astype(int)
    return 0 <= y < region.mask.shape[0] and 0 <= x < region.mask.shape[1] and bool(region.mask[y, x])


def _still_there(bgr: Image, last: Sighting, size: Array) -> Region | None:
    """If what is just within the old outline differs from the plain ground just outside it."""
    start, end = np.rint(np.reshape(last.box, (2, 2)) * size).astype(int).clip(0, size)
    mask = last.print.leaf.view(np.uint8)
    inner = cv2.erode(mask, SQUARE, iterations=4) > cv2.erode(mask, SQUARE, iterations=10)
    outer = cv2.dilate(mask, SQUARE, iterations=7) > cv2.dilate(mask, SQUARE, iterations=3)
    if (end <= start).any() or not (inner.any() and outer.any()):
        return None
    colour = log_colour(rescale(bgr[start[1] : end[1], start[0] : end[0]], len(mask), len(mask)))
    distances = np.linalg.norm(colour - np.median(colour[outer], axis=0), axis=2)
    limit = max(_LEAST_CONTRAST, float(np.median(distances[inner])) / 2)
    if min(np.mean(distances[inner] > limit), np.mean(distances[outer] < limit)) < _LEAST_SHARE:
        return None
    x, y, width, height = cv2.boundingRect(half := np.ascontiguousarray(mask[::2, ::2]))
    zoom = (end - start) / len(half)
    return Region(half[y : y + height, x : x + width] > 0, start + zoom * (x, y), zoom, 0, last.apart, known=True)
