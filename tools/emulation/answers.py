"""`write FILE` keeps the starter models' answers on some real photos. `compare FILE` checks them on another machine."""

import json
import os
import platform
import sys
from pathlib import Path

from leafwatch.inference import load_model
from leafwatch.inference.model_file import starter_names
from leafwatch.inference.pipeline import examine_file

DATA = Path(os.environ.get("LEAFWATCH_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
PHOTOS = 25  # of each crop


def answers() -> dict[str, dict]:
    found = {}
    for crop in starter_names():
        model, paths = load_model(f"starter:{crop}"), sorted((DATA / crop / "test").rglob("*.jpg"))
        model.self_test()
        for path in paths[:: max(1, len(paths) // PHOTOS)][:PHOTOS]:
            found[str(path.relative_to(DATA))] = examine_file(model, path)[1].diagnosis.model_dump()
    return found


if __name__ == "__main__":
    action, file = sys.argv[1], Path(sys.argv[2])
    if not (ours := answers()):
        sys.exit(f"There are no photos in {DATA}; set LEAFWATCH_DATA.")
    if action == "write":
        file.write_text(json.dumps(ours))
        sys.exit()
    pairs = [(theirs, ours[name]) for name, theirs in json.loads(file.read_text()).items()]
    same = {key: sum(a[key] == b[key] for a, b in pairs) for key in ("best", "status")}
    apart = {
        key: max(abs((a[key] or 0) - (b[key] or 0)) for a, b in pairs) for key in ("confidence", "severity_percent")
    }
    print(f"On {platform.machine()}, of {len(pairs)} photos, the same: {same}; furthest apart: {apart}")
    sys.exit(min(same.values()) < 0.97 * len(pairs))
