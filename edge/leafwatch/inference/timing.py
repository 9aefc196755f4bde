"""How long each stage of a diagnosis takes on this device."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from leafwatch.core.arrays import Image
from leafwatch.core.stopwatch import stage, stopwatch
from leafwatch.inference.model import Model

WHOLE = "whole diagnosis"


def time_stages(model: Model, photos: Sequence[Image]) -> dict[str, float]:
    """Median milliseconds a photo. Planes that several stages share count for the first to need them."""
    timings = defaultdict(list)
    for bgr in photos:
        with stopwatch() as seconds, stage(WHOLE):
            model.diagnose(bgr)
        for name, taken in seconds.items():
            timings[name].append(1000 * taken)
    timings[WHOLE] = timings.pop(WHOLE)
    return {name: float(np.median(values)) for name, values in timings.items()}
