"""From labelled photos to a model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from leafwatch.classifiers import Classifier
from leafwatch.core.arrays import Array, Floats
from leafwatch.core.errors import DataError
from leafwatch.core.limits import MAX_NAME_LENGTH
from leafwatch.core.workers import Progress, map_in_threads
from leafwatch.gauge.measuring import gauge_with, measure_severity
from leafwatch.inference import Model, parse_model
from leafwatch.inference.container import pack
from leafwatch.inference.guards import Guard, LowRankGaussian, Predictions
from leafwatch.inference.projection import Projection
from leafwatch.inference.selftest import Drawing, Probe
from leafwatch.reporting.proportions import Proportion
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training import doubt
from leafwatch.training.evaluation import Confusion, confusion_matrix
from leafwatch.training.examples import Example, MaskedPhoto, healthy_classes
from leafwatch.training.findings import Suspect, backdrop_finding, likely_mislabelled, masks_finding
from leafwatch.training.folds import grouped_folds
from leafwatch.training.lesions import Agreement, adapt_gauge
from leafwatch.training.measuring import Measured, measure_examples, report_skipped, require_enough
from leafwatch.training.method import Method
from leafwatch.training.methods import DEFAULT

_COPIES = (1, 6)  # of each photo: fewest and most
_WANTED_COPIES = 2400
_PROBES = ((1, "leaf spot"), (2, "rust"))
_PROBE_SIZE = (224, 160)
_COMFORTABLE_PHOTOS = 20

warnings.filterwarnings("ignore", category=ConvergenceWarning)  # iterations are capped on purpose
warnings.filterwarnings("ignore", message="The number of unique classes")


class Fitted(NamedTuple):
    projection: Projection | None
    classifier: Classifier
    gaussians: list[LowRankGaussian]

    def classify(self, rows: Floats) -> tuple[Floats, Array]:
        """The rows as the classifier sees them, and their scores."""
        rows = self.projection.apply(rows) if self.projection else rows
        return rows, self.classifier.scores(rows)


class _Fold(NamedTuple):
    """Held-out rows, as judged by a fit to the others."""

    numbers: Array
    predictions: Predictions
    gaussians: list[LowRankGaussian]

    def distances(self) -> doubt.HeldOut:
        rows, best = self.predictions.rows, self.predictions.best
        distances = np.array([gaussian.log_distance(rows) for gaussian in self.gaussians])
        return doubt.HeldOut(self.predictions.scores, distances[best, np.arange(len(rows))], distances[-1])

    def passes(self, guards: Sequence[Guard]) -> Array:
        return ~np.any([guard.doubts(self.predictions) for guard in guards], axis=0)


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
    agreement: Agreement | None  # with the masks, if there were any


def train_model(
    examples: Sequence[Example],
    method: Method = DEFAULT,
    *,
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
    lesions, agreement = adapt_gauge(masks, progress) if masks else (None, None)
    copies = copies_for(method, len(examples))
    measured = measure_examples(examples, method.extractor, gauge_with(lesions), copies, progress)
    report_skipped(measured)
    require_enough(measured.examples, classes, measured.example_groups)

    fitted, folds = _cross_validate(method, measured, progress)
    held = np.concatenate([fold.numbers for fold in folds])
    judged = doubt.HeldOut(*map(np.concatenate, zip(*(fold.distances() for fold in folds), strict=True)))
    scores, labels, count = judged.scores, measured.labels[held], len(measured.examples)
    healthy = healthy_classes(examples)
    healthy_numbers = [classes.index(name) for name in healthy]
    novelty_guards = doubt.fit_novelty(judged, healthy_numbers)
    familiar = np.concatenate([fold.passes(novelty_guards(fold.gaussians)) for fold in folds])
    calibration = doubt.fit_calibration(doubt.fit_gain(scores, labels, count), scores[familiar], labels[familiar])
    guards: list[Guard] = [doubt.fit_leaflike(measured.sceneries)]
    for healthy_number in healthy_numbers:
        sound = measured.severities[measured.labels[:count] == healthy_number]
        guards.append(doubt.fit_unblemished(sound, healthy_number))
    model = Model(
        method=method.name,
        crop=crop,
        classes=tuple(classes),
        healthy=healthy,
        extractor=method.extractor,
        projection=fitted.projection,
        classifier=fitted.classifier,
        calibration=calibration,
        guards=(*novelty_guards(fitted.gaussians), *guards),
        lesions=lesions,
        credit=credit,
    )

    own = held < count  # not copies
    probabilities, best = calibration.probabilities(scores[own]), scores[own].argmax(axis=1)
    passed = familiar & np.concatenate([fold.passes(guards) for fold in folds])
    answered = passed[own] & ~calibration.doubts(probabilities)
    return Training(
        model=parse_model(pack(model.model_copy(update={"probes": _probes(model, measured.rows)}))),
        measured=measured,
        confusion=confusion_matrix([classes[one] for one in labels[own]], [classes[one] for one in best], classes),
        answered=Proportion.of(answered),
        answers_right=Proportion.of((best == labels[own])[answered]),
        suspects=likely_mislabelled([measured.examples[row] for row in held[own]], classes, probabilities),
        findings=list(
            filter(None, (backdrop_finding(measured), _scarcity_finding(measured), masks_finding(agreement)))
        ),
        agreement=agreement,
    )


def copies_for(method: Method, photos: int) -> int:
    return int(np.clip(round(_WANTED_COPIES / photos), *_COPIES)) if method.augmented else 0


def fit_method(method: Method, rows: Floats, labels: Array, groups: Array) -> Fitted:
    projection = method.project(rows) if method.project else None
    rows = projection.apply(rows) if projection else rows
    gaussians = doubt.fit_gaussians(rows, labels, projection.passed if projection else None)
    return Fitted(projection, method.learn(rows, labels, groups), gaussians)


def _cross_validate(method: Method, measured: Measured, progress: Progress | None) -> tuple[Fitted, list[_Fold]]:
    """The fit to all rows, and the folds."""
    rows, labels, groups = measured.rows, measured.labels, measured.groups
    folds = grouped_folds(labels, groups)
    if not folds:
        raise DataError("the photos are in too few groups to test a model; add photos of other leaves")
    trainings = [np.arange(len(rows)), *(train for train, _ in folds)]
    whole, *partial = map_in_threads(
        lambda train: fit_method(method, rows[train], labels[train], groups[train]), trainings, progress, "Fitting"
    )

    def judge(fitted: Fitted, held: Array) -> _Fold:
        origins = measured.origins[held]
        predictions = Predictions(
            *fitted.classify(rows[held]), measured.severities[origins], lambda: measured.sceneries[origins]
        )
        return _Fold(held, predictions, fitted.gaussians)

    return whole, [judge(fitted, held) for fitted, (_, held) in zip(partial, folds, strict=True)]


def _probes(model: Model, rows: Floats) -> tuple[Probe, ...]:
    probes = []
    for seed, condition in _PROBES:
        drawn = draw_leaf(seed, condition, 12, _PROBE_SIZE)
        bgr, percent = drawn.bgr, measure_severity(model.gauge.measure(drawn.bgr).subject)[0]
        drawing = Drawing(mask=drawn.leaf_mask, lesions=drawn.lesion_mask, severity_percent=percent)
        features = model.extractor.measure(drawing.leaf(bgr))
        # A drawn leaf may lie far from the training photos, and rounding errors grow with that distance.
        spreads = np.maximum(rows.std(axis=0), np.abs(features - rows.mean(axis=0))) + 0.02 * np.abs(features) + 1e-6
        probabilities = model.probabilities(features)
        probes.append(Probe(bgr=bgr, features=features, spreads=spreads, probabilities=probabilities, drawing=drawing))
    return tuple(probes)


def _scarcity_finding(measured: Measured) -> str | None:
    counts = np.bincount(measured.labels[: len(measured.examples)])
    few = [name for name, count in zip(measured.classes, counts, strict=True) if count < _COMFORTABLE_PHOTOS]
    return (
        f"Few photos of {', '.join(few)}. With {_COMFORTABLE_PHOTOS} or more, the model answers more often."
        if few
        else None
    )
