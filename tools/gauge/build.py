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

from leafwatch.gauge.measuring import BUILT_IN, Gauge


def save(gauge: Gauge) -> None:
    stages = {name: trees if isinstance(trees, tuple) else (trees,) for name, trees in gauge.finder}
    stages |= {"lesions": gauge.lesions.stages, "vetting": (gauge.vetting,)}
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
    finder = fit_finder.fit_finder(fit_finder.shoot(studio))
    examples = fit_lesions.find_examples(studio, finder)
    lesions = fit_lesions.fit_lesions(examples)
    save(Gauge(finder, lesions, fit_lesions.fit_vetting(examples, lesions)))
    print(f"Wrote {BUILT_IN}: {BUILT_IN.stat().st_size / 1e6:.2f} MB. Now run tools/build_starters.py.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
