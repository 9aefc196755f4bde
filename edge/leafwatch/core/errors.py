"""Errors whose message is meant for the user."""


class LeafwatchError(Exception):
    """Root of all expected failures. The command line prints the message, with no traceback."""


class PhotoError(LeafwatchError):
    """A photo cannot be read. The message gives the cause, without the file's name."""


class UnusablePhoto(LeafwatchError):
    """A photo was read, but nobody could judge it. The message gives the reason."""


class DataError(LeafwatchError):
    """A labelled set cannot be used."""


class ModelError(LeafwatchError):
    """A model file cannot be used."""


class ModelTooNew(ModelError):
    """A model file is sound, as far as can be told, but needs a newer Leafwatch."""
