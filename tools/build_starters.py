"""Rebuilds the starter models from the public photo sets, and scores each on its set's test split.

LEAFWATCH_DATA is a folder with CROP/train.csv and CROP/test.csv for each crop.
"""

import json
import os
from pathlib import Path

from leafwatch.cli.preparing import prepare
from leafwatch.core.workers import map_in_threads
from leafwatch.inference import save_model
from leafwatch.inference.model_file import STARTER_FOLDER
from leafwatch.inference.pipeline import examine_file
from leafwatch.reporting.proportions import Proportion
from leafwatch.training.fitting import train_model
from leafwatch.training.labelled import read_labelled, read_set

DATA = Path(os.environ.get("LEAFWATCH_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
STARTERS = {  # the scenes that each suits, and the credit for its photos
    "apple": ("Picked leaves on a plain card", "PlantVillage, Hughes and Salathé 2015; CC BY-SA 3.0"),
    "bean": ("Leaves on the plant, close up, by daylight", "iBean, Makerere AI Lab 2020; MIT"),
    "citrus": ("Picked leaves on plain paper", "Rauf et al. 2019, Data in Brief 26:104340; CC BY 4.0"),
    "coffee": ("Picked leaves on a plain card", "BRACOL, Krohling, Esgario and Ventura 2019; MIT"),
}


def build(crop: str, scenes: str, credit: str) -> tuple[str, dict[str, str]]:
    examples = prepare(read_set(DATA / crop / "train.csv"), (), None, ()).screened.examples
    model = train_model(examples, crop=crop, credit=credit).model
    save_model(model, STARTER_FOLDER / f"{crop}.lwm")
    test = read_labelled(DATA / crop / "test.csv")
    found = list(map_in_threads(lambda one: (one.label, examine_file(model, one.path)[1].diagnosis), test))
    right, answered = (
        Proportion.of(one.best == label for label, one in found),
        Proportion.of(one.label for _, one in found),
    )
    answers_right = Proportion.of(one.label == label for label, one in found if one.label)
    scores = (
        f"On {right.total} other photos of that set: top class right {right.value:.1%}, "
        f"answered {answered.value:.1%}, answers right {answers_right.value:.1%}"
    )
    print(crop, scores, flush=True)
    return model.id, {"Suits": scenes, "Scores": scores}


if __name__ == "__main__":
    notes = dict(build(crop, *facts) for crop, facts in STARTERS.items())
    (STARTER_FOLDER / "notes.json").write_text(json.dumps(notes, indent=1) + "\n")
