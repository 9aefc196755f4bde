"""Judging every pixel of a stack of planes, by stages of trees."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from leafwatch.classifiers.oblivious import RUN, ObliviousTrees
from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.gauge.planes import Planes
from leafwatch.kernels.jit import kernel
from leafwatch.kernels.lanes import load, splat, store

_SAMPLED = 13  # one in so many of the settled runs is judged
_SKIPPING = 2  # later stages; one beyond those was taught by somebody's masks, and may overrule anything


class Context(ABC):
    """Auto-context (Tu and Bai 2010): each stage of trees also sees what the stages before it made of the picture.

    The first logit is that of leaf. A later stage judges only the unsettled pixels, and a sample of the others. Those
    that it skips move as the sampled ones of their kind, leaf or ground, did on average.
    """

    planes: Planes  # of a whole number of runs

    def judge(self, stages: Sequence[ObliviousTrees]) -> Floats:
        return self.refine(self.begin(stages[0]), stages[1:])

    def begin(self, stage: ObliviousTrees) -> Floats:
        return stage.logits(self.planes.filled)

    def refine(self, logits: Floats, stages: Sequence[ObliviousTrees]) -> Floats:
        """In place."""
        for number, stage in enumerate(stages):
            self.reconsider(logits)
            if number >= _SKIPPING:
                logits += stage.logits(self.planes.filled)
                continue
            unsettled = self.unsettled(logits).reshape(-1).view(np.uint64)
            runs, planes = _runs_to_judge(unsettled), self.planes.filled
            _move(logits.reshape(2, -1), unsettled, runs, stage.logits_in(planes.reshape(len(planes), -1), runs))
        return logits

    @abstractmethod
    def unsettled(self, logits: Floats) -> Mask:
        """The pixels of which a later stage may think otherwise."""

    @abstractmethod
    def reconsider(self, logits: Floats) -> None:
        """Replace the planes of context by those of these logits."""


@kernel
def _runs_to_judge(unsettled: Array) -> Array:
    runs, count = np.empty(len(unsettled), np.intp), 0
    for run in range(len(unsettled)):
        runs[count] = run
        count += unsettled[run] != 0 or run % _SAMPLED == 0
    return runs[:count]


@kernel
def _move(logits: Floats, unsettled: Array, runs: Array, steps: Floats) -> None:
    means, counts = np.zeros((2, 2), np.float32), np.full(2, 1e-6, np.float32)
    for number in range(len(runs)):
        if not unsettled[runs[number]]:
            for at in range(RUN):
                kind = int(logits[0, RUN * runs[number] + at] > 0)
                counts[kind] += 1
                for logit in range(2):
                    means[logit, kind] += steps[logit, RUN * number + at]
    for kind in range(2):
        for logit in range(2):
            means[logit, kind] /= counts[kind]
    number = 0
    for run in range(len(unsettled)):
        judged, kind = number < len(runs) and runs[number] == run, int(logits[0, RUN * run] > 0)
        for logit in range(2):
            at = logit * logits.shape[1] + RUN * run
            step = load(steps, logit * steps.shape[1] + RUN * number) if judged else splat(means, 2 * logit + kind)
            store(logits, at, load(logits, at) + step)
        number += judged
