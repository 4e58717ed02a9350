"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, message or setting cannot be used. The text is one line: the cause and the remedy."""
