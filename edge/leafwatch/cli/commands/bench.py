import sys
from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import STATION, ModelSource
from leafwatch.core.errors import LeafwatchError

PANEL = STATION

_DRAWN = 8
_MOST_PHOTOS = 30


def bench(
    photos: Annotated[
        list[Path] | None, typer.Argument(metavar="[PHOTO_OR_FOLDER]...", help="Unset, drawn leaves.")
    ] = None,
    source: ModelSource = "starter:coffee",
    rounds: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Times through the photos.")] = 5,
) -> None:
    """Measure each stage's time, the memory and the start-up time on this device."""
    import platform
    import subprocess
    import time

    from leafwatch.cli.terminal import print_table, say
    from leafwatch.imaging.photos import find_photos
    from leafwatch.inference import load_model
    from leafwatch.inference.pipeline import examine_file
    from leafwatch.inference.timing import time_stages
    from leafwatch.simulation.leaves import CONDITIONS, draw_leaf

    model, began = load_model(source), time.perf_counter()
    model.self_test()
    first_use = time.perf_counter() - began
    if photos:
        paths = [path for given in photos for path in (find_photos(given) if given.is_dir() else [given])]
        examined = (examine_file(model, path) for path in paths[:: 1 + len(paths) // _MOST_PHOTOS])
        if not (images := [bgr for bgr, examination in examined if bgr is not None and examination.subject]):
            raise LeafwatchError("none of the photos shows a leaf that can be judged")
    else:
        images = [draw_leaf(seed, CONDITIONS[seed % len(CONDITIONS)]).bgr for seed in range(_DRAWN)]
    stages = time_stages(model, images * rounds)

    # A fresh process, since this one holds the photos, and the compiler if the cache was cold.
    program = "import sys; from leafwatch.cli.commands.bench import start_and_report; start_and_report(sys.argv[1])"
    began = time.perf_counter()
    peak = subprocess.run(
        [sys.executable, "-P", "-c", program, source], capture_output=True, text=True, check=True
    ).stdout
    start_up = time.perf_counter() - began

    height, width = images[0].shape[:2]
    kind = "photos" if photos else "drawn leaves"
    say(f"{source} on {len(images)} {kind} ({width}×{height}), one core of this {platform.machine()}; medians.")
    print_table(("Stage", "ms"), [(stage, f"{taken:.2f}") for stage, taken in stages.items()], right=(1,))
    say()
    say(f"Start to first diagnosis: {start_up:.1f} s, with a peak memory of {int(peak) / 2**20:.0f} MB.")
    say(f"Loading the kernels, or compiling them if this was their first use: {first_use:.1f} s.")


def start_and_report(source: str) -> None:
    import re
    import resource

    from leafwatch.inference import load_model

    load_model(source).self_test()
    if sys.platform == "linux":  # where getrusage would count the parent's peak too
        print(1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]))
    else:
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
