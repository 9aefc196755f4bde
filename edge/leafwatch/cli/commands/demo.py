import math
import tempfile
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from leafwatch.cli.options import FARM
from leafwatch.core.errors import LeafwatchError

PANEL = FARM

_DRAWN_PER_CLASS = 20


def demo(
    photos: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Train on part of this labelled folder, and play the rest.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=0, metavar="N", help="End this long after it is up.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The dashboard's port; 0 for any.")] = 0,
) -> None:
    """Run a broker, simulated stations and the dashboard on this computer."""
    from leafwatch.cli.running import stop_on_signal
    from leafwatch.cli.terminal import progress_bar, say
    from leafwatch.demo.farm import DemoFarm, observations, played_name, split_examples
    from leafwatch.inference import save_model
    from leafwatch.simulation.leaves import write_drawn_set
    from leafwatch.training.fitting import train_model
    from leafwatch.training.labelled import read_labelled

    with tempfile.TemporaryDirectory(prefix="leafwatch-demo-") as scratch:
        folder = Path(scratch)
        if photos:
            examples, played = split_examples(read_labelled(photos))
            if not played:
                raise LeafwatchError(
                    f"{photos}: too few photos to train on some and play the rest; have 10 of each class"
                )
        else:
            say("These leaves are drawn, not photographed: they show how the parts fit, not how accurate they are.")
            examples, played = read_labelled(write_drawn_set(folder / "drawn", _DRAWN_PER_CLASS)), []
        say(f"Training on {len(examples)} photos. The first run also compiles the kernels, in about half a minute.")
        with progress_bar() as progress:
            model = train_model(examples, progress=progress).model
        save_model(model, folder / "demo.lwm")

        farm, stopping = DemoFarm(folder, folder / "demo.lwm", played, port), Event()
        labels = {played_name(number, example): example.label for number, example in enumerate(played)}
        stop_on_signal(stopping.set)
        with farm.running() as subscriber:
            say()
            say(f"Dashboard: {farm.login_link}", "bold")
            say(f"What a subscriber at {farm.broker.address} receives (Ctrl-C ends the demo):")
            for one in observations(subscriber, math.inf if seconds is None else seconds, stopping):
                verdict = one.label or f"{one.status}: {one.reason}"
                severity = f", severity {one.severity_percent:.1f}%" if one.diseased and one.severity_percent else ""
                origin = f"{one.source}, labelled {labels[one.source]}" if one.source in labels else "drawn"
                if len(one.leaves) > 1:
                    origin += f"; {sum(bool(leaf.symptomatic) for leaf in one.leaves)} of {len(one.leaves)} leaves sick"
                style = {True: "red", False: "green", None: "yellow"}[one.diseased]
                say(
                    f"{one.time.astimezone():%H:%M:%S}  {one.station} #{one.seq}  {verdict}{severity}  ({origin})",
                    style,
                )
