"""A benchmark: one set of photos and one way of splitting it, so that every method meets the same test."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.errors import DataError
from leafwatch.core.workers import Progress, map_in_threads
from leafwatch.gauge.measuring import gauge_with
from leafwatch.inference.extractor import Extractor
from leafwatch.training.duplicates import join_groups
from leafwatch.training.evaluation import Confusion, confusion_matrix
from leafwatch.training.examples import MaskedPhoto
from leafwatch.training.folds import grouped_folds
from leafwatch.training.lesions import adapt_gauge
from leafwatch.training.measuring import Measured, measure_examples, memberships_of
from leafwatch.training.method import Learner, Method
from leafwatch.training.screening import Screened
from leafwatch.training.validation import fit_method

Predictor = Callable[[Floats], Array]


@dataclass(frozen=True)
class Result:
    confusion: Confusion
    fit_seconds: float  # of one core, for one fold


class Benchmark:
    """With test photos, there is one split. Otherwise there are grouped folds."""

    def __init__(self, screened: Screened, masks: Sequence[MaskedPhoto], progress: Progress | None) -> None:
        self.training, self.examples = screened.examples, [*screened.examples, *screened.test]
        self.classes = sorted({example.label for example in self.training})
        self.progress, self.masks, self.has_test = progress, masks, bool(screened.test)
        self.lesions = adapt_gauge(masks, progress)[0] if masks else None
        self.gauge = gauge_with(self.lesions)
        self._rows: dict[str, tuple[Floats, Array]] = {}
        self.is_test = np.arange(len(self.examples)) >= len(self.training)
        self.labels = np.array([self.classes.index(one.label) for one in self.examples])
        self.memberships = memberships_of(self.examples, self.classes)
        self.groups = join_groups([one.group for one in self.examples])
        self.splits = (
            [(np.flatnonzero(~self.is_test), np.flatnonzero(self.is_test))]
            if self.has_test
            else grouped_folds(self.labels, self.groups)
        )

    def measure(self, name: str, extractor: Extractor, trained: Measured | None = None) -> tuple[Floats, Array]:
        """Rows, and each one's number among `examples`. A photo's own row comes before those of its copies.

        What was measured to train a model, `trained`, leaves only the test photos to measure.
        """
        if name not in self._rows:
            progress, parts = self.progress, [trained] if trained else []
            titled = progress and (lambda title, done, total: progress(f"{title} for {name}", done, total))
            with suppress(DataError) if trained else nullcontext():  # a method may find no leaf in any test photo
                if rest := self.examples[len(self.training) if trained else 0 :]:
                    parts.append(measure_examples(rest, extractor, self.gauge, progress=titled))
            numbers = {example: number for number, example in enumerate(self.examples)}
            origins = [np.array([numbers[example] for example in part.examples])[part.origins] for part in parts]
            self._rows[name] = np.vstack([part.rows for part in parts]), np.concatenate(origins)
        return self._rows[name]

    def score_method(self, method: Method, rows: Floats, origins: Array) -> Result:
        def fit(*given: Array) -> Predictor:
            fitted = fit_method(method, *given)
            return lambda rows: fitted.classify(rows)[1]

        return self._score(fit, rows, origins, None)

    def score(self, learn: Learner, rows: Floats, origins: Array, per_class: int | None = None) -> Result:
        return self._score(lambda *given: learn(*given[:3]).scores, rows, origins, per_class)

    def _score(self, fit: Callable[..., Predictor], rows: Floats, origins: Array, per_class: int | None) -> Result:
        """A photo in which a method finds no leaf counts against it."""
        own_rows = dict(zip(*np.unique(origins, return_index=True), strict=True))

        def run(split: tuple[Array, Array]) -> tuple[list[str | None], float]:
            train, held = split
            if per_class:
                order = np.random.default_rng(0).permutation(train)
                train = np.concatenate([order[self.labels[order] == k][:per_class] for k in range(len(self.classes))])
            taught = np.isin(origins, train)
            labels, began = self.labels[origins[taught]], time.thread_time()
            if len(set(labels)) < len(self.classes):
                return [None] * len(held), 0.0
            predict = fit(rows[taught], labels, self.groups[origins[taught]], self.memberships[origins[taught]])
            seconds = time.thread_time() - began
            best = predict(rows[[own_rows.get(one, 0) for one in held]]).argmax(axis=1)
            return [
                self.classes[label] if one in own_rows else None for one, label in zip(held, best, strict=True)
            ], seconds

        guesses, seconds = zip(*map_in_threads(run, self.splits), strict=True)
        truth = [self.examples[one].label for _, held in self.splits for one in held]
        return Result(
            confusion_matrix(truth, [one for fold in guesses for one in fold], self.classes), float(np.mean(seconds))
        )
