"""From labelled photos to a model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from leafwatch.classifiers import Classifier
from leafwatch.core.arrays import Array, Floats
from leafwatch.core.errors import DataError, UnusablePhoto
from leafwatch.core.limits import MAX_NAME_LENGTH
from leafwatch.core.workers import Progress, map_in_threads
from leafwatch.inference import Model, parse_model
from leafwatch.inference.container import pack
from leafwatch.inference.default.framing import LeafCrop
from leafwatch.inference.guards import Cloud
from leafwatch.inference.projection import Projection
from leafwatch.inference.selftest import Probe
from leafwatch.reporting.proportions import Proportion
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training import caution
from leafwatch.training.evaluation import Confusion, confusion_matrix
from leafwatch.training.findings import Suspect, backdrop_finding, likely_mislabelled
from leafwatch.training.folds import grouped_folds
from leafwatch.training.labelled import Example, MaskedPhoto, class_key
from leafwatch.training.lesions import fit_rule, fit_trees
from leafwatch.training.measuring import Measured, measure_examples, report_skipped, require_enough
from leafwatch.training.method import Method
from leafwatch.training.methods import DEFAULT

_COPIES = (1, 6)  # of each photo: fewest and most
_WANTED_COPIES = 2400
_PROBES = ((1, "leaf spot"), (2, "rust"))
_PROBE_SIZE = (224, 168)
_COMFORTABLE_PHOTOS = 20

warnings.filterwarnings("ignore", category=ConvergenceWarning)  # iterations are capped on purpose
warnings.filterwarnings("ignore", message="The number of unique classes")


class Fitted(NamedTuple):
    projection: Projection | None
    classifier: Classifier
    clouds: list[Cloud]

    def judge(self, rows: Floats) -> caution.HeldOut:
        rows = self.projection.apply(rows) if self.projection else rows
        scores, remoteness = self.classifier.scores(rows), np.array([cloud.remoteness(rows) for cloud in self.clouds])
        return caution.HeldOut(scores, remoteness[scores.argmax(axis=1), np.arange(len(rows))], remoteness[-1])


@dataclass(frozen=True)
class Training:
    """A model, and how its method did on photos that were held out."""

    model: Model
    measured: Measured
    confusion: Confusion
    answered: Proportion
    answers_right: Proportion
    suspects: list[Suspect]
    findings: list[str]


def find_healthy(examples: Sequence[Example]) -> str | None:
    classes = {class_key(example.label): example.label for example in examples}
    return classes.get("healthy") or classes.get("0")


def choose_healthy(examples: Sequence[Example], named: str | None) -> str | None:
    """Raises `DataError` where there is none, unless there is only one class, which is the greater fault."""
    classes = {class_key(example.label): example.label for example in examples}
    listed = ", ".join(sorted(classes.values()))
    healthy = find_healthy(examples) if named is None else classes.get(class_key(named))
    if healthy is None and named is not None:
        raise DataError(f"there is no class {named}; the classes are {listed:.300}")
    if healthy is None and len(classes) > 1:
        raise DataError(
            "no class is named healthy, and such a model would call every leaf diseased. Add photos of healthy leaves, "
            f"or name the class with --healthy (there are {listed:.300}), or give --no-healthy"
        )
    return healthy


def train_model(
    examples: Sequence[Example],
    method: Method = DEFAULT,
    *,
    healthy: str | None,
    crop: str | None = None,
    masks: Sequence[MaskedPhoto] = (),
    credit: str = "",
    progress: Progress | None = None,
) -> Training:
    """Raises `DataError`."""
    crop = " ".join((crop or "").split()) or None
    if crop and len(crop) > MAX_NAME_LENGTH:
        raise DataError(f"the crop's name has over {MAX_NAME_LENGTH} characters")
    classes = sorted({example.label for example in examples})
    require_enough(examples, classes)
    gauge = LeafCrop(lesions=fit_trees(masks, progress) if masks else fit_rule(examples, healthy))
    extractor = method.extractor(gauge)
    measured = measure_examples(examples, extractor, gauge, copies_for(method, len(examples)), progress)
    report_skipped(measured)
    require_enough(measured.examples, classes, measured.example_groups)

    fitted, held, judged = _cross_validate(method, measured, progress)
    scores, labels, count = judged.scores, measured.labels[held], len(measured.examples)
    healthy_number = None if healthy is None else classes.index(healthy)
    guards, familiar = caution.fit_novelty(fitted.clouds, judged, healthy_number)
    calibration = caution.fit_calibration(caution.fit_gain(scores, labels, count), scores[familiar], labels[familiar])
    guards.append(leaflike := caution.fit_leaflike(measured.sceneries))
    if healthy_number is not None:
        guards.append(
            caution.fit_unblemished(measured.severities[measured.labels[:count] == healthy_number], healthy_number)
        )
    model = Model(
        method=method.name,
        crop=crop,
        classes=tuple(classes),
        healthy=healthy,
        extractor=extractor,
        projection=fitted.projection,
        classifier=fitted.classifier,
        calibration=calibration,
        guards=tuple(guards),
        gauge=None if extractor.framing is gauge else gauge,
        credit=credit,
    )

    own = held < count  # not copies
    probabilities, best = calibration.probabilities(scores[own]), scores[own].argmax(axis=1)
    answered = familiar[own] & (probabilities.max(axis=1) >= calibration.threshold)
    answered &= measured.sceneries[held[own]] <= leaflike.limit
    return Training(
        model=parse_model(pack(model.model_copy(update={"probes": _probes(model, measured.rows)}))),
        measured=measured,
        confusion=confusion_matrix([classes[one] for one in labels[own]], [classes[one] for one in best], classes),
        answered=Proportion.of(answered),
        answers_right=Proportion.of((best == labels[own])[answered]),
        suspects=likely_mislabelled([measured.examples[row] for row in held[own]], classes, probabilities),
        findings=list(filter(None, (backdrop_finding(measured), _scarcity_finding(measured)))),
    )


def copies_for(method: Method, photos: int) -> int:
    return int(np.clip(round(_WANTED_COPIES / photos), *_COPIES)) if method.augmented else 0


def fit_method(method: Method, rows: Floats, labels: Array, groups: Array) -> Fitted:
    projection = method.project(rows) if method.project else None
    rows = projection.apply(rows) if projection else rows
    clouds = caution.fit_clouds(rows, labels, projection.passed if projection else None)
    return Fitted(projection, method.learn(rows, labels, groups), clouds)


def _cross_validate(
    method: Method, measured: Measured, progress: Progress | None
) -> tuple[Fitted, Array, caution.HeldOut]:
    """The fit to all rows; the rows that were held out; and how they were judged."""
    rows, labels, groups = measured.rows, measured.labels, measured.groups
    folds = grouped_folds(labels, groups)
    if not folds:
        raise DataError("the photos are in too few groups to test a model; add photos of other leaves")
    trainings = [np.arange(len(rows)), *(train for train, _ in folds)]
    whole, *partial = map_in_threads(
        lambda train: fit_method(method, rows[train], labels[train], groups[train]), trainings, progress, "Fitting"
    )
    judged = [fitted.judge(rows[held]) for fitted, (_, held) in zip(partial, folds, strict=True)]
    return (
        whole,
        np.concatenate([held for _, held in folds]),
        caution.HeldOut(*map(np.concatenate, zip(*judged, strict=True))),
    )


def _probes(model: Model, rows: Floats) -> tuple[Probe, ...]:
    probes = []
    for seed, condition in _PROBES:
        bgr = draw_leaf(seed, condition, 12, _PROBE_SIZE).bgr
        try:
            features = model.extractor.measure(model.extractor.framing.frame(bgr))
        except UnusablePhoto:
            continue
        # A drawn leaf may lie far from the training photos, and rounding errors grow with that distance.
        spreads = np.maximum(rows.std(axis=0), np.abs(features - rows.mean(axis=0))) + 0.02 * np.abs(features) + 1e-6
        probes.append(Probe(bgr=bgr, features=features, spreads=spreads, probabilities=model.probabilities(features)))
    return tuple(probes)


def _scarcity_finding(measured: Measured) -> str | None:
    counts = np.bincount(measured.labels[: len(measured.examples)])
    few = [name for name, count in zip(measured.classes, counts, strict=True) if count < _COMFORTABLE_PHOTOS]
    return (
        f"Few photos of {', '.join(few)}. With {_COMFORTABLE_PHOTOS} or more, the model answers more often."
        if few
        else None
    )
