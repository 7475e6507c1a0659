"""The one exception that stands for a user's mistake."""


class CogKRError(ValueError):
    """Bad input or a bad request. The message names the cause; the command prints it and exits with status 2."""
