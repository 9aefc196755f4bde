import json
import re
import subprocess

import cv2
import numpy as np
import pytest

from leafwatch import __version__
from leafwatch.inference import load_model
from tests.support.needs import ROOT, missing

STARTERS = "edge/leafwatch/inference/starters"


def released_file(samples, name):
    """By the hash of its content. The samples of 0.1.0 name their commit instead."""
    facts = samples.facts
    wanted = facts["starters"][name] if "starters" in facts else f"{facts['commit']}:{STARTERS}/{name}"
    shown = subprocess.run(["git", "cat-file", "blob", wanted], cwd=ROOT, capture_output=True)
    return shown.stdout if shown.returncode == 0 else missing(f"git does not have {name}, as {wanted}")


@pytest.mark.parametrize("crop", ["apple", "bean", "citrus", "coffee"])
def test_a_released_starter_model_keeps_the_scores_that_it_came_with(samples, real_photos, tmp_path, soak, crop):
    (tmp_path / "old.lwm").write_bytes(released_file(samples, f"{crop}.lwm"))
    model = load_model(tmp_path / "old.lwm")
    scores = json.loads(released_file(samples, "notes.json"))[model.id]["Scores"]
    photos, right, answered, _ = map(float, re.findall(r"\d[\d.]*", scores))
    if samples.folder.name == __version__ and not soak:
        model.self_test()
        return  # the scores were measured by this very version

    paths = sorted((real_photos / crop / "test").rglob("*.jpg"))
    found = {path: model.diagnose(cv2.imread(str(path))) for path in paths}
    assert len(found) == photos
    assert 100 * np.mean([one.best == path.parent.name for path, one in found.items()]) >= right - 1
    assert 100 * np.mean([one.status == "ok" for one in found.values()]) >= answered - 3
