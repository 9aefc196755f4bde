"""Putting together a leaf that was cut in two along its midrib or a lesion's edge."""

import cv2
import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.imaging.regions import SQUARE

_LEAST_BORDER = 0.6  # of the square root of the smaller part's area
_LEAST_SOLIDITY = 0.87
_MOST_LOST = (0.01, 0.03)  # solidity, by joining another region and by joining a scrap
_MOST_AT_EDGE = 0.12  # of the perimeter; the frame makes any outline straight
_SURE_FOLIAGE = 190  # a chance of leaf, as a byte


def rejoin(numbers: Array, scores: list[float], foliage: Array) -> dict[int, float]:
    """Renumbers regions in place, and gives each remaining one's score. Scraps of unclaimed foliage may join them too.

    Two leaves that overlap leave notches where their edges cross. Two parts of one leaf do not, so together they are
    as convex as apart.
    """
    kept, unclaimed = dict(enumerate(scores, 1)), ((foliage > _SURE_FOLIAGE) & (numbers == 0)).view(np.uint8)
    count, scraps = cv2.connectedComponents(cv2.morphologyEx(unclaimed, cv2.MORPH_OPEN, SQUARE))
    numbers += (scraps > 0) * (scraps + len(scores))
    joined = set()
    for one, other, border in _neighbours(numbers, len(scores) + count - 1):
        if one in kept and other not in joined and _are_one(numbers, one, other, border, _MOST_LOST[other not in kept]):
            numbers[numbers == other] = one
            joined.add(other)
            kept.pop(other, None)
    return kept


def _neighbours(numbers: Array, count: int) -> list[tuple[int, int, int]]:
    """The pairs that touch and the length of their border, the longest first."""
    pairs = []
    for here, there in ((numbers[1:], numbers[:-1]), (numbers[:, 1:], numbers[:, :-1])) if count > 1 else ():
        touch = (here != there) & (here > 0) & (there > 0)
        pairs.append(np.minimum(here[touch], there[touch]) * (count + 1) + np.maximum(here[touch], there[touch]))
    codes, lengths = np.unique(np.concatenate(pairs or [[]]), return_counts=True)
    return [(*divmod(int(codes[at]), count + 1), int(lengths[at])) for at in np.argsort(-lengths, kind="stable")]


def _are_one(numbers: Array, first: int, second: int, border: int, most_lost: float) -> bool:
    one, other = numbers == first, numbers == second
    areas, union = (np.count_nonzero(one), np.count_nonzero(other)), one | other
    at_edge = np.count_nonzero(union[[0, -1]]) + np.count_nonzero(union[:, [0, -1]])
    if border < _LEAST_BORDER * np.sqrt(min(areas)) or at_edge > _MOST_AT_EDGE * 4 * np.sqrt(sum(areas)):
        return False
    whole = _solidity(union)
    return whole > max(
        _LEAST_SOLIDITY, float(np.average([_solidity(one), _solidity(other)], weights=areas)) - most_lost
    )


def _solidity(mask: Array) -> float:
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return sum(map(cv2.contourArea, outlines)) / max(cv2.contourArea(cv2.convexHull(np.concatenate(outlines))), 1)
