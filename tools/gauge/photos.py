"""The real photos that the gauge is fitted to, and what is known of each pixel.

Coffee's masks and strawberry's diseased leaflets are their authors'. All else is model-labelled: the objects that
`segment.py` found are sorted here by colour and shape, and lesions are marked only where their colour leaves no doubt.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from leafwatch.imaging.logcolour import greenness, log_colour

BACKGROUND, UNKNOWN = 0, 255  # in `Picture.leaves`; between them, a number for each leaf
SOUND, UNSURE, LESION = 0, 128, 255  # in `Picture.lesions`
FIELD, CARD = ("strawberry-leaves", "bean"), ("apple", "citrus")


@dataclass
class Picture:
    bgr: np.ndarray
    leaves: np.ndarray
    lesions: np.ndarray
    source: str = "scene"
    healthy: bool = False
    worth: np.ndarray = field(default_factory=lambda: np.ones(256, np.float32))  # 0 for a leaf not to be listed


def read_photos(data: Path, work: Path) -> Iterator[Picture]:
    for row in _rows(data / "coffee-masks"):
        bgr, mask = (cv2.imread(str(data / "coffee-masks" / row[column])) for column in ("path", "mask"))
        lesions = np.where(mask[..., 2] > 127, LESION, SOUND).astype(np.uint8)
        yield Picture(bgr, (mask.max(axis=2) > 127).astype(np.uint8), lesions, "coffee", lesions.mean() < 0.02)
    for name in FIELD + CARD:
        for row in _rows(data / name):
            objects = work / "objects" / name / f"{Path(row['path']).stem}.npz"
            if objects.exists():
                marked = cv2.imread(str(data / name / row["leaves"]), cv2.IMREAD_GRAYSCALE) if "leaves" in row else None
                picture = _sort(cv2.imread(str(data / name / row["path"])), np.load(objects), marked, name)
                picture.healthy = row["label"] == "healthy"
                _mark_lesions(picture)
                _weigh(picture)
                if numbers_in(picture.leaves):
                    yield picture


def numbers_in(leaves: np.ndarray) -> list[int]:
    return (np.flatnonzero(np.bincount(leaves.ravel(), minlength=256)[1:UNKNOWN]) + 1).tolist()


def disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _rows(folder: Path) -> list[dict[str, str]]:
    with (folder / "train.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def _sort(bgr: np.ndarray, objects: dict, marked: np.ndarray | None, source: str) -> Picture:
    colour = log_colour(cv2.blur(bgr, (3, 3)))
    _, red, yellow = cv2.split(colour)
    if source in CARD:
        card = np.median(np.concatenate([colour[0], colour[-1], colour[:, 0], colour[:, -1]]), axis=0)
        green = (yellow - card[2] > 0.15) | (red - card[1] < -0.1)
    else:
        green = (greenness(red, yellow) > 0.06) & (yellow > -0.3)
    leaves = np.zeros(green.shape, np.uint8) if marked is None else marked.copy()
    picture, ranked = Picture(bgr, leaves, np.zeros_like(leaves), source), []
    for logits, score in zip(objects["logits"], objects["scores"], strict=True):
        whole = (cv2.resize(logits.astype(np.float32), green.shape[::-1], interpolation=cv2.INTER_CUBIC) > 0).view("u1")
        outlines = cv2.findContours(whole, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        outline = max(outlines, key=cv2.contourArea, default=None)
        if outline is None or (area := cv2.contourArea(outline)) < max(0.003 * whole.size, 0.9 * whole.sum()):
            continue
        mask = cv2.drawContours(np.zeros_like(whole), [outline], -1, 1, -1) > 0
        blade = cv2.morphologyEx(mask.view("u1"), cv2.MORPH_OPEN, disc(4))  # a stalk does not count against it
        solidity = blade.sum() / max(cv2.contourArea(cv2.convexHull(cv2.findNonZero(blade))), 1) if blade.any() else 0
        if green[mask].mean() > 0.6 and solidity > (0.8 if source in CARD else 0.86) and whole[mask].mean() > 0.93:
            ranked.append((score + solidity + (0.3 if source in CARD else 0.04) * np.log(area), mask))
    for _, mask in sorted(ranked, key=lambda pair: -pair[0])[: 1 if source in CARD else None]:
        if (leaves[mask] > 0).mean() < 0.12:
            leaves[mask & (leaves == 0)] = leaves.max() + 1
    left = cv2.morphologyEx((green & (leaves == 0)).view("u1"), cv2.MORPH_OPEN, disc(3 if source in CARD else 2))
    if source in CARD:
        leaves *= left.mean() < 0.02  # or else the object was only a part of the leaf
    else:
        leaves[(cv2.dilate(cv2.morphologyEx(left, cv2.MORPH_CLOSE, disc(6)), disc(1)) > 0) & (leaves == 0)] = UNKNOWN
    return picture


def _weigh(picture: Picture) -> None:
    """Scraps, and blurred leaves behind the subject, are leaves that nobody would measure."""
    grey = cv2.GaussianBlur(picture.bgr[..., 1].astype(np.float32), (0, 0), 0.7)
    detail = np.abs(cv2.Laplacian(grey, -1)) / (grey + 24)
    masks = {number: picture.leaves == number for number in numbers_in(picture.leaves)}
    sharpness = {number: np.quantile(detail[mask], 0.9) for number, mask in masks.items()}
    for number, mask in masks.items():
        if mask.mean() < 0.008 or (mask.mean() < 0.06 and sharpness[number] < 0.35 * max(sharpness.values())):
            picture.worth[number] = 0.3


def _mark_lesions(picture: Picture) -> None:
    """Far redder than the leaf's green is a lesion, and near it is sound. A healthy leaf has no lesions."""
    light, red, _ = cv2.split(log_colour(cv2.GaussianBlur(picture.bgr, (0, 0), 0.8)))
    picture.lesions[picture.leaves == UNKNOWN] = UNSURE
    for number in numbers_in(picture.leaves):
        leaf = picture.leaves == number
        green, lit = np.quantile(red[leaf], 0.35), np.median(light[leaf])
        depth = cv2.distanceTransform(leaf.view("u1"), cv2.DIST_L2, 3)
        browned = ((red > max(green + 0.17, 0.03)) | ((red > green + 0.13) & (light < lit - 0.2))) & (light > 3.2)
        browned = cv2.morphologyEx((browned & leaf).view("u1"), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)) > 0
        if picture.healthy:
            picture.lesions[leaf & browned] = UNSURE
            continue
        odd = (red > green + 0.08) | (light > lit + 0.5) | ((red > green + 0.04) & (light < lit - 0.15))
        odd = cv2.morphologyEx(odd.view("u1"), cv2.MORPH_OPEN, disc(1))
        picture.lesions[leaf & ((cv2.dilate(odd | browned, disc(2)) > 0) | (green > -0.06))] = UNSURE
        thick = cv2.dilate(cv2.erode(browned.view("u1"), disc(2)), disc(4)) > 0  # unlike a red vein
        picture.lesions[(depth > 3) & browned & thick] = LESION
