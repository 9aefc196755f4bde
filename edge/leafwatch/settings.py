"""What all sections of a settings file share."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo

from leafwatch.errors import LeafwatchError


class SettingsError(LeafwatchError):
    """Settings cannot be used. The message names the key or the file."""


class Section(BaseModel):
    """A table of a settings file. Each field's `description` is its line in the manual."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,  # it may be a password
        defer_build=True,
    )


def beside_settings(path: Path, info: ValidationInfo) -> Path:
    """Resolve a path against the `folder` of the validation context, which holds the settings file."""
    if any(character < " " for character in str(path)):
        raise ValueError("holds a control character; write a path with backslashes in 'single quotes'")
    return Path((info.context or {}).get("folder", ""), os.path.expanduser(path))  # noqa: PTH111 (never raises)


LocalPath = Annotated[Path, AfterValidator(beside_settings)]
