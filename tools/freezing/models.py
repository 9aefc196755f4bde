"""Drawn leaves, a model of each method, and what each says of three photos."""

import json
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

from leafwatch.core.parts import KINDS
from leafwatch.imaging.photos import encode_jpeg
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training.methods import METHODS
from tests.support.frozen import kinds_in
from tests.support.models import leafwatch
from tests.support.needs import ROOT

CONDITIONS = ("healthy", "rust", "leaf spot")
FIRST, RELEASED = "pomelo-gabor", "apple-wavelet"  # the stations' models, which are small
IN_TURN = sorted(METHODS, key=lambda method: method not in (FIRST, RELEASED))

_SIZE = (400, 300)
_SEVERITY = 14
_TRAINING_LEAVES, _SPARE_LEAVES = range(8), range(100, 112)
_TAUGHT = "default"  # the method that is trained with masks
_IN_NO_MODEL = {"leaf-finder"}  # only the built-in gauge has one
_OLD_GAUGE = ROOT / "tests/frozen/0.1.0/models/default.lwm"  # its parts are now written only by --keep-gauge


def drawn(condition, number, severity, size=_SIZE):
    return draw_leaf(1000 * CONDITIONS.index(condition) + number, condition, severity, size)


def jpeg_of(condition, number, severity=_SEVERITY, size=_SIZE):
    return encode_jpeg(drawn(condition, number, severity, size).bgr, 88)


def draw_set(work):
    masks = ["path,mask"]
    for condition in CONDITIONS:
        for folder in ("set", "spare"):
            (work / folder / condition).mkdir(parents=True)
        for number in _TRAINING_LEAVES:
            photo, mask = f"set/{condition}/{number}.jpg", f"{condition}-{number}.png"
            leaf = drawn(condition, number, 8 + 2 * number)
            (work / photo).write_bytes(encode_jpeg(leaf.bgr, 88))
            cv2.imwrite(str(work / mask), leaf.lesion_mask * np.uint8(255))
            masks.append(f"{photo},{mask}")
        for number in _SPARE_LEAVES:
            (work / f"spare/{condition}/{number}.jpg").write_bytes(jpeg_of(condition, number))
    (work / "masks.csv").write_text("\n".join(masks))


def train(work, method):
    """Returns its diagnoses of the spare photos."""
    model = work / f"{method}.lwm"
    options = {_TAUGHT: ("--masks", work / "masks.csv"), FIRST: ("--keep-gauge", _OLD_GAUGE)}.get(method, ())
    leafwatch("train", work / "set", "-o", model, "--method", method, "--crop", "drawn", *options)
    lines = leafwatch("diagnose", "--model", model, "--json", work / "spare").stdout.splitlines()
    return {Path(one.pop("path")): one for one in map(json.loads, lines)}


def keep_models(work, samples, found):
    """With them, of each condition the photo that all of them are surest about."""
    for folder in ("models", "photos"):
        (samples / folder).mkdir(parents=True)
    kept = [Path(shutil.copy(work / f"{method}.lwm", samples / "models")) for method in METHODS]
    if unfrozen := (kinds := KINDS.keys() - _IN_NO_MODEL) - kinds_in(kept):
        sys.exit(f"No model has a part of the kind {', '.join(sorted(unfrozen))}. Train one in {__name__}.")
    photos = {}
    for condition in CONDITIONS:
        path = max(
            sorted((work / "spare" / condition).iterdir()),
            key=lambda path: min(one[path]["scores"][path.parent.name] for one in found.values()),
        )
        diagnoses = {method: found[method][path] for method in METHODS}
        assert all(one["best"] == condition for one in diagnoses.values()), f"no photo of {condition} is clear-cut"
        name = f"{condition.replace(' ', '-')}.jpg"
        shutil.copy(path, samples / "photos" / name)
        photos[name] = {"drawn": condition, "severity": _SEVERITY * (condition != "healthy"), "diagnoses": diagnoses}
    return {"kinds": sorted(kinds), "methods": list(METHODS), "photos": photos}
