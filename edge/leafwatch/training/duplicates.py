"""Near-duplicates. Left in different folds, they would make a model look better than it is."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leafwatch.core.arrays import Array, Floats
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.regions import SQUARE
from leafwatch.imaging.tissue import LIGHT, tissue_of

_SIDE = 32
_REACH = 2  # deviations from the middle
_SAME = 0.85
_ROWS_AT_ONCE = 1000


def signature(leaf: Leaf) -> Floats:
    """The pattern of light and dark inside the leaf, as a square of length 1."""
    tissue = leaf.shared(tissue_of)
    inside = cv2.erode(tissue.masks[2].view(np.uint8), SQUARE, iterations=2)
    # Placed by the leaf's moments, since the box that it was cut out by moves a little as the photo is turned.
    points = np.argwhere(tissue.masks[2])[:, ::-1]
    step = 2 * _REACH * (points.std(axis=0) + 0.5) / _SIDE
    to_leaf = np.column_stack([np.diag(step), points.mean(axis=0) - step * (_SIDE - 1) / 2])
    pattern = cv2.GaussianBlur(tissue.bands[2][LIGHT] * inside, (0, 0), step[0] / 2.5, sigmaY=step[1] / 2.5)
    pattern = cv2.warpAffine(pattern, to_leaf, (_SIDE, _SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    pattern = np.sign(pattern) * np.sqrt(np.abs(pattern))  # or a midrib alone would make two leaves alike
    return pattern / max(np.linalg.norm(pattern), np.float32(1e-9))


def find_duplicates(signatures: Floats) -> list[tuple[int, int]]:
    """Each photo with the earlier one that it repeats, also turned or mirrored."""
    count, pairs = len(signatures), []
    flat = signatures.reshape(count, -1)
    for start in range(0, count, _ROWS_AT_ONCE):
        batch = signatures[start : start + _ROWS_AT_ONCE]
        likeness: Floats = np.zeros((len(batch), start + len(batch)), np.float32)
        for mirrored in (batch, batch[:, ::-1]):
            for turns in range(4):
                turned = np.rot90(mirrored, turns, axes=(1, 2)).reshape(len(batch), -1)
                np.maximum(likeness, turned @ flat[: start + len(batch)].T, out=likeness)
        likeness = np.tril(likeness, start - 1)
        pairs += [(int(likeness[row].argmax()), start + int(row)) for row in np.flatnonzero(likeness.max(1) > _SAME)]
    return pairs


def join_groups(named: Sequence[str | None], duplicates: Sequence[tuple[int, int]]) -> Array:
    """A group number for each photo, shared by those with one group name and by duplicates."""
    first: dict[str, int] = {}
    links = [(number if name is None else first.setdefault(name, number), number) for number, name in enumerate(named)]
    ends = np.array([*links, *duplicates]).T
    return connected_components(coo_array((np.ones(ends.shape[1]), ends), (len(named),) * 2), directed=False)[1]
