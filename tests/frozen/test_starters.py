import json
import re
import subprocess

import cv2
import numpy as np
import pytest

from leafwatch.inference import load_model
from tests.support.needs import ROOT, missing


def released_file(samples, name):
    commit = samples.facts["commit"]
    shown = subprocess.run(
        ["git", "show", f"{commit}:edge/leafwatch/inference/starters/{name}"], cwd=ROOT, capture_output=True
    )
    return shown.stdout if shown.returncode == 0 else missing(f"git cannot show {name} of commit {commit}")


@pytest.mark.parametrize("crop", ["apple", "bean", "citrus", "coffee"])
def test_a_released_starter_model_keeps_the_scores_that_it_came_with(samples, real_photos, tmp_path, crop):
    (tmp_path / "old.lwm").write_bytes(released_file(samples, f"{crop}.lwm"))
    model = load_model(tmp_path / "old.lwm")
    scores = json.loads(released_file(samples, "notes.json"))[model.id]["Scores"]
    photos, right, answered, _ = map(float, re.findall(r"\d[\d.]*", scores))

    paths = sorted((real_photos / crop / "test").rglob("*.jpg"))
    found = {path: model.diagnose(cv2.imread(str(path))) for path in paths}
    assert len(found) == photos
    assert 100 * np.mean([one.best == path.parent.name for path, one in found.items()]) >= right - 1
    assert 100 * np.mean([one.status == "ok" for one in found.values()]) >= answered - 3
