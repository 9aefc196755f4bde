"""From labelled photos to a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leafwatch.core.arrays import Floats
from leafwatch.core.errors import DataError
from leafwatch.core.limits import MAX_NAME_LENGTH
from leafwatch.core.workers import Progress
from leafwatch.gauge.lesions import LesionTrees
from leafwatch.gauge.measuring import gauge_with, measure_severity
from leafwatch.inference import Model, parse_model
from leafwatch.inference.container import pack
from leafwatch.inference.guards import Guard
from leafwatch.inference.selftest import Drawing, Probe
from leafwatch.inference.symptoms import disease_odds
from leafwatch.inference.verdicts import Naming
from leafwatch.reporting.proportions import Proportion
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training import doubt
from leafwatch.training.evaluation import Confusion, confusion_matrix
from leafwatch.training.examples import USEFUL_PHOTOS, Example, MaskedPhoto, healthy_classes
from leafwatch.training.findings import Suspect, backdrop_finding, likely_mislabelled, masks_finding
from leafwatch.training.lesions import Agreement, adapt_gauge
from leafwatch.training.measuring import Measured, measure_examples, report_skipped, require_enough
from leafwatch.training.method import Method
from leafwatch.training.methods import DEFAULT
from leafwatch.training.mixtures import fit_mixtures
from leafwatch.training.symptoms import fit_symptoms
from leafwatch.training.validation import Fitted, cross_validate

_COPIES = (1, 6)  # of each photo: fewest and most
_WANTED_COPIES = 2400
_PROBES = ((1, "leaf spot"), (2, "rust"))
_PROBE_SIZE = (224, 160)


@dataclass(frozen=True)
class Training:
    """A model, and how its method did on photos that were held out."""

    model: Model
    measured: Measured
    confusion: Confusion
    answered: Proportion
    answers_right: Proportion
    symptoms_said: Proportion
    symptoms_right: Proportion
    mixed_named: Proportion  # of the diseases on leaves that have several
    suspects: list[Suspect]
    findings: list[str]
    agreement: Agreement | None  # with the masks, if there were any


def train_model(
    examples: Sequence[Example],
    method: Method = DEFAULT,
    *,
    crop: str | None = None,
    masks: Sequence[MaskedPhoto] = (),
    gauge_of: Model | LesionTrees | None = None,
    credit: str = "",
    progress: Progress | None = None,
) -> Training:
    """With no `masks` it keeps the gauge of `gauge_of`, so that severities stay comparable. Raises `DataError`."""
    crop = " ".join((crop or "").split()) or None
    if crop and len(crop) > MAX_NAME_LENGTH:
        raise DataError(f"the crop's name has over {MAX_NAME_LENGTH} characters")
    classes = sorted({example.label for example in examples})
    require_enough(examples, classes)
    kept = gauge_of.lesions if isinstance(gauge_of, Model) else gauge_of
    lesions, agreement = adapt_gauge(masks, progress) if masks else (kept, None)
    copies, mixes = copies_for(method, len(examples)), method.learn_mixed is not None
    measured = measure_examples(examples, method.extractor, gauge_with(lesions), copies, progress, mixes)
    report_skipped(measured)
    require_enough(measured.examples, classes, measured.example_groups)
    model, held_out = fit_model(method, measured, progress)
    model = model.model_copy(update={"crop": crop, "lesions": lesions, "credit": credit})

    tried, namings = [measured.examples[at] for at in held_out], list(held_out.values())
    pairs = list(zip(tried, namings, strict=True))
    truth = [example.truth_for(naming.best) for example, naming in pairs]
    probabilities = np.array([list((naming.scores or {}).values()) for naming in namings])
    said = [naming.symptomatic != example.healthy for example, naming in pairs if naming.symptomatic is not None]
    findings = backdrop_finding(measured), _scarcity_finding(measured), masks_finding(agreement)
    return Training(
        model=parse_model(pack(model.model_copy(update={"probes": _probes(model, measured.rows)}))),
        measured=measured,
        confusion=confusion_matrix(truth, [naming.best for naming in namings], classes),
        answered=Proportion.of(naming.doubt is None for naming in namings),
        answers_right=Proportion.of(
            one.best == true for one, true in zip(namings, truth, strict=True) if not one.doubt
        ),
        symptoms_said=Proportion(len(said), len(pairs)),
        symptoms_right=Proportion.of(said),
        mixed_named=Proportion.of(name in found.present for one, found in pairs if one.others for name in one.present),
        suspects=likely_mislabelled(tried, classes, probabilities),
        findings=list(filter(None, findings)),
        agreement=agreement,
    )


def fit_model(method: Method, measured: Measured, progress: Progress | None = None) -> tuple[Model, dict[int, Naming]]:
    """Also, by their numbers, what the same model makes of the examples when it is fitted without them."""
    whole, folds = cross_validate(method, measured, progress)
    held = np.concatenate([fold.numbers for fold in folds])
    judged = doubt.HeldOut(*map(np.concatenate, zip(*(fold.distances() for fold in folds), strict=True)))
    scores, labels, memberships = judged.scores, measured.labels[held], measured.memberships[held]
    classes, count, healthy = measured.classes, len(measured.examples), healthy_classes(measured.examples)
    is_healthy, originals = np.isin(classes, healthy), measured.readings[:count]

    healthy_numbers = [classes.index(name) for name in healthy]
    novelty_guards = doubt.fit_novelty(judged, healthy_numbers)
    guards: list[Guard] = [doubt.fit_leaflike(originals)]
    severities = np.array([one.severity for one in originals], float)
    for number in healthy_numbers:
        guards.append(doubt.fit_unblemished(severities[measured.labels[:count] == number], number))
    familiar = np.concatenate([fold.passes(novelty_guards(fold.fitted.gaussians)) for fold in folds])
    right = memberships[np.arange(len(held)), scores.argmax(axis=1)] == 1
    gain = doubt.fit_gain(scores, np.where(right, scores.argmax(axis=1), labels), count)
    calibration = doubt.fit_calibration(gain, scores[familiar], right[familiar], count)
    probabilities = calibration.probabilities(scores)
    odds = disease_odds(probabilities, is_healthy)
    gauge_odds = np.array([measured.readings[at].gauge_odds for at in held])
    symptoms = fit_symptoms(odds, gauge_odds, ~is_healthy[labels], count)
    mixtures = None
    lesions = [
        (fit, measured.readings[at].lesions) for one in folds if (fit := one.fitted.of_lesions) for at in one.numbers
    ]
    if whole.of_lesions and len(lesions) == len(held):
        named = ~calibration.doubts(probabilities)
        mixtures = fit_mixtures(whole.of_lesions, lesions, scores, named, memberships, is_healthy)

    def model_of(fitted: Fitted) -> Model:
        return Model(
            method=method.name,
            crop=None,
            classes=classes,
            healthy=healthy,
            extractor=method.extractor,
            projection=fitted.projection,
            classifier=fitted.classifier,
            calibration=calibration,
            guards=(*novelty_guards(fitted.gaussians), *guards),
            symptoms=symptoms,
            mixtures=mixtures and mixtures.model_copy(update={"classifier": fitted.of_lesions}),
        )

    models = [(model_of(fold.fitted), fold.numbers[fold.numbers < count]) for fold in folds]
    return model_of(whole), {int(at): model.judge(originals[at]) for model, numbers in models for at in numbers}


def copies_for(method: Method, photos: int) -> int:
    return int(np.clip(round(_WANTED_COPIES / photos), *_COPIES)) if method.augmented else 0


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
    few = [name for name, count in zip(measured.classes, counts, strict=True) if count < USEFUL_PHOTOS]
    return (
        f"Few photos of {', '.join(few)}. With {USEFUL_PHOTOS} or more, the model answers more often." if few else None
    )
