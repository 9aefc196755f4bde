"""The hub's expected failures."""

from leafwatch.core.errors import LeafwatchError


class HubError(LeafwatchError):
    """The hub cannot do what was asked. The command line and the pages show the message."""


class NewerSchemaError(HubError):
    """A database or backup was written by a later release."""
