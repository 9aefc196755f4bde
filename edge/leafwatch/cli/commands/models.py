from typing import Annotated

import typer

from leafwatch.cli.options import MODELS

PANEL = MODELS


def models(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help="Unset, the starter models.")
    ] = None,
) -> None:
    """List the starter models, or describe model files."""
    import json

    from leafwatch.cli.terminal import say
    from leafwatch.inference.model_file import STARTER_FOLDER, STARTER_PREFIX, read_model, starter_names

    notes = json.loads((STARTER_FOLDER / "notes.json").read_bytes())
    for source in sources or [STARTER_PREFIX + name for name in starter_names()]:
        model, packed = read_model(source)
        say(source, "bold")
        facts = {"Model": f"{model.id}, method {model.method}, {len(packed) / 1000:,.0f} kB", "Crop": model.crop}
        facts |= {"Classes": ", ".join(model.classes), **notes.get(model.id, {}), "Photos": model.credit}
        for name, fact in facts.items():
            if fact:
                say(f"  {name:8} {fact}")
        say()
