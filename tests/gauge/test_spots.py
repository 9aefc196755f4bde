import cv2
import numpy as np
import pytest

from leafwatch.gauge.series import Series
from leafwatch.inference.pipeline import examine
from leafwatch.inference.verdicts import NEW_SPOTS
from leafwatch.simulation.leaves import draw_leaf
from tests.support.scenes import relit

DRAWN = draw_leaf(3)
CLEAN = [0] * 4


def photo(day, radius):
    """The leaf in that day's wind and light, with one faint brown spot."""
    random, (height, width) = np.random.default_rng(day), DRAWN.leaf_mask.shape
    y, x = np.argwhere(DRAWN.leaf_mask).mean(axis=0) + np.array([25, 30])
    distances = np.hypot(*(np.indices((height, width)) - np.array([y, x])[:, None, None]))
    cover = (0.6 * np.exp(-np.square(distances / (radius + 1e-6)))).astype(np.float32)
    bgr = cv2.blendLinear(np.full_like(DRAWN.bgr, (40, 85, 120)), DRAWN.bgr, cover, 1 - cover)
    sway = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-3, 3), random.uniform(0.95, 1))
    swayed = cv2.warpAffine(bgr, sway, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return relit(swayed, random.uniform(0.7, 1.1) * random.uniform(0.92, 1.08, 3))


def watch(radii, path):
    series = Series()
    for day, radius in enumerate(radii):
        found = examine(photo(day, radius), None, series).diagnosis
        series.save(path)
        series = Series.load(path)
        yield found


def test_a_spot_that_grows_is_a_symptom_before_one_photo_shows_it(tmp_path):
    radii = [*CLEAN, *np.geomspace(1.5, 5, 9)]
    days = list(watch(radii, tmp_path / "tracks.npz"))
    assert not any(found.symptomatic for found in days[:8])
    assert (days[-1].symptomatic, days[-1].leaves[0].symptomatic, days[-1].reason) == (True, True, NEW_SPOTS)
    assert not examine(photo(len(radii) - 1, radii[-1]), None).diagnosis.symptomatic


@pytest.mark.parametrize(
    "radii",
    [[*CLEAN, *[5] * 9], [5] * 13, [*CLEAN, *[2, 3, 5, 0] * 2]],
    ids=["a dropping", "an old mark", "a glint that comes and goes"],
)
def test_other_marks_are_none(tmp_path, radii):
    assert not any(found.symptomatic for found in watch(radii, tmp_path / "tracks.npz"))
