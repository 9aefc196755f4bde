"""How much sooner a fixed camera sees disease than one photo does, and how often it sees some on a healthy leaf.

    python tools/benchmarks/early.py DATA [SPLIT]

The leaves and lesions are real, and the days are simulated. A leaf's painted lesions are retouched away, and then fade
in and grow back in their places. Each photo has its own sway, light and noise.
"""

import csv
import sys
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np

from leafwatch.core.workers import map_in_threads
from leafwatch.gauge.series import Series
from leafwatch.imaging.photos import encode_jpeg
from leafwatch.inference import Model, load_model
from leafwatch.inference.pipeline import examine
from leafwatch.inference.verdicts import NEW_SPOTS
from leafwatch.training.augmentation import relight

PHOTOS = 60  # two a day
CLEAN_PHOTOS, FADING_PHOTOS = 4, 6
FIRST_PERCENT, GROWTH = 0.005, 1.2  # of the leaf; from photo to photo, so the area doubles in two days
HALO = 7  # pixels
SICK, HEALTHY = 30, {"coffee": 40, "bean": 30, "apple": 30}


def rows(data: Path, name: str, split: str) -> list[dict[str, str]]:
    with (data / name / f"{split}.csv").open(newline="") as file:
        found = list(csv.DictReader(file))
    for row in found:
        row.update({key: str(data / name / row[key]) for key in {"path", "mask"} & row.keys()})
    return [found[at] for at in np.random.default_rng(0).permutation(len(found))]


def photograph(bgr: np.ndarray, random: np.random.Generator) -> np.ndarray:
    height, width = bgr.shape[:2]
    move = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-4, 4), random.uniform(0.92, 0.98))
    move += np.column_stack([random.uniform(-0.015, 0.015, (2, 2)), random.uniform(-0.015, 0.015, 2) * (width, height)])
    swayed = cv2.warpAffine(bgr, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    shade = cv2.resize(random.uniform(0.85, 1.1, (3, 3)).astype(np.float32), (width, height))[..., None]
    noisy = relight(swayed, random) * shade + 2 * random.standard_normal(bgr.shape, np.float32)
    return cv2.imdecode(np.frombuffer(encode_jpeg(cv2.convertScaleAbs(noisy.clip(0)), 88), np.uint8), cv2.IMREAD_COLOR)


def staying_healthy(row: dict[str, str], seed: int) -> Iterator[tuple[float, np.ndarray]]:
    bgr, random = cv2.imread(row["path"]), np.random.default_rng(seed)
    return ((0.0, photograph(bgr, random)) for _ in range(PHOTOS))


def falling_sick(row: dict[str, str], seed: int) -> Iterator[tuple[float, np.ndarray]]:
    """Each photo, with the share of the leaf that its lesions cover, in percent."""
    bgr, mask, random = cv2.imread(row["path"]), cv2.imread(row["mask"]), np.random.default_rng(seed)
    leaf, lesions = mask.any(axis=2), (mask[..., 2] > 127).view(np.uint8)
    wide = cv2.dilate(lesions, None, iterations=HALO) * leaf
    # The card is retouched too, or it would bleed into a lesion at the leaf's edge.
    unknown = wide | (cv2.dilate(wide, None, iterations=2 * HALO) > cv2.erode(leaf.view(np.uint8), None, iterations=3))
    clean = np.where(wide[..., None], cv2.inpaint(bgr, unknown, 5, cv2.INPAINT_TELEA), bgr)
    count, parts, _, centres = cv2.connectedComponentsWithStats(wide)
    covers = [cv2.GaussianBlur((parts == part).astype(np.float32), (0, 0), 2) * leaf for part in range(1, count)]
    whole = 100 * lesions.sum() / leaf.sum()
    for age in range(-CLEAN_PHOTOS, PHOTOS):
        percent, frame = FIRST_PERCENT * GROWTH**age * (age >= 0), clean
        if percent > whole:
            return
        for cover, centre in zip(covers if percent else (), centres[1:], strict=False):
            move = cv2.getRotationMatrix2D(centre, 0, np.sqrt(percent / whole))
            lesion, opacity = (cv2.warpAffine(one, move, leaf.shape[::-1]) for one in (bgr, cover))
            opacity *= min((age + 1) / FADING_PHOTOS, 1)
            frame = cv2.blendLinear(lesion, frame, opacity, 1 - opacity)
        yield percent, photograph(frame, random)


def is_spotted(row: dict[str, str]) -> bool:
    """Enough to grow into, and little enough to retouch."""
    mask = cv2.imread(row["mask"])
    return 0.01 < (mask[..., 2] > 127).sum() / mask.any(axis=2).sum() < 0.08


def watch(photos: Iterator[tuple[float, np.ndarray]], model: Model | None) -> np.ndarray:
    """For each photo: the true percentage, and whether one photo, and the series, say that there are symptoms."""
    series, seen = Series(), []
    for percent, bgr in photos:
        found = examine(bgr, model, series).diagnosis
        by_past = any(NEW_SPOTS in (leaf.reason or "") for leaf in found.leaves)
        alone = examine(bgr, model).diagnosis if by_past else found
        seen.append((percent, bool(alone.symptomatic), bool(found.symptomatic), by_past))
    return np.array(seen)


def onset(percents: np.ndarray, said: np.ndarray) -> float:
    """The lesions' share when it is first said twice running."""
    return next((percents[at] for at, both in enumerate(pairwise(said)) if all(both)), percents[-1])


def main(data: Path, split: str = "test") -> None:
    cv2.setNumThreads(1)
    sick = list(enumerate(islice(filter(is_spotted, rows(data, "coffee-masks", split)), SICK)))
    for name in (None, "starter:coffee"):
        model = load_model(name) if name else None
        runs = map_in_threads(lambda one: watch(falling_sick(one[1], one[0]), model), sick)  # noqa: B023
        onsets = np.array([[onset(run[:, 0], run[:, at]) for at in (1, 2)] for run in runs])
        onsets = onsets[onsets[:, 0] > 0]  # the others kept symptoms that nobody had painted
        alone, followed = np.median(onsets, axis=0)
        print(f"{name or 'No model'}, {len(onsets)} leaves: one photo needs {alone:.3f}%, a series {followed:.3f}%;")
        print(f"  the median ratio is {np.median(onsets[:, 1] / onsets[:, 0]):.2f}", flush=True)
    for crop, count in HEALTHY.items():
        model = load_model(f"starter:{crop}")
        leaves = list(enumerate([row for row in rows(data, crop, split) if row["label"] == "healthy"][:count]))
        runs = np.array(list(map_in_threads(lambda one: watch(staying_healthy(one[1], one[0]), model), leaves)))  # noqa: B023
        print(f"Healthy {crop}, {len(runs)} leaves: {runs[..., 3].any(axis=1).sum()} ever had new spots;")
        print(
            f"  {runs[..., 1].any(axis=1).sum()} had symptoms in a photo, and {runs[..., 1].mean():.1%} of photos did"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
