"""A benchmark: one set of photos and one way of splitting it, so that every method meets the same test."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from leafwatch.core.arrays import Array, Floats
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
        self.gauge = gauge_with(adapt_gauge(masks, progress)[0] if masks else None)
        self._measured: dict[str, Measured] = {}
        self.is_test = np.arange(len(self.examples)) >= len(self.training)
        self.labels = np.array([self.classes.index(one.label) for one in self.examples])
        self.memberships = memberships_of(self.examples, self.classes)
        self.groups = join_groups([one.group for one in self.examples])
        self.splits = (
            [(np.flatnonzero(~self.is_test), np.flatnonzero(self.is_test))]
            if self.has_test
            else grouped_folds(self.labels, self.groups)
        )

    def measure(self, name: str, extractor: Extractor, copies: int = 0) -> tuple[Floats, Array]:
        """Rows, and each one's number among `examples`. Those of copies come after those of the photos themselves."""
        if name not in self._measured:
            progress = self.progress
            titled = progress and (lambda title, done, total: progress(f"{title} for {name}", done, total))
            self._measured[name] = measure_examples(self.examples, extractor, self.gauge, copies, titled)
        measured, numbers = self._measured[name], {example: number for number, example in enumerate(self.examples)}
        return measured.rows, np.array([numbers[example] for example in measured.examples])[measured.origins]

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
