"""Each method's accuracy and its costs."""

import time
from dataclasses import dataclass

import numpy as np

from leafwatch.imaging.photos import WORKING_SIDE, read_photo
from leafwatch.inference.container import pack
from leafwatch.reporting.proportions import Proportion
from leafwatch.training.comparing.benchmark import Benchmark
from leafwatch.training.evaluation import clustered
from leafwatch.training.fitting import train_model
from leafwatch.training.method import Method

_TIMED_PHOTOS = 20


@dataclass(frozen=True)
class Standing:
    method: Method
    accuracy: Proportion
    training_seconds: float  # about what `leafwatch train` takes on this computer
    photo_milliseconds: float  # a whole diagnosis of a decoded photo, on one core
    kilobytes: float


def standing_of(benchmark: Benchmark, method: Method, shared_seconds: float) -> Standing:
    """`shared_seconds` went on what every method's training needs: finding the leaves and copies, and any masks."""
    began = time.perf_counter()
    training = train_model(benchmark.training, method, gauge_of=benchmark.lesions, progress=benchmark.progress)
    model, training_seconds, timings = training.model, shared_seconds + time.perf_counter() - began, []
    rows, origins = benchmark.measure(method.name, method.extractor, training.measured)
    groups = benchmark.groups[np.concatenate([held for _, held in benchmark.splits])]
    accuracy = clustered(benchmark.score_method(method, rows, origins).confusion.accuracy, groups)
    for example in benchmark.training[:: 1 + len(benchmark.training) // _TIMED_PHOTOS]:
        bgr = read_photo(example.path, WORKING_SIDE)
        began = time.perf_counter()
        model.diagnose(bgr)
        timings.append(time.perf_counter() - began)
    return Standing(method, accuracy, training_seconds, 1000 * float(np.median(timings)), len(pack(model)) / 1000)
