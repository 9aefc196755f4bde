"""Writes tests/frozen/VERSION: one of everything that a release stores, made by that release's own code.

Usage, from the top of the clone: python -m tools.freeze_samples COMMIT

It needs Mosquitto, PostgreSQL and the `dev` extra, and replaces that version's folder. The script unpacks the commit
and starts again in that tree, so `leafwatch`, `tests.support` and `tools.freezing` are the commit's.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from leafwatch import __version__
from tests.support.needs import ROOT
from tools.freezing import keeping, models, north, office, trials
from tools.freezing.farm import Farm
from tools.freezing.ridge import Ridge

STARTERS = "edge/leafwatch/inference/starters"


def run_farm(work):
    with ExitStack() as stack:
        farm = Farm(work, stack)
        north.watch_and_review(farm)
        north.add_history(farm)
        office.start_training(farm)
        (ridge := Ridge(farm, stack)).set_up()
        north.release_and_scout(farm)
        trials.close_a_season(farm)
        trials.begin_the_next(farm)
        ridge.leave_asleep()
        office.correct_severities(farm)
        office.finish_training(farm)
        office.rescore(farm)
        office.tend_alerts(farm)
        north.cut_the_power(farm)
    keeping.keep_messages(farm)
    keeping.keep_hub(farm)
    keeping.keep_broker_folder(farm)
    return farm.folder, farm.facts | {"ridge": ridge.facts}


def starter_hashes(clone, commit):
    """Git knows a file by its content, so these outlast a squash or a rebase."""
    listing = ["git", "ls-tree", "--format=%(path) %(objectname)", f"{commit}:{STARTERS}"]
    return dict(map(str.split, subprocess.check_output(listing, cwd=clone, text=True).splitlines()))


def freeze(clone, commit, work):
    target, samples = clone / "tests/frozen" / __version__, work / "samples"
    models.draw_set(work)
    with ThreadPoolExecutor(2) as pool:
        trained = {method: pool.submit(models.train, work, method) for method in models.IN_TURN}
        for method in (models.FIRST, models.RELEASED):
            trained[method].result()
        folder, facts = run_farm(work)
        facts |= models.keep_models(work, samples, {method: one.result() for method, one in trained.items()})
    keeping.pack(folder, samples / "farm.tar.xz", private=(work, clone, ROOT, Path(sys.prefix)))
    facts["starters"] = starter_hashes(clone, commit)
    (samples / "facts.json").write_text(json.dumps(facts, indent=1, ensure_ascii=False) + "\n", "utf-8")
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(samples, target)
    print(f"Wrote {target}: {sum(path.stat().st_size for path in target.rglob('*.*')) / 1e6:.1f} MB")


def start_again_in(commit):
    with tempfile.TemporaryDirectory() as tree, tempfile.TemporaryDirectory() as work:
        subprocess.run(
            ["tar", "-xC", tree], input=subprocess.check_output(["git", "archive", commit], cwd=ROOT), check=True
        )
        environment = os.environ | {"PYTHONPATH": f"{tree}/edge", "TZ": "UTC", "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-m", "tools.freeze_samples", ROOT, commit, work]
        return subprocess.run(command, cwd=tree, env=environment).returncode


if __name__ == "__main__":
    match sys.argv[1:]:
        case [commit]:
            sys.exit(start_again_in(commit))
        case [clone, commit, work]:
            freeze(Path(clone), commit, Path(work))
        case _:
            sys.exit(__doc__)
