"""The comparisons that each paper made."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.errors import PhotoError, UnusablePhoto
from leafwatch.core.workers import map_in_threads
from leafwatch.features.colour import SCREENED_PLANES
from leafwatch.features.gabor import SCALES
from leafwatch.imaging.photos import WORKING_SIDE, read_photo
from leafwatch.inference.extractor import Extractor
from leafwatch.inference.published.blocks import GaborMeans
from leafwatch.inference.published.framings import OtsuLeaf, WholeFrame
from leafwatch.training import methods
from leafwatch.training.comparing.benchmark import Benchmark
from leafwatch.training.examples import MaskedPhoto
from leafwatch.training.learners import ensembles, svms
from leafwatch.training.learners.network import network
from leafwatch.training.learners.tuning import unit_scaling
from leafwatch.training.method import Learner, Method
from leafwatch.training.paints import read_mask

_MASKS_TRIED = 100


@dataclass(frozen=True)
class Study:
    title: str
    paper: str  # what the authors found, on their own photos
    heading: str  # of the rows
    columns: tuple[str, ...]
    rows: Mapping[str, list[float | None]]  # percent
    ordered: bool = False  # the rows are steps along a scale


def _accuracy(
    benchmark: Benchmark, learn: Learner, rows: Floats, origins: Array, per_class: int | None = None
) -> float:
    return 100 * (benchmark.score(learn, rows, origins, per_class).confusion.accuracy.value or 0)


def _features(benchmark: Benchmark, method: Method) -> tuple[Floats, Array]:
    return benchmark.measure(method.name, method.extractor)


def _contest(benchmark: Benchmark, method: Method, learners: Mapping[str, Learner]) -> dict[str, list[float | None]]:
    return {name: [_accuracy(benchmark, learn, *_features(benchmark, method))] for name, learn in learners.items()}


def pomelo(benchmark: Benchmark) -> Iterator[Study]:
    learners = {
        "Binary tree": svms.binary_tree,
        "One-vs-one": svms.one_vs_one,
        "One-vs-rest": svms.one_vs_rest,
        "Network": network,
    }
    blocks = tuple(GaborMeans(plane=plane, scales=tuple(SCALES)) for plane in SCREENED_PLANES)
    every, origins = benchmark.measure("the 13 planes", Extractor(framing=WholeFrame(), blocks=blocks))
    views = {"The paper's 10": _features(benchmark, methods.POMELO)}
    views |= {
        plane: (rows, origins) for plane, rows in zip(SCREENED_PLANES, np.hsplit(every, len(blocks)), strict=True)
    }
    pairs = [(learn, view) for view in views.values() for learn in learners.values()]
    found = map_in_threads(
        lambda pair: _accuracy(benchmark, pair[0], *pair[1]), pairs, benchmark.progress, "Pomelo study"
    )
    yield Study(
        "Pomelo: classifiers and colour planes",
        "Tree 94.16%, one-vs-one 91.5%, one-vs-rest 90%, network 86%; one plane alone gave the tree 45–70%.",
        "Features",
        tuple(learners),
        dict(zip(views, np.reshape(list(found), (len(views), -1)).tolist(), strict=True)),
    )


def apple(benchmark: Benchmark) -> Iterator[Study]:
    scores = benchmark.score(methods.APPLE.learn, *_features(benchmark, methods.APPLE)).confusion.scores
    rows = {
        one.name: [None if share is None else 100 * share for share in (one.precision, one.recall, one.f1)]
        for one in scores
    }
    yield Study(
        "Apple: scores by class", "Rust did best and mosaic worst.", "Class", ("Precision", "Recall", "F1"), rows
    )


def cotton(benchmark: Benchmark) -> Iterator[Study]:
    if benchmark.masks:
        tried = [
            one
            for one in map_in_threads(_mask_scores, benchmark.masks[:: 1 + len(benchmark.masks) // _MASKS_TRIED])
            if one
        ]
        if tried:
            rows = dict(zip(methods.COTTON_PLANES, (100 * np.mean(tried, axis=0)).tolist(), strict=True))
            yield Study(
                "Cotton: leaf masks by colour plane", "Hue was chosen.", "Plane", ("Pixels right", "Leaf IoU"), rows
            )
    learners: dict[str, Learner] = {
        "Hybrid": ensembles.hybrid,
        "One-vs-one SVM": svms.one_vs_one,
        "AdaBoost": ensembles.adaboost_alone,
        "One-vs-rest": svms.one_vs_rest,
        "One-vs-rest, SMOTE": partial(svms.one_vs_rest, balance=True),
        "Network": network,
    }
    yield Study(
        "Cotton: SVM, AdaBoost and their hybrid",
        "Hybrid 88.75%, one-vs-one SVM 76.25%, network 75%, one-vs-rest with SMOTE 70%; AdaBoost was below the hybrid.",
        "Classifier",
        ("Accuracy",),
        _contest(
            benchmark, methods.COTTON, {name: methods.with_cotton_colours(learn) for name, learn in learners.items()}
        ),
    )


def tea(benchmark: Benchmark) -> Iterator[Study]:
    svm = partial(svms.fixed_svm, C=methods.TEA_COST)
    kernels = {
        "RBF": methods.TEA.learn,
        "Linear": svm(kernel="linear"),
        "Polynomial": svm(kernel="poly", degree=3, gamma=1, coef0=1),
        "Sigmoid": svm(kernel="sigmoid", gamma=1 / 2, coef0=1),
    }
    largest = max(np.bincount(benchmark.labels[train]).max() for train, _ in benchmark.splits)
    sizes = {str(size): size for size in (30, 60, 90, 120) if size < largest} | {"All": 0}
    features = _features(benchmark, methods.TEA)
    yield Study(
        "Tea: kernels and training-set sizes",
        "RBF did best, at 86.67%, and sigmoid worst; accuracy fell little from 120 to 30 samples a class.",
        "Photos a class",
        tuple(kernels),
        {
            name: [_accuracy(benchmark, learn, *features, size) for learn in kernels.values()]
            for name, size in sizes.items()
        },
        ordered=True,
    )


def wheat(benchmark: Benchmark) -> Iterator[Study]:
    rivals = {
        "Forest of 50": methods.WHEAT.learn,
        "SVM, C = γ = 2.8284": svms.fixed_svm(unit_scaling, C=2.8284, gamma=2.8284),
        "SVM, untuned": svms.fixed_svm(unit_scaling, C=1, gamma="auto"),
    }
    paper = "The forest had 95%, ahead of the tuned SVM; the untuned one had 40.5%."
    yield Study(
        "Wheat: forest against SVM", paper, "Classifier", ("Accuracy",), _contest(benchmark, methods.WHEAT, rivals)
    )
    forests = _contest(
        benchmark, methods.WHEAT, {str(trees): ensembles.forest(trees) for trees in (1, 5, 10, 25, 50, 100, 200)}
    )
    yield Study("Wheat: number of trees", "More than 50 changed little.", "Trees", ("Accuracy",), forests, ordered=True)


STUDIES: dict[str, Callable[[Benchmark], Iterator[Study]]] = {
    methods.POMELO.name: pomelo,
    methods.APPLE.name: apple,
    methods.COTTON.name: cotton,
    methods.TEA.name: tea,
    methods.WHEAT.name: wheat,
}


def _mask_scores(masked: MaskedPhoto) -> list[tuple[float, float]]:
    """For each plane: the share of pixels that Otsu's mask has right, and its overlap with the painted leaf."""
    try:
        bgr = read_photo(masked.path, WORKING_SIDE)
        lesions, sound = read_mask(masked.mask, bgr.shape, masked.legend)
    except PhotoError:
        return []
    if not sound.any():  # it marks lesions alone
        return []
    scores, leaf = [], cv2.add(lesions, sound) > 127
    for plane in methods.COTTON_PLANES:
        try:
            found = cv2.resize(OtsuLeaf(plane=plane).threshold(bgr).mask.view(np.uint8), leaf.shape[1::-1]) > 0
        except UnusablePhoto:
            found = np.zeros(leaf.shape[:2], bool)
        scores.append((float(np.mean(found == leaf)), float((found & leaf).sum() / max((found | leaf).sum(), 1))))
    return scores
