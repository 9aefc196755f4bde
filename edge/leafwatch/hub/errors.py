"""The hub's expected failures."""

from leafwatch.core.errors import LeafwatchError


class HubError(LeafwatchError):
    """The hub cannot do what was asked. The command line and the pages show the message."""


class NewerSchemaError(HubError):
    """A database or backup was written by a later release."""


class NotFound(HubError):
    """There is no such block, station, leaf or the like, or there is no longer."""


class FieldError(HubError):
    """One entry of a form is wrong. A page shows the message beside that field."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field
