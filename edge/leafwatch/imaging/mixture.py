"""The wheat paper's leaf mask: a Gaussian mixture over pixel colours, fitted by EM."""

from typing import NamedTuple

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image, Mask
from leafwatch.imaging.regions import SQUARE, edge_share, largest_region

_TOLERANCE = 0.1  # in grey levels: EM stops when no mean moves further
_MOST_ROUNDS = 100
_RIDGE = 4.0  # keeps a blown-out card from collapsing to a point
_RIM_PIXELS = 3
_YELLOW_TO_GREEN = (18, 40, 30), (90, 255, 255)  # in OpenCV's HSV


class Mixture(NamedTuple):
    shares: Array
    means: Array
    covariances: Array

    def memberships(self, pixels: Array) -> Array:
        """Components × N."""
        roots = np.linalg.cholesky(np.linalg.inv(self.covariances))
        distances = np.square((pixels - self.means[:, None]) @ roots).sum(axis=2)
        logarithms = (np.log(self.shares) + np.linalg.slogdet(roots)[1])[:, None] - distances / 2
        likelihoods = np.exp(logarithms - logarithms.max(axis=0))
        return likelihoods / likelihoods.sum(axis=0)


def fit_mixture(pixels: Array, memberships: Array) -> Mixture:
    """N×3 colours, and a first guess at components × N."""
    means = np.full((len(memberships), 3), np.inf)
    for _ in range(_MOST_ROUNDS):
        sizes = memberships.sum(axis=1) + 1e-9
        before, means = means, memberships @ pixels / sizes[:, None]
        offsets = pixels - means[:, None]
        scatter = (offsets * memberships[..., None]).transpose(0, 2, 1) @ offsets
        mixture = Mixture(sizes / sizes.sum(), means, scatter / sizes[:, None, None] + _RIDGE * np.eye(3))
        if np.abs(means - before).max() < _TOLERANCE:
            break
        memberships = mixture.memberships(pixels)
    return mixture


def mixture_mask(bgr: Image) -> Mask:
    sample = bgr[::4, ::4].reshape(-1, 3).astype(np.float64)
    greener = (greenness := sample @ np.array([-1, 2, -1])) > greenness.mean()
    mixture = fit_mixture(sample, np.array([greener, ~greener], np.float64))
    first = (mixture.memberships(bgr.reshape(-1, 3))[0] > 0.5).reshape(bgr.shape[:2])
    # Where both components reach the photo's edge, the greener one is the leaf.
    leaf = largest_region((~first if edge_share(first) > 0.9 else first).view(np.uint8))
    core = cv2.erode(leaf.view(np.uint8), SQUARE, iterations=_RIM_PIXELS) > 0
    green_or_yellow = cv2.inRange(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV), *map(np.array, _YELLOW_TO_GREEN)) > 0
    return core | (leaf & green_or_yellow)
