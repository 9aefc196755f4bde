"""Fits the built-in gauge, on the train splits of the sets that may ship and on scenes made from them.

python tools/gauge/segment.py DATA WORK
python tools/gauge/build.py DATA WORK
"""

import sys
from pathlib import Path

import cv2
import fit_finder
import fit_lesions
import numpy as np
from photos import read_photos
from scenes import Studio

from leafwatch.core.workers import map_in_threads
from leafwatch.gauge.finding import LeafFinder
from leafwatch.gauge.lesions import LesionTrees
from leafwatch.gauge.measuring import BUILT_IN
from leafwatch.training.lesions import Painted

_OTHER_SEEDS = 10**6


def build_finder(studio: Studio) -> LeafFinder:
    seeds = range(fit_finder.PICTURES)
    return fit_finder.fit_finder(
        list(map_in_threads(lambda at: studio.shoot(at, fit_finder.KINDS, fit_finder.AREA), seeds))
    )


def paint_leaves(studio: Studio, finder: LeafFinder) -> list[Painted]:
    def paint(seed: int) -> list[Painted]:
        return fit_lesions.painted_leaves(
            studio.shoot(_OTHER_SEEDS + seed, fit_lesions.KINDS, fit_lesions.AREA), finder
        )

    return [leaf for leaves in map_in_threads(paint, range(fit_lesions.PICTURES)) for leaf in leaves]


def save(finder: LeafFinder, lesions: LesionTrees) -> None:
    stages = {name: trees if isinstance(trees, tuple) else (trees,) for name, trees in finder} | {
        "lesions": lesions.stages
    }
    arrays = {
        f"{name}.{number}.{field}": array
        for name, ensembles in stages.items()
        for number, trees in enumerate(ensembles)
        for field, array in trees
    }
    np.savez_compressed(BUILT_IN, **arrays)


def main(data: Path, work: Path) -> None:
    cv2.setNumThreads(1)
    studio = Studio(list(read_photos(data, work)))
    finder = build_finder(studio)
    save(finder, fit_lesions.fit_lesions(paint_leaves(studio, finder)))
    print(f"Wrote {BUILT_IN}: {BUILT_IN.stat().st_size / 1e6:.2f} MB. Now run tools/build_starters.py.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
