"""Photos of one leaf: turned, mirrored, cropped or recoloured. In different folds, they would flatter a model.

Nearest neighbours among SIFT descriptors (Lowe 2004) propose pairs. RANSAC fits an affine map to a pair's matches, and
the pair holds if the leaves' fine detail correlates under that map.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leafwatch.core.arrays import Array, Floats
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.regions import SQUARE

_AREA = 150**2  # of a leaf, in pixels
_POINTS, _NEIGHBOURS, _CANDIDATES, _ROUNDS = 100, 5, 6, 3
_LEAST_VOTES, _LEAST_INLIERS = 3, 5
_RATIO = 0.9  # of the distances to the nearest descriptor and the next
_LEAST_OVERLAP, _SAME = 0.3, 0.72
_MOST_ZOOM = 3


class Signature(NamedTuple):
    points: Floats  # N×2
    descriptors: Array  # N×128 bytes
    detail: Array  # band-passed lightness at half size, in bytes; 0 outside the leaf


def signature(leaf: Leaf) -> Signature:
    """Of the leaf alone, or a ruler or a tray would make all photos alike."""
    scale = np.sqrt(_AREA / max(np.count_nonzero(leaf.mask), _AREA / 4))
    grey, mask = (
        cv2.resize(plane, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for plane in (cv2.cvtColor(leaf.bgr, cv2.COLOR_BGR2GRAY), leaf.mask.view(np.uint8))
    )
    inside = cv2.erode(mask, SQUARE, iterations=3, borderValue=0)
    points, descriptors = _keypoints(grey, inside)
    band = _blurred(grey, inside, 1.2) - _blurred(grey, inside, 3.5)
    band = (np.sign(band) * np.sqrt(np.abs(band)))[::2, ::2]  # or a midrib alone would make two leaves alike
    detail = np.clip(128 + 16 * band, 1, 255).astype(np.uint8) * inside[::2, ::2]
    return Signature(points, descriptors, detail)


def find_duplicates(signatures: Sequence[Signature]) -> list[tuple[int, int]]:
    """Pairs that show one leaf, the earlier first: just enough of them to link all its photos."""
    leaves = list(range(len(signatures)))  # a union-find forest
    pairs: list[tuple[int, int]] = []

    def leaf_of(number: int) -> int:
        while leaves[number] != number:
            leaves[number] = number = leaves[leaves[number]]
        return number

    # Many exact copies are all of each other's nearest neighbours, so each leaf looks again through one of its photos.
    tried: set[tuple[int, int]] = set()
    seekers = set(leaves)
    for _ in range(_ROUNDS):
        before, heads = len(pairs), sorted(set(map(leaf_of, range(len(leaves)))))
        proposed = set(_candidates(signatures, sorted(seekers), heads))
        for first, second in sorted(proposed - tried):
            if leaf_of(first) != leaf_of(second) and _likeness(signatures[first], signatures[second]) > _SAME:
                leaves[leaf_of(second)] = leaf_of(first)
                pairs.append((first, second))
        tried |= proposed
        if len(pairs) - before < _NEIGHBOURS - 2:
            break
        seekers = {leaf_of(first) for first, _ in pairs[before:]}  # the others would find what they found before
    return pairs


def _keypoints(grey: Array, inside: Array) -> tuple[Floats, Array]:
    """Found at half size, like the detail. SIFT doubles what it is given, and most of its time goes on that octave."""
    inside = inside[::2, ::2]
    grey = cv2.blur(grey, (2, 2), anchor=(0, 0))[::2, ::2]
    flat = np.where(inside, grey - _blurred(grey, inside, 6), 0)
    flat = np.clip(128 + flat * 24 * np.sqrt(inside.sum() / max(np.square(flat).sum(), 1)), 0, 255).astype(np.uint8)
    points, descriptors = cv2.SIFT_create(_POINTS, contrastThreshold=0.01, sigma=1.3).detectAndCompute(flat, None)
    places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
    return places, _mirror_invariant(descriptors if points else np.zeros((0, 128)))


def _blurred(grey: Array, inside: Array, sigma: float) -> Floats:
    total, weight = (cv2.GaussianBlur(one.astype(np.float32), (0, 0), sigma) for one in (grey * inside, inside))
    return total / np.maximum(weight, 1e-3)


def _mirror_invariant(descriptors: Array) -> Array:
    """Each bin's sum with its mirror image, and their absolute difference."""
    cells = np.sqrt(descriptors).reshape(-1, 4, 4, 8)
    own, mirrored = cells[:, :2], cells[:, :1:-1][..., -np.arange(8)]
    return (7 * np.concatenate([own + mirrored, np.abs(own - mirrored)], axis=1)).reshape(-1, 128).astype(np.uint8)


def _candidates(signatures: Sequence[Signature], seekers: list[int], among: list[int]) -> Iterator[tuple[int, int]]:
    """For each of the `seekers`, the few photos `among` those that hold most of its descriptors' nearest neighbours."""
    owners = np.repeat(among, [len(signatures[number].points) for number in among])
    if len(owners) <= _NEIGHBOURS:
        return
    descriptors = np.concatenate([signatures[number].descriptors for number in among], dtype=np.float32)
    cv2.setRNGSeed(0)
    index = cv2.flann_Index(descriptors, {"algorithm": 1, "trees": 2})  # randomised k-d trees
    for number in seekers:
        if len((one := signatures[number]).points):
            nearest = owners[index.knnSearch(one.descriptors.astype(np.float32), _NEIGHBOURS, params={"checks": 48})[0]]
            others, votes = np.unique(nearest[nearest != number], return_counts=True)
            for best in np.argsort(-votes, kind="stable")[:_CANDIDATES]:
                if votes[best] >= _LEAST_VOTES:
                    yield min(number, int(others[best])), max(number, int(others[best]))


def _matches(first: Array, second: Array) -> tuple[Array, Array]:
    """The descriptors of each that pass Lowe's ratio test. One of the second keeps only its best match."""
    if len(second) < 2:
        return np.zeros(0, int), np.zeros(0, int)
    one, other = first.astype(np.float32), second.astype(np.float32)
    squares = np.square(one).sum(axis=1)[:, None] + np.square(other).sum(axis=1) - 2 * one @ other.T
    nearest, (least, next_least) = squares.argmin(axis=1), np.partition(squares, 1, axis=1)[:, :2].T
    passed = np.flatnonzero(least < _RATIO**2 * next_least)
    passed = passed[np.argsort(least[passed], kind="stable")]
    others, firsts = np.unique(nearest[passed], return_index=True)
    return passed[firsts], others


def _likeness(first: Signature, second: Signature) -> float:
    """The correlation of their detail where they overlap; 0 if no map takes one to the other."""
    ones, others = _matches(first.descriptors, second.descriptors)
    if len(ones) < _LEAST_INLIERS:
        return 0
    ends = first.points[ones], second.points[others]
    affine, inliers = cv2.estimateAffine2D(*ends, ransacReprojThreshold=1.5, maxIters=500)
    if affine is None or inliers.sum() < _LEAST_INLIERS or not np.isfinite(affine).all():
        return 0
    if not all(1 / _MOST_ZOOM < zoom < _MOST_ZOOM for zoom in np.linalg.svd(affine[:, :2], compute_uv=False)):
        return 0
    moved = cv2.warpAffine(first.detail, affine, second.detail.shape[::-1])
    both = cv2.erode(np.minimum(moved, second.detail), SQUARE) > 0
    if both.sum() < _LEAST_OVERLAP * _AREA / 4:
        return 0
    one, other = moved[both] - 128.0, second.detail[both] - 128.0
    return float(one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1))


def join_groups(named: Sequence[str | None], duplicates: Sequence[tuple[int, int]] = ()) -> Array:
    """A group number for each photo, shared by those with one group name and by duplicates."""
    first: dict[str, int] = {}
    links = [(number if name is None else first.setdefault(name, number), number) for number, name in enumerate(named)]
    ends = np.array([*links, *duplicates]).T
    return connected_components(coo_array((np.ones(ends.shape[1]), ends), (len(named),) * 2), directed=False)[1]
