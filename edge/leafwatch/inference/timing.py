"""How long each stage of a diagnosis takes on this device."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from leafwatch.core.arrays import Image
from leafwatch.imaging.cropping import crop_leaf
from leafwatch.imaging.quality import find_fault
from leafwatch.imaging.surroundings import surroundings_of
from leafwatch.imaging.tissue import tissue_of
from leafwatch.inference.default.framing import LeafCrop
from leafwatch.inference.model import Model

Result = TypeVar("Result")

WHOLE = "whole diagnosis"


def time_stages(model: Model, photos: Sequence[Image]) -> dict[str, float]:
    """Median milliseconds. Every photo must show a leaf."""
    timings = defaultdict(list)

    def timed(stage: str, work: Callable[..., Result], *arguments: object) -> Result:
        began = time.perf_counter()
        result = work(*arguments)
        timings[stage].append(1000 * (time.perf_counter() - began))
        return result

    for bgr in photos:
        timed("quality gate", find_fault, bgr)
        gauge = model.gauge or model.extractor.framing
        assert isinstance(gauge, LeafCrop)
        leaf = timed("leaf mask", crop_leaf, bgr, gauge.area)
        timed("colour pyramid", leaf.shared, tissue_of)
        timed("surroundings", leaf.shared, surroundings_of)
        if gauge.lesions:
            leaf.lesions = timed("lesion mask", gauge.lesions.find, leaf)
        view = timed(model.extractor.framing.kind, model.extractor.framing.frame, bgr) if model.gauge else leaf
        blocks = enumerate(model.extractor.blocks, 1)
        measured = [timed(f"features {number}: {block.kind}", block.measure, view).ravel() for number, block in blocks]
        timed("classifier and guards", model.judge, np.concatenate(measured, dtype=np.float32), leaf)
        timed(WHOLE, model.diagnose, bgr)
    return {stage: float(np.median(values)) for stage, values in timings.items()}
